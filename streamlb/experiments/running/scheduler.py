"""Feeding every cell's search with trials, from the store where it has them and from the pool where not."""

import itertools
import math
import queue
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ...model.errors import StreamlbError
from ...model.witness import Refuted
from ...results import OVERFLOWED
from ..design.cases import SMALL_N_HINT
from ..design.preparation import ALWAYS_STARTED
from ..inference.search import Batch, Search, Stage, Steps
from ..storage.store import Store
from .executors import Pool
from .trial import Failure, Outcome, Task, Trial, TrialError

_SAVE_SECONDS = 1.0
_REPORT_SECONDS = 0.1


@dataclass(eq=False)
class _Lane:
    """One cell, and the batch that it is waiting for."""

    search: Search
    steps: Steps[Any]
    batch: dict[int, dict[int, Trial]] = field(default_factory=dict)
    unsent: dict[int, deque[int]] = field(default_factory=dict)
    """From N to the numbers of the trials that no task has yet."""
    tasks: int = 0
    """How many of its tasks are running."""
    errors: dict[tuple[int, int], str] = field(default_factory=dict)
    """What went wrong, by the trial's N and number."""
    pace: float = math.inf
    """The latest trial's seconds for each sample."""

    def record(self) -> None:
        """Give the search its batch, up to the first trial that is missing; or end it with the first error."""
        if self.errors:
            self.search.stop, self.search.error = "error", self.errors[min(self.errors)]
            return
        for n, trials in self.batch.items():
            numbers = itertools.takewhile(trials.__contains__, itertools.count(self.search.count(n)))
            if ready := [trials[number] for number in numbers]:
                self.search.record(n, ready)
        self.batch = {}


