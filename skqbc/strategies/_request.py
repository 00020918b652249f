"""A checked request for rows: how many, from which pool, and which ones are not on offer."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.checks import check_count
from skqbc._utils.typing import Ints, Rows
from skqbc.strategies._pool import Pool


@dataclass(frozen=True)
class Request:
    pool: Pool
    count: int
    barred: Ints  # sorted; the pending rows are among them
    pending: Ints

    @classmethod
    def of(cls, X_pool: Rows, n_instances: int, exclude: ArrayLike, pending: ArrayLike) -> Request:
        pool, count = Pool.of(X_pool), check_count("n_instances", n_instances)
        pending = _sorted_set(check_positions("pending", pending, pool.n_rows))
        barred = _sorted_set(np.append(check_positions("exclude", exclude, pool.n_rows), pending))
        if count > (available := pool.n_rows - len(barred)):
            raise ValueError(
                f"n_instances={count} is more than the {available} rows that the pool has to "
                "offer. Ask for fewer rows, or pass a larger pool."
            )
        return cls(pool, count, barred, pending)


def check_positions(name: str, positions: ArrayLike, n_rows: int) -> Ints:
    checked = np.ravel(list(positions) if isinstance(positions, Set) else positions)
    if checked.size and (
        checked.dtype.kind not in "iu" or checked.min() < 0 or checked.max() >= n_rows
    ):
        raise ValueError(
            f"{name} must hold whole-number positions from 0 to {n_rows - 1}, got "
            f"{np.array2string(checked, threshold=8)}. "
            "Turn a mask into positions with numpy.flatnonzero."
        )
    return checked.astype(int)


def _sorted_set(positions: Ints) -> Ints:
    return positions if (positions[1:] > positions[:-1]).all() else np.unique(positions)
