"""The theory, given the problem classes themselves."""

import math

import numpy as np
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
    discrete = hasattr(problem, "law") and not problem.law.has_density
    assert theory.phase(problem, 1).name == ("unknown" if discrete else "impossible")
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
    assert hits / 600 == pytest.approx(theory.guess_probability(theory.Setting("tpca", 4, 2, 1, "sphere")), abs=0.05)


def test_the_blind_guess_covers_a_tensor_estimate():
    """In the plane, the identity matrix has overlap 1/2 with every v ⊗ v."""
    rho = 0.45
    assert all(sl.TensorPCA(d=2, k=2, prior="sphere", seed=seed).overlap(np.eye(2)) > rho for seed in range(50))
    assert theory.guess_probability(sl.TensorPCA(d=2, k=2, prior="sphere"), rho) == 1
    assert theory.guess_probability(theory.Setting("tpca", 2, 2, 1, "sphere"), rho) < 0.6


@pytest.mark.parametrize("parent", [sl.TensorPCA, sl.AsymmetricTensorPCA, sl.NGCA, sl.CCA, sl.Parity])
@pytest.mark.parametrize("method", ["plant", "draw", "stream", "overlap", "success"])
def test_a_subclass_that_changes_the_problem_is_not_covered(parent, method):
    changed = type("Changed", (parent,), {method: lambda self, *given, **named: None, "__module__": parent.__module__})
    problem = changed(d=8, k=4)
    assert theory.theorem_for(problem) is theory.proposition_for(problem) is theory.least_samples(problem) is None
    assert theory.least_bits(problem) is theory.success_bound(problem, 10, 1, 10) is None
    for ask in theory.guess_probability, theory.phase_diagram, lambda problem: theory.phase(problem, 10):
        with pytest.raises(sl.InputError, match="its own prior, law of samples or meaning of success"):
            ask(problem)


def test_a_subclass_that_only_adds_is_covered():
    class Mine(sl.TensorPCA):
        k: int = 4

        def distance(self, estimate):
            return 1 - self.overlap(estimate)

    assert theory.least_bits(Mine(d=32)) == pytest.approx(11.13, abs=0.01)


@pytest.mark.parametrize(
    ("problem", "chi2"),
    [
        (sl.NGCA(d=8, k=4, law="bounded", snr=0.014312175 / 2), 0.05698456 / 4),
        (sl.GLM(d=8, k=3, snr=0.032452657 / 2), 0.07461247 / 4),
        (sl.CCA(d=8, k=2, snr=2 / math.pi / 2), 1 / 4),
    ],
)
def test_the_impossible_phase_ends_where_n_chi2_reaches_d(problem, chi2):
    assert [theory.phase(problem, share * 8 / chi2).name for share in (0.99, 1.01)] == ["impossible", "hard"]
    assert theory.phase(problem, 1).possible_from == pytest.approx(8 * problem.snr**2 / chi2, rel=1e-5)


def test_no_phase_is_claimed_without_its_premises():
    with pytest.raises(sl.InputError, match="infinite χ²"):
        theory.phase_diagram(sl.NGCA(d=8, k=4, snr=2.0))
    with pytest.raises(sl.InputError, match="given and not drawn"):
        theory.phase(theory.Setting("tpca", 8, 4, 1.0, prior=None), 1)
    assert theory.phase(sl.Parity(d=8, k=8), 1).name == "easy"  # there is only one subset
