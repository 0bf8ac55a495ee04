"""The likelihood written out in real space, with none of the library's transforms."""

import numpy as np
from scipy.special import logsumexp, softmax


class Mixture:
    """Equal Gaussians around R θ, for R in a list of matrices: the d shifts, or `nodes` fractional ones."""

    def __init__(self, d, nodes=None):
        lags = np.arange(d)[:, None] - np.arange(d) + (np.arange(nodes or d) * d / (nodes or d))[:, None, None]
        kernel = sum(np.cos(2 * np.pi * k * lags / d) for k in range(-(d // 2), d // 2 + 1)) / d
        self.shifts = kernel if nodes else (lags % d == 0).astype(float)

    def logits(self, theta, samples, sigma):
        return (samples @ (self.shifts @ theta).T - theta @ theta / 2) / sigma**2

    def likelihoods(self, theta, samples, sigma):
        return logsumexp(self.logits(theta, samples, sigma), axis=1) - np.log(len(self.shifts))

    def scores(self, theta, samples, sigma):
        weights = softmax(self.logits(theta, samples, sigma), axis=1)
        return (np.einsum("iq,iqk->ik", weights, np.tensordot(samples, self.shifts, (1, 1))) - theta) / sigma**2

    def maximum(self, start, samples, sigma):
        from scipy.optimize import minimize

        def loss(theta):
            return -self.likelihoods(theta, samples, sigma).mean(), -self.scores(theta, samples, sigma).mean(axis=0)

        return minimize(loss, start, jac=True, method="BFGS", options={"gtol": 1e-8}).x

    def moment(self, theta, m):
        copies = tensors = self.shifts @ theta
        for _ in range(m - 1):
            tensors = (tensors[:, :, None] * copies[:, None, :]).reshape(len(copies), -1)
        return tensors.mean(axis=0)
