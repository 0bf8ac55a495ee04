"""Feeding every cell's search with trials, from the store where it has them and from the pool where not."""

import math
import queue
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field
from typing import Any

from .cases import Case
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
        self._waiting: list[_Lane] = []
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
            self._advance_all(self._lanes)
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

    def _advance_all(self, lanes: list[_Lane]) -> None:
        """Advance these lanes, then any that were waiting for them."""
        while True:
            lanes, self._waiting = [*lanes, *self._waiting], []
            for lane in lanes:
                self._advance(lane)
            if len(self._waiting) in (0, len(lanes)):
                return
            lanes = []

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
            future = self._pool.submit(lane.case.task(n, tuple(numbers.popleft() for _ in range(size))))
            if not numbers:
                self._wanted.popleft()
            self._running[future] = (lane, n, size)
            future.add_done_callback(self._finished.put)

    def _collect(self, future: "Future[Outcome]") -> None:
        lane, n, size = self._running.pop(future)
        self._text = str(lane.case.cell._replace(labels=lane.case.cell.labels | {"N": n}))
        try:
            trials, failure, environment = future.result()
        except BrokenExecutor as error:
            raise TrialError(
                f"a worker died during a trial at {self._text} ({error}); run again with the same store to resume"
            ) from error
        if trials:
            self._write.add(lane.case.point(n), trials, environment)
            lane.batch[n].update((trial.number, trial) for trial in trials)
            lane.pace = max(trials[-1].seconds, 1e-6) / n
        self.computed += len(trials)
        lane.search.computed += len(trials)
        lane.missing -= size
        if failure:
            lane.failures.append((n, failure))
            if self._options.errors == "raise":
                error_ = TrialError(f"at {self._text}, {_describe(lane, n, failure)}")
                if failure.cause is None:
                    error_.add_note(f"On the worker:\n{failure.traceback}")
                raise error_ from failure.cause
        if not lane.missing:
            if lane.failures:
                n, failure = min(lane.failures, key=lambda entry: (entry[0], entry[1].number))
                lane.search.stop, lane.search.error = "error", f"At N={n}, {_describe(lane, n, failure)}"
            self._advance_all([lane])


def _describe(lane: _Lane, n: int, failure: Failure) -> str:
    return f"the trial with seed {trial_seed(lane.case.salt, n, failure.number)} raised {failure.message}"
