import itertools
import math
from collections import Counter
from functools import reduce

import numpy as np
import pytest
from numpy.polynomial import hermite_e

from streamlb.model.errors import InputError
from streamlb.theory import Setting, log_low_degree_norm, low_degree_norm, prior_moment


def support(prior, d):
    return np.eye(d) if prior == "sparse" else np.array(list(itertools.product([-1, 1], repeat=d))) / d**0.5


def ridge(coefficients, v, counts):
    """The coefficient of H_counts in Σ_t coefficients[t]·H_t(⟨v, x⟩), for a unit vector v."""
    t = sum(counts)
    ways = math.factorial(t) / math.prod(map(math.factorial, counts))
    return coefficients[t] * math.sqrt(ways) * np.prod(v ** np.array(counts), axis=-1)


def enumerate_norm(one_sample, size, n, degree):
    """Σ over every multi-index of the squared Hermite coefficient. `one_sample` gives one for each truth."""
    table = []
    for t in range(degree + 1):
        for chosen in itertools.combinations_with_replacement(range(size), t):
            counts = Counter(chosen)
            values = one_sample([counts[j] for j in range(size)])
            if np.any(values):
                table.append((t, values))

    def extend(left, budget, product):
        if left == 0:
            return np.mean(product) ** 2
        return sum(extend(left - 1, budget - t, product * values) for t, values in table if t <= budget)

    return extend(n, degree, 1.0)


@pytest.mark.parametrize("prior", ["cube", "sparse"])
@pytest.mark.parametrize(("family", "d", "k"), [("tpca", 2, 3), ("tpca", 3, 2), ("atpca", 2, 3)])
def test_gaussian_norms_match_enumeration(family, d, k, prior):
    vectors = support(prior, d)
    factors = [[v] * k for v in vectors] if family == "tpca" else itertools.product(vectors, repeat=k)
    means = 0.8 * np.array([reduce(np.kron, f) for f in factors])

    def one_sample(counts):
        return np.prod(means ** np.array(counts), axis=1) / math.sqrt(math.prod(map(math.factorial, counts)))

    expected = enumerate_norm(one_sample, d**k, 2, 4)
    assert low_degree_norm(Setting(family, d, k, 0.8, prior), 2, 4) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("prior", ["cube", "sparse"])
@pytest.mark.parametrize("k", [2, 4])
def test_ngca_matches_enumeration(mixture, k, prior):
    law = mixture(k, 0.45)
    hermite, vectors = law.hermite(8), support(prior, 3)
    expected = enumerate_norm(lambda counts: ridge(hermite, vectors, counts), 3, 3, 8)
    assert low_degree_norm(Setting("ngca", 3, k, 0.45, prior, law), 3, 8) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("k", "prior", "degree"), [(2, "cube", 8), (2, "sparse", 6), (3, "cube", 8)])
