"""Run a function over the partitions of a Dask collection, where they live."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skqbc._utils.typing import Rows


def partitions(X: Rows) -> list[Any]:
    """Return one delayed array, DataFrame or Series per block of whole rows."""
    if hasattr(X, "iloc") or hasattr(X, "map_partitions"):
        return list(X.to_delayed())
    return list(_whole_rows(X).to_delayed().ravel())


def map_rows(function: Callable[[Rows], NDArray[Any]], X: Rows, example: NDArray[Any]) -> Rows:
    """Return a lazy Dask array of ``function``'s results, whose rows are like ``example``'s."""
    import dask
    import dask.array

    # Wrapped once, the model travels to each worker once and not with every partition.
    shared = dask.delayed(_call_unless_empty), dask.delayed(function, traverse=False)
    blocks = [shared[0](shared[1], part, example) for part in partitions(X)]
    lengths = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(blocks)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(block, (length, *example.shape[1:]), example.dtype)
            for block, length in zip(blocks, lengths, strict=True)
        ],
        allow_unknown_chunksizes=True,
    )


def _whole_rows(X: Rows) -> Rows:
    return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X


def _call_unless_empty(
    function: Callable[[Rows], NDArray[Any]], rows: Rows, example: NDArray[Any]
) -> NDArray[Any]:
    return function(rows) if rows.shape[0] else example[:0]
