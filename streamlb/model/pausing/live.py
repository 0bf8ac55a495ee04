"""A run that the user feeds by hand."""

import contextlib
import copy
import functools
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._engine.blas import serial_blas
from .._engine.execution import Execution
from .._engine.plan import PREDICT, Job, Plan
from .._engine.progress import Bar
from .._engine.running import Observer, conclude, require_apart
from ..data.columns import Names, names_in, take_copies, unnamed
from ..data.predictions import Predictions, feature_rows
from ..data.samples import Source, convert, dense, is_empty, require_finite
from ..data.streams import CHUNK_BYTES
from ..errors import InputError, StateLeakError, StateOverflowError, Stopped, StreamlbError
from ..result import Run
from ..state.audit import SATURATED, WAITING, Loss
from ..state.layout import Memory
from ..validate import one_of
from ..witness import Refuted, copied
from .checkpoint import Checkpoint, Identity
from .excerpt import Excerpt, checksum
from .open_ended import OpenEnded, require_one_pass

_MOST_WAITING = 1024
_NUMBERS = (float, int, np.number, np.bool_)


def _blames_sample(error: BaseException) -> bool:
    """Whether the run could go on without the sample at which this was raised."""
    if isinstance(error, StreamlbError):
        return isinstance(error, InputError | StateOverflowError | StateLeakError)
    return isinstance(error, Exception)


