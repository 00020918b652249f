"""Choose a batch that covers the part of the pool that is still in doubt.

*Candidates* are the best-scoring rows, and *targets* a random sample that stands for the pool. A
target is covered as far as it resembles a labelled or chosen row. Each pick is the candidate that
adds most cover, with targets weighed by their scores. So picks avoid each other and the labelled
rows, prefer crowded regions to outliers, and reach classes that have not been seen.
"""

from __future__ import annotations

import numpy as np
from scipy.stats import rankdata

from skqbc._utils.progress import track
from skqbc._utils.rows import map_chunks, stack_rows, take_rows
from skqbc._utils.typing import Floats, Ints, Matrix, Rows
from skqbc.inference._kernels import squared_distances
from skqbc.inference._views import Rescaled
from skqbc.strategies._model import Model
from skqbc.strategies._pool import Ranking
from skqbc.strategies._request import Request
from skqbc.strategies._scoring import RowScores

_TARGETS = 500
# A large batch is chosen in rounds, each from its own share of the candidates, in linear time.
_PICKS_PER_ROUND = 50


def shortlist_size(count: int) -> int:
    return max(20 * min(count, 20), 8 * count)


def diverse_batch(
    model: Model,
    request: Request,
    shortlist: Ranking,
    score: RowScores | None,
    seed: int,
) -> Ints:
    """Return which rows of the shortlist to label, in order. Without ``score`` all rows tie."""
    # Copies of other rows come last in the shortlist, and are used only when nothing else is left.
    n_distinct = len(np.unique(shortlist.fingerprints))
    if n_distinct <= request.count:
        return np.arange(request.count)
    sample = request.pool.sample(_TARGETS, seed, request.barred)
    positions = np.concatenate([shortlist.positions[:n_distinct], sample, request.pending])
    rows = model.transform(request.pool.take(positions))
    targets = n_distinct + np.arange(len(sample))
    n_scored = n_distinct + len(sample)

    doubt = np.ones(n_scored)
    if score is not None:
        doubt = _doubt(
            np.append(shortlist.scores[:n_distinct], score(take_rows(rows, targets), sample))
        )
    # A candidate is a target too, but stands only for itself.
    weights = doubt.copy()
    weights[targets] *= (request.pool.n_rows - len(request.barred)) / len(sample)

    points, known = _points(model, rows, n_scored)
    length = np.sqrt(squared_distances(points[targets], points[targets[:50]]).mean()) or 1.0
    keep_best = score is not None and not len(request.pending)
    n_rounds = -(-request.count // _PICKS_PER_ROUND)
    picks = []
    for turn in track(range(n_rounds), "Choosing a batch", n_rounds):
        candidates = np.arange(turn, n_distinct, n_rounds)
        watched = np.append(candidates, targets)
        chosen = _greedy_cover(
            _likeness(points[candidates], points[watched], length),
            _cover(points[watched], known, length),
            weights[watched],
            appeal=doubt[candidates],
            count=len(range(turn, request.count, n_rounds)),
            keep_best=keep_best and turn == 0,
        )
        picks.append(candidates[chosen])
        known = stack_rows(known, points[picks[-1]])
    return np.concatenate(picks)


def _points(model: Model, rows: Rows, n_unknown: int) -> tuple[Matrix, Matrix]:
    """Place the rows in the model's space; also return the pending and labelled ones there."""
    features, labelled = model.features(rows), model.known_features()
    own_space = getattr(model.classifier, "_space", None) if model.is_informed else None
    place = own_space or Rescaled.fit(features)
    points = place(features)
    known = points[n_unknown:]
    return points, known if labelled is None else stack_rows(known, place(labelled))


def _greedy_cover(
    likeness: Floats, covered: Floats, weights: Floats, appeal: Floats, count: int, keep_best: bool
) -> list[int]:
    chosen: list[int] = []
    for _ in range(count):
        gains = appeal * (np.maximum(likeness - covered, 0) @ weights)
        gains[chosen] = -1
        chosen.append(0 if keep_best and not chosen else int(gains.argmax()))
        covered = np.maximum(covered, likeness[chosen[-1]])
    return chosen


def _doubt(scores: Floats) -> Floats:
    """Weights up to 1: in proportion to scores that are amounts, and by rank for any others."""
    if scores.min() >= 0 and 0 < scores.max() < np.inf:
        return np.maximum(scores / scores.max(), 1e-12)
    return (rankdata(scores) / len(scores)) ** 2


def _likeness(rows: Matrix, others: Matrix, length: float) -> Floats:
    return np.exp(-np.sqrt(squared_distances(rows, others)) / length)


def _cover(rows: Matrix, known: Matrix, length: float) -> Floats:
    if not known.shape[0]:
        return np.zeros(rows.shape[0])
    nearest = map_chunks(lambda some: squared_distances(some, rows).min(axis=0)[None], known)
    return np.exp(-np.sqrt(nearest.min(axis=0)) / length)
