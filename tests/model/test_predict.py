"""The predict hook sees neither the label nor a state that it could change, and both engines write out the same."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import streamlb as sl
from streamlb.model import witness
from streamlb.model._engine import plan
from streamlb.model._engine.compiled import CompiledUpdate

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = (X @ [1.0, -2.0, 0.5] + rng.normal(size=300) > 0).astype(float)
ROWS = np.column_stack([X, y])


class Logistic(sl.MemoryBoundedAlgorithm):
    rate: float = 0.1

    def layout(self, shape, n):
        return {"w": sl.Float(shape[0] - 1, 11, 52)}

    def start_pass(self, state, step):
        state.w = 0.25

    def predict(self, state, x, step):
        return 1 / (1 + np.exp(-(state.w @ x)))

    def update(self, state, x, step):
        state.w += self.rate * (x[-1] - self.predict(state, x[:-1], step)) * x[:-1]

    def estimate(self, state, step):
        return state.w


class Mean(sl.MemoryBoundedAlgorithm):
    """Forecasts the mean so far, and its square."""

    def layout(self, shape, n):
        return {"total": sl.Float((), 11, 52)}

    def predict(self, state, x, step):
        mean = state.total / max(1, step.i) + x.sum()
        return np.array([mean, mean * mean])

    def update(self, state, x, step):
        state.total += x

    def estimate(self, state, step):
        return state.total


def by_hand():
    w, predictions = np.full(3, 0.25), []
    for x, label in zip(X, y, strict=True):
        predictions.append(1 / (1 + np.exp(-w @ x)))
        w = w + 0.1 * (label - predictions[-1]) * x
    return np.array(predictions)


def with_hook(predict):
    return type("Learner", (Logistic,), {"predict": predict, "update": lambda self, state, x, step: None})()


@pytest.mark.slow
def test_each_prediction_comes_before_its_update(engine):
    run, plain = Logistic().run(sl.labelled(X, y), predict=True, engine=engine), Logistic().run(ROWS, engine=engine)
    np.testing.assert_allclose(run.predictions, by_hand(), rtol=1e-12)
    np.testing.assert_allclose(run.estimate, plain.estimate, rtol=1e-12)
    assert (run.engine, run.profile, plain.predictions) == (engine, plain.profile, None)


@pytest.mark.slow
def test_a_series_is_forecast_from_its_past(engine):
    run = Mean().run([2.0, 4.0, 9.0, 1.0], predict=True, engine=engine)
    assert run.predictions.tolist() == [[0, 0], [2, 4], [3, 9], [5, 25]]
    live = Mean().start((), 2, engine=engine)
    live.feed([2.0, 4.0])
    assert live.predict().tolist() == [3, 9]


def test_feeding_by_hand_gives_the_predictions_of_run(engine, tmp_path):
    live, asked = Logistic().start(4, engine=engine, predict=True), []
    for row in ROWS[:40]:
        asked.append(live.predict(row[:-1]))
        live.feed(row)
    np.testing.assert_allclose(asked, by_hand()[:40], rtol=1e-12)
    np.testing.assert_allclose(live.predict(X[40:45]), 1 / (1 + np.exp(-X[40:45] @ live.estimate())), rtol=1e-12)
    live.save(tmp_path / "run")
    resumed = Logistic().resume(tmp_path / "run", engine=engine, predict=True)
    for branch, first in (copy.copy(live), 0), (pickle.loads(pickle.dumps(live)), 0), (live, 0), (resumed, 40):
        for row in ROWS[40:100]:
            branch.feed(row)
        np.testing.assert_allclose(branch.predictions, by_hand()[first:100], rtol=1e-12)
        branch.feed(ROWS[100:])
        np.testing.assert_allclose(branch.finish().predictions, by_hand()[first:], rtol=1e-12)
    np.testing.assert_allclose(Logistic().run(iter(ROWS), predict=True, engine=engine).predictions, by_hand())


def test_features_are_matched_by_name_and_a_label_among_them_is_refused():
    frame, live = pd.DataFrame(X, columns=list("abc")), Logistic().start(4)
    live.feed(sl.labelled(frame, y))
    assert live.predict(frame[list("cab")][:3]).tolist() == live.predict(X[:3]).tolist()
    assert live.predict({"c": X[0, 2], "b": X[0, 1], "a": X[0, 0]}) == live.predict(X[0])
    for bad in ROWS[0], ROWS[:3], None:
        with pytest.raises(sl.InputError, match="has 3 besides its label"):
            live.predict(bad)
    with pytest.raises(sl.InputError, match="must be finite"):
        live.predict([1.0, np.nan, 0.0])


def test_a_sample_that_is_left_out_leaves_no_prediction():
    live = Mean().start((), predict=True)
    with pytest.raises(sl.StateOverflowError), np.errstate(all="ignore"):
        live.feed([2.0, 1.5e308, 1.5e308, 7.0])
    live.feed([-1.5e308, 3.0])
    assert live.predictions[:, 0].tolist() == [0, 2, 0.75e308, 0]


def test_the_label_lies_neither_in_x_nor_behind_it(engine, python_updates):
    def peek(self, state, x, step):
        return x[:9].sum() if step.i < 299 else x[3]

    live = with_hook(peek).start(4, engine=engine, predict=True)
    with pytest.raises(IndexError, match="predict at sample 299"):
        live.feed(ROWS)
    np.testing.assert_allclose(live.predictions, X[:299].sum(axis=1), rtol=1e-12)
    owner = with_hook(lambda self, state, x, step: (x if x.base is None else x.base).size)
    assert owner.run(ROWS[:2], predict=True, engine="python").predictions.tolist() == [3, 3]


def test_the_labels_cannot_be_reached_by_name():
    cheat = with_hook(lambda self, state, x, step: y[step.i])
    for samples in sl.labelled(X, y), sl.shuffled(sl.labelled(X, y)):
        with pytest.raises(sl.StateLeakError, match="can reach the samples through 'y'"):
            cheat.run(samples, predict=True)


def assigns(self, state, x, step):
    if step.i == 299:
        state.w = x
    return 0.0


def scales(self, state, x, step):
    w = state.w
    if step.i == 299:
        w *= 2
    return 0.0


def sorts(self, state, x, step):
    if step.i == 299:
        state.w.sort()
    return 0.0


@pytest.mark.filterwarnings("ignore::streamlb.EngineWarning")
@pytest.mark.parametrize("predict", [assigns, scales, sorts])
def test_a_write_to_the_state_is_refused_even_where_the_witness_does_not_look(predict, python_updates):
    with pytest.raises(sl.StateLeakError, match="predict (wrote field 'w'|at sample 299 wrote)"):
        with_hook(predict).run(ROWS, predict=True)


@pytest.mark.parametrize(
    ("algorithm", "samples", "message"),
    [
        (sl.Oja(), ROWS, "has no hook predict"),
        (Logistic(passes=2), ROWS, "has seen the labels"),
        (Logistic(), np.ones((5, 2, 2)), "have no label"),
        (with_hook(lambda self, state, x, step: None), ROWS, "returned None"),
        (with_hook(lambda self, state, x, step: 2**53 + 1), ROWS, "doubles can hold"),
        (with_hook(lambda self, state, x, step: x[: 1 + step.i]), ROWS, "return one shape"),
    ],
)
def test_what_cannot_be_predicted_is_refused(algorithm, samples, message):
    with pytest.raises(sl.InputError, match=message):
        algorithm.run(samples, predict=True, engine="python")


def test_a_helper_named_predict_is_no_hook():
    class Helped(Mean):
        def predict(self, total):
            return y > total / len(y)

    assert (Helped().predict(Helped().run(y, engine="python").estimate) == y).all()
    with pytest.raises(sl.InputError, match="has no hook predict"):
        Helped().run(y, predict=True)


@pytest.fixture
def _faulty(tmp_path, monkeypatch):
    """Compiled code writes predictions that are a millionth too large."""
    absorb = CompiledUpdate.absorb

    def wrong(loop, memory, block, first, now):
        done = absorb(loop, memory, block, first, now)
        if now.writing:
            now.writing.rows[first : first + done] *= 1.000001
        return done

    monkeypatch.setattr(CompiledUpdate, "absorb", wrong)
    monkeypatch.setattr(witness, "cache_folder", lambda: tmp_path)
    for module, name in (witness, "_refuted"), (plan, "_witnesses"), (plan, "_recent"):
        monkeypatch.setattr(module, name, {})


@pytest.mark.usefixtures("_faulty")
def test_the_witness_refutes_wrong_predictions_and_no_other_code():
    with pytest.warns(sl.EngineWarning, match="predict gives"):
        run = Logistic().run(ROWS, predict=True)
    np.testing.assert_allclose(run.predictions, by_hand(), rtol=1e-12)
    with pytest.warns(sl.EngineWarning, match="predict gives"):
        assert Logistic().start(4).predict(X[0]) == pytest.approx(by_hand()[0], rel=1e-12)
    with warnings.catch_warnings(action="error"):
        assert (run.engine, Logistic().run(ROWS).engine) == ("python", "numba")


@pytest.mark.usefixtures("_faulty")
@pytest.mark.filterwarnings("ignore::streamlb.EngineWarning")
def test_a_sweep_keeps_no_trial_of_refuted_predictions():
    problem = sl.Prequential(X, y, loss=lambda y, predictions: predictions.sum())
    result = sl.sweep(problem, Logistic(), {"N": 20}, trials=4)
    assert result.table.loss[0] == pytest.approx(by_hand()[:20].sum(), rel=1e-12)


def test_the_witness_allows_either_side_of_a_tie():
    def positive(memory, x):
        return np.array(float(x.sum() > 0))

    memory = sl.model.state.layout.Memory(Mean().describe((), 1))
    assert witness.Comparison(memory, np.array([0.1, 0.2, -0.3]), None).misprediction(np.array(0.0), positive) is None
    assert witness.Comparison(memory, np.array([0.1, 0.2, -0.2]), None).misprediction(np.array(0.0), positive)
