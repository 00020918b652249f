"""Fit one kernel by EP, with the noise level given or chosen by evidence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from skqbc._utils.memory import require_memory
from skqbc._utils.typing import Matrix
from skqbc.inference._ep import DualPrior, PrimalPrior, Prior, Sites, propagate
from skqbc.inference._gaussian import DualPosterior, EPPosterior, GaussianPosterior, PrimalPosterior
from skqbc.inference._kernels import Kernel, noise_variance
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel

Noise: TypeAlias = float | Literal["auto"]
Fitted = TypeVar("Fitted", bound=GaussianPosterior)

_NOISE_LEVELS = 0.2 * 2.0 ** np.arange(-3, 4)
# A few labels say nothing about noise, so each doubling away from the middle must pay its way.
_LOG_PRIOR = -0.2 * np.arange(-3, 4) ** 2
_ROUGH, _EXACT = 3e-2, 1e-6


def fit_ep(
    kernel: Kernel,
    X: Matrix,
    labels: Likelihood,
    noise: Noise,
    *,
    start: object = None,
    seed: int = 0,
    tolerance: float = _EXACT,
) -> tuple[float, EPPosterior]:
    """Return the noise level and the posterior. A fit to the first rows, ``start``, saves time."""
    sites = start.sites.padded(X.shape[0]) if isinstance(start, EPPosterior) else None
    prior = _cheaper_prior(kernel, X)

    def fit(level: float, start: Sites | None, tolerance: float) -> EPPosterior:
        likelihood = replace(labels, noise_variance=noise_variance(level, prior.variances))
        solution = propagate(prior, likelihood, start, tolerance=tolerance)
        if isinstance(kernel, LinearKernel) and isinstance(prior, PrimalPrior):
            return PrimalPosterior.of(solution, likelihood, seed, feature_map=kernel)
        return DualPosterior.of(solution, likelihood, seed, kernel=kernel, anchors=X)

    def fit_roughly(level: float, near: EPPosterior | None) -> EPPosterior:
        return fit(level, near.sites if near else None, _ROUGH)

    if noise == "auto":
        noise, rough = search_noise(fit_roughly)
        sites = rough.sites
    return noise, fit(noise, sites, tolerance)


def choose_noise(kernel: Kernel, X: Matrix, labels: Likelihood) -> float:
    """Return the noise level that EP's evidence favours."""
    return fit_ep(kernel, X, labels, "auto", tolerance=_ROUGH)[0]


def search_noise(fit: Callable[[float, Fitted | None], Fitted]) -> tuple[float, Fitted]:
    """Climb a ladder of noise levels from its middle. ``fit`` is given a neighbour's result."""
    middle = best = len(_NOISE_LEVELS) // 2
    fitted = fit(float(_NOISE_LEVELS[best]), None)
    for direction in (1, -1):
        while 0 <= (rung := best + direction) < len(_NOISE_LEVELS):
            trial = fit(float(_NOISE_LEVELS[rung]), fitted)
            if not trial.log_evidence + _LOG_PRIOR[rung] > fitted.log_evidence + _LOG_PRIOR[best]:
                break
            best, fitted = rung, trial
        if best != middle:
            break
    return float(_NOISE_LEVELS[best]), fitted


def _cheaper_prior(kernel: Kernel, X: Matrix) -> Prior:
    n_rows, n_features = X.shape
    # A primal sweep costs about 2nd² + 2d³/3, and a dual one 2n³/3.
    primal = isinstance(kernel, LinearKernel) and n_features < 0.55 * n_rows
    require_memory(
        4 * 8 * n_rows * (n_features if primal else n_rows),
        f"Full-covariance EP on {n_rows:,} labelled rows",
        'Use EPClassifier(kernel="auto"), which is low-rank at this size, or AMPClassifier.',
    )
    if primal and isinstance(kernel, LinearKernel):
        return PrimalPrior(kernel.features(X))
    return DualPrior(kernel(X, X))
