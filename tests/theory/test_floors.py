import itertools
import math
from functools import reduce

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import ndtr, rel_entr

from streamlb import theory
from streamlb.model.errors import InputError
from streamlb.theory import Setting
from tests.theory.exact import box_protocol, half_space_protocol, signals, vectors


@pytest.mark.parametrize(
    ("family", "d", "k", "prior"),
    [("tpca", d, k, "cube") for d, k in [(2, 2), (5, 2), (5, 3), (4, 4), (5, 4), (4, 5), (3, 6)]]
    + [("tpca", 2, k, "sphere") for k in (2, 3, 4, 5)]
    + [("tpca", 4, 3, "sparse"), ("tpca", 4, 4, "sparse"), ("atpca", 3, 3, "sparse")]
    + [("atpca", 3, 3, "cube"), ("atpca", 3, 2, "cube"), ("atpca", 2, 2, "sphere")],
)
def test_spread_matches_brute_force_eigenvalues(family, d, k, prior):
    setting = Setting(family, d, k, 0.7, prior)
    tensors, centre = signals(setting)
    log_kappa, u = theory.signal_spread(setting)
    assert math.exp(log_kappa) == pytest.approx(np.linalg.norm(tensors - centre, 2) ** 2 / len(tensors), rel=1e-10)
    assert 0.7 * np.linalg.norm(tensors - centre, axis=1) == pytest.approx(u, rel=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_spread_on_the_sphere_in_three_dimensions(k):
    heights, weights = np.polynomial.legendre.leggauss(8)
    angles = np.arange(16) * np.pi / 8
    points = np.array([[(1 - h * h) ** 0.5 * f(a) for f in (np.cos, np.sin)] + [h] for h in heights for a in angles])
    weights = np.repeat(weights, 16) / 32
    tensors = np.array([reduce(np.kron, [v] * k) for v in points])
    top = np.linalg.norm(np.sqrt(weights)[:, None] * (tensors - weights @ tensors), 2) ** 2
    assert math.exp(theory.signal_spread(Setting("tpca", 3, k, 1, "sphere"))[0]) == pytest.approx(top, rel=1e-10)


def share_of_bound(setting, laws, n, passes):
    """The exact E_V KL(P_0, P_V) as a share of K. Column 0 of `laws` is the null."""
    assert laws.sum(axis=0) == pytest.approx(1)
    return rel_entr(laws[:, :1], laws[:, 1:]).sum(axis=0).mean() / theory.divergence_bound(setting, n, passes, 1)


def test_exact_multi_pass_protocols_obey_the_floor():
    rng, shares = np.random.default_rng(0), []
    for snr, (n, passes), _ in itertools.product([0.02, 0.3, 1, 2.5], [(1, 3), (2, 2), (2, 3), (5, 1)], range(4)):
        setting = Setting("atpca", 2, 2, snr, "sparse")
        laws = box_protocol(np.vstack([np.zeros(4), snr * np.eye(4)]), n, passes, rng)
        shares.append(share_of_bound(setting, laws, n, passes))
        best_success = laws[:, 1:].max(axis=1).sum() / 4
        bound = theory.success_bound(setting, n, passes, 1, rho=1)
        assert best_success <= min(bound.product, bound.samples)
    # A sign bit keeps 2/π of the information, so the share tends to 1/(π ln 2) = 0.459 as λ falls.
    assert 0.42 < max(shares) < 1


@pytest.mark.parametrize(
    ("family", "d", "k", "prior"),
    [("tpca", 4, 2, "cube"), ("tpca", 4, 3, "cube"), ("tpca", 3, 4, "cube"), ("atpca", 2, 3, "cube")],
)
def test_exact_adaptive_protocols_obey_the_floor_on_dense_priors(family, d, k, prior):
    rng, shares = np.random.default_rng(1), []
    for snr in 0.02, 0.5, 2:
        setting = Setting(family, d, k, snr, prior)
        tensors, centre = signals(setting)
        shares.append(share_of_bound(setting, half_space_protocol(snr * np.vstack([centre, tensors]), 8, rng), 8, 1))
    assert 0.3 < max(shares) < 1


@pytest.mark.parametrize(("u", "cap"), [(0.1, 1.05), (0.1, 1.5), (1, 0.5), (1, 3), (1, 50), (3, 20)])
def test_step_4_against_its_worst_case(u, cap):
    # Among laws with a given E f, the tilt exp(θ·f) has the least divergence from the Gaussian.
    x = np.linspace(-14, 14, 5601)
    null = np.exp(-(x**2) / 2) / np.exp(-(x**2) / 2).sum()
    f = np.minimum(np.exp(u * x - u * u / 2), cap)
    f /= null @ f
    for theta in np.outer([-1, 1], np.geomspace(0.01, 300, 30)).ravel():
        q = null * np.exp(theta * f - (theta * f).max())
        q /= q.sum()
        r = q @ f
        assert r - 1 - math.log(r) <= max(1, r) * math.log(r) ** 2 / 2 <= u * u * f.max() * rel_entr(q, null).sum()


@pytest.mark.parametrize("snr", [0.01, 1, 3])
def test_divergence_bound_against_quadrature(snr):
    def k_of(log_m):
        start = log_m / snr + snr / 2
        excess = lambda x: stats.norm.pdf(x - snr) - math.exp(log_m) * stats.norm.pdf(x)  # noqa: E731
        e = integrate.fixed_quad(excess, start, start + 15, n=80)[0]
        return math.log(2) * snr**2 * 1e-8 * 100 * 3 * 7 * math.exp(log_m) / (1 - e) - 100 * math.log1p(-e)

    best = optimize.minimize_scalar(k_of, bounds=(0, snr * snr / 2 + 8 * snr), options={"xatol": 1e-9})
    assert theory.divergence_bound(Setting("atpca", 100, 4, snr), 100, 3, 7) == pytest.approx(best.fun, rel=1e-7)


@pytest.mark.parametrize(
    ("setting", "n", "rho", "expected"),
    [
        (Setting("atpca", 10, 4, 1, "sparse"), 100, 1, 386.96),
        (Setting("atpca", 32, 4, 1, "sparse"), 100, 1, 40_654),
        (Setting("atpca", 10, 4, 0.1, "sparse"), 1e4, 1, 663_119),
        (Setting("atpca", 32, 4, 1), 1000, 0.5, 20_410),
        (Setting("atpca", 100, 4, 0.1), 1e5, 0.5, 6.310e9),
        (Setting("tpca", 100, 4, 0.1), 1e5, 0.5, 5.330e6),
    ],
)
def test_least_product_reference_values(setting, n, rho, expected):
    assert theory.least_product(setting, n, rho=rho, method="transport") == pytest.approx(expected, rel=1e-4)


def test_least_product_inverts_the_success_bound():
    setting = Setting("atpca", 100, 4, 0.3, "sphere")
    bits = theory.least_product(setting, 1000, p=0.3) / 1000
    below, above = (theory.success_bound(setting, 1000, 1, f(bits)).product for f in (math.floor, math.ceil))
    assert 0.2999 < below <= 0.3 <= above < 0.3001


def test_least_product_is_smooth_at_tiny_snr_and_tends_to_its_limit():
    # With M → 1 and p₀ → 0, N·T·s·λ²·κ tends to -ln(1-p)/ln 2 = 1.
    for snr in 1e-12, 0.99e-6, 1.01e-6:
        assert theory.least_product(Setting("atpca", 100, 4, snr), 1 / snr**2) * snr**2 / 1e8 == pytest.approx(
            1, rel=1e-4
        )


@pytest.mark.parametrize(("family", "k", "exponent"), [("atpca", 3, 3), ("tpca", 3, 2), ("tpca", 4, 3)])
def test_the_floor_has_the_exponent_of_the_theorem(family, k, exponent):
    small, large = (theory.least_product(Setting(family, d, k, 0.01), d**2 * 1e4) for d in (1000, 10_000))
    assert math.log10(large / small) == pytest.approx(exponent, abs=0.01)


@pytest.mark.parametrize(
    ("d", "p0", "fano", "sharp", "bits"),
    [
        (16, 1.8638e-2, 2.615, 4.338, 4.75),
        (32, 2.2368e-4, 7.019, 12.323, 11.13),
        (64, 3.2041e-8, 15.870, 29.236, 23.9),
    ],
)
def test_sample_and_counting_reference_values(d, p0, fano, sharp, bits):
    setting = Setting("tpca", d, 4, 0.5)
    assert theory.guess_probability(setting) == pytest.approx(p0, rel=1e-4)
    assert theory.least_samples(setting, method="fano") / 4 == pytest.approx(fano, abs=1e-3)
    assert theory.least_samples(setting) / 4 == pytest.approx(sharp, abs=1e-3)
    assert theory.least_bits(setting) == pytest.approx(bits, abs=1e-2)


def test_sample_floor_lies_below_the_exact_success_of_the_best_estimator():
    for n in 1, 4, 16:
        exact = integrate.quad(lambda x, n=n: stats.norm.pdf(x - n**0.5) * ndtr(x) ** 15, -10, 15)[0]
        bound = theory.success_bound(Setting("atpca", 4, 2, 1, "sparse"), n, 1, 64, rho=1).samples
        assert exact < bound < exact + 0.1


def test_sample_floors_of_the_other_families(mixture):
    needed = lambda s: rel_entr([0.5, 0.5], [(p0 := theory.guess_probability(s)), 1 - p0]).sum()  # noqa: E731
    ngca, cca = Setting("ngca", 32, 4, 1, law=mixture(4, 1)), Setting("cca", 8, 2, 1 / math.pi, "sparse")
    assert theory.least_samples(ngca, method="fano") == pytest.approx(needed(ngca) / 0.07180527)
    assert theory.least_samples(cca, method="fano") == pytest.approx(needed(cca) / rel_entr([0.75, 0.25], 0.5).sum())
    assert theory.least_samples(cca, method="chi-square") == pytest.approx(math.log(8) / math.log(1.25))
    assert theory.least_samples(cca, method="neyman-pearson") is None
    for setting in ngca, cca:
        n = theory.least_samples(setting)
        below, above = (theory.success_bound(setting, f(n), 1, 999).value for f in (math.floor, math.ceil))
        assert below < 0.5 < above
    # Noiseless parity: N labels tell apart at most 2^N subsets, and about D samples do suffice.
    assert 37.9 < theory.least_samples(Setting("parity", 40, 0, 1.0)) <= 39
    assert theory.least_samples(Setting("ngca", 32, 4, 2, law=mixture(4, 2))) == 0


@pytest.mark.parametrize("rho", [0.2, 0.5, 0.9, 1.0])
@pytest.mark.parametrize(
    "setting",
    [Setting("tpca", 10, 2, 1), Setting("atpca", 4, 2, 1), Setting("atpca", 3, 2, 1, "sparse")],
    ids=["cube", "cube factors", "sparse"],
)
def test_no_guess_beats_p0(setting, rho):
    truths = vectors("cube", 10) if setting.symmetric else signals(setting)[0]
    rng = np.random.default_rng(2)
    guesses = np.array([truths[rng.choice(len(truths), j % 6 + 1, replace=False)].sum(axis=0) for j in range(300)])
    guesses = guesses[np.linalg.norm(guesses, axis=1) > 1e-9]
    overlaps = (guesses @ truths.T) ** 2 / (guesses**2).sum(axis=1, keepdims=True)
    best, p0 = (overlaps >= rho - 1e-12).mean(axis=1).max(), theory.guess_probability(setting, rho)
    assert best <= p0 * (1 + 1e-9) <= theory.guess_tail(setting, rho) * (1 + 1e-8)
    if rho == 1 or setting.prior == "sparse":
        assert best == pytest.approx(p0)


def test_p0_on_the_sphere():
    # Archimedes: in three dimensions the cosine is uniform.
    assert theory.guess_probability(Setting("tpca", 3, 2, 1, "sphere"), 0.36) == pytest.approx(0.4)
    # Where p₀ underflows the floors go on: ln(1/p₀) is about (d/2)·ln 2.
    assert theory.least_bits(Setting("tpca", 10**6, 4, 1, "sphere")) == pytest.approx(5e5, rel=1e-4)


def test_none_where_nothing_is_proved():
    for problem in object(), Setting("tpca", 8, 4, 1, None), Setting("parity", 8, 2, 1, "sphere"):
        assert theory.least_product(problem, 10) is theory.least_samples(problem) is None
        assert theory.least_bits(problem) is theory.success_bound(problem, 10, 1, 1) is None
        assert theory.divergence_bound(problem, 10, 1, 1) is None
    assert theory.least_product(Setting("cca", 8, 2, 0.5), 10) is None
    assert theory.least_samples(Setting("ngca", 8, 4, 1)) is None


def test_edges():
    silent, plain = Setting("tpca", 16, 4, 0), Setting("tpca", 16, 4, 1)
    assert theory.least_product(silent, 10) == theory.least_samples(silent) == math.inf
    assert theory.success_bound(silent, 10, 1, 99).value == pytest.approx(theory.guess_probability(silent))
    assert theory.least_product(plain, 10, p=0.01) == theory.least_samples(plain, p=0.01) == 0
    assert theory.least_product(plain, 10, p=1) == theory.least_samples(plain, p=1) == math.inf
    assert theory.success_bound(plain, 10**40, 10**9, 10**9).value == 1
    assert theory.least_product(Setting("tpca", 16, 4, 1e6), 10) == 0
    assert theory.success_bound(Setting("tpca", 16, 4, 1e6), 1, 1, 1).product == 1
    assert theory.least_samples(Setting("tpca", 2, 4, 1), p=1) == 0
    for bad in {"p": 0}, {"p": 50}, {"rho": 0}, {"rho": math.nan}:
        with pytest.raises(InputError, match="at most 1"):
            theory.least_product(plain, 10, **bad)
