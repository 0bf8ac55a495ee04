"""One trial: plant a truth, stream samples through the algorithm, and score its estimate."""

import dataclasses
import functools
import math
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...model import context
from ...model._engine.blas import serial_blas
from ...model.data.samples import Source
from ...model.data.streams import LazySamples
from ...model.errors import InputError, Stopped, StreamlbError
from ...model.method import Method, TrialSettings
from ...model.state.formats import Format
from ...model.witness import Refuted
from ...problems.dataset import Dataset
from ...problems.drawn import DrawnStream
from ...problems.problem import Checked, Problem, has_distance, has_overlap
from ...results import ERRORS, OVERFLOWED
from ..columns import SWALLOWED
from ..design.grid import Cell, Factory, Label
from ..design.reformatted import with_formats
from ..design.seeds import trial_seed
from .environment import environment


class TrialError(StreamlbError):
    """A trial raised an exception, which is never counted as a failure to estimate."""


class Trial(NamedTuple):
    """What is kept of a trial."""

    number: int
    seed: int
    success: bool | None
    """None for a data set without a tolerance."""
    overlap: float | None
    lost: float | None
    """The share by which rounding may have moved the worst entry of any field."""
    seconds: float
    scores: dict[str, float | None]

    @property
    def outcome(self) -> tuple[Any, ...]:
        """The values of the columns `TRIAL`."""
        return self.number, self.seed, self.success, self.overlap, self.lost, self.seconds


Formats = tuple[tuple[str, Format], ...]
"""Fields' names, with the formats that replace their own."""


class Task(NamedTuple):
    """Some trials of one cell at one N."""

    cell: int
    n: int
    numbers: tuple[int, ...]
    salt: str
    is_test: bool
    matrix_free: bool
    settings: TrialSettings
    refuted: Refuted | None
    """Why the algorithm's compiled code is barred, if it is. A worker may not have heard."""
    formats: Formats
    failures: tuple[type[Exception], ...]
    """The errors that only fail a trial."""
    seconds: float = 0.0
    """How long it is expected to take."""

    def seed(self, number: int) -> int:
        """A trial's seed. Those of a test are even and odd by turns, which alternates its hypotheses."""
        seed = trial_seed(self.salt, number)
        return seed - seed % 2 + number % 2 if self.is_test else seed


class Failure(NamedTuple):
    """A trial that raised. An exception that is not `Refuted` stays within its process, since it may not pickle."""

    message: str
    traceback: str
    cause: BaseException | None

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        """The failure of a trial that raised `error`."""
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)), error)


class Outcome(NamedTuple):
    """The trials of a task, up to the first that raised or was stopped."""

    trials: list[Trial]
    failure: Failure | None
    environment: str


def _overlap(problem: Problem, estimate: Any) -> float | None:
    """None for an estimate that has none, such as an answer of another kind than the truth."""
    refusals = (
        (ValueError, TypeError) if type(problem).overlap is Problem.overlap else (InputError, NotImplementedError)
    )
    try:
        return _number(problem.overlap(estimate))
    except refusals:
        return None


def _number(value: Any) -> float | None:
    return None if value is None or math.isnan(value) else float(value)


def measurable(samples: Any) -> LazySamples:
    """The samples, in a form that has a length and a `sample_shape`."""
    return samples if isinstance(samples, LazySamples) else Source(samples)


def samples_of(problem: Problem, n: int, matrix_free: bool) -> Any:
    """The problem's stream, which must have the n samples that a trial is charged for."""
    samples = problem.stream(n, matrix_free=True) if matrix_free else problem.stream(n)
    if (count := len(measurable(samples))) != n:
        raise InputError(
            f"{type(problem).__name__}.stream({n}) gave {count:,} samples, and a trial at N={n} needs exactly that "
            "many; return n samples, or keep N (and max_n) within those that there are"
        )
    return samples.whole if isinstance(samples, DrawnStream) and samples.whole is not None else samples


