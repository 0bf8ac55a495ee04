"""The identity of some code and all that it reaches, on which the compile cache and the result store key."""

import hashlib
import os
import re
import types
import uuid
import weakref
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._numba.objects import is_jitted
from .bytecode import Mentions, mentions
from .contents import Contents
from .datasets import array_digest
from .libraries import (
    FRAMEWORK_DIGEST,
    extension_digest,
    file_digest,
    is_small,
    modules_behind,
    release_of,
    settings_of,
)
from .memos import Call, can_change, keys_of
from .origins import CORE, Origin, is_ours, module_of, origin_of, origin_of_module, package_of
from .walk import AccessPath, Walk, is_dunder

_BUILT_IN_READERS = {"open", "input", "eval", "exec", "globals", "__import__"}
_PATH_READERS = {"read_text", "read_bytes", "iterdir", "glob", "rglob"}
_READING_WORDS = {"open", "load", "read", "reader", "file", "fetch", "download", "connect", "memmap", "mmap", "glob"}
_LIBRARY_READERS = {"environ", "getenv", "listdir", "scandir", "walk", "argv", "modules", "stdin", "import_module"}
_LIBRARY_READERS |= {"loadtxt", "genfromtxt", "fromfile", "loadmat", "mmread", "imread", "urlopen", "HDFStore"}

_verified: weakref.WeakKeyDictionary[Any, set[tuple[str, Any, Any]]] = weakref.WeakKeyDictionary()
"""For each `functools.cache`, the results that were found to be current: its digest then, the key, and the result's."""


def _reads_outside(name: str) -> bool:
    """Whether a library's name suggests that it reads what is not in the process. A false alarm only costs reuse."""
    words = map(str.lower, re.findall("[A-Z]?[a-z]+", name))
    return name in _LIBRARY_READERS or not _READING_WORDS.isdisjoint(words)


