"""Finding the places, within reach of some hooks, that could hold data between steps."""

import functools
import io
import random
import types
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .bytecode import Mentions, Place, mentions
from .contents import Contents
from .datasets import array_digest
from .memos import Call, can_change, keys_of
from .origins import is_ours, origin_of_module, within
from .reach import is_stale
from .walk import ABSENT, AccessPath, Walk, is_dunder

_GENERATORS = (np.random.RandomState, random.Random)
_PURE = {"builtins", "math", "cmath", "operator", "_operator", "itertools", "functools", "abc", "typing"}
_PURE |= {"collections", "_collections", "dataclasses", "copyreg", "heapq", "_heapq", "bisect", "_bisect"}
_PURE |= {"numpy", "numba", "llvmlite", "bitarray", "scipy.linalg", "scipy.special", "scipy.fft"}
"""Other libraries' modules that draw no hidden random numbers, `numpy.random` apart."""
_MANY_ITEMS, _MANY_BYTES = 256, 4096


class Watchpoint(NamedTuple):
    """A value that could hold data, and what it held when it was found."""

    path: AccessPath
    subject: Any
    read: Callable[[], Any]
    seen: Any
    large: bool
    """Whether reading it costs too much to do after every sample."""

    @property
    def label(self) -> str:
        return f"'{self.path.text}'"

    def change(self) -> str | None:
        """The name under which something has changed, if anything has."""
        return self.path.name if self.read() != self.seen else None


class Variables(NamedTuple):
    """Some variables of a module, or all the attributes of an object, and what they were bound to when found."""

    path: AccessPath
    subject: Mapping[str, Any]
    seen: dict[str, Any]
    whole: bool
    """Whether a new name is a change too."""

    @property
    def label(self) -> str:
        return f"an attribute of {self.path.text}" if self.whole else f"'{self.path.text}'"

    def change(self) -> str | None:
        """The name under which something has changed, if anything has."""
        added = [name for name in list(self.subject) if not is_dunder(name)] if self.whole else []
        names = (*self.seen, *added)
        return next((name for name in names if self.subject.get(name, ABSENT) is not self.seen.get(name, ABSENT)), None)


class StaticLeak(NamedTuple):
    """A leak that shows without running anything, and the name by which the code comes to it."""

    text: str
    name: str


class _Memo:
    """The results that `functools.cache` keeps. It may gain more, but each must stay what the function gave."""

    def __init__(self, memo: Any, names: set[str]) -> None:
        self._memo, self._names = memo, names
        self._results: dict[Any, Watchlist | None] = {}

    def is_intact(self, trust_new: bool = False) -> bool:
        keys = keys_of(self._memo)
        results = {key: watchlist for key, watchlist in self._results.items() if key in keys}
        for key in keys - results.keys():
            call = Call.of(self._memo, key)
            results[key] = Watchlist(kept, self._names, kept_by_memo=True) if can_change(kept := call.kept()) else None
            if results[key] and not trust_new and is_stale(call):  # the hook that asked for it has written to it
                return False
        self._results = results  # all at once, since threads share a guard
        return not any(watchlist.leaks or watchlist.changed() for watchlist in results.values() if watchlist)


