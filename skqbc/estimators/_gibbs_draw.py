"""Choose the space in which a committee is cheapest to draw exactly, and draw it there."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from skqbc._utils.memory import require_memory
from skqbc._utils.typing import Bools, Floats, Matrix
from skqbc.estimators._members import KernelMembers, LinearMembers, Members, unit_members
from skqbc.estimators._separable import check_label_cone, naming_labelled_rows, score_whitener
from skqbc.inference._kernels import Kernel, noise_variance
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel
from skqbc.samplers._chains import draw
from skqbc.samplers._geometry import contrasts, label_constraints, lengths
from skqbc.samplers._sample import sample_cone
from skqbc.samplers._smooth import SmoothWalk

_FAINT_NOISE = 0.01  # below this, reflective HMC bounces too often, and the billiard is faster
_MANY_LABELS = 2000
_MODEST_WIDTH = 1000
_ALTERNATIVE = "Use fewer labels, a linear kernel on few features, or EPClassifier."


def check_size(kernel: Kernel, X: Matrix, labels: Likelihood, n_members: int) -> None:
    """Refuse, before the noise is even chosen, what no way of drawing could hold in memory."""
    n_rows, width = X.shape[0], X.shape[1] + 1
    n_functions = n_members * labels.n_scores
    if isinstance(kernel, LinearKernel):
        n_doubles = 3 * n_rows * min(n_rows, width) + 3 * n_functions * (n_rows + width)
    else:
        n_doubles = 4 * n_rows**2 + 6 * n_functions * n_rows
    work = f"Drawing {n_members:,} exact members for {n_rows:,} labels"
    require_memory(8 * n_doubles, work, _ALTERNATIVE)


@dataclass(frozen=True)
class CommitteeDraw:
    """One request for a committee. ``previous`` was drawn for the first rows of ``X``.

    Weights and scores of all members are the columns of one matrix, member by member.
    """

    kernel: Kernel
    X: Matrix
    labels: Likelihood
    noise: float
    n_members: int
    method: str
    n_steps: int
    n_threads: int
    rng: np.random.Generator
    previous: Members | None

    def run(self) -> Members:
        n_rows, width = self.X.shape[0], self.X.shape[1] + 1
        n_scores, hamiltonian = self.labels.n_scores, self.method in ("auto", "hmc")
        if isinstance(self.kernel, LinearKernel):
            modest = n_scores == 1 and width <= _MODEST_WIDTH and not sparse.issparse(self.X)
            if self.noise == 0 and (width <= n_rows or modest):
                return self._from_weights_in_cone(self.kernel)
            if self.noise and hamiltonian and n_rows > max(_MANY_LABELS, 2 * width * n_scores):
                return self._from_smooth_weights(self.kernel)

        require_memory(4 * 8 * n_rows**2, f"Exact sampling on {n_rows:,} labels", _ALTERNATIVE)
        covariance = np.array(self.kernel(self.X, self.X))
        variance = noise_variance(self.noise, covariance.diagonal())
        covariance.flat[:: n_rows + 1] += variance
        if hamiltonian and self.noise >= _FAINT_NOISE:
            return self._from_noisy_scores(covariance, variance)
        return self._from_scores_in_cone(covariance, variance)

    def _from_weights_in_cone(self, kernel: LinearKernel) -> Members:
        """The papers' model: unit weights, uniform on the version space."""
        check_label_cone(self.labels, self.X.shape[1] + 1)
        weights, sites = self._sample_cone(kernel.features(self.X), self._earlier_weights(kernel))
        return self._linear_members(kernel, weights, sites=sites)

    def _from_smooth_weights(self, kernel: LinearKernel) -> Members:
        n_weights = (self.X.shape[1] + 1) * self.labels.n_scores
        require_memory(4 * 8 * n_weights**2, f"Sampling {n_weights:,} weights", _ALTERNATIVE)
        features = kernel.features(self.X)
        variance = noise_variance(self.noise, lengths(features) ** 2)
        walk = SmoothWalk(features, replace(self.labels, noise_variance=variance), self.rng)
        survivors = self._earlier_weights(kernel)
        if survivors is not None:
            survivors = self._by_member(survivors)[self._fits(self._new_scores(variance))]
            survivors = survivors.reshape(len(survivors), features.shape[1] * self.labels.n_scores)
        draws = draw(walk, self.n_members, self.n_steps, survivors, self.rng, self.n_threads)[0]
        weights = _as_columns(draws.reshape(self.n_members, features.shape[1], -1))
        return self._linear_members(kernel, weights, noise_variance=variance)

    def _from_noisy_scores(self, covariance: Floats, variance: float) -> Members:
        from skqbc.samplers._latent import LatentWalk  # imports numba, which is slow to load

        root, failed = lapack.dpotrf(covariance, lower=True)
        if failed:
            raise ValueError(
                "The kernel is not positive semi-definite on the labelled rows. Use one that is."
            )
        noise_share = variance / covariance.diagonal().mean()
        walk = LatentWalk(covariance, root, self.labels.codes, self.labels.n_classes, noise_share)
        survivors = self._earlier_scores(variance)
        if survivors is not None:
            survivors = walk.fits(survivors.T.reshape(self.n_members, -1))
        draws = draw(walk, self.n_members, self.n_steps, survivors, self.rng, self.n_threads)[0]
        whitener = lapack.dtrtri(root, lower=True)[0].T
        return self._given_scores(draws.reshape(-1, len(root)).T, whitener, variance)

    def _from_scores_in_cone(self, covariance: Floats, variance: float) -> Members:
        whitener = score_whitener(covariance)
        check_label_cone(self.labels, whitener.shape[1])
        features, earlier = covariance @ whitener, self._earlier_scores(variance)
        weights, sites = self._sample_cone(
            features, None if earlier is None else whitener.T @ earlier
        )
        # What the labelled rows leave free is drawn from the prior, so lengths matter again.
        n_free = features.shape[1] * (self.labels.n_classes - 1)
        radii = np.sqrt(self.rng.chisquare(n_free, self.n_members)).repeat(self.labels.n_scores)
        return self._given_scores(features @ weights * radii, whitener, variance, sites)

    def _sample_cone(
        self, features: Floats, earlier: Floats | None
    ) -> tuple[Floats, Floats | None]:
        """Return unit weights on ``features`` that fit every label, and the sampler's sites."""
        n_classes, basis = self.labels.n_classes, contrasts(self.labels.n_classes)
        if earlier is not None:
            earlier = (self._by_member(earlier) @ basis).reshape(self.n_members, -1)
        with naming_labelled_rows(n_classes):
            draws, sites = sample_cone(
                label_constraints(features, self.labels.codes, n_classes),
                self.n_members,
                self.method,
                self.n_steps,
                self.rng,
                self.n_threads,
                earlier,
                self.previous.sites if self.previous else None,
            )
        return _as_columns(draws.reshape(self.n_members, features.shape[1], -1) @ basis.T), sites

    def _given_scores(
        self, latents: Floats, whitener: Floats, variance: float, sites: Floats | None = None
    ) -> Members:
        """Extend noisy scores at the labelled rows to functions of any row."""
        state: dict[str, Any] = {"noise_variance": variance, "sites": sites, "latents": latents}
        if not isinstance(self.kernel, LinearKernel):
            return KernelMembers(
                n_members=self.n_members,
                n_scores=self.labels.n_scores,
                n_labels=self.X.shape[0],
                kernel=self.kernel,
                anchors=self.X,
                whitener=whitener,
                weights=whitener.T @ latents,
                remainders=self._prior(whitener.shape[1] + 1),
                **state,
            )
        # Matheron's rule: a draw from the prior, corrected by what it gets wrong at the rows.
        weights = self._prior(self.X.shape[1] + (self.kernel.centre is not None))
        missing = latents - self.kernel.scores(self.X, weights)
        missing -= np.sqrt(variance) * self._prior(len(latents))
        weights += self.kernel.combine(self.X, whitener @ (whitener.T @ missing))
        if not variance:
            weights = unit_members(weights, self.n_members)
        return self._linear_members(self.kernel, weights, **state)

    def _linear_members(self, kernel: LinearKernel, weights: Floats, **state: Any) -> Members:
        coef, intercept = kernel.coefficients(weights)
        return LinearMembers(
            n_members=self.n_members,
            n_scores=self.labels.n_scores,
            n_labels=self.X.shape[0],
            coef=coef,
            intercept=intercept,
            **state,
        )

    def _prior(self, n_rows: int) -> Floats:
        """Standard normal columns, less their mean over the classes, which no label can see."""
        draws = self.rng.standard_normal((n_rows, self.n_members, self.labels.n_scores))
        if self.labels.n_scores > 1:
            draws -= draws.mean(axis=2, keepdims=True)
        return draws.reshape(n_rows, -1)

    def _earlier_weights(self, kernel: LinearKernel) -> Floats | None:
        """The previous members, as weights on the present features."""
        if not isinstance(self.previous, LinearMembers):
            return None
        coef, intercept = self.previous.coef, self.previous.intercept
        if kernel.centre is None:
            return coef.T
        return np.vstack([coef.T, (intercept + coef @ kernel.centre) / kernel.bias])

    def _earlier_scores(self, variance: float) -> Floats | None:
        """The previous members' noisy scores, with fresh noise for the rows that are new."""
        if self.previous is None:
            return None
        if not variance:
            return self.previous.scores(self.X).reshape(self.X.shape[0], -1)
        if self.previous.latents is None:
            return None
        return np.vstack([self.previous.latents, self._new_scores(variance)])

    def _new_scores(self, variance: float) -> Floats:
        assert self.previous is not None
        scores = self.previous.scores(self.X[self.previous.n_labels :])
        return scores.reshape(len(scores), -1) + np.sqrt(variance) * self._prior(len(scores))

    def _fits(self, new_scores: Floats) -> Bools:
        """Tell which members give the newest rows their labels."""
        scores = self._by_member(new_scores)
        votes = scores[:, :, 0] > 0 if scores.shape[2] == 1 else scores.argmax(axis=2)
        return (votes == self.labels.codes[-len(new_scores) :]).all(axis=1)

    def _by_member(self, columns: Floats) -> Floats:
        return columns.reshape(len(columns), self.n_members, -1).transpose(1, 0, 2)


def _as_columns(by_member: Floats) -> Floats:
    return by_member.transpose(1, 0, 2).reshape(by_member.shape[1], -1)
