"""Feeding every cell's search with trials, from the store where it has them and from the pool where not."""

import math
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..model.errors import StreamlbError
from .cases import SMALL_N_HINT, Case
from .errors import TrialError
from .executors import Failure, Outcome, Pool
from .options import Options
from .progress import Progress
from .search import Search, Steps
from .store import Store
from .trial import Trial, trial_seed

_SAVE_SECONDS = 1.0
_REPORT_SECONDS = 0.1


@dataclass(eq=False)
class _Lane:
    """One cell, and the batch that it is waiting for."""

    case: Case
    search: Search
    steps: Steps[None]
    batch: dict[int, dict[int, Trial]] = field(default_factory=dict)
    missing: int = 0
    failures: list[tuple[int, Failure]] = field(default_factory=list)
    pace: float = math.inf
    """The latest trial's seconds for each sample."""


class Scheduler:
    """Runs searches side by side. Batches are served in order of asking, so a time budget is shared among cells.

    Args:
        read: the store to look in.
        write: the store for new trials.
        allowance: a cell that has computed this many trials is given no more.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        searches: Sequence[Search],
        options: Options,
        pool: Pool,
        read: Store,
        write: Store,
        report: Callable[[Progress], Any],
        allowance: float = math.inf,
    ) -> None:
        self._lanes = [_Lane(case, search, search.steps()) for case, search in zip(cases, searches, strict=True)]
        self._options, self._pool, self._read, self._write = options, pool, read, write
        self._report, self._allowance = report, allowance
        self._wanted: deque[tuple[_Lane, int, deque[int], int]] = deque()
        self._waiting = list(self._lanes)
        self._running: dict[Future[Outcome], tuple[_Lane, int, int]] = {}
        self._finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
        self._began = time.monotonic()
        self._done = self._reused = self.computed = 0
        self._text = ""

    def run(self) -> None:
        """Run until every search has stopped or time is up. Finished trials are saved whatever happens."""
        deadline = self._began + (math.inf if self._options.seconds is None else self._options.seconds)
        saved = reported = self._began
        try:
            self._wake()
            self._tell()
            while (self._wanted or self._running) and (now := time.monotonic()) < deadline:
                self._submit()
                if now - saved >= _SAVE_SECONDS:
                    saved = now
                    self._write.flush()
                if now - reported >= _REPORT_SECONDS:
                    reported = now
                    self._tell()
                try:
                    future = self._finished.get(timeout=min(deadline - now, 0.25))
                except queue.Empty:
                    continue
                self._collect(future)
            self._tell()
        finally:
            for future in self._running:
                future.cancel()
            self._write.flush()

    def _tell(self) -> None:
        trials, seconds = self._reused + self.computed, time.monotonic() - self._began
        self._report(Progress(self._done, len(self._lanes), trials, self.computed, seconds, self._text))

    def _wake(self) -> None:
        """Advance the lanes that wait for others, until none of them can move."""
        while True:
            lanes, self._waiting = self._waiting, []
            for lane in lanes:
                self._advance(lane)
            if len(self._waiting) == len(lanes):
                return

    def _advance(self, lane: _Lane) -> None:
        """Hand over the finished batch, and go on until the search needs a trial that the store lacks."""
        while not lane.search.error:
            for n, trials in lane.batch.items():
                lane.search.record(n, [trials[number] for number in sorted(trials)])
            lane.batch = {}
            if (batch := next(lane.steps, None)) is None:
                break
            if not batch:
                self._waiting.append(lane)
                return
            for n, total in batch.items():
                numbers = range(lane.search.count(n), total)
                lane.batch[n] = stored = self._read.lookup(lane.case.point(n).key, numbers)
                self._reused += len(stored)
                if missing := deque(number for number in numbers if number not in stored):
                    lane.missing += len(missing)
                    if lane.search.computed < self._allowance:
                        self._wanted.append((lane, n, missing, -(-len(missing) // self._pool.workers)))
            if lane.missing:
                return
        self._done += 1

    def _submit(self) -> None:
        while self._wanted and len(self._running) < 3 * self._pool.workers:
            lane, n, numbers, share = self._wanted[0]
            size = max(1, min(share, len(numbers), int(self._pool.task_seconds / (lane.pace * n))))
            with _executor_explained():
                future = self._pool.submit(lane.case.task(n, tuple(numbers.popleft() for _ in range(size))))
            if not numbers:
                self._wanted.popleft()
            self._running[future] = (lane, n, size)
            future.add_done_callback(self._finished.put)

    def _collect(self, future: "Future[Outcome]") -> None:
        lane, n, size = self._running.pop(future)
        search = lane.search
        self._text = str(lane.case.cell.at(n))
        with _executor_explained():
            trials, failure, environment = future.result()
        if trials:
            self._write.add(lane.case.point(n), trials, environment)
            lane.batch[n].update((trial.number, trial) for trial in trials)
            lane.pace = max(trials[-1].seconds, 1e-6) / n
        self.computed += len(trials)
        search.computed += len(trials)
        lane.missing -= size
        if failure:
            lane.failures.append((n, failure))
            if self._options.errors == "raise":
                error = TrialError(f"at {self._text}, {_describe(lane, n, failure)}")
                if failure.cause is None:
                    error.add_note(f"On the worker:\n{failure.traceback}")
                raise error from failure.cause
        if not lane.missing:
            climbed = search.climbed
            if lane.failures:
                n, failure = min(lane.failures, key=lambda entry: (entry[0], entry[1].number))
                search.stop, search.error, search.climbed = "error", f"At N={n}, {_describe(lane, n, failure)}", True
            self._advance(lane)
            if search.climbed and not climbed:
                self._wake()


@contextmanager
def _executor_explained() -> Iterator[None]:
    try:
        yield
    except StreamlbError:
        raise
    except Exception as error:  # each executor has its own exceptions for workers that died
        raise TrialError(
            f"the executor could not run a trial ({type(error).__name__}: {error}); "
            "with a store, running again resumes from the trials that finished"
        ) from error


def _describe(lane: _Lane, n: int, failure: Failure) -> str:
    hint = "" if lane.case.fixed_n or n > 2 * lane.case.least else f" ({SMALL_N_HINT})"
    return f"the trial with seed {trial_seed(lane.case.salt, n, failure.number)} raised {failure.message}{hint}"
