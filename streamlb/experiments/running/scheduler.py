"""Feeding every cell's search with trials, from the store where it has them and from the pool where not."""

import itertools
import math
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ...model.errors import StreamlbError
from ...model.witness import Refuted
from ...results import OVERFLOWED
from ..design.cases import SMALL_N_HINT, Case
from ..design.preparation import ALWAYS_STARTED
from ..errors import TrialError
from ..inference.race import Stage
from ..inference.search import Batch, Search, Steps
from ..options import Options
from ..storage.store import Store
from ..strategies import Strategy
from .executors import Pool
from .progress import Progress
from .trial import Failure, Outcome, Task, Trial

_SAVE_SECONDS = 1.0
_REPORT_SECONDS = 0.1


@dataclass(eq=False)
class _Lane:
    """One cell, and the batch that it is waiting for."""

    case: Case
    search: Search
    steps: Steps[Any]
    batch: dict[int, dict[int, Trial]] = field(default_factory=dict)
    unsent: dict[int, deque[int]] = field(default_factory=dict)
    """From N to the numbers of the trials that no task has yet."""
    missing: int = 0
    failures: dict[int, list[Failure]] = field(default_factory=dict)
    pace: float = math.inf
    """The latest trial's seconds for each sample."""

    def record(self) -> None:
        """Give the search its batch, up to the first trial that is missing."""
        for n, trials in self.batch.items():
            numbers = itertools.takewhile(trials.__contains__, itertools.count(self.search.count(n)))
            if ready := [trials[number] for number in numbers]:
                self.search.record(n, ready)
        self.batch = {}


