"""A learner's labelled rows, and fitting any classifier to them."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets

from skqbc._utils.labels import as_classes, as_labels, check_declared, join_labels
from skqbc._utils.pipelines import check_rows_for, needs_labels, split_pipeline
from skqbc._utils.rows import as_rows, count_rows, is_dask, is_pandas, stack_rows, take_rows
from skqbc._utils.typing import Floats, Labels, Rows
from skqbc.estimators._base import BayesianClassifier


@dataclass(frozen=True)
class TrainingSet:
    X: Rows | None = None
    y: Labels | None = None

    def __len__(self) -> int:
        return 0 if self.y is None else len(self.y)

    def plus(self, X: Rows, y: ArrayLike, model: Any, classes: ArrayLike | None) -> TrainingSet:
        """Return a larger set, unless a later fit of ``model`` would refuse the new rows."""
        X, y = as_rows(X.compute() if is_dask(X) else X), as_labels(y)
        if count_rows(X) != len(y) or not len(y):
            raise ValueError(
                f"Got {count_rows(X)} rows and {len(y)} labels. Pass one label for each of at "
                "least one row, and keep a single row two-dimensional, as in X[[i]]."
            )
        transformers, classifier = split_pipeline(model)
        if classes is None and isinstance(classifier, BayesianClassifier):
            classes = classifier.classes
        if classes is not None:
            check_declared(y, as_classes(classes))
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        if self.y is None:
            larger = TrainingSet(stack_rows(X), y)
        else:
            larger = TrainingSet(stack_rows(self.X, X), join_labels(self.y, y))
        if not transformers:
            check_rows_for(classifier, X)
        # Only its transformers know what a pipeline takes, so they try any row that looks odd.
        elif (kinds := _kinds(larger.X)) is None or (
            self.y is not None and kinds != _kinds(self.X)
        ):
            larger._try(transformers, classifier)
        return larger

    def resampled(self, rng: np.random.Generator) -> TrainingSet:
        positions = rng.integers(len(self), size=len(self))
        return TrainingSet(take_rows(self.X, positions), take_rows(self.y, positions))

    def _try(self, transformers: list[Any], classifier: Any) -> None:
        rows = self.X
        for transformer in transformers:
            if needs_labels(transformer):
                return
            rows = clone(transformer).fit_transform(rows)
        check_rows_for(classifier, rows)


class OnlyClass(ClassifierMixin, BaseEstimator):
    """Stands in for a model until a second class turns up, since most refuse to fit just one."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Rows, y: Labels) -> OnlyClass:
        self.classes_ = y[:1]
        return self

    def predict(self, X: Rows) -> Labels:
        return np.repeat(self.classes_, count_rows(X))

    def predict_proba(self, X: Rows) -> Floats:
        return np.ones((count_rows(X), 1))

    def _stands_in_for(self) -> Any:
        return self.estimator


def fit_on(model: Any, lesson: TrainingSet, **fit_arguments: Any) -> Any:
    """Fit ``model`` in place and return it, or its stand-in."""
    if isinstance(model, OnlyClass):
        model = model.estimator
    one_class = len(np.unique(np.asarray(lesson.y))) == 1
    if one_class and not isinstance(model, BayesianClassifier) and not is_hard(model):
        model, fit_arguments = OnlyClass(clone(model, safe=False)), {}
    model.fit(lesson.X, lesson.y, **fit_arguments)
    return model


def with_settings(template: Any, classes: ArrayLike | None, seed: int | None) -> Any:
    """Return an unfitted copy that has the learner's classes, and its seed where it has none."""
    if not hasattr(template, "fit"):
        raise ValueError(f"estimator must be a classifier or a Pipeline, got {template!r}.")
    if not hasattr(template, "get_params"):
        return copy.deepcopy(template)
    model = clone(template)
    if seed is not None:
        params = model.get_params()
        unseeded = [
            k for k, v in params.items() if k.split("__")[-1] == "random_state" and v is None
        ]
        model.set_params(**dict.fromkeys(unseeded, seed))
    if classes is not None and isinstance(last := split_pipeline(model)[1], BayesianClassifier):
        last.classes = classes
    return model


def is_hard(model: Any) -> bool:
    """Whether the model allows for no wrong label, so that labels can contradict each other."""
    last = split_pipeline(model)[1]
    return isinstance(last, BayesianClassifier) and vars(last).get("noise") == 0


def _kinds(X: Rows) -> list[bool] | None:
    """Which columns hold numbers, or None if any cell is missing or infinite."""
    if is_pandas(X):
        table = X if X.ndim == 2 else X.to_frame()
        clean = not table.isna().any(axis=None) and not table.isin([np.inf, -np.inf]).any(axis=None)
        return [dtype.kind in "biuf" for dtype in table.dtypes] if clean else None
    if isinstance(X, list) and all(isinstance(row, str) for row in X):
        return [False]
    cells = X.data if sparse.issparse(X) else np.asarray(X, object if isinstance(X, list) else None)
    if cells.dtype.kind in "biuf":
        return [True] if np.isfinite(cells).all() else None
    return [False] if cells.dtype.kind == "U" else None
