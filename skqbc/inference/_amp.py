"""Approximate message passing for the linear model (Cui, Saglietti and Zdeborová, 2020).

Weights have means ŵ and variances Δ. Each labelled row has a cavity field with mean ω and
variance V, and answers with a slope g and a curvature Γ. Each weight sums these into a precision
A and a field B. A sweep is four products with the features or their squares.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skqbc._utils.progress import track
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._evidence import Noise, search_noise
from skqbc.inference._gaussian import GaussianPosterior
from skqbc.inference._kernels import noise_variance
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel

_STEP = 0.7
_ROUGH, _WARM, _EXACT = 1e-2, 1e-4, 1e-6
_MAX_SWEEPS, _PATIENCE = 2000, 60
# Under the prior the mean square weight is 1.
_BLOWN_UP = 1e3


class AMPDivergedError(ArithmeticError):
    """The sweeps found no fixed point."""


@dataclass(frozen=True, kw_only=True)
class AMPPosterior(GaussianPosterior):
    """Independent normal weights."""

    kernel: LinearKernel
    weights: Floats
    variances: Floats
    slope: Floats

    def mean_scores(self, X: Matrix) -> Floats:
        return self.kernel.scores(X, self.weights)

    def moments(self, X: Matrix) -> tuple[Floats, Floats]:
        squared, squares = self.kernel.squared(X)
        return self.mean_scores(X), np.maximum(squared.scores(squares, self.variances)[:, 0], 0)

    def deviations(self, X: Matrix, n_draws: int, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((n_draws, len(self.weights))).T
        return self.kernel.scores(X, np.sqrt(self.variances) * noise)

    def joint_moments(self, X: Matrix, n_columns: int) -> tuple[Floats, Floats, Floats]:
        columns = self.kernel.combine(X[:n_columns], np.eye(n_columns))
        return *self.moments(X), self.kernel.scores(X, self.variances * columns)

    def coefficients(self) -> tuple[Floats, Floats]:
        return self.kernel.coefficients(self.weights)

    def coefficient_variances(self) -> Floats:
        return self.kernel.coefficients(self.variances)[0][0]


def fit_amp(
    kernel: LinearKernel,
    X: Matrix,
    labels: Likelihood,
    noise: Noise,
    *,
    start: AMPPosterior | None = None,
    seed: int = 0,
) -> tuple[float, AMPPosterior]:
    """Return the noise level and the posterior, or raise `AMPDivergedError`."""
    design, prior_variances = _Design(kernel, X, *kernel.squared(X)), kernel.diagonal(X)

    def fit(level: float, near: AMPPosterior | None, tolerance: float = _ROUGH) -> AMPPosterior:
        likelihood = replace(labels, noise_variance=noise_variance(level, prior_variances))
        with np.errstate(all="ignore"):  # overflow is reported as divergence
            return _sweep_to_fixed_point(design, likelihood, near, tolerance, seed)

    tolerance = _EXACT if start is None else _WARM
    if noise == "auto":
        noise, start = search_noise(fit)
    return noise, fit(noise, start, tolerance)


@dataclass(frozen=True)
class _Design:
    kernel: LinearKernel
    X: Matrix
    squared: LinearKernel
    squares: Matrix


def _sweep_to_fixed_point(
    design: _Design, likelihood: Likelihood, start: AMPPosterior | None, tolerance: float, seed: int
) -> AMPPosterior:
    weights, variances, slope = _starting_state(design, likelihood, start)
    # A sign ignores the length of w, which would otherwise drift for thousands of sweeps.
    spherical = likelihood.noise_variance == 0
    free_scores = likelihood.n_classes - 1
    smallest_change, best_sweep = np.inf, 0
    for sweep in track(range(_MAX_SWEEPS), "Fitting"):
        cavity_variance = np.maximum(design.squared.scores(design.squares, variances), 0)
        onsager = cavity_variance * slope
        cavity_mean = design.kernel.scores(design.X, weights) - onsager
        log_z, slope, curvature = likelihood.tilt(cavity_mean, cavity_variance[:, 0])
        precision = np.maximum(design.squared.combine(design.squares, curvature[:, None]), 0)
        field = design.kernel.combine(design.X, slope) + precision * weights
        multiplier = _unit_norm_multiplier(precision, field, free_scores) if spherical else 1.0
        new_variances = 1 / (multiplier + precision)
        move = field * new_variances - weights
        change = np.sqrt(np.mean(move**2 / variances + (new_variances / variances - 1) ** 2))
        if change < tolerance and abs(multiplier - 1) < max(1e-3, tolerance):
            rows = log_z.sum() + np.sum(cavity_variance * slope**2) / 2
            cost = np.sum(weights**2) + free_scores * np.sum(variances - 1 - np.log(variances))
            return AMPPosterior(
                likelihood=likelihood,
                log_evidence=float(rows - cost / 2),  # the Bethe free entropy
                cavity_mean=cavity_mean,
                cavity_variance=cavity_variance[:, 0],
                converged=True,
                seed=seed,
                kernel=design.kernel,
                weights=weights,
                variances=variances,
                slope=slope,
                n_sweeps=sweep + 1,
            )
        if change < 0.99 * smallest_change:
            smallest_change, best_sweep = change, sweep
        if sweep - best_sweep > _PATIENCE or not np.mean(weights**2) < _BLOWN_UP:
            break
        weights = weights + _STEP * move
        variances = variances + _STEP * (new_variances - variances)
    raise AMPDivergedError(f"AMP found no fixed point in {sweep + 1} sweeps")


def _starting_state(
    design: _Design, likelihood: Likelihood, start: AMPPosterior | None
) -> tuple[Floats, Floats, Floats]:
    slope = np.zeros((design.X.shape[0], likelihood.n_scores))
    if start is None:
        n_weights = design.X.shape[1] + (design.kernel.centre is not None)
        return np.zeros((n_weights, likelihood.n_scores)), np.ones((n_weights, 1)), slope
    slope[: len(start.slope)] = start.slope
    return start.weights, start.variances, slope


def _unit_norm_multiplier(precision: Floats, field: Floats, free_scores: int) -> float:
    """Solve mean(ŵ² + Δ) = 1 for the prior precision λ. Every true fixed point has λ = 1."""
    multiplier, pole = 1.0, -float(precision.min())
    strength = np.sum(field**2, axis=1, keepdims=True) / free_scores
    for _ in range(100):
        variances = 1 / (multiplier + precision)
        squares = strength * variances**2
        excess = (squares + variances).sum() - len(field)
        step = float(excess / ((2 * squares + variances) * variances).sum())
        multiplier = max(multiplier + step, (multiplier + pole) / 2)
        if not abs(step) > 1e-6 * (multiplier - pole):
            break
    return multiplier
