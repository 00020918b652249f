"""EP in time linear in the labels, for when there are too many for the exact kernel.

The score is projected on its values at some *anchor* rows. What the projection misses is kept as
independent noise on each row (the FITC approximation), so every label still counts.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from skqbc._utils.rows import map_chunks
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._ep import DualPrior, propagate, times_root
from skqbc.inference._gaussian import PrimalPosterior
from skqbc.inference._kernels import Kernel, noise_variance
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import squared_norms

MOST_EXACT_LABELS = 2000
_RANK, _LEAST_RANK, _MOST_FEATURE_CELLS = 1200, 200, 3 * 10**7
_PILOT_ROWS, _PILOT_NOISE = 600, 0.2


@dataclass(frozen=True)
class AnchorFeatures:
    """Features whose products are the kernel's values, as far as the anchors determine them."""

    kernel: Kernel
    anchors: Matrix
    whitener: Floats

    @classmethod
    def fit(cls, kernel: Kernel, X: Matrix, labels: Likelihood) -> AnchorFeatures:
        anchors = _choose_anchors(kernel, X, labels)
        gram = kernel(anchors, anchors)
        gram.flat[:: len(gram) + 1] += 1e-8 * gram.diagonal().mean() + 1e-100
        return cls(kernel, anchors, lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0])

    def features(self, X: Matrix) -> Floats:
        return map_chunks(
            lambda rows: times_root(self.kernel(rows, self.anchors), self.whitener), X
        )

    def scores(self, X: Matrix, weights: Floats) -> Floats:
        return self.kernel(X, self.anchors) @ (self.whitener.T @ weights)

    def missed_variance(self, X: Matrix, features: Floats) -> Floats:
        return np.maximum(self.kernel.diagonal(X) - squared_norms(features), 0)


@dataclass(frozen=True, kw_only=True)
class LowRankPosterior(PrimalPosterior):
    feature_map: AnchorFeatures

    def moments(self, X: Matrix) -> tuple[Floats, Floats]:
        features = self.feature_map.features(X)
        variance = squared_norms(times_root(features, self.root))
        return features @ self.weights, variance + self.feature_map.missed_variance(X, features)

    def deviations(self, X: Matrix, n_draws: int, rng: np.random.Generator) -> Floats:
        missed = self.feature_map.missed_variance(X, self.feature_map.features(X))
        rest = np.outer(np.sqrt(missed), rng.standard_normal(n_draws))
        return super().deviations(X, n_draws, rng) + rest


def _choose_anchors(kernel: Kernel, X: Matrix, labels: Likelihood) -> Matrix:
    """Half from everywhere, and half where a model of a few rows is most surprised."""
    n_rows = X.shape[0]
    rank = int(np.clip(_MOST_FEATURE_CELLS // n_rows, _LEAST_RANK, _RANK))
    order = np.random.default_rng(0).permutation(n_rows)
    pilot = order[:_PILOT_ROWS]
    prior = DualPrior(kernel(X[pilot], X[pilot]))
    noisy = replace(labels, noise_variance=noise_variance(_PILOT_NOISE, prior.variances))
    belief = propagate(prior, replace(noisy, codes=labels.codes[pilot]), tolerance=0.2).belief
    mean = map_chunks(lambda rows: kernel(rows, X[pilot]) @ belief.pull, X)
    fit = noisy.tilt(mean, np.full(n_rows, belief.cavity_variance.mean())).log_z
    others = order[rank // 2 :]
    return X[np.append(order[: rank // 2], others[np.argsort(fit[others])[: rank // 2]])]
