"""The baseline that looks at no data."""

import numpy as np

from ..model import Bits, Format, InputError, MemoryBoundedAlgorithm, State, Step
from ..model.data.probes import EntriesProbe
from ..model.parameters import checked
from ..model.validate import one_of, whole
from ..model.vectors import unit
from ..problems.rank_one import RankOne
from .shapes import require_shape, require_tensors, require_vectors, require_views


class RandomGuess(MemoryBoundedAlgorithm):
    """A guess from the public coins alone: the performance that the theorems say too few resources cannot beat.

    Its state is one bit that is never written, so s = 1. Vectors are uniform on the sphere.

    >>> import streamlb as sl
    >>> problem = sl.TensorPCA(d=100, k=4, seed=0)
    >>> problem.overlap(sl.RandomGuess().run(problem.stream(10, matrix_free=True)).estimate) < 0.1
    True

    Args:
        family: the problem's `family`, which fixes the estimate's form: a vector for "tpca", "ngca" and "glm",
            a `RankOne` for "atpca" and "cca", and a subset for "parity".
        k: for "parity", the size of the subset, if it is known.
    """

    family: str = checked(one_of, ("tpca", "atpca", "ngca", "glm", "cca", "parity"), default="tpca")
    k: int | None = checked(whole, default=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k is not None and self.family != "parity":
            raise InputError(f"k={self.k!r} has no effect with family={self.family!r}; leave it out")

    def layout(self, shape: tuple[int, ...], n: int) -> dict[str, Format]:
        require_shape(self, shape, len(shape) > 0, "vectors or tensors")
        if self.family in ("atpca", "cca"):
            (require_views if self.family == "cca" else require_tensors)(self, shape)
        if self.family in ("glm", "parity"):
            require_vectors(self, shape, labelled=True)
            whole("k", self.k or 1, 1, shape[0] - 1)
        return {"unused": Bits(())}

    def probe(self, state: State, step: Step) -> EntriesProbe:
        """The cheapest probe, so that the baseline also runs on matrix-free streams."""
        return EntriesProbe(0, 1)

    def update(self, state: State, x: np.ndarray, step: Step) -> None:
        pass

    def estimate(self, state: State, step: Step) -> np.ndarray | RankOne:
        if self.family in ("atpca", "cca"):
            sides = step.shape if self.family == "atpca" else step.shape[1:] * step.shape[0]
            return RankOne(unit(step.shared.child(mode).normals(side)) for mode, side in enumerate(sides))
        normal = step.shared.normals(step.shape[-1] - (self.family in ("glm", "parity")))
        if self.family != "parity":
            return unit(normal)
        return (normal > 0 if self.k is None else normal.argsort() < self.k).astype(np.int64)
