"""Numbers that stand for a row's position or its values, in any chunk and on any machine."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy import sparse

from skqbc._utils.typing import Floats, Ints, Matrix


def lottery(positions: Ints, seed: int) -> Floats:
    """A uniform number that depends only on the position and the seed (the SplitMix64 hash)."""
    bits = (positions.astype(np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


def fingerprints(features: Matrix) -> Floats:
    """One number per row that is the same for copies and, but for chance, differs otherwise."""
    # Without arcsinh, a huge column such as a time in nanoseconds would drown the others.
    direction = _direction(features.shape[1])
    if sparse.issparse(features):
        tamed = (np.arcsinh(features.data, dtype=float), features.indices, features.indptr)
        return sparse.csr_array(tamed, shape=features.shape) @ direction
    # Dropping the last digits undoes a transformer's rounding. A matrix product would add more.
    digits, exponents = np.frexp(np.ascontiguousarray(features, dtype=float))
    return (np.arcsinh(np.ldexp(digits.round(10), exponents)) * direction).sum(axis=1)


@lru_cache(maxsize=1)
def _direction(width: int) -> Floats:
    return lottery(np.arange(width), seed=1) + 0.5
