"""The sharp, split and two-level floors, and the functions that take the best of all floors."""

import copy
import itertools
import json
import math
import pickle

import numpy as np
import pytest
from scipy import optimize, special, stats
from scipy.special import entr, logsumexp, ndtr, ndtri, rel_entr

import streamlb as sl
from streamlb import theory
from streamlb.theory import Setting
from streamlb.theory.cuts import HEIGHTS, Part, cuts_at, log_gamma
from streamlb.theory.product import levels
from tests.theory.exact import box_protocol, half_space_protocol, signals

METHODS = ("transport", "sharp", "split", "two-level")


def constant(u, z):
    return math.exp(log_gamma((Part(u),), z))


def cut_mass(u, z, low):
    """The integral of min(L, M)·φ from `low` upwards."""
    corner = np.maximum(low, z + u)
    return ndtr(u - low) - ndtr(u - corner) + math.exp(u * u / 2 + u * z) * ndtr(-corner)


def quadrature(u, z):
    """The values of f at the nodes of a Gaussian rule, and their probabilities."""
    nodes, weights = np.polynomial.legendre.leggauss(60)
    half = (z + u + 9) / 2
    x = np.append((nodes + 1) * half - 9, z + u)
    null = np.append(weights * half * stats.norm.pdf(x[:-1]), ndtr(-z - u))
    return np.exp(u * x) / (null @ np.exp(u * x)), null


def worst_tilt(z, u_a, u_b=None, ratio=1.0):
    """The largest ψ(r)/cost among the laws that have the least cost for their r, each written out in full."""
    (f_a, null_a), (f_b, null_b) = quadrature(u_a, z), quadrature(u_b, z + 0.5) if u_b else (np.ones(1), np.ones(1))
    price_a, price_b = u_a**2, (u_b or 1) ** 2 / ratio
    f, worst = np.outer(f_a, f_b), 0.0
    upwards = np.geomspace(0.1 * price_a / f.max(), max(100 * u_a, 30 * price_b if u_b else 0), 500)
    for tilt in *upwards, *-np.geomspace(0.01 * price_a, 5 * u_a, 40):
        scale = logsumexp(tilt * f / price_b, b=null_b, axis=1)
        given_a = null_b * np.exp(tilt * f / price_b - scale[:, None])
        law_a = null_a * np.exp((scale - scale.max()) * price_b / price_a)
        law_a /= law_a.sum()
        cost = price_a * rel_entr(law_a, null_a).sum() + price_b * law_a @ rel_entr(given_a, null_b).sum(axis=1)
        r = law_a @ (given_a * f).sum(axis=1)
        if cost > 1e-12 * price_b:  # a smaller cost is lost in the rounding of these sums
            worst = max(worst, (r - 1 - math.log(r)) / cost)
    return worst


@pytest.mark.parametrize("u", [0.02, 0.3, 1.0, 2.5])
def test_the_constant_lies_above_its_worst_case_and_near_it(u):
    for z in 0, 2, 5:
        worst = worst_tilt(z, u)
        assert worst <= constant(u, z) <= (1.1 if z >= 2 else 2) * worst
        assert math.exp(-cuts_at(u, np.array(z)).loss) == pytest.approx(cut_mass(u, z, -np.inf), rel=1e-12)


@pytest.mark.parametrize(
    ("u_a", "u_b", "ratio"),
    [(0.3, 0.95, 1 / 31), (0.02, 1.0, 1e-4), (0.8, 0.4, 0.4), (0.5, 2.0, 0.01), (0.05, 0.1, 0.2)],
)
def test_so_does_the_constant_of_two_parts(u_a, u_b, ratio):
    for z in 1, 4:
        worst = worst_tilt(z, u_a, u_b, ratio)
        assert worst <= math.exp(log_gamma((Part(u_a), Part(u_b, ratio, 0.5)), z)) <= (1.1 if z > 1 else 1.5) * worst


@pytest.mark.parametrize(("d", "estimate"), [(64, 1.61e4), (256, 1.20e6), (1024, 8.22e7), (16_384, 3.58e11)])
def test_the_two_level_floor_matches_its_estimate_by_quadrature(d, estimate):
    cost = theory.least_cost(Setting("tpca", d, 4, 1))
    assert cost.name == "two-level"
    assert cost == pytest.approx(estimate, rel=0.015)
    assert cost < d**3 / 12


