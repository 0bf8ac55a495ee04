"""Identifying an installed library without entering its code."""

import functools
import hashlib
import sys
import threading
import types
from collections.abc import Iterable
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any, NamedTuple

from .origins import (
    CORE,
    MODEL,
    PROTOCOLS,
    Origin,
    location_of,
    module_of,
    origin_of_file,
    origin_of_module,
    package_of,
    within,
)

PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})
_SMALL = 50  # source files
_LARGEST_READ = 2**22  # bytes


def source_digest(paths: Iterable[Path]) -> str:
    """Identifies some of this library's own files, whatever their line endings."""
    sources = [path.read_text(encoding="utf-8") for path in sorted(paths, key=Path.as_posix)]
    return hashlib.sha256("\0".join(sources).encode()).hexdigest()


FRAMEWORK_DIGEST = source_digest([*MODEL.rglob("*.py"), *PROTOCOLS.glob("*.py")])
"""It is taken on import, so that a later edit of a file cannot pass for loaded code."""


def published(value: Any) -> bool:
    """Whether a library offers this very function under its name, so that it was not made on a user's behalf."""
    module = getattr(value, "__module__", None) or ""
    found: Any = sys.modules.get(module)
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, "__dict__", {}).get(name)
    return getattr(found, "__func__", found) is value and origin_of_module(module) is not Origin.USER


def is_compiled(kind: type) -> bool:
    """Whether a class is written in C or the like, as the flag Py_TPFLAGS_IMMUTABLETYPE shows."""
    return bool(kind.__flags__ & 1 << 8)


def extension_digest(module: str) -> str | None:
    """Identifies a module if it is a compiled extension of the user's own."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    is_own = file.endswith(tuple(EXTENSION_SUFFIXES)) and origin_of_file(file) is Origin.USER
    return _files_digest(file) if is_own else None


def version_of(package: str) -> str:
    if package in sys.stdlib_module_names:
        return str(sys.implementation.cache_tag)
    return str(getattr(sys.modules.get(package), "__dict__", {}).get("__version__"))  # asking for it may warn


@functools.cache
def _files(location: str) -> list[Path]:
    root = Path(location)
    found = sorted(root.rglob("*")) if root.is_dir() else [root]
    return [path for path in found if path.parent.name != "__pycache__" and path.is_file()]


def is_small(package: str) -> bool:
    """Whether an installed package is small enough to be read as the user's own code is."""
    return package not in CORE and _source_count(location_of(package) or "") <= _SMALL


@functools.cache
def _source_count(location: str) -> int:
    return sum(path.suffix == ".py" for path in _files(location))


class FileStamp(NamedTuple):
    """Stands for the contents of a file that is too large to read. A write or a replacement changes it."""

    inode: int
    size: int
    written: int
    changed: int

    @classmethod
    def of(cls, status: Any) -> "FileStamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def file_digest(path: Path) -> bytes:
    stamp = FileStamp.of(path.stat())
    return hashlib.sha256(path.read_bytes() if stamp.size <= _LARGEST_READ else repr(stamp).encode()).digest()


def _stamps(location: str) -> list[FileStamp]:
    return [FileStamp.of(path.stat()) for path in _files(location)]


@functools.cache
def _first_reading(location: str) -> tuple[list[FileStamp], str]:
    files = [(path.relative_to(location).parts, file_digest(path)) for path in _files(location)]
    return _stamps(location), hashlib.sha256(repr(files).encode()).hexdigest()


def _files_digest(location: str) -> str:
    stamps, digest = _first_reading(location)
    if stamps != _stamps(location):
        raise OSError(f"{location} has changed, and its loaded code may not have; restart Python")
    return digest


def release_of(package: str) -> tuple[str, str | None]:
    """An installed package's version and, since an edit leaves that as it was, a digest of its files."""
    location = None if package in CORE else location_of(package)
    return version_of(package), location and _files_digest(location)


def _plain_part(value: Any, depth: int) -> Any:
    if isinstance(value, threading.local | types.SimpleNamespace):
        value = vars(value)
    if depth and isinstance(value, dict):  # other keys than names mark a cache, of threads or objects
        found = {key: _plain_part(held, depth - 1) for key, held in list(value.items()) if type(key) is str}
        return {key: part for key, part in found.items() if part is not None}  # imports add objects to registries
    if depth and isinstance(value, list | tuple):  # a list of names may have the order of a set, which varies
        parts = [_plain_part(held, depth - 1) for held in value]
        return sorted(parts) if all(type(part) is str for part in parts) else parts
    return value if type(value) in PLAIN else None


def settings_of(module: str, is_used_directly: bool) -> list[tuple[str, Any]]:
    """The numbers and strings that a loaded module's variables now hold.

    Private ones and tables count in a package that the code uses. In those behind it, they differ in every process.
    """
    depth, hidden = (3, "__") if is_used_directly else (0, "_")
    variables = sorted(getattr(sys.modules.get(module), "__dict__", {}).items())
    found = ((name, _plain_part(held, depth)) for name, held in variables if not name.startswith(hidden))
    return [(name, part) for name, part in found if part is not None]


@functools.cache
def modules_behind(module: str) -> tuple[str, ...]:
    """An installed module, and those that it imports directly or indirectly. The core libraries are not entered."""
    met, waiting = {module}, [module]
    while waiting:
        name = waiting.pop()
        if package_of(name) in CORE or origin_of_module(name) is not Origin.INSTALLED:
            continue
        for held in list(getattr(sys.modules.get(name), "__dict__", {}).values()):
            if not issubclass(type(held), types.ModuleType | type | types.FunctionType | types.BuiltinFunctionType):
                continue
            # A package gains a submodule whenever anyone imports it, which differs from one process to the next.
            is_part = isinstance(held, types.ModuleType) and within(held.__name__, [name])
            if not is_part and (origin := module_of(held)) not in met:
                met.add(origin)
                waiting.append(origin)
    return tuple(sorted(name for name in met if origin_of_module(name) is not Origin.USER))
