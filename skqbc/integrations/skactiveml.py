"""skqbc's strategies under scikit-activeml's contract for pools."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skqbc._utils.checks import check_count
from skqbc._utils.random import draw_seed
from skqbc._utils.rows import as_rows, count_rows, take_rows
from skqbc._utils.typing import Floats, Ints, Rows
from skqbc.learning._learner import ActiveLearner
from skqbc.learning._training import is_fitted
from skqbc.strategies import Strategy
from skqbc.strategies._model import Model

try:
    from skactiveml.base import SingleAnnotatorPoolQueryStrategy, SkactivemlClassifier
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.utils import check_equal_missing_label, labeled_indices, unlabeled_indices
except ModuleNotFoundError as error:
    raise ImportError(
        "skqbc.integrations.skactiveml needs scikit-activeml. Install it with "
        'pip install "skqbc[skactiveml]".'
    ) from error

__all__ = ["PoolStrategy"]


class PoolStrategy(SingleAnnotatorPoolQueryStrategy):
    """One of skqbc's strategies, as a pool strategy of scikit-activeml.

    Parameters
    ----------
    strategy : skqbc.strategies.Strategy, optional
        By default the one that suits the classifier.
    missing_label : scalar, str or None, default=nan
        What ``y`` holds for a row without a label.
    random_state : int or RandomState, optional
        Seeds the strategy and the classifier, where they have no seed of their own.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from skqbc import EPClassifier
    >>> from skqbc.integrations.skactiveml import PoolStrategy
    >>> from skqbc.strategies import ALAMP
    >>> X, y_true = load_iris(return_X_y=True)
    >>> y, strategy = np.full(len(X), np.nan), PoolStrategy(ALAMP(), random_state=0)
    >>> for _ in range(3):
    ...     chosen = strategy.query(X, y, EPClassifier(), batch_size=4)
    ...     y[chosen] = y_true[chosen]
    >>> int(np.isfinite(y).sum())
    12
    """

    def __init__(
        self,
        strategy: Strategy | None = None,
        missing_label: Any = np.nan,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(missing_label=missing_label, random_state=random_state)
        self.strategy = strategy

    def query(
        self,
        X: Rows,
        y: ArrayLike,
        clf: Any = None,
        fit_clf: bool = True,
        candidates: Rows | None = None,
        batch_size: int = 1,
        return_utilities: bool = False,
        y_pool: ArrayLike | None = None,
    ) -> Ints | tuple[Ints, Floats]:
        """Choose the rows to label next.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or list
            Labelled and unlabelled rows.
        y : array-like of shape (n_rows,)
            Their labels, or ``missing_label``.
        clf : classifier or Pipeline, optional
            scikit-activeml's, or a plain one. By default `skqbc.EPClassifier`.
        fit_clf : bool, default=True
            Fit a copy of ``clf`` to the labels, rather than use it as it is.
        candidates : array-like, optional
            Positions in ``X``, or a table of other rows. By default the unlabelled rows.
        batch_size : int, default=1
        return_utilities : bool, default=False
        y_pool : array-like, optional
            For `LabelInformedALAMP`: the true label of each row of ``X``, or of the other table.

        Returns
        -------
        positions : ndarray of shape (batch_size,)
            In ``X``, or in ``candidates`` if that is a table.
        utilities : ndarray of shape (batch_size, n_rows)
            If asked for: the scores before each pick, with NaN for rows not on offer. A row that
            was picked for being unlike the others is raised just above the best score.
        """
        if self.strategy is not None and not isinstance(self.strategy, Strategy):
            raise ValueError(f"strategy must be one of skqbc.strategies, got {self.strategy!r}.")
        is_table = candidates is not None and np.ndim(candidates) > 1
        X = as_rows(X)
        pool = as_rows(candidates) if is_table else X
        # The contract's check takes only dense numbers. It sees blanks; the model checks the rows.
        _, y, offered, batch_size, _ = self._validate_data(
            np.zeros((count_rows(X), 1)),
            y,
            np.zeros((count_rows(pool), 1)) if is_table else candidates,
            check_count("batch_size", batch_size),
            return_utilities,
        )
        del self.n_features_in_
        if offered is None:
            offered = unlabeled_indices(y, self.missing_label)
        if not len(offered):
            raise ValueError("There are no candidates. Pass at least one unlabelled row.")
        exclude = np.empty(0, int) if is_table else np.delete(np.arange(count_rows(X)), offered)

        model, strategy = self._prepare(X, np.asarray(y), clf, fit_clf)
        extra: dict[str, Any] = {} if y_pool is None else {"y_pool": y_pool}
        picks, _ = strategy(model, pool, batch_size, exclude=exclude, **extra)
        if not return_utilities:
            return picks
        return picks, _utilities(strategy.scores(model, pool, **extra), exclude, picks)

    def _prepare(self, X: Rows, y: Any, clf: Any, fit_clf: bool) -> tuple[Model, Any]:
        known, classes = labeled_indices(y, self.missing_label), None
        if isinstance(clf, SkactivemlClassifier):
            check_equal_missing_label(clf.missing_label, self.missing_label)
        # The wrapper turns a failed fit into a warning and guesses, so it is taken off.
        if isinstance(clf, SklearnClassifier) and not clf.include_unlabeled_samples:
            classes = clf.classes
            clf = clf.estimator if fit_clf else vars(clf).get("estimator_", clf.estimator)
        elif isinstance(clf, SkactivemlClassifier) and fit_clf:
            clf, fit_clf = clone(clf).fit(X, y), False  # it may learn from unlabelled rows too
        if not fit_clf and len(known) and not is_fitted(clf):
            raise NotFittedError("clf has not been fitted. Fit it, or pass fit_clf=True.")

        learner = ActiveLearner(
            clone(clf) if fit_clf and clf is not None else clf,
            self.strategy,
            classes=classes,
            random_state=draw_seed(self.random_state_),
        )
        if not len(known):
            return Model.of(learner), learner._strategy()
        if fit_clf:
            learner.teach(take_rows(X, known), y[known])
        return replace(Model.of(learner), labelled_rows=take_rows(X, known)), learner._strategy()


def _utilities(scores: Floats, exclude: Ints, picks: Ints) -> Floats:
    """Return one row per pick, whose largest entry is that pick's, as the contract requires."""
    remaining = np.nan_to_num(scores.astype(float), posinf=1e300, neginf=-1e300)
    remaining[exclude] = np.nan
    utilities = np.empty((len(picks), len(scores)))
    for step, pick in zip(utilities, picks, strict=True):
        own, remaining[pick] = remaining[pick], np.nan
        step[:] = remaining
        step[pick] = max(own, np.nextafter(np.nanmax(remaining, initial=-np.inf), np.inf))
    return utilities
