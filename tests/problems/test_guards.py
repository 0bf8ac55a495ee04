"""Mistakes in a user's own problem, and in what is given to a score."""

import dataclasses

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


def test_a_draw_of_features_and_labels_apart_is_refused():
    class Apart(Own):
        def draw(self, rng, n):
            return rng.normal(size=(n, 3)), rng.random(n)

    with pytest.raises(sl.InputError, match="column_stack"):
        Apart().stream(10)


@pytest.mark.parametrize(("parent", "truth"), [(sl.NGCA, np.ones(4)), (sl.CCA, sl.RankOne(np.ones((2, 4))))])
def test_a_truth_that_the_sampler_projects_onto_must_have_length_one(parent, truth):
    class Long(parent):
        def plant(self, rng):
            return truth

    with pytest.raises(sl.InputError, match="length .*2.*unit vectors"):
        Long(d=4, k=2).stream(10)


@pytest.mark.parametrize(("estimate", "message"), [(np.ones((4, 1)), r"shape \(4,\)"), (np.full(4, np.nan), "NaN")])
def test_a_score_says_what_is_wrong_with_an_estimate(estimate, message):
    with pytest.raises(sl.InputError, match=message):
        sl.TensorPCA(d=4, k=3).overlap(estimate)


@pytest.mark.parametrize(
    "parent",
    [
        sl.TensorPCA(d=3, k=2),
        sl.NGCA(d=3, k=4),
        sl.GLM(d=3, k=3),
        sl.CCA(d=3, k=2),
        sl.Parity(d=3),
        sl.MRA(signal=np.arange(5.0) / 5, sigma=1),
    ],
    ids=lambda parent: type(parent).__name__,
)
def test_a_subclass_draws_its_own_samples_and_may_build_on_its_parents(parent):
    class Shifted(type(parent)):
        def draw(self, rng, n):
            return super().draw(rng, n) + 7

    problem = Shifted(**{field.name: getattr(parent, field.name) for field in dataclasses.fields(parent)})
    stream = problem.stream(4000)
    assert np.allclose(stream[:].mean(0), parent.stream(4000)[:].mean(0) + 7, atol=0.12)
    assert (stream.known_law, problem.has_matrix_free, parent.stream(1).known_law) == (False, False, True)
    with pytest.raises(sl.InputError, match="no matrix-free stream"):
        problem.stream(5, matrix_free=True)
