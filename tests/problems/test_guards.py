"""Mistakes in a user's own problem, and in what is given to a score."""

import numpy as np
import pytest

import streamlb as sl


class Own(sl.Problem):
    fault: str = ""

    def plant(self, rng):
        return (np.random.default_rng() if self.fault == "plant" else rng).standard_normal(3)

    def draw(self, rng, n):
        if self.fault == "reseeded":
            rng.random()
        noise = (np.random.default_rng(self.seed) if self.fault in ("draw", "reseeded") else rng).normal(size=(n, 3))
        return self.truth + noise * (self.fault != "noiseless")


@pytest.mark.parametrize(("fault", "message"), [("plant", "truths"), ("draw", "for ever"), ("reseeded", "for ever")])
def test_randomness_from_elsewhere_is_refused(fault, message):
    with pytest.raises(sl.InputError, match=message):
        Own(fault=fault).stream(10)


def test_noiseless_samples_may_repeat():
    problem = Own(fault="noiseless")
    assert (problem.stream(3000)[:] == problem.truth).all()


@pytest.mark.parametrize(("estimate", "message"), [(np.ones((4, 1)), r"shape \(4,\)"), (np.full(4, np.nan), "NaN")])
def test_a_score_says_what_is_wrong_with_an_estimate(estimate, message):
    with pytest.raises(sl.InputError, match=message):
        sl.TensorPCA(d=4, k=3).overlap(estimate)
