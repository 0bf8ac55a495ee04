"""The witness of compiled code. The Python engine defines what an update does, so some samples are run on both."""

import contextlib
import hashlib
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

from ._numba.jit import cache_folder
from .context import in_trial
from .data.samples import Source
from .errors import CompileError
from .state.formats import RealFormat
from .state.layout import Memory

T = TypeVar("T")

_ALWAYS = 3
"""So many samples are witnessed whatever they cost."""
_FIRST_SECONDS, _SHARE = 0.02, 0.005
"""After those, the witness may spend this long, and this share of the time that the compiled code has run."""
_LONGEST_GAP = 2**18
_NUDGES, _NUDGE = 4, 2.0**-46

_refuted: dict[str, str] = {}


class Refuted(CompileError):
    """Compiled code differed from the Python engine, so nothing that it has computed can be trusted."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason

    def __str__(self) -> str:
        return f"{self.reason}, so this run may be wrong; start it again, and it will use the Python engine"

    def record(self) -> None:
        """Bar the code in this process, and in any other that shares the folder of compiled code."""
        _refuted[self.code] = self.reason
        with contextlib.suppress(OSError):
            _markers().mkdir(parents=True, exist_ok=True, mode=0o700)
            _marker(self.code).write_text(self.reason, encoding="utf-8")


def restarted_if_refuted(attempt: Callable[[Any], T], source: Any, samples: Any) -> T:
    """`attempt(source)`, made again on the samples opened afresh if its compiled code is refuted."""
    try:
        return attempt(source)
    except Refuted:
        if in_trial():  # the experiment must start again, and not only this trial
            raise
    return attempt(Source.of(samples))


def _markers() -> Path:
    return cache_folder() / "refuted"


def _marker(code: str) -> Path:
    return _markers() / hashlib.sha256(f"{code}/{numba.__version__}".encode()).hexdigest()[:40]


def any_refuted() -> bool:
    """Whether any code at all has been barred."""
    return bool(_refuted) or _markers().exists()


def refutation(code: str) -> str | None:
    """Why the code with this digest is barred, if it is."""
    with contextlib.suppress(OSError):
        _refuted.setdefault(code, _marker(code).read_text(encoding="utf-8"))
    return _refuted.get(code)


class Witness:
    """When one piece of machine code is checked: at its first samples in a process, and then ever more rarely.

    Args:
        code: the digest of the hooks that it was compiled from.
    """

    def __init__(self, code: str) -> None:
        self.code = code
        self._met = self._due = self._checks = 0
        self._allowed, self._cost = _FIRST_SECONDS, math.inf

    @property
    def reason(self) -> str | None:
        """Why the code is barred, if this process knows that it is."""
        return _refuted.get(self.code)

    def unwatched(self) -> int:
        """How many samples may pass before the next check."""
        if self._met >= self._due and self._checks >= _ALWAYS and self._allowed < (self._checks - _ALWAYS) * self._cost:
            self._postpone()
        return max(0, self._due - self._met)

    def passed(self, samples: int, seconds: float) -> None:
        """Note some work of the compiled code."""
        self._met += samples
        self._allowed += _SHARE * seconds

    def checked(self, seconds: float) -> None:
        """Note a check. The quickest gives the cost of all, since the first also load the Python engine."""
        self._met, self._checks, self._cost = self._met + 1, self._checks + 1, min(self._cost, seconds)
        self._postpone()

    def _postpone(self) -> None:
        self._due = self._met + min(self._met // 4 + (self._checks >= _ALWAYS), _LONGEST_GAP)


def _largest(arrays: Iterable[np.ndarray]) -> float:
    return max((float(np.abs(array).max(initial=0)) for array in arrays), default=0.0)


def _reals(memory: Memory) -> list[np.ndarray]:
    return [field for field in memory.fields.values() if field.dtype == np.float64]


def copied(memory: Memory) -> Memory:
    """The same state and audits, in memory of their own."""
    twin = Memory(memory.layout)
    twin.words[:] = memory.words
    return twin


class Comparison:
    """One sample on the Python engine, to set beside what compiled code makes of it.

    Args:
        memory: the state before the sample. It is left alone.
        x: the sample, as a block of one row.
        interpret: takes a state through a sample, and returns the fields as they were before rounding.
    """

    def __init__(self, memory: Memory, x: np.ndarray, interpret: Callable[..., Mapping[str, Any]]) -> None:
        self._before, self._x, self._interpret = copied(memory), x, interpret

    def difference(self, compiled: Memory) -> str | None:
        """How the compiled state differs from Python's, unless the order of a sum explains it."""
        right = copied(self._before)
        unrounded = self._interpret(right, self._x)
        for name, ours in compiled.fields.items():
            theirs = right.fields[name]
            differs = ours != theirs
            if differs.any() and ours.dtype == np.float64:
                differs &= ~self._is_rounded(name, ours, theirs, np.ravel(unrounded.get(name, theirs)))
            if differs.any() and not self._is_unstable(partial(self._field, name), theirs, _gap(ours, theirs, differs)):
                at = np.argmax(differs)
                return f"field '{name}' holds {ours[at]} when compiled and {theirs[at]} in Python"
        return None

    def misprediction(self, ours: np.ndarray, predict: Callable[[Memory, np.ndarray], np.ndarray]) -> str | None:
        """How the compiled prediction differs from Python's, unless the order of a sum explains it."""
        theirs = predict(self._before, self._x)
        if ours.shape != theirs.shape:
            return f"predict gives the shape {ours.shape} when compiled and {theirs.shape} in Python"
        differs = ~np.isclose(ours, theirs, rtol=1e-9, atol=0, equal_nan=True)
        if differs.any() and not self._is_unstable(predict, theirs, _gap(ours, theirs, differs), differs):
            return f"predict gives {ours[differs][0]} when compiled and {theirs[differs][0]} in Python"
        return None

    def _field(self, name: str, memory: Memory, x: np.ndarray) -> np.ndarray:
        self._interpret(memory, x)
        return memory.fields[name]

    def _is_rounded(self, name: str, ours: np.ndarray, theirs: np.ndarray, unrounded: np.ndarray) -> np.ndarray:
        """For each entry, whether it is the rounding of a number that agrees with Python's but for its last digits."""
        declared = self._before.layout.formats[name]
        assert isinstance(declared, RealFormat)
        # The terms of a sum may be far larger than their total, and may come from any field or from the sample.
        slack = 1e-9 * _largest([theirs, self._before.fields[name]]) + 1e-13 * _largest(
            [self._x, *_reals(self._before)]
        )
        reach = declared.steps(ours) * (1 if declared.is_stochastic else 0.5)
        return np.abs(ours - np.clip(unrounded, *declared.bounds)) <= reach + slack

    def _is_unstable(self, answer: Callable[..., np.ndarray], theirs: np.ndarray, gap: float, where: Any = ...) -> bool:
        """Whether Python's own answer moves about as far when the last digits change, as it does at a tie.

        The state is nudged, and so is a sample of several numbers. Each nudge is tried both ways.
        """
        for seed, way in itertools.product(range(_NUDGES), (_NUDGE, -_NUDGE)):
            rng, nudged, x = np.random.default_rng(seed), copied(self._before), self._x.copy()
            for values in [*_reals(nudged), *[x] * (x.size > 1 and x.dtype == np.float64)]:
                values *= 1 + way * rng.uniform(-1, 1, values.shape) * (values % 1 != 0)  # whole numbers add exactly
            with contextlib.suppress(Exception):  # a nudged state may lie just outside what the hook can take
                if 4 * _gap(answer(nudged, x), theirs, where) >= gap:
                    return True
        return False


def _gap(a: np.ndarray, b: np.ndarray, where: Any) -> float:
    """The largest difference between some entries of two arrays."""
    return float((np.maximum(a, b)[where].astype(object) - np.minimum(a, b)[where]).max())
