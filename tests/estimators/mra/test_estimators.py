"""The estimators, against the likelihood written out in real space and against the Cramér-Rao value."""

import numpy as np
import pytest

import protocols
import streamlb as sl
from streamlb.model import context
from streamlb.theory.mra import cramer_rao
from tests.mixture import Mixture

MAXIMISERS = [sl.MRAEM, sl.MRAQuasiNewton, sl.MRALikelihood, sl.ModifiedMLE]
ESTIMATORS = [*MAXIMISERS, sl.MRAInvariants, sl.AlignAndAverage]
GAUSS = np.random.default_rng(0).standard_normal(41)
BOX = np.repeat([0.0, 1.0, 0.0], [4, 21, 16])


# Most lengths here are odd and at least 9, so that no two extents of a state coincide and one compilation serves.


def make(kind, sigma, **options):
    options = {"passes": 20} | options if kind in MAXIMISERS else options
    return kind(**options) if kind is sl.AlignAndAverage else kind(sigma=sigma, **options)


def rms_error(algorithm, signal, sigma, n, runs):
    problems = [sl.MRA(signal=signal, sigma=sigma, seed=seed) for seed in range(runs)]
    errors = [each.distance(algorithm.run(each.stream(n)[:], seed=each.seed).estimate) for each in problems]
    return np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize("kind", [*ESTIMATORS, sl.FourierSupport])
def test_conforms_compiles_and_replays(kind):
    samples = sl.MRA(signal=sl.random_signal(9), sigma=0.2).stream(60)[:]
    algorithm = make(kind, 0.2, passes=4 if kind in MAXIMISERS else 1)
    with context.trial():
        assert sl.check(algorithm, samples).passed
        run, slow = (algorithm.run(samples, engine=engine) for engine in ("numba", "python"))
        relayed = protocols.StateRelay(algorithm=algorithm, machines=3).run(samples)
    assert relayed.last_message == run.state
    assert np.array_equal(relayed.estimate, run.estimate)
    np.testing.assert_allclose(slow.estimate, run.estimate, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "d", "nodes"),
    [*((kind, 9, nodes) for kind in MAXIMISERS for nodes in (120, None)), (sl.ModifiedMLE, 8, None)],
)
def test_finds_the_maximum_of_the_likelihood(kind, d, nodes):
    problem = sl.MRA(signal=sl.random_signal(d) + 2, sigma=0.3, shifts="continuous" if nodes else "discrete")
    samples = problem.stream(500)[:]
    best = Mixture(d, nodes).maximum(problem.truth, samples, 0.3)
    estimate = kind(sigma=0.3, shifts=problem.shifts).run(samples).estimate
    assert sl.orbit_distance(best, estimate, problem.shifts) < problem.distance(best) / 20


