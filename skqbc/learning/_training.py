"""A learner's labelled rows, and fitting any classifier to them."""

from __future__ import annotations

import copy
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skqbc._utils.labels import (
    as_classes,
    as_labels,
    check_declared,
    join_labels,
    warn_if_misaligned,
)
from skqbc._utils.pipelines import (
    check_rows_for,
    check_rows_kept,
    is_regressor,
    needs_labels,
    seed_in_place,
    split_pipeline,
    tags_of,
)
from skqbc._utils.rows import (
    as_rows,
    check_like,
    count_rows,
    is_dask,
    is_pandas,
    stack_rows,
    take_rows,
)
from skqbc._utils.typing import Floats, Ints, Labels, Rows
from skqbc.estimators._base import BayesianClassifier

# How scikit-learn, numpy and string methods complain about a cell. A transformer's other
# complaints, such as too few rows for PCA, may end as more labels come in.
_BAD_CELL = re.compile(
    r"NaN|np\.nan|infinity|could not convert|uniformly|object has no attribute|NAType|NoneType"
)


@dataclass(frozen=True)
class TrainingSet:
    X: Rows | None = None
    y: Labels | None = None

    def __len__(self) -> int:
        return 0 if self.y is None else len(self.y)

    def plus(self, X: Rows, y: ArrayLike, model: Any, classes: ArrayLike | None) -> TrainingSet:
        """Return a larger set, unless a later fit of ``model`` would refuse the new rows."""
        transformers, last = split_pipeline(unwrapped(model))
        if isinstance(last, BayesianClassifier):
            last._check_settings()
        if is_pandas(X):
            warn_if_misaligned(X.index, y, stacklevel=5)
        X, y = as_rows(X.compute() if is_dask(X) else X), _as_targets(y, last, classes)
        if count_rows(X) != len(y) or not len(y):
            raise ValueError(
                f"Got {count_rows(X)} rows and {len(y)} labels. Pass one label for each of at "
                "least one row, and keep a single row two-dimensional, as in X[[i]] or X.iloc[[i]]."
            )
        if isinstance(X, list | tuple):  # its rows may be lists that the caller goes on to edit
            X = copy.deepcopy(X)
        if self.y is None:
            larger = TrainingSet(stack_rows(X), y)
        else:
            larger = TrainingSet(stack_rows(self.X, X), join_labels(self.y, y))
        if not transformers:
            check_rows_for(last, X)
        elif self._looks_odd(X):
            larger._try(transformers, last)
        return larger

    def take(self, positions: Ints | slice) -> TrainingSet:
        return TrainingSet(take_rows(self.X, positions), take_rows(self.y, positions))

    def resampled(self, rng: np.random.Generator) -> TrainingSet:
        return self.take(rng.integers(len(self), size=len(self)))

    def _looks_odd(self, X: Rows) -> bool:
        """Whether new rows have gaps, or text where numbers were expected, or the reverse."""
        if (kinds := _kinds(X)) is None:
            return True
        return kinds != _kinds(self.X) if self else not all(kinds)

    def _try(self, transformers: list[Any], classifier: Any) -> None:
        """Only its transformers know what a pipeline takes, so pass the rows through them."""
        rows = self.X
        for transformer in transformers:
            labels = self.y if needs_labels(transformer) else None
            try:
                with warnings.catch_warnings(action="ignore"):
                    rows = clone(transformer, safe=False).fit(rows, labels).transform(rows)
            except (AttributeError, TypeError, ValueError) as error:
                if not _BAD_CELL.search(str(error)):
                    return  # if it lasts, the fit will raise it
                raise ValueError(
                    f"{type(transformer).__name__} cannot take these rows: {error}\nFill in "
                    "missing cells, and keep each column to one kind of value."
                ) from error
            check_rows_kept(transformer, len(self), rows)
        check_rows_for(classifier, rows)


