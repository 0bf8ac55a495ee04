"""A learner is judged by what it predicts before each label, in sweeps and in the search for its least bits."""

import numpy as np
import pytest

import streamlb as sl
from protocols import StateRelay

rng = np.random.default_rng(0)
SERIES = np.sin(np.arange(200) / 20) + 0.05 * rng.normal(size=200)


class Smoother(sl.MemoryBoundedAlgorithm):
    gain: float = 0.5

    def layout(self, shape, n):
        return {"level": sl.Fixed((), bits=48, limit=4.0)}

    def predict(self, state, x, step):
        return state.level

    def update(self, state, x, step):
        state.level += self.gain * (x - state.level)

    def estimate(self, state, step):
        return state.level


class Echo(Smoother):
    def predict(self, state, x, step):
        return x[:1]

    def update(self, state, x, step):
        pass


def error(y, predictions):
    return np.abs(y - predictions).mean()


def smoothing_error(gain, n):
    forecasts = [gain * (1 - gain) ** np.arange(i)[::-1] @ SERIES[:i] for i in range(n)]
    return np.abs(SERIES[:n] - forecasts).mean()


def test_a_sweep_gives_the_loss_of_forecasts_in_the_series_own_order(tmp_path):
    problem, grid = sl.Prequential(y=SERIES, loss=error), {"gain": [0.1, 0.9], "N": [50, 200]}
    result = sl.sweep(problem, Smoother, grid, trials=2, store=tmp_path / "trials.db")
    expected = [smoothing_error(gain, n) for gain, n in zip(result.table.gain, result.table.N, strict=True)]
    np.testing.assert_allclose(result.table.loss, expected, rtol=1e-9)
    assert result.method["orders"] == ["given"]
    reversed_ = sl.sweep(
        sl.Prequential(y=SERIES[::-1], loss=error), Smoother, grid, trials=2, store=tmp_path / "trials.db"
    )
    assert not np.isclose(reversed_.table.loss, expected).any()


@pytest.mark.parametrize("shuffle", [False, True])
def test_each_prediction_meets_its_own_label_even_in_a_column(shuffle):
    problem = sl.Prequential(SERIES[:, None] + 0.25, SERIES[:, None], loss=error, shuffle=shuffle)
    assert sl.sweep(problem, Echo(), {"N": 30}, trials=2, engine="python").table.loss[0] == pytest.approx(0.25)


@pytest.mark.slow
def test_shrink_keeps_the_forecasts_within_the_tolerance():
    tolerance = 1.2 * smoothing_error(0.5, 200)
    found = sl.shrink(sl.Prequential(y=SERIES, loss=error, tolerance=tolerance), Smoother(), trials=12)
    assert found.s <= 8
    with sl.model.context.trial():
        assert error(SERIES, found.algorithm.run(SERIES, predict=True).predictions) <= tolerance


def test_what_cannot_predict_is_refused_before_any_trial():
    problem = sl.Prequential(y=SERIES, loss=error)
    for method, message in (
        (sl.RandomGuess(), "no hook predict"),
        (StateRelay(algorithm=Smoother(), machines=2), "no order"),
    ):
        with pytest.raises(sl.InputError, match=message):
            sl.sweep(problem, method, {"N": 50})
    for given, message in ((SERIES,), "no labels"), ((None, np.ones((9, 2))), "one number for each"):
        with pytest.raises(sl.InputError, match=message):
            sl.Prequential(*given, loss=error)
