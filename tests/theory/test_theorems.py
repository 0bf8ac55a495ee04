import math
from types import SimpleNamespace

import numpy as np
import pytest

from streamlb import theory
from streamlb.model.errors import InputError
from streamlb.theory import Setting

DIMENSIONS = (8, 16, 32)


def series(family, k=4, gamma=0.0, prior="cube", law=None, snr=0.25):
    strengths = {d: snr * d ** (-gamma / 2) for d in DIMENSIONS}
    return [Setting(family, d, k, s, prior, law and law(k, s)) for d, s in strengths.items()]


def doubts(checks):
    """The hypotheses that are not plainly met."""
    assert all(check.reason for check in checks)
    return {check.hypothesis: check.met for check in checks if check.met is not True}


def bounded_law(k, snr, kappa=0, first=None):
    hermite = lambda degree: np.array([1.0] + [snr * (t == (first or k)) for t in range(1, degree + 1)])  # noqa: E731
    return SimpleNamespace(hermite=hermite, chi2=snr**2, kl=snr**2 / 2, kappa=kappa)


def test_exponents():
    half, full = [2, 2, 3, 3, 4], [2, 3, 4, 5, 6]
    for result, expected in zip(theory.THEOREMS[:4] + theory.PROPOSITIONS, [half, full] * 4, strict=True):
        assert [result.exponent(k) for k in full] == expected
    assert [t.counts_snr for t in theory.THEOREMS] == [False, False, True, True, True]
    assert [p.counts_snr for p in theory.PROPOSITIONS] == [False, False, True, True]


def test_wording():
    for result in theory.THEOREMS + theory.PROPOSITIONS:
        text = " ".join([result.statement, result.caveat, *map(str, result.hypotheses)])
        assert "verified" not in text
        assert "violated" not in text
        assert ("vanishing" in result.statement and "vanishing" in result.caveat) == result.counts_snr


@pytest.mark.parametrize(
    ("family", "prior", "theorem", "proposition"),
    [
        ("tpca", "cube", "Theorem 1", "Proposition 3"),
        ("atpca", "sparse", "Theorem 2", "Proposition 4"),
        ("glm", "cube", "Theorem 3", "Proposition 5"),
        ("cca", "sphere", "Theorem 4", "Proposition 6"),
        ("parity", "sparse", "Theorem 4", "Proposition 6"),
        ("parity", "cube", "Corollary 4", None),
    ],
)
def test_a_problem_finds_its_results(family, prior, theorem, proposition):
    problem = SimpleNamespace(family=family, d=np.int64(9), k=3, snr=0.1, prior=prior)
    assert Setting.of(problem) == Setting(family, 9, 3, 0.1, prior)
    assert theory.theorem_for(problem).name == theorem
    assert getattr(theory.proposition_for(problem), "name", None) == proposition


def test_a_users_problem_has_no_theorem():
    assert theory.theorem_for(object()) is theory.proposition_for(SimpleNamespace(family=None)) is None
    with pytest.raises(InputError, match="no `family`"):
        theory.phase(object(), 10)
    with pytest.raises(InputError, match="with d, k, snr and prior"):
        Setting.of(SimpleNamespace(family="tpca", d=4))


@pytest.mark.parametrize(
    "arguments",
    [
        ("pca", 4, 2, 1),
        ("tpca", 1, 2, 1),
        ("tpca", 4, 1, 1),
        ("tpca", 4, 2, -1),
        ("cca", 4, 2, 0.64),
        ("parity", 4, 5, 1),
    ],
)
def test_bad_settings(arguments):
    with pytest.raises(InputError, match="is not allowed"):
        Setting(*arguments)