class Watchlist(Walk):
    """All that the `hooks` of `owner` can reach. The code of installed libraries is not entered.

    Attributes:
        values, variables: the places that could hold data.
        data: the arrays and data sets inside libraries' objects, and how each was reached.
        leaks: the leaks that show without running anything.
        may_use_entropy: whether the code uses a library that might draw hidden random numbers.
    """

    def __init__(self, owner: Any, hooks: Collection[str], kept_by_memo: bool = False) -> None:
        super().__init__([owner], hooks)
        self.values: list[Watchpoint] = []
        self.variables: list[Variables] = []
        self.data: list[tuple[AccessPath, Any]] = []
        self.leaks: list[StaticLeak] = []
        self.may_use_entropy = False
        self._codes: dict[types.FunctionType, types.CodeType] = {}
        self._memos: list[tuple[Any, AccessPath]] = []
        self._visit(owner, AccessPath.of("self"))
        self._follow_names()
        for memo, path in () if kept_by_memo else self._memos:  # a result may lead back to the cache that keeps it
            results = _Memo(memo, self.names)
            if not results.is_intact(trust_new=True):
                self.leaks.append(StaticLeak(f"'{path.text}' has cached a result that could keep data", path.name))
            self._watch(path, memo, results.is_intact, large=True)

    def changed(self) -> bool:
        """Whether anything differs from when it was found."""
        return any(map(Variables.change, self.variables)) or any(map(Watchpoint.change, self.values))

    def was_reloaded(self) -> bool:
        """Whether a function has been given other code in place, as IPython's autoreload does."""
        return any(function.__code__ is not code for function, code in self._codes.items())

    def place_of(self, name: str | None, running: Sequence[Any] = ()) -> Place | None:
        """A line that uses `name`, if possible in a hook that is among `running`. Failing that, where a hook starts."""
        codes = [getattr(getattr(part, "__func__", None), "__code__", None) for part in running]
        functions = sorted(self._codes, key=lambda function: (function.__code__ not in codes, is_ours(function)))
        lines = [(met.__code__, found[name]) for met in functions if name in (found := mentions(met.__code__).lines)]
        lines += [(met.__code__, met.__code__.co_firstlineno) for met in functions]
        return next((Place(code.co_filename, line) for code, line in lines), None)

    def _watch(self, path: AccessPath, subject: Any, read: Callable[[], Any], large: bool) -> None:
        self.values.append(Watchpoint(path, subject, read, read(), large))

    def _on_function(self, function: types.FunctionType, found: Mentions) -> None:
        self._codes[function] = function.__code__
        for name in found.rebinds:
            self.leaks.append(StaticLeak(f"{function.__qualname__} assigns to the outer variable '{name}'", name))

    def _on_library(self, module: str, name: str, value: Any, path: AccessPath) -> None:
        # If NumPy is imported inside a function or passed around, np.random is in reach.
        is_pure = origin_of_module(module).is_ours or within(module, _PURE)
        self.may_use_entropy |= not is_pure or within(module, [np.random.__name__]) or value is np
        if isinstance(getattr(value, "__self__", None), _GENERATORS):
            self.leaks.append(StaticLeak(f"{path.text} draws from a generator that keeps its own state", path.name))

    def _on_memo(self, memo: Any, path: AccessPath) -> None:
        self._memos.append((memo, path))

    def _on_binding(self, namespace: Mapping[str, Any], path: AccessPath) -> None:
        self.variables.append(Variables(path, namespace, {path.name: namespace.get(path.name, ABSENT)}, False))

    def _on_attributes(self, owner: Any, path: AccessPath) -> None:
        seen = {name: held for name, held in vars(owner).items() if not is_dunder(name)}
        self.variables.append(Variables(path, vars(owner), seen, True))

    def _on_items(self, holder: Any, items: Callable[[], Iterable[Any]], path: AccessPath) -> None:
        self._alive.append(held := list(items()))
        self._watch(path, holder, lambda: list(map(id, items())), large=len(held) > _MANY_ITEMS)

    def _on_array(self, array: np.ndarray, path: AccessPath) -> None:
        large = array.nbytes > _MANY_BYTES
        self._watch(path, array, functools.partial(array_digest, array) if large else array.tobytes, large)

    def _on_opaque(self, value: Any, path: AccessPath) -> Iterable[Any]:
        if type(value) is type(AccessPath.name):  # the getter of a named tuple's field, which holds nothing
            return ()
        if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            self.leaks.append(StaticLeak(f"'{path.text}' is an iterator, which remembers its place", path.name))
            return ()
        contents = Contents(value, changeable_only=True)
        if contents.obstacle:
            text = f"'{path.text}' is a {type(value).__name__}, which could keep data unseen ({contents.obstacle})"
            self.leaks.append(StaticLeak(text, path.name))
        self.data += [(path, held) for held in contents.data]
        self.values.append(Watchpoint(path, value, lambda: Contents(value, True).digest, contents.digest, large=True))
        return contents.code
