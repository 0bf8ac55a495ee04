"""Data that breaks an estimator's assumptions is refused with the evidence, and honest data is not."""

import collections

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_digits, load_linnerud

import protocols
import streamlb as sl

HIDDEN = sl.NGCA(d=6, k=4, snr=1.0, seed=1).stream(6000)[:]
SPIKED = sl.NGCA(d=6, k=2, snr=0.5, seed=1).stream(6000)[:]
VIEWS = sl.CCA(d=5, k=2, seed=1).stream(3000)[:]
LABELLED = sl.GLM(d=4, k=3, seed=1).stream(3000)[:]
PARITY = sl.Parity(d=6, k=2, seed=1).stream(200)[:]
NOISE = np.random.default_rng(1).normal(size=(1000, 4))
FIRST = np.eye(6)[0]


def with_column(samples, column, values):
    changed = samples.copy()
    changed[..., column] = values
    return changed


BROKEN = {
    "shifted": (sl.NGCASpectral(k=4), HIDDEN + 0.2 * FIRST, r"feature 0 has mean 0\.[12].*sl\.whiten"),
    "one column wider": (sl.MomentPower(k=4), HIDDEN * (1 + 0.12 * FIRST), "mostly feature 0.*--whiten"),
    "one column constant": (sl.ExhaustiveNGCA(k=4), HIDDEN * (1 - FIRST), "mostly feature 0.*spread 0 times"),
    "correlated": (sl.NGCASpectral(k=4), HIDDEN + 0.1 * np.roll(HIDDEN, 1, axis=1), "uncorrelated"),
    "all zero": (sl.NGCASpectral(k=4), 0 * HIDDEN, "0 in every sample"),
    "an outlier": (sl.MomentPower(k=4), np.r_[HIDDEN, [12 * FIRST]], "row 6000 is an outlier"),
    "twenty outliers": (sl.NGCASpectral(k=4), np.r_[[9 * FIRST] * 20, HIDDEN], "rows 0, 1, .* and 12 more"),
    "a fill value": (sl.ExhaustiveNGCA(k=4), np.r_[HIDDEN, [1e300 * FIRST]], "row 6000"),
    "two spikes": (sl.NGCASpectral(k=2), SPIKED * (1 + FIRST), "all directions but one"),
    "spike whitened away": (sl.NGCASpectral(k=2), sl.whiten(SPIKED), "do not whiten"),
    "scaled in the plane": (sl.NGCASpectral(k=2), 3 * sl.NGCA(d=2, k=2).stream(500)[:], "rescale"),
    "features shifted": (sl.MomentPower(k=3, labelled=True), LABELLED + np.eye(5)[1], "labelled=True"),
    "labels 1 and 2": (sl.MomentPower(k=3, labelled=True), LABELLED + np.eye(5)[4], "labels include 1, 2"),
    "a view shifted": (sl.CCASpectral(), VIEWS + np.array([[0], [0.3]]), "of view 1 has mean"),
    "a view's columns scaled": (sl.ExhaustiveCCA(), VIEWS * np.arange(1, 6), "of view 0"),
    "views correlated in pairs": (sl.CCASpectral(), VIEWS.reshape(-1, 4, 5), "two views at a time"),
    "skewed signs": (sl.CCABlockScan(), np.exp(VIEWS) - np.exp(0.5), "positive in [23].%.*median"),
    "bits as 1 and 2": (sl.ExhaustiveParity(), with_column(PARITY, 3, 1 + (PARITY[:, 3] > 0)), "3 is always positive"),
    "three values": (sl.GaussianElimination(), with_column(PARITY, 2, PARITY[:, 2].round()), "both 0 and negative"),
    "one class": (sl.ParityBlockScan(k=2), with_column(PARITY, 6, 1), "both classes"),
    "a scan of sorted rows": (sl.ParityBlockScan(k=2, block=3), PARITY[np.lexsort(PARITY.T > 0)], "random order"),
    "two batches": (sl.Oja(), np.r_[NOISE[:100] * [3, 1, 1, 1], NOISE[-100:] * [1, 2, 1, 1]], r"sl\.shuffled"),
    "one row at 7.5": (sl.NGCASpectral(k=4), np.r_[HIDDEN[:1500], [7.5 * FIRST]], "row 1500"),
    "whitened with an outlier": (sl.NGCASpectral(k=4), sl.whiten(np.r_[HIDDEN, [90 * FIRST]]), "row 6000"),
    "a row that outweighs": (sl.Oja(), np.r_[NOISE, [[40, 0, 0, 0]]], "row 1000"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "samples", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_assumption_is_refused_with_its_evidence(algorithm, samples, message):
    with pytest.raises(sl.InputError, match=message):
        algorithm.check_samples(samples)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*had not converged")
def test_no_spectral_estimate_is_misled_in_silence_by_a_fault_too_small_to_prove():
    algorithm, misled = sl.NGCASpectral(k=4, passes=200), 0
    for seed in range(12):
        problem = sl.NGCA(d=6, k=4, snr=1.0, seed=seed)
        honest = problem.stream(1500)[:]
        for samples in honest * (1 + 0.05 * FIRST), np.r_[honest, [6.3 * FIRST]]:
            if not problem.success(algorithm.run(samples, assume=True).estimate):
                misled += 1
                with pytest.raises((sl.InputError, sl.ConvergenceWarning), match="whiten"):
                    algorithm.run(samples)
    assert misled >= 3


def test_an_order_that_does_no_harm_is_allowed():
    digits = load_digits().data  # stored by writer
    for samples in digits, with_column(NOISE, 0, np.linspace(0, 9, 1000)):
        with pytest.raises(sl.InputError, match="random order"):
            sl.RandomOrder().check(sl.Source(samples))
        component = np.linalg.eigh(np.cov(samples.T)).eigenvectors[:, -1]
        assert (sl.Oja(passes=30).run(samples).estimate @ component) ** 2 > 0.99
    by_label = PARITY[PARITY[:, -1].argsort(kind="stable")]
    assert sl.Parity(d=6, k=2, seed=1).success(sl.ParityBlockScan(k=2, block=3).run(by_label).estimate)


def test_a_fixed_bit_is_refused_only_if_the_parity_may_hold_it():
    truth, scan = sl.Parity(d=6, k=2, seed=1).truth, sl.ParityBlockScan(k=2, block=3)
    assert np.array_equal(scan.run(with_column(PARITY, truth.argmin(), 1)).estimate, truth)
    with pytest.raises(sl.InputError, match="always positive"):
        scan.run(with_column(PARITY, truth.argmax(), 1))


def test_outliers_that_belong_to_the_signal_are_allowed():
    samples = np.random.default_rng(0).normal(size=(3000, 4))
    samples[:, 0] = np.r_[60, np.random.default_rng(1).standard_t(3, 2999)]
    white = sl.whiten(samples)[:]
    assert 0 in sl.NoOutliers(order=4).find(sl.Source(white)).rows
    assert sl.NGCASpectral(k=4).run(white).estimate[0] > 0.99


def test_fractional_shifts_at_an_even_length_are_seen_through_noise():
    rng = np.random.default_rng(0)
    spectrum, noise = np.r_[0, np.exp(6j * rng.random(5)), 0], 0.3 * rng.normal(size=(4000, 12))
    places = rng.uniform(0, 12, 4000)

    def shifted(places):
        return np.fft.irfft(spectrum * np.exp(2j * np.pi * np.outer(places, range(7)) / 12)) + noise

    sl.MRALikelihood(sigma=0.3).check_samples(shifted(places.round()))
    with pytest.raises(sl.InputError, match="average away"):
        sl.MRALikelihood(sigma=0.3).check_samples(shifted(places))


def test_run_and_the_relay_check_unless_told_to_assume():
    algorithm, shifted = sl.NGCASpectral(k=4), HIDDEN + 0.1
    for method in algorithm, protocols.StateRelay(algorithm=algorithm, machines=2):
        with pytest.raises(sl.InputError, match="has mean"):
            method.run(shifted)
        assert method.run(shifted, assume=True).estimate.shape == (6,)


@pytest.mark.parametrize("scale", [1e-250, 1.0, 1e250])
def test_the_verdict_does_not_depend_on_the_scale(scale):
    sl.NGCASpectral(k=4).check_samples(scale * HIDDEN)
    sl.Oja().check_samples(scale * (NOISE + 100))
    with pytest.raises(sl.InputError, match="mostly feature 0"):
        sl.NGCASpectral(k=4).check_samples(scale * HIDDEN * (1 + FIRST))


@pytest.mark.slow
def test_many_features_are_tested_along_fewer_directions():
    samples = np.random.default_rng(0).normal(size=(300, 600))
    sl.White().check(sl.Source(samples))
    with pytest.raises(sl.InputError, match="one variance"):
        sl.White().check(sl.Source(samples + 0.3 * samples[:, :1]))


def honest(seed, most_entries):
    """An estimator and samples that suit it, of any N and d, and with a signal of any strength."""
    rng = np.random.default_rng(seed)
    d = int(2 ** rng.uniform(0, 7))
    n, k = int((most_entries / d) ** rng.random()), int(rng.integers(2, 7))
    strength, prior = min(1.0, rng.uniform(0, 1.2)), str(rng.choice(["cube", "sphere"]))
    match seed % 8:
        case 0 | 1:
            limit = (sl.BoundedLaw if k % 2 else sl.MixtureLaw).limit(k)
            problem = sl.NGCA(d=d, k=k, snr=0.95 * strength * limit, prior=prior, seed=seed)
            return sl.MomentPower(k=k), problem.stream(n)[:]
        case 2:
            return sl.MomentPower(k=3, labelled=True), sl.GLM(d=d, k=3, seed=seed).stream(n)[:]
        case 3 | 4:
            problem = sl.CCA(d=d, k=k, snr=strength * sl.CCA.limit(k), prior=prior, seed=seed)
            return sl.CCASpectral() if seed % 8 == 3 else sl.CCABlockScan(), problem.stream(-(-n // k))[:]
        case 5:
            return sl.ExhaustiveParity(), sl.Parity(d=d, snr=strength, seed=seed).stream(n)[:]
        case 6:
            hidden = rng.laplace(size=n) / 2**0.5 if k % 2 else rng.uniform(-1, 1, n) * 3**0.5
            return sl.NGCASpectral(k=4), np.c_[hidden, rng.normal(size=(n, d - 1))]
    draws = [rng.normal, rng.exponential, rng.uniform, rng.poisson, rng.laplace][k - 2](size=(n, d))
    return sl.Oja(), 1e3 + draws * 10 ** rng.uniform(-1, 1, d)


def false_refusals(data_sets, most_entries):
    """How many of these honest data sets each requirement checked, and the errors that it raised."""
    checked, refused = collections.Counter(), collections.defaultdict(list)
    for seed in range(data_sets):
        algorithm, samples = honest(seed, most_entries)
        for requirement in algorithm.requires:
            checked[type(requirement).__name__] += 1
            try:
                requirement.check(sl.Source(samples))
            except sl.InputError as error:
                refused[type(requirement).__name__].append(f"seed {seed}, shape {samples.shape}: {error}")
    return checked, refused


@pytest.mark.slow
def test_honest_samples_are_not_refused():
    checked, refused = false_refusals(160, 20_000)
    assert len(checked) == 8
    assert not refused


@pytest.mark.slow
def test_whitened_views_give_the_canonical_correlation():
    exercise, body = load_linnerud(return_X_y=True)
    views = np.stack([exercise, body], axis=1)
    with pytest.raises(sl.InputError, match="whiten"):
        sl.CCASpectral().run(views - views.mean(axis=0))
    white = sl.whiten(views)
    a, b = white.direction(sl.CCASpectral().run(white).estimate)
    assert np.corrcoef(exercise @ a, body @ b)[0, 1] == pytest.approx(0.795608, abs=1e-5)


def test_whitening_recovers_a_direction_hidden_by_units_and_offsets():
    problem = sl.NGCA(d=6, k=4, snr=1.0, seed=1)
    mixing = np.random.default_rng(0).normal(size=(6, 6)) * [1e-9, 1, 1, 1e3, 1, 1e12]
    white = sl.whiten(HIDDEN @ mixing + [0, 1.7e9, 0, 0, -5, 0])
    np.testing.assert_allclose(white[:].T @ white[:] / 6000, np.eye(6), atol=1e-9)
    assert problem.overlap(mixing @ white.direction(sl.NGCASpectral(k=4).run(white).estimate)) > 0.95


def test_whitening_drops_what_does_not_vary_and_keeps_the_label():
    features = np.c_[NOISE, NOISE[:, 0] - NOISE[:, 1], np.full(1000, 0.1)]
    white, u = sl.whiten(np.c_[features, NOISE[:, 0] > 0], labelled=True), np.array([1.0, -2.0, 0.5, 3.0])
    assert np.array_equal(white[:][:, 4], NOISE[:, 0] > 0)
    np.testing.assert_allclose(np.cov(white[:][:, :4].T, bias=True), np.eye(4), atol=1e-12)
    np.testing.assert_allclose((features - features.mean(axis=0)) @ white.direction(u), white[:][:, :4] @ u, atol=1e-9)
    assert np.array_equal([white[i] for i in range(9)], white[:9])


@pytest.mark.parametrize(
    ("prepare", "message"),
    [
        (lambda: sl.whiten(NOISE[:4]), "more samples"),
        (lambda: sl.whiten(np.ones((9, 2))), "no feature varies"),
        (lambda: sl.whiten(np.ones((9, 2, 2, 2))), "give vectors"),
        (lambda: sl.whiten(VIEWS * [[1] * 5, [1, 1, 1, 0, 0]]), r"\[5, 3\] dimensions"),
        (lambda: sl.whiten(NOISE).direction(np.ones(3)), r"of shape \(4,\)"),
        (lambda: sl.shuffled(sl.TensorPCA(d=3, k=3).stream(5, matrix_free=True)), "matrix-free"),
        (lambda: sl.shuffled(np.r_[NOISE, [[np.nan] * 4]])[:], "row 1000 holds nan"),
    ],
)
def test_what_cannot_be_prepared_is_refused(prepare, message):
    with pytest.raises(sl.InputError, match=message):
        prepare()


def test_a_shuffle_is_one_seeded_permutation_whatever_holds_the_rows(monkeypatch):
    mixed = sl.shuffled(NOISE, seed=3)
    assert sorted(mixed.order) == list(range(1000))
    assert not np.array_equal(mixed.order, sl.shuffled(NOISE, seed=4).order)
    assert np.array_equal(mixed[:], NOISE[mixed.order])
    assert np.array_equal(sl.shuffled(NOISE.tolist(), seed=3)[:], mixed[:])
    monkeypatch.setattr("streamlb.model.data.prepared._MOST_COPIED", 0)
    assert np.array_equal(sl.shuffled(NOISE.tolist(), seed=3)[10:30], mixed[10:30])


def test_a_wide_law_has_its_finite_chi_square():
    assert sl.ScipyLaw(distribution=stats.norm(scale=1.4)).chi2 == pytest.approx((1.96 * 0.04) ** -0.5 - 1)


def test_a_rounded_constant_is_not_taken_for_the_signal():
    with pytest.raises(sl.InputError, match="give k=2"):
        sl.NGCA(d=4, law=stats.laplace(scale=0.7071))


def test_draws_must_follow_the_density():
    class Slip(sl.NonGaussianLaw):
        support = (-(3**0.5), 3**0.5)

        def draw(self, rng, n):
            return rng.uniform(-1, 1, n)

        def density(self, z):
            return (np.abs(z) <= 3**0.5) / 12**0.5

    with pytest.raises(sl.InputError, match="does not follow its density"):
        sl.NGCA(d=4, law=Slip()).stream(10)
