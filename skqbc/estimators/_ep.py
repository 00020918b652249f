"""The default classifier: Gaussian processes inferred by expectation propagation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skqbc._utils.blas import single_threaded
from skqbc._utils.checks import check_choice
from skqbc._utils.random import RandomState
from skqbc._utils.typing import Floats, Matrix, Rows
from skqbc.estimators._base import check_noise
from skqbc.estimators._gaussian import GaussianClassifier
from skqbc.estimators._separable import require_consistent, require_separable
from skqbc.inference._auto import fit_auto
from skqbc.inference._evidence import Noise, fit_ep
from skqbc.inference._gaussian import GaussianPosterior
from skqbc.inference._kernels import KERNEL_NAMES, KernelChoice, fit_kernel
from skqbc.inference._likelihood import Likelihood, class_log_proba
from skqbc.inference._mixture import MixturePosterior
from skqbc.inference._posterior import leading_gap
from skqbc.strategies import Margin, Strategy

_MANY_LABELS = 400


class EPClassifier(GaussianClassifier):
    """A Gaussian process classifier that chooses its own kernel, by expectation propagation.

    By default it averages a linear model, smooth kernels, and kernels on ranks that weigh each
    column by its relevance, so a table needs no scaling and no choice of model. Past 2,000 labels
    a kernel is replaced by an approximation of rank at most 1,200.

    Parameters
    ----------
    noise : float or "auto", default="auto"
        Standard deviation of the Gaussian noise on a score, as a multiple of the prior's
        root-mean-square score. ``"auto"`` chooses it by evidence. 0 demands a perfect fit.
    kernel : {"auto", "linear", "rbf", "matern", "laplace"} or callable, default="auto"
        A named kernel takes its length from the labelled rows and uses the columns as they are.
        A callable maps two sets of rows to the matrix of their covariances.
    fit_intercept : bool, default=True
        Whether the score has a constant term.
    classes : array-like, optional
        All classes there can be. Without it, a new class may turn up at any time.
    random_state : int, Generator or RandomState, optional
        Seeds `sample_proba` and `query`. The fit itself is deterministic.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    log_evidence_ : float
        Log probability of all the labels, in nats; with ``kernel="auto"``, under an even mixture.
    noise_ : float
        The noise level used; with ``kernel="auto"``, the weighted mean of them.
    kernel_weights_ : dict
        With ``kernel="auto"``: each kernel's share of the average, largest first. The names are
        for reading, and may change as the set of kernels improves.
    coef_, intercept_ : ndarray
        With ``kernel="linear"``: the posterior mean, shaped as in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skqbc import EPClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = EPClassifier().fit(X[::5], y[::5])
    >>> model.score(X, y) > 0.93
    True
    >>> model.query(X, n_instances=3).shape
    (3,)
    """

    def __init__(
        self,
        *,
        noise: Noise = "auto",
        kernel: KernelChoice = "auto",
        fit_intercept: bool = True,
        classes: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.noise = noise
        self.kernel = kernel
        self.fit_intercept = fit_intercept
        self.classes = classes
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        check_noise(self.noise)
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, ("auto", *KERNEL_NAMES))

    def _solve(
        self, X: Matrix, labels: Likelihood, previous: GaussianPosterior | None
    ) -> GaussianPosterior:
        noise = check_noise(self.noise)
        if self.kernel == "auto":
            return self._average_kernels(X, labels, noise)
        kernel = fit_kernel(self.kernel, X, self.fit_intercept)
        if noise == 0:
            require_separable(kernel, X, labels, guess=previous)
        self.noise_, posterior = fit_ep(kernel, X, labels, noise, start=previous, seed=self._seed)
        return posterior

    def _average_kernels(self, X: Matrix, labels: Likelihood, noise: Noise) -> GaussianPosterior:
        if noise == 0:
            require_consistent(X, labels)
        mixture = fit_auto(X, labels, noise, self.fit_intercept, self._seed)
        self.noise_ = sum(level * weight for (_, level), weight in mixture.weights.items())
        totals: Counter[str] = Counter()
        for (name, _), weight in mixture.weights.items():
            totals.update({name: weight})
        self.kernel_weights_ = dict(totals.most_common())
        return mixture

    @property
    def _space(self) -> Callable[[Matrix], Matrix] | None:
        """Where a batch should be diverse, if that is not among the columns as they are."""
        return self._posterior.space if isinstance(self._posterior, MixturePosterior) else None

    def _foresee(self, X: Matrix, n_candidates: int) -> tuple[Floats, Floats]:
        """How each row's score correlates with those of the first few, and its probabilities."""
        X, posterior = X.astype(float, copy=False), self._posterior
        with self._one_blas_pool(len(self._y)):
            mean, variance, covariance = posterior.joint_moments(X, n_candidates)
        total = variance + posterior.likelihood.noise_variance
        spread = np.sqrt(np.where(total > 0, total, np.inf))
        correlations = covariance / np.outer(spread, spread[:n_candidates])
        return correlations.clip(-1, 1), np.exp(class_log_proba(mean, total))

    def _screen(self) -> Callable[[Rows], Floats] | None:
        """A rough but cheap distance from the boundary, if the exact one is dear."""
        if not isinstance(self._posterior, MixturePosterior):
            return None
        dtype = np.float32 if _survives_single_precision(self._X) else np.float64
        scores = self._posterior.coarse_scores(dtype)

        def distance(X: Rows) -> Floats:
            with single_threaded("scipy"):
                return leading_gap(scores(self._check_rows(X, dtype)))

        return distance

    def _one_blas_pool(self, n_labels: int) -> AbstractContextManager[None]:
        # With many labels the work is in factorisations and triangular products, which are scipy's.
        if n_labels > _MANY_LABELS:
            return single_threaded("numpy")
        return super()._one_blas_pool(n_labels)

    def _default_strategy(self, random_state: RandomState) -> Strategy:
        return Margin(batch="representative", random_state=random_state)


def _survives_single_precision(X: Matrix) -> bool:
    """Whether no column is extreme, or differs only in its last digits, as times in seconds do."""
    if sparse.issparse(X):
        return bool(abs(X).max() < 1e15)
    sizes, ranges = np.abs(X).max(axis=0), np.ptp(X, axis=0)
    lost = (ranges > 0) & (ranges < 1e-4 * sizes + 1e-15)
    return bool(sizes.max() < 1e15 and not lost.any())
