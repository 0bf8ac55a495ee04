"""Marking one submission. It runs as a program, so that whatever the submission does ends with the process."""

import faulthandler
import inspect
import math
import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import protocols

from ...model import InputError, MemoryBoundedAlgorithm, Source, StateOverflowError, StreamlbWarning, check, write_whole
from ..catalog import load_file
from ..inputs import Samples, open_samples
from .evidence import LOOKS, Score, ignores_samples, replanted
from .submissions import NoClassError, classes_in, place, place_of_error

TASK, MARK, STACK = "task.pickle", "mark.pickle", "stack.txt"
"""The files through which the command and this program talk, in a folder of their own."""
_SHARE_FOR_RUNS = 0.8
"""No run is begun that would end after this share of the time limit."""


class Rubric(NamedTuple):
    """What every submission is held to."""

    source: dict[str, Any]
    """The options of `open_samples`."""
    class_name: str | None
    machines: int | None
    """m, if the homework is a protocol."""
    caps: dict[str, int]
    """The most that any run may take of "s", "T" or "bits_sent"."""
    seeds: int
    score: str | None
    pass_mark: float
    timeout: float
    ram: int


@dataclass
class Mark:
    """What is known of one class of a submission."""

    class_name: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    """The most that any run took of each resource."""
    runs: int = 0
    score: Score | None = None
    place: str = ", line 1"
    """The line that a fault is laid to."""
    fault: str | None = None
    """Why it fails. It is empty if it passes, and None until that is known."""
    has_class: bool = True


class _Failed(Exception):
    """The submission ran, and does not meet the rubric."""


def scorer(text: str | None) -> Callable[[Any, Samples], float]:
    """From an estimate and its samples to a score: the lecturer's `file.py:function`, or else the problem's success."""
    if text is None:
        return lambda estimate, samples: float(samples.problem.success(estimate))
    file, _, name = text.rpartition(":")
    if not file or not callable(function := vars(load_file(file)).get(name)):
        raise InputError(f"--score {text} names no function; give file.py:name, a function of an estimate")
    wanted = inspect.signature(function).parameters.keys() & {"problem", "rows"}
    return lambda estimate, samples: float(function(estimate, **{name: getattr(samples, name) for name in wanted}))


