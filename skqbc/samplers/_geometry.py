"""Small facts about vectors and walls."""

from __future__ import annotations

import numpy as np
from scipy.linalg import helmert

from skqbc._utils.typing import Bools, Floats, Ints

_ROUNDING = 2 * np.finfo(np.float64).eps


def lengths(vectors: Floats) -> Floats:
    """Return the Euclidean lengths along the last axis."""
    return np.sqrt(np.einsum("...j,...j->...", vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """Scale to unit length along the last axis."""
    return vectors / lengths(vectors)[..., None]


def surely_inside(rows: Floats, points: Floats) -> Bools:
    """Tell which points have every margin positive by more than its rounding error."""
    return (points @ rows.T > _ROUNDING * (np.abs(points) @ np.abs(rows).T)).all(axis=-1)


def contrasts(n_classes: int) -> Floats:
    """Return orthonormal columns that span the changes of the scores which labels can see."""
    return np.ones((1, 1)) if n_classes == 2 else helmert(n_classes).T


def label_constraints(features: Floats, codes: Ints, n_classes: int) -> Floats:
    """Return Kesler's cone: for each row in turn, its class must beat each rival.

    The weights have shape (features, contrasts), flattened.
    """
    if n_classes == 2:
        return features * (2.0 * codes - 1)[:, None]
    basis = contrasts(n_classes)
    rivals = (codes[:, None] + np.arange(1, n_classes)) % n_classes
    leads = basis[codes, None] - basis[rivals]
    return np.einsum("ij,irc->irjc", features, leads).reshape(rivals.size, -1)
