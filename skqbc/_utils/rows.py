"""Rows by position, in whatever container the user holds them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skqbc._utils.progress import track
from skqbc._utils.typing import Ints, Rows

CHUNK_ROWS = 4096


def is_dask(X: Rows) -> bool:
    return hasattr(X, "__dask_graph__")


def is_pandas(X: Rows) -> bool:
    return hasattr(X, "iloc") and not is_dask(X)


def as_rows(X: Rows) -> Rows:
    """Return ``X`` in a form whose rows can be counted and sliced, copying only if need be."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, list | tuple) or (getattr(X, "shape", ()) and hasattr(X, "__getitem__")):
        return X
    if hasattr(X, "__array__") and np.ndim(rows := np.asarray(X)):
        return rows
    raise ValueError(
        f"Expected rows as an array, DataFrame, sparse matrix or list, got {type(X).__name__}. "
        "Put a single row or text in a list."
    )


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
    size, n_rows = size or CHUNK_ROWS, count_rows(X)
    if n_rows <= size:
        yield 0, X
        return
    for start in range(0, n_rows, size):
        yield start, take_rows(X, slice(start, start + size))


def map_chunks(function: Callable[[Rows], NDArray[Any]], X: Rows) -> NDArray[Any]:
    """Join ``function``'s results, one per row, while holding a single chunk at a time."""
    total = -(-count_rows(X) // CHUNK_ROWS)
    results = [function(rows) for _, rows in track(row_chunks(X), "Reading rows", total)]
    return results[0] if len(results) == 1 else np.concatenate(results)


def stack_rows(*parts: Rows) -> Rows:
    """Join rows into a new container of the first part's kind."""
    first = parts[0]
    if is_pandas(first):
        return sys.modules["pandas"].concat([_like_pandas(part, first) for part in parts])
    if isinstance(first, list | tuple):
        return [row for part in parts for row in _as_list(part)]
    shapes = list(dict.fromkeys(np.shape(part)[1:] for part in parts))
    if len(shapes) > 1:
        raise ValueError(
            f"Each new row has shape {shapes[1]}, but each earlier row has shape {shapes[0]}. "
            "Pass the same features, and keep a single row two-dimensional, as in X[[i]]."
        )
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")
    if hasattr(first, "vstack"):
        return sys.modules["polars"].concat(parts)
    return np.concatenate(parts)


def _as_list(part: Rows) -> list[object]:
    if sparse.issparse(part):
        raise ValueError("Earlier rows came in a list, so new rows cannot be sparse. Use one kind.")
    return list(part.to_numpy() if is_pandas(part) else part)


def _like_pandas(part: Rows, model: Rows) -> Rows:
    if model.ndim == 1:
        return part if is_pandas(part) and part.ndim == 1 else type(model)(part, name=model.name)
    if is_pandas(part) and part.ndim == 2:
        if len(part.columns) != len(model.columns) or set(part.columns) != set(model.columns):
            raise ValueError(
                f"The new rows have columns {list(part.columns)}, but earlier rows have "
                f"{list(model.columns)}. Pass the same columns."
            )
        return part
    if np.ndim(part) != 2 or np.shape(part)[1] != model.shape[1]:
        raise ValueError(
            f"Expected rows of {model.shape[1]} columns, got shape {np.shape(part)}. "
            "Keep a single row two-dimensional, as in X.iloc[[i]]."
        )
    return type(model)(part, columns=model.columns).infer_objects()
