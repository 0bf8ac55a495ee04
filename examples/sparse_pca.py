"""Sparse PCA by a thresholded power method. Running this writes sparse_pca.png and sparse_pca.html."""

import numpy as np

import streamlb as sl


class SparsePCA(sl.Problem):
    """x = sqrt(snr)·g·v + z, for standard normal g and z, and a unit vector v with k equal entries."""

    d: int
    k: int = 4
    snr: float = 2.0

    def plant(self, rng):
        return (rng.permutation(self.d) < self.k) * rng.choice([-1.0, 1.0], self.d) / np.sqrt(self.k)

    def draw(self, rng, n):
        return np.sqrt(self.snr) * rng.standard_normal((n, 1)) * self.truth + rng.standard_normal((n, self.d))


class ThresholdedPower(sl.MemoryBoundedAlgorithm):
    """Pass 0 sums the squares of each coordinate, and later passes sum <x, u>·x. Each keeps the k largest entries."""

    passes: int = 4
    k: int = 4
    bits: int = 24

    def layout(self, shape, n):
        return {"u": sl.BlockFloat(shape, self.bits, per_pass=True), "total": sl.BlockFloat(shape, self.bits)}

    def update(self, state, x, step):
        state.total += x * x if step.t == 0 else (x @ state.u) * x

    def end_pass(self, state, step):
        u = np.zeros(step.shape)
        kept = np.argsort(-np.abs(state.total))[: 1 if step.t == 0 else self.k]  # squares give no signs: keep one
        u[kept] = state.total[kept]
        state.u, state.total = u / np.linalg.norm(u), 0

    def estimate(self, state, step):
        return state.u


if __name__ == "__main__":
    study = sl.measure(SparsePCA, ThresholdedPower, d=[16, 64, 256, 1024], store="sparse_pca.sqlite", progress=True)
    print(study)
    sl.plots.save(sl.plots.overview(study), "sparse_pca.png")
    study.report("sparse_pca.html")
