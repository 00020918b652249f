"""A smooth kernel that weighs each column by its relevance, and ways to find that."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._ep import DualPrior, propagate
from skqbc.inference._likelihood import Likelihood

# The prior standard deviation of each column's log relevance.
_PRIOR_SPREAD = 1.5
_STEPS = 6
_NOISE = 0.15


@dataclass(frozen=True)
class RelevanceKernel:
    """Matérn 3/2 on rescaled columns; ``offset`` is the intercept's variance."""

    factors: Floats
    offset: float

    @classmethod
    def fit(
        cls, X: Matrix, relevance: Floats, offset: float, length: float = 1.0
    ) -> RelevanceKernel:
        """Make ``length`` the root-mean-square distance between the rows of ``X``."""
        mean_square = 2 * float(relevance @ _column_variances(X)) or 1.0
        return cls(np.sqrt(3 * relevance / mean_square) / length, offset)

    def __call__(self, X: Matrix, Y: Matrix) -> Floats:
        return self.with_decay(X, Y)[0]

    def diagonal(self, X: Matrix) -> Floats:
        return np.full(X.shape[0], 1 + self.offset)

    def with_decay(self, X: Matrix, Y: Matrix) -> tuple[Floats, Floats]:
        """Also return e^(−r), which is −2 times the kernel's slope in r²."""
        from skqbc.inference._matern import matern  # imports numba

        values, decay = matern(X, Y, self.factors)
        values += self.offset
        return values, decay


def class_shares(X: Matrix, labels: Likelihood) -> Floats:
    """The share of each column's variance that lies between classes, plus half of chance's."""
    members = np.eye(labels.n_classes)[labels.codes]
    counts = members.sum(axis=0)
    contrasts = (members - counts / len(members)) / np.sqrt(np.maximum(counts, 1) * len(members))
    between, total = np.sum((X.T @ contrasts) ** 2, axis=1), _column_variances(X)
    chance = max(1, int(np.count_nonzero(counts)) - 1) / len(members)
    return between / np.where(total > 0, total, np.inf) + chance / 2


def forest_shares(X: Floats, labels: Likelihood) -> Floats:
    """Each column's importance to a small forest, squared, since chance gives every column some.

    Given many labels, this finds a fine pattern in a few columns that no smooth kernel hints at.
    """
    from sklearn.ensemble import RandomForestClassifier  # slow to import

    forest = RandomForestClassifier(
        n_estimators=40,
        max_features=min(20, max(1, X.shape[1] // 2)),
        min_samples_leaf=3,
        max_samples=min(len(X), 5000),
        random_state=0,
    )
    return (forest.fit(X, labels.codes).feature_importances_ + 1e-3 / X.shape[1]) ** 2


def learn_relevance(
    X: Matrix, labels: Likelihood, guess: Floats, offset: float, length: float
) -> tuple[Floats, float]:
    """Climb the evidence from ``guess``. Return the relevance, and its prior cost in nats.

    Unlike `class_shares`, this finds columns that matter only together.
    """
    X = X.toarray() if sparse.issparse(X) else X
    X = X - X.mean(axis=0)
    squares, free_scores = X**2, labels.n_classes - 1
    variances, changes = squares.mean(axis=0), np.zeros(len(guess))
    labels, sites = replace(labels, noise_variance=_NOISE**2), None
    for _ in range(_STEPS):
        kernel = RelevanceKernel.fit(X, guess * np.exp(changes), offset, length)
        gram, decay = kernel.with_decay(X, X)
        solution = propagate(DualPrior(gram), labels, sites, tolerance=0.15, max_sweeps=4)
        sites, pull, root = solution.sites, solution.belief.pull, solution.belief.root
        # The evidence's slope in each pair's r², and from it in each column's log relevance.
        pairs = (free_scores * (root.T @ root) - pull @ pull.T) * decay / 4
        slope = 2 * kernel.factors**2 * (pairs.sum(axis=1) @ squares - np.sum((pairs @ X) * X, 0))
        shares = kernel.factors**2 * variances
        shares /= shares.sum() or 1.0
        slope -= slope.sum() * shares + changes / _PRIOR_SPREAD**2
        curvature = free_scores * np.minimum(0.1 * len(X) * shares, 0.5) + 1 / _PRIOR_SPREAD**2
        changes += np.clip(slope / curvature, -1.5, 1.5)
    return guess * np.exp(changes), float(changes @ changes) / (2 * _PRIOR_SPREAD**2)


def _column_variances(X: Matrix) -> Floats:
    return mean_variance_axis(X, axis=0)[1] if sparse.issparse(X) else X.var(axis=0)
