"""Compiling with numba, with machine code kept on disk under a key made of all that the code reaches.

numba's own cache looks only at the file that holds a function, so it would serve stale code after a helper
or a constant elsewhere was edited, and it cannot serve a class defined at a prompt.

Kernels need only numba's public interface, so the Python engine outlives any change in the private one. The cache
does use that, but whatever goes wrong in it only costs time.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs

from .._leaks.reach import Reach
from ..pausing.sealed import write_whole

MAX_CACHED = 2000
"""Past this many kernels on disk, the older half is removed."""

JIT_DISABLED = bool(numba.config.DISABLE_JIT)
"""Whether NUMBA_DISABLE_JIT is set, so that users' code must run on the Python engine."""

_NO_EFFECT_ON_CODE = {"CACHE_DIR", "NUMBA_DEFAULT_NUM_THREADS", "NUMBA_NUM_THREADS"}
_enabling = threading.RLock()


def cache_folder() -> Path:
    """Where compiled kernels are kept: $STREAMLB_CACHE_DIR, or the user's cache folder."""
    return Path(os.environ.get("STREAMLB_CACHE_DIR") or platformdirs.user_cache_dir("streamlb"))


@contextlib.contextmanager
def substituted(module: Any, **ours: Any) -> Iterator[None]:
    """Replace some names in one of numba's modules. The caller holds a lock, so that no other compilation sees it."""
    theirs = {name: getattr(module, name, None) for name in ours}
    vars(module).update(ours)
    try:
        yield
    finally:
        vars(module).update(theirs)


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT would run kernels as Python, which has other integers, and so would give other bits."""
    with _enabling if JIT_DISABLED else contextlib.nullcontext(), substituted(numba.config, DISABLE_JIT=0):
        yield


def _toolchain() -> tuple[Any, ...]:
    """All that decides the machine code, apart from the function and the processor."""
    settings = {name: value for name, value in vars(numba.config).items() if name.isupper() and name[0] != "_"}
    python = sys.implementation.cache_tag, sysconfig.get_config_var("EXT_SUFFIX"), sys.flags.optimize
    versions = [library.__version__ for library in (numba, llvmlite, np)]
    return python, versions, sorted(item for item in settings.items() if item[0] not in _NO_EFFECT_ON_CODE)


def _tidy(folder: Path) -> None:
    """Remove the older kernels if there are too many."""
    kept = list(folder.glob("*.kernel"))
    for old in sorted(kept, key=os.path.getmtime)[: MAX_CACHED // 2] if len(kept) > MAX_CACHED else ():
        old.unlink()


class DiskCache:
    """One file for each (code, signature, processor, toolchain). A cache that cannot be used only costs time.

    It takes the place of the cache of the `compiled` function. `vet` raises if code must not be saved.
    """

    def __init__(self, compiled: Any, key: Callable[[], str], vet: Callable[[], None] = lambda: None) -> None:
        self._key, self._vet, self._replaced = key, vet, getattr(compiled, "_cache", None)
        compiled._cache = self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._replaced, name)

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = (self._key(), str(signature), codegen.magic_tuple(), _toolchain())
        return cache_folder() / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:40]}.kernel"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            stored = self._path(sig, target_context.codegen()).read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                numba.core.runtime.rtsys.initialize(target_context)
                return numba.core.compiler.CompileResult._rebuild(target_context, *pickle.loads(stored[32:]))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        self._vet()
        with contextlib.suppress(Exception):
            if not cres.library.has_dynamic_globals:  # addresses cannot be kept
                path, payload = self._path(sig, cres.codegen), numba.core.serialize.dumps(cres._reduce())
                path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                write_whole(path, hashlib.sha256(payload).digest(), payload)
                _tidy(path.parent)


with _jit_enabled():
    _Jitted: Any = type(numba.njit(lambda: None))


class _InlineKernel(_Jitted):
    def compile(self, sig: Any) -> Any:
        with _jit_enabled():
            return super().compile(sig)


class _Kernel(_InlineKernel):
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
    with _jit_enabled():
        compiled = numba.njit(function, nogil=not inline, fastmath=fastmath, forceinline=inline, error_model="numpy")
    compiled.__class__ = _InlineKernel if inline else _Kernel
    flags = fastmath if isinstance(fastmath, bool) else sorted(fastmath)
    name = function.__module__, function.__qualname__, inline, flags
    DiskCache(compiled, lambda: repr((name, Reach(function).digest)))
    return compiled


def address_of(compiled: Any, arguments: tuple[Any, ...]) -> int:
    """Where a kernel's machine code for arguments of these types lies. It stays there until the process ends."""
    if arguments not in compiled.overloads:
        compiled.compile(arguments)
    form = compiled.overloads[arguments]
    return int(form.library.get_pointer_to_function(form.fndesc.llvm_func_name))


def is_kernel(value: Any) -> bool:
    """Whether `value` came from `kernel`."""
    return isinstance(value, _InlineKernel)
