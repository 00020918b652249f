"""A campaign's model, which depends on nothing but the pool, the seed and the labels in order."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skqbc._utils.errors import EmptyVersionSpaceError
from skqbc._utils.labels import align_proba
from skqbc._utils.pipelines import check_rows_kept, needs_labels
from skqbc._utils.progress import track
from skqbc._utils.rows import as_rows, count_rows, is_dask, map_chunks, take_rows
from skqbc._utils.typing import Floats, Ints, Labels, Rows
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._training import with_settings

_FOLDS = 10


def as_learner(learner: Any) -> ActiveLearner:
    """Return a learner that has the settings of ``learner``, or has it as its classifier."""
    if not isinstance(learner, ActiveLearner):
        if learner is not None and (hasattr(learner, "teach") or not hasattr(learner, "fit")):
            raise ValueError(
                "learner must be skqbc's ActiveLearner, a classifier or a Pipeline, "
                f"got {type(learner).__module__}.{type(learner).__name__}."
            )
        learner = ActiveLearner(learner)
    if learner.y_training is not None:
        raise ValueError(
            "A campaign rebuilds its model from its own labels, so it would lose those that this "
            "learner has. Add their rows to the pool and tell the campaign their labels."
        )
    return ActiveLearner(**copy.deepcopy(learner.get_params(deep=False)))


class PoolFeatures:
    """The pool after a pipeline's leading unsupervised steps, and a learner for the other steps."""

    def __init__(self, pool: Rows, learner: ActiveLearner, seed: int) -> None:
        self._pool = pool
        self._settings = learner.get_params(deep=False)
        if not isinstance(learner.random_state, int | np.integer):
            self._settings["random_state"] = seed
        self._steps: list[tuple[str, Any]] = []
        model = self._settings["estimator"]
        while isinstance(model, Pipeline):
            name, step = model.steps[0]
            if len(model) == 1:
                model = step
            elif _is_unsupervised(step):
                self._steps.append((f"{len(self._steps)}-{name}", step))
                model = model[1:]
            else:
                break
        self._settings["estimator"] = model

    @cached_property
    def _fitted(self) -> tuple[list[tuple[str, Any]], Rows]:
        steps, X = [], self._pool
        for name, step in self._steps:
            if step not in (None, "passthrough"):
                step = with_settings(step, classes=None, seed=self._settings["random_state"])
                apply = step.transform if isinstance(step, FrozenEstimator) else step.fit_transform
                X = apply(_in_memory(X))
                check_rows_kept(step, count_rows(self._pool), X)
                steps.append((name, step))
        return steps, as_rows(X)

    @property
    def X(self) -> Rows:
        return self._fitted[1]

    def learner(self, rows: Ints, labels: Labels, classes: Labels | None) -> ActiveLearner:
        learner = ActiveLearner(**{**self._settings, "classes": classes})
        if len(rows):
            try:
                learner.teach(take_rows(self.X, rows), labels)
            except EmptyVersionSpaceError as error:
                raise EmptyVersionSpaceError(rows[list(error.rows)]) from None
        return learner

    def in_front_of(self, classifier: Any) -> Any:
        steps = self._fitted[0]
        return Pipeline([*steps, ("classifier", classifier)]) if steps else classifier


class PoolModel:
    """The model given ``labels`` for ``rows``. Whatever it works out, it works out once."""

    def __init__(
        self, features: PoolFeatures, rows: Ints, labels: Labels, declared: Labels | None
    ) -> None:
        self._features, self.rows, self.labels, self._declared = features, rows, labels, declared
        self.classes = np.unique(labels) if declared is None else declared

    def has(self, rows: Ints, labels: Labels, declared: Labels | None) -> bool:
        pairs = [(self.rows, rows), (self.labels, labels), (self._declared, declared)]
        return all(np.array_equal(np.asarray(mine), np.asarray(other)) for mine, other in pairs)

    def earlier(self, n_labels: int) -> PoolModel:
        if n_labels == len(self.rows):
            return self
        return PoolModel(
            self._features, self.rows[:n_labels], self.labels[:n_labels], self._declared
        )

    def query(self, n: int, exclude: Ints, pending: Ints) -> Ints:
        return self._learner.query(self._features.X, n, exclude=exclude, pending=pending)[0]

    def standalone(self) -> Any:
        """Return a copy of the fitted classifier that takes rows as the pool has them."""
        return copy.deepcopy(self._features.in_front_of(self._learner.estimator))

    @cached_property
    def predictions(self) -> Labels:
        return self._over_pool(self._learner.predict)

    @cached_property
    def proba(self) -> Floats:
        return self._over_pool(lambda rows: self._proba_of(self._learner, rows))

    @cached_property
    def held_out_proba(self) -> Floats:
        """Class probabilities for each labelled row, from a model that has not seen its label."""
        fitted = self._learner.estimator
        if hasattr(fitted, "leave_one_out_proba"):
            return align_proba(fitted.leave_one_out_proba(), fitted.classes_, self.classes)
        proba = np.full((len(self.rows), len(self.classes)), 1 / len(self.classes))
        # Dealing the rows out class by class gives every fold its share of each.
        folds = np.argsort(np.argsort(self.labels, kind="stable")) % _FOLDS
        n_folds = min(len(folds), _FOLDS) if len(folds) > 1 else 0
        for fold in track(range(n_folds), "Cross-validating", n_folds):
            held = folds == fold
            learner = self._features.learner(self.rows[~held], self.labels[~held], self._declared)
            rows = take_rows(self._features.X, self.rows[held])
            proba[held] = self._proba_of(learner, _in_memory(rows))
        return proba

    @cached_property
    def _learner(self) -> ActiveLearner:
        return self._features.learner(self.rows, self.labels, self._declared)

    def _over_pool(self, function: Callable[[Rows], NDArray[Any]]) -> NDArray[Any]:
        return map_chunks(lambda rows: function(_in_memory(rows)), self._features.X)

    def _proba_of(self, learner: ActiveLearner, rows: Rows) -> Floats:
        fitted = learner.estimator
        if hasattr(fitted, "predict_proba"):
            proba = fitted.predict_proba(rows)
        elif hasattr(fitted, "decision_function"):
            scores = fitted.decision_function(rows)
            proba = softmax(np.outer(scores, [-1, 1]) if scores.ndim == 1 else 2 * scores, axis=1)
        else:
            proba = (fitted.predict(rows)[:, None] == fitted.classes_).astype(float)
        return align_proba(proba, fitted.classes_, self.classes)


def _is_unsupervised(step: Any) -> bool:
    if step in (None, "passthrough") or isinstance(step, FrozenEstimator):
        return True
    return hasattr(step, "fit_transform") and not needs_labels(step)


def _in_memory(rows: Rows) -> Rows:
    return rows.compute() if is_dask(rows) else rows