def test_theorem_1():
    check = theory.THEOREM_1.check
    assert doubts(check(series("tpca"), 2, 0, 1)) == doubts(check(series("tpca", prior="sphere"), 1, 0, 1)) == {}
    assert doubts(check(series("tpca", gamma=1), 2, 0, 1)) == {"λ is of constant order": False}
    assert doubts(check(series("tpca")[0], 2, 0, 1)) == {"λ is of constant order": None}
    assert list(doubts(check(series("tpca", prior="sparse"), 2, 0, 1)).values()) == [False]
    assert list(doubts(check(series("tpca"), 2, -1, None)).values()) == [False]
    for eta, met in (0.5, False), (math.nan, None), (SimpleNamespace(value=1.02, low=0.9, high=1.1), None):
        assert doubts(check(series("tpca"), eta, 0, 1)) == {"N grows as d^η with η ≥ 1": met}
    changing = [Setting("tpca", 8, 3, 1), Setting("tpca", 16, 4, 1)]
    assert list(doubts(check(changing, 2, 0, 1)).values()) == [False]


def test_theorem_2():
    check = theory.THEOREM_2.check
    assert doubts(check(series("atpca", prior="sparse"), 0.2, 1, 1)) == doubts(check(series("atpca"), 2, 0, 2)) == {}
    assert doubts(check(series("atpca"), 0, 1, 1)) == {"N grows as d^η with η > 0": False}
    assert list(doubts(check([Setting("atpca", d, 4, 1) for d in (3, 6)], 2, 0, 2)).values()) == [None]


def test_theorem_3(mixture):
    check, vanishing = theory.THEOREM_3.check, "λ vanishes: λ² ≍ d^-γ with γ > 2⌈(k+1)/2⌉ + κ"
    assert doubts(check(series("ngca", law=mixture), 2, 0, 1)) == {vanishing: False}
    assert doubts(check(series("ngca", gamma=6.5, law=bounded_law), 8.5, 0, 1)) == {}
    assert doubts(check(series("ngca", gamma=6, law=bounded_law), 8, 0, 1)) == {vanishing: False}
    for change, expected in ({"kappa": 4}, [False]), ({"kappa": None}, [None, None]), ({"first": 3}, [False]):
        problems = series("ngca", gamma=6.5, law=lambda k, s, change=change: bounded_law(k, s, **change))
        assert list(doubts(check(problems, 8.5, 0, 1)).values()) == expected
    discrete = doubts(check(series("ngca", law=mixture, snr=2), 2, 0, 1))
    assert [met for text, met in discrete.items() if "Assumption 2" in text] == [False]


def test_theorem_4_counts_the_effective_samples():
    problems = series("cca", gamma=7, prior="sparse")
    assert doubts(theory.THEOREM_4.check(problems, 9, 0, 2)) == {}
    assert theory.THEOREM_4.total(problems, 9, 0, 2) == pytest.approx(4)
    assert doubts(theory.THEOREM_4.check(problems, 7.5, 0, 2)) == {"N·λ² grows as d^η with η ≥ 1": False}
    assert theory.THEOREM_2.total(series("atpca", gamma=7), 9, 0, 2) == 11
    assert theory.THEOREM_4.total(problems, None, 0, 2) is None


@pytest.mark.parametrize("alpha", [0, 0.5, 1.2])
@pytest.mark.parametrize("gamma", [5, 7, 11, 70])
def test_corollary_4_is_the_papers_condition(gamma, alpha):
    eta, tau, mu = 1, 0.25, 1
    problems, fit = series("parity", gamma=gamma), (eta + gamma, tau, mu + alpha * gamma / 2)
    applies = gamma > 2 * (eta + tau + mu + 2) / (4 / 3 - alpha)
    assert (theory.COROLLARY_4.total(problems, *fit) < theory.COROLLARY_4.bound(problems)) == applies
    assert doubts(theory.COROLLARY_4.check(problems, *fit)) == {}  # whether or not the algorithm obeys the bound


@pytest.mark.parametrize(("gamma", "met"), [(0, False), (4.5, False), (4.6, True)])
def test_corollary_4_needs_only_that_it_rules_something_out(gamma, met):
    problems = series("parity", gamma=gamma)
    assert all(check.met for check in theory.COROLLARY_4.check(problems, gamma + 1, 0, 30)) == met
    assert (theory.COROLLARY_4.bound(problems) > 1 + 1e-9) == met


