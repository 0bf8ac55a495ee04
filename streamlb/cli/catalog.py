"""The classes that a command can name: the built-in ones, and a user's own from a file."""

import difflib
import hashlib
import inspect
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import protocols
import streamlb

from ..model import InputError, MemoryBoundedAlgorithm
from ..problems import Problem

KINDS: dict[str, type] = {"algorithm": MemoryBoundedAlgorithm, "problem": Problem, "protocol": protocols.Protocol}

_PREFIX = "_file_"
"""How the name of a user's module begins. Its file's own name may be that of another module, such as `random`."""


def classes(base: Any, file: str | None) -> dict[str, type]:
    """The classes that derive from `base` and can be instantiated: the public ones, or else the others in `file`."""
    public = {name: vars(package).get(name) for package in (streamlb, protocols) for name in package.__all__}
    names = public if file is None else vars(load_file(file))
    found = {name: value for name, value in sorted(names.items()) if isinstance(value, type)}
    concrete = {name: cls for name, cls in found.items() if issubclass(cls, base) and not inspect.isabstract(cls)}
    return {name: cls for name, cls in concrete.items() if file is None or cls not in public.values()}


def load_file(file: str) -> types.ModuleType:
    """Run a Python file once, as a module that can import its neighbours."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"there is no file {file!r}; give the path of a Python file, as in mine.py:MyClass")
    source = path.read_bytes()
    name = _PREFIX + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        trace = traceback.format_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        raise InputError(f"{file} could not be loaded:\n{''.join(trace).rstrip()}") from error
    return module


def own_lines(error: BaseException) -> list[str]:
    """Where an error, or its cause, passed through a user's files: the last few lines, innermost last."""
    frames = [
        (frame, line)
        for raised in (error, error.__cause__)
        for frame, line in traceback.walk_tb(raised.__traceback__ if raised else None)
        if frame.f_globals.get("__name__", "").startswith(_PREFIX) and frame.f_code.co_name != "<module>"
    ]
    return [
        f"  {f.filename}, line {f.lineno}, in {f.name}: {f.line}"
        for f in traceback.StackSummary.extract(iter(frames[-4:]))
    ]


def find(name: str, file: str | None = None, kinds: tuple[str, ...] = ()) -> Any:
    """The class `name`, built in or from `file`, which must be of one of `kinds` if any are given.

    In a file, a problem may also be an instance or a function that makes one, and a function is returned.
    """
    base = tuple(KINDS[kind] for kind in kinds) or object
    what = " or ".join(kinds) or "class"
    options = classes(base, file)
    if name in options:
        return options[name]
    found = vars(load_file(file)).get(name) if file else None
    if kinds == ("problem",) and (inspect.isfunction(found) or isinstance(found, Problem)):
        made = found if inspect.isfunction(found) else lambda: found
        made.__name__ = name
        return made
    if unfinished := getattr(found, "__abstractmethods__", None):
        raise InputError(f"{file}:{name} lacks the methods {', '.join(sorted(unfinished))}; write them")
    if file is not None:
        rest = f"it has {', '.join(options)}" if options else "derive a class from one of streamlb's base classes"
        raise InputError(f"{file} has no {what} named {name!r}; {rest}")
    lowered = {option.lower(): option for option in options}
    close = difflib.get_close_matches(name.lower(), lowered, n=1)
    hint = f"did you mean {lowered[close[0]]}? " if close else ""
    raise InputError(
        f"there is no built-in {what} named {name!r}; {hint}`streamlb list` shows them, or give file.py:Class"
    )
