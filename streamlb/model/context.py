"""What surrounds a run: BLAS held to one thread, and the trial (if any) that the run belongs to."""

import functools
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .errors import Stopped

_trial: ContextVar[threading.Event | None] = ContextVar("trial", default=None)


@contextmanager
def trial(stop: threading.Event | None = None) -> Iterator[None]:
    """Mark this thread's runs as trials of an experiment.

    A trial's result records lost updates and convergence instead of warning about them, and the run
    raises `Stopped` soon after `stop` is set.
    """
    token = _trial.set(stop or threading.Event())
    try:
        yield
    finally:
        _trial.reset(token)


def raise_if_stopped() -> None:
    """Called between chunks of work."""
    stop = _trial.get()
    if stop is not None and stop.is_set():
        raise Stopped("the run was stopped before it finished")


def warn_unless_trial(warning: Warning, stacklevel: int) -> None:
    """Warn about the quality of one run's result, except where an experiment records it."""
    if _trial.get() is None:
        warnings.warn(warning, stacklevel=stacklevel + 1)


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (numba calls SciPy's BLAS, which must be loaded to be found)
    import threadpoolctl

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any thread is inside, since a split sum rounds differently."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._inside == 0:
                self._limit = _blas().limit(limits=1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if self._inside == 0:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()