class Scheduler:
    """Runs searches side by side. Cells take turns to send a task, so a time budget is shared among them.

    Args:
        read: the store to look in.
        write: the store for new trials.
        allowance: a cell that has computed this many trials is given no more.
    """

    def __init__(
        self,
        strategy: Strategy,
        options: Options,
        pool: Pool,
        read: Store,
        write: Store,
        report: Callable[[Progress], Any],
        allowance: float = math.inf,
    ) -> None:
        self._strategy = strategy
        self._options, self._pool, self._read, self._write = options, pool, read, write
        self._report, self._allowance = report, allowance
        self._lanes: list[_Lane] = []
        self._followers: dict[Search, _Lane] = {}
        self._turns: deque[_Lane] = deque()
        self._running: dict[Future[Outcome | None], tuple[_Lane, Task]] = {}
        self._finished: queue.SimpleQueue[Future[Outcome | None]] = queue.SimpleQueue()
        self._began = self._reported = time.monotonic()
        self._saved = -math.inf
        self._unfinished = self._reused = self._computed = self._workers = 0
        self._text = ""
        self._refuted: Case | None = None

    def run(self) -> None:
        """Run until the strategy has no more to do or time is up. Finished trials are saved whatever happens."""
        deadline = self._began + (math.inf if self._options.seconds is None else self._options.seconds)
        try:
            self._tell()
            for stage in self._strategy.stages():
                self._run_stage(stage, deadline)
                if self._unfinished:
                    break
            self._tell()
        except Refuted:  # a strategy may run its latest case itself
            self._refuted = self._refuted or self._lanes[0].case
            raise
        finally:
            for future, (lane, task) in self._running.items():
                if not future.cancel() and future.done() and not future.exception() and (outcome := future.result()):
                    self._keep(lane, task.n, outcome)
            self._write.flush()
            if self._refuted:
                kind = type(self._refuted.algorithm(self._refuted.least))
                alike = (case for case in self._strategy.cases.values() if type(case.algorithm(case.least)) is kind)
                self._write.discard(key for case in alike if not case.refuted for key in case.keys)
        for lane in self._lanes:
            if lane.failures:
                self._give_up(lane)
            else:
                lane.record()

    def _run_stage(self, stage: Stage, deadline: float) -> None:
        self._lanes = [_Lane(self._strategy.cases[search], search, steps) for search, steps in stage.items()]
        self._followers = {lane.search.smaller: lane for lane in self._lanes if lane.search.smaller}
        self._unfinished = len(self._lanes)
        for at, lane in enumerate(self._lanes):
            if at >= ALWAYS_STARTED and time.monotonic() >= deadline:
                break
            if lane.search.smaller is None:
                self._advance(lane)
        while (self._turns or self._running) and (now := time.monotonic()) < deadline:
            if now - self._saved >= _SAVE_SECONDS:
                self._saved = now
                self._write.flush()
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
        trials, seconds = self._reused + self._computed, time.monotonic() - self._began
        rows = self._strategy.rows
        done = sum(row.stop != "time" for row in rows)
        self._report(Progress(done, len(rows), trials, self._computed, seconds, self._text))

    def _advance(self, lane: _Lane | None) -> None:
        """Move a lane on, and start the one that was waiting for it to climb."""
        while lane:
            self._next_batch(lane)
            lane = self._followers.pop(lane.search, None) if lane.search.climbed else None

    def _next_batch(self, lane: _Lane) -> None:
        """Hand over the finished batch, and go on until the search needs a trial that the store lacks."""
        while not lane.failures:
            lane.record()
            if (batch := next(lane.steps, None)) is None:
                self._unfinished -= 1
                return
            self._look_up(lane, batch)
            if lane.missing:
                if lane.search.computed < self._allowance:
                    self._turns.append(lane)
                return
        self._give_up(lane)
        self._unfinished -= 1

    def _look_up(self, lane: _Lane, batch: Batch) -> None:
        for n, total in sorted(batch.items()):
            numbers = range(lane.search.count(n), total)
            try:
                key = lane.case.point(n).key
            except Exception as error:  # the user's factory or layout, at an N that it had not met before
                self._fail(lane, n, Failure.of(numbers.start, error))
                return
            stored = self._read.lookup(key, numbers)
            if not lane.case.failures:  # here an overflow is an error, which running the trial again will show
                stored = {number: trial for number, trial in stored.items() if OVERFLOWED not in trial.scores}
            lane.batch[n] = stored
            self._reused += len(stored)
            if missing := deque(number for number in numbers if number not in stored):
                lane.missing += len(missing)
                lane.unsent[n] = missing

    def _submit(self) -> None:
        while self._turns and len(self._running) < 3 * self._workers:
            lane = self._turns.popleft()
            n, numbers = next(iter(lane.unsent.items()))
            # Tasks shrink towards the end of a batch, so that the workers finish it together.
            size = max(1, min(-(-len(numbers) // self._workers), int(self._pool.task_seconds / (lane.pace * n))))
            task = lane.case.task(n, tuple(numbers.popleft() for _ in range(size)))
            self._send(lane, task._replace(seconds=size * n * lane.pace), False)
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
        self._text = str(lane.case.cell.at(task.n))
        self._keep(lane, task.n, outcome)
        lane.missing -= len(task.numbers)
        if outcome.failure:
            self._fail(lane, task.n, outcome.failure)
        if not lane.missing:
            self._advance(lane)

    def _keep(self, lane: _Lane, n: int, outcome: Outcome) -> None:
        if trials := outcome.trials:
            self._write.add(lane.case.point(n), trials, outcome.environment)
            lane.batch[n].update((trial.number, trial) for trial in trials)
            lane.pace = max(trials[-1].seconds, 1e-6) / n
            self._computed += len(trials)
            lane.search.computed += len(trials)

    def _fail(self, lane: _Lane, n: int, failure: Failure) -> None:
        """Raise, or note the failure. Trials are sent in order, so none that is unsent could be the first to fail."""
        if isinstance(failure.cause, Refuted):
            self._refuted = lane.case
            failure.cause.record()
            raise failure.cause
        if self._options.errors == "raise":
            error = TrialError(f"at {lane.case.cell.at(n)}, {_describe(lane, n, failure)}")
            if failure.cause is None:
                error.add_note(f"On the worker:\n{failure.traceback}")
            raise error from failure.cause
        lane.failures.setdefault(n, []).append(failure)
        if lane.unsent and n in lane.batch:
            lane.missing -= sum(map(len, lane.unsent.values()))
            lane.unsent = {}
            self._turns.remove(lane)

    def _give_up(self, lane: _Lane) -> None:
        n, search = min(lane.failures), lane.search
        failure = min(lane.failures[n], key=lambda failure: failure.number)
        search.stop, search.error, search.climbed = "error", f"At N={n}, {_describe(lane, n, failure)}", True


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
    if n not in lane.batch:
        return f"preparing the algorithm raised {failure.message}"
    hint = "" if lane.case.fixed_n or n > 2 * lane.case.least else f" ({SMALL_N_HINT})"
    seed = lane.case.recipe.seed(lane.case.index, lane.case.salt(n), failure.number)
    return f"the trial with seed {seed} raised {failure.message}{hint}"
