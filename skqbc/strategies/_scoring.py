"""Run a strategy's score on raw chunks of a pool."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from skqbc._utils.rows import count_rows, take_rows, tracked_chunks
from skqbc._utils.typing import Floats, Ints, Rows
from skqbc.strategies._model import Model
from skqbc.strategies._pool import Scorer, fingerprints

# Maps rows that have passed the model's transformers, and their positions, to one score each.
RowScores = Callable[[Rows, Ints], Floats]


def chunk_scorer(model: Model, row_scores: RowScores) -> Scorer:
    return partial(_rank_chunk, model, row_scores)


def score_block(model: Model, row_scores: RowScores, block: Rows, first: int) -> Floats:
    return np.concatenate(
        [
            row_scores(model.transform(rows), first + start + np.arange(count_rows(rows)))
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
