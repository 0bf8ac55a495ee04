"""What the estimators of a symmetric spike require of their samples."""

import numpy as np

from ...model import InputError, LaplacianProbe, PowerProbe, Requirement, Source
from ...model.vectors import unit

_STANDARD_ERRORS = 5.5
_HARMLESS = 0.2
"""A swap of two modes may change the mean by this share of its norm."""


class SymmetricMean(Requirement):
    """The mean tensor stays the same when two of its modes are swapped. The noise need not.

    A swap changes sample i by some A_i, and the evidence is Σ ⟨A_1 + ... + A_(i-1), A_i⟩. If the swap leaves the
    samples' law alone, each term has a fair sign. The sum then passes z times the root of its terms' squares with a
    chance below exp(-z²/2), at any N and d.
    """

    def check(self, source: Source) -> None:
        swaps = range(len(source.sample_shape) - 1)
        total, mean_square = np.zeros(source.sample_shape), 0.0
        evidence, variance = np.zeros(len(swaps)), np.zeros(len(swaps))
        for block in source.blocks():
            sizes = np.abs(block).max(axis=tuple(range(1, block.ndim)), keepdims=True)
            samples = block / np.where(sizes > 0, sizes, 1)
            earlier = total + samples.cumsum(axis=0) - samples
            total = earlier[-1] + samples[-1]
            agreement = _inner_products(earlier, samples)
            mean_square += agreement.sum()
            for mode in swaps:
                terms = 2 * (agreement - _inner_products(earlier, samples.swapaxes(mode + 1, mode + 2)))
                evidence[mode] += terms.sum()
                variance[mode] += terms @ terms
        plain = (evidence > _STANDARD_ERRORS * np.sqrt(variance)) & (evidence > _HARMLESS**2 * mean_square)
        if plain.any():
            mode = int(plain.argmax())
            raise InputError(
                f"swapping modes {mode} and {mode + 1} changes the samples' mean, by "
                f"{evidence[mode] / np.sqrt(variance[mode]):.0f} standard errors, and this estimator seeks a symmetric "
                "spike v ⊗ ... ⊗ v; use Matricization or AlternatingPower, which fit a vector to each mode"
            )


class SpikeOfSign(Requirement):
    """The samples, of even order, do not plainly hold a spike of the other sign than `snr`'s.

    The direction that would suit one best is found from half of them, and tested on the others, as in `SymmetricMean`.
    """

    snr: float

    def check(self, source: Source) -> None:
        if source.n < 4:
            return
        first, second, d = source.shard(0, source.n // 2), source.shard(source.n // 2, source.n), source.sample_shape[0]
        mean = sum(block.sum(axis=0) / first.n for block in first.blocks())
        values, vectors = np.linalg.eigh([LaplacianProbe(axis).contract(unit(mean)[None])[0] for axis in np.eye(d)])
        u = vectors[:, np.argmin(self.snr * values)]
        fits = unit(np.concatenate([PowerProbe(u).contract(block) @ u for block in second.blocks()]))
        if np.sign(self.snr) * fits.sum() < -_STANDARD_ERRORS:
            raise InputError(f"the samples hold a spike of the other sign than snr={self.snr}; give snr that sign")


def _inner_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray((first * second).reshape(len(first), -1).sum(axis=1))
