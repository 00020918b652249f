"""A point inside a cone, or the rows that rule one out."""

from __future__ import annotations

import numpy as np
from scipy.optimize import nnls

from skqbc._utils.typing import Floats
from skqbc.samplers._geometry import surely_inside

_PERCEPTRON_UPDATES = 1000
_PERCEPTRON_OPERATIONS = 10**8


def widest_margin(rows: Floats) -> tuple[Floats, Floats]:
    """Return the direction of largest margin, and the weight of each row in holding it there.

    Non-negative least squares finds the mixture of rows nearest to zero. If the cone is
    empty, that mixture is zero: the rows with weight conflict, and the direction is outside.
    """
    n_rows, dimension = rows.shape
    target = np.append(np.zeros(dimension), 1.0)
    weights = nnls(np.vstack([rows.T, np.ones(n_rows)]), target, maxiter=30 * n_rows + 100)[0]
    support = np.flatnonzero(weights > 0)
    # The mixture itself points the same way, but rounding puts it outside a thin cone.
    direction = np.linalg.lstsq(rows[support], np.ones(len(support)), rcond=1e-18)[0]
    return direction, weights


def perceptron_point(rows: Floats) -> Floats | None:
    """Run the perceptron algorithm. Return None if it is still outside after a fixed budget."""
    weights = np.zeros(rows.shape[1])
    for _ in range(min(_PERCEPTRON_UPDATES, _PERCEPTRON_OPERATIONS // rows.size)):
        margins = rows @ weights
        worst = margins.argmin()
        if margins[worst] > 0 and surely_inside(rows, weights):
            return weights
        weights += rows[worst]
    return None
