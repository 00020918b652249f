"""Rows by position, in whatever container the user holds them."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skqbc._utils.progress import track
from skqbc._utils.typing import Ints, Matrix, Rows

CHUNK_ROWS = 4096
_CHUNK_CELLS = 2**21


def is_dask(X: Rows) -> bool:
    return hasattr(X, "__dask_graph__")


def is_pandas(X: Rows) -> bool:
    return hasattr(X, "iloc") and not is_dask(X)


def as_rows(X: Rows) -> Rows:
    """Return ``X`` in a form whose rows can be counted and sliced, copying only if need be."""
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "column_names") and hasattr(X, "to_pandas"):  # Arrow indexes columns, not rows
        return X.to_pandas()
    has_rows = len(getattr(X, "shape", ())) > 0 and hasattr(X, "__getitem__")
    if has_rows or isinstance(X, list | tuple):
        return X
    if hasattr(X, "__array__") and np.ndim(rows := np.asarray(X)):
        return rows
    raise ValueError(
        f"Expected rows as an array, DataFrame, sparse matrix or list, got {type(X).__name__}. "
        "Put a single row or text in a list."
    )


def with_single_entries(X: Matrix) -> Matrix:
    """Add up a CSR matrix's repeated entries, which would each be squared on their own."""
    if not sparse.issparse(X) or X.has_canonical_format:
        return X
    summed = X.copy()
    summed.sum_duplicates()
    return summed if summed.nnz < X.nnz else X


def count_rows(X: Rows) -> int:
    return int(X.shape[0]) if sparse.issparse(X) else len(X)


def take_rows(X: Rows, positions: Ints | slice) -> Rows:
    """Return the rows at ``positions``, never at index labels, in the same kind of container."""
    if is_pandas(X):
        return X.iloc[positions]
    if isinstance(X, list | tuple) and not isinstance(positions, slice):
        return [X[position] for position in positions]
    return (X.tocsr() if sparse.issparse(X) else X)[positions]


def row_chunks(X: Rows, size: int | None = None) -> Iterator[tuple[int, Rows]]:
    """Yield each chunk with the position of its first row. No rows give one empty chunk."""
    size, n_rows = size or _chunk_size(X), count_rows(X)
    if n_rows <= size:
        yield 0, X
        return
    for start in range(0, n_rows, size):
        yield start, take_rows(X, slice(start, start + size))


def tracked_chunks(X: Rows, description: str) -> Iterator[tuple[int, Rows]]:
    """Yield `row_chunks`, showing progress if they take long."""
    return track(row_chunks(X), description, math.ceil(count_rows(X) / _chunk_size(X)))


def map_chunks(function: Callable[[Rows], NDArray[Any]], X: Rows) -> NDArray[Any]:
    """Join ``function``'s results, one per row, while holding a single chunk at a time."""
    results = [function(rows) for _, rows in tracked_chunks(X, "Reading rows")]
    return results[0] if len(results) == 1 else np.concatenate(results)


def stack_rows(*parts: Rows) -> Rows:
    """Join rows into a new container of the first part's kind."""
    first = parts[0]
    if is_pandas(first):
        return sys.modules["pandas"].concat([_like_pandas(part, first) for part in parts])
    if isinstance(first, list | tuple):
        rows = [row for part in parts for row in _as_list(part)]
        if rows and _is_vector(rows[0]):
            _require_one_shape([np.shape(row) for row in (rows[0], *rows[len(first) :])])
        return rows
    _require_one_shape([np.shape(part)[1:] for part in parts])
    if matrices := [part for part in parts if sparse.issparse(part)]:
        as_csr = type(matrices[0].tocsr())
        return sparse.vstack([as_csr(part) for part in parts], format="csr")
    if hasattr(first, "vstack"):
        return sys.modules["polars"].concat(parts, how="vertical_relaxed")
    return np.concatenate(parts)


def check_like(earlier: Rows, X: Rows) -> None:
    """Refuse rows whose shape or column names differ from the earlier ones'."""
    stack_rows(take_rows(earlier, slice(1)), take_rows(X, slice(1)))


def _chunk_size(X: Rows) -> int:
    width = 1 if sparse.issparse(X) else math.prod(getattr(X, "shape", ())[1:])
    return max(1, min(CHUNK_ROWS, _CHUNK_CELLS // max(1, width)))


def _is_vector(row: Any) -> bool:
    return isinstance(row, list | tuple | np.ndarray) and any(isinstance(x, Number) for x in row)


def _require_one_shape(shapes: list[tuple[int, ...]]) -> None:
    if other := [shape for shape in shapes if shape != shapes[0]]:
        raise ValueError(
            f"A new row has shape {other[0]}, but each earlier row has shape {shapes[0]}. "
            "Pass the same features, and keep a single row two-dimensional, as in X[[i]]."
        )


def _as_list(part: Rows) -> list[Any]:
    if sparse.issparse(part):
        raise ValueError("Earlier rows came in a list, so new rows cannot be sparse. Use one kind.")
    return list(part.to_numpy() if is_pandas(part) else part)


def _like_pandas(part: Rows, model: Rows) -> Rows:
    if sparse.issparse(part):
        raise ValueError("Earlier rows came in pandas, so new rows cannot be sparse. Use one kind.")
    if is_pandas(part) and part.ndim == model.ndim == 2:
        if len(part.columns) != len(model.columns) or set(part.columns) != set(model.columns):
            raise ValueError(
                f"The new rows have columns {list(part.columns)}, but earlier rows have "
                f"{list(model.columns)}. Pass the same columns."
            )
        return part
    if model.ndim == 1:
        return part if is_pandas(part) and part.ndim == 1 else type(model)(part, name=model.name)
    _require_one_shape([model.shape[1:], np.shape(part)[1:]])
    return type(model)(part, columns=model.columns).infer_objects()
