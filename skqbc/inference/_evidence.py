"""Fit one kernel by EP, with the noise level given or chosen by evidence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from skqbc._utils.memory import require_memory
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._ep import DualPrior, PrimalPrior, Prior, Sites, propagate
from skqbc.inference._gaussian import DualPosterior, EPPosterior, GaussianPosterior, PrimalPosterior
from skqbc.inference._kernels import Kernel, noise_variance
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel
from skqbc.inference._low_rank import MOST_EXACT_LABELS, AnchorFeatures, LowRankPosterior

Noise: TypeAlias = float | Literal["auto"]
Fitted = TypeVar("Fitted", bound=GaussianPosterior)

_NOISE_LEVELS = 0.2 * 2.0 ** np.arange(-3, 4)
# A few labels say nothing about noise, so each doubling away from the middle must pay its way.
_LOG_PRIOR = -0.2 * np.arange(-3, 4) ** 2
_ROUGH, _EXACT = 5e-2, 1e-6
# Classes that share a covariance converge slowly, and are approximate to far more than this.
_SHARED_COVARIANCE = 5e-3


class KernelProblem:
    """One kernel on the labelled rows, set up once in its cheapest form for any noise level."""

    def __init__(
        self, kernel: Kernel, X: Matrix, labels: Likelihood, *, low_rank: bool, seed: int = 0
    ) -> None:
        """``low_rank`` allows an approximation past `MOST_EXACT_LABELS` labels."""
        self._labels, self._seed = labels, seed
        self._missed_variance: Floats | float = 0.0
        n_rows, n_features = X.shape
        low_rank = low_rank and n_rows > MOST_EXACT_LABELS
        # A primal sweep costs about 2nd² + 2d³/3, and a dual one 2n³/3.
        few_features = n_features < 0.55 * (MOST_EXACT_LABELS if low_rank else n_rows)
        self._prior: Prior
        self._form: tuple[type[EPPosterior], dict[str, object]]
        if isinstance(kernel, LinearKernel) and few_features:
            _require_memory(n_rows, n_features)
            self._prior = PrimalPrior(kernel.features(X))
            self._form = PrimalPosterior, {"feature_map": kernel}
        elif low_rank:
            feature_map = AnchorFeatures.fit(kernel, X, labels)
            _require_memory(n_rows, len(feature_map.whitener))
            self._prior = PrimalPrior(features := feature_map.features(X))
            self._missed_variance = feature_map.missed_variance(X, features)
            self._form = LowRankPosterior, {"feature_map": feature_map}
        else:
            _require_memory(n_rows, n_rows)
            self._prior = DualPrior(kernel(X, X))
            self._form = DualPosterior, {"kernel": kernel, "anchors": X}

    def solve(self, noise: float, sites: Sites | None, tolerance: float) -> EPPosterior:
        variance = noise_variance(noise, self._prior.variances + self._missed_variance)
        if self._labels.n_classes > 2:
            tolerance = max(tolerance, _SHARED_COVARIANCE)
        likelihood = replace(self._labels, noise_variance=variance)
        solution = propagate(
            self._prior, likelihood, sites, tolerance=tolerance, extra_noise=self._missed_variance
        )
        form, parts = self._form
        return form.of(solution, likelihood, self._seed, **parts)

    def search(self) -> tuple[float, EPPosterior]:
        """Return the noise level that the evidence favours, and a rough fit at it."""
        return search_noise(
            lambda noise, near: self.solve(noise, near.sites if near else None, _ROUGH)
        )


def fit_ep(
    kernel: Kernel, X: Matrix, labels: Likelihood, noise: Noise, *, start: object, seed: int
) -> tuple[float, EPPosterior]:
    """Return the noise level and the posterior. A fit to the first rows, ``start``, saves time."""
    problem = KernelProblem(
        kernel, X, labels, low_rank=not isinstance(kernel, LinearKernel), seed=seed
    )
    if noise == "auto":
        noise, start = problem.search()
    sites = start.sites.padded(X.shape[0]) if isinstance(start, EPPosterior) else None
    return noise, problem.solve(noise, sites, _EXACT)


def choose_noise(kernel: Kernel, X: Matrix, labels: Likelihood) -> float:
    """Return the noise level that EP's evidence favours."""
    return KernelProblem(kernel, X, labels, low_rank=True).search()[0]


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


def _require_memory(n_rows: int, width: int) -> None:
    require_memory(
        4 * 8 * n_rows * width,
        f"Full-covariance EP on {n_rows:,} labelled rows",
        'Use fewer labels, AMPClassifier, or kernel="auto", which is low-rank at this size.',
    )
