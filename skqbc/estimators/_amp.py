"""The linear Bayesian classifier of AL-AMP."""

from __future__ import annotations

import warnings
from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from skqbc._utils.checks import check_choice
from skqbc._utils.random import RandomState
from skqbc._utils.typing import Matrix
from skqbc.estimators._base import check_noise
from skqbc.estimators._gaussian import GaussianClassifier
from skqbc.estimators._separable import require_separable
from skqbc.inference._amp import AMPDivergedError, AMPPosterior, fit_amp
from skqbc.inference._evidence import Noise, fit_ep
from skqbc.inference._gaussian import GaussianPosterior
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel
from skqbc.strategies import ALAMP, Strategy


class AMPClassifier(GaussianClassifier):
    """A Bayesian linear classifier, inferred by approximate message passing (AMP).

    A sweep costs four matrix-vector products, so AMP suits many rows of many weakly correlated
    features. On correlated features it diverges, and expectation propagation (EP) solves the same
    model in its place.

    Parameters
    ----------
    noise : float or "auto", default="auto"
        Standard deviation of the Gaussian noise on a score, as a multiple of the prior's
        root-mean-square score. ``"auto"`` chooses it by evidence.
    flip_rate : float, default=0.0
        Probability, below one half, that a label was replaced by another class at random.
    fit_intercept : bool, default=True
        Whether the boundary may miss the origin.
    solver : {"auto", "amp", "ep"}, default="auto"
        ``"auto"`` uses AMP, and EP where AMP diverges. ``"amp"`` does the same but warns when it
        happens: a diverged state is never kept. ``"ep"`` skips AMP.
    classes : array-like, optional
        All classes there can be. Without it, a new class may turn up at any time.
    random_state : int, Generator or RandomState, optional
        Seeds `sample_proba` and ties in `query`. The fit itself is deterministic.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        Posterior means of the weights, under a standard normal prior.
    coef_variance_ : ndarray shaped like ``coef_``
        Their posterior variances.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    log_evidence_ : float
        Log probability of all the labels, in nats. Without noise, the log Gardner volume.
    n_iter_ : int
        Sweeps in the last solve.
    noise_ : float
        The noise level used.
    solver_ : {"amp", "ep"}
        The solver that gave the result.

    References
    ----------
    Cui, Saglietti and Zdeborová, "Large deviations for the perceptron model and consequences for
    active learning", arXiv:1912.03927.

    Examples
    --------
    >>> import numpy as np
    >>> from skqbc import AMPClassifier
    >>> X = np.random.default_rng(0).standard_normal((600, 100))
    >>> y = X.sum(axis=1) > 0
    >>> model = AMPClassifier(noise=0, fit_intercept=False).fit(X[:300], y[:300])
    >>> model.solver_, model.score(X[300:], y[300:]) > 0.8
    ('amp', True)
    """

    def __init__(
        self,
        *,
        noise: Noise = "auto",
        flip_rate: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        classes: ArrayLike | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.noise = noise
        self.flip_rate = flip_rate
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.classes = classes
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        check_noise(self.noise)
        check_choice("solver", self.solver, ("auto", "amp", "ep"))
        if not isinstance(self.flip_rate, Real) or not 0 <= self.flip_rate < 0.5:
            raise ValueError(f"flip_rate must be at least 0 and below 0.5, got {self.flip_rate!r}.")

    def _solve(
        self, X: Matrix, labels: Likelihood, previous: GaussianPosterior | None
    ) -> GaussianPosterior:
        noise = check_noise(self.noise)
        labels = replace(labels, flip_rate=float(self.flip_rate))
        kernel = LinearKernel.fit(X, self.fit_intercept)
        hard = noise == 0 and labels.flip_rate == 0

        solved = None if self.solver == "ep" else self._try_amp(kernel, X, labels, noise, previous)
        if hard:
            require_separable(kernel, X, labels, guess=solved[1] if solved else previous)
        self.solver_ = "amp" if solved else "ep"
        self.noise_, posterior = solved or fit_ep(
            kernel, X, labels, noise, start=previous, seed=self._seed
        )
        self.n_iter_ = posterior.n_sweeps
        self.coef_variance_ = np.tile(posterior.coefficient_variances(), (labels.n_scores, 1))
        return posterior

    def _try_amp(
        self,
        kernel: LinearKernel,
        X: Matrix,
        labels: Likelihood,
        noise: Noise,
        previous: GaussianPosterior | None,
    ) -> tuple[float, AMPPosterior] | None:
        start = previous if isinstance(previous, AMPPosterior) else None
        try:
            return fit_amp(kernel, X, labels, noise, start=start, seed=self._seed)
        except AMPDivergedError as failure:
            if self.solver == "amp":
                warnings.warn(
                    f"{failure}, so expectation propagation solves the model instead. AMP needs "
                    'centred, weakly correlated features: whiten them, or use solver="auto".',
                    ConvergenceWarning,
                    stacklevel=7,
                )
            return None

    def _default_strategy(self, random_state: RandomState) -> Strategy:
        return ALAMP(random_state=random_state)
