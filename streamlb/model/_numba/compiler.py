"""Compiling a loop around an algorithm's `update`, or saying why that cannot be done."""

import contextlib
import functools
import hashlib
import importlib.metadata
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable
from numba.np import arrayobj

from .explain import explain
from .jit import JIT_DISABLED, DiskCache, substituted
from .selftest import NotCompiled, Unsupported
from .translate import Subject, Translator


class MachineCode(NamedTuple):
    """A compiled loop. `call` checks no types, and is valid only while `owners` is alive."""

    call: Callable[..., Any]
    owners: Any


_built: dict[str, MachineCode | NotCompiled] = {}
_lock = threading.RLock()


@functools.cache
def _extensions() -> list[tuple[str, str | None]]:
    """Those installed for numba, such as the one for FFTs. Kept code that calls one would crash once it was removed."""
    found = importlib.metadata.entry_points(group="numba_extensions")
    return sorted((entry.value, entry.dist.version if entry.dist else None) for entry in found)


@register_jitable
def _refuse_shapes(given: Any, wanted: Any) -> None:
    raise ValueError("cannot assign slice from input of different size")


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Hold numba's lock, and set numba up for a user's code.

    NUMBA_BOUNDSCHECK=0 would let a wrong index write outside the state. And numba would spend seconds compiling the
    text of an error about shapes, which the Python engine words anyway.
    """
    with global_compiler_lock, warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        numba.config.reload_config()
        with (
            substituted(numba.config, BOUNDSCHECK=None),
            substituted(arrayobj, raise_with_shape_context=_refuse_shapes),
        ):
            yield


def compile_loop(
    subject: Subject, build: Callable[..., Any], design: Any, arguments: tuple[Any, ...]
) -> MachineCode | NotCompiled:
    """The function `build(design, **hooks)`, compiled for values of the same types as `arguments`.

    The code is kept, in memory and on disk, so `repr(design)` must tell apart any two designs that differ.
    """
    if JIT_DISABLED:
        return NotCompiled("NUMBA_DISABLE_JIT is set", "unset it")
    try:
        signature = tuple(map(numba.typeof, arguments))
    except (ValueError, numba.NumbaError) as error:
        return explain(error, subject.algorithm.update.__code__, ())
    code = subject.reach.digest, subject.parameters, subject.hooks, subject.layout.has_bits
    key = hashlib.sha256(repr((code, design, str(signature), _extensions())).encode()).hexdigest()
    if key not in _built:
        with _lock:
            if key not in _built:
                _built[key] = _compile(subject, functools.partial(build, design), signature, key)
    return _built[key]


def _compile(subject: Subject, around: Callable[..., Any], signature: Any, key: str) -> MachineCode | NotCompiled:
    """Each time that a library's call does not compile, the attempt is repeated with that call delegated."""
    first_failures: dict[Any, NotCompiled] = {}
    while True:
        translator = Translator(subject, f"{key[:16]}_{len(first_failures)}", set(first_failures))
        outcome = _attempt(translator, around, signature, key)
        if isinstance(outcome, MachineCode) or not translator.untyped:
            return outcome
        if translator.untyped <= first_failures.keys():
            return first_failures[translator.untyped.pop()]
        first_failures = dict.fromkeys(translator.untyped, outcome) | first_failures


def _attempt(translator: Translator, around: Callable[..., Any], signature: Any, key: str) -> MachineCode | NotCompiled:
    algorithm, reach, translated = translator.algorithm, translator.reach, []
    methods = {hook: translator.plain_function(getattr(type(algorithm), hook)) for hook in translator.hooks}
    try:
        for hook, method in methods.items():
            if method is None:
                return NotCompiled(f"{hook} is not a plain function", "write it as an ordinary method")
            translated.append(translator.translate(method, 0, algorithm, outermost=hook == "update"))
        function = around(**dict(zip(methods, translated, strict=True)))
        function.__qualname__ = f"absorb_{key[:16]}"
        # Only a probe gives the loop arrays to own. Otherwise counting references would leak samples at an exception.
        options = {"_nrt": "probe" in methods, "no_cfunc_wrapper": True}
        compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
        if not reach.unknown:
            DiskCache(compiled, lambda: key, translator.verify)
        with compiling():
            call = compiled.compile(signature)
        translator.verify()
    except Unsupported as error:
        return NotCompiled(str(error), error.remedy)
    except Exception as error:  # numba raises many kinds, and all mean the same here
        if not translated:
            return NotCompiled(f"{Unsupported('compiler')} ({error})", Unsupported.remedy)
        failures = filter(None, (translator.failures.get(hook.py_func) for hook in translated))
        return next(failures, None) or explain(error, translated[0].py_func.__code__, translator.files)
    return MachineCode(call, (compiled, translator.constants))
