"""The base class of planted problems."""

import copy
import inspect
import math
from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Number
from typing import Any, ClassVar

import numpy as np

from ..model.check import same
from ..model.coins import root_key
from ..model.data.streams import MatrixFreeStream, Stream
from ..model.errors import InputError
from ..model.parameters import Parameters, checked
from ..model.validate import MAX_N, one_of, whole
from .drawn import DrawnStream, Sampler
from .generator import generator
from .rank_one import RankOne
from .score import overlap


@dataclass
class Checked:
    """What has been found of a problem's `plant` and `draw`. Problems that differ only in their seeds may share it."""

    plant: bool = False
    rows_per_call: dict[int, int] = field(default_factory=dict)
    """For each N, how many rows `draw` is asked for at a time."""
    parts: defaultdict[Any, "Checked"] = field(default_factory=lambda: defaultdict(Checked))
    """Likewise for each problem that this one is made of."""


class Problem(Parameters):
    """A hidden truth, a law of samples given the truth, and a score for estimates.

    A subclass declares its parameters as annotated attributes, and writes `plant` and `draw`.

    >>> import numpy as np, streamlb as sl
    >>> class Shift(sl.Problem):
    ...     d: int
    ...     def plant(self, rng):
    ...         return rng.choice([-1.0, 1.0], self.d) / np.sqrt(self.d)
    ...     def draw(self, rng, n):
    ...         return self.truth + rng.standard_normal((n, self.d))
    >>> problem = Shift(d=5, seed=1)
    >>> problem.success(problem.stream(1000)[:].mean(axis=0))
    True

    Args:
        seed: fixes the truth and every sample. Both are independent of an algorithm's coins, whatever its seed.
    """

    seed: int = checked(whole, 0, default=0)

    has_matrix_free: ClassVar[bool] = False
    """Whether `stream(n, matrix_free=True)` is offered."""

    _checked: ClassVar[Checked | None] = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # An inherited matrix-free stream would follow the parent's law, and not the subclass's own.
        offered = cls.draw is Problem.draw and "matrix_free" in inspect.signature(cls.stream).parameters
        if not offered and "has_matrix_free" not in vars(cls):
            cls.has_matrix_free = False

    @abstractmethod
    def plant(self, rng: np.random.Generator) -> Any:
        """Draw the truth from its prior."""

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Draw n samples given `self.truth`, one to a row, using only `rng` for randomness.

        Up to 2²⁴ numbers, it is called once for a whole stream, so the rows may depend on one another.
        """
        twin = copy.copy(self)  # a built-in problem's sampler, for a subclass that calls super().draw
        twin._set(truth=self.truth, seed=int(rng.integers(2**63)))
        return twin._dense_stream(n)[:]

    def inherits(self, *methods: str) -> bool:
        """Whether this is a built-in problem, or a subclass of one that leaves these methods as they are."""
        kind = type(self)
        for original in kind.__mro__:
            if "_dense_stream" in vars(original):
                break
        return original is not Problem and all(getattr(kind, name) is getattr(original, name) for name in methods)

    @cached_property
    def truth(self) -> Any:
        """The planted parameter."""
        if self.inherits("plant"):
            truth = self.plant(np.random.default_rng(root_key(self.seed, "truth")))
        else:
            truth = self.plant(generator(f"truth/{self.seed}"))
            self._require_seeded_plant(truth)
        if isinstance(truth, np.ndarray):
            truth = truth.copy()
            truth.setflags(write=False)
        return truth

    def _require_seeded_plant(self, truth: Any) -> None:
        found = self._checked or Checked()
        comparable = not found.plant and isinstance(truth, np.ndarray | Number | RankOne | tuple | list | dict)
        if comparable and not same(truth, self.plant(generator(f"truth/{self.seed}"))):
            raise InputError(
                f"{type(self).__name__}.plant gave different truths from equal generators, so the seed would not fix "
                "the problem; take all randomness from its `rng` argument"
            )
        found.plant = True

    def stream(self, n: int, matrix_free: bool = False) -> Stream | MatrixFreeStream:
        """n samples. A built-in problem makes them lazily, and its longer streams begin with the same samples.

        With `matrix_free`, no sample is formed, and an algorithm's probes are answered from their exact law.
        """
        stream: Stream | MatrixFreeStream
        drawn = type(self).draw is not Problem.draw
        if not one_of("matrix_free", matrix_free, (False, True)):
            stream = self._drawn_stream(whole("n", n, 1, MAX_N)) if drawn else self._dense_stream(n)
        else:
            stream = Problem._matrix_free_stream(self, n) if drawn else self._matrix_free_stream(n)
        stream.known_law = self.inherits("plant", "truth", "draw")
        return stream

    def _drawn_stream(self, n: int) -> Stream:
        sampler, known = Sampler(self.draw, type(self).__name__, self.seed), (self._checked or Checked()).rows_per_call
        if n not in known:
            known[n] = sampler.rows_per_call(n)
        return DrawnStream(sampler.rows, n, known[n])

    def _dense_stream(self, n: int) -> Stream:
        """Each built-in problem has a fast sampler of its own here, and no `draw`."""
        raise InputError(f"{type(self).__name__} has no draw(self, rng, n); write one")

    def _matrix_free_stream(self, n: int) -> MatrixFreeStream:
        raise InputError(
            f"{type(self).__name__} has no matrix-free stream, as only the built-in tensor problems' own samplers do; "
            "leave out matrix_free=True"
        )

    def overlap(self, estimate: Any) -> float:
        """The squared cosine between the estimate and the truth; 0 for a zero estimate."""
        if not self.inherits("plant") and math.prod(np.shape(self.truth)) == 1:
            raise InputError(
                f"the truth of {type(self).__name__} is one number, which has no direction and so no overlap; write "
                "success(self, estimate), and leave out overlap="
            )
        return overlap(self.truth, estimate)

    def success(self, estimate: Any) -> bool:
        """Whether the overlap is at least 1/2."""
        return self.overlap(estimate) >= 0.5


def has_overlap(problem: Problem) -> bool:
    """Whether the overlap means something. The truth of a problem that succeeds in its own way may be anything."""
    kind = type(problem)
    names = getattr(getattr(kind.success, "__code__", None), "co_names", ())
    return "overlap" in names or kind.overlap is not Problem.overlap or problem.inherits("plant")


def has_distance(problem: Any) -> bool:
    """Whether the problem has a score `distance(estimate)`, and not a parameter or a metric of that name."""
    try:
        inspect.signature(problem.distance).bind(None)
    except (AttributeError, TypeError, ValueError):
        return False
    return True
