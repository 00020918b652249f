"""One pass over a pool, in chunks, that keeps only the best rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from skqbc._utils import rows as containers
from skqbc._utils.lazy import partitions
from skqbc._utils.progress import track
from skqbc._utils.rows import as_rows, count_rows, is_dask, row_chunks, stack_rows, take_rows
from skqbc._utils.typing import Floats, Ints, Matrix, Rows

T = TypeVar("T")


class Pool:
    """Rows in memory, memory-mapped or on a Dask cluster, always named by position."""

    def __init__(self, X: Rows) -> None:
        self._distributed = is_dask(X)
        if not self._distributed:
            self._blocks = [as_rows(X)]
            lengths = [count_rows(self._blocks[0])]
        else:
            self._blocks = partitions(X)
            lengths = list(X.chunks[0]) if hasattr(X, "chunks") else [np.nan]  # type: ignore[list-item]
            if np.isnan(lengths).any():
                lengths = self._run([(count_rows, block) for block in self._blocks])
        self._starts = np.cumsum([0, *lengths])
        self.n_rows = int(self._starts[-1])
        if self.n_rows == 0:
            raise ValueError("The pool is empty. Pass at least one unlabelled row.")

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
        filled = np.flatnonzero(np.diff(self._starts))
        return self._run([(function, self._blocks[i], int(self._starts[i])) for i in filled])

    def take(self, positions: Ints) -> Rows:
        """Return these rows, in memory."""
        if not self._distributed:
            return take_rows(self._blocks[0], positions)
        homes = np.searchsorted(self._starts, positions, side="right") - 1
        calls = [
            (take_rows, self._blocks[i], positions[homes == i] - self._starts[i])
            for i in np.unique(homes)
        ]
        by_home = np.argsort(homes, kind="stable")
        return take_rows(stack_rows(*self._run(calls)), np.argsort(by_home))

    def _run(self, calls: list[tuple[Any, ...]]) -> list[Any]:
        if not self._distributed:
            return [function(*arguments) for function, *arguments in calls]
        import dask

        # Wrapped once, a function's model travels to each worker once.
        shared = dask.delayed(calls[0][0], traverse=False)
        return list(dask.compute(*(dask.delayed(_call)(shared, *call[1:]) for call in calls)))


class Ranking(NamedTuple):
    """Rows with their scores. Rows that share a fingerprint are copies of each other."""

    positions: Ints
    scores: Floats
    fingerprints: Floats

    def best(self, count: int, seed: int) -> Ranking:
        """Keep the best rows, in order. Chance breaks ties, and copies come after all others."""
        order = np.lexsort((lottery(self.positions, seed), -self.scores))
        is_copy = np.ones(len(order), bool)
        is_copy[np.unique(self.fingerprints[order], return_index=True)[1]] = False
        kept = order[np.argsort(is_copy, kind="stable")[:count]]
        return Ranking(*(column[kept] for column in self))

    def threshold(self, count: int) -> float:
        """The score below which no row can enter the best ``count``."""
        return self.scores.min() if len(np.unique(self.fingerprints)) >= count else -np.inf


# Maps a chunk and its positions to scores, and to a function giving chosen rows' fingerprints.
Scorer = Callable[[Rows, Ints], tuple[Floats, Callable[[Ints], Floats]]]


def best_rows(pool: Pool, scorer: Scorer, count: int, barred: Ints, seed: int) -> Ranking:
    """Return the ``count`` best rows outside ``barred``, whatever the size of the chunks."""
    blocks = pool.map_blocks(partial(_best_in_block, scorer, count, barred, seed))
    return blocks[0] if len(blocks) == 1 else _joined(blocks).best(count, seed)


def lottery(positions: Ints, seed: int) -> Floats:
    """A uniform number that depends only on the position and the seed (the SplitMix64 hash)."""
    bits = (positions.astype(np.uint64) + np.uint64(seed << 32)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


def fingerprints(features: Matrix) -> Floats:
    """One number per row that is the same for copies and, but for chance, differs otherwise."""
    direction = lottery(np.arange(features.shape[1]), seed=1) + 0.5
    if sparse.issparse(features):
        return features @ direction
    # Not a matrix product, whose rounding depends on a row's place in the chunk.
    return (np.ascontiguousarray(np.nan_to_num(features, nan=np.pi)) * direction).sum(axis=1)


def _best_in_block(
    scorer: Scorer, count: int, barred: Ints, seed: int, block: Rows, first: int
) -> Ranking:
    kept = Ranking(np.empty(0, int), np.empty(0), np.empty(0))
    n_chunks = -(-count_rows(block) // containers.CHUNK_ROWS)
    for start, rows in track(row_chunks(block), "Scoring the pool", n_chunks):
        positions = first + start + np.arange(count_rows(rows))
        scores, fingerprints_of = scorer(rows, positions)
        waiting = np.flatnonzero((scores >= kept.threshold(count)) & ~np.isin(positions, barred))
        waiting = waiting[np.argsort(-scores[waiting])]
        # Fingerprints cost more than scores, so go down the chunk only as far as needed.
        while len(waiting):
            batch, waiting = np.split(waiting, [max(2 * count, 64)])
            entrants = Ranking(positions[batch], scores[batch], fingerprints_of(batch))
            kept = _joined([kept, entrants]).best(count, seed)
            waiting = waiting[scores[waiting] >= kept.threshold(count)]
    return kept


def _joined(rankings: list[Ranking]) -> Ranking:
    return Ranking(*map(np.concatenate, zip(*rankings, strict=True)))


def _call(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)
