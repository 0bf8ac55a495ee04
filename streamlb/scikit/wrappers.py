"""scikit-learn's interface around a run that is fed by hand."""

import contextlib
import dataclasses
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..model import InputError, Live, StreamlbError, labelled
from ..model._leaks.reach import Reach
from ..model.algorithm import UNKNOWN_N
from ..model.check import same
from ..model.validate import one_of
from .lessons import labels_for


def _ignores_n(algorithm: Any, shape: tuple[int, ...], n: int) -> bool:
    """Whether a run that is not told N ends in the same bits as one that is."""
    if "N" not in Reach(type(algorithm), entries=["start_pass", "probe", "update", "predict"]).names:
        with contextlib.suppress(StreamlbError):
            is_one_pass = algorithm.count_passes(shape, n) == algorithm.count_passes(shape, UNKNOWN_N) == 1
            return bool(is_one_pass and algorithm.layout(shape, n) == algorithm.layout(shape, UNKNOWN_N))
    return False


def _takes_batches(estimator: "Estimator") -> bool:
    if estimator.n_samples is None and getattr(estimator.algorithm, "passes", 1) > 1:
        raise AttributeError("the algorithm makes several passes; use fit, or give n_samples= and feed each pass")
    return True


class Estimator(BaseEstimator):
    """Once it is fitted, `estimate_` is the algorithm's estimate, and `live_` its run."""

    def __init__(
        self,
        algorithm: Any,
        *,
        random_state: int = 0,
        engine: str = "auto",
        assume: bool = False,
        n_samples: int | None = None,
        labels: Any = None,
    ) -> None:
        self.algorithm, self.random_state, self.n_samples = algorithm, random_state, n_samples
        self.engine, self.assume, self.labels = engine, assume, labels

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, the algorithm's parameters too: by their own names, and after `algorithm__`."""
        fields = dataclasses.fields(self.algorithm) if deep and dataclasses.is_dataclass(self.algorithm) else ()
        inner = {field.name: getattr(self.algorithm, field.name) for field in fields if field.init}
        return inner | {f"algorithm__{name}": value for name, value in inner.items()} | super().get_params(deep=False)

    def set_params(self, **params: Any) -> Self:
        """An algorithm is frozen, so it is replaced by one with the new parameters."""
        super().set_params(**{name: params.pop(name) for name in self.get_params(deep=False) if name in params})
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise InputError(f"there is no parameter {unknown[0]!r}; choose from {sorted(self.get_params())}")
        if params:
            changes = {name.removeprefix("algorithm__"): value for name, value in params.items()}
            self.algorithm = dataclasses.replace(self.algorithm, **changes)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimate_")

    def _samples(self, X: Any, y: Any, classes: Any, reset: bool) -> Any:
        """What `update` is to be given."""
        return labelled(*validate_data(self, X, y, reset=reset))

    def _start(self, shape: tuple[int, ...], n: int | None) -> Live:
        self._begun_with = self.algorithm
        try:
            return self.algorithm.start(shape, n, seed=self.random_state, engine=self.engine)
        except InputError as error:
            raise InputError(f"with n_features={self.n_features_in_} and n_samples={n}, {error}") from error

    def fit(self, X: Any, y: Any = None) -> Self:
        """Make all the passes over these rows, as `run` does."""
        for name in vars(self).keys() & {"estimate_", "live_"}:
            delattr(self, name)
        samples = self._samples(X, y, None, reset=True)
        shape, n = samples[0].shape, len(samples)
        live = self._start(shape, None if _ignores_n(self.algorithm, shape, n) else n)
        for _ in range(live._plan.passes):
            live.feed(samples)
        self.estimate_, self.live_ = live._result(self.assume).estimate, live
        return self

    @available_if(_takes_batches)
    def partial_fit(self, X: Any, y: Any = None, classes: Any = None) -> Self:
        """Go on with these rows. Requirements and rounding are judged whenever the number of rows has doubled."""
        samples = self._samples(X, y, classes, reset=not hasattr(self, "live_"))
        if not hasattr(self, "live_"):
            self.live_ = self._start(samples[0].shape, self.n_samples)
        live, before = self.live_, self.live_.fed
        if not same(self.algorithm, self._begun_with):
            raise InputError(
                f"the run began with {self._begun_with!r}, and its parameters cannot change between batches; "
                "set them back, call fit, or let update work them out from step.i"
            )
        if live.t == live._plan.passes:
            raise InputError(
                f"the run was laid out for {live._plan.n:,} rows, and has had them all; begin with partial_fit in "
                "place of fit, and leave out n_samples or raise it"
            )
        live.feed(samples)
        self.estimate_ = live.estimate()
        if live.t == live._plan.passes or (not live._n_is_known and live.fed.bit_length() > before.bit_length()):
            live._result(self.assume)
        return self

    def _features(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False))

    def _answers(self, X: Any) -> np.ndarray:
        """What the `predict` hook makes of each row, were the run to end here. One number is not kept in a column."""
        features = self._features(X)
        answers = self.live_._predict_from(self.live_._ended_here()[0], features)
        return np.asarray(answers.ravel() if answers.size == len(features) else answers)


