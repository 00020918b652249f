"""A piecewise linear map of every column, in one pass over the rows."""

from __future__ import annotations

import numpy as np

from skqbc._utils.compiled import compiled
from skqbc._utils.typing import Floats


def sum_ramps(X: Floats, knots: Floats, slopes: Floats) -> Floats:
    """Start at 0 below the first knot, and rise with ``slopes[k]`` from knot k to the next."""
    result = np.zeros(X.shape, knots.dtype)
    # Copies, so that read-only or strided arrays do not each compile a version of their own.
    X, knots, slopes = (np.array(part, result.dtype, order="C") for part in (X, knots, slopes))
    _add_ramps(X, knots, slopes, result)
    return result


@compiled
def _add_ramps(X: Floats, knots: Floats, slopes: Floats, result: Floats) -> None:
    for row in range(len(X)):
        values, total = X[row], result[row]
        for k in range(len(slopes)):
            low, high, slope = knots[k], knots[k + 1], slopes[k]
            for j in range(len(values)):
                total[j] += slope[j] * (min(max(values[j], low[j]), high[j]) - low[j])
