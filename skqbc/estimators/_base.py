"""What all estimators share: validation, classes, predictions and queries."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skqbc._utils.blas import single_threaded
from skqbc._utils.checks import check_count
from skqbc._utils.labels import as_classes, as_labels, check_declared, join_labels
from skqbc._utils.lazy import map_rows
from skqbc._utils.random import RandomState, draw_seed
from skqbc._utils.rollback import unchanged_on_failure
from skqbc._utils.rows import as_rows, is_dask, map_chunks, stack_rows, with_single_entries
from skqbc._utils.typing import Floats, Ints, Labels, Matrix, Rows
from skqbc.inference._evidence import Noise
from skqbc.inference._gaussian import DEFAULT_MEMBERS
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._posterior import Posterior, prior_member_proba
from skqbc.strategies import Strategy

_NUMBERS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64}
_CELLS_FOR_THREADS = 20_000


class BayesianClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier defined by how it infers a `Posterior` from all labelled rows."""

    fit_intercept: bool
    classes: ArrayLike | None
    random_state: RandomState
    _settings: str

    @abstractmethod
    def _infer(self, X: Matrix, labels: Likelihood, previous: Any) -> Posterior:
        """Return the posterior, setting any fitted attribute of its own.

        ``labels`` has no noise yet, and at least two classes even if only one has been seen.
        ``previous`` is None, or the posterior for the first rows of ``X`` under the same classes
        and parameters; it must be left as it is. Random numbers come from ``self._seed``.
        """

    @abstractmethod
    def _default_strategy(self, random_state: RandomState) -> Strategy:
        """Return the strategy that suits this posterior best."""

    def fit(self, X: Rows, y: ArrayLike) -> Self:
        """Forget any earlier labels and learn from these.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            Labelled rows. One row, or one class, is enough.
        y : array-like of shape (n_rows,)
            Their labels.
        """
        with unchanged_on_failure(self):
            self._declared = None if self.classes is None else as_classes(self.classes)
            self._start(X, y)
        return self

    def partial_fit(self, X: Rows, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Add labelled rows, starting from the current posterior.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            Newly labelled rows.
        y : array-like of shape (n_rows,)
            Their labels.
        classes : array-like, optional
            All classes there can be. Without it, a new class may turn up at any time.
        """
        with unchanged_on_failure(self):
            self._declare(classes)
            if self.__sklearn_is_fitted__():
                X, y = self._check_labelled(X, y, reset=False)
                self._learn(stack_rows(self._X, X), join_labels(self._y, y), self._posterior)
            else:
                self._start(X, y)
        return self

    def predict(self, X: Rows) -> Labels:
        """Return the likeliest class of each row."""
        return self._per_row(BayesianClassifier._likeliest, X)

    def predict_proba(self, X: Rows) -> Floats:
        """Return the probability of each class, with columns in the order of ``classes_``."""
        return self._per_row(BayesianClassifier._proba, X)

    def predict_log_proba(self, X: Rows) -> Floats:
        """Return the logarithm of `predict_proba`, exact where that would round to 0 or 1."""
        return self._per_row(BayesianClassifier._log_proba, X)

    def decision_function(self, X: Rows) -> Floats:
        """Return the log odds of the second of two classes, or else each log probability."""
        return self._per_row(BayesianClassifier._decision, X)

    def latent_scores(self, X: Rows) -> Floats:
        """Return the posterior mean score: one per row for two classes, else one per class."""
        return self._per_row(BayesianClassifier._mean_scores, X)

    def latent_margin(self, X: Rows) -> Floats:
        """Return how many posterior standard deviations each row is from another prediction."""
        return self._per_row(BayesianClassifier._margin, X)

    def sample_scores(self, X: Rows, n_members: int | None = None) -> Floats:
        """Return the latent scores under the draws that `sample_proba` uses.

        Returns
        -------
        ndarray of shape (n_members, n_rows) for two classes, else (n_members, n_rows, n_classes)
        """
        scores = self._per_member(BayesianClassifier._member_scores, X, n_members)
        return scores[:, :, 0] if scores.shape[2] == 1 else scores

    def sample_proba(self, X: Rows, n_members: int | None = None) -> Floats:
        """Return class probabilities under each of some draws from the posterior.

        Every call uses the same draws. Before any label they come from a linear prior, which
        needs ``classes`` to be set.

        Returns
        -------
        ndarray of shape (n_members, n_rows, n_classes)
        """
        if not self.__sklearn_is_fitted__():
            return self._sample_prior(X, n_members)
        return self._per_member(BayesianClassifier._member_proba, X, n_members)

    def query(
        self,
        X_pool: Rows,
        n_instances: int = 1,
        *,
        exclude: ArrayLike = (),
        pending: ArrayLike = (),
    ) -> Ints:
        """Return the positions of the rows most worth labelling, best first.

        With no labels yet, the rows are spread over the pool. The arguments are those of
        `ActiveLearner.query`.
        """
        strategy = self._default_strategy(self._stable_seed())
        return strategy(self, X_pool, n_instances, exclude=exclude, pending=pending)[0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_settings(self) -> None:
        """Refuse a bad parameter. Queries call this too, so that it shows before any label."""
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise ValueError(f"fit_intercept must be True or False, got {self.fit_intercept!r}.")

    def _labelled_rows(self) -> Matrix:
        """Let a strategy steer its batch away from what is already known."""
        return self._X

    def _start(self, X: Rows, y: ArrayLike) -> None:
        X, y = self._check_labelled(X, y, reset=True)
        self._seed = draw_seed(self.random_state)
        self._learn(X.copy(), y, previous=None)

    def _learn(self, X: Matrix, y: Labels, previous: Posterior | None) -> None:
        self._check_settings()
        if self._declared is not None:
            check_declared(y, self._declared)
        classes = np.unique(y) if self._declared is None else self._declared
        settings = repr((classes.tolist(), self.get_params(deep=False)))
        if previous is None or settings != self._settings:
            previous = None
            self._forget_model()
        labels = Likelihood(np.searchsorted(classes, y), max(2, len(classes)))
        with self._one_blas_pool(len(y)):
            self._posterior = self._infer(X, labels, previous)
        self._X, self._y, self._settings, self.classes_ = X, y, settings, classes
        if (linear := self._posterior.coefficients()) is not None:
            self.coef_, self.intercept_ = linear

    def _forget_model(self) -> None:
        """Drop attributes such as ``coef_``, which the next model may not have."""
        for name in set(vars(self)) - {"n_features_in_", "feature_names_in_"}:
            if name.endswith("_") and not name.startswith("_"):
                delattr(self, name)

    def _declare(self, classes: ArrayLike | None) -> None:
        if self.classes is not None or not self.__sklearn_is_fitted__():
            self._declared = None if self.classes is None else as_classes(self.classes)
        if classes is None:
            return
        classes = as_classes(classes)
        if self._declared is not None and classes.tolist() != self._declared.tolist():
            raise ValueError(
                f"classes={classes.tolist()} differs from those declared before, "
                f"{self._declared.tolist()}. Pass the same classes, or call fit to start again."
            )
        self._declared = classes

    def _check_labelled(self, X: Rows, y: ArrayLike, reset: bool) -> tuple[Matrix, Labels]:
        if isinstance(y, list | tuple) and np.ndim(y) == 1:
            y = as_labels(y)
        X, y = validate_data(self, X, y, reset=reset, **_NUMBERS)
        X = with_single_entries(X)
        if (largest := max(X.max(), -X.min())) > 1e100 or (reset and 0 < largest < 1e-100):
            raise ValueError(f"X's values reach {largest:.0e}, too extreme to square. Rescale X.")
        y = as_labels(y)
        # Only floats can be continuous, and the check warns when most labels are of a new class.
        if y.dtype.kind not in "biuU":
            check_classification_targets(y)
        return X, y

    def _per_row(self, compute: Callable[[Any, Matrix], NDArray[Any]], X: Rows) -> NDArray[Any]:
        """Apply ``compute`` to checked chunks of ``X``; lazily if that is a Dask collection."""
        check_is_fitted(self)
        if is_dask(X):
            frozen = partial(copy.copy(self)._per_row, compute)
            return map_rows(frozen, X, example=compute(self, self._X[:1]))
        with self._one_blas_pool(len(self._y)):
            return map_chunks(lambda rows: compute(self, self._check_rows(rows)), as_rows(X))

    def _one_blas_pool(self, n_labels: int) -> AbstractContextManager[None]:
        """Leave the threads to the library that does most of the work, if there is much."""
        small = n_labels * self.n_features_in_ < _CELLS_FOR_THREADS
        return single_threaded(None if small else "scipy")

    def _check_rows(self, X: Rows, dtype: Any = np.float64) -> Matrix:
        # scikit-learn's check costs more than a linear model does, so the plain case skips it.
        if (
            isinstance(X, np.ndarray)
            and X.dtype.kind == "f"
            and X.shape[1:] == (self.n_features_in_,)
            and not isinstance(X, np.matrix | np.ma.MaskedArray)
            and not hasattr(self, "feature_names_in_")
            and len(X)
        ):
            with np.errstate(over="ignore", invalid="ignore"):
                if np.isfinite(np.sum(X @ np.ones(X.shape[1], X.dtype))):
                    return np.asarray(X, dtype)
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=dtype)
        return with_single_entries(X)

    def _per_member(self, compute: Callable[..., Floats], X: Rows, n_members: int | None) -> Floats:
        if n_members is not None:
            check_count("n_members", n_members)
        return self._per_row(partial(compute, n_members=n_members), X).transpose(1, 0, 2)

    def _log_proba(self, X: Matrix) -> Floats:
        if len(self.classes_) == 1:
            return np.zeros((X.shape[0], 1))
        return self._posterior.log_proba(X)

    def _proba(self, X: Matrix) -> Floats:
        return np.exp(self._log_proba(X))

    def _likeliest(self, X: Matrix) -> Labels:
        return self.classes_[self._log_proba(X).argmax(axis=1)]

    def _decision(self, X: Matrix) -> Floats:
        log_proba = self._log_proba(X)
        return log_proba if log_proba.shape[1] > 2 else log_proba[:, -1] - log_proba[:, 0]

    def _mean_scores(self, X: Matrix) -> Floats:
        scores = self._posterior.mean_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _margin(self, X: Matrix) -> Floats:
        return self._posterior.margin(X)

    def _member_scores(self, X: Matrix, n_members: int | None) -> Floats:
        return self._posterior.member_scores(X, n_members).transpose(1, 0, 2)

    def _member_proba(self, X: Matrix, n_members: int | None) -> Floats:
        proba = self._posterior.member_proba(X, n_members).transpose(1, 0, 2)
        return proba if len(self.classes_) > 1 else np.ones_like(proba[:, :, :1])

    def _sample_prior(self, X: Rows, n_members: int | None) -> Floats:
        if self.classes is None:
            raise NotFittedError(
                f"{type(self).__name__} has no labels yet. Fit it, or set classes= to sample "
                "from the prior."
            )
        if n_members is None:
            n_members = vars(self).get("n_members", DEFAULT_MEMBERS)
        return prior_member_proba(
            check_array(X, **_NUMBERS),
            n_classes=len(as_classes(self.classes)),
            n_members=check_count("n_members", n_members),
            rng=np.random.default_rng(0 if self.random_state is None else self._stable_seed()),
        )

    def _stable_seed(self) -> int:
        """A seed for methods that must not change the estimator, or its generator."""
        if self.__sklearn_is_fitted__():
            return self._seed
        return draw_seed(copy.deepcopy(self.random_state))


def check_noise(noise: object) -> Noise:
    if isinstance(noise, str) and noise == "auto":
        return "auto"
    if isinstance(noise, bool) or not isinstance(noise, Real) or not 0 <= float(noise) < np.inf:
        raise ValueError(f'noise must be "auto" or a number of at least 0, got {noise!r}.')
    return float(noise)
