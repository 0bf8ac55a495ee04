"""The base class of memory-bounded algorithms (Definition 1 of Dudeja and Hsu)."""

import math
import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from bitarray import bitarray, frozenbitarray

from ._engine.blas import serial_blas
from ._engine.execution import Execution
from ._engine.plan import LEARN, PREDICT_AND_LEARN, Plan
from ._engine.progress import Bar
from ._engine.running import ONLY_X, Observer, conclude, make_passes, require_apart
from ._engine.summed import SummedExecution, rounding_bound, summable, summed_field
from .context import complain
from .data.probes import Probe
from .data.samples import Source, first_shape
from .data.streams import KEPT_NUMBERS, Stream
from .errors import InputError
from .method import STREAMING, Accounting, Method, TrialSettings
from .parameters import checked
from .pausing.checkpoint import Checkpoint
from .pausing.live import Live
from .pausing.resuming import Notes, Paused, next_place, notes_of, require_same_run
from .result import Run
from .state.formats import Format
from .state.layout import Layout
from .step import Step
from .validate import MAX_N, as_shape, one_of, whole
from .verdict import rounding_warnings
from .witness import Refuted, refutation, restarted_if_refuted

F = TypeVar("F", bound=Callable[..., Any])

UNKNOWN_N = 2**32
"""The most samples that a run is laid out for, by default, when their number is not known."""


def _optional(hook: F) -> F:
    hook.does_nothing = True  # type: ignore[attr-defined]
    return hook


