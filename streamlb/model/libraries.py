"""Telling installed libraries from the user's own code, and summing up a library's object without entering it."""

import functools
import hashlib
import io
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

CORE = {"numpy", "scipy", "numba", *sys.stdlib_module_names}
PURE = {"builtins", "math", "cmath", "operator", "_operator", "itertools", "functools", "abc", "typing"}
"""Modules that draw no hidden random numbers, `numpy.random` apart."""
PURE |= {"numpy", "numba", "llvmlite", "bitarray", "scipy.linalg", "scipy.special", "scipy.fft", "streamlb"}


@functools.cache
def installed(package: str, file: str | None) -> bool:
    folders = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    return file.startswith(folders) or "site-packages" in file if file else package in CORE


def module_of(value: Any) -> str:
    if isinstance(value, types.FunctionType):  # functools.wraps copies __module__ from another function
        return str(value.__globals__.get("__name__"))
    name = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", None)
    if (
        name in ("abc", "types")
        and isinstance(value, type)
        and vars(sys.modules[name]).get(value.__name__) is not value
    ):
        return "__main__"  # made by calling type(), on behalf of some other module
    return name if isinstance(name, str) else type(value).__module__


def within(module: str, packages: Iterable[str]) -> bool:
    return any(module == package or module.startswith(package + ".") for package in packages)


class _Pickler(pickle.Pickler):
    """Writes only the names of functions, which a pickle cannot hold, and collects them with the classes."""

    code: list[Any]

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, types.FunctionType | type | np.ufunc) or value is str:
            return NotImplemented
        self.code.append(value)
        return str, (value.__name__,)


def pickled(value: Any) -> tuple[bytes, list[Any]]:
    """A digest of a library's object, and the code that it holds."""
    pickler = _Pickler(file := io.BytesIO(), protocol=5)
    pickler.code = []
    try:
        pickler.dump(value)
    except Exception:  # locks, files and the like have no value to compare
        return b"", pickler.code
    return hashlib.sha256(file.getbuffer()).digest(), pickler.code