def test_an_em_pass_is_the_textbook_step():
    samples = sl.MRA(signal=sl.random_signal(9), sigma=0.5, shifts="discrete").stream(300)[:]
    with pytest.warns(sl.ConvergenceWarning):
        before, after = (sl.MRAEM(sigma=0.5, shifts="discrete", passes=t, bits=50).run(samples) for t in (2, 3))
    step = 0.25 * Mixture(9).scores(before.estimate, samples, 0.5).mean(axis=0)
    np.testing.assert_allclose(after.estimate, before.estimate + step, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize(("sigma", "n", "runs"), [(0.5, 1000, 50), (1, 3000, 50), (2, 40_000, 50)])
def test_the_modified_mle_is_within_a_fifth_of_cramer_rao(sigma, n, runs):
    signal = sl.hard_pair(9, 2)[0]
    error = rms_error(sl.ModifiedMLE(sigma=sigma, passes=12, shifts="continuous"), signal, sigma, n, runs)
    assert 0.8 < error * np.sqrt(n) / cramer_rao(signal, sigma, mean=True) < 1.2


def test_the_modified_mle_beats_the_plain_one_on_a_sparse_spectrum():
    signal = sl.hard_pair(21, 2)[0]
    modified, plain = (rms_error(kind(sigma=1), signal, 1, 6000, 2) for kind in (sl.ModifiedMLE, sl.MRALikelihood))
    assert 3 * modified < plain


@pytest.mark.slow
def test_a_split_sample_fits_on_its_second_half():
    samples = sl.MRA(signal=sl.hard_pair(9, 2)[0], sigma=0.5).stream(4001)[:]
    split = sl.ModifiedMLE(sigma=0.5, split=True).run(samples).estimate
    half = sl.ModifiedMLE(sigma=0.5).run(samples[2000:]).estimate
    assert sl.orbit_distance(split - split.mean(), half - half.mean()) < 1e-3


@pytest.mark.slow
def test_only_align_and_average_fails_to_improve_with_n():
    problem = sl.MRA(signal=GAUSS, sigma=3, shifts="discrete")
    samples = problem.stream(64_000)[:]

    def errors(algorithm):
        return np.array([problem.relative_error(algorithm.run(samples[:n]).estimate) for n in (4000, 64_000)])

    for template in (None, GAUSS):
        few, many = errors(sl.AlignAndAverage(shifts="discrete", template=template))
        assert many > max(0.9 * few, 0.35)
    for kind in (sl.MRALikelihood, sl.MRAQuasiNewton, sl.MRAInvariants):
        with context.trial():
            few, many = errors(kind(sigma=3, shifts="discrete"))
        assert many < min(few / 2.5, 0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal", "sigma", "n", "options", "most"),
    [
        (sl.hard_pair(13, 2)[0], 1, 20_000, {"support": (1, 2)}, 4),
        (sl.hard_pair(13, 3)[0], 1, 60_000, {"support": (2, 3)}, 12),
        (GAUSS, 1, 10_000, {"shifts": "discrete"}, 5),
        (GAUSS, 3, 10_000, {"shifts": "discrete"}, 10),
        (BOX, 1, 10_000, {"shifts": "discrete"}, 10),
        (BOX, 2, 10_000, {"shifts": "discrete"}, 40),
    ],
)
def test_scoring_converges_in_few_passes(signal, sigma, n, options, most):
    algorithm = sl.MRALikelihood(sigma=sigma, **options)
    problem = sl.MRA(signal=signal, sigma=sigma, shifts=options.get("shifts", "continuous"))
    run = algorithm.run(problem.stream(n))
    assert run.report["converged"]
    assert run.report["passes_used"] <= most
    assert problem.distance(run.estimate) < 2.5 * cramer_rao(signal, sigma, problem.shifts, draws=1) / np.sqrt(n)


@pytest.mark.slow
def test_a_guess_that_falls_on_a_saddle_is_not_taken_for_the_maximum():
    """Samples that come with their mirror images make the likelihood even in the phase, so its minimum is known."""

    class Unlucky(sl.MRALikelihood):
        def first_point(self, state, step):
            return (np.abs(super().first_point(state, step).view(complex)) * [1, 1j]).view(float)

    problem = sl.MRA(signal=sl.hard_pair(13, 3)[0], sigma=0.5)
    half = problem.stream(1000)[:]
    run = Unlucky(sigma=0.5, support=(2, 3)).run(np.vstack([half, half[:, ::-1]]))
    assert problem.distance(run.estimate) < 0.1


@pytest.mark.parametrize("kind", MAXIMISERS)
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_a_run_can_be_fed_by_hand(kind):
    algorithm, samples = kind(sigma=0.3, passes=2), sl.MRA(signal=sl.random_signal(9), sigma=0.3).stream(50)[:]
    live = algorithm.start(9, n=50, engine="python")
    live.feed(np.vstack([samples, samples]))
    assert live.finish().state == algorithm.run(samples, engine="python").state


def test_a_first_point_under_the_name_start_is_refused():
    class Warm(sl.MRAEM):
        def start(self, state, step):
            return np.ones(state.point.size)

    with pytest.raises(sl.InputError, match="first_point"):
        Warm(sigma=1)


@pytest.mark.parametrize("kind", MAXIMISERS)
def test_a_run_that_has_not_converged_says_so(kind):
    with pytest.warns(sl.ConvergenceWarning, match="3 passes"):
        run = kind(sigma=2, shifts="discrete", passes=3).run(sl.MRA(signal=BOX, sigma=2).stream(3000))
    assert not run.report["converged"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(("d", "shifts"), [(9, "continuous"), (9, "discrete")])
@pytest.mark.parametrize("sigma", [1e-4, 1e-200])
def test_very_low_noise_does_not_overflow(kind, d, shifts, sigma):
    problem = sl.MRA(signal=sl.random_signal(d), sigma=sigma, shifts=shifts)
    assert problem.distance(make(kind, sigma, shifts=shifts).run(problem.stream(50)).estimate) < 3e-4


@pytest.mark.slow
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_ordinary_uses(kind):
    signal = np.array([20.0, 90, 200, 60, 30, 120, 40, 10, 70])
    samples = np.rint(sl.MRA(signal=signal, sigma=4, shifts="discrete").stream(200)[:])

    def error(data, scale=1.0, offset=0.0, **options):
        estimate = make(kind, 4 * scale, shifts="discrete", **options).run(data).estimate
        return sl.orbit_distance(signal, (estimate - offset) / scale, "discrete")

    plain = error(samples)
    assert plain < 1.7
    for form in (np.asfortranarray(samples), samples.astype(np.uint8), samples.astype(">f4"), samples.tolist()):
        assert error(form) == plain
    for scale, offset in ((1e-9, 0), (1e9, 0), (1e-150, 0), (1e150, 0), (1, 1e9)):
        assert error(samples * scale + offset, scale, offset) == pytest.approx(plain, rel=0.05)
    assert error(samples, bits=52) == pytest.approx(plain, rel=0.05)
    assert not make(kind, 1).run(np.zeros((20, 9))).estimate.any()
    with pytest.warns(sl.StreamlbWarning, match="rounding|converged|phases"):
        assert np.isfinite(error(samples, bits=2))
    with pytest.warns(sl.StreamlbWarning, match="X.T"):
        assert error(samples[:1]) < 20


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*ESTIMATORS, sl.FourierSupport])
def test_bad_input_is_refused(kind):
    for samples, message in [
        (np.ones((9, 4)), "d=4 is even.*discrete"),
        (np.ones((20, 9), complex), "complex"),
        (np.ones((9, 1)), "length 2 to 4096"),
        (np.ones((3, 5001)), "X.T"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            make(kind, 1, shifts="continuous").run(samples)
    for sigma in (0, -1) if kind is not sl.AlignAndAverage else ():
        with pytest.raises(sl.InputError, match="sigma=.*above 0"):
            kind(sigma=sigma)


def test_the_state_is_linear_or_quadratic_in_d_as_stated():
    def growth(kind):
        small, large = (make(kind, 1).describe(d, 1000).s for d in (501, 1001))
        return round(np.log2(large / small))

    assert [growth(kind) for kind in [*ESTIMATORS, sl.FourierSupport]] == [1, 1, 2, 2, 2, 1, 1]
    with pytest.raises(sl.InputError, match="MRAQuasiNewton"):
        sl.MRALikelihood(sigma=1).describe(2001, 1000)


@pytest.mark.slow
def test_a_long_signal():
    problem = sl.MRA(signal=sl.random_signal(1001), sigma=0.003, shifts="discrete")
    with pytest.warns(sl.StreamlbWarning, match="X.T"):
        run = sl.MRAQuasiNewton(sigma=0.003, shifts="discrete").run(problem.stream(40)[:])
    assert problem.distance(run.estimate) == pytest.approx(0.003 * np.sqrt(1001 / 40), rel=0.1)