@pytest.mark.parametrize(
    ("prior", "d", "k"),
    [("cube", 6, 3), ("cube", 5, 4), ("cube", 5, 5), ("cube", 4, 6), ("sphere", 2, 4), ("sphere", 2, 5)],
)
def test_the_levels_are_eigenspaces_on_which_every_truth_has_one_length(prior, d, k):
    setting = Setting("tpca", d, k, 1, prior)
    tensors, centre = signals(setting)
    kappas, functions = np.linalg.eigh((tensors - centre) @ (tensors - centre).T / len(tensors))
    lengths = len(tensors) * kappas * functions**2  # each truth's squared coordinates
    for level in levels(setting):
        inside = np.isclose(kappas, math.exp(level.log_kappa), rtol=1e-9, atol=0)
        assert lengths[:, inside].sum(axis=1) == pytest.approx(level.share)
    assert sum(level.share for level in levels(setting)) == pytest.approx(kappas.sum())


def test_the_levels_on_the_sphere_against_gegenbauer_polynomials():
    d, k = 7, 6
    t, weights = special.roots_gegenbauer(8, d / 2 - 1)
    zonal = [special.eval_gegenbauer(j, d / 2 - 1, t) / special.eval_gegenbauer(j, d / 2 - 1, 1) for j in (2, 4, 6)]
    kappas = [np.average(t**k * values, weights=weights) for values in zonal]
    shares = [kappa / np.average(values**2, weights=weights) for kappa, values in zip(kappas, zonal, strict=True)]
    assert np.array(levels(Setting("tpca", d, k, 1, "sphere"))) == pytest.approx(np.c_[np.log(kappas), shares])


@pytest.mark.parametrize(("d", "k", "snr"), [(4, 3, 0.05), (4, 3, 1.0), (6, 4, 0.3), (6, 4, 1.5)])
def test_one_bit_of_any_half_space_obeys_the_two_level_divergence(d, k, snr):
    """The proof's bound on the divergence, with the bit's exact entropy, and with cuts too high to matter."""
    setting, rng, shares = Setting("tpca", d, k, snr), np.random.default_rng(4), []
    tensors, centre = signals(setting)
    a, b = levels(setting)
    parts = Part(snr * a.share**0.5), Part(snr * b.share**0.5, math.exp(b.log_kappa - a.log_kappa), 0.5)
    rate = math.exp(log_gamma(parts, 4.0) + a.log_kappa) * snr**2
    strongest = np.linalg.svd(tensors - centre, full_matrices=False)[2][0]
    for aim, level in itertools.product([strongest, tensors[0] - centre, rng.normal(size=d**k)], [0, 1, 2]):
        shifts = snr * (tensors - centre) @ aim / np.linalg.norm(aim)
        null, laws = ndtr([[level], [-level]]), ndtr([level - shifts, shifts - level])
        shares.append(rel_entr(null, laws).sum(axis=0).mean() / (rate * entr(null).sum()))
    assert (0.25 if snr < 1 else 0) < max(shares) < 1


@pytest.mark.parametrize("setting", [Setting("tpca", 40, 4, 1), Setting("tpca", 300, 3, 0.2, "sphere")], ids=repr)
def test_the_cuts_that_are_skipped_could_not_have_won(setting):
    (a, b), p0, snr = levels(setting), theory.guess_probability(setting), setting.snr
    parts = Part(snr * a.share**0.5), Part(snr * b.share**0.5, math.exp(b.log_kappa - a.log_kappa), 0.5)

    def floor(n, z):
        p1 = max(p0, 1 - 0.5 / math.prod(cut_mass(part.shift, z + part.lift, -np.inf) for part in parts) ** n)
        needed = rel_entr([p0, 1 - p0], [p1, 1 - p1]).sum()
        return needed / (math.exp(log_gamma(parts, z) + a.log_kappa) * math.log(2) * snr**2)

    for n in 3, 1000:
        best = max(floor(n, z) for z in HEIGHTS)
        assert theory.least_product(setting, n, method="two-level") == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize(
    ("setting", "n", "rho", "expected"),
    [
        (Setting("tpca", 64, 4, 1), 8367, 0.5, (253, 3351, 0, 1.45e4)),
        (Setting("tpca", 256, 4, 1), 150, 0.5, (4.78e4, 4.20e5, 2.15e6, 1.28e6)),
        (Setting("tpca", 1024, 4, 1), 600, 0.5, (2.01e6, 2.08e7, 4.25e8, 8.53e7)),
        (Setting("tpca", 4096, 4, 1), 3000, 0.5, (8.35e7, 1.01e9, 4.86e10, 5.57e9)),
        (Setting("atpca", 8, 4, 1, "sparse"), 120, 1, (149, 1270, None, None)),
        (Setting("atpca", 8, 4, 0.1, "sparse"), 1e4, 1, (2.71e5, 3.75e5, None, None)),
    ],
)
def test_reference_values(setting, n, rho, expected):
    floors = [theory.least_product(setting, n, rho=rho, method=method) for method in METHODS]
    assert floors == [value and pytest.approx(value, rel=0.01) for value in expected]
    best = theory.least_product(setting, n, rho=rho)
    assert (best, best.name) == max(zip(floors, METHODS, strict=True), key=lambda pair: pair[0] or 0)


