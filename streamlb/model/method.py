"""What algorithms and protocols have in common, which is all that an experiment knows of either."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from .data.samples import Source
from .errors import InputError
from .parameters import Parameters
from .witness import Refuted


class Accounting(NamedTuple):
    """What a model of computation charges for."""

    model: str
    noun: str
    """What a method is called in this model."""
    resources: tuple[str, ...]
    """The counts that describe a run, from "N" to "product"."""
    factors: tuple[str, ...]
    """The counts besides N that a method's designer trades against each other."""
    product: str
    """What the count "product" multiplies. It is the quantity that the lower bounds limit."""


STREAMING = Accounting("streaming", "algorithm", ("N", "T", "s", "product"), ("T", "s"), "N·T·s")
BLACKBOARD = Accounting("blackboard", "protocol", ("N", "m", "n", "b", "product"), ("m", "b"), "m·b")
ACCOUNTINGS = {accounting.model: accounting for accounting in (STREAMING, BLACKBOARD)}


class Result(Protocol):
    """The outcome of a run of an algorithm or of a protocol."""

    @property
    def estimate(self) -> Any: ...

    @property
    def resources(self) -> dict[str, int]:
        """The counts that the method's `Accounting` names."""

    @property
    def report(self) -> Mapping[str, Any]:
        """Facts that the method read from its final state."""

    @property
    def lost(self) -> Mapping[str, float]:
        """For each field that was audited, the share by which rounding may have moved its worst entry."""

    @property
    def swallowed(self) -> float:
        """The least share of its updates that rounding took from any entry of the state."""


class TrialSettings(NamedTuple):
    """How an experiment wants a method to be run."""

    memory: int | None = None
    """A cap on s, for a method that has a state."""
    scored: bool = False
    """Whether a user's function will read the result, which must then be whole."""
    engine: str = "auto"
    predict: bool = False
    """Whether the trial is judged by what the `predict` hook makes of each sample."""


class Examination(NamedTuple):
    """A first run, and the tests that `check` holds against it. Each test returns what went wrong, or nothing."""

    run: Any
    tests: dict[str, Callable[[], str]]


class Method(Parameters):
    """A way to estimate from N samples at a counted cost: a `MemoryBoundedAlgorithm` or a `Protocol`."""

    _accounting: ClassVar[Accounting]

    sample_dtype: ClassVar[Any] = np.float64
    """The type in which the hooks get samples: np.float64 or np.int64."""

    requires: ClassVar[Any] = ()
    """The `Requirement`s that the samples must meet: a tuple, or a property that returns one."""

    @property
    def _has_probe(self) -> bool:
        """Whether it reads its samples through a probe, and so can run on a matrix-free stream."""
        return False

    @property
    def can_sum(self) -> bool:
        """Whether it can run on the summed engine."""
        return False

    @property
    def _n_divisor(self) -> int | None:
        """The number that must divide N; None for a kind of method that takes any N."""
        return None

    @abstractmethod
    def _count_resources(self, shape: tuple[int, ...], n: int) -> dict[str, int]:
        """What a run on N = n samples of this shape is charged, without running it."""

    def _count_words(self, shape: tuple[int, ...], n: int) -> int | None:
        """The number of entries in the state, which is s with the word length factored out; None without a state."""
        return None

    def _check_code(self, shape: tuple[int, ...], n: int) -> None:
        """Raise if the method has a leak that shows without running it."""

    def _check_trial(self, shape: tuple[int, ...], n: int, settings: TrialSettings) -> None:
        """Raise if `_run_trial` would refuse N = n samples with these settings."""

    @abstractmethod
    def _check_apart(self, rows: Any, shape: tuple[int, ...], n: int) -> None:
        """Raise if the hooks reach these rows by a way of their own, such as a global variable."""

    def _examine(self, samples: Any, seed: int, assume: bool) -> Examination:
        """What `check` asks of a method that is no streaming algorithm."""
        raise NotImplementedError

    def _check_predicts(self, shape: tuple[int, ...], n: int) -> None:
        """Raise unless it can predict each of N = n samples before it sees its label."""
        raise InputError(f"{type(self).__name__} has no order in which to predict its samples; give an algorithm")

    def _refutation(self, shape: tuple[int, ...], n: int, predict: bool = False) -> Refuted | None:
        """Why its compiled code, with or without `predict`, is barred, if it is."""
        return None

    def _reads_matrix_free(self, shape: tuple[int, ...], n: int) -> bool:
        """Whether a matrix-free stream of N = n samples of this shape can answer all its probes."""
        return self._has_probe

    @property
    def _checks_samples(self) -> bool:
        """Whether `check_samples` could refuse any."""
        return bool(self.requires) or type(self).check_samples is not Method.check_samples

    def check_samples(self, samples: Any) -> None:
        """Raise `InputError` if the samples break one of `requires`. A built-in problem's own stream is not read."""
        source = Source.of(samples)
        for requirement in self.requires:
            if source.known_stream is not None:
                requirement.check_law(source.known_stream)
            elif not source.matrix_free:
                requirement.check(source)

    @abstractmethod
    def run(self, samples: Any, *, seed: int = 0, assume: bool = False) -> Result:
        """Estimate from the samples. `seed` fixes the public coins, and `assume` skips `check_samples`."""

    @abstractmethod
    def _run_trial(self, samples: Any, seed: int, settings: TrialSettings) -> Result:
        """`run` within an experiment, which has checked the problem's samples once for all its trials."""
