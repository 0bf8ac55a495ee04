"""Checkpoints that version 0.2.0 wrote resume, so each field still means in mid-run what it meant then.

Each file holds `algorithm.start(shape, n=200)` after `FED` of the samples below, counted over all the passes.
"""

from pathlib import Path

import numpy as np
import pytest

import streamlb as sl

FED = {1: 130, 2: 330}
NOISE = np.random.default_rng(0).standard_normal((200, 81))
ROWS = 100 + NOISE[:, :4] * [1, 5, 3, 1]
TENSORS = NOISE.reshape(200, 3, 3, 3, 3) - 3 * np.asarray(sl.RankOne([[0.6, 0.0, 0.8]] * 4))
VIEWS = NOISE[:, :9].reshape(200, 3, 3)

CASES = {
    "oja": (sl.Oja(passes=2), ROWS),
    "oja-rows": (sl.Oja(components=2), ROWS),
    "power": (sl.PowerPCA(passes=2), ROWS),
    "sketch": (sl.FrequentDirections(rows=3), ROWS),
    "online": (sl.OnlineGradientDescent(), TENSORS),
    "views": (sl.CCASpectral(passes=2), VIEWS),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning")
def test_a_released_checkpoint_ends_as_an_unbroken_run_does(name):
    algorithm, samples = CASES[name]
    live = algorithm.resume(Path(__file__).parent / "released" / f"{name}.checkpoint")
    assert live.fed == FED[algorithm.passes]
    live.feed(samples[live.i :])
    np.testing.assert_allclose(live.finish().estimate, algorithm.run(samples, assume=True).estimate, atol=1e-5)