class Live:
    """A run in progress, from `algorithm.start` or `algorithm.resume`.

    However the samples are cut, and wherever the run is saved and resumed, it ends in the bits that `run` gives.
    A copy or a pickle of it goes its own way.

    >>> import numpy as np, streamlb as sl
    >>> rows = np.random.default_rng(0).normal(0, [1, 5], size=(100, 2))
    >>> live = sl.PowerPCA(passes=8).start(shape=2, n=100)
    >>> for _ in range(8):
    ...     live.feed(rows[:30])
    ...     live.feed(rows[30:])
    >>> live.finish().state == sl.PowerPCA(passes=8).run(rows).state
    True
    """

    def __init__(self, plan: Plan, n_is_known: bool, seed: int, engine: str, saved: Checkpoint | None = None) -> None:
        self._plan, self._n_is_known, self._seed, self._engine = plan, n_is_known, seed, engine
        self._execution = (Execution if n_is_known else OpenEnded)(plan, seed, engine, saved.bits if saved else None)
        self._chunk = max(1, CHUNK_BYTES // (8 * math.prod(plan.shape)))
        # Starting the engine costs far more than a sample, so a few that come singly wait here for one another.
        self._queue = np.empty((min(self._chunk, _MOST_WAITING), *plan.shape), plan.dtype)
        self._absorbed = self._waiting = self._queue_room = self._last_error_at = 0
        self._left_out: list[Exception] = []  # the errors of samples that waited, which are yet to be raised
        self._fault: StreamlbError | None = None  # an error that has made the state worthless
        self._excerpt, self._finished = Excerpt(), False
        self._columns: Names = ()
        self._checksums: list[int] | None = [0, 0]  # of the first pass's samples, and of all the later ones'
        self._earlier_losses: dict[str, Loss] = {}
        self._identity: Identity | None = None
        if saved:
            self._restore(saved)

    def _restore(self, saved: Checkpoint) -> None:
        self._absorbed, self._earlier_losses, self._columns = saved.fed, saved.losses, saved.columns
        self._excerpt, self._identity = saved.excerpt, Identity.of(self._plan)
        self._checksums, memory = saved.checksums, self._execution.memory
        if self._execution.predictions:
            self._execution.predictions.first = saved.fed
        memory.records().ledgers[: saved.ledgers.size] = saved.ledgers
        for tally, name in zip(memory.tally, self._plan.layout, strict=True):
            tally[SATURATED], tally[WAITING] = saved.saturated.get(name, 0), name in saved.waiting

    @property
    def fed(self) -> int:
        """How many samples have been fed, over all the passes."""
        return self._absorbed + self._waiting

    @property
    def t(self) -> int:
        """The pass that the next sample belongs to, from 0."""
        return self.fed // self._plan.n if self._n_is_known else 0

    @property
    def i(self) -> int:
        """The number of the next sample within its pass, from 0."""
        return self.fed - self.t * self._plan.n

    def __repr__(self) -> str:
        total = f" of {self._plan.passes} × {self._plan.n:,}" if self._n_is_known else ""
        return f"<Live {type(self._plan.algorithm).__name__}: {self.fed:,}{total} samples fed>"

    def feed(self, samples: Any) -> None:
        """Absorb one sample, or any number with one to a row. Once N have been fed, the next ones begin the next pass.

        Named columns are matched by name. If a row of a batch raises, the run stands where `fed` says, and can go on
        from there. A sample that comes singly may raise in a later call; then it alone is left out.
        """
        plan, shape = self._plan, self._plan.shape
        if not isinstance(samples, np.ndarray):
            if isinstance(samples, Iterator):
                for item in samples:
                    self.feed(item)
                return
            samples = np.asarray(samples) if isinstance(samples, _NUMBERS) else samples
        is_array = isinstance(samples, np.ndarray) and not samples.dtype.names
        if is_array and samples.ndim == len(shape) and samples.size:
            samples = samples[None]
        if is_array and self._queue_room and samples.shape == (1, *shape):
            self._enqueue(convert(samples, self.i, plan.dtype, shape))
        elif not is_empty(samples):
            source = self._source_of(samples)
            if self._queue_room and source.n == 1 and not source.known_law:
                self._enqueue(source.feed(plan.dtype).read(0, 1))
            else:
                self._absorb_queue()
                self._absorb(source)
        if self._left_out:
            self._flush()

    def _feed_all(self, samples: Iterator[Any], observer: Observer, bar: Bar) -> None:
        """Feed a one-shot iterator's samples, to its end."""
        plan, every, most = self._plan, observer.every, min(self._chunk, 2**14)
        require_one_pass(plan)
        while taken := take_copies(samples, 1):
            if every and self.fed and self.fed % every == 0:  # only now is it known that the pass did not end there
                observer.show(self._execution, 0, self.fed - 1)
            count = min(most, max(64, self.fed), every - self.fed % every if every else most)
            taken += take_copies(samples, count - 1)
            self._columns = self._columns or names_in(taken)
            self._absorb(Source(convert(unnamed(taken, self._columns, self.fed), self.fed, plan.dtype, plan.shape)))
            bar.show(self.fed)
        observer.show(self._ended_here()[0], 0, self.fed - 1)

    def _enqueue(self, block: np.ndarray) -> None:
        if np.count_nonzero(np.isfinite(block)) < block.size:
            require_finite(block, self.i)
        self._queue[self._waiting : self._waiting + 1] = block
        self._waiting, self._queue_room = self._waiting + 1, self._queue_room - 1
        if not self._queue_room:
            self._absorb_queue()

    def _source_of(self, samples: Any) -> Source:
        source, shape = Source.of([samples] if isinstance(samples, Mapping | np.void) else samples), self._plan.shape
        if source.matrix_free:
            raise InputError("a matrix-free stream has no samples to feed; use run(stream), or advance")
        if (source.n, *source.sample_shape) == shape and not isinstance(samples, Mapping | np.void):
            source = Source([dense(samples)])
        columns = self._columns if self.fed else ()
        source = source.arranged(columns)
        if source.sample_shape != shape:
            raise InputError(
                f"got samples of shape {source.sample_shape}, and the run was started for shape {shape}; "
                "feed one sample, or an array with one sample to a row"
            )
        require_apart(self._plan, samples)
        self._columns = columns or source.columns
        return source

    def _absorb_queue(self) -> None:
        """Absorb the samples that wait, leaving out each one that raises."""
        if self._fault:
            raise self._fault
        if self._waiting:
            self._plan.guard.require_unchanged()
        while self._waiting:
            done = -self._absorbed
            try:
                self._absorb_until_error(self._queue[: self._waiting])
            except Exception as error:
                if not _blames_sample(error):
                    raise
                self._left_out.append(error)
                done += 1
            finally:
                done = min(done + self._absorbed, self._waiting)
                self._queue[: self._waiting - done] = self._queue[done : self._waiting]
                self._waiting -= done
                self._queue_room = 0 if self._waiting else self._queue_room

    def _flush(self) -> None:
        """Absorb the samples that wait, and then raise if any has been left out."""
        self._absorb_queue()
        if self._left_out:
            (error, *more), self._left_out = self._left_out, []
            others = f", as are {len(more):,} later ones that raised" if more else ""
            error.add_note(f"That sample is left out{others}. All the rest were kept, so feed none of them again.")
            raise error

    def _require_room(self, count: int) -> None:
        plan = self._plan
        if self._finished:
            raise InputError("this run has finished; call start again for another")
        if self.fed + count > plan.passes * plan.n:
            limit = f"T × N = {plan.passes} × {plan.n:,}" if self._n_is_known else f"max_n={plan.n:,}"
            raise InputError(
                f"{count:,} more samples after {self.fed:,} would pass the run's {limit}; feed fewer and call "
                f"finish(), or start with a larger {'n' if self._n_is_known else 'max_n'}"
            )

    def _absorb(self, source: Source) -> None:
        """A chunk at a time, and none that spans two passes."""
        self._require_room(source.n)
        plan, start = self._plan, 0
        chunk = max(self._chunk, self._execution.memory.words.size // math.prod(plan.shape))  # undoing must cost little
        plan.guard.require_unchanged()
        if source.known_law:
            self._excerpt = self._excerpt.add_law(plan.algorithm, source)
        while start < source.n:
            stop = min(start + chunk, source.n, start + plan.n - self.i)
            try:
                block = source.feed(plan.dtype).read(start, stop)
                require_finite(block, self.i)
                self._absorb_until_error(block, source.known_law)
            except BaseException as error:
                if not self._fault:
                    error.add_note(f"The run stands before sample {self.i:,} of pass {self.t}; feed on from there.")
                raise
            start = stop

    def _absorb_until_error(self, block: np.ndarray, known_law: bool = False) -> None:
        """Absorb finite samples of one pass. If one raises, the block is undone and halved, to keep those before it."""
        plan, words = self._plan, self._execution.memory.words
        before, self._queue_room = words.copy(), 0
        try:
            with serial_blas:
                self._execution.advance(Source(block), *divmod(self._absorbed, plan.n), vetted=True)
        except BaseException as error:
            words[:] = before
            if not _blames_sample(error):
                self._fault = error if isinstance(error, StreamlbError) and not isinstance(error, Stopped) else None
            elif len(block) > 1:
                with contextlib.suppress(Exception):  # it is the same error again
                    for half in np.array_split(block, 2):
                        self._absorb_until_error(half, known_law)
            self._last_error_at = self._absorbed
            if self._fault and self._fault is not error:
                raise self._fault from None
            raise
        if plan.passes > 1 and self._checksums:
            is_later, (first, later) = self._absorbed >= plan.n, self._checksums
            added = int(checksum(np.ascontiguousarray(block).reshape(len(block), -1)))
            self._checksums = [first, (later + added) % 2**64] if is_later else [(first + added) % 2**64, later]
        self._absorbed += len(block)
        if plan.algorithm._checks_samples and not known_law and self._excerpt.seen < plan.n:
            self._excerpt = self._excerpt.add(block[: plan.n - self._excerpt.seen])
        # An error in a sample that waits is heard late, so none waits long next to the run since its last error.
        # Nor does one wait past the end of a pass, or begin a pass.
        self._queue_room = min(len(self._queue), (self._absorbed - self._last_error_at) // 4, -self._absorbed % plan.n)

    def _ended_here(self) -> tuple[Execution, int]:
        """A copy of the run in which the present pass has ended, and the number of that pass."""
        self._flush()
        if not self._absorbed:
            raise InputError("no sample has been fed; feed at least one first")
        self._plan.guard.require_unchanged()
        execution, (t, last) = copy.copy(self._execution), divmod(self._absorbed - 1, self._plan.n)
        execution.memory = copied(self._execution.memory)
        if isinstance(execution, OpenEnded):
            execution.n = self._absorbed
        if isinstance(execution, OpenEnded) or last < self._plan.n - 1:
            execution.end_pass(t, last)
        return execution, t

    def estimate(self) -> Any:
        """The estimate so far: what `end_pass` and `estimate` make of a copy of the state. It changes nothing."""
        with serial_blas:
            execution, t = self._ended_here()
            return execution.estimate(t, (self._absorbed - 1) % self._plan.n)

    @property
    def predictions(self) -> np.ndarray | None:
        """With `predict=True`, those for the samples that have been fed since `start` or `resume`."""
        self._flush()
        return self._execution.predictions.before(self.fed) if self._execution.predictions else None

    def predict(self, features: Any = None) -> Any:
        """What the `predict` hook makes of features whose label has not come, were they next. It changes nothing.

        Give one sample's features, or any number with one to a row. For a series, give none.
        """
        self._flush()
        return self._predict_from(self._execution, features)

    @functools.cached_property
    def _predictor(self) -> Execution:
        plan = Plan.of(self._plan.algorithm, self._plan.shape, self._plan.n, PREDICT)
        return type(self._execution)(plan, self._seed, self._engine)

    def _predict_from(self, execution: Execution, features: Any) -> Any:
        plan, (t, last) = self._predictor.plan, divmod(self.fed - 1, self._plan.n) if self.fed else (0, -1)
        rows, is_one = feature_rows(features, plan.features, self._columns[:-1], plan.dtype)
        plan.guard.require_unchanged()
        execution.require_unrefuted()

        def attempt() -> np.ndarray:
            twin = copy.copy(self._predictor)
            twin.memory = copied(execution.memory)
            with serial_blas:
                if not self.fed:
                    twin.start_pass(0)
                return twin.predict(rows, t, last + 1)

        try:
            predictions = attempt()
        except Refuted:  # that code never touched the state, and Python now takes its place
            del self._predictor
            predictions = attempt()
        return predictions[0] if is_one else predictions

    def _losses(self, memory: Memory) -> dict[str, Loss]:
        losses = memory.losses()
        for name, earlier in self._earlier_losses.items():
            losses[name] = max(losses.get(name, earlier), earlier, key=lambda loss: abs(loss.share))
        return losses

    def _checkpoint(self) -> Checkpoint:
        self._flush()
        plan, memory = self._plan, self._execution.memory
        self._identity = self._identity or Identity.of(plan)
        place = plan.shape, plan.n, self._n_is_known, self._seed, self._absorbed
        waiting = [name for name, tally in zip(plan.layout, memory.tally, strict=True) if tally[WAITING]]
        audits = memory.saturations(), self._earlier_losses, waiting
        ledgers = memory.records().ledgers.copy()
        return Checkpoint(
            self._identity, *place, *audits, memory.pack(), ledgers, self._excerpt, self._columns, self._checksums
        )

    def save(self, path: str | os.PathLike[str], *, assume: bool = False) -> None:
        """Write a checkpoint, for `algorithm.resume`. If that fails, any earlier file at `path` is left as it was.

        If the algorithm has requirements, it holds the samples that `finish` is to check, unless `assume`.
        """
        saved = self._checkpoint()
        (saved._replace(excerpt=Excerpt()) if one_of("assume", assume, (False, True)) else saved).save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        saved, predictions = self._checkpoint(), copy.deepcopy(self._execution.predictions)
        return _branch, (self._plan.algorithm, self._plan.job, saved, predictions, self._engine, self._finished)

    def __deepcopy__(self, memo: Any) -> "Live":
        return copy.copy(self)  # the two share only what cannot change

    def _require_same_passes(self) -> None:
        first, later = self._checksums or (0, 0)
        if (first * (self._plan.passes - 1) - later) % 2**64:
            raise InputError(
                f"the passes were not all fed the same samples, so this is no run over N = {self._plan.n:,}; feed the "
                "same ones in each pass, or give assume=True"
            )

    def finish(self, *, assume: bool = False) -> Run:
        """End the run, and return what `run` would. With a known N, all T × N samples must have been fed.

        The algorithm's requirements are checked now, on up to 32 MB of the samples that were fed, and so is
        whether every pass had the same samples. `assume` skips both.
        """
        plan = self._plan
        self._flush()
        if self._n_is_known and self.fed < plan.passes * plan.n:
            raise InputError(
                f"only {self.fed:,} of the run's T × N = {plan.passes} × {plan.n:,} samples have been fed; feed the "
                "rest, or call estimate() for the estimate so far"
            )
        run = self._result(assume)
        self._finished, self._queue_room = True, 0
        return run

    def _result(self, assume: bool) -> Run:
        with serial_blas:
            execution, _ = self._ended_here()
            if not one_of("assume", assume, (False, True)):
                self._require_same_passes()
                self._excerpt.check(self._plan.algorithm)
            return conclude(execution, self.fed // self._plan.passes, self._losses(execution.memory))


def _branch(
    algorithm: Any, job: Job, saved: Checkpoint, predictions: Predictions | None, engine: str, finished: bool
) -> Live:
    """A copy of a run. As with any pickle, the code is whatever now goes by the class's name."""
    plan = saved.plan_for(algorithm, "the pickled run", trust_code=True)
    live = Live(Plan.of(algorithm, plan.shape, plan.n, job), saved.n_is_known, saved.seed, engine, saved)
    live._finished, live._execution.predictions = finished, predictions
    return live
