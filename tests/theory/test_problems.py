"""The theory, given the problem classes themselves."""

import math

import pytest

import streamlb as sl
from streamlb import theory

PROBLEMS = [
    (sl.TensorPCA(d=16, k=4), "Theorem 1", 3),
    (sl.AsymmetricTensorPCA(d=16, k=3, prior="sparse"), "Theorem 2", 3),
    (sl.NGCA(d=16, k=4), "Theorem 3", 3),
    (sl.NGCA(d=16, k=4, snr=2.0), "Theorem 3", 3),
    (sl.NGCA(d=16, law=sl.DiscreteLaw(points=[-1, 2], weights=[2, 1])), "Theorem 3", 2),
    (sl.GLM(d=16, k=5), "Theorem 3", 3),
    (sl.CCA(d=16, k=4), "Theorem 4", 4),
    (sl.Parity(d=16, k=3, snr=0.5), "Theorem 4", 3),
    (sl.Parity(d=16, snr=0.5), "Corollary 4", 0),
]


@pytest.mark.parametrize(("problem", "name", "exponent"), PROBLEMS, ids=repr)
def test_each_problem_has_its_theorem_phase_and_floors(problem, name, exponent):
    theorem = theory.theorem_for(problem)
    assert (theorem.name, theorem.bound([problem])) == (name, exponent)
    assert len(theorem.check([problem], eta=2.0, tau=0.0, mu=1.0)) == len(theorem.hypotheses)
    assert theory.phase(problem, 1).name == "impossible"
    assert theory.least_samples(problem) >= 0
    assert theory.success_bound(problem, n=100, passes=1, bits=1).value <= 2 * theory.guess_probability(problem) + 1e-12


@pytest.mark.parametrize(
    ("problem", "n", "degree", "log_norm"),
    [
        (sl.TensorPCA(d=100, k=4), 10**4, 8, 28.38440338),
        (sl.AsymmetricTensorPCA(d=100, k=4), 10**4, 8, 7.87705637),
        (sl.NGCA(d=3, k=4, snr=1.0), 3, 8, math.log(1.0874465524)),
        (sl.NGCA(d=10**4, k=4, snr=1.0), 10**12, 20, 45.67071009),
        (sl.CCA(d=100, k=4, snr=0.25), 10**5, 16, 0.53342750),
        (sl.CCA(d=10**4, k=4, snr=0.25), 10**12, 20, 26.96846921),
    ],
)
def test_low_degree_norms(problem, n, degree, log_norm):
    assert theory.log_low_degree_norm(problem, n, degree) == pytest.approx(log_norm, abs=1e-8)


@pytest.mark.parametrize("problem", [sl.NGCA(d=1000, k=3), sl.GLM(d=1000, k=3)])
def test_the_lowest_degree_sees_only_the_moment_gap(problem):
    """At D = 2k = 6 and odd k, the cube's even moments leave pairs of samples at degree 3 each."""
    n, gap = 10**9, problem.snr
    assert theory.low_degree_norm(problem, n, 6) - 1 == pytest.approx(
        math.comb(n, 2) * (gap**2 / 6) ** 2 * theory.prior_moment(problem, 6)
    )


def test_a_blind_guess_succeeds_as_often_as_the_theory_says():
    problems = [sl.TensorPCA(d=4, k=2, prior="sphere", seed=seed) for seed in range(600)]
    guess = sl.RandomGuess().run(problems[0].stream(1)).estimate
    hits = sum(p.success(guess) for p in problems)
    assert hits / 600 == pytest.approx(theory.guess_probability(problems[0]), abs=0.05)
