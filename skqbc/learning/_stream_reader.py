"""Read any iterable of rows or batches as one sequence of rows."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from skqbc._utils.rows import as_rows, count_rows, is_dask, is_pandas, take_rows
from skqbc._utils.typing import Rows


class StreamReader:
    """The rows that have been read but not yet screened: part of one batch, or single rows."""

    def __init__(self, stream: Iterable[Any], batches: bool | None) -> None:
        if is_dask(stream) or isinstance(stream, str | bytes | Mapping):
            raise ValueError(
                f"A {type(stream).__name__} is not a stream of rows. Pass an iterable of rows or "
                "of batches, such as pandas.read_csv(path, chunksize=10_000)."
            )
        if _has_two_axes(stream) and not batches:
            stream, batches = [stream], True
        if not isinstance(stream, Iterable):
            raise ValueError(f"stream must be an iterable of rows or batches, got {stream!r}.")
        self._items, self._batches = iter(stream), batches
        self._rows: Rows = []
        self._start = 0

    def fill(self, wanted: int) -> int:
        """Read on if no row is left, and return how many are ready. 0 is the end."""
        if self._start == count_rows(self._rows):
            self._rows, self._start = [], 0
            for item in self._items:
                if self._batches is None:
                    self._batches = _is_batch(item)
                if self._batches:
                    self._rows = as_rows(item)
                else:
                    self._rows.append(copy.copy(item))  # a source may reuse its buffer
                if count_rows(self._rows) >= (1 if self._batches else wanted):
                    break
        return count_rows(self._rows) - self._start

    def peek(self, size: int) -> Rows:
        rows = take_rows(self._rows, slice(self._start, self._start + size))
        if isinstance(rows, list | tuple) and is_pandas(rows[0]):
            return sys.modules["pandas"].DataFrame(rows)
        if isinstance(rows, list | tuple) and isinstance(rows[0], np.ndarray):
            return np.array(rows)
        return rows

    def row(self, offset: int) -> Any:
        rows = self._rows.iloc if is_pandas(self._rows) else self._rows
        if sparse.issparse(rows):
            return rows[[self._start + offset]]
        return copy.copy(rows[self._start + offset])

    def drop(self, count: int) -> None:
        self._start += count


def _has_two_axes(item: object) -> bool:
    return len(getattr(item, "shape", ())) == 2


def _is_batch(item: Any) -> bool:
    if _has_two_axes(item):
        return True
    if isinstance(item, str | bytes | Mapping) or not isinstance(item, Iterable):
        return False
    parts = list(item)
    if parts and all(isinstance(part, str) for part in parts):
        raise ValueError(
            f"The stream's first item, {parts[:3]}, could be a batch of texts or one row of "
            "fields. Say which with batches=True or batches=False."
        )
    return all(isinstance(part, Iterable) and not isinstance(part, str) for part in parts)
