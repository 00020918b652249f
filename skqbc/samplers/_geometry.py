"""Small facts about vectors and walls."""

from __future__ import annotations

import numpy as np

from skqbc._utils.typing import Bools, Floats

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
