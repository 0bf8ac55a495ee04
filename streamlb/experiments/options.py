"""The options that all experiments share."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ..model.errors import InputError
from ..model.validate import one_of, real, whole

MAX_N, MAX_SUMMED_N = 2**22, 2**48
"""Where a search ends by default. A summed trial takes no longer for more samples."""


def effort(level: float) -> float:
    """How many times more trials it takes to learn the odds of success at this level than at 1/2."""
    return 1 / (4 * level * (1 - level))


class OptionValues(TypedDict, total=False):
    """The keywords of an experiment, for type checkers. `Options` describes them, and None stands for the default."""

    seed: int | None
    precision: float | None
    trials: int | None
    confidence: float | None
    level: float | None
    overlap: float | None
    tune: Mapping[str, Any] | None
    min_n: int | None
    max_n: int | None
    give_up: bool | None
    matrix_free: bool | None
    engine: str | Callable[..., str] | None
    assume: bool | None
    scores: Mapping[str, Callable[[Any, Any], float]] | None
    floor: Mapping[str, Callable[..., float | None]] | None
    errors: str | None
    seconds: float | None
    store: Any
    executor: Any
    progress: Any
    label: str | None
    call: str | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """How an experiment is run.

    Args:
        seed: fixes every trial's truth, samples and coins.
        precision: when to stop. For a threshold, the interval's relative half-width (default 0.2). For a success
            rate, its half-width (by default, all `trials` are run).
        trials: the most trials for one cell: by default 100 for a rate, and 4000 for a threshold at a level of 1/2.
            At another level, the default of any search grows by 1 / (4·level·(1 - level)).
        confidence: the level of every interval.
        level: the success rate that a search looks for, up to 0.999. By default it is 1/2, or 2/3 for a `Test`.
        overlap: the least overlap that counts as success, in place of the problem's own rule.
        tune: candidate values for the algorithm's parameters, as {name: values}. Each cell chooses on other trials.
        min_n: the least N that a search tries.
        max_n: the greatest N that a search tries: by default 2²², or 2⁴⁸ for summed passes.
        give_up: whether a search stops climbing once success has become rarer, or rounding keeps new samples out.
        matrix_free: whether to use matrix-free streams. By default, wherever problem and algorithm allow.
        engine: as in `run`, or a function of grid values that returns a cell's engine.
        assume: skip the check of the problem's samples against the algorithm's requirements.
        scores: further numbers to record, as {name: function of (problem, run)}.
        floor: your own lower bounds on N·T·s, as {name: function of N and any parameters of the problem or the grid}.
        errors: a trial that raises ends the experiment ("raise") or only its own cell ("record").
        seconds: a time budget, after which the result holds what is known so far.
        store: a path or a `Store`, which keeps trials and results.
        executor: a number of workers, a `concurrent.futures` executor, a Dask client or a Dask scheduler's address.
        progress: True for a progress bar, or a function that is given a `Progress` now and then.
        label: a name for the result.
        call: the command that reproduces the result, to record in place of the Python call.
        dry_run: return an estimate of the cost, from a short pilot, and store nothing.
    """

    seed: int = 0
    precision: float | None = None
    trials: int | None = None
    confidence: float = 0.95
    level: float | None = None
    overlap: float | None = None
    tune: Mapping[str, Any] = field(default_factory=dict)
    min_n: int = 1
    max_n: int | None = None
    give_up: bool = True
    matrix_free: bool | None = None
    engine: str | Callable[..., str] = "auto"
    assume: bool = False
    scores: Mapping[str, Callable[[Any, Any], float]] = field(default_factory=dict)
    floor: Mapping[str, Callable[..., float | None]] = field(default_factory=dict)
    errors: str = "raise"
    seconds: float | None = None
    store: Any = None
    executor: Any = None
    progress: Any = None
    label: str = ""
    call: str = ""
    dry_run: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """The options, checked."""
        known = [entry.name for entry in dataclasses.fields(cls)]
        if unknown := sorted(given.keys() - known):
            raise InputError(
                f"there is no option {unknown[0]!r}; the options are {', '.join(known)}, and a parameter of the "
                "problem or the algorithm belongs in the grid or in a factory"
            )
        raw = cls(**{name: value for name, value in given.items() if value is not None})
        for name in ("give_up", "assume", "dry_run"):
            one_of(name, getattr(raw, name), (False, True))
        one_of("matrix_free", raw.matrix_free, (None, False, True))
        one_of("errors", raw.errors, ("raise", "record"))
        if not (raw.progress is None or isinstance(raw.progress, bool) or callable(raw.progress)):
            raise InputError(f"progress={raw.progress!r} is not allowed; give True, or a function of one argument")
        for name, example in ("scores", "lambda problem, run: run.estimate[0]"), ("floor", "lambda d, N: d"):
            named = getattr(raw, name)
            if not isinstance(named, Mapping) or not all(
                isinstance(key, str) and callable(named[key]) for key in named
            ):
                raise InputError(
                    f"{name}={named!r} is not allowed; give {{name: function}}, as in {{'mine': {example}}}"
                )
        if not isinstance(raw.tune, Mapping):
            raise InputError(f"tune={raw.tune!r} is not allowed; give a dict such as {{'rate': [0.1, 1.0, 10.0]}}")
        min_n = whole("min_n", raw.min_n, 1, 2**53)
        return dataclasses.replace(
            raw,
            seed=whole("seed", raw.seed, 0),
            precision=None if raw.precision is None else real("precision", raw.precision, 0.001, 1),
            trials=None if raw.trials is None else whole("trials", raw.trials, 1, 10**8),
            confidence=real("confidence", raw.confidence, 0.5, 0.999),
            level=None if raw.level is None else real("level", raw.level, 0.05, 0.999),
            overlap=None if raw.overlap is None else real("overlap", raw.overlap, 0, 1, above=True),
            min_n=min_n,
            max_n=None if raw.max_n is None else whole("max_n", raw.max_n, min_n, 2**53),
            give_up=bool(raw.give_up),
            seconds=None if raw.seconds is None else real("seconds", raw.seconds, 0),
            label=str(raw.label),
            call=str(raw.call),
        )

    def refuse(self, function: str, *names: str) -> None:
        """Raise if any of these options, which the function does not take, was given."""
        if given := [name for name in names if getattr(self, name) != getattr(Options(), name)]:
            raise InputError(f"{function} takes no {given[0]}=, as its own search decides what is run; leave it out")

    def for_search(self, trials: int, level: float) -> "Options":
        """With a default level, and with as many trials as tell there what these `trials` would at 1/2."""
        level = self.level or level
        return dataclasses.replace(self, level=level, trials=self.trials or int(round(trials * effort(level), -1)))

    def for_thresholds(self, level: float = 0.5) -> "Options":
        """With the defaults of a threshold search."""
        return dataclasses.replace(self.for_search(4000, level), precision=self.precision or 0.2)

    def for_rates(self, level: float = 0.5) -> "Options":
        """With the defaults of trials at a given N."""
        return dataclasses.replace(self, level=self.level or level, trials=self.trials or 100)

    def method(self, searching: bool) -> dict[str, Any]:
        """The settings that decide which trials are run, and what is made of them."""
        names = ["seed", "precision", "trials", "confidence", "level", "overlap"]
        names += ["min_n", "max_n", "give_up"] if searching else []
        return {name: getattr(self, name) for name in names} | ({"assume": True} if self.assume else {})