@pytest.mark.parametrize(("u", "z"), [(0.02, 3), (0.3, 3), (1.0, 2), (1.0, 4)])
def test_a_rare_alarm_nearly_attains_the_sharp_divergence(u, z):
    """One bit says whether one of C entries passes a level. The factor κ = 1/C is on both sides, and cancels."""
    levels = np.linspace(-3, z + u + 2, 200)
    null = np.stack([ndtr(-levels), ndtr(levels)])
    alarm = cut_mass(u, z, levels) / cut_mass(u, z, -np.inf)
    divergence = rel_entr(null, np.stack([alarm, 1 - alarm])).sum(axis=0)
    assert 0.6 < (divergence / (constant(u, z) * u * u * entr(null).sum(axis=0))).max() < 1


@pytest.mark.parametrize("method", METHODS[:3])
def test_one_sign_bit_costs_a_known_multiple_of_each_floor(method):
    """At d = k = 2 the two truths differ in the sign of the off-diagonal entries, and one bit keeps their sum's sign.

    As λ falls, kl(p₀, p) tends to λ²/(2π), and the bit is allowed ln 2·λ²/2.
    """
    snr = 1e-4
    floor = theory.least_product(Setting("tpca", 2, 2, snr), n=1, p=ndtr(snr / math.sqrt(2)), rho=1, method=method)
    assert floor == pytest.approx(1 / (math.pi * math.log(2)), rel=0.04)


def best_success(laws, tensors):
    """The success of the best exact guess from the transcript. Truths that differ only in sign count as one."""
    same = np.abs(tensors @ tensors.T) > 1 - 1e-9
    return (laws @ same).max(axis=1).sum() / len(tensors)


def assert_allowed(setting, n, passes, p):
    for method in METHODS:
        assert (theory.least_product(setting, n, p, rho=1, method=method) or 0) <= n * passes
    assert p <= theory.success_bound(setting, n, passes, 1, rho=1).product


@pytest.mark.parametrize("snr", [0.02, 0.3, 1.0, 2.5])
def test_exact_protocols_obey_every_floor(snr):
    """Each step writes one bit and may read all the earlier ones, which the proofs allow."""
    rng = np.random.default_rng(3)
    symmetric = [Setting("tpca", d, k, snr) for d, k in [(2, 2), (4, 2), (3, 3), (4, 4), (3, 5)]]
    for setting in *symmetric, Setting("atpca", 2, 3, snr):
        tensors, centre = signals(setting)
        for n in 1, 6:
            laws = half_space_protocol(snr * np.vstack([centre, tensors]), n, rng)
            assert_allowed(setting, n, 1, best_success(laws[:, 1:], tensors))
    for setting, (n, passes) in itertools.product(
        [Setting("atpca", 2, 2, snr, "sparse"), Setting("tpca", 2, 2, snr)], [(1, 3), (2, 3)]
    ):
        tensors, _ = signals(setting)
        assert_allowed(setting, n, passes, best_success(box_protocol(snr * tensors, n, passes, rng), tensors))


def test_the_split_floor_allows_for_what_the_repeated_entries_show():
    """At d = k = 3 these entries show each coordinate's sign, and reading only them costs no bit."""
    setting, n = Setting("tpca", 3, 3, 0.3), 130
    shift = 0.3 * math.sqrt(n * 7 / 27)  # each coordinate is the odd one out in 7 of the 27 entries
    exact = ndtr(shift) ** 3 + ndtr(-shift) ** 3
    bound = theory.success_bound(setting, n, 1, 0, rho=1, method="split").product
    assert exact < bound == pytest.approx(ndtr(ndtri(1 / 4) + math.sqrt(3) * shift), rel=1e-9)


@pytest.mark.parametrize(("d", "k"), [(5, 2), (3, 3), (6, 3), (4, 4), (6, 4), (5, 5)])
def test_the_split_floor_from_the_prior_written_out(d, k):
    setting, n, p = Setting("tpca", d, k, 0.3), 3, 0.9
    tensors, centre = signals(setting)
    distinct = np.array([len(set(index)) == k for index in itertools.product(range(d), repeat=k)])
    kappa = np.linalg.norm(tensors[:, distinct], 2) ** 2 / len(tensors)
    lengths = 0.3 * np.linalg.norm((tensors - centre)[:, ~distinct], axis=1)
    assert np.ptp(lengths) < 1e-12 > np.abs(centre[distinct]).max()
    p0, product = 2.0 ** (1 - d), theory.least_product(setting, n, p, rho=1, method="split")

    def success(z):
        nats = constant(0.3, z) * math.log(2) * 0.3**2 * kappa * product
        p1 = optimize.brentq(lambda q: rel_entr([p0, 1 - p0], [q, 1 - q]).sum() - nats, p0, 1 - 1e-15)
        return 1 - cut_mass(0.3, z, -np.inf) ** n * ndtr(-ndtri(p1) - lengths[0] * math.sqrt(n))

    assert min(map(success, HEIGHTS[HEIGHTS < 5])) == pytest.approx(p, rel=1e-8)


