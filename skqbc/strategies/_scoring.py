"""Run a strategy's score on raw chunks of a pool."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from skqbc._utils.hashing import fingerprints
from skqbc._utils.rows import count_rows, take_rows, tracked_chunks
from skqbc._utils.typing import Floats, Ints, Rows
from skqbc.strategies._model import Model
from skqbc.strategies._ranking import Ranking, best_rows
from skqbc.strategies._request import Request

_LEAST_SCREENED = 10_000

# Maps rows that have passed the model's transformers, and their positions, to one score each.
RowScores = Callable[[Rows, Ints], Floats]


def best_scored_rows(
    model: Model, request: Request, row_scores: RowScores, count: int, seed: int, distinct: bool
) -> Ranking:
    scorer = partial(_rank_chunk, model, row_scores)
    return best_rows(request.pool, scorer, count, request.barred, seed, distinct)


def best_screened_rows(
    model: Model, request: Request, row_scores: RowScores, count: int, seed: int, distinct: bool
) -> Ranking:
    """In a huge pool, score only the rows that a cheap first look puts near the boundary."""
    n_kept = max(_LEAST_SCREENED, 5 * count)
    worthwhile = request.pool.n_rows > 5 * n_kept and hasattr(model.classifier, "_screen")
    if not worthwhile or (distance := model.classifier._screen()) is None:
        return best_scored_rows(model, request, row_scores, count, seed, distinct)
    kept = best_scored_rows(model, request, lambda X, _: -distance(X), n_kept, seed, distinct)
    positions = np.sort(kept.positions)
    screened = Request.of(request.pool.take(positions), 1, exclude=(), pending=())
    best = best_scored_rows(model, screened, row_scores, count, seed, distinct)
    return best._replace(positions=positions[best.positions])


def score_block(model: Model, row_scores: RowScores, block: Rows, first: int) -> Floats:
    return np.concatenate(
        [
            _rank_chunk(model, row_scores, rows, first + start + np.arange(count_rows(rows)))[0]
            for start, rows in tracked_chunks(block, "Scoring the pool")
        ]
    )


def _rank_chunk(
    model: Model, row_scores: RowScores, rows: Rows, positions: Ints
) -> tuple[Floats, Callable[[Ints], Floats]]:
    transformed = model.transform(rows)
    scores = np.asarray(row_scores(transformed, positions), dtype=float)
    if scores.shape != positions.shape or np.isnan(scores).any():
        raise ValueError(
            f"The strategy must give each row one score that is a number, but for {model.name} it "
            "gave NaN or another shape. Check the model's own output on these rows."
        )
    return scores, lambda some: fingerprints(model.features(take_rows(transformed, some)))
