"""Run a function over the partitions of a Dask collection, where they live."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skqbc._utils.progress import track
from skqbc._utils.rows import count_rows
from skqbc._utils.typing import Rows


def partitions(X: Rows) -> list[Any]:
    """Return one delayed array, DataFrame, Series or list per block of whole rows."""
    if not _is_array(X):
        return list(X.to_delayed())
    split_axes = {axis: -1 for axis in range(1, X.ndim) if X.numblocks[axis] > 1}
    return list((X.rechunk(split_axes) if split_axes else X).to_delayed().ravel())


def partition_lengths(X: Rows, blocks: list[Any]) -> list[Any]:
    """Return the number of rows in each of ``X``'s blocks, or NaN where Dask does not know it."""
    return list(X.chunks[0]) if _is_array(X) else [np.nan] * len(blocks)


def compute_each(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    """Return ``function(*arguments)`` for each call, run where its partition lives."""
    from dask.base import compute, persist

    tasks = _delayed_calls(function, calls)
    if (distributed := sys.modules.get("distributed")) is not None:
        tasks = list(persist(*tasks))
        if futures := distributed.futures_of(tasks):
            finished = distributed.as_completed(futures)
            for future in track(finished, "Reading partitions", len(futures)):
                if future.status == "error":
                    future.result()  # raises at once, without waiting for the other partitions
    return list(compute(*tasks))


def map_rows(function: Callable[[Rows], NDArray[Any]], X: Rows, example: NDArray[Any]) -> Rows:
    """Return a lazy Dask array of ``function``'s results, whose rows are like ``example``'s."""
    import dask.array

    blocks = partitions(X)
    results = _delayed_calls(partial(_unless_empty, function, example), [(b,) for b in blocks])
    return dask.array.concatenate(
        [
            dask.array.from_delayed(result, (length, *example.shape[1:]), example.dtype)
            for result, length in zip(results, partition_lengths(X, blocks), strict=True)
        ],
        allow_unknown_chunksizes=True,
    )


def _delayed_calls(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    from dask.delayed import delayed

    # As a node of its own, the function and its model travel to each worker only once.
    shared, call = delayed(function, traverse=False), delayed(operator.call)
    return [call(shared, *arguments) for arguments in calls]


def _is_array(X: Rows) -> bool:
    return hasattr(type(X), "numblocks")


def _unless_empty(
    function: Callable[[Rows], NDArray[Any]], example: NDArray[Any], rows: Rows
) -> NDArray[Any]:
    return function(rows) if count_rows(rows) else example[:0]
