"""Prior covariances of the latent score, each scaled to the labelled rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.utils.extmath import safe_sparse_dot

from skqbc._utils.checks import check_choice
from skqbc._utils.rows import row_chunks
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._linear import LinearKernel, squared_norms

KernelChoice: TypeAlias = str | Callable[[Matrix, Matrix], Floats]

KERNEL_NAMES = ("linear", "rbf", "matern", "laplace")
_ROWS_FOR_SCALE = 500


class Kernel(Protocol):
    def __call__(self, X: Matrix, Y: Matrix) -> Floats: ...

    def diagonal(self, X: Matrix) -> Floats: ...


def fit_kernel(choice: KernelChoice, X: Matrix, fit_intercept: bool) -> Kernel:
    """Return the named or callable kernel, with its scales taken from ``X``."""
    if callable(choice):
        offset = CallableKernel(choice).diagonal(X).mean() if fit_intercept else 0.0
        return CallableKernel(choice, float(offset))
    if check_choice("kernel", choice, KERNEL_NAMES) == "linear":
        return LinearKernel.fit(X, fit_intercept)
    sample = X[spaced_rows(X.shape[0], _ROWS_FOR_SCALE)]
    length = typical_distance(_distances(choice, sample, sample))
    return DistanceKernel(choice, length, offset=float(fit_intercept))


def noise_variance(noise: float, prior_variances: Floats) -> float:
    """Turn ``noise``, a multiple of the prior's root-mean-square score, into a variance."""
    return noise**2 * (float(prior_variances.mean()) or 1.0)


def spaced_rows(n_rows: int, at_most: int) -> slice:
    """Rows from all over a table, which may be sorted, with no randomness to seed."""
    return slice(None, None, -(-n_rows // at_most))


def typical_distance(distances: Floats) -> float:
    """The mean distance between different rows of one set, or 1 if all are equal."""
    return float(distances.sum()) / max(1, distances.size - len(distances)) or 1.0


def squared_distances(X: Matrix, Y: Matrix) -> Floats:
    if sparse.issparse(X) or sparse.issparse(Y):
        squares = safe_sparse_dot(X, -2.0 * Y.T, dense_output=True)
        squares += squared_norms(X)[:, None]
        squares += squared_norms(Y)
    else:
        # One product of [x, |x|², 1] and [−2y, 1, |y|²]. Far from the origin it would lose
        # every digit.
        origin = Y[0].astype(np.result_type(X, Y, np.float32))
        left, right = _with_squared_norms(X, origin, -2), _with_squared_norms(Y, origin, -1)
        right[:, :-2] *= -2
        squares = left @ right.T
    return np.abs(squares, out=squares)  # rounding can take a zero below zero


@dataclass(frozen=True)
class DistanceKernel:
    """A correlation that falls with distance; ``offset`` is the intercept's variance."""

    name: str
    length: float
    offset: float

    def __call__(self, X: Matrix, Y: Matrix) -> Floats:
        distance = _distances(self.name, X, Y) / self.length
        if self.name == "rbf":
            return np.exp(-(distance**2)) + self.offset
        if self.name == "matern":
            distance *= np.sqrt(3)
            return (1 + distance) * np.exp(-distance) + self.offset
        return np.exp(-distance) + self.offset

    def diagonal(self, X: Matrix) -> Floats:
        return np.full(X.shape[0], 1 + self.offset)


@dataclass(frozen=True)
class CallableKernel:
    """A user's function of two sets of rows; ``offset`` is the intercept's variance."""

    function: Callable[[Matrix, Matrix], Floats]
    offset: float = 0.0

    def __call__(self, X: Matrix, Y: Matrix) -> Floats:
        result: Matrix = self.function(X, Y)
        gram = np.asarray(result.toarray() if sparse.issparse(result) else result, dtype=float)
        if gram.shape != (X.shape[0], Y.shape[0]) or not np.isfinite(gram).all():
            raise ValueError(
                "kernel(X, Y) must return a finite number for every pair of rows: expected shape "
                f"{(X.shape[0], Y.shape[0])}, got shape {gram.shape}."
            )
        return gram + self.offset

    def diagonal(self, X: Matrix) -> Floats:
        return np.concatenate([np.diag(self(block, block)) for _, block in row_chunks(X, 128)])


def _distances(name: str, X: Matrix, Y: Matrix) -> Floats:
    if name != "laplace":
        return np.sqrt(squared_distances(X, Y))
    return manhattan_distances(_for_manhattan(X), _for_manhattan(Y))


def _for_manhattan(X: Matrix) -> Matrix:
    """scikit-learn sorts sparse indices in place, and takes only the 32-bit ones this gives."""
    if not sparse.issparse(X):
        return X
    return sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape, copy=True)


def _with_squared_norms(X: Floats, origin: Floats, column: int) -> Floats:
    extended = np.empty((len(X), X.shape[1] + 2), origin.dtype)
    centred = np.subtract(X, origin, out=extended[:, :-2])
    extended[:, -2:] = 1
    extended[:, column] = squared_norms(centred)
    return extended
