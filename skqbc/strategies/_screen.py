"""Score only the promising part of a huge pool, when the model offers a cheap first look."""

from __future__ import annotations

import numpy as np

from skqbc.strategies._model import Model
from skqbc.strategies._pool import Pool, Ranking, Scorer, best_rows
from skqbc.strategies._request import Request
from skqbc.strategies._scoring import chunk_scorer

_LEAST_KEPT = 10_000


def can_screen(model: Model, pool: Pool, count: int) -> bool:
    worthwhile = pool.n_rows > 5 * _n_kept(count)
    return worthwhile and hasattr(model.classifier, "_screen") and bool(model.classifier._screen())


def best_screened_rows(
    model: Model, request: Request, scorer: Scorer, count: int, seed: int, distinct: bool
) -> Ranking:
    """Do as `best_rows`, among the rows that the first look puts nearest to the boundary."""
    distance = model.classifier._screen()
    first_look = chunk_scorer(model, lambda X, positions: -distance(X))
    kept = best_rows(request.pool, first_look, _n_kept(count), request.barred, seed, distinct)
    positions = np.sort(kept.positions)
    best = best_rows(
        Pool(request.pool.take(positions)), scorer, count, np.empty(0, int), seed, distinct
    )
    return best._replace(positions=positions[best.positions])


def _n_kept(count: int) -> int:
    return max(_LEAST_KEPT, 5 * count)