class Reach(Walk):
    """The identity of the code and values reachable from `roots`.

    With `entries`, only methods of those names, and methods that reached code names, count. Without, all do.
    A small installed package is read as the user's own code is, and a large one is known by its files.

    Attributes:
        digest: changes if any reached code or value does, and is the same in a new process.
        unknown: plain sentences on what could not be identified. If there are any, `digest` matches no other.
    """

    _framework = FRAMEWORK_DIGEST

    def __init__(self, *roots: Any, entries: Collection[str] | None = None) -> None:
        super().__init__(roots, entries or ())
        self.unknown: list[str] = []
        self._hash = hashlib.sha256(self._framework.encode())
        self._all_methods, self._past_called_code = entries is None, False
        self._libraries: set[str] = set()
        self._inside: list[types.FunctionType] = []  # the functions being visited, innermost last
        try:
            for root in roots:
                if isinstance(root, type) and entries:
                    self._visit_namespace(root)
                else:
                    self._visit(root, AccessPath.of(type(root).__name__))
            self._follow_names()
            self._past_called_code = True
            self._follow_names()
            self._note_libraries()
        except (RecursionError, OSError, ValueError) as error:
            self.unknown.append(f"The code and data could not all be read ({error}).")
        self.unknown = list(dict.fromkeys(self.unknown))
        self.digest = uuid.uuid4().hex if self.unknown else self._hash.hexdigest()
        self._alive.clear()

    def _note(self, *parts: Any) -> None:
        self._hash.update(repr(parts).encode())

    def _in_our_code(self) -> bool:
        return bool(self._inside) and is_ours(self._inside[-1])

    def _enters(self, value: Any) -> bool:
        origin = origin_of(value, self._own)
        if origin in (Origin.USER, Origin.BUILT_IN):
            return True
        package = package_of(module_of(value))
        if origin.is_ours or self._in_our_code() or not is_small(package):
            return False
        self._libraries.add(package)  # for its compiled code and its data files
        return True

    def _wanted(self, space: types.ModuleType | type) -> set[str]:
        wanted = super()._wanted(space)
        if not (self._all_methods and isinstance(space, type)):
            return wanted
        names = {name for name in vars(space) if not is_dunder(name) and name != "_abc_impl"}
        if self._past_called_code:
            self._constructed.add(space)
            return super()._wanted(space) | names
        # A library calls the methods that its own classes declare.
        bases = [base for base in space.__mro__ if is_ours(base) or self.is_library(base)]
        return wanted | {name for name in names if any(name in vars(base) for base in bases)}

    def _visit_function(self, function: types.FunctionType) -> None:
        self._inside.append(function)
        super()._visit_function(function)
        self._inside.pop()

    def _on_function(self, function: types.FunctionType, found: Mentions) -> None:
        self._note("function", found.digest)
        for text in found.texts:
            self._on_text(text)
        for name in sorted(found.names & _PATH_READERS):
            self._on_outside(name)

    def _on_outside(self, name: str) -> None:
        """The function being visited uses `name`, whose result may change while all else stays the same."""
        if self._inside and not self._past_called_code and not self._in_our_code():
            self.unknown.append(
                f"{self._inside[-1].__qualname__} uses {name}, and what that reads cannot be known in advance; "
                "read it beforehand, and pass the result as a parameter."
            )

    def _on_binding(self, namespace: Mapping[str, Any], path: AccessPath) -> None:
        if path.text in _BUILT_IN_READERS:
            held = namespace.get(path.name, open)  # IPython puts an `open` of its own among the user's variables
            if callable(held) and self.is_library(held):
                self._on_outside(path.name)

    def _on_text(self, text: str) -> None:
        """It may name a file that some library is to read."""
        if "." in text and not (self._past_called_code or self._in_our_code()) and os.path.isfile(text):
            self._note(file_digest(Path(text)))

    def _on_library(self, module: str, name: str, value: Any, path: AccessPath) -> None:
        package = package_of(module)
        self._note("library", module, name, extension_digest(module))
        if origin_of_module(module).is_ours:
            return
        self._libraries.add(module)
        if package not in CORE and isinstance(value, types.FunctionType):
            self._note(mentions(value.__code__).digest)  # as it was loaded, whatever its file says now
        # Of a module that is imported inside a function or passed around, any name there may be used.
        is_module = isinstance(value, types.ModuleType) and self._inside
        for used in filter(_reads_outside, self._inside[-1].__code__.co_names if is_module else [name]):
            if not is_module or hasattr(value, used):
                self._on_outside(f"{package}.{used}")

    def _note_libraries(self) -> None:
        """The releases of the packages that were met and of those that they import, and their present settings."""
        modules = sorted({behind for module in self._libraries for behind in modules_behind(module)})
        for package in sorted(set(map(package_of, modules))):
            self._note(package, release_of(package))
        used = set(map(package_of, self._libraries))
        self._note(
            [settings_of(module, package_of(module) in used) for module in modules if package_of(module) not in CORE]
        )

    def _on_memo(self, memo: Any, path: AccessPath) -> None:
        """Its results may date from before a constant was edited, which the digest would not show."""
        digest, verified, name = Unverified(memo).digest, _verified.setdefault(memo, set()), memo.__qualname__
        for key in keys_of(memo):
            call = Call.of(memo, key)
            kept = call.kept()
            entry = digest, key, Unverified(kept).digest if can_change(kept) else kept
            if entry not in verified and is_stale(call):
                self.unknown.append(f"{name} keeps a result that it would not give again; call {name}.cache_clear().")
                return
            verified.add(entry)

    def _on_jitted(self, function: Any) -> None:
        """numba goes on using the values that outer variables had when it compiled, and does not say what they were."""
        if is_jitted(function) and not self._all_methods:
            return  # `update` gets its own compilation of it
        plain = function.__wrapped__
        for name, *_ in mentions(plain.__code__).chains:
            held = plain.__globals__.get(name, len)  # or else it is a built-in
            is_fixed = (callable(held) or isinstance(held, types.ModuleType)) and self.is_library(held)
            if name in plain.__code__.co_freevars or not (is_fixed or held is function):
                self.unknown.append(
                    f"numba has compiled {plain.__qualname__} with whatever '{name}' was at the time; "
                    "pass that to it as an argument."
                )

    def _cached_values(self, value: Any, names: set[str]) -> dict[str, Any]:
        """Compiled code holds their values. Elsewhere their code is enough, and they may be costly to fill."""
        return {} if self._all_methods else super()._cached_values(value, names)

    def _on_array(self, array: np.ndarray, path: AccessPath) -> None:
        self._note("array", array.dtype, array.shape, array_digest(array))

    def _on_opaque(self, value: Any, path: AccessPath) -> Iterable[Any]:
        if isinstance(value, Path):
            self._on_text(str(value))
        contents, what = Contents(value), f"'{path.text}', a {type(value).__name__},"
        self._note(contents.digest)
        if contents.obstacle:
            self.unknown.append(f"{what} cannot be read ({contents.obstacle}); pass its data as an array.")
        elif contents.files and not isinstance(value, Path):
            self.unknown.append(f"{what} may read {contents.files[0]} later; pass its data as an array.")
        return contents.code


class Unverified(Reach):
    """A digest of code and values alone, which does not ask what caches and machine code keep from earlier."""

    _on_memo, _on_jitted = Walk._on_memo, Walk._on_jitted


def is_stale(call: Call) -> bool:
    """Whether the result that a cache keeps is seen to differ from the one that its function gives now."""
    kept = Unverified(call.kept())
    return not kept.unknown and kept.digest != Unverified(call.fresh()).digest


def fingerprint(*objects: Any) -> str:
    """A digest of the objects' parameters, their loaded code and all that it reaches, and the library."""
    return Reach(*objects).digest
