"""Compiling with numba, with machine code kept on disk under a key made of all that the code reaches.

numba's own cache looks only at the file that holds a function, so it would serve stale code after a helper
or a constant elsewhere was edited, and it cannot serve a class defined at a prompt.
"""

import contextlib
import hashlib
import os
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.registry import CPUDispatcher

from .reach import Reach

MAX_CACHED = 2000
"""Past this many kernels on disk, the older half is removed."""


def cache_folder() -> Path:
    """Where compiled kernels are kept: $STREAMLB_CACHE_DIR, or the user's cache folder."""
    return Path(os.environ.get("STREAMLB_CACHE_DIR") or platformdirs.user_cache_dir("streamlb"))


class DiskCache(NullCache):
    """One file for each (code, signature, processor). A cache that cannot be used only costs time."""

    def __init__(self, key: Callable[[], str]) -> None:
        self._key = key

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = (self._key(), str(signature), codegen.magic_tuple(), numba.__version__, np.__version__)
        return cache_folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:40]}.kernel"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            stored = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        if hashlib.sha256(stored[32:]).digest() != stored[:32]:
            return None
        numba.core.runtime.rtsys.initialize(target_context)
        with contextlib.suppress(ImportError, AttributeError):  # it may name a module that has since gone
            return compiler.CompileResult._rebuild(target_context, *pickle.loads(stored[32:]))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        path = self._path(sig, cres.codegen)
        with contextlib.suppress(OSError, pickle.PicklingError):
            payload = serialize.dumps(cres._reduce())
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            partial = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(path)
            kept = list(path.parent.glob("*.kernel"))
            for old in sorted(kept, key=os.path.getmtime)[: MAX_CACHED // 2] if len(kept) > MAX_CACHED else ():
                old.unlink()


class _Kernel(CPUDispatcher):
    """numba wraps a Ctrl-C in a SystemError if it arrives while a kernel that returns an array is running."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


def kernel(function: Any = None, *, fastmath: Any = False, inline: bool = False) -> Any:
    """Decorate a library function: compiled on first use, cached on disk, and run without the GIL.

    An `inline` one is taken to be brief, and keeps the GIL, since getting it back would cost more than the call.
    Arithmetic is strict IEEE unless `fastmath` says otherwise, whoever the caller is. Indices are not checked.
    """
    if function is None:
        return lambda function: kernel(function, fastmath=fastmath, inline=inline)
    options = {"fastmath": fastmath, "forceinline": inline, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(nogil=not inline, **options)(function)
    compiled.__class__ = CPUDispatcher if inline else _Kernel
    name = (
        function.__module__,
        function.__qualname__,
        inline,
        fastmath if fastmath in (True, False) else sorted(fastmath),
    )
    compiled._cache = DiskCache(lambda: repr((name, Reach(function).digest)))
    return compiled


def is_kernel(value: Any) -> bool:
    """Whether `value` came from `kernel`."""
    return isinstance(getattr(value, "_cache", None), DiskCache)
