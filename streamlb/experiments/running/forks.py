"""Moving short trials off the GIL, onto forked copies of this process.

A copy is only ever a stand-in for a thread. If a task there raises, warns, prints, changes an object of the user's,
touches an open file or stalls, the copy is dropped and the task runs here, where all that has its usual effect.
"""

import contextlib
import gc
import io
import math
import os
import queue
import signal
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

import numpy as np

from ...model._leaks.watchlist import Watchlist
from ...model.witness import Refuted
from .trial import Outcome, Recipe, Task

_WORTH_FORKING = 0.04
"""The seconds of short trials after which copies are made."""
_STALLED = 3.0
"""The seconds after which a task, which should take a tenth of one, is given up for lost."""
_SLOWEST_COMPARISON = 0.01
_CALLED = ("__call__", "__post_init__", "plant", "truth", "draw", "stream", "overlap", "success", "distance", "loss")


def _watch(recipe: Recipe) -> Watchlist | None:
    """What a trial could change of the user's, or None if a change might not be seen, or not quickly."""
    factories = [factory.source for factory in (recipe.problem_factory, *recipe.algorithm_factories.values())]
    values = {id(value): value for cell in recipe.cells for value in cell.values.values()}
    watchlist = Watchlist((*factories, *recipe.scores.values(), *values.values()), _CALLED)
    began = time.thread_time()
    if (
        watchlist.leaks
        or watchlist.changed()
        or any(isinstance(watch.subject, io.IOBase) for watch in watchlist.values)
    ):
        return None
    return watchlist if time.thread_time() - began < _SLOWEST_COMPARISON else None


def _close_inherited_files(kept: int) -> None:
    """A shared file has one position for all processes. Its number stays taken, so that any use of it fails."""
    unusable = os.open("/", os.O_PATH)
    for number in set(map(int, os.listdir("/proc/self/fd"))) - {kept, unusable}:
        os.dup2(unusable, number)


def _serve(recipe: Recipe, watchlist: Watchlist, parent: Connection) -> NoReturn:
    """Answer tasks, until one has an effect other than its outcome."""
    try:
        gc.freeze()  # the parent's garbage is the parent's to finalise
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        _close_inherited_files(parent.fileno())
        sys.stdout = sys.stderr = output = io.StringIO()
        np.random.seed()  # or all the copies would repeat one another's unseeded numbers
        with warnings.catch_warnings(record=True) as warned:
            while True:
                outcome = recipe.run(parent.recv())
                refuted = outcome.failure and isinstance(outcome.failure.cause, Refuted)
                if not refuted and (outcome.failure or warned or output.tell() or watchlist.changed()):
                    break
                parent.send(outcome)
    finally:
        os._exit(0)


class _Copy:
    """A forked process that runs tasks."""

    def __init__(self, recipe: Recipe, watchlist: Watchlist) -> None:
        self._pipe, theirs = Pipe()
        with warnings.catch_warnings(action="ignore"):  # of the locks that other threads may hold
            self._process = os.fork()
        if self._process == 0:
            _serve(recipe, watchlist, theirs)
        theirs.close()

    def run(self, task: Task) -> Outcome | None:
        """The task's outcome, or None if this copy is of no more use."""
        with contextlib.suppress(OSError, EOFError):
            self._pipe.send(task)
            if self._pipe.poll(_STALLED):
                return self._pipe.recv()
        return None

    def end(self) -> None:
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._process, signal.SIGKILL)
            os.waitpid(self._process, 0)


class Forking:
    """Sends tasks to threads. Once enough have been of short trials, each thread passes those to a copy.

    Args:
        run_here: runs a task in the calling thread.
    """

    def __init__(self, threads: ThreadPoolExecutor, recipe: Recipe, run_here: Callable[[Task], Outcome]) -> None:
        self._threads, self._recipe, self._run_here = threads, recipe, run_here
        self._copies: list[_Copy] = []
        self._idle: queue.SimpleQueue[_Copy] = queue.SimpleQueue()
        self._sent: set[Future[Any]] = set()
        self._short_seconds = 0.0

    def submit(self, task: Task) -> "Future[Any]":
        """Start a task. One that has several trials has short ones."""
        if len(task.numbers) == 1:
            future = self._threads.submit(self._run_here, task)
        else:
            self._short_seconds += task.seconds
            # A copy made while a trial runs could inherit a lock that nothing would release.
            if self._short_seconds > _WORTH_FORKING and not wait(self._sent, _WORTH_FORKING).not_done:
                self._short_seconds = -math.inf
                self._fork()
            future = self._threads.submit(self._run_in_copy, task)
        self._sent = {future, *(earlier for earlier in self._sent if not earlier.done())}
        return future

    def _fork(self) -> None:
        if (watchlist := _watch(self._recipe)) is None:
            return
        with contextlib.suppress(OSError):  # the system may have no room for more processes
            for _ in range(self._threads._max_workers):
                self._copies.append(_Copy(self._recipe, watchlist))
        for copy in self._copies:
            self._idle.put(copy)

    def _run_in_copy(self, task: Task) -> Outcome:
        with contextlib.suppress(queue.Empty):
            copy = self._idle.get_nowait()
            if outcome := copy.run(task):
                self._idle.put(copy)
                return outcome
        return self._run_here(task)

    def close(self) -> None:
        """End the copies, whatever they are doing."""
        for copy in self._copies:
            copy.end()
