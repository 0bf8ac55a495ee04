"""A traversal of some code and all that it reaches. `Reach` digests what it meets, and `Watchlist` watches it."""

import collections
import contextlib
import dataclasses
import functools
import gc
import types
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from .._numba.objects import has_machine_code, is_jitclass, is_jitted, parts_of
from .bytecode import Import, Mentions, mentions
from .datasets import is_a, is_dataset
from .libraries import PLAIN, is_compiled, published
from .memos import MEMO
from .origins import CORE, HOMES, Origin, is_library, is_ours, module_of, origin_of, own_packages, package_of

ABSENT = object()
_ATOMS = (range, slice, np.generic, np.dtype)
_GENERATED = {"__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__", "__replace__"}
_CONSTRUCTORS = {"__new__", "__init__", "__post_init__", "__dataclass_fields__"}
_BATCH = 1024
_ANNOTATIONS = {"__annotate__", "__annotate_func__"}


class AccessPath(NamedTuple):
    """How a value was reached."""

    text: str
    """As a message gives it, such as `self.table[0]`."""
    name: str
    """The last name on the way, by which the line that uses it is found."""

    @classmethod
    def of(cls, name: str) -> "AccessPath":
        return cls(name, name)

    def dot(self, name: str) -> "AccessPath":
        return AccessPath(f"{self.text}.{name}", name)


def is_dunder(name: str) -> bool:
    return name[:2] == "__" == name[-2:]


def _cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def _special_methods(kind: type) -> set[str]:
    """The names of the double-underscore methods that a class's author wrote."""
    found = vars(kind)
    names = {name for name, held in found.items() if is_dunder(name) and callable(held)} - _ANNOTATIONS
    if "__dataclass_fields__" not in found:
        return names
    codes = {name: getattr(found[name], "__code__", None) for name in names & _GENERATED}
    generated = {name for name, code in codes.items() if code and kind.__name__ not in code.co_qualname.split(".")}
    return names - generated | {"__dataclass_fields__"}


