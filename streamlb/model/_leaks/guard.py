"""The guard against side channels: anything outside the declared bits that could carry data between steps.

It catches mistakes, not a hostile author.
"""

import collections
import contextlib
import dataclasses
import operator
import sys
import traceback
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..errors import StateIndexError, StateLeakError, StreamlbError
from .bytecode import Place
from .datasets import same_dataset
from .entropy import EntropyTracer, is_users
from .walk import ABSENT
from .watchlist import Variables, Watchlist, Watchpoint

T = TypeVar("T")

# A list that kept data in a refused run would pass for a constant in the next one.
_triggered: collections.deque[tuple[type, Watchpoint | Variables]] = collections.deque(maxlen=32)


def _overlaps(held: Any, samples: Any) -> bool:
    """Whether `held` is a view of more than one of the samples, or another handle to them. One may serve as a start."""
    if isinstance(held, np.ndarray) and isinstance(samples, np.ndarray) and held.size * len(samples) > samples.size:
        with contextlib.suppress(np.exceptions.TooHardError):
            return np.shares_memory(held, samples, max_work=10**5)  # type: ignore[arg-type, unused-ignore]
    return same_dataset(held, samples)


def _pointing(text: str, place: Place | None) -> str:
    return f"{text}. See {place}" if place else text


def _raised_at(error: Exception) -> Place | None:
    """The innermost line of the user's code on the way to an error."""
    lines = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_users(frame)]
    return next((Place(frame.f_code.co_filename, line) for frame, line in reversed(lines)), None)


def _as_leak(error: Exception, where: str) -> StateLeakError | None:
    """Our own error for one that Python or NumPy raised, if that one shows a leak."""
    if isinstance(error, StreamlbError):
        return None
    if isinstance(error, IndexError):
        text = f"{error} in {where}; keep every index within its array's shape"
        return StateIndexError(_pointing(text, _raised_at(error)))
    # NumPy has no class for this error. If it were reworded, the write would still be refused, in NumPy's words.
    if isinstance(error, ValueError) and "read-only" in str(error):
        text = (
            f"{where} wrote into a read-only array: samples, per_pass fields during a pass, and the state in "
            "predict cannot be changed; work on a .copy()"
        )
        return StateLeakError(_pointing(text, _raised_at(error)))
    return None


class Guard:
    """Watches all that the `hooks` of `owner` can reach.

    `remedy` tells the author where data may be kept.
    """

    def __init__(self, owner: Any, hooks: Collection[str], remedy: str) -> None:
        self._owner, self._kind, self._remedy = owner, type(owner), remedy
        self._watchlist = watchlist = Watchlist(owner, hooks)
        if watchlist.leaks:
            leak = watchlist.leaks[0]
            raise self._leak(f"{leak.text}; {remedy}, and take randomness from the public coins", leak.name)
        # Variables are many, so they are first compared all at once, without a Python call for each.
        variables = watchlist.variables
        self._lookups = [partial(watch.subject.get, name, ABSENT) for watch in variables for name in watch.seen]
        self._bound = [held for watch in variables for held in watch.seen.values()]
        self._namespaces = [watch.subject for watch in variables if watch.whole]
        self._sizes = list(map(len, self._namespaces))
        watches: list[Watchpoint | Variables] = [*watchlist.values, *variables]
        reached = [(watch.path, watch.subject) for watch in watches] + watchlist.data
        self._paths = {id(held): path for path, held in reversed(reached)}
        self._arrays = [held for _, held in reached if hasattr(type(held), "shape")]
        self._small = [watch for watch in watchlist.values if not watch.large]
        for kind, watch in tuple(_triggered):
            in_reach = kind is self._kind and (isinstance(watch, Variables) or id(watch.subject) in self._paths)
            if in_reach and (name := watch.change()):
                raise self._leak(f"{watch.label} still holds data from an earlier run; {remedy}", name)

    def _leak(self, text: str, name: str | None, running: Sequence[Any] = ()) -> StateLeakError:
        """An error that points to a line which uses `name`."""
        return StateLeakError(_pointing(text, self._watchlist.place_of(name, running)))

    def require_apart(self, samples: Any, rule: str) -> None:
        """Refuse hooks that reach the samples by a way of their own, such as a global variable."""
        same = [samples, getattr(samples, "__dict__", samples), *(a for a in self._arrays if _overlaps(a, samples))]
        for path in filter(None, map(self._paths.get, map(id, same))):
            raise self._leak(f"{self._kind.__name__} can reach the samples through '{path.text}'; {rule}", path.name)

    def _first_change(self, thorough: bool) -> Watchpoint | Variables | None:
        sizes = list(map(len, self._namespaces))
        if sizes != self._sizes or not all(map(operator.is_, map(operator.call, self._lookups), self._bound)):
            for variables in self._watchlist.variables:
                if variables.change():
                    return variables
            self._sizes = sizes  # Python added a name of its own, as pickling does
        for watch in self._watchlist.values if thorough else self._small:
            if watch.read() != watch.seen:
                return watch
        return None

    def changed(self) -> bool:
        """Whether anything differs from when the guard was made."""
        return self._first_change(thorough=True) is not None or self._watchlist.was_reloaded()

    def require_unchanged(self) -> None:
        """For a run that has paused. The change was then the user's and no hook's, so a new run may use the value."""
        if (watch := self._first_change(thorough=False)) is not None:
            raise self._leak(f"{watch.label} changed during the run; restore it, or start again", watch.change())

    def verify(self, where: str, thorough: bool = True, running: Sequence[Any] = ()) -> None:
        """Raise `StateLeakError` if anything has changed. Large arrays are compared only if `thorough`."""
        if (watch := self._first_change(thorough)) is not None:
            if watch.subject is not getattr(self._owner, "__dict__", None):
                _triggered.append((self._kind, watch))
            text = f"{watch.label} changed in {where}; {self._remedy}"
            raise self._leak(text, watch.change(), running)

    def call(self, where: str, hook: Callable[..., T], *args: Any, thorough: bool = True) -> T:
        """Call a hook, naming the leak or the place if it goes wrong."""
        try:
            result = self._call_traced(where, hook, args) if self._watchlist.may_use_entropy else hook(*args)
        except dataclasses.FrozenInstanceError as error:
            text = f"{error} in {where}, as parameters are frozen; {self._remedy}"
            raise StateLeakError(_pointing(text, _raised_at(error))) from error
        except Exception as error:
            if leak := _as_leak(error, where):
                raise leak from error
            error.add_note(f"Raised in {where}.")
            raise
        self.verify(where, thorough, (hook, *args))
        return result

    def _call_traced(self, where: str, hook: Callable[..., T], args: tuple[Any, ...]) -> T:
        """For code that uses a library which may draw from a global generator, or seed one from the system."""
        tracer = EntropyTracer(sys._getframe())
        result = tracer.call(hook, args)
        if draw := tracer.first_draw():
            text = (
                f"{where} took random numbers from {draw.source}, so it could not be replayed; "
                "draw from the public coins instead, or give the generator a constant seed"
            )
            raise StateLeakError(_pointing(text, draw.place or self._watchlist.place_of(None, (hook, *args))))
        return result
