"""One pass over a pool, in chunks, that keeps only the best rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from skqbc._utils.hashing import lottery
from skqbc._utils.rows import count_rows, take_rows, tracked_chunks
from skqbc._utils.typing import Bools, Floats, Ints, Rows
from skqbc.strategies._faults import naming_bad_row
from skqbc.strategies._pool import Pool

# A matrix product rounds a row differently according to its place in the chunk. Copies of a row
# whose scores are this close, relatively, count as tied.
_ROUNDING = 1e-9


class Ranking(NamedTuple):
    """Rows with their scores. Rows that share a fingerprint are copies of each other."""

    positions: Ints
    scores: Floats
    fingerprints: Floats

    def best(self, count: int, seed: int, distinct: bool = True) -> Ranking:
        """Keep the best rows, in order. Chance breaks ties; ``distinct`` puts copies last."""
        order = np.lexsort((lottery(self.positions, seed), -self._levelled_scores()))
        if distinct:
            is_copy = np.ones(len(order), bool)
            is_copy[np.unique(self.fingerprints[order], return_index=True)[1]] = False
            order = order[np.argsort(is_copy, kind="stable")]
        kept = order[:count]
        return Ranking(self.positions[kept], self.scores[kept], self.fingerprints[kept])

    def _levelled_scores(self) -> Floats:
        order = np.lexsort((-self.scores, self.fingerprints))
        scores, copies = self.scores[order], np.diff(self.fingerprints[order]) == 0
        leads = np.append(True, ~(copies & _are_close(scores[1:], scores[:-1])))[: len(order)]
        levelled = np.empty(len(order))
        levelled[order] = scores[leads][np.cumsum(leads) - 1]
        return levelled


# Maps a chunk and its positions to scores, and to a function giving chosen rows' fingerprints.
Scorer = Callable[[Rows, Ints], tuple[Floats, Callable[[Ints], Floats]]]


def best_rows(
    pool: Pool, scorer: Scorer, count: int, barred: Ints, seed: int, distinct: bool = True
) -> Ranking:
    """Return the ``count`` best rows outside ``barred``, whatever the size of the chunks."""
    blocks = pool.map_blocks(partial(_best_in_block, scorer, count, barred, seed, distinct))
    return blocks[0] if len(blocks) == 1 else _joined(blocks).best(count, seed, distinct)


class _Leaders:
    """The best rows so far. Entrants are ranked in bulk, since that costs about as much as one."""

    def __init__(self, count: int, seed: int, distinct: bool) -> None:
        self._count, self._seed, self._distinct = count, seed, distinct
        self._parts = [Ranking(np.empty(0, int), np.empty(0), np.empty(0))]
        self._n_unranked, self._is_full = 0, False

    def could_take(self, positions: Ints, scores: Floats) -> Bools:
        """Which rows might displace the last leader."""
        if not self._is_full:
            return np.ones(len(scores), bool)
        last = self._parts[0]
        beats = scores > last.scores[-1]
        if (tied := np.flatnonzero(_are_close(scores, last.scores[-1]))).size:
            luck = lottery(np.append(positions[tied], last.positions[-1]), self._seed)
            beats[tied] |= luck[:-1] < luck[-1]
        return beats

    def add(self, entrants: Ranking) -> None:
        self._parts.append(entrants)
        self._n_unranked += len(entrants.positions)
        if 2 * self._n_unranked >= self._count:
            self.ranked()

    def ranked(self) -> Ranking:
        if not self._n_unranked:
            return self._parts[0]
        best = _joined(self._parts).best(self._count, self._seed, self._distinct)
        kinds = np.unique(best.fingerprints) if self._distinct else best.positions
        self._parts, self._n_unranked, self._is_full = [best], 0, len(kinds) >= self._count
        return best


def _best_in_block(
    scorer: Scorer, count: int, barred: Ints, seed: int, distinct: bool, block: Rows, first: int
) -> Ranking:
    leaders = _Leaders(count, seed, distinct)
    for start, rows in tracked_chunks(block, "Scoring the pool"):
        positions = first + start + np.arange(count_rows(rows))
        offered = np.ones(len(positions), bool)
        low, high = np.searchsorted(barred, [positions[0], positions[-1] + 1])
        offered[barred[low:high] - positions[0]] = False
        if not offered.any():
            continue
        try:
            scores, fingerprints_of = scorer(rows, positions)
        except (ValueError, TypeError):
            # The fault may lie in a row that is not on offer.
            rows, positions = take_rows(rows, np.flatnonzero(offered)), positions[offered]
            scores, fingerprints_of = naming_bad_row(scorer, rows, positions)
            offered = offered[offered]
        waiting = np.flatnonzero(offered & leaders.could_take(positions, scores))
        waiting = waiting[np.argsort(-scores[waiting])]
        # Fingerprints cost more than scores, so go down the chunk only as far as needed.
        size = count
        while len(waiting):
            batch, waiting, size = waiting[:size], waiting[size:], 4 * size
            leaders.add(Ranking(positions[batch], scores[batch], fingerprints_of(batch)))
            waiting = waiting[leaders.could_take(positions[waiting], scores[waiting])]
    return leaders.ranked()


def _are_close(scores: Floats, others: Floats) -> Bools:
    bounds = others * (1 - _ROUNDING), others * (1 + _ROUNDING)
    return (np.minimum(*bounds) <= scores) & (scores <= np.maximum(*bounds))


def _joined(rankings: list[Ranking]) -> Ranking:
    return Ranking(*map(np.concatenate, zip(*rankings, strict=True)))
