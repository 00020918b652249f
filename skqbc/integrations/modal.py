"""modAL's own learner and committee, mended. Importing this module changes nothing in modAL."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from skqbc._utils.pipelines import tags_of
from skqbc._utils.rollback import unchanged_on_failure
from skqbc._utils.typing import Floats, Labels, Matrix, Rows
from skqbc.learning._asking import ask, is_from_modal
from skqbc.learning._training import TrainingSet, fit_further, fit_on, is_fitted, unwrapped
from skqbc.strategies._members import voters_proba, warn_of_equal_members
from skqbc.strategies._model import Model

try:
    from modAL import models
    from modAL.disagreement import vote_entropy_sampling
    from modAL.uncertainty import uncertainty_sampling
except ModuleNotFoundError as error:
    raise ImportError(
        'skqbc.integrations.modal needs modAL. Install it with pip install "skqbc[modal]", '
        "or use skqbc.ActiveLearner, which has the same interface."
    ) from error

__all__ = ["ActiveLearner", "Committee"]


class _MendedQuery:
    query_strategy: Callable[..., Any]

    def query(
        self,
        X_pool: Rows,
        n_instances: int | None = None,
        *,
        return_metrics: bool = False,
        **strategy_arguments: Any,
    ) -> tuple[Any, ...]:
        """Return positions in ``X_pool`` and their rows, as `skqbc.ActiveLearner.query` does."""
        seed = int(_modal_generator().integers(2**31))
        answer = ask(self.query_strategy, self, X_pool, n_instances, seed, **strategy_arguments)
        self._review(scores=answer[2])
        return answer if return_metrics else answer[:2]

    def _review(self, scores: Any) -> None:
        """Warn if the scores show that the query was no better than chance."""


class ActiveLearner(_MendedQuery, models.ActiveLearner):
    """modAL's ``ActiveLearner``, able to learn on scikit-learn 1.8 and later.

    It also takes pandas objects and lists, finds rows by position, accepts a single class, undoes
    a failed ``teach``, and can be cloned. As in modAL, the estimator is fitted in place on every
    ``teach``, and ``numpy.random.seed`` decides the bootstrap.

    Parameters
    ----------
    estimator, query_strategy, X_training, y_training, bootstrap_init, on_transformed, **fit_kwargs
        As in modAL.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skqbc import EPClassifier
    >>> from skqbc.integrations.modal import ActiveLearner
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> learner = ActiveLearner(EPClassifier(), X_training=X[::25], y_training=y[::25])
    >>> positions, rows = learner.query(X, n_instances=2)
    >>> learner.teach(rows, y.iloc[positions])
    >>> learner.X_training.shape
    (8, 4)
    """

    estimator: Any
    X_training: Rows | None
    y_training: Labels | None

    def __init__(
        self,
        estimator: Any,
        query_strategy: Callable[..., Any] = uncertainty_sampling,
        X_training: Rows | None = None,
        y_training: ArrayLike | None = None,
        bootstrap_init: bool = False,
        on_transformed: bool = False,
        **fit_kwargs: Any,
    ) -> None:
        super().__init__(estimator, query_strategy, on_transformed=on_transformed)
        self.bootstrap_init = bootstrap_init
        fit_kwargs.pop("force_all_finite", None)  # the estimator decides
        if (X_training is None) != (y_training is None):
            raise ValueError("Pass X_training and y_training together, or neither.")
        if y_training is not None:
            self.fit(X_training, y_training, bootstrap_init, **fit_kwargs)

    @property
    def classes_(self) -> Labels:
        """The classes that the estimator knows."""
        return self.estimator.classes_

    def fit(self, X: Rows, y: ArrayLike, bootstrap: bool = False, **fit_kwargs: Any) -> Self:
        """Forget all labels and learn from these."""
        with _undone_on_failure(self):
            self.X_training = self.y_training = None
            self._add_training_data(X, y)
            self._fit_to_known(bootstrap, **fit_kwargs)
        return self

    def teach(
        self,
        X: Rows,
        y: ArrayLike,
        bootstrap: bool = False,
        only_new: bool = False,
        **fit_kwargs: Any,
    ) -> None:
        """Add labelled rows and fit again, or with ``only_new`` fit on these rows alone."""
        with _undone_on_failure(self):
            if only_new:
                self._fit_on_new(X, y, bootstrap, **fit_kwargs)
            else:
                self._add_training_data(X, y)
                self._fit_to_known(bootstrap, **fit_kwargs)

    def transform_without_estimating(self, X: Rows) -> Matrix:
        """Return rows as numbers, after the transformers of the pipeline or pipelines."""
        if hasattr(self.estimator, "named_estimators_"):
            return _side_by_side(self.estimator.estimators_, X)
        return _side_by_side([self], X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings. The labels are not among them, so a clone has none."""
        settings = copy.copy(self)
        settings.estimator = unwrapped(self.estimator)
        params = super(ActiveLearner, settings).get_params(deep)
        return {name: value for name, value in params.items() if not name.endswith("_training")}

    def __sklearn_is_fitted__(self) -> bool:
        return self.y_training is not None or is_fitted(self.estimator)

    def __sklearn_tags__(self) -> Any:
        return tags_of(unwrapped(self.estimator)) or super().__sklearn_tags__()

    def _add_training_data(self, X: Rows, y: ArrayLike) -> None:
        known = TrainingSet(self.X_training, self.y_training).plus(X, y, self.estimator, None)
        self.X_training, self.y_training = known.X, known.y

    def _fit_to_known(self, bootstrap: bool = False, **fit_kwargs: Any) -> Self:
        lesson = TrainingSet(self.X_training, self.y_training)
        lesson = lesson.resampled(_modal_generator()) if bootstrap else lesson
        self.estimator = fit_on(self.estimator, lesson, **fit_kwargs)
        return self

    def _fit_on_new(
        self, X: Rows, y: ArrayLike, bootstrap: bool = False, **fit_kwargs: Any
    ) -> Self:
        lesson = TrainingSet().plus(X, y, self.estimator, None)
        lesson = lesson.resampled(_modal_generator()) if bootstrap else lesson
        self.estimator = fit_further(self.estimator, lesson, **fit_kwargs)
        return self