class Walk:
    """Visits the code and values reachable from some roots, and tells the `_on` methods of each.

    Of a class or a module, only the attributes that reached code names are followed, starting from `entries`.

    Attributes:
        names: the attribute names that reached code mentions.
        computes_names: whether it may use any other name too, so that all attributes were followed.
    """

    def __init__(self, roots: Sequence[Any], entries: Collection[str]) -> None:
        self.names = set(entries)
        self.computes_names = False
        self._met: dict[int, int] = {}
        self._alive: list[Any] = []  # keeps every id that was noted from being reused
        self._namespaces: list[tuple[Any, set[str]]] = []
        self._constructed: set[type] = set()
        self._own = frozenset[str]().union(*(own_packages(r if isinstance(r, type) else type(r)) for r in roots))

    def is_library(self, value: Any) -> bool:
        """Whether a module, class or function is the framework's, or is installed and not of a root's own package."""
        return is_library(value, self._own)

    def _enters(self, value: Any) -> bool:
        """Whether the code of a module, class or function is followed."""
        return not self.is_library(value)

    def _note(self, *parts: Any) -> None:
        """Plain values, and the structure that holds them."""

    def _on_function(self, function: types.FunctionType, found: Mentions) -> None:
        """A function that is entered."""

    def _on_library(self, module: str, name: str, value: Any, path: AccessPath) -> None:
        """A library's module, or its attribute `name`, that is not entered."""

    def _on_binding(self, namespace: Mapping[str, Any], path: AccessPath) -> None:
        """The variable `path.name` of a module."""

    def _on_attributes(self, owner: Any, path: AccessPath) -> None:
        """An object, class or function, to which attributes could be added."""

    def _on_items(self, holder: Any, items: Callable[[], Iterable[Any]], path: AccessPath) -> None:
        """A container, or anything else whose parts could be replaced."""

    def _on_text(self, text: str) -> None:
        """A string that is a parameter, a variable or a constant."""

    def _on_array(self, array: np.ndarray, path: AccessPath) -> None:
        """An array of numbers."""

    def _on_memo(self, memo: Any, path: AccessPath) -> None:
        """A function of the user's whose results `functools.cache` keeps."""

    def _on_jitted(self, function: Any) -> None:
        """A function of the user's that numba has compiled."""

    def _on_opaque(self, value: Any, path: AccessPath) -> Iterable[Any]:
        """An instance of a library's class. Returns the code that it holds."""
        raise NotImplementedError

    def _cached_values(self, value: Any, names: set[str]) -> dict[str, Any]:
        """An object's cached properties, filled now so that filling them later is no change."""
        return {name: getattr(value, name) for name in names}

    def _wanted(self, space: types.ModuleType | type) -> set[str]:
        found, is_class = vars(space), isinstance(space, type)
        if self.computes_names and not is_ours(space):
            named = found.keys() - {"_abc_impl"} | (set() if is_class else self.names)
        else:
            named = found.keys() & self.names if is_class else self.names
        named = {name for name in named if not is_dunder(name)}
        if not isinstance(space, type):
            return named | (found.keys() & {"__getattr__"})
        special = _special_methods(space)
        return named | (special if space in self._constructed else special - _CONSTRUCTORS)

    def _follow_names(self) -> None:
        """Enter the wanted attributes of classes and modules, until those lead to no more."""
        busy = True
        while busy:
            busy = False
            for space, done in list(self._namespaces):
                for name in sorted(self._wanted(space) - done):
                    busy = True
                    done.add(name)
                    self._visit_member(space, name)

    def _visit_member(self, space: types.ModuleType | type, name: str) -> None:
        path, found = AccessPath.of(space.__name__).dot(name), vars(space)
        self._note(path.text)
        if not isinstance(space, type):
            self._visit_binding(vars(space), path, ())
        elif name == "__dataclass_fields__":
            defaults = [(field.default, field.default_factory) for field in found[name].values()]
            self._visit(tuple(d for pair in defaults for d in pair if d is not dataclasses.MISSING), path)
        else:
            if self.computes_names and not is_ours(space):
                self.names.add(name)
            self._visit(found[name], path)

    def _is_new(self, value: Any) -> bool:
        if id(value) in self._met:
            self._note("again", self._met[id(value)])
            return False
        self._met[id(value)] = len(self._met)
        self._alive.append(value)
        return True

    def _visit(self, value: Any, path: AccessPath) -> None:
        if type(value) in PLAIN or isinstance(value, _ATOMS):
            self._note(hex(value) if type(value) is int else value, type(value).__name__)
            if type(value) is str:
                self._on_text(value)
        elif value is ABSENT:
            self._note("absent")
        elif isinstance(value, tuple):
            self._note("tuple", len(value), getattr(value, "_fields", None))
            self._visit_all(value, path, numbered=True)
            if self._enters(type(value)):
                self._visit_namespace(type(value))
        elif isinstance(value, types.ModuleType | type):
            self._constructed.update(value.__mro__ if isinstance(value, type) else ())
            self._visit_namespace(value)
        elif not self._is_new(value):
            return
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        else:
            if self._is_foreign_function(value):
                self._on_library(module_of(value), value.__name__, value, path)
            if not (self._visit_wrapper(value, path) or self._visit_container(value, path)):
                self._visit_instance(value, path)

    def _visit_all(self, items: Sequence[Any], path: AccessPath, numbered: bool = False) -> None:
        if len(items) > _BATCH and set(map(type, items)) <= PLAIN:  # this is data, and must not cost a call for each
            for start in range(0, len(items), _BATCH):
                self._note(items[start : start + _BATCH])
            return
        for index, item in enumerate(items):
            self._visit(item, path._replace(text=f"{path.text}[{index}]") if numbered else path)

    def _visit_namespace(self, space: types.ModuleType | type) -> None:
        if not self._is_new(space):
            return
        path = AccessPath.of(space.__name__)
        if is_jitclass(space):
            self._visit(parts_of(space), path)
        elif not self._enters(space) or (isinstance(space, type) and is_compiled(space)):
            self._on_library(module_of(space), space.__name__, space, path)
        else:
            self._note("namespace", space.__name__)
            if isinstance(space, type):
                self._on_attributes(space, path)
                for base in (*space.__bases__, type(space)):
                    self._visit_namespace(base)
            self._namespaces.append((space, set()))

    def _visit_function(self, function: types.FunctionType) -> None:
        path = AccessPath(function.__qualname__, function.__name__)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        defaults = (function.__defaults__, tuple((function.__kwdefaults__ or {}).items()))
        if not self._enters(function):
            self._on_library(module_of(function), function.__code__.co_qualname, function, path)
            if function.__globals__ is vars(functools) and hasattr(function, "registry"):  # singledispatch
                self._visit(tuple(function.registry.items()), path)
            elif not published(function):
                self._visit((defaults, *map(_cell_contents, cells.values())), path)
            return
        found = mentions(function.__code__)
        self._on_function(function, found)
        self.names |= found.names
        self.computes_names |= found.computes_names and not is_ours(function)
        self._on_attributes(function, path)
        self._visit_attributes(vars(function), path)
        self._visit(defaults, path._replace(text=f"a default argument of {path.text}"))
        for name, *attributes in found.chains:
            if name in cells:
                self._on_items(cells[name], lambda cell=cells[name]: [_cell_contents(cell)], AccessPath.of(name))  # type: ignore[misc]
                self._visit_chain(_cell_contents(cells[name]), AccessPath.of(name), attributes)
            else:
                self._visit_binding(function.__globals__, AccessPath.of(name), attributes)
        for statement in found.imports:
            self._visit_import(statement, function)

    def _visit_import(self, statement: Import, function: types.FunctionType) -> None:
        of_ours = statement.level or any(package_of(statement.module) == home.name for home in HOMES)
        if is_ours(function) and not of_ours:
            return  # we import late only what is slow to import
        with contextlib.suppress(ImportError, KeyError):
            module = __import__(statement.module, function.__globals__, None, statement.names, statement.level)
            for attributes in [[name] for name in statement.names] or [[], statement.module.split(".")[1:]]:
                self._visit_chain(module, AccessPath.of(module.__name__), attributes)

    def _visit_binding(self, namespace: dict[str, Any], path: AccessPath, attributes: Sequence[str]) -> None:
        if is_a(namespace.get(path.name), "types", "LazyImportType"):
            eval(path.name, namespace, {})  # imported now, so that its first use is no change
        self._on_binding(namespace, path)
        self._visit_chain(namespace.get(path.name, ABSENT), path, attributes)

    def _visit_chain(self, value: Any, path: AccessPath, attributes: Sequence[str]) -> None:
        """Follow `module.module.name` exactly, rather than taking in all of each module."""
        if not (attributes and isinstance(value, types.ModuleType)):
            self._visit(value, path)
            return
        name, *rest = attributes
        path = path.dot(name)
        if self._enters(value):
            self._visit_binding(vars(value), path, rest)
            if name not in vars(value):
                self._visit(vars(value).get("__getattr__"), path)
            return
        inner = getattr(value, name, ABSENT)
        if not isinstance(inner, types.ModuleType):
            self._on_library(value.__name__, name, inner, path)
        if package_of(value.__name__) not in CORE:
            self._visit_binding(vars(value), path, rest)
        elif type(inner) in PLAIN or isinstance(inner, types.ModuleType | types.FunctionType):
            self._visit_chain(inner, path, rest)

    def _is_foreign_function(self, value: Any) -> bool:
        """Whether it is a named callable that is a library's, or is compiled from another language."""
        if not (callable(value) and isinstance(getattr(value, "__name__", None), str)):
            return False
        in_python = isinstance(value, types.MethodType) or "__wrapped__" in dir(value)
        return self.is_library(value) if in_python else is_compiled(type(value))

    def _is_librarys_wrapper(self, value: Any) -> bool:
        is_core = package_of(module_of(type(value))) in CORE
        return is_core and callable(value) and "__wrapped__" in dir(value)

    def _visit_wrapper(self, value: Any, path: AccessPath) -> bool:
        """Enter something that stands for a function."""
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            owner = None if isinstance(value.__self__, types.ModuleType) else value.__self__
            inner: Any = (owner, getattr(value, "__func__", value.__name__))
        elif isinstance(value, property):
            inner = (value.fget, value.fset)
        elif isinstance(value, functools.partial):
            inner = (value.func, value.args, value.keywords)
        elif isinstance(value, functools.cached_property):
            inner = value.func
        elif isinstance(value, np.ufunc):  # one from np.frompyfunc holds a function, and offers no other way to it
            inner = (value.__name__, *(f for f in gc.get_referents(value) if callable(f)))
        elif isinstance(value, np.vectorize):
            inner = (value.pyfunc, value.otypes, value.signature)
        elif is_jitted(value):
            inner = parts_of(value)
        elif isinstance(value, classmethod) or self._is_librarys_wrapper(value):
            inner = value.__wrapped__
        else:
            return False
        if isinstance(value, MEMO) and origin_of(value, self._own) is Origin.USER:
            self._on_memo(value, path)
        if has_machine_code(value) and origin_of(value.__wrapped__, self._own) is Origin.USER:
            self._on_jitted(value)
        self._note(type(value).__name__)
        self._visit(inner, path)
        return True

    def _visit_container(self, value: Any, path: AccessPath) -> bool:
        items: Callable[[], Iterable[Any]]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject and type(value) in (np.ndarray, np.memmap):
            self._on_array(value, path)
            return True
        if isinstance(value, dict | types.MappingProxyType):
            items = lambda: (*value, *value.values())  # noqa: E731
        elif isinstance(value, set | frozenset):
            items = lambda: sorted(value, key=repr)  # noqa: E731
        elif isinstance(value, list | collections.deque):
            items = lambda: value  # noqa: E731
        else:
            return False
        self._on_items(value, items, path)
        self._note(type(value).__name__, len(value), isinstance(value, collections.deque) and value.maxlen)
        self._visit_all(list(items()), path)
        if isinstance(value, collections.defaultdict):
            self._visit(value.default_factory, path)
        if self._enters(type(value)):
            self._visit_fields(value, path)
        return True

    def _visit_instance(self, value: Any, path: AccessPath) -> None:
        kind = type(value)
        if is_dataset(value) or not (self._shows_all(kind) or isinstance(value, types.SimpleNamespace)):
            self._visit_all(list(self._on_opaque(value, path)), path)
            if not is_dataset(value):
                self._visit_namespace(kind)
        else:
            self._visit_fields(value, path)

    def _shows_all(self, kind: type) -> bool:
        """Whether an instance's attributes are all that it holds, as they are not if it extends `float`, say."""
        in_python = not any(is_compiled(base) for base in kind.__mro__[:-1] if base is not Generic)
        is_dataclass = "__dataclass_fields__" in dir(kind)
        return in_python and (is_dataclass or self._enters(kind))

    def _visit_fields(self, value: Any, path: AccessPath) -> None:
        self._visit_namespace(type(value))
        members = {name: found for base in reversed(type(value).__mro__) for name, found in vars(base).items()}
        cached = {name for name, found in members.items() if isinstance(found, functools.cached_property)}
        slots = [name for name, found in members.items() if isinstance(found, types.MemberDescriptorType)]
        slots = [name for name in slots if not is_dunder(name)]
        held = self._cached_values(value, cached) | {name: getattr(value, name, ABSENT) for name in slots}
        if slots:
            self._on_items(value, lambda: [getattr(value, name, ABSENT) for name in slots], path)
        if hasattr(value, "__dict__"):
            self._on_attributes(value, path)
            held |= {name: found for name, found in vars(value).items() if name not in cached}
        self._visit_attributes(held, path)

    def _visit_attributes(self, held: Mapping[str, Any], path: AccessPath) -> None:
        for name in sorted(held.keys() - _ANNOTATIONS):
            self._note(name)
            self._visit(held[name], path.dot(name))
