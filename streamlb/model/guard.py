"""The guard against side channels: anything outside the declared bits that could carry data between steps.

It catches mistakes, not a hostile author.
"""

import collections
import contextlib
import dataclasses
import operator
import pickle
import random
import sys
from collections.abc import Callable, Collection
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from .errors import StateIndexError, StateLeakError, StreamlbError
from .reach import Reach, Watch

T = TypeVar("T")

_RANDOM = vars(random)["_inst"]
_USE_COINS = "it could not be replayed; draw from the public coins instead"

# A list that kept data in a refused run would pass for a constant in the next one.
_tripped: collections.deque[tuple[type, Watch]] = collections.deque(maxlen=32)


def _global_generators(spying: bool) -> tuple[Any, ...]:
    """A spy sees this thread's own calls of `random`, from which a Dask worker's other threads draw too."""
    return pickle.dumps(np.random.get_state(legacy=False)), None if spying else random.getstate()


def _overlaps(held: Any, samples: Any) -> bool:
    """Whether `held` is the samples, or a view of more than one of them. One may serve as a starting point."""
    if held is samples or held is getattr(samples, "__dict__", samples):
        return True
    if isinstance(held, np.ndarray) and isinstance(samples, np.ndarray) and held.size * len(samples) > samples.size:
        with contextlib.suppress(np.exceptions.TooHardError):
            return np.shares_memory(held, samples, max_work=10**5)  # type: ignore[arg-type, unused-ignore]
    return False


class _Namespaces:
    """Watched namespaces, which are many, compared without a Python call for each."""

    def __init__(self, watches: list[Watch]) -> None:
        self.watches = watches
        self._whole = [watch.subject for watch in watches if watch.label.startswith("an attribute")]
        self._sizes = list(map(len, self._whole))
        places = [(watch.subject, name) for watch in watches for name in watch.names or ()]
        self._present, self._absent = (
            list(zip(*(place for place in places if (place[1] in place[0]) == found), strict=True)) or [(), ()]
            for found in (True, False)
        )
        self._held = list(map(operator.getitem, *self._present))

    def surely_unchanged(self) -> bool:
        try:
            same = all(map(operator.is_, map(operator.getitem, *self._present), self._held))
        except KeyError:
            return False
        return same and not any(map(operator.contains, *self._absent)) and self._sizes == list(map(len, self._whole))


class Guard:
    """Watches all that the `hooks` of `owner` can reach.

    `remedy` tells the author where data may be kept.
    """

    def __init__(self, owner: Any, hooks: Collection[str], remedy: str) -> None:
        self._owner, self._kind, self._remedy = owner, type(owner), remedy
        reach = Reach(owner, entries=hooks)
        if reach.faults:
            raise StateLeakError(f"{reach.faults[0]}; {remedy}, and take randomness from the public coins")
        self._impure = reach.impure
        self._namespaces = _Namespaces([watch for watch in reach.watches if watch.names is not None])
        self._values = [watch for watch in reach.watches if watch.names is None]
        self._light = [watch for watch in self._values if not watch.bulky]
        subjects = {id(watch.subject) for watch in self._values}
        for kind, watch in tuple(_tripped):
            if kind is self._kind and (id(watch.subject) in subjects or watch.names is not None) and watch.changed():
                raise StateLeakError(f"{watch.label} still holds data from an earlier run; {remedy}")

    def require_apart(self, samples: Any, rule: str) -> None:
        """Refuse hooks that reach the samples by a way of their own, such as a global variable."""
        for watch in self._values + self._namespaces.watches:
            if _overlaps(watch.subject, samples):
                raise StateLeakError(f"{self._kind.__name__} can reach the samples through {watch.label}; {rule}")

    def _first_change(self, thorough: bool) -> Watch | None:
        suspects = self._values if thorough else self._light
        if not self._namespaces.surely_unchanged():
            suspects = self._namespaces.watches + suspects
        return next(filter(Watch.changed, suspects), None)

    def changed(self) -> bool:
        """Whether anything differs from when the guard was made."""
        return self._first_change(thorough=True) is not None

    def verify(self, where: str, thorough: bool = True) -> None:
        """Raise `StateLeakError` if anything has changed. Large arrays are compared only if `thorough`."""
        if (watch := self._first_change(thorough)) is not None:
            if watch.names is None or watch.subject is not getattr(self._owner, "__dict__", None):
                _tripped.append((self._kind, watch))
            raise StateLeakError(f"{watch.label} changed in {where}; {self._remedy}")

    def call(self, where: str, hook: Callable[..., T], *args: Any, thorough: bool = True) -> T:
        """Call a hook, naming the leak or the place if it goes wrong."""
        try:
            result = self._call_watching_generators(where, hook, args) if self._impure else hook(*args)
        except dataclasses.FrozenInstanceError as error:
            raise StateLeakError(f"{error} in {where}, as parameters are frozen; {self._remedy}") from error
        except StreamlbError as error:
            error.add_note(f"Raised in {where}.")
            raise
        except IndexError as error:
            raise StateIndexError(f"{error} in {where}; keep every index within its array's shape") from error
        except Exception as error:
            if isinstance(error, ValueError) and "read-only" in str(error):
                raise StateLeakError(
                    f"{where} wrote into a read-only array: samples, and per_pass fields during a pass, "
                    "cannot be changed; work on a .copy()"
                ) from error
            error.add_note(f"Raised in {where}.")
            raise
        self.verify(where, thorough)
        return result

    def _call_watching_generators(self, where: str, hook: Callable[..., T], args: tuple[Any, ...]) -> T:
        """For code that uses a library which may draw from a global generator, or seed one from the system."""
        seeded: list[str] = []

        def spy(frame: FrameType, event: str, called: Any) -> None:
            if event == "c_call" and called.__name__ == "urandom" and not _importing(frame):
                seeded.append("the operating system")
            draws = event == "c_call" and getattr(called, "__self__", None) is _RANDOM and called.__name__ != "getstate"
            if draws and not _importing(frame):
                seeded.append("a global generator")
            if event == "call" and frame.f_code is random.Random.seed.__code__ and frame.f_locals["a"] is None:
                seeded.append("the operating system")

        profiler = sys.getprofile()
        before = _global_generators(profiler is None)
        if profiler is None:
            sys.setprofile(spy)
        try:
            result = hook(*args)
        finally:
            if profiler is None:
                sys.setprofile(None)
        if seeded or _global_generators(profiler is None) != before:
            source = seeded[0] if seeded else "a global generator"
            raise StateLeakError(f"{where} took random numbers from {source}, so {_USE_COINS}")
        return result


def _importing(frame: FrameType | None) -> bool:
    """Whether the frame serves an import or a compilation, either of which may seed a generator of its own."""
    while frame is not None and frame.f_code is not Guard.call.__code__:
        if frame.f_globals.get("__name__", "").startswith(("importlib", "numba", "streamlb.model.jit")):
            return True
        frame = frame.f_back
    return False