class Committee(_MendedQuery, ClassifierMixin, models.Committee):
    """modAL's ``Committee``, for any container and any type of label.

    The second argument of ``query`` is the number of rows, as it is for a learner. A failed
    ``teach`` is undone for every member.

    Parameters
    ----------
    learner_list : list
        This module's learners, or skqbc's.
    query_strategy, on_transformed
        As in modAL.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skqbc.integrations.modal import ActiveLearner, Committee
    >>> X, y = load_iris(return_X_y=True)
    >>> committee = Committee([ActiveLearner(DecisionTreeClassifier()) for _ in range(5)])
    >>> positions, rows = committee.query(X, 10)
    >>> committee.teach(rows, y[positions], bootstrap=True)
    >>> committee.vote(X).shape
    (150, 5)
    """

    def __init__(
        self,
        learner_list: list[Any],
        query_strategy: Callable[..., Any] = vote_entropy_sampling,
        on_transformed: bool = False,
    ) -> None:
        if not isinstance(learner_list, list) or not learner_list:
            raise ValueError(f"learner_list must be a list of learners, got {learner_list!r}.")
        if others := [type(x).__name__ for x in learner_list if not hasattr(x, "teach")]:
            raise ValueError(f"learner_list holds a bare {others[0]}. Wrap it in ActiveLearner.")
        super().__init__(learner_list, query_strategy, on_transformed)

    def fit(self, X: Rows, y: ArrayLike, **fit_kwargs: Any) -> Self:
        """Make every member forget its labels and learn from these."""
        with self._all_or_nothing():
            super().fit(X, y, **fit_kwargs)
        return self

    def teach(
        self,
        X: Rows,
        y: ArrayLike,
        bootstrap: bool = False,
        only_new: bool = False,
        **fit_kwargs: Any,
    ) -> None:
        """Teach every member these rows."""
        with self._all_or_nothing():
            super().teach(X, y, bootstrap=bootstrap, only_new=only_new, **fit_kwargs)

    def rebag(self, **fit_kwargs: Any) -> None:
        """Fit every member on a new resample of its labels."""
        self._check_fitted()
        with self._all_or_nothing():
            super().rebag(**fit_kwargs)
            self._set_classes()

    def vote(self, X: Rows, **predict_kwargs: Any) -> Labels:
        """Return each member's class for each row, of shape (rows, members)."""
        self._check_fitted()
        return np.column_stack([learner.predict(X, **predict_kwargs) for learner in self])

    def vote_proba(self, X: Rows, **predict_proba_kwargs: Any) -> Floats:
        """Return each member's probabilities, of shape (rows, members, classes)."""
        self._check_fitted()
        if predict_proba_kwargs:
            return super().vote_proba(X, **predict_proba_kwargs)
        return voters_proba(self, X).transpose(1, 0, 2)

    def transform_without_estimating(self, X: Rows) -> Matrix:
        """Return rows as numbers, with every member's features side by side."""
        return _side_by_side(self.learner_list, X)

    def __sklearn_is_fitted__(self) -> bool:
        return self.classes_ is not None

    def _set_classes(self) -> None:
        super()._set_classes()
        self.X_training = self.learner_list[0].X_training

    def _check_fitted(self) -> None:
        if self.classes_ is None:
            raise NotFittedError("Some members of this committee have no labels. Call teach first.")

    def _review(self, scores: Any) -> None:
        polled = is_from_modal(self.query_strategy) and Model.of(self).is_informed
        if polled and not np.any(np.abs(scores) > 1e-12):
            warn_of_equal_members()

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        with ExitStack() as stack:
            for learner in self:
                stack.enter_context(_undone_on_failure(learner))
            yield


@contextmanager
def _undone_on_failure(learner: Any) -> Iterator[None]:
    # modAL's learners fit in place, and an estimator that fails may be left half fitted.
    in_place = "estimator" in vars(learner)
    backup = copy.deepcopy(learner.estimator) if in_place else None
    try:
        with unchanged_on_failure(learner):
            yield
    except BaseException:
        if in_place:  # the caller may hold the estimator, so it stays the same object
            vars(learner.estimator).clear()
            vars(learner.estimator).update(vars(backup))
        raise


def _side_by_side(learners: list[Any], X: Rows) -> Matrix:
    parts = [m.fitted_to(X) if m.is_blind else m for m in map(Model.of, learners)]
    blocks = [model.features(model.transform(X)) for model in parts]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    return np.hstack(blocks)


def _modal_generator() -> np.random.Generator:
    # modAL has no random_state, so its scripts rely on numpy's global seed.
    return np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002