def test_propositions():
    d = np.array(DIMENSIONS)
    assert doubts(theory.PROPOSITION_3.check(series("tpca"), m=d**2, n=1, b=d)) == {}
    assert theory.PROPOSITION_3.total(series("tpca"), m=d**2, n=1, b=5 * d) == pytest.approx(3)
    assert list(doubts(theory.PROPOSITION_3.check(series("tpca"), m=8, n=d**2, b=d)).values()) == [
        False,
        False,
    ]
    weak, sizes = series("cca", gamma=7, prior="sparse"), {"m": d**5, "n": d**4, "b": d}
    assert doubts(theory.PROPOSITION_6.check(weak, **sizes)) == {}
    assert theory.PROPOSITION_6.total(weak, **sizes) == pytest.approx(3)
    assert list(doubts(theory.PROPOSITION_6.check(series("cca"), **sizes)).values()) == [False, False]
    assert doubts(theory.PROPOSITION_6.check(weak, m=d, n=2 * d**3, b=d)) == {"n ≥ C·b·d^(k/2)": None}
    assert doubts(theory.PROPOSITION_5.check(series("ngca", gamma=8, law=bounded_law), d, d**5, d)) == {}


def test_bad_experiments():
    with pytest.raises(InputError, match="about tpca"):
        theory.THEOREM_1.check(series("cca"))
    with pytest.raises(InputError, match="mix"):
        theory.THEOREM_1.check(series("tpca") + series("cca"))
    with pytest.raises(InputError, match="no problems"):
        theory.THEOREM_1.check([])
    with pytest.raises(InputError, match="2 values for 3 problems"):
        theory.PROPOSITION_3.check(series("tpca"), [1, 2], 1, 1)


def test_phases():
    def names(setting, *counts):
        return [theory.phase(setting, n).name[0] for n in counts]

    assert names(Setting("tpca", 100, 4, 0.5), 399, 400, 3333, 3334) == list("ihhe")  # d²/(12λ²)
    assert names(Setting("atpca", 100, 4, 0.5), 26_666, 26_667) == list("he")
    assert names(Setting("tpca", 100, 2, 1), 99, 100) == list("ie")
    assert names(Setting("atpca", 100, 4, 1, "sparse"), 30, 31) == list("ie")  # the floor, Φ⁻¹(2/100⁴)² = 30.1
    assert names(Setting("parity", 100, 0, 0.5), 399, 1e30) == list("ih")
    assert names(Setting("parity", 100, 0, 1), 99, 100) == list("ie")
    assert names(Setting("parity", 100, 0, 0.99), 110) == ["e"]  # 100 labels are all right with chance 0.61
    assert names(Setting("parity", 100, 0, 0.98), 110) == ["h"]  # and here 0.37


def test_figures_2_and_3():
    figure_2 = theory.phase_diagram(Setting("tpca", 9, 4, 1), mu=1)
    figure_3a, figure_3b = (theory.phase_diagram(Setting("atpca", 9, 4, 1), mu) for mu in (2, 1.5))
    for figure in figure_2, figure_3a:
        assert (figure.possible_from, figure.easy_from, figure.spectral) == (1, 2, (2, 0))
        assert figure.ruled_out == ((1, 0), (2, 0), (1, 1))
        assert [figure.least_tau(eta) for eta in (0.5, 1.25, 3)] == [math.inf, 0.75, 0]
    assert (figure_3b.least_tau(2), figure_3b.spectral) == (0.5, None)  # the paper's (12)
    assert theory.phase_diagram(Setting("tpca", 9, 4, 1), mu=2).ruled_out == ()
    assert theory.phase_diagram(Setting("atpca", 9, 4, 1, "sparse"), mu=1).ruled_out == (
        (0, 0),
        (3, 0),
        (0, 3),
    )
    assert theory.phase_diagram(Setting("cca", 9, 4, 0.1, "sparse"), mu=1).least_tau(0.5) == 0
    assert theory.phase_diagram(Setting("tpca", 9, 4, 1, "sparse"), mu=0).ruled_out == ()
