"""The Matérn 3/2 correlation, (1 + r) e^(−r), which is most of the default model's work."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from skqbc._utils.compiled import compiled
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._linear import squared_norms
from skqbc.inference._views import scale_columns


def matern(X: Matrix, Y: Matrix, factors: Floats) -> tuple[Floats, Floats]:
    """Return the correlation and e^(−r), where r is the distance with the columns rescaled."""
    if sparse.issparse(X) or sparse.issparse(Y):
        left, right = scale_columns(X, factors), scale_columns(Y, factors)
        values = np.ascontiguousarray(safe_sparse_dot(left, right.T, dense_output=True))
    else:
        # Far from the origin, distances found from products would lose every digit.
        left, right = X - Y[0], Y - Y[0]
        left *= factors
        right *= factors
        values = left @ right.T
    decay = np.empty_like(values)
    _split_distances(squared_norms(left), squared_norms(right), values, decay)
    np.exp(decay, out=decay)  # numpy's is vectorised, and numba's is not
    values *= decay
    return values, decay


@compiled
def _split_distances(rows: Floats, columns: Floats, products: Floats, negated: Floats) -> None:
    """Given squared norms, overwrite ``products`` with 1 + r and ``negated`` with −r."""
    for i in range(len(rows)):
        for j in range(len(columns)):
            square = rows[i] + columns[j] - products[i, j] - products[i, j]
            distance = np.sqrt(abs(square))  # rounding can take a zero below zero
            products[i, j], negated[i, j] = 1 + distance, -distance
