"""Expectation propagation with a full covariance.

Each label is replaced by a Gaussian *site* on its row's score, with precision τ and shift ν. A
row's *cavity* is the belief about its score without its own site: mean ω and variance V. Sites
are moved, all at once, until the posterior has the moments of every cavity times its true label.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import blas, lapack

from skqbc._utils.progress import track
from skqbc._utils.typing import Floats
from skqbc.inference._anderson import Anderson
from skqbc.inference._likelihood import Likelihood, Tilt
from skqbc.inference._linear import squared_norms

_MAX_SWEEPS = 300
_TINY = 1e-12


class Sites(NamedTuple):
    tau: Floats  # (rows,)
    nu: Floats  # (rows, scores)

    def padded(self, n_rows: int) -> Sites:
        """Add empty sites for rows that have been labelled since."""
        added = (0, n_rows - len(self.tau))
        return Sites(np.pad(self.tau, added), np.pad(self.nu, (added, (0, 0))))


class Belief(NamedTuple):
    """A prior times the sites. What `weights` and `root` multiply depends on the prior."""

    mean: Floats
    cavity_variance: Floats
    pull: Floats  # ν − τ·mean, which is g at the fixed point
    log_determinant: float
    weights: Floats
    root: Floats

    @property
    def cavity_mean(self) -> Floats:
        return self.mean - self.cavity_variance[:, None] * self.pull


class Prior(Protocol):
    @property
    def variances(self) -> Floats: ...

    def condition(self, sites: Sites) -> Belief: ...


@dataclass(frozen=True)
class PrimalPrior:
    """Scores are features @ w with w ~ N(0, I). The covariance of w becomes rootᵀ root."""

    features: Floats

    @property
    def variances(self) -> Floats:
        return squared_norms(self.features)

    def condition(self, sites: Sites) -> Belief:
        scaled = self.features * np.sqrt(sites.tau)[:, None]
        root, log_determinant = _inverse_root_of_one_plus(blas.dsyrk(1.0, scaled.T, lower=True).T)
        weights = root.T @ (root @ (self.features.T @ sites.nu))
        mean = self.features @ weights
        variance = squared_norms(times_root(self.features, root))
        cavity_variance = variance / np.maximum(1 - sites.tau * variance, _TINY)
        pull = sites.nu - sites.tau[:, None] * mean
        return Belief(mean, cavity_variance, pull, log_determinant, weights, root)


@dataclass(frozen=True)
class DualPrior:
    """Scores are N(0, gram). A new row with covariances k loses |root k|² of its variance."""

    gram: Floats

    @property
    def variances(self) -> Floats:
        return self.gram.diagonal()

    def condition(self, sites: Sites) -> Belief:
        # Variances are read off as (1 − kept)/τ, so no site may be quite empty.
        tau = np.maximum(sites.tau, 1e-8 / np.maximum(self.variances, 1e-100))
        scale = np.sqrt(tau)
        root, log_determinant = _inverse_root_of_one_plus(scale[:, None] * self.gram * scale)
        kept = squared_norms(root.T)
        root *= scale
        pull = sites.nu - root.T @ (root @ (self.gram @ sites.nu))
        cavity_variance = np.maximum(1 - kept, 0) / (tau * kept)
        return Belief(self.gram @ pull, cavity_variance, pull, log_determinant, pull, root)


@dataclass(frozen=True)
class Solution:
    sites: Sites
    belief: Belief
    cavity_variance: Floats  # with any extra noise
    log_evidence: float
    converged: bool
    n_sweeps: int


def propagate(
    prior: Prior,
    likelihood: Likelihood,
    sites: Sites | None = None,
    *,
    tolerance: float,
    max_sweeps: int = _MAX_SWEEPS,
    extra_noise: Floats | float = 0.0,
) -> Solution:
    """Move the sites until no row's mean or variance is off by ``tolerance``."""
    if sites is None:
        mean = np.zeros((len(likelihood.codes), likelihood.n_scores))
        tilt = likelihood.tilt(mean, prior.variances + extra_noise)
        sites = _matching_sites(mean, prior.variances, tilt)
    anderson = Anderson()
    for sweep in track(range(max_sweeps), "Fitting"):
        belief = prior.condition(sites)
        cavity_mean, cavity_variance = belief.cavity_mean, belief.cavity_variance
        tilt = likelihood.tilt(cavity_mean, cavity_variance + extra_noise)
        target = _matching_sites(cavity_mean, cavity_variance, tilt)
        variance = cavity_variance / (1 + sites.tau * cavity_variance)
        # In posterior standard deviations for the means, and relative for the variances.
        mean_gaps = (tilt.slope - belief.pull) * (cavity_variance / np.sqrt(variance + 1e-200))[
            :, None
        ]
        gaps = np.column_stack([(target.tau - sites.tau) * variance, mean_gaps])
        converged = bool(np.abs(gaps).max() < tolerance)
        if converged or sweep == max_sweeps - 1:
            break
        fast, safe = anderson.advance(np.column_stack(sites), np.column_stack(target), gaps)
        moved = np.where(fast[:, :1] > 0.1 * safe[:, :1], fast, safe)
        sites = Sites(moved[:, 0], moved[:, 1:])
    evidence = _log_evidence(sites, belief, tilt)
    return Solution(sites, belief, cavity_variance + extra_noise, evidence, converged, sweep + 1)


def _log_evidence(sites: Sites, belief: Belief, tilt: Tilt) -> float:
    """EP's log probability of the labels."""
    # Shifting the scores of all classes together changes nothing.
    free_scores = max(1, sites.nu.shape[1] - 1)
    log_widths = np.log1p(sites.tau * belief.cavity_variance).sum() - belief.log_determinant
    alignment = np.sum(belief.cavity_mean * belief.pull)
    return float(tilt.log_z.sum() + (free_scores * log_widths - alignment) / 2)


def times_root(rows: Floats, root: Floats) -> Floats:
    """Return rows @ root.T, in half the time because ``root`` is lower triangular."""
    return blas.dtrmm(1.0, root, rows.T, lower=True).T


def _matching_sites(cavity_mean: Floats, cavity_variance: Floats, tilt: Tilt) -> Sites:
    # A label that is probably flipped asks for a negative precision, which could break the prior.
    curvature = np.maximum(tilt.curvature, 0)
    remaining = np.maximum(1 - cavity_variance * curvature, _TINY)
    shift = tilt.slope + curvature[:, None] * cavity_mean
    return Sites(curvature / remaining, shift / remaining[:, None])


def _inverse_root_of_one_plus(matrix: Floats) -> tuple[Floats, float]:
    """Return L⁻¹ and ln det(LLᵀ), where LLᵀ = I + matrix. Reads and overwrites its upper half."""
    matrix.flat[:: len(matrix) + 1] += 1
    lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise ValueError(
            "The posterior covariance is not positive definite. Check that the kernel is "
            "positive semi-definite, or raise noise if the labels leave almost no room."
        )
    log_determinant = 2 * float(np.log(lower.diagonal()).sum())
    return lapack.dtrtri(lower, lower=True, overwrite_c=True)[0], log_determinant
