"""Where trials run: on this machine's cores, on any `concurrent.futures` executor, or on a Dask cluster."""

import functools
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

from ...model._engine.blas import serial_blas
from ...model._leaks.shipping import Parcel
from ...model.errors import InputError
from ...model.validate import whole
from ...model.witness import Refuted
from .environment import usable_cores
from .forks import Forking
from .trial import Outcome, Recipe, Task


class Pool(NamedTuple):
    """Somewhere to send tasks."""

    submit: Callable[[Task, bool], "Future[Outcome | None]"]
    """A result of None asks for the task again with True, which sends the recipe along however large it is."""
    workers: Callable[[], int]
    """How many tasks can run at once. A cluster's number changes as workers come and go."""
    task_seconds: float
    """How long a task must last for the cost of sending it not to matter."""


_SMALL_RECIPE = 2**16
_UNKNOWN_WORKERS = 64
_recipes: dict[str, Recipe] = {}
_unpacking = threading.Lock()


def _run_packed(token: str, parcel: Parcel | None, task: Task) -> Outcome | None:
    """Run a task on a worker. The recipe, which comes from the worker's own client, is unpacked only once.

    Unpacking a class again would reset its attributes under trials that are running, which looks like a leak.
    """
    with _unpacking:
        if token not in _recipes:
            if parcel is None:
                return None
            for old in list(_recipes)[:-7]:
                _recipes.pop(old, None)
            _recipes[token] = parcel.open()
        recipe = _recipes[token]
    outcome = recipe.run(task)
    if outcome.failure and not isinstance(outcome.failure.cause, Refuted):
        return outcome._replace(failure=outcome.failure._replace(cause=None))
    return outcome


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError(f"executor={address!r} needs Dask; install streamlb[dask]") from None
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r} ({error}); check its address") from None


def _thread_pool(stack: ExitStack, threads: ThreadPoolExecutor, recipe: Recipe, may_fork: bool) -> Pool:
    stop = threading.Event()
    run = functools.partial(recipe.run, stop=stop)
    submit: Callable[[Task], Future[Any]] = functools.partial(threads.submit, run)
    stack.enter_context(serial_blas)
    if may_fork:
        submit = stack.enter_context(closing(Forking(threads, recipe, run))).submit
    stack.callback(stop.set)
    return Pool(lambda task, _: submit(task), lambda: threads._max_workers, 0.1)


def _remote_pool(stack: ExitStack, executor: Executor, workers: Callable[[], int], recipe: Recipe) -> Pool:
    token, parcel = uuid.uuid4().hex, Parcel.of(recipe, "the problem and the algorithm")
    _recipes[token] = recipe  # for workers that live in this process
    stack.callback(_recipes.pop, token, None)

    def submit(task: Task, asked: bool) -> "Future[Outcome | None]":
        sent = parcel if asked or len(parcel.content) <= _SMALL_RECIPE else None
        return executor.submit(_run_packed, token, sent, task)

    return Pool(submit, workers, 0.25)


@contextmanager
def open_pool(executor: Any, recipe: Recipe) -> Iterator[Pool]:
    """A pool for the `executor` option. Leaving it stops this process's trials, and closes only what it opened."""
    with ExitStack() as stack:
        if isinstance(executor, str):
            executor = stack.enter_context(_connect(executor))
        if executor is None or hasattr(executor, "__index__"):
            workers = usable_cores() if executor is None else whole("executor", executor, 1, 4096)
            threads = stack.enter_context(ThreadPoolExecutor(workers, "streamlb"))
            # Other systems cannot fork safely, and no more can a thread whose siblings may be running experiments.
            safe = sys.platform == "linux" and threading.current_thread() is threading.main_thread()
            yield _thread_pool(stack, threads, recipe, may_fork=safe and 1 < workers <= 2 * usable_cores())
        elif isinstance(executor, ThreadPoolExecutor):
            yield _thread_pool(stack, executor, recipe, may_fork=False)
        elif isinstance(executor, Executor):
            yield _remote_pool(stack, executor, lambda: getattr(executor, "_max_workers", _UNKNOWN_WORKERS), recipe)
        elif hasattr(executor, "get_executor"):
            tasks = executor.get_executor(pure=False)
            # An adaptive cluster starts workers only for tasks that wait, so one without any is sent some too.
            yield _remote_pool(stack, tasks, lambda: sum(executor.nthreads().values()) or _UNKNOWN_WORKERS, recipe)
        else:
            raise InputError(
                f"executor={executor!r} is not allowed; give a number of workers, a concurrent.futures executor, "
                "a Dask client or a Dask scheduler's address"
            )
