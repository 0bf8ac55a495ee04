"""An algorithm made ready for one sample shape and one N: its guard, its layout and its compiled loop."""

import inspect
import math
import threading
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._leaks.guard import Guard
from .._numba.selftest import NotCompiled, Unsupported
from ..coins import Coins
from ..data.probes import Probe, as_probe, identity, picks_indices
from ..data.streams import CHUNK_BYTES
from ..errors import InputError, StateLeakError
from ..state.audit import audit_stride
from ..state.layout import Layout
from ..step import Step
from ..validate import one_of, whole
from ..witness import Witness, refutation
from .rewrite import under_rules

if TYPE_CHECKING:
    from .compiled import Attributes, CompiledUpdate

HOOKS = {"start_pass": 0, "idle": 1, "probe": 1, "update": 2, "end_pass": 3, "estimate": 4, "report": 5}
"""The hooks that see the state, and which of each pass's sets of coins they get."""
COIN_SETS = len(set(HOOKS.values()))

Job = tuple[str, ...]
"""The hooks that are given each sample. Unless `predict` is among them, a method of that name is just a helper."""
LEARN, PREDICT, PREDICT_AND_LEARN = ("update",), ("predict",), ("update", "predict")

_KEPT = 32
_recent: dict[tuple[int, Job], "_Inspection"] = {}
_forgetting = threading.Lock()
_witnesses: dict[Any, Witness] = {}


class Compiled(NamedTuple):
    """An update's compiled loop, and the witness of its machine code, which other plans may share."""

    loop: "CompiledUpdate"
    witness: Witness


class _TrialState:
    """A state of ones, which notes whether a field that changes during a pass was read."""

    def __init__(self, layout: Layout) -> None:
        self._formats, self._changing_read = layout.formats, False

    def __getattr__(self, name: str) -> Any:
        if (declared := self._formats.get(name)) is None:
            raise AttributeError(name)
        self._changing_read |= not declared.per_pass
        return np.ones(declared.shape, declared.dtype)[()]


class _TrialStep(Step):
    """A step that notes whether `i` or `coins` was read, which differ from sample to sample."""

    sample_read = coins_read = False

    @property
    def coins(self) -> Coins:
        self.coins_read = True
        return self.shared

    @property
    def i(self) -> int:
        self.sample_read = True
        return self[Step._fields.index("i")]  # type: ignore[return-value]


def _try(algorithm: Any, guard: Guard, state: _TrialState, step: Step) -> Probe | None:
    try:
        with np.errstate(all="ignore"):
            return as_probe(guard.call("probe", under_rules(algorithm.probe), state, step))
    except StateLeakError:
        raise
    except Exception:  # the state is made up, so only the run itself can show a fault
        return None


def require_predict_hook(algorithm: Any) -> None:
    """Refuse an algorithm that has no `predict`, or whose method of that name cannot be the hook."""
    name = type(algorithm).__name__
    try:
        inspect.signature(algorithm.predict).bind("state", "x", "step")
    except (AttributeError, TypeError):
        raise InputError(f"{name} has no hook predict(self, state, x, step), so it cannot predict; write one") from None
    if algorithm._has_probe:
        raise InputError(f"{name} has a probe, whose answer would mix in the label; predict from the features alone")


class _Inspection:
    """What is known of an algorithm, whatever the samples. It holds for as long as its guard sees no change."""

    def __init__(self, algorithm: Any, job: Job) -> None:
        self.algorithm, self.job = algorithm, job
        if "predict" in job:
            require_predict_hook(algorithm)
        remedy = "declare a field in layout() for anything that must be remembered"
        self.guard = Guard(algorithm, (*HOOKS, *job, "layout", "count_passes"), remedy)
        self.plan = lru_cache(_KEPT)(partial(Plan, self))
        """The plan for a shape and an N."""
        self.attributes: dict[tuple[str, ...], Attributes] = {}
        """For each set of hooks that has been compiled, what they depend on."""
        self.hook = cache(lambda name: under_rules(getattr(algorithm, name)))
        """A hook by its name, as the Python engine calls it."""