class Scheduler:
    """Runs searches side by side. Cells take turns to send a task, so a time budget is shared among them.

    A dry run leaves the store as it is, and computes no trial of a success rate.

    Args:
        report: is told now and then the last four fields of a `Progress`.

    Attributes:
        searches: all that it has been given, in order.
    """

    def __init__(self, pool: Pool, store: Store, report: Callable[[int, int, float, str], Any], dry_run: bool) -> None:
        self._pool, self._store, self._report, self._dry_run = pool, store, report, dry_run
        self.searches: dict[Search, None] = {}
        self._lanes: list[_Lane] = []
        self._turns: deque[_Lane] = deque()
        self._running: dict[Future[Outcome | None], tuple[_Lane, Task]] = {}
        self._finished: queue.SimpleQueue[Future[Outcome | None]] = queue.SimpleQueue()
        self._began = self._reported = time.monotonic()
        self._saved = -math.inf
        self._unfinished = self._reused = self.computed = self._workers = 0
        self._text = ""
        self._refuted: Search | None = None

    def run(self, stages: Iterable[Stage], seconds: float) -> None:
        """Run until there is no more to do or time is up. Finished trials are saved whatever happens."""
        try:
            self._tell()
            for stage in stages:
                self._run_stage(stage, self._began + seconds)
                if self._unfinished:
                    break
            self._tell()
        except Refuted:  # an experiment may run its latest case itself
            self._refuted = self._refuted or self._lanes[0].search
            raise
        finally:
            for future, (lane, task) in self._running.items():
                if not future.cancel() and future.done() and not future.exception() and (outcome := future.result()):
                    self._keep(lane, task.n, outcome)
            self._store.flush()
            if self._refuted and not self._dry_run:
                kinds = {search: type(search.case.algorithm(search.case.least)) for search in self.searches}
                alike = (search.case for search in kinds if kinds[search] is kinds[self._refuted])
                self._store.discard(point.key for case in alike if not case.refuted for point in case.points.values())
        for lane in self._lanes:
            lane.record()

    def _run_stage(self, stage: Stage, deadline: float) -> None:
        self.searches |= dict.fromkeys(stage)
        self._lanes = [_Lane(search, steps) for search, steps in stage.items()]
        self._unfinished = len(self._lanes)
        for at, lane in enumerate(self._lanes):
            if at >= ALWAYS_STARTED and time.monotonic() >= deadline:
                break
            self._advance(lane)
        while (self._turns or self._running) and (now := time.monotonic()) < deadline:
            if now - self._saved >= _SAVE_SECONDS:
                self._saved = now
                self._store.flush()
                with _executor_explained():
                    self._workers = self._pool.workers()
            self._submit()
            if now - self._reported >= _REPORT_SECONDS:
                self._reported = now
                self._tell()
            try:
                future = self._finished.get(timeout=min(deadline - now, 0.25))
            except queue.Empty:
                continue
            self._collect(future)

    def _tell(self) -> None:
        self._report(self._reused + self.computed, self.computed, time.monotonic() - self._began, self._text)

    def _advance(self, lane: _Lane) -> None:
        """Hand over the finished batch, and go on until the search needs a trial that the store lacks."""
        while not lane.unsent:
            lane.record()
            if lane.errors or not (batch := next(lane.steps, None)):
                self._unfinished -= 1
                return
            self._look_up(lane, batch)
        if not (self._dry_run and lane.search.case.fixed_n):
            self._turns.append(lane)

    def _look_up(self, lane: _Lane, batch: Batch) -> None:
        for n, total in sorted(batch.items()):
            numbers = range(lane.search.count(n), total)
            try:
                key = lane.search.case.point(n).key
            except Exception as error:  # the user's factory or layout, at an N that it had not met before
                failure = Failure.of(error)
                self._fail(lane, n, numbers.start, failure, f"preparing the algorithm raised {failure.message}")
                return
            stored = self._store.lookup(key, numbers)
            if not lane.search.forgiven:  # here an overflow is an error, which running the trial again will show
                stored = {number: trial for number, trial in stored.items() if OVERFLOWED not in trial.scores}
            lane.batch[n] = stored
            self._reused += len(stored)
            if missing := deque(number for number in numbers if number not in stored):
                lane.unsent[n] = missing

    def _submit(self) -> None:
        while self._turns and len(self._running) < 3 * self._workers:
            lane = self._turns.popleft()
            n, numbers = next(iter(lane.unsent.items()))
            # Tasks shrink towards the end of a batch, so that the workers finish it together.
            size = max(1, min(-(-len(numbers) // self._workers), int(self._pool.task_seconds / (lane.pace * n))))
            task = lane.search.case.task(n, tuple(numbers.popleft() for _ in range(size)), lane.search.forgiven)
            self._send(lane, task._replace(seconds=size * n * lane.pace), False)
            lane.tasks += 1
            if not numbers:
                del lane.unsent[n]
            if lane.unsent:
                self._turns.append(lane)

    def _send(self, lane: _Lane, task: Task, again: bool) -> None:
        with _executor_explained():
            future = self._pool.submit(task, again)
        self._running[future] = (lane, task)
        future.add_done_callback(self._finished.put)

    def _collect(self, future: "Future[Outcome | None]") -> None:
        lane, task = self._running.pop(future)
        with _executor_explained():
            outcome = future.result()
        if outcome is None:
            self._send(lane, task, True)
            return
        case = lane.search.case
        self._text = str(case.cell.at(task.n))
        self._keep(lane, task.n, outcome)
        lane.tasks -= 1
        if failure := outcome.failure:
            number = task.numbers[len(outcome.trials)]
            hint = "" if case.fixed_n or task.n > 2 * case.least else f" ({SMALL_N_HINT})"
            text = f"the trial with seed {task.seed(number)} raised {failure.message}{hint}"
            self._fail(lane, task.n, number, failure, text)
        if not lane.tasks and not lane.unsent:
            self._advance(lane)

    def _keep(self, lane: _Lane, n: int, outcome: Outcome) -> None:
        if trials := outcome.trials:
            if not self._dry_run:
                self._store.add(lane.search.case.point(n), trials, outcome.environment)
            lane.batch[n].update((trial.number, trial) for trial in trials)
            lane.pace = max(trials[-1].seconds, 1e-6) / n
            self.computed += len(trials)
            lane.search.computed += len(trials)

    def _fail(self, lane: _Lane, n: int, number: int, failure: Failure, text: str) -> None:
        """Raise, or note the failure. Trials are sent in order, so none that is unsent could be the first to fail."""
        if isinstance(failure.cause, Refuted):
            self._refuted = lane.search
            failure.cause.record()
            raise failure.cause
        if lane.search.options.errors == "raise":
            error = TrialError(f"at {lane.search.cell.at(n)}, {text}")
            if failure.cause is None:
                error.add_note(f"On the worker:\n{failure.traceback}")
            raise error from failure.cause
        lane.errors[n, number], lane.unsent = f"At N={n}, {text}", {}
        if lane in self._turns:
            self._turns.remove(lane)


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
