"""Ways of looking at a table that do not depend on the units of its columns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from skqbc._utils.typing import Floats, Ints, Matrix

# Spreads this close to the typical one are kept: they may be meant, or be the luck of few rows.
_TOLERATED_RATIO = 1.5
_MOST_KNOTS = 10


class View(Protocol):
    def __call__(self, X: Matrix) -> Matrix: ...


@dataclass(frozen=True)
class Rescaled:
    """Columns brought to about one spread. Those that never varied are ignored."""

    factors: Floats

    @classmethod
    def fit(cls, X: Matrix) -> Rescaled:
        if sparse.issparse(X):
            # Word weights and indicators are left alone; only large columns are tamed.
            return cls(1 / np.maximum(abs(X).max(axis=0).toarray().ravel(), 1))
        factors, varied = np.zeros(X.shape[1]), np.ptp(X, axis=0) > 0
        if varied.any():
            spreads = X[:, varied].std(axis=0)
            relative = spreads / np.median(spreads)
            factors[varied] = relative.clip(1 / _TOLERATED_RATIO, _TOLERATED_RATIO) / spreads
        return cls(factors)

    def __call__(self, X: Matrix) -> Matrix:
        return scale_columns(X, self.factors)


@dataclass(frozen=True)
class Ranked:
    """Each value as its rank among the labelled rows, which tames skew and outliers as trees do.

    Ranks are interpolated between a few knots. A share of the plain value is added, so that a wide
    gap between two neighbouring ranks still counts.
    """

    knots: Floats  # (knots, features)
    slopes: Floats  # (knots − 1, features)

    @classmethod
    def fit(cls, X: Floats) -> Ranked:
        ordered = np.sort(X, axis=0)
        distinct_below = np.cumsum(np.diff(ordered, axis=0, prepend=ordered[:1]) > 0, axis=0)
        levels = np.linspace(0, 1, min(_MOST_KNOTS, distinct_below.max() + 1))
        wanted = np.round(levels[:, None, None] * distinct_below[-1])
        below, up_to = (distinct_below < wanted).sum(1), (distinct_below <= wanted).sum(1)
        knots, ranks = np.take_along_axis(ordered, below, axis=0), (below + up_to) / (2 * len(X))
        gaps = np.diff(knots, axis=0)
        rises = np.diff(ranks, axis=0) + 0.5 * _ratio(gaps, gaps.sum(axis=0))
        return cls(knots, _ratio(rises, gaps))

    def __call__(self, X: Matrix) -> Floats:
        from skqbc.inference._ramps import sum_ramps

        return sum_ramps(X.toarray() if sparse.issparse(X) else X, self.knots, self.slopes)


@dataclass(frozen=True)
class Present:
    """`Ranked` for sparse rows: the sign of each column that two or more labelled rows use.

    A word that one row alone has would only serve to learn that row by heart.
    """

    columns: Ints

    @classmethod
    def fit(cls, X: Matrix) -> Present:
        return cls(np.union1d(np.flatnonzero(np.bincount(X.indices) > 1), [0]))

    def __call__(self, X: Matrix) -> Matrix:
        return sparse.csr_matrix(X[:, self.columns]).sign()


@dataclass(frozen=True)
class Space:
    """Views side by side, with their columns scaled, as one space in which to measure distance."""

    blocks: tuple[tuple[View, Floats], ...]

    @classmethod
    def blend(cls, metrics: list[tuple[View, Floats, float]]) -> Space:
        """Take the weighted mean of the squared distances under each view and column scale."""
        views = {id(view): view for view, _, _ in metrics}.values()
        return cls(
            tuple(
                (view, np.sqrt(sum(w * factors**2 for v, factors, w in metrics if v is view)))
                for view in views
            )
        )

    def __call__(self, X: Matrix) -> Matrix:
        blocks = [scale_columns(view(X), factors) for view, factors in self.blocks]
        if any(sparse.issparse(block) for block in blocks):
            return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
        return np.hstack(blocks)


def scale_columns(X: Matrix, factors: Floats) -> Matrix:
    if not sparse.issparse(X):
        return X * factors
    return sparse.csr_matrix((X.data * factors[X.indices], X.indices, X.indptr), shape=X.shape)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, np.zeros_like(top), where=bottom > 0)