def test_cca_matches_enumeration(k, prior, degree):
    x, w = np.polynomial.legendre.leggauss(80)
    x, w = 7 * (x + 1), 7 * w * np.exp(-((7 * (x + 1)) ** 2) / 2) / math.sqrt(2 * math.pi)
    halves = w @ hermite_e.hermevander(x, degree)
    sign = [2 * halves[t] / math.sqrt(math.factorial(t)) if t % 2 else 0.0 for t in range(degree + 1)]
    truths = np.array(list(itertools.product(support(prior, 2), repeat=k)))

    def one_sample(counts):
        views = [ridge(sign, truths[:, j], counts[2 * j : 2 * j + 2]) for j in range(k)]
        return (sum(counts) == 0) + 0.4 / (2 / math.pi) ** (k / 2) * np.prod(views, axis=0)

    expected = enumerate_norm(one_sample, 2 * k, 3, degree)
    assert expected > 1.001
    assert low_degree_norm(Setting("cca", 2, k, 0.4, prior), 3, degree) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("family", "d", "k", "n", "snr", "degree", "expected"),
    [
        ("tpca", 2, 3, 2, 1, 4, math.log(7 / 3)),
        ("tpca", 3, 2, 2, 1, 3, math.log(2.5198902606)),
        ("tpca", 100, 4, 1e4, 1, 8, 28.38440338),
        ("tpca", 1e4, 4, 1e12, 1, 20, 277.44576058),
        ("atpca", 2, 3, 2, 1, 4, math.log(4 / 3)),
        ("atpca", 100, 4, 1e4, 1, 8, 7.87705637),
        ("atpca", 1e4, 4, 1e12, 1, 20, 223.05811763),
        ("ngca", 3, 4, 3, 1, 8, math.log(1.0874465524)),
        ("ngca", 100, 4, 1e4, 1, 8, 0.19763304),
        ("ngca", 1e4, 4, 1e12, 1, 20, 45.67071009),
        ("cca", 2, 2, 3, 0.5, 6, math.log(1.078125)),
        ("cca", 3, 2, 2, 0.5, 6, math.log(1.0105452675)),
        ("cca", 100, 4, 1e5, 0.25, 16, 0.53342750),
        ("cca", 1e4, 4, 1e12, 0.25, 20, 26.96846921),
    ],
)
def test_reference_values(mixture, family, d, k, n, snr, degree, expected):
    setting = Setting(family, d, k, snr, "cube", mixture(k, snr) if family == "ngca" else None)
    assert log_low_degree_norm(setting, n, degree) == pytest.approx(expected, abs=1e-8, rel=0)


def test_high_degree_reaches_the_whole_second_moment():
    # For the 1-sparse prior E L² = 1 + (exp(N·λ²) - 1)/d^k, apart from m_0 = 1.
    assert low_degree_norm(Setting("atpca", 3, 2, 1.0, "sparse"), 5, 80) == pytest.approx(1 + math.expm1(5) / 9)


def test_degrees_that_see_nothing_give_exactly_one(mixture):
    assert low_degree_norm(Setting("cca", 9, 3, 0.5), 10**30, 5) == 1
    assert low_degree_norm(Setting("atpca", 9, 3, 1), 10**30, 1) == 1
    assert low_degree_norm(Setting("ngca", 9, 4, 1, law=mixture(4, 1)), 10**30, 3) == 1
    assert low_degree_norm(Setting("cca", 9, 3, 0.0), 10, 12) == 1
    assert low_degree_norm(Setting("tpca", 9, 3, 1.0), 10, 0) == 1


def test_a_norm_past_the_float_range_keeps_its_logarithm():
    setting = Setting("tpca", 10, 2, 1.0)
    assert low_degree_norm(setting, 10**30, 40) == math.inf
    assert 2000 < log_low_degree_norm(setting, 10**30, 40) < 40 * math.log(1e30)


@pytest.mark.parametrize("d", [2, 7, 50, 10**6])
def test_moments_match_closed_forms(d):
    cube, sphere = (Setting("tpca", d, 2, 1, prior) for prior in ("cube", "sphere"))
    assert prior_moment(cube, 6) == pytest.approx((15 * d * d - 30 * d + 16) / d**5, rel=1e-12, abs=0)
    assert prior_moment(sphere, 6) == pytest.approx(15 / (d * (d + 2) * (d + 4)), rel=1e-12, abs=0)
    assert prior_moment(cube, 5) == prior_moment(sphere, 5) == 0


@pytest.mark.parametrize(
    ("setting", "degree", "message"),
    [
        (Setting("ngca", 4, 4, 1), 4, "needs its law"),
        (Setting("parity", 8, 3, 1, "sparse"), 4, "CCA"),
        (Setting("tpca", 4, 4, 1), 301, "from 0 to 300"),
        (Setting("tpca", 10**7, 4, 1), 4, "sphere"),
        (Setting("tpca", 4, 4, 1, None), 4, "prior=None"),
    ],
)
def test_refusals(setting, degree, message):
    with pytest.raises(InputError, match=message):
        low_degree_norm(setting, 10, degree)