@pytest.mark.parametrize(
    "problem",
    [sl.AsymmetricTensorPCA(d=64, k=4), Setting("tpca", 64, 4, 1, "sparse")],
    ids=repr,
)
@pytest.mark.parametrize("method", ["split", "two-level"])
def test_a_floor_that_divides_the_signal_needs_a_dense_symmetric_tensor(problem, method):
    assert theory.least_product(problem, 10, method=method) is None
    assert theory.success_bound(problem, 10, 1, 8, method=method).product is None
    assert theory.least_product(problem, 10).name != method


def test_no_floor_where_none_is_proved():
    class Easier(sl.TensorPCA):
        def success(self, estimate):
            return True

    for problem in Easier(d=64, k=4), Setting("tpca", 64, 4, 1, None), object():
        assert theory.least_product(problem, 10) is theory.least_pass_bits(problem, 10) is None
        assert theory.least_cost(problem) is None
    for problem in sl.CCA(d=16, k=2), sl.NGCA(d=32, k=4), sl.Parity(d=16, k=2, snr=0.5):
        assert theory.least_product(problem, 10, method="sharp") is None
        assert theory.least_cost(problem) == math.ceil(theory.least_samples(problem)) * theory.least_bits(problem)
    with pytest.raises(sl.InputError, match="'split'"):
        theory.least_product(Setting("tpca", 64, 4, 1), 10, method="B")


def test_the_success_bound_names_its_floor_and_inverts_it():
    setting = Setting("tpca", 1024, 4, 1)
    for n, passes, name in (100, 10**9, "samples"), (600, 600, "split"), (10**4, 1, "two-level"), (10**6, 10**9, None):
        bound = theory.success_bound(setting, n, passes, 1000)
        assert bound.name == name
        if name in METHODS:
            assert theory.least_product(setting, n, bound.value) == pytest.approx(n * passes * 1000, rel=1e-8)
    assert theory.success_bound(setting, 10**6, 1, 10).name == "counting"


@pytest.mark.parametrize(
    ("setting", "rho"), [(Setting("tpca", 32, 4, 1), 0.5), (Setting("atpca", 6, 4, 1, "sparse"), 1)]
)
def test_the_least_cost_is_the_least_over_every_n(setting, rho):
    floors = {n: theory.least_pass_bits(setting, n, rho=rho) for n in range(1, 250)}
    assert all(floors[n] >= floors[n + 1] for n in range(1, 249))
    assert [n for n in floors if floors[n] == math.inf] == list(
        range(1, math.ceil(theory.least_samples(setting, rho=rho)))
    )
    assert floors[249] == theory.least_bits(setting, rho=rho)  # from here on the cost only rises
    cost, n = min((n * floor, n) for n, floor in floors.items())
    least = theory.least_cost(setting, rho=rho)
    assert (least, least.n, least.name) == (pytest.approx(cost), n, floors[n].name)


def test_a_whole_n_that_meets_its_floor_exactly_is_allowed():
    # Noiseless parity on one of 2^j coordinates: j labels are the floor for certain success.
    for j in range(1, 40):
        setting = Setting("parity", 2**j, 1, 1.0, "sparse")
        assert theory.least_pass_bits(setting, j, p=1) == pytest.approx(j)
        assert theory.least_cost(setting, p=1).n == j


@pytest.mark.parametrize("snr", [0, 1e-30, 0.01, 6.0, 50.0, 1e100])
def test_extreme_settings_give_ordered_numbers(snr):
    for (family, d, k), p in itertools.product(
        [("tpca", 4, 4), ("tpca", 10**4, 64), ("atpca", 30, 3)], [1e-30, 0.9, 1]
    ):
        setting = Setting(family, d, k, snr)
        cost = theory.least_cost(setting, p)
        for n in 1, 1e6, 1e100:
            assert 0 <= cost <= n * theory.least_pass_bits(setting, n, p) * (1 + 1e-9)


def test_a_floor_is_an_ordinary_number():
    floor = theory.least_product(Setting("tpca", 256, 4, 1), 150)
    assert json.loads(json.dumps(floor)) == float(repr(floor)) == np.array([floor])[0] == floor
    for twin in pickle.loads(pickle.dumps(floor)), copy.deepcopy(floor):
        assert (twin, twin.name, twin.n) == (floor, "split", 150)
