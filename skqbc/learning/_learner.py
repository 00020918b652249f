"""The labelling loop: ask which rows to label, teach their labels, predict."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score

from skqbc._utils.labels import align_proba
from skqbc._utils.lazy import map_rows
from skqbc._utils.pipelines import split_pipeline, tags_of
from skqbc._utils.random import RandomState, draw_seed
from skqbc._utils.rollback import unchanged_on_failure
from skqbc._utils.rows import as_rows, is_dask, map_chunks
from skqbc._utils.typing import Floats, Labels, Rows
from skqbc.estimators import EPClassifier
from skqbc.estimators._base import BayesianClassifier
from skqbc.learning._asking import ask
from skqbc.learning._training import (
    TrainingSet,
    declared_classes,
    fit_further,
    fit_on,
    is_fitted,
    is_hard,
    unwrapped,
    with_settings,
)
from skqbc.strategies import Margin, Strategy
from skqbc.strategies._model import Model

_SETTINGS = ("query_strategy", "classes", "bootstrap_init", "on_transformed", "random_state")


class ActiveLearner(ClassifierMixin, BaseEstimator):
    """A classifier, a strategy and the labels so far, with the interface of modAL's learner.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        By default `EPClassifier`. It is copied, never changed. One that is already fitted is used
        as it is until the first label. A regressor or multi-label classifier needs a
        ``query_strategy`` that suits it.
    query_strategy : Strategy or callable, optional
        Called as ``query_strategy(learner, X_pool, n_instances=n)``, and returns positions, or
        positions and scores. By default the one that suits the estimator.
    X_training, y_training : optional
        Rows that are already labelled.
    classes : array-like, optional
        All classes there can be. Without it, a new class may turn up at any time.
    bootstrap_init : bool, default=False
        Fit first on a resample of ``X_training``, so that the learners of a committee differ.
    on_transformed : bool, default=False
        Tells modAL's strategies to measure distances after the pipeline's transformers. skqbc's
        always do.
    random_state : int, Generator or RandomState, optional
        Seeds the estimator and the strategy, where they have no seed of their own.
    **fit_arguments
        Passed on to the estimator's ``fit`` with ``X_training``.

    Attributes
    ----------
    estimator : classifier or Pipeline
        Fitted to every label so far. The fit happens when it is first needed.
    X_training, y_training
        The labelled rows, in the container they came in, and their labels. None at first.
    classes_ : ndarray

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skqbc import ActiveLearner
    >>> X, y = load_wine(return_X_y=True)
    >>> learner, labelled = ActiveLearner(random_state=0), []
    >>> for _ in range(5):
    ...     positions, rows = learner.query(X, n_instances=5, exclude=labelled)
    ...     learner.teach(rows, y[positions])
    ...     labelled.extend(positions)
    >>> learner.X_training.shape, learner.predict_proba(X).shape
    ((25, 13), (178, 3))
    """

    _training: TrainingSet

    def __init__(
        self,
        estimator: Any = None,
        query_strategy: Callable[..., Any] | None = None,
        X_training: Rows | None = None,
        y_training: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
        bootstrap_init: bool = False,
        on_transformed: bool = False,
        random_state: RandomState = None,
        **fit_arguments: Any,
    ) -> None:
        self._template = estimator
        self.query_strategy = query_strategy
        self.classes = classes
        self.bootstrap_init = bootstrap_init
        self.on_transformed = on_transformed
        self.random_state = random_state
        self._check_strategy()
        self._forget()
        fit_arguments.pop("force_all_finite", None)  # modAL's; here the estimator decides
        if (X_training is None) != (y_training is None):
            raise ValueError("Pass X_training and y_training together, or neither.")
        if y_training is not None:
            self.teach(X_training, y_training, bootstrap=bootstrap_init, **fit_arguments)
        elif fit_arguments:
            raise TypeError(f"ActiveLearner got unexpected arguments {sorted(fit_arguments)}.")

    @property
    def estimator(self) -> Any:
        """The estimator, fitted to every label so far."""
        if self._stale:
            try:
                self._catch_up()
            except Exception as error:
                error.add_note(
                    f"This came from fitting the learner's {len(self._training)} labels, which are "
                    "kept. Teach more rows, or change the estimator with set_params."
                )
                raise
        return self._model

    @estimator.setter
    def estimator(self, estimator: Any) -> None:
        self.set_params(estimator=estimator)

    @property
    def X_training(self) -> Rows | None:
        """The labelled rows."""
        return self._training.X

    @property
    def y_training(self) -> Labels | None:
        """Their labels."""
        return self._training.y

    @property
    def classes_(self) -> Labels:
        """The declared classes, or else those that the estimator has seen."""
        declared = declared_classes(self._model, self.classes)
        return self._fitted().classes_ if declared is None else declared

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the estimator takes."""
        return self._fitted().n_features_in_

    def query(
        self,
        X_pool: Rows,
        n_instances: int | None = None,
        *,
        exclude: ArrayLike = (),
        pending: ArrayLike = (),
        return_metrics: bool = False,
        **strategy_arguments: Any,
    ) -> tuple[Any, ...]:
        """Choose the rows to label next.

        Parameters
        ----------
        X_pool : array, DataFrame, sparse matrix, list or Dask collection
            Unlabelled rows.
        n_instances : int, optional
            How many to choose: one, unless the strategy has a default of its own.
        exclude : array-like of int, optional
            Positions that must not be chosen, such as those of labelled rows.
        pending : array-like of int, optional
            Positions that are out for labelling. The batch avoids them and rows like them.
        return_metrics : bool, default=False
            Also return the strategy's scores for the chosen rows.
        **strategy_arguments
            Passed on to the strategy.

        Returns
        -------
        positions : ndarray of shape (n_instances,)
            Distinct positions in ``X_pool``, never index labels, the best first.
        rows
            Those rows, in the pool's kind of container.
        """
        arguments = {"exclude": exclude, "pending": pending, **strategy_arguments}
        answer = ask(self._strategy(), self, X_pool, n_instances, self._seed, **arguments)
        return answer if return_metrics else answer[:2]

    def teach(
        self,
        X: Rows,
        y: ArrayLike,
        bootstrap: bool = False,
        only_new: bool = False,
        **fit_arguments: Any,
    ) -> None:
        """Add labelled rows. They are checked at once; if they are refused, nothing changes.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or list
        y : array-like
            One label per row.
        bootstrap : bool, default=False
            Fit on a resample, with replacement, of the labelled rows.
        only_new : bool, default=False
            Call the estimator's ``fit`` on these rows alone, and do not add them to ``X_training``.
        **fit_arguments
            Passed on to the estimator's ``fit``.
        """
        with unchanged_on_failure(self):
            if only_new:
                self._fit_on_new(X, y, bootstrap, **fit_arguments)
            else:
                self._add_training_data(X, y)
                self._fit_to_known(bootstrap, **fit_arguments)

    def fit(self, X: Rows, y: ArrayLike, bootstrap: bool = False, **fit_arguments: Any) -> Self:
        """Forget all labels, then `teach` these and fit at once."""
        with unchanged_on_failure(self):
            self._forget()
            self.teach(X, y, bootstrap=bootstrap, **fit_arguments)
            if self._stale:
                self._catch_up()
        return self

    def predict(self, X: Rows, **predict_arguments: Any) -> Labels:
        """Return the likeliest class of each row; lazily if ``X`` is a Dask collection."""
        model = self._fitted()
        if predict_arguments:
            return model.predict(X, **predict_arguments)
        return self._per_row(model.predict, X, getattr(model, "classes_", [0.0])[:1])

    def predict_proba(self, X: Rows, **predict_arguments: Any) -> Floats:
        """Return the probability of each class, with columns in the order of ``classes_``."""
        model, declared = self._fitted(), declared_classes(self._model, self.classes)
        proba = partial(model.predict_proba, **predict_arguments)
        if declared is not None:
            proba = partial(_aligned, proba, model.classes_, declared)
        return self._per_row(proba, X, np.zeros((1, len(getattr(self, "classes_", ())))))

    def score(self, X: Rows, y: ArrayLike, **score_arguments: Any) -> float:
        """Return the estimator's own score, which for most classifiers is the accuracy."""
        if is_dask(X):
            predicted = np.asarray(self.predict(X))
            return accuracy_score(np.asarray(y), predicted, **score_arguments)
        return self._fitted().score(as_rows(X), y, **score_arguments)

    def transform_without_estimating(self, X: Rows) -> Rows:
        """Return rows after the pipeline's transformers, as numbers to measure distances between.

        Until there are two classes, the transformers are fitted on ``X``.
        """
        model = Model.of(self)
        model = model.fitted_to(X) if model.is_blind else model
        return model.features(model.transform(X))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, which include neither the labels nor the fitted estimator."""
        params = {"estimator": self._template} | {name: getattr(self, name) for name in _SETTINGS}
        for name, part in list(params.items()) if deep else ():
            if hasattr(part, "get_params"):
                params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings. The labels are kept, and the estimator is fitted again when needed."""
        settings = self.get_params(deep=False)
        changed = {name.partition("__")[0] for name in params}
        if unknown := changed - set(settings):
            raise ValueError(f"ActiveLearner has no {sorted(unknown)}; it has {list(settings)}.")
        settings |= {name: value for name, value in params.items() if "__" not in name}
        for owner, _, key in (name.partition("__") for name in params if "__" in name):
            part = _or_default(settings[owner]) if owner == "estimator" else settings[owner]
            if not hasattr(part, "set_params"):
                raise ValueError(f"Cannot set {key} on {owner}={part!r}. Set {owner} itself.")
            settings[owner] = clone(part).set_params(**{key: params[f"{owner}__{key}"]})
        with unchanged_on_failure(self):
            self.__dict__.update(_template=settings.pop("estimator"), **settings)
            self._check_strategy()
            if changed & {"estimator", "classes", "random_state"}:
                known = self._training
                self._forget()
                if known.y is not None:
                    self.teach(known.X, known.y)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return self._has_learnt

    def __sklearn_tags__(self) -> Any:
        return tags_of(unwrapped(self._model)) or super().__sklearn_tags__()

    # modAL's Committee teaches its members through the next three methods.

    def _add_training_data(self, X: Rows, y: ArrayLike) -> None:
        self._training = self._training.plus(X, y, self._model, self.classes)
        self._stale = self._has_learnt = True

    def _fit_to_known(self, bootstrap: bool = False, **fit_arguments: Any) -> None:
        if bootstrap or fit_arguments:
            lesson = self._resampled(self._training) if bootstrap else self._training
            self._adopt(fit_on(self._blank(), lesson, **fit_arguments))
        elif is_hard(self._model):
            # Without noise, only a fit shows that the labels do not contradict each other.
            self._catch_up()

    def _fit_on_new(
        self, X: Rows, y: ArrayLike, bootstrap: bool = False, **fit_arguments: Any
    ) -> None:
        lesson = TrainingSet().plus(X, y, self._model, self.classes)
        lesson = self._resampled(lesson) if bootstrap else lesson
        self._adopt(fit_further(copy.deepcopy(self.estimator), lesson, **fit_arguments))

    def _catch_up(self) -> None:
        """Fit to all labels, starting from the last posterior if the features are the same."""
        if self._n_learnt and isinstance(self._model, BayesianClassifier):
            new = self._training.take(slice(self._n_learnt, None))
            model = copy.copy(self._model).partial_fit(new.X, np.asarray(new.y))
        else:
            model = fit_on(self._blank(), self._training)
        self._adopt(model, n_learnt=len(self._training))

    def _adopt(self, model: Any, n_learnt: int = 0) -> None:
        """``n_learnt`` counts the training rows that ``model`` holds, if it holds no others."""
        self._model, self._n_learnt = model, n_learnt
        self._stale, self._has_learnt = False, True

    def _forget(self) -> None:
        self._seed = draw_seed(self.random_state)
        self._training, self._n_resamples = TrainingSet(), 0
        template = _or_default(self._template)
        blank = with_settings(template, self.classes, self._seed)
        declared_classes(blank, self.classes)  # checks them
        self._adopt(template if is_fitted(template) else blank)
        self._has_learnt = self._model is template

    def _blank(self) -> Any:
        return with_settings(unwrapped(self._model), self.classes, self._seed)

    def _resampled(self, lesson: TrainingSet) -> TrainingSet:
        self._n_resamples += 1
        return lesson.resampled(np.random.default_rng([self._seed, self._n_resamples]))

    def _fitted(self) -> Any:
        if not self._has_learnt:
            raise NotFittedError("This learner has no labels yet. Call teach before predicting.")
        return self.estimator

    def _per_row(self, function: Callable[[Rows], Any], X: Rows, example: Any) -> NDArray[Any]:
        """Apply ``function`` in chunks. ``example`` is like its result for one row."""
        if getattr(self.y_training, "ndim", 1) == 2:  # may give a list, with one array per label
            return function(X)
        if is_dask(X):
            return map_rows(partial(map_chunks, function), X, np.asarray(example))
        return map_chunks(function, as_rows(X))

    def _check_strategy(self) -> None:
        strategy = self.query_strategy
        if strategy is not None and (isinstance(strategy, type) or not callable(strategy)):
            raise ValueError(
                f"query_strategy must be a function or an object like Margin(), got {strategy!r}."
            )

    def _strategy(self) -> Callable[..., Any]:
        strategy = self.query_strategy
        if strategy is None:
            last = split_pipeline(unwrapped(self.estimator))[1]
            if isinstance(last, BayesianClassifier):
                return last._default_strategy(self._seed)
            return Margin(random_state=self._seed)
        if isinstance(strategy, Strategy) and getattr(strategy, "random_state", 0) is None:
            strategy = copy.copy(strategy)
            strategy.random_state = self._seed
        return strategy


def _or_default(estimator: Any) -> Any:
    return EPClassifier() if estimator is None else estimator


def _aligned(
    predict_proba: Callable[[Rows], Floats], classes: Labels, declared: Labels, X: Rows
) -> Floats:
    return align_proba(predict_proba(X), classes, declared)