class Plan:
    """Holds nothing of any run's data, so runs of an unchanged algorithm can share it."""

    def __init__(self, inspection: _Inspection, shape: tuple[int, ...], n: int) -> None:
        self._inspection, self.shape, self.n = inspection, shape, n
        self.algorithm, self.guard = algorithm, guard = inspection.algorithm, inspection.guard
        self.hook, self.job = inspection.hook, inspection.job
        self.absent = {name for name in HOOKS if getattr(getattr(algorithm, name), "does_nothing", False)}
        """The optional hooks that the algorithm leaves out."""
        self.passes = whole("passes", guard.call("count_passes", algorithm.count_passes, shape, n), 1, 2**56)
        if "predict" in self.job:
            self._require_one_label()
        self.layout = Layout(guard.call("layout", algorithm.layout, shape, n))
        if np.dtype(algorithm.sample_dtype) not in (np.float64, np.int64):
            raise InputError(f"sample_dtype={algorithm.sample_dtype!r} is not allowed; use np.float64 or np.int64")
        self.dtype = np.float64 if algorithm._has_probe else np.dtype(algorithm.sample_dtype).type
        # Saving the state for each chunk must cost little next to the chunk itself.
        self.chunk_entries = max(CHUNK_BYTES // 8, min(4 * self.layout.changing_words, 2**24))
        self.audit_stride = audit_stride(n, self.passes, self.layout.changing_words)
        self.seconds_per_sample = 1.0
        """The pace last seen, which sizes chunks so that Ctrl-C is heard promptly."""
        self._compiled: dict[tuple[tuple[int, ...], int], Compiled | NotCompiled] = {}

    def _require_one_label(self) -> None:
        if len(self.shape) > 1:
            raise InputError(
                f"samples of shape {self.shape} have no label to predict; give sl.labelled(X, y), or a series"
            )
        if self.passes > 1 and "update" in self.job:
            raise InputError(
                f"{type(self.algorithm).__name__} makes {self.passes} passes, and after the first it has seen the "
                "labels that it would predict; make one pass"
            )

    @property
    def features(self) -> int:
        """How many of a sample's entries `predict` sees: all but the last, which is the label."""
        return math.prod(self.shape) - 1

    @classmethod
    def of(cls, algorithm: Any, shape: tuple[int, ...], n: int, job: Job = LEARN) -> "Plan":
        """A recent plan if it still holds, or else a new one."""
        key = id(algorithm), job  # an inspection keeps its algorithm alive, so the id is not reused
        known = _recent.get(key)
        if known is None or known.guard.changed():
            known = _Inspection(algorithm, job)
            with _forgetting:
                _recent[key] = known
                if len(_recent) > _KEPT:
                    del _recent[next(iter(_recent))]
        return known.plan(shape, n)

    @cached_property
    def probes_each_sample(self) -> bool:
        """What the class declares, or else what a few trial calls show. No run's data has any part in it."""
        algorithm, passes, n = self.algorithm, self.passes, self.n
        if not algorithm._has_probe:
            return False
        declared = one_of("probes_each_sample", algorithm.probes_each_sample, (None, False, True))
        if declared is not None:
            return declared
        varies, coins = False, Coins(np.uint64(0))
        for t in {0, passes - 1}:
            probes = []
            for i in sorted({0, 1 % n, n // 2, n - 1}):
                state, step = _TrialState(self.layout), _TrialStep(t, i, passes, n, self.shape, coins, coins)
                probes.append(_try(algorithm, self.guard, state, step))
                if state._changing_read or picks_indices(probes[-1]):
                    return True
                if not step.sample_read:
                    break
            varies |= step.coins_read or (len(probes) > 1 and len({identity(probe) for probe in probes if probe}) > 1)
        if varies:
            raise InputError(
                f"{type(algorithm).__name__}.probe depends on step.i or step.coins but reads no changing field, so it "
                "is not clear when to call it; set probes_each_sample = True on the class to have it called for each "
                "sample, or False for once a pass"
            )
        return False

    @property
    def compiled_hooks(self) -> tuple[str, ...]:
        """Those that are called for each sample."""
        return (*self.job, "probe") if self.probes_each_sample else self.job

    def _attributes(self) -> "Attributes | NotCompiled":
        """What the compiled hooks depend on. Only now is the compiler imported, with numba's private names."""
        try:
            from .compiled import split_attributes
        except Exception as error:  # a numba that has changed may fail in any way
            return NotCompiled(f"{Unsupported('compiler')} ({error})", Unsupported.remedy)
        hooks, known = self.compiled_hooks, self._inspection.attributes
        if hooks not in known:
            known[hooks] = split_attributes(self.algorithm, hooks)
        return known[hooks]

    @property
    def code(self) -> str:
        """The digest of the hooks that would be compiled."""
        attributes = self._attributes()
        return "" if isinstance(attributes, NotCompiled) else attributes.reach.digest

    def compiled(self, row_shape: tuple[int, ...], prediction_rank: int = 0) -> Compiled | NotCompiled:
        """The compiled loop for a feed whose rows have this shape, or the reason that there is none."""
        if (found := self._compiled.get(key := (row_shape, prediction_rank))) is None:
            found = self._compiled[key] = self._compile(*key)
        return _barred(found.witness.reason) if isinstance(found, Compiled) and found.witness.reason else found

    def _compile(self, row_shape: tuple[int, ...], prediction_rank: int) -> Compiled | NotCompiled:
        if isinstance(attributes := self._attributes(), NotCompiled):
            return attributes
        if reason := refutation(self.code):
            return _barred(reason)
        from .compiled import compile_update

        counts, shapes = (self.passes, self.n), (row_shape, self.shape)
        loop = compile_update(
            self.algorithm, attributes, self.layout, shapes, self.dtype, counts, self.compiled_hooks, prediction_rank
        )
        if isinstance(loop, NotCompiled):
            return loop
        return Compiled(loop, _witnesses.setdefault(loop.code.call, Witness(self.code)))


def _barred(reason: str) -> NotCompiled:
    return NotCompiled(reason, "compute that value in another way")
