"""The linear model: weights with a standard normal prior, and an optional intercept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skqbc._utils.typing import Floats, Matrix


@dataclass(frozen=True)
class LinearKernel:
    """The features [x − centre, bias], or x itself when there is no intercept.

    Centring makes the prior indifferent to the origin of X. It is applied to products, never to a
    sparse matrix.
    """

    centre: Floats | None = None
    bias: float = 0.0

    @classmethod
    def fit(cls, X: Matrix, fit_intercept: bool) -> LinearKernel:
        if not fit_intercept:
            return cls()
        centre = np.asarray(X.mean(axis=0), dtype=float).ravel()
        spread = float(np.sqrt(cls(centre).diagonal(X).mean()))
        size = float(np.linalg.norm(centre))
        # The intercept varies as much as the rest of the score. Equal rows have no spread.
        rounding = (1e-7 if sparse.issparse(X) else 1e-13) * size
        return cls(centre, spread if spread > rounding else size or 1.0)

    def __call__(self, X: Matrix, Y: Matrix) -> Floats:
        if self.centre is None:
            return safe_sparse_dot(X, Y.T, dense_output=True)
        if sparse.issparse(X) or sparse.issparse(Y):
            shifts = (X @ self.centre)[:, None] + Y @ self.centre - self.centre @ self.centre
            return safe_sparse_dot(X, Y.T, dense_output=True) - shifts + self.bias**2
        return (X - self.centre) @ (Y - self.centre).T + self.bias**2

    def diagonal(self, X: Matrix) -> Floats:
        if self.centre is None:
            return squared_norms(X)
        if sparse.issparse(X):
            squares = squared_norms(X) - 2 * (X @ self.centre) + self.centre @ self.centre
            return np.maximum(squares, 0) + self.bias**2
        return squared_norms(X - self.centre) + self.bias**2

    def features(self, X: Matrix) -> Floats:
        """Return the features as a dense array."""
        dense = X.toarray() if sparse.issparse(X) else X
        if self.centre is None:
            return dense
        return np.column_stack([dense - self.centre, np.full(len(dense), self.bias)])

    def scores(self, X: Matrix, weights: Floats) -> Floats:
        """Return features(X) @ weights, for weights of shape (features, k)."""
        coef, intercept = self.coefficients(weights)
        return X @ coef.T + intercept

    def combine(self, X: Matrix, row_weights: Floats) -> Floats:
        """Return features(X).T @ row_weights, for row weights of shape (rows, k)."""
        weights = X.T @ row_weights
        if self.centre is None:
            return weights
        totals = row_weights.sum(axis=0)
        return np.vstack([weights - np.outer(self.centre, totals), self.bias * totals])

    def squared(self, X: Matrix) -> tuple[LinearKernel, Matrix]:
        """Return a kernel and rows whose features are the squares of ``X``'s."""
        if self.centre is None:
            return self, X.multiply(X) if sparse.issparse(X) else X**2
        if not sparse.issparse(X):
            return LinearKernel(np.zeros_like(self.centre), self.bias**2), (X - self.centre) ** 2
        squares = X.multiply(X) - 2 * X @ sparse.diags_array(self.centre)
        return LinearKernel(-(self.centre**2), self.bias**2), squares

    def coefficients(self, weights: Floats) -> tuple[Floats, Floats]:
        """Turn weights of shape (features, k) into k coefficient rows and intercepts for X."""
        if self.centre is None:
            return weights.T, np.zeros(weights.shape[1])
        return weights[:-1].T, self.bias * weights[-1] - self.centre @ weights[:-1]


def squared_norms(X: Matrix) -> Floats:
    return row_norms(X, squared=True) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)
