"""Gaussian posteriors, as AMP and EP leave them."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from scipy.linalg import eigh
from scipy.special import entr

from skqbc._utils.rows import row_chunks
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._ep import Sites, Solution, times_root
from skqbc.inference._information import mutual_information, probit_information
from skqbc.inference._kernels import Kernel
from skqbc.inference._likelihood import Likelihood, class_log_proba
from skqbc.inference._linear import LinearKernel, squared_norms
from skqbc.inference._posterior import Posterior, in_deviations, leading_gap, proba_given_scores

DEFAULT_MEMBERS = 32


@dataclass(frozen=True, kw_only=True)
class GaussianPosterior(Posterior):
    """A posterior under which each row's scores are normal and share one variance."""

    likelihood: Likelihood
    log_evidence: float
    cavity_mean: Floats
    cavity_variance: Floats
    converged: bool
    n_sweeps: int
    seed: int

    @abstractmethod
    def moments(self, X: Matrix) -> tuple[Floats, Floats]:
        """Means (rows, scores) and variances (rows,) of the scores, without the noise."""

    @abstractmethod
    def deviations(self, X: Matrix, n_draws: int, rng: np.random.Generator) -> Floats:
        """Draws of one score about its mean, of shape (rows, draws)."""

    @abstractmethod
    def joint_moments(self, X: Matrix, n_columns: int) -> tuple[Floats, Floats, Floats]:
        """`moments`, and a score's covariance between each row and the first ``n_columns``."""

    def coefficient_variances(self) -> Floats:
        """Variance of each feature's coefficient, in a linear model."""
        raise TypeError("Only a linear model has coefficients.")

    def log_proba(self, X: Matrix) -> Floats:
        return self._log_proba_from(*self.moments(X))

    def leave_one_out_log_proba(self) -> Floats:
        return self._log_proba_from(self.cavity_mean, self.cavity_variance)

    def margin(self, X: Matrix) -> Floats:
        mean, variance = self.moments(X)
        n_compared = min(2, mean.shape[1])
        return in_deviations(leading_gap(mean), np.sqrt(n_compared * variance))

    def information_gain(self, X: Matrix) -> Floats:
        likelihood = self.likelihood
        if likelihood.n_classes == 2 and not likelihood.flip_rate:
            mean, variance = self.moments(X)
            return probit_information(mean[:, 0], variance, likelihood.noise_variance)
        if not likelihood.noise_variance:  # the weights settle the label, up to flips
            return entr(np.exp(self.log_proba(X))).sum(axis=1) - likelihood.flip_entropy
        return mutual_information(self.member_proba(X, None))

    def member_scores(self, X: Matrix, n_members: int | None) -> Floats:
        n_members, n_scores = n_members or DEFAULT_MEMBERS, self.likelihood.n_scores
        draws = self.deviations(X, n_members * n_scores, np.random.default_rng(self.seed))
        return self.mean_scores(X) + draws.reshape(-1, n_members, n_scores).transpose(1, 0, 2)

    def member_proba(self, X: Matrix, n_members: int | None) -> Floats:
        scores = self.member_scores(X, n_members)
        return proba_given_scores(scores, self.likelihood.noise_variance, self.likelihood.flip_rate)

    def _log_proba_from(self, mean: Floats, variance: Floats) -> Floats:
        noisy_variance = variance + self.likelihood.noise_variance
        return class_log_proba(mean, noisy_variance, self.likelihood.flip_rate)


class FeatureMap(Protocol):
    def features(self, X: Matrix) -> Floats: ...

    def scores(self, X: Matrix, weights: Floats) -> Floats: ...


@dataclass(frozen=True, kw_only=True)
class EPPosterior(GaussianPosterior):
    sites: Sites
    weights: Floats
    root: Floats

    @classmethod
    def of(cls, solution: Solution, likelihood: Likelihood, seed: int, **prior: Any) -> Self:
        return cls(
            likelihood=likelihood,
            log_evidence=solution.log_evidence,
            cavity_mean=solution.belief.cavity_mean,
            cavity_variance=solution.cavity_variance,
            converged=solution.converged,
            n_sweeps=solution.n_sweeps,
            seed=seed,
            sites=solution.sites,
            weights=solution.belief.weights,
            root=solution.belief.root,
            **prior,
        )


