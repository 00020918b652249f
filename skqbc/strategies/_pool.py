"""A pool's rows by position, wherever they live."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from skqbc._utils.lazy import compute_each, partition_lengths, partitions
from skqbc._utils.rows import as_rows, count_rows, is_dask, stack_rows, take_rows
from skqbc._utils.typing import Ints, Rows

T = TypeVar("T")


class Pool:
    """Rows in memory, memory-mapped or on a Dask cluster, always named by position."""

    def __init__(self, X: Rows) -> None:
        self._distributed = is_dask(X)
        if self._distributed:
            self._blocks = partitions(X)
            lengths = partition_lengths(X, self._blocks)
            if np.isnan(lengths).any():
                lengths = compute_each(count_rows, [(block,) for block in self._blocks])
        else:
            self._blocks = [as_rows(X)]
            lengths = [count_rows(self._blocks[0])]
        self._starts = np.cumsum([0, *lengths])
        self.n_rows = int(self._starts[-1])
        if self.n_rows == 0:
            raise ValueError("The pool is empty. Pass at least one unlabelled row.")
        self._fetched: tuple[dict[int, int], Rows] = ({}, None)

    @classmethod
    def of(cls, X: Rows) -> Pool:
        return X if isinstance(X, Pool) else cls(X)

    def sample(self, count: int, seed: int, barred: Ints | None = None) -> Ints:
        """Return up to ``count`` random positions outside ``barred``, which must be sorted."""
        barred = np.empty(0, int) if barred is None else barred
        available = self.n_rows - len(barred)
        ranks = np.random.default_rng(seed).choice(available, min(count, available), replace=False)
        return ranks + np.searchsorted(barred - np.arange(len(barred)), ranks, side="right")

    def map_blocks(self, function: Callable[[Rows, int], T]) -> list[T]:
        """Call ``function(rows, first_position)`` on each block, where the block lives."""
        if not self._distributed:
            return [function(self._blocks[0], 0)]
        filled = np.flatnonzero(np.diff(self._starts))
        return self._compute(function, {i: int(self._starts[i]) for i in filled})

    def take(self, positions: Ints) -> Rows:
        """Return these rows, in memory."""
        if not self._distributed:
            return take_rows(self._blocks[0], positions)
        # A batch comes from the shortlist just fetched, so its partitions are not read again.
        if self._fetched[1] is None or not self._fetched[0].keys() >= set(positions.tolist()):
            self._fetch(np.unique(positions))
        places, rows = self._fetched
        return take_rows(rows, np.array([places[position] for position in positions], int))

    def _fetch(self, positions: Ints) -> None:
        homes = np.searchsorted(self._starts, positions, side="right") - 1
        wanted = {i: positions[homes == i] - self._starts[i] for i in np.unique(homes)}
        rows = stack_rows(*self._compute(take_rows, wanted or {0: positions}))
        self._fetched = {position: i for i, position in enumerate(positions.tolist())}, rows

    def _compute(self, function: Callable[[Rows, Any], T], arguments: dict[Any, Any]) -> list[T]:
        lengths = np.diff(self._starts).tolist()
        calls = [(self._blocks[i], lengths[i], argument) for i, argument in arguments.items()]
        return compute_each(partial(_unless_changed, function), calls)


def _unless_changed(function: Callable[[Rows, Any], T], rows: Rows, length: int, other: Any) -> T:
    if count_rows(rows) != length:
        raise ValueError(
            f"A partition of the pool had {length} rows and now has {count_rows(rows)}, so "
            "positions would name the wrong rows. Call persist() on the pool, or write it to files."
        )
    return function(as_rows(rows), other)