@dataclass
class Recipe:
    """All that a worker needs to run any trial of an experiment."""

    problem_factory: Factory
    algorithm_factories: dict[Label, Factory]
    cells: list[Cell]
    scores: Mapping[str, Callable[[Any, Any], float]]
    overlap: float | None

    def __post_init__(self) -> None:
        self._checks: dict[tuple[Label, ...], Checked] = defaultdict(Checked)
        self._first_alike: dict[tuple[Label, ...], int] = {}
        self._recent_algorithms = functools.lru_cache(32)(self._make_algorithm)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe, (self.problem_factory, self.algorithm_factories, self.cells, self.scores, self.overlap)

    def problem(self, cell: int, seed: int) -> Problem:
        """The cell's problem. It has this seed even if the factory ignores it, since each trial needs a new truth."""
        made = self.problem_factory(self.cells[cell].values | {"seed": seed})
        if not isinstance(made, Problem):
            raise InputError(f"the problem factory returned {made!r}; return an instance of a subclass of sl.Problem")
        return made if made.seed == seed else dataclasses.replace(made, seed=seed)

    def algorithm(self, cell: int, n: int, formats: Formats = ()) -> Method:
        """The algorithm or protocol. Trials and like cells share it, so the engine need not inspect it anew."""
        factory = self.algorithm_factories[label := self.cells[cell].algorithm]
        like = self._first_alike.setdefault((label, *factory.given(self.cells[cell])), cell)
        return self._recent_algorithms(like, n if factory.names("N") else 0, formats)

    def _make_algorithm(self, cell: int, n: int, formats: Formats) -> Method:
        made = self.algorithm_factories[self.cells[cell].algorithm](self.cells[cell].values | {"N": n})
        if not isinstance(made, Method):
            raise InputError(
                f"the algorithm factory returned {made!r}; return an instance of a MemoryBoundedAlgorithm or a Protocol"
            )
        return with_formats(made, dict(formats)) if formats else made  # type: ignore[type-var]

    def _judge(self, task: Task, problem: Problem, estimate: Any) -> tuple[bool | None, dict[str, Any]]:
        """Whether the estimate succeeded, and the scores that this rests on."""
        if self.overlap is not None:
            return bool(problem.overlap(estimate) >= self.overlap), {}
        scores = {}
        if isinstance(problem, Dataset):
            scores["loss"] = loss = problem.loss_of(estimate)
            if problem.tolerance is None:
                return None, scores
            if type(problem).success is Dataset.success:  # which would compute the loss again
                return loss <= problem.tolerance, scores
        success = problem.success(estimate)
        if task.is_test:
            return bool(success), dict.fromkeys(ERRORS) | {ERRORS[problem.truth]: not success}
        if not isinstance(success, bool | np.bool_):
            raise InputError(f"{type(problem).__name__}.success returned {success!r}; return True or False")
        return bool(success), scores

    def _trial(self, task: Task, number: int, algorithm: Method, checked: Checked) -> Trial:
        began, seed = time.perf_counter(), task.seed(number)
        problem = self.problem(task.cell, seed)
        problem._set(_checked=checked)
        samples = samples_of(problem, task.n, task.matrix_free)
        try:
            run = algorithm._run_trial(samples, seed, task.settings)
            answer = run.predictions if task.settings.predict else run.estimate  # type: ignore[attr-defined]
            success, scores = self._judge(task, problem, answer)
        except task.failures:
            marks: dict[str, Any] = {ERRORS[problem.truth]: 1.0} if task.is_test else {}
            marks[OVERFLOWED] = 1.0
            return Trial(number, seed, False, None, None, time.perf_counter() - began, marks)
        scores |= {name: score(problem, run) for name, score in self.scores.items()}
        if "distance" not in scores and has_distance(problem):
            scores["distance"] = problem.distance(run.estimate)  # type: ignore[attr-defined]
        for name in ("converged", "bits_sent") if (report := run.report) else ():
            if name in report:
                scores.setdefault(name, report[name])
        if run.swallowed > 0.5:
            scores[SWALLOWED] = run.swallowed
        overlap = _overlap(problem, run.estimate) if self.overlap is not None or has_overlap(problem) else None
        lost = max(run.lost.values(), key=abs, default=None)
        numbers = {name: _number(value) for name, value in scores.items()}
        return Trial(number, seed, success, overlap, _number(lost), time.perf_counter() - began, numbers)

    def run(self, task: Task, stop: threading.Event | None = None) -> Outcome:
        """Run a task's trials in this thread."""
        trials, failure = [], None
        if task.refuted:
            task.refuted.record()
        # `plant` and `draw` are checked only in the first trial of like cells.
        checked = self._checks[self.problem_factory.given(self.cells[task.cell])]
        with context.trial(stop), serial_blas, np.errstate(all="ignore" if task.failures else None):
            try:
                algorithm = self.algorithm(task.cell, task.n, task.formats)
                for number in task.numbers:
                    context.raise_if_stopped()
                    trials.append(self._trial(task, number, algorithm, checked))
            except Stopped:
                pass
            except Exception as error:
                failure = Failure.of(error)
        return Outcome(trials, failure, environment())
