"""What the estimators do, with no option but σ, on arrays as users make them."""

from itertools import product

import numpy as np
import pytest

import streamlb as sl

KINDS = [sl.MRAEM, sl.MRAQuasiNewton, sl.MRALikelihood, sl.ModifiedMLE, sl.MRAInvariants, sl.AlignAndAverage]
PLACES = np.arange(21)
SIGNALS = {
    "window": np.where((PLACES > 5) & (PLACES < 12), 1.0, 0.0),
    "smooth": np.exp(2 * np.cos(2 * np.pi * PLACES / 21 - 1)) / 2,
    "even length": np.array([0.0, 1, 3, 1, 0, 0, 2, 0, 0, 1]),
}


def make(kind, sigma):
    return kind() if kind is sl.AlignAndAverage else kind(sigma=sigma)


def rolled(signal, sigma, n, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([np.roll(signal, k) for k in rng.integers(len(signal), size=n)]) + rng.normal(
        0, sigma, (n, len(signal))
    )


def error(signal, estimate):
    return min(np.linalg.norm(np.roll(estimate, k) - signal) for k in range(len(signal)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"),
    [*product(KINDS, ["window", "smooth"]), *product([sl.ModifiedMLE, sl.MRAInvariants], ["even length"])],
)
def test_whole_shifts_are_recovered_on_their_grid(kind, name):
    for seed in range(2):
        estimate = make(kind, 0.1).run(rolled(SIGNALS[name], 0.1, 1500, seed), seed=seed).estimate
        assert error(SIGNALS[name], estimate) < 0.04


def test_realignment_says_whether_it_has_converged():
    assert sl.AlignAndAverage(passes=6).run(rolled(SIGNALS["window"], 0.1, 300)).report["converged"]
    with pytest.warns(sl.ConvergenceWarning, match="still turned"):
        sl.AlignAndAverage(passes=2).run(rolled(SIGNALS["window"], 1, 300))


def test_a_wave_that_repeats_between_places_is_recovered_on_the_grid():
    wave = np.cos(4 * np.pi * PLACES / 21 + 0.4)
    for seed in range(3):
        assert error(wave, sl.ModifiedMLE(sigma=0.1).run(rolled(wave, 0.1, 1000), seed=seed).estimate) < 0.02


@pytest.mark.parametrize("kind", [*KINDS, sl.FourierSupport])
@pytest.mark.parametrize("sigma", [0.05, 1e-250])
def test_a_tiny_first_row_overflows_nothing(kind, sigma):
    signal = 3 * sl.random_signal(21)
    samples = rolled(signal, sigma, 1000)
    samples[0] *= 1e-200
    estimate = make(kind, sigma).run(samples).estimate
    assert estimate == tuple(range(1, 11)) if kind is sl.FourierSupport else error(signal, estimate) < 0.04


@pytest.mark.parametrize("shifts", ["auto", "discrete"])
def test_weak_frequencies_tie_a_windows_phases(shifts):
    window = np.repeat([0.0, 1.0, 0.0], [4, 21, 16])
    runs = [sl.MRAInvariants(sigma=1, shifts=shifts).run(rolled(window, 1, 10_000, seed)) for seed in range(5)]
    assert all(run.report["identified"] for run in runs)
    assert np.median([error(window, run.estimate) for run in runs]) < 0.15 * np.linalg.norm(window)


@pytest.mark.parametrize("kind", [sl.MRALikelihood, sl.MRAInvariants, sl.FourierSupport])
@pytest.mark.parametrize("sigma", [0.25, 0.36])
def test_a_wrong_noise_level_is_refused(kind, sigma):
    stream = sl.MRA(signal=sl.random_signal(7), sigma=0.3).stream(50_000)
    centred = stream[:] - stream[:].mean(axis=1, keepdims=True)
    for samples, message in [
        (stream, "has sigma=0.3"),
        (stream[:], r"means gives 0\.(29|3)"),
        (centred, r"about 0\.(29|3)"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            kind(sigma=sigma).run(samples)
    kind(sigma=0.3).check_samples(sl.Source(centred))


@pytest.mark.parametrize("kind", [sl.MRALikelihood, sl.MRAInvariants, sl.AlignAndAverage])
def test_fractions_of_a_place_are_refused_where_only_whole_ones_are_fitted(kind):
    rng = np.random.default_rng(0)
    for d, options, remedy in [(20, {}, "odd length"), (21, {"shifts": "discrete"}, "leave out")]:
        angles = 2 * np.pi * (np.arange(d) / d + rng.random((500, 1)))
        samples = np.exp(2 * np.cos(angles)) + rng.normal(0, 0.1, (500, d))
        given = {"sigma": 0.1} if kind is sl.MRALikelihood else {}
        with pytest.raises(sl.InputError, match=f"fractions of a place.*{remedy}"):
            kind(**options, **given).run(samples)
