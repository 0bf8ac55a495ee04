"""The estimate so far, of a run that is fed by hand, is as good as the samples that it has had."""

import numpy as np
import pytest

import streamlb as sl

pytestmark = pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")  # the runs are cut short

SHIFTED = sl.MRA(signal=sl.hard_pair(9, bandwidth=2)[0], sigma=0.2, seed=0).stream(400)[:]


def so_far(algorithm, samples, fed):
    live = algorithm.start(samples.shape[1:], len(samples), engine="python")
    live.feed(np.concatenate([samples] * -(-fed // len(samples)))[:fed])
    return live.estimate()


@pytest.mark.parametrize(
    "algorithm",
    [
        sl.AlignAndAverage(),
        sl.MRAInvariants(shifts="continuous"),
        sl.FourierSupport(least_modulus=0.4, sigma=0.2),
        sl.MRAEM(sigma=0.2, passes=1),
        sl.MRALikelihood(sigma=0.2, passes=1),
    ],
    ids=lambda algorithm: type(algorithm).__name__,
)
def test_part_of_a_first_pass_gives_what_those_samples_alone_do(algorithm):
    found, alone = so_far(algorithm, SHIFTED, 60), algorithm.run(SHIFTED[:60], engine="python", assume=True).estimate
    assert len(found) == len(alone)
    assert np.abs(np.fft.rfft(found)) == pytest.approx(np.abs(np.fft.rfft(alone)), abs=1e-3)


def test_between_passes_em_has_made_each_move_once():
    shorter = sl.MRAEM(sigma=0.2, passes=2).run(SHIFTED[:60], engine="python", assume=True)
    assert so_far(sl.MRAEM(sigma=0.2, passes=5), SHIFTED[:60], 120) == pytest.approx(shorter.estimate, abs=1e-3)


@pytest.mark.parametrize(
    ("algorithm", "fed"),
    [(sl.GradientDescent(), 12), (sl.Kikuchi(passes=9, boost=2), 16), (sl.ExhaustiveTensorPCA(), 2)],
    ids=["first descent", "before the boost", "first block"],
)
def test_an_early_phase_has_an_estimate_of_its_own(algorithm, fed):
    problem = sl.TensorPCA(d=6, k=4, snr=1e3, seed=0)
    assert problem.overlap(so_far(algorithm, problem.stream(4)[:], fed)) > 0.99


@pytest.mark.parametrize(
    ("algorithm", "samples"),
    [
        (sl.AMP(passes=4, bits=40), sl.TensorPCA(d=6, k=3, snr=0.5, seed=0).stream(20)[:]),
        (sl.NGCASpectral(k=4, passes=4, sign=-1, bits=40), sl.NGCA(d=4, k=4, snr=1.0, seed=0).stream(20)[:]),
    ],
    ids=["AMP", "NGCASpectral"],
)
def test_half_a_pass_over_samples_that_repeat_gives_what_the_whole_does(algorithm, samples):
    twice = np.concatenate([samples, samples])
    assert so_far(algorithm, twice, 140) == pytest.approx(so_far(algorithm, twice, 160), abs=1e-6)