@dataclass(frozen=True, kw_only=True)
class PrimalPosterior(EPPosterior):
    """Weights on explicit features, with covariance rootᵀ root."""

    feature_map: FeatureMap

    def mean_scores(self, X: Matrix) -> Floats:
        return self.feature_map.scores(X, self.weights)

    def moments(self, X: Matrix) -> tuple[Floats, Floats]:
        features = self.feature_map.features(X)
        return features @ self.weights, squared_norms(times_root(features, self.root))

    def deviations(self, X: Matrix, n_draws: int, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((n_draws, len(self.root)))
        return self.feature_map.scores(X, (noise @ self.root).T)

    def joint_moments(self, X: Matrix, n_columns: int) -> tuple[Floats, Floats, Floats]:
        spread = times_root(self.feature_map.features(X), self.root)
        return *self.moments(X), spread @ spread[:n_columns].T

    def coefficients(self) -> tuple[Floats, Floats] | None:
        linear = self.feature_map
        return linear.coefficients(self.weights) if isinstance(linear, LinearKernel) else None

    def coefficient_variances(self) -> Floats:
        assert isinstance(self.feature_map, LinearKernel)
        return np.sum(self.feature_map.coefficients(self.root.T)[0] ** 2, axis=0)


@dataclass(frozen=True, kw_only=True)
class DualPosterior(EPPosterior):
    """Weights on the kernel's values at the labelled rows, the ``anchors``."""

    kernel: Kernel
    anchors: Matrix

    def mean_scores(self, X: Matrix) -> Floats:
        if isinstance(self.kernel, LinearKernel):
            return self.kernel.scores(X, self.kernel.combine(self.anchors, self.weights))
        return self.kernel(X, self.anchors) @ self.weights

    def moments(self, X: Matrix) -> tuple[Floats, Floats]:
        return self._project(X)[:2]

    def joint_moments(self, X: Matrix, n_columns: int) -> tuple[Floats, Floats, Floats]:
        mean, variance, explained = self._project(X)
        covariance = self.kernel(X, X[:n_columns])
        covariance -= explained @ explained[:n_columns].T
        return mean, variance, covariance

    def _project(self, X: Matrix) -> tuple[Floats, Floats, Floats]:
        cross = self.kernel(X, self.anchors)
        explained = times_root(cross, self.root)
        variance = self.kernel.diagonal(X) - squared_norms(explained)
        return cross @ self.weights, np.maximum(variance, 0), explained

    def deviations(self, X: Matrix, n_draws: int, rng: np.random.Generator) -> Floats:
        # Draw the part that the labelled rows' scores determine. The rest has the right variance
        # in every row, but one sign for all rows, so that a row's draw ignores its neighbours.
        gram = self.kernel(self.anchors, self.anchors)
        whitener = whitening(gram)
        explained = times_root(whitener.T @ gram, self.root)
        variances, axes = eigh(np.eye(len(explained)) - explained @ explained.T)
        features = self.kernel(X, self.anchors) @ whitener
        rest = np.maximum(self.kernel.diagonal(X) - squared_norms(features), 0)
        noise = rng.standard_normal((n_draws, 1 + len(axes))).T
        weights = (axes * np.sqrt(np.maximum(variances, 0))) @ noise[1:]
        return features @ weights + np.outer(np.sqrt(rest), noise[0])

    def coefficients(self) -> tuple[Floats, Floats] | None:
        if not isinstance(self.kernel, LinearKernel):
            return None
        return self.kernel.coefficients(self.kernel.combine(self.anchors, self.weights))

    def coefficient_variances(self) -> Floats:
        assert isinstance(self.kernel, LinearKernel)
        explained = np.zeros(self.anchors.shape[1])
        for _, block in row_chunks(self.root, 64):
            directions = self.kernel.coefficients(self.kernel.combine(self.anchors, block.T))[0]
            explained += np.sum(directions**2, axis=0)
        return np.maximum(1 - explained, 0)


def whitening(gram: Floats) -> Floats:
    """Return W with Wᵀ gram W = I, without the directions that rounding cannot tell from zero."""
    values, axes = eigh(gram)
    kept = values > 1e-10 * values[-1]
    return axes[:, kept] / np.sqrt(values[kept])