class Examiner:
    """Marks a file. `note` is given the mark as it would stand if the process died, and at last the true one."""

    def __init__(self, file: Path, rubric: Rubric, note: Callable[[Mark], object]) -> None:
        self.file, self.rubric, self.note, self.score_of = file, rubric, note, scorer(rubric.score)

    def mark_file(self) -> Mark:
        """The mark of the first class that passes, or else of the one that scores most."""
        rubric, marks = self.rubric, []
        end = time.monotonic() + _SHARE_FOR_RUNS * rubric.timeout
        base = MemoryBoundedAlgorithm if rubric.machines is None else protocols.Protocol
        try:
            kinds = classes_in(self.file, base, rubric.class_name)
        except BaseException as error:
            return self._blame(Mark(has_class=not isinstance(error, NoClassError)), error)
        for done, kind in enumerate(kinds):
            now = time.monotonic()
            marks.append(self._mark_class(kind, now + (end - now) / (len(kinds) - done)))
            if not marks[-1].fault:
                return marks[-1]
        best = max(marks, key=lambda mark: -math.inf if mark.score is None else mark.score.mean)
        best.fault = "; ".join([str(best.fault), *(f"{m.class_name}: {m.fault}" for m in marks if m is not best)])
        return best

    def _blame(self, mark: Mark, error: BaseException) -> Mark:
        if error.__cause__ and place_of_error(self.file, error.__cause__):
            error = error.__cause__
        text = " ".join(str(error).split())[:400]
        mark.place = place_of_error(self.file, error) or mark.place
        mark.fault = (
            text if isinstance(error, _Failed | NoClassError) else f"{type(error).__name__}: {text}".rstrip(": ")
        )
        return mark

    def _first_line(self, hook: Any) -> str:
        code = getattr(hook, "__code__", None)
        return (code and place(self.file, code.co_filename, code.co_firstlineno)) or Mark.place

    def _mark_class(self, kind: Any, end: float) -> Mark:
        machines = self.rubric.machines
        mark = Mark(kind.__name__, place=self._first_line(kind.update if machines is None else kind.write))
        self.note(mark)
        try:
            method = kind() if machines is None else kind(machines=machines)
            if machines is not None and method.machines != machines:
                raise _Failed(f"it has {method.machines} machines, and must have {machines}")
            samples = open_samples(method, **self.rubric.source)
            source = Source.of(samples.rows)
            barred = method._refutation(source.sample_shape, source.n)
            try:
                self._examine(method, samples, mark, end)
            except Exception as error:
                self._blame(mark, error)
            if not barred and method._refutation(source.sample_shape, source.n):
                return self._mark_class(kind, end)  # wrong compiled code is no fault of the student's; now Python runs
        except BaseException as error:  # sys.exit and all else that the submission raises is its own failure
            return mark if mark.fault else self._blame(mark, error)
        return mark

    def _samples(self, method: Any, first: Samples, seed: int) -> Samples:
        if first.problem is not None:
            return replanted(first, seed)
        source: dict[str, Any] = self.rubric.source | {"seed": seed}
        return open_samples(method, **source) if source["shuffle"] else first

    def _score(self, estimate: Any, samples: Samples) -> float:
        """A direction that is mapped back from whitened rows is judged on the file's own."""
        if samples.white is None or (direction := samples.direction(estimate)) is None:
            return self.score_of(estimate, samples)
        return self.score_of(direction, Samples(samples.white.made_from[0]))

    def _require_within_caps(self, run: Any, mark: Mark) -> None:
        counts = run.resources | {"bits_sent": getattr(run, "bits_sent", 0)}
        mark.counts = {name: max(count, mark.counts.get(name, 0)) for name, count in counts.items()}
        for name, cap in self.rubric.caps.items():
            if counts[name] > cap:
                raise _Failed(f"{name} = {counts[name]:,} is past the cap of {cap:,}")

    def _examine(self, method: Any, first: Samples, mark: Mark, end: float) -> None:
        """Run it until the verdict is clear, or the seeds or the time are spent. Raise unless it passes."""
        rubric, scores, overflows = self.rubric, list[float](), list[StateOverflowError]()
        for seed in range(rubric.source["seed"], rubric.source["seed"] + rubric.seeds):
            began, samples = time.monotonic(), self._samples(method, first, seed)
            try:
                run = method.run(samples.rows, seed=seed)
            except StateOverflowError as error:
                overflows.append(error)
            else:
                self._require_within_caps(run, mark)
                scores.append(self._score(run.estimate, samples))
                if len(scores) == 1:
                    self.note(mark)
                    _require_honest(method, samples, run, seed)
                    began = time.monotonic()
            if overflows and not set(scores) <= {0, 1}:  # only among 0s and 1s is it known what a failed run scores
                raise overflows[0]
            mark.runs += 1
            outcomes = scores + [0] * len(overflows)
            if mark.runs in LOOKS and not Score.of(outcomes, rubric.pass_mark).close:
                break
            if 2 * time.monotonic() - began > end:
                break
        if not scores:
            raise overflows[0]
        mark.score, mark.place = Score.of(outcomes, rubric.pass_mark), self._first_line(method.estimate)
        if not mark.score.mean >= rubric.pass_mark:
            spilt = f"; {len(overflows)} runs overflowed: {overflows[0]}" if overflows else ""
            raise _Failed(f"the estimate scores {mark.score.mean:.3g}, and needs {rubric.pass_mark:g}{spilt}")
        mark.fault = ""


def _require_honest(method: Any, samples: Samples, run: Any, seed: int) -> None:
    for name, passed, detail in check(method, samples.rows, seed=seed, strict=False).findings:
        if not passed:
            raise _Failed(f"fails the check '{name}': {detail}")
    if ignores_samples(method, samples, run, seed):
        raise _Failed("the estimate does not depend on the samples")


def main() -> None:
    """Carry out the task in the folder that the program's one argument names."""
    folder = Path(sys.argv[1])
    file, rubric = pickle.loads((folder / TASK).read_bytes())
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        ram = rubric.ram if hard == resource.RLIM_INFINITY else min(rubric.ram, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (ram, ram))
    warnings.simplefilter("ignore", StreamlbWarning)
    examiner = Examiner(file, rubric, lambda mark: write_whole(folder / MARK, pickle.dumps(mark)))
    with (folder / STACK).open("w", encoding="utf-8") as stack:
        faulthandler.enable(stack)
        faulthandler.dump_traceback_later(rubric.timeout, file=stack, exit=True)
        examiner.note(Mark())
        examiner.note(examiner.mark_file())
    os._exit(0)  # a thread that the submission left running would keep the process alive
