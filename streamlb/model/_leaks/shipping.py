"""Sending objects to a worker, with the code of the user's own modules. The worker's copies may be absent or stale."""

import functools
import io
import os
import pickle
import platform
import sys
import threading
import types
import uuid
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.util import resolve_name
from typing import Any

import cloudpickle

from ..errors import InputError, StreamlbError
from .bytecode import mentions
from .libraries import source_digest
from .memos import MEMO
from .origins import HOMES, Origin, origin_of_file

_PYTHON = f"{platform.python_implementation()} {sys.version_info.major}.{sys.version_info.minor}"
_INTERPRETER = uuid.uuid4()
_packing = threading.Lock()  # cloudpickle has one list of the modules that it sends whole


class WorkerError(StreamlbError):
    """A worker cannot be relied on to run what this process would run."""

    @classmethod
    def here(cls, problem: str) -> "WorkerError":
        """The error of the worker that calls this."""
        return cls(f"the worker on {platform.node()} (process {os.getpid()}) {problem}")


@functools.cache
def library_digest() -> str:
    """Identifies the library code that a worker runs."""
    return source_digest(path for home in HOMES for path in home.rglob("*.py"))


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: end + 1]) for end in range(len(parts))]


def _own_modules() -> dict[str, types.ModuleType]:
    """The user's loaded modules, with the packages around them, which need have no file."""
    loaded = dict(sys.modules)
    names = [
        name
        for name, module in loaded.items()
        if isinstance(module, types.ModuleType)
        and str(vars(module).get("__file__")).endswith(".py")
        and module.__name__ == name
        and origin_of_file(module.__file__ or "") is Origin.USER
    ]
    return {parent: loaded[parent] for name in names for parent in _with_parents(name) if parent in loaded}


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):
    """Also lists, in `imported`, the user's modules that the functions which it writes will import when called."""

    def __init__(self, file: io.BytesIO, own: dict[str, types.ModuleType]) -> None:
        super().__init__(file)
        self._own = own
        self.imported: list[str] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, MEMO) and value.__module__ in self._own:
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, types.ModuleType) and value.__name__ in self._own:
            # It is filled after it is made, since modules may refer to each other.
            names = {k: v for k, v in vars(value).items() if k not in ("__builtins__", "__loader__", "__spec__")}
            names |= {"__path__": list(names["__path__"])} if "__path__" in names else {}
            return types.ModuleType, (value.__name__,), names
        if isinstance(value, types.FunctionType) and value.__module__ in {*self._own, "__main__"}:
            package = value.__globals__.get("__package__")
            for statement in mentions(value.__code__).imports:
                name = resolve_name("." * statement.level + statement.module, package) if package else statement.module
                self.imported += [part for part in _with_parents(name) if part in self._own.keys() - self.imported]
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    """Refuses to take anything from the worker's copies of the modules in `own`."""

    own: frozenset[str]

    def find_class(self, module: str, name: str) -> Any:
        if module in self.own:
            raise WorkerError.here(
                f"would use its own {module}.{name}, which pickles only by name and may be stale; "
                "install that module as a package on the client and every worker, or use threads"
            )
        return super().find_class(module, name)


@dataclass(frozen=True)
class Parcel:
    """An object on its way to a worker. Any Python can read the parcel, though not the code inside it."""

    content: bytes = field(repr=False)
    own_modules: frozenset[str]
    python: str
    library: str
    sender: tuple[uuid.UUID, int]

    @classmethod
    def of(cls, value: Any, what: str) -> "Parcel":
        """Pack `value`, which an error calls `what`."""
        own = _own_modules()
        pickler = _Pickler(file := io.BytesIO(), own)
        with _packing, ExitStack() as stack:
            for name in own.keys() - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(own[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, own[name])
            try:
                pickler.dump(value)
                for name in pickler.imported:  # the list grows as modules are written
                    pickler.dump(own[name])
                pickler.dump(None)
            except Exception as error:
                raise InputError(
                    f"{what} cannot be sent to other processes ({error}); keep open files and locks out of "
                    "what is referred to, or run in this process"
                ) from error
        return cls(file.getvalue(), frozenset(own), _PYTHON, library_digest(), (_INTERPRETER, os.getpid()))

    def open(self) -> Any:
        """The object, on a worker that has the sender's Python and streamlb."""
        if self.python != _PYTHON:
            raise WorkerError.here(
                f"runs {_PYTHON}, and the client runs {self.python}; code cannot be sent between them, so start "
                f"every worker with {self.python}"
            )
        if self.library != library_digest():
            raise WorkerError.here("has a different streamlb from the client; install the same one on every worker")
        unpickler = _Unpickler(io.BytesIO(self.content))
        unpickler.own = self.own_modules
        value, imported = unpickler.load(), list(iter(unpickler.load, None))
        if self.sender != (_INTERPRETER, os.getpid()):
            sys.modules.update((module.__name__, module) for module in imported)
        return value