class OnlyClass(ClassifierMixin, BaseEstimator):
    """Stands in for a model until a second class turns up, since most refuse to fit just one."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Rows, y: Labels) -> OnlyClass:
        self.classes_, self._example = y[:1], take_rows(X, slice(1))
        return self

    def predict(self, X: Rows) -> Labels:
        check_like(self._example, X := as_rows(X))
        return np.repeat(self.classes_, count_rows(X))

    def predict_proba(self, X: Rows) -> Floats:
        return np.ones((len(self.predict(X)), 1))

    def _stands_in_for(self) -> Any:
        return clone(self.estimator, safe=False)


def unwrapped(model: Any) -> Any:
    return model.estimator if isinstance(model, OnlyClass) else model


def fit_on(model: Any, lesson: TrainingSet, **fit_arguments: Any) -> Any:
    """Fit ``model`` in place and return it, or its stand-in."""
    model, y = unwrapped(model), np.asarray(lesson.y)
    one_class = y.ndim == 1 and (y == y[0]).all() and not is_regressor(model)
    if one_class and not isinstance(model, BayesianClassifier) and not is_hard(model):
        return OnlyClass(model).fit(lesson.X, y)
    model.fit(lesson.X, y, **fit_arguments)
    return model


def fit_further(model: Any, lesson: TrainingSet, **fit_arguments: Any) -> Any:
    """As `fit_on`, but never sets aside a fitted model, which may build on what it knows."""
    if not is_fitted(model) or isinstance(model, OnlyClass):
        return fit_on(model, lesson, **fit_arguments)
    model.fit(lesson.X, lesson.y, **fit_arguments)
    return model


def with_settings(template: Any, classes: ArrayLike | None, seed: int | None) -> Any:
    """Return an unfitted copy that has the learner's classes, and its seed where it has none."""
    if isinstance(template, type) or not hasattr(template, "fit"):
        raise ValueError(
            "estimator must be a classifier or a Pipeline, such as LogisticRegression(), "
            f"got {template!r}."
        )
    model = clone(template, safe=False)
    if classes is not None and isinstance(last := split_pipeline(model)[1], BayesianClassifier):
        last.classes = classes
    return model if seed is None else seed_in_place(model, seed)


def is_fitted(model: Any) -> bool:
    last = split_pipeline(model)[1]
    return getattr(last, "classes_", None) is not None or hasattr(last, "n_features_in_")


def is_hard(model: Any) -> bool:
    """Whether the model allows for no wrong label, so that labels can contradict each other."""
    last = split_pipeline(model)[1]
    return isinstance(last, BayesianClassifier) and vars(last).get("noise") == 0


def declared_classes(model: Any, classes: ArrayLike | None) -> Labels | None:
    """Return ``classes``, or else those declared on one of our classifiers."""
    last = split_pipeline(unwrapped(model))[1]
    if classes is None and isinstance(last, BayesianClassifier):
        classes = last.classes
    return None if classes is None else as_classes(classes)


def _as_targets(y: ArrayLike, last: Any, classes: ArrayLike | None) -> Labels:
    """Return class labels; or numbers, or rows of labels, for a model that learns those."""
    if y is None:
        raise ValueError("Learning requires y to be passed, but the target y is None.")
    shape = np.asarray(y).shape
    several = len(shape) == 2 and shape[1] > 1
    if several and (tags := tags_of(last)) is not None:
        several = tags.target_tags.multi_output
    if several or is_regressor(last):
        return check_array(np.atleast_1d(y), dtype=None, ensure_2d=False, copy=True, input_name="y")
    labels = as_labels(column_or_1d(y, warn=True) if shape[1:] == (1,) else y)
    if (declared := declared_classes(last, classes)) is not None:
        check_declared(labels, declared)
    # Only floats can be continuous, and the check warns when most labels are of a new class.
    if labels.dtype.kind not in "biuU" and tags_of(last) is not None:
        check_classification_targets(labels)
    return labels


def _kinds(X: Rows) -> list[bool] | None:
    """Which columns hold numbers, or None if a cell is missing, infinite or hard to judge."""
    if is_pandas(X):
        table = X if X.ndim == 2 else X.to_frame()
        # Arrow refuses to look for a number in a column of text.
        floats = table.loc[
            :, [dtype.kind == "f" or dtype == np.dtype(object) for dtype in table.dtypes]
        ]
        if table.isna().any(axis=None) or floats.isin([np.inf, -np.inf]).any(axis=None):
            return None
        return [dtype.kind in "biuf" for dtype in table.dtypes]
    if sparse.issparse(X):
        return [True] if np.isfinite(X.data).all() else None
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return [True] if np.isfinite(X).all() else None
    cells = np.asarray(X, dtype=object).ravel()
    if all(isinstance(cell, str) for cell in cells):
        return [False]
    return [True] if all(isinstance(c, int | float) and np.isfinite(c) for c in cells) else None
