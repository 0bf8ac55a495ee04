"""Algorithms behave as scikit-learn's own estimators do, whatever form the labels have."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import streamlb as sl

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 3)) * [3, 2, 0.3]
SIDE = (X[:, 0] > X[:, 1]).astype(int)
THIRDS = (X[:, :2] @ [[1, -0.5, -0.5], [0, 0.9, -0.9]]).argmax(axis=1)


class Logistic(sl.MemoryBoundedAlgorithm):
    rate: float = 0.5

    def layout(self, shape, n):
        return {"w": sl.Float(shape[0] - 1, 11, 52)}

    def predict(self, state, x, step):
        return state.w @ x > 0

    def update(self, state, x, step):
        state.w += self.rate * (x[-1] - 0.5 - np.tanh(state.w @ x[:-1] / 2) / 2) * x[:-1]

    def estimate(self, state, step):
        return state.w


class Perceptron(Logistic):
    """It takes the labels -1 and 1."""

    def update(self, state, x, step):
        if x[-1] * (state.w @ x[:-1]) <= 0:
            state.w += x[-1] * x[:-1]


class Adaline(Logistic):
    """It takes the labels -1 and 1, and its steps overshoot a label 0 on a long row."""

    def update(self, state, x, step):
        state.w += self.rate * (x[-1] - state.w @ x[:-1]) * x[:-1]


def test_a_learner_whose_steps_overshoot_still_gets_its_own_labels():
    rows = np.vstack([[9.0, 0, 0], X])
    fitted = sl.as_estimator(Adaline(rate=0.02), engine="python").fit(rows, [1, *SIDE])
    assert fitted.labels_.tolist() == [-1, 1]
    assert fitted.set_params(labels=(0, 1)).fit(rows, [1, *SIDE]).labels_.tolist() == [0, 1]


class LeastSquares(Logistic):
    def predict(self, state, x, step):
        return state.w @ x

    def update(self, state, x, step):
        state.w += (x[-1] - state.w @ x[:-1]) * x[:-1] / (x[:-1] @ x[:-1])


class Softmax(Logistic):
    def layout(self, shape, n):
        return {"w": sl.Float((4, shape[0] - 1), 11, 52)}

    def predict(self, state, x, step):
        return state.w @ x

    def update(self, state, x, step):
        odds = np.exp(state.w @ x[:-1])
        state.w += 0.2 * np.outer((np.arange(4) == x[-1]) - odds / odds.sum(), x[:-1])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::streamlb.ConvergenceWarning", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("algorithm", [Logistic(), sl.PowerPCA(passes=12, components=2)])
def test_scikit_learns_own_checks_pass_with_no_exemption(algorithm):
    statuses = [result["status"] for result in check_estimator(sl.as_estimator(algorithm))]
    assert statuses.count("passed") >= max(40, len(statuses) - 2)


@pytest.mark.parametrize(
    ("algorithm", "names", "places"),
    [
        (Logistic(), ["spam", "ham"], SIDE),
        (Logistic(), [-1, 1], SIDE),
        (Perceptron(), [False, True], SIDE),
        (Softmax(), [7, -2, 30], THIRDS),
        (Softmax(), ["a", "b"], SIDE),
    ],
)
def test_labels_come_back_as_they_were_given(algorithm, names, places):
    y, estimator = np.array(names)[places], sl.as_estimator(algorithm, engine="python")
    assert is_classifier(estimator)
    assert (estimator.fit(X, y).predict(X) == y).mean() > 0.9


@pytest.mark.parametrize(
    ("algorithm", "kind", "y", "message"),
    [
        (Logistic(), None, THIRDS, "Only binary"),
        (Logistic(), "classifier", THIRDS, "could not be taught"),
        (Logistic(), None, X[:, 0], "kind='regressor'"),
        (LeastSquares(), None, 2 * SIDE - 1, "y holds classes"),
        (LeastSquares(), "classifier", SIDE, "return the number of one of the 2 classes"),
    ],
)
def test_labels_that_an_algorithm_cannot_learn_are_refused(algorithm, kind, y, message):
    with pytest.raises(sl.InputError, match=message):
        sl.as_estimator(algorithm, kind, engine="python").fit(X, y).predict(X)


def test_a_regressor_predicts_numbers():
    estimator = sl.as_estimator(LeastSquares(), engine="python").fit(X[:, :2], X[:, :2] @ [2.0, -1.0])
    assert is_regressor(estimator)
    np.testing.assert_allclose(estimator.predict([[1.0, 0.0], [1.0, 3.0]]), [2, -1], rtol=1e-6)


def test_fit_and_batches_and_a_pickle_between_them_end_as_run_does():
    batches, begun = sl.as_estimator(Logistic()), sl.as_estimator(Logistic()).fit(X[:50], SIDE[:50])
    for rows in np.split(np.arange(120), [1, 2, 70]):
        batches = pickle.loads(pickle.dumps(batches.partial_fit(X[rows], SIDE[rows], classes=[0, 1])))
    for estimator in batches, begun.partial_fit(X[50:], SIDE[50:]), clone(batches).fit(X, SIDE):
        assert estimator.estimate_.tolist() == Logistic().run(sl.labelled(X, SIDE)).estimate.tolist()
    with pytest.raises(sl.InputError, match="new class 2"):
        batches.partial_fit(X, THIRDS)


def test_batches_cannot_follow_a_fit_that_was_laid_out_for_its_n():
    class Averaged(Logistic):
        def update(self, state, x, step):
            state.w += (x[-1] - 0.5) * x[:-1] / step.N

    fitted = sl.as_estimator(Averaged(), engine="python").fit(X, SIDE)
    with pytest.raises(sl.InputError, match="laid out for 120 rows"):
        fitted.partial_fit(X, SIDE)
    batches = clone(fitted).set_params(n_samples=120).partial_fit(X[:9], SIDE[:9]).partial_fit(X[9:], SIDE[9:])
    np.testing.assert_allclose(batches.estimate_, (SIDE - 0.5) @ X / 120)


def test_components_transform_as_those_of_pca_do():
    ours = sl.as_estimator(sl.PowerPCA(passes=12, components=2)).fit_transform(X + 50)
    np.testing.assert_allclose(np.abs(ours), np.abs(PCA(2).fit_transform(X + 50)), atol=1e-8)


def test_rows_are_centred_on_the_mean_that_end_pass_leaves():
    class Centring(sl.MemoryBoundedAlgorithm):
        center: bool = True

        def layout(self, shape, n):
            return {"mean": sl.Float(shape, 11, 52)}

        def update(self, state, x, step):
            state.mean += x

        def end_pass(self, state, step):
            state.mean /= step.N

        def estimate(self, state, step):
            return np.eye(3)

    np.testing.assert_allclose(sl.as_estimator(Centring(), engine="python").fit_transform(X), X - X.mean(axis=0))


def test_parameters_cannot_change_between_batches_unnoticed():
    begun = sl.as_estimator(Logistic(), engine="python").partial_fit(X[:60], SIDE[:60])
    with pytest.raises(sl.InputError, match="cannot change between batches"):
        begun.set_params(rate=0.1).partial_fit(X[60:], SIDE[60:])
    begun.set_params(rate=0.5).partial_fit(X[60:], SIDE[60:])
    assert np.array_equal(begun.estimate_, clone(begun).fit(X, SIDE).estimate_)


def test_a_grid_search_reaches_the_algorithms_in_a_pipeline():
    pipeline = make_pipeline(sl.as_estimator(sl.PowerPCA(passes=12, components=2)), sl.as_estimator(Logistic()))
    grid = {"binaryclassifier__rate": [-0.5, 0.0, 0.5], "transformer__algorithm__passes": [11]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, np.array(["a", "b"])[SIDE])
    assert [step.algorithm for step in search.best_estimator_] == [sl.PowerPCA(passes=11, components=2), Logistic()]
    assert search.best_score_ > 0.85
    with pytest.raises(sl.InputError, match="no parameter 'speed'"):
        pipeline.set_params(binaryclassifier__speed=1)


def test_importing_streamlb_does_not_load_scikit_learn():
    code = "import sys, streamlb, streamlb.scikit; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_built_in_estimator_that_takes_labels_is_given_y():
    algorithm, rows = sl.SingleIndexSGD(k=1), sl.SingleIndex(d=3, k=1, seed=0).stream(2000)[:]
    fitted = sl.as_estimator(algorithm).fit(rows[:, :-1], rows[:, -1])
    assert np.array_equal(fitted.estimate_, algorithm.run(rows).estimate)
    assert fitted.transform(rows[:5, :-1]).shape == (5, 1)