class Regressor(RegressorMixin, Estimator):
    """The algorithm gets y as it is."""

    def predict(self, X: Any) -> np.ndarray:
        """What the `predict` hook returns for each row."""
        return self._answers(X)


class PresumedRegressor(Regressor):
    """One whose answers may be probabilities or margins, so it refuses labels that look like classes."""

    def _samples(self, X: Any, y: Any, classes: Any, reset: bool) -> Any:
        values = np.unique(y)
        if classes is not None or values.dtype.kind in "US" or (reset and len(values) == 2 < np.size(y)):
            raise InputError(
                f"y holds classes, and {type(self.algorithm).__name__}.predict returns fractions; have it return the "
                "class, as `p > 0.5` does, or give kind='regressor' to get its numbers as they are"
            )
        return super()._samples(X, y, classes, reset)


class Classifier(ClassifierMixin, Estimator):
    """The algorithm gets `labels_[j]` for the class `classes_[j]`."""

    def _samples(self, X: Any, y: Any, classes: Any, reset: bool) -> Any:
        X, y = validate_data(self, X, y, reset=reset)
        try:
            check_classification_targets(y)
        except ValueError as error:
            raise InputError(f"{error} If y holds no classes, give as_estimator kind='regressor'.") from None
        if reset:
            self.classes_ = np.unique(y if classes is None else classes)
            if len(self.classes_) < 2:
                raise InputError("y holds one class; give rows of two or more, or name them all in classes=")
            if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
                raise InputError(
                    f"Only binary classification is supported. y has {len(self.classes_)} classes; have "
                    f"{type(self.algorithm).__name__}.predict return the class's number, or a score for each"
                )
            row, count = X[np.argmax(X.any(axis=1))], len(self.classes_)
            allowed = None, tuple(range(count)), *[(-1, 1)] * (count == 2)
            given = one_of("labels", None if self.labels is None else tuple(self.labels), allowed)
            self.labels_ = labels_for(self.algorithm, row, count) if given is None else np.array(given)
        if unknown := np.setdiff1d(y, self.classes_).tolist():
            raise InputError(f"y holds the new class {unknown[0]!r}; name all in classes=, in the first partial_fit")
        return labelled(X, self.labels_[np.searchsorted(self.classes_, y)])

    def predict(self, X: Any) -> np.ndarray:
        """The class that the `predict` hook names for each row, or scores highest."""
        answers, count = self._answers(X), len(self.classes_)
        if answers.ndim == 2 and answers.shape[1] >= count and not np.isnan(answers).any():
            answers = answers[:, :count].argmax(axis=1)
        is_class = np.isin(answers, (-1, 0, 1) if count == 2 else range(count)) & (answers.ndim == 1)
        if not is_class.all():
            raise InputError(
                f"{type(self.algorithm).__name__}.predict returned {answers[np.argwhere(~is_class)[0, 0]]}; return the "
                f"number of one of the {count} classes, as `p > 0.5` does, or a score for each"
            )
        return np.asarray(self.classes_[answers.clip(0).astype(int)])


class BinaryClassifier(Classifier):
    """One that tells two classes apart, and no more."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class LabelledTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """The algorithm gets y as it is, and its estimate is a direction, or one to a row."""

    @property
    def components_(self) -> np.ndarray:
        """The estimate's directions, one to a row."""
        components = np.atleast_2d(self.estimate_)
        if components.shape[1:] != (self.n_features_in_,) or components.dtype.kind not in "biuf":
            raise InputError(
                f"the estimate of {type(self.algorithm).__name__} is no direction among {self.n_features_in_} "
                "features; read it from estimate_, or give kind='labelled transformer' if the algorithm needs y"
            )
        return components

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's coordinates along the components, about the state's `mean` if the algorithm has `center=True`."""
        features, live, origin = self._features(X), self.live_, np.zeros(1)
        if getattr(live._plan.algorithm, "center", False):
            ended = live._execution if "end_pass" in live._plan.absent else live._ended_here()[0]
            origin = ended.memory.fields.get("mean", origin)
        return np.asarray((features - origin) @ self.components_.T)


class Transformer(LabelledTransformer):
    """The algorithm gets X alone."""

    def _samples(self, X: Any, y: Any, classes: Any, reset: bool) -> Any:
        return validate_data(self, X, reset=reset)


KINDS: dict[str, type[Estimator]] = {
    "classifier": Classifier,
    "binary classifier": BinaryClassifier,
    "regressor": Regressor,
    "transformer": Transformer,
    "labelled transformer": LabelledTransformer,
}
