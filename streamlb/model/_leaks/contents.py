"""What a library's object holds. It is pickled into a hash, with help for the kinds whose pickle is not all of them."""

import hashlib
import io
import logging
import mmap
import os
import pickle
import random
import struct
import sys
import threading
import types
import weakref
from collections.abc import ItemsView, KeysView, ValuesView
from typing import Any

import numpy as np

from .._numba.objects import is_jitted, parts_of
from .datasets import array_digest, dataset_contents, is_a, is_dataset, is_read_only
from .libraries import FileStamp

GLOBAL_RANDOM = vars(random)["_inst"]
_GLOBAL_GENERATORS = (GLOBAL_RANDOM, np.random.random.__self__)  # type: ignore[attr-defined]
_CODE = (types.FunctionType, type, types.ModuleType, np.ufunc)
_HOLDS_NO_DATA = (
    logging.Logger,
    logging.LoggerAdapter,
    logging.Handler,
    type(threading.Lock()),
    type(threading.RLock()),
)
_PICKLED = object()


def _file_contents(file: Any) -> Any:
    if file in (sys.stdout, sys.stderr) or file.closed or not file.readable():
        return None
    if isinstance(file, io.BytesIO | io.StringIO):
        return file.tell(), file.getvalue()
    return file.tell(), FileStamp.of(os.fstat(file.fileno()))


def _hidden_contents(value: Any) -> Any:
    """What an object holds, if it is of a kind that cannot be pickled."""
    match value:
        case io.IOBase():
            return _file_contents(value)
        case threading.local():
            return vars(value)
        case weakref.ref():
            return value()
        case types.MappingProxyType():
            return dict(value)
        case KeysView() | ValuesView() | ItemsView():
            return list(value)
        case struct.Struct():
            return value.format
        case memoryview() | mmap.mmap():
            return np.asarray(memoryview(value))
    if (parts := parts_of(value)) is not None:
        return parts
    if is_a(value, "scipy.sparse.linalg", "SuperLU"):
        return value.L, value.U, value.perm_r, value.perm_c
    if type(value).__name__ == "fortran" and callable(value):  # a BLAS or LAPACK routine, whose type has no other name
        return repr(value)
    return _PICKLED


class Contents(pickle.Pickler):
    """A reading of `value`. With `changeable_only`, data sets that are open for reading alone are passed over.

    Attributes:
        digest: identifies what it holds.
        code: the functions, classes and modules in it, of which the digest has only the names.
        data: the arrays and data sets in it.
        files: the files that it names, and may read later.
        obstacle: why it could not be read to the end, if it could not.
    """

    def __init__(self, value: Any, changeable_only: bool = False) -> None:
        self._changeable_only, self.obstacle, total = changeable_only, "", hashlib.sha256()
        self.code: list[Any] = []
        self.data: list[Any] = []
        self.files: list[str] = []
        super().__init__(types.SimpleNamespace(write=total.update), protocol=5)
        try:
            self.dump(value)
        except Exception as error:  # an object's own pickling code may raise anything
            self.obstacle = str(error) or type(error).__name__
        self.clear_memo()  # it holds copies of the object's parts
        self.digest = total.digest()

    def persistent_id(self, value: Any) -> Any:
        """Called for every object, strings included. What it returns, if anything, is read in the object's place."""
        if type(value) in (set, frozenset):  # the order of a set of strings differs from one process to the next
            return type(value).__name__, sorted(value, key=repr)
        is_path = type(value) is str and value.strip("./\\") and ("." in value or os.sep in value)
        if is_path and not self._changeable_only and os.path.exists(value):
            self.files.append(value)
        return None

    def _array_contents(self, array: np.ndarray) -> Any:
        self.data.append(array)
        if array.dtype.hasobject and not set(map(type, array.flat)) <= {str, int, float, bool, type(None)}:
            return _PICKLED
        return array.dtype, array.shape, array_digest(array), getattr(array, "__dict__", None)

    def _contents(self, value: Any) -> Any:
        if isinstance(value, _CODE) or is_jitted(value):
            self.code.append(value)
            return value.__name__
        if isinstance(value, _HOLDS_NO_DATA) or any(value is generator for generator in _GLOBAL_GENERATORS):
            return None
        if self._changeable_only and is_a(value, "ctypes", "_CFuncPtr", "CDLL"):
            return None
        if isinstance(value, np.memmap):
            value = value.view(np.ndarray)
        if isinstance(value, np.ndarray):
            return self._array_contents(value)
        if is_dataset(value):
            self.data.append(value)
            return None if self._changeable_only and is_read_only(value) else dataset_contents(value)
        return _hidden_contents(value)

    def reducer_override(self, value: Any) -> Any:
        if value is str or (contents := self._contents(value)) is _PICKLED:
            return NotImplemented
        return str, (type(value).__name__,), [contents]  # as the state, which may lead back to the object
