"""The labelling loop: ask which rows to label, teach their labels, predict."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError

from skqbc._utils.labels import as_classes
from skqbc._utils.pipelines import split_pipeline
from skqbc._utils.random import RandomState, draw_seed
from skqbc._utils.rollback import unchanged_on_failure
from skqbc._utils.rows import take_rows
from skqbc._utils.typing import Floats, Ints, Labels, Rows
from skqbc.estimators import EPClassifier
from skqbc.estimators._base import BayesianClassifier
from skqbc.learning._training import TrainingSet, fit_on, is_hard, with_settings
from skqbc.strategies import Margin, Strategy
from skqbc.strategies._model import Model
from skqbc.strategies._request import Request, check_positions

_SETTINGS = ("estimator", "query_strategy", "classes", "on_transformed", "random_state")


class ActiveLearner(ClassifierMixin, BaseEstimator):
    """A classifier, a strategy and the labels so far, with the interface of modAL's learner.

    Parameters
    ----------
    estimator : classifier or Pipeline, optional
        By default `EPClassifier`. It is copied, never changed. One that is already fitted is used
        as it is until the first label.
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
    >>> learner.score(X, y) > 0.95
    True
    """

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
    ) -> None:
        self._template = estimator
        self.query_strategy = query_strategy
        self.classes = classes
        self.on_transformed = on_transformed
        self.random_state = random_state
        self._forget()
        if query_strategy is not None and not callable(query_strategy):
            raise ValueError(
                f"query_strategy must be callable, such as Margin(); got {query_strategy!r}."
            )
        if (X_training is None) != (y_training is None):
            raise ValueError("Pass X_training and y_training together, or neither.")
        if y_training is not None:
            self.teach(X_training, y_training, bootstrap=bootstrap_init)

    @property
    def estimator(self) -> Any:
        if self._model is None and not self._training and self._came_fitted:
            return self._template
        if not self._training and self._model is None:
            return self._blank()
        if self._stale:
            self._catch_up()
        return self._model

    @estimator.setter
    def estimator(self, estimator: Any) -> None:
        self.set_params(estimator=estimator)

    @property
    def X_training(self) -> Rows | None:
        return self._training.X

    @property
    def y_training(self) -> Labels | None:
        return self._training.y

    @property
    def classes_(self) -> Labels:
        return self._fitted().classes_ if self.classes is None else as_classes(self.classes)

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
        request = Request.of(X_pool, 1 if n_instances is None else n_instances, exclude, pending)
        if n_instances is not None:
            strategy_arguments["n_instances"] = n_instances
        strategy = self._strategy()
        if isinstance(strategy, Strategy):
            positions, scores = strategy(
                self, request.pool, exclude=exclude, pending=pending, **strategy_arguments
            )
        else:
            positions, scores = self._ask_callable(strategy, X_pool, request, strategy_arguments)
        rows = request.pool.take(positions)
        return (positions, rows, scores) if return_metrics else (positions, rows)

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
            blank = self._blank()
            lesson = (TrainingSet() if only_new else self._training).plus(X, y, blank, self.classes)
            if not only_new:
                self._training, self._stale = lesson, True
            if only_new or bootstrap or fit_arguments:
                if only_new and self.__sklearn_is_fitted__():
                    blank = copy.deepcopy(self.estimator)
                if bootstrap:
                    lesson = lesson.resampled(np.random.default_rng([self._seed, len(lesson)]))
                self._model = fit_on(blank, lesson, **fit_arguments)
                self._stale, self._n_learnt = False, 0
            elif is_hard(blank):
                # Without noise, only a fit shows that the labels do not contradict each other.
                self._catch_up()

    def fit(self, X: Rows, y: ArrayLike, bootstrap: bool = False, **fit_arguments: Any) -> Self:
        """Forget all labels, then `teach` these."""
        with unchanged_on_failure(self):
            self._forget()
            self.teach(X, y, bootstrap=bootstrap, **fit_arguments)
            self._fitted()
        return self

    def predict(self, X: Rows) -> Labels:
        """Return the likeliest class of each row."""
        return self._fitted().predict(X)

    def predict_proba(self, X: Rows) -> Floats:
        """Return the probability of each class, with columns in the order of ``classes_``."""
        model = self._fitted()
        proba, classes = model.predict_proba(X), self.classes_
        if np.array_equal(model.classes_, classes):
            return proba
        return proba @ (np.asarray(model.classes_)[:, None] == classes).astype(float)

    def transform_without_estimating(self, X: Rows) -> Rows:
        """Return rows as the classifier at the end of the pipeline sees them.

        Before there are labels, the transformers are fitted on ``X``.
        """
        model = Model.of(self)
        return (model if model.is_informed else model.fitted_to(X)).transform(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, which include neither the labels nor the fitted estimator."""
        params = {name: getattr(self, name) for name in _SETTINGS[1:]}
        params["estimator"] = self._template
        for name, part in list(params.items()) if deep else ():
            if hasattr(part, "get_params"):
                params |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings. The labels are kept, and the estimator is fitted again when needed."""
        settings = self.get_params(deep=False)
        if unknown := {name.partition("__")[0] for name in params} - set(settings):
            raise ValueError(f"ActiveLearner has no {sorted(unknown)}; it has {list(_SETTINGS)}.")
        settings |= {name: value for name, value in params.items() if "__" not in name}
        for name, value in params.items():
            owner, _, key = name.partition("__")
            if key:
                part = (
                    EPClassifier()
                    if settings[owner] is None and owner == "estimator"
                    else settings[owner]
                )
                settings[owner] = clone(part).set_params(**{key: value})
        fresh = type(self)(**settings, X_training=self.X_training, y_training=self.y_training)
        vars(self).update(vars(fresh))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._training) or self._model is not None or self._came_fitted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(blank := self._blank(), "__sklearn_tags__"):
            tags.input_tags = blank.__sklearn_tags__().input_tags
        return tags

    @property
    def _came_fitted(self) -> bool:
        return hasattr(self._template, "classes_")

    def _forget(self) -> None:
        self._training = TrainingSet()
        self._model: Any = None
        self._stale, self._n_learnt = False, 0
        self._seed = draw_seed(self.random_state)

    def _fitted(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This learner has no labels yet. Call teach before predicting.")
        return self.estimator

    def _blank(self) -> Any:
        template = EPClassifier() if self._template is None else self._template
        seed = None if self.random_state is None else self._seed
        return with_settings(template, classes=self.classes, seed=seed)

    def _catch_up(self) -> None:
        """Fit to all labels, starting from the last posterior if the features are the same."""
        if self._n_learnt and isinstance(self._model, BayesianClassifier):
            new = slice(self._n_learnt, None)
            self._model.partial_fit(
                take_rows(self.X_training, new), take_rows(self.y_training, new)
            )
        else:
            self._model = fit_on(self._blank(), self._training)
        self._stale, self._n_learnt = False, len(self._training)

    def _strategy(self) -> Callable[..., Any]:
        strategy = self.query_strategy
        if strategy is None:
            classifier = split_pipeline(self.estimator)[1]
            if isinstance(classifier, BayesianClassifier):
                return classifier._default_strategy(self._seed)
            return Margin(random_state=self._seed)
        if isinstance(strategy, Strategy) and strategy.random_state is None:
            strategy = copy.copy(strategy)
            strategy.random_state = self._seed
        return strategy

    def _ask_callable(
        self,
        strategy: Callable[..., Any],
        X_pool: Rows,
        request: Request,
        arguments: dict[str, Any],
    ) -> tuple[Ints, Any]:
        """Show a plain function only the rows on offer, and check what it returns."""
        offered = np.setdiff1d(np.arange(request.pool.n_rows), request.barred)
        if arguments.get("n_instances") == 1 and not _accepts(strategy, "n_instances"):
            del arguments["n_instances"]
        rows = request.pool.take(offered) if len(request.barred) else X_pool
        answer = strategy(self, rows, **arguments)
        picks, scores = answer if isinstance(answer, tuple) else (answer, None)
        picks = check_positions("The query strategy's result", picks, len(offered))
        if len(np.unique(picks)) < len(picks):
            raise ValueError(f"The query strategy chose a row twice: {picks}. Use another one.")
        return offered[picks], scores


def _accepts(function: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