class MemoryBoundedAlgorithm(Method):
    """An estimator that makes T passes over N samples and remembers only s bits.

    A subclass writes `layout`, `update` and `estimate`, and declares its parameters as annotated attributes.
    It becomes a frozen, keyword-only dataclass. After every hook and every sample, each field is rounded onto
    its format's grid, and `update` is compiled.

    A learner may also write `predict(self, state, x, step)`, which a run with `predict=True` compiles and calls just
    before each `update`. Its `x` lacks the sample's last entry, the label, and it can only read the state.

    >>> import streamlb as sl
    >>> class Total(sl.MemoryBoundedAlgorithm):
    ...     def layout(self, shape, n):
    ...         return {"total": sl.Int((), bits=8)}
    ...     def update(self, state, x, step):
    ...         state.total += x
    ...     def estimate(self, state, step):
    ...         return state.total
    >>> run = Total().run([1, 2, 3])
    >>> run.estimate, run.state.to01(), run.profile
    (6, '00000110', Profile(N=3, T=1, s=8))

    Args:
        passes: T.
    """

    passes: int = checked(whole, default=1)

    probes_each_sample: ClassVar[bool | None] = None
    """Whether `probe` is called for each sample. By default it is if it reads a field that is not `per_pass`."""

    _accounting: ClassVar[Accounting] = STREAMING

    @abstractmethod
    def layout(self, shape: tuple[int, ...], n: int) -> Mapping[str, Format]:
        """Declare the state's fields, given one sample's shape and N. Every field starts as zero."""

    def count_passes(self, shape: tuple[int, ...], n: int) -> int:
        """Optional: return the number of passes, T, if it follows from one sample's shape or from N."""
        return self.passes

    @_optional
    def start_pass(self, state: Any, step: Step) -> None:
        """Optional: change the state before each pass."""

    @_optional
    def idle(self, state: Any, step: Step) -> bool | None:
        """Optional: whether this pass, a later one than the first, needs no samples. It still counts in T.

        It sees only `per_pass` fields. If it returns true, `update` is not called, and no sample is read.
        """

    @_optional
    def probe(self, state: Any, step: Step) -> Probe | Sequence[Probe] | None:
        """Optional: the contraction through which a tensor sample is read, or a tuple of several.

        `update` then gets the contracted vector as `x`, and the algorithm can run on matrix-free streams. If it reads
        only `per_pass` fields, it is called once a pass. Otherwise it is compiled, and called for each sample.
        """

    @abstractmethod
    def update(self, state: Any, x: Any, step: Step) -> None:
        """Take one sample, `x`, into the state. This is the only hook that sees the samples, and it cannot change them.

        It is compiled where that is possible. The paper calls it f_{t,i}, for pass t and sample i.
        """

    @_optional
    def end_pass(self, state: Any, step: Step) -> None:
        """Optional: change the state after each pass."""

    @abstractmethod
    def estimate(self, state: Any, step: Step) -> Any:
        """Return the answer, which must follow from the final state alone. The paper calls this function g."""

    @_optional
    def report(self, state: Any, step: Step) -> Mapping[str, Any] | None:
        """Optional: facts read from the final state, for `run.report`. `"converged": False` gives a warning."""

    @property
    def _has_probe(self) -> bool:
        """Whether the algorithm reads its samples through a probe."""
        return not getattr(self.probe, "does_nothing", False)

    def _reads_matrix_free(self, shape: tuple[int, ...], n: int) -> bool:
        return self._has_probe and (self.count_passes(shape, n) == 1 or not Plan.of(self, shape, n).probes_each_sample)

    @property
    def can_sum(self) -> bool:
        """Whether `update` only adds up its probe's answers, so that `engine="summed"` can draw each pass at once."""
        return summed_field(self) is not None

    def describe(self, shape: int | tuple[int, ...], n: int) -> Layout:
        """The bits of each field, and their sum `s`, for N = n samples of this shape."""
        return Plan.of(self, as_shape(shape), whole("n", n, 1, MAX_N)).layout

    def _count_resources(self, shape: tuple[int, ...], n: int) -> dict[str, int]:
        # No plan is made, since its guard's walk of the code would be most of the cost of setting up a large grid.
        passes, s = whole("passes", self.count_passes(shape, n), 1, 2**56), Layout(self.layout(shape, n)).s
        return {"N": n, "T": passes, "s": s, "product": n * passes * s}

    def _count_words(self, shape: tuple[int, ...], n: int) -> int:
        return sum(declared.size for declared in Layout(self.layout(shape, n)).formats.values())

    def _check_code(self, shape: tuple[int, ...], n: int) -> None:
        self.describe(shape, n)

    def _check_trial(self, shape: tuple[int, ...], n: int, settings: TrialSettings) -> None:
        layout = Layout(self.layout(shape, n))
        layout.require_within(settings.memory)
        if settings.engine == "summed" and (field := summed_field(self)):
            rounding_bound(field, layout.formats.get(field), n)

    def _check_apart(self, rows: Any, shape: tuple[int, ...], n: int) -> None:
        Plan.of(self, shape, n).guard.require_apart(rows, ONLY_X)

    def _check_predicts(self, shape: tuple[int, ...], n: int) -> None:
        self._plan(shape, n, None, predict=True)

    def _refutation(self, shape: tuple[int, ...], n: int, predict: bool = False) -> Refuted | None:
        code = self._plan(shape, n, None, predict).code
        return Refuted(code, reason) if (reason := refutation(code)) else None

    def run(
        self,
        samples: Any,
        *,
        seed: int = 0,
        memory: int | None = None,
        engine: str = "auto",
        observe: Callable[..., Any] | None = None,
        every: int | None = None,
        assume: bool = False,
        n: int | None = None,
        max_n: int = UNKNOWN_N,
        progress: bool | None = None,
        predict: bool = False,
    ) -> Run:
        """Make all the passes, and return the estimate with its resource profile.

        Args:
            samples: an array, a table or a stream, with one sample to a row. One pass can also read an iterator.
            seed: fixes the public coins.
            memory: a cap on s, past which `MemoryBudgetError` is raised.
            engine: "auto" compiles `update` if it can; "numba" insists; "python" suits a debugger; and "summed"
                draws each pass of a matrix-free stream at once, if `can_sum`.
            observe: called with a copy of the state (and the step, if it takes two arguments) after each pass.
            every: also call `observe` after this many samples of a pass, again and again.
            assume: skip the checks of `requires`, to study an estimator on samples that it was not made for.
            n: the number of an iterator's samples, if that is known. Otherwise there may be up to `max_n`.
            progress: whether to show a bar. By default a long run shows one on a terminal.
            predict: call the `predict` hook before each `update`, and keep what it returns in `run.predictions`.
        """
        observer, name = Observer(observe, every), type(self).__name__
        summed = one_of("engine", engine, ("auto", "numba", "python", "summed")) == "summed"
        if isinstance(samples, Iterator) and not summed:
            shape, samples = first_shape(samples)
            live = self.start(shape, n, seed=seed, memory=memory, engine=engine, max_n=max_n, predict=predict)
            with Bar(progress, name, n) as bar:
                live._feed_all(samples, observer, bar)
            return live.finish(assume=assume)
        source = summable(samples) if summed else Source.of(samples)
        if n is not None and n != source.n:
            raise InputError(f"n={n!r} was given, and there are {source.n:,} samples; leave out n, or slice them")
        plan = self._plan(source.sample_shape, source.n, memory, predict)
        require_apart(plan, samples)
        if not (one_of("assume", assume, (False, True)) or summed):
            self.check_samples(source)
        elif not assume and source.known_law:  # `check_samples` would open the stream, which may be too long for that
            for requirement in self.requires:
                requirement.check_law(source)

        def attempt(source: Any) -> Run:
            seen = observe is not None
            execution = SummedExecution(plan, seed, samples, every, seen) if summed else Execution(plan, seed, engine)
            with serial_blas:
                with Bar(progress, name, plan.n * plan.passes) as bar:
                    execution.on_progress = bar.show
                    make_passes(execution, source, observer)
                return conclude(execution, plan.n, execution.memory.losses())

        return restarted_if_refuted(attempt, source, samples)

    def _plan(self, shape: tuple[int, ...], n: int, memory: int | None, predict: bool) -> Plan:
        plan = Plan.of(self, shape, n, PREDICT_AND_LEARN if one_of("predict", predict, (False, True)) else LEARN)
        plan.layout.require_within(memory)
        return plan

    def _run_trial(self, samples: Any, seed: int, settings: TrialSettings) -> Run:
        if isinstance(samples, Stream | Source) and not (source := Source.of(samples)).matrix_free:
            plan = Plan.of(self, source.sample_shape, source.n)
            if plan.passes > 1 and source.n * math.prod(plan.shape) <= KEPT_NUMBERS:  # made once, for all the passes
                require_apart(plan, samples)
                samples = source.feed(plan.dtype).read(0, source.n)
        memory, engine, predict = settings.memory, settings.engine, settings.predict
        return self.run(samples, seed=seed, memory=memory, engine=engine, assume=True, predict=predict)

    def start(
        self,
        shape: int | tuple[int, ...],
        n: int | None = None,
        *,
        seed: int = 0,
        memory: int | None = None,
        engine: str = "auto",
        max_n: int = UNKNOWN_N,
        predict: bool = False,
    ) -> Live:
        """Begin a run over N = n samples of this shape, to be fed by hand. The options are those of `run`.

        With one pass, `n` may be left out. `layout` is then given `max_n`.
        """
        most = whole("max_n", max_n, 1, MAX_N) if n is None else whole("n", n, 1, MAX_N)
        return Live(self._plan(as_shape(shape), most, memory, predict), n is not None, whole("seed", seed, 0), engine)

    def resume(
        self, path: str | os.PathLike[str], *, engine: str = "auto", trust_code: bool = False, predict: bool = False
    ) -> Live:
        """Go on from a checkpoint that `live.save` wrote. It must be this algorithm's.

        Args:
            trust_code: accept code that differs from what was saved, or that cannot be compared with it.
            predict: keep the predictions from here on. A checkpoint holds none.
        """
        saved = Checkpoint.load(path)
        plan = saved.plan_for(self, path, trust_code)
        return Live(self._plan(plan.shape, plan.n, None, predict), saved.n_is_known, saved.seed, engine, saved)

    def advance(
        self,
        bits: bitarray | None,
        samples: Any,
        *,
        t: int,
        start: int = 0,
        n: int | None = None,
        seed: int | None = None,
        engine: str = "auto",
        assume: bool = False,
    ) -> frozenbitarray:
        """Take s bits through a range of pass t, and return s bits.

        `start_pass` runs if the range begins the pass, and `end_pass` if it ends it. The range that ends the first
        pass checks the requirements, unless `assume`, and the one that ends the last gives the warnings of `run`.

        Args:
            bits: the state so far, or None for all zeros.
            samples: the range's samples, which are numbers `start`, `start + 1`, ... of the run.
            n: the run's N. It may be left out only if every range is a whole pass.
            seed: fixes the public coins. By default it is that of the call which returned `bits`, or else 0.
        """
        notes = notes_of(bits)
        seed = notes.seed if seed is None else seed
        source = Source.of(samples).arranged(notes.columns)
        if source.matrix_free and source is not samples:
            raise InputError("a matrix-free stream must be opened once for all passes; pass sl.Source(stream)")
        place = next_place(bits, source.n, t, start, n)
        plan = Plan.of(self, source.sample_shape, place.n)
        execution = Execution(plan, seed, engine, bits, notes.records)
        excerpt = notes.excerpt
        if not one_of("assume", assume, (False, True)) and place.t == 0 and self._checks_samples:
            excerpt = excerpt.after_range(self, source, place.start, place.n)
        with serial_blas:
            execution.advance(source, whole("t", place.t, 0, plan.passes - 1), place.start)
            if (place.t + 1, place.stop) == (plan.passes, plan.n):
                complain(*execution.complaints(execution.report()))
            elif bits is not None and notes.records is None:  # the next call may get no notes either
                losses = {name: loss for name, loss in execution.memory.losses().items() if loss.biased}
                complain(*rounding_warnings(plan.layout, losses))
        notes = Notes(place, execution.memory.records(), notes.columns or source.columns, excerpt, seed)
        return Paused.of(execution.memory.pack(), notes)

    def finish(self, bits: bitarray, *, shape: int | tuple[int, ...], n: int, seed: int | None = None) -> Any:
        """The estimate that s bits stand for, in a run over N = n samples of this shape. `seed` is as in `advance`."""
        plan = Plan.of(self, as_shape(shape), whole("n", n, 1, MAX_N))
        require_same_run(bits, plan.n)
        with serial_blas:
            return Execution(plan, notes_of(bits).seed if seed is None else seed, bits=bits).estimate()
