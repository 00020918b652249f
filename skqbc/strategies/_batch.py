"""Choose a batch that covers the part of the pool that is still in doubt.

*Candidates* are the best-scoring rows, and *targets* a random sample that stands for the pool. A
target is covered as far as it resembles a labelled or chosen row. Each pick is the candidate that
adds most cover, with targets weighed by their scores. So picks avoid each other and the labelled
rows, prefer crowded regions to outliers, and reach classes that have not been seen. A model that
knows how its scores covary also says how much each pick would tell about the targets' labels.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from skqbc._utils.progress import track
from skqbc._utils.rows import count_rows, map_chunks, stack_rows, take_rows
from skqbc._utils.typing import Floats, Ints, Matrix, Rows
from skqbc.inference._kernels import squared_distances
from skqbc.inference._views import Rescaled
from skqbc.strategies._lookahead import LookAhead
from skqbc.strategies._model import Model
from skqbc.strategies._ranking import Ranking
from skqbc.strategies._request import Request
from skqbc.strategies._scoring import RowScores

_TARGETS = 500
# Candidates are targets too, so that picks still differ once the sample is covered.
_CANDIDATE_WEIGHT = 0.01
# A large batch is chosen in rounds, each from its own share of the candidates, in linear time.
_PICKS_PER_ROUND = 25


class Batch(NamedTuple):
    picks: Ints  # places in the shortlist
    gains: Floats


def shortlist_size(count: int, wide: bool) -> int:
    return max(100, min(60 * count, 300) if wide else 0, 8 * count)


def diverse_batch(
    model: Model,
    request: Request,
    shortlist: Ranking,
    score: RowScores | None,
    seed: int,
    keep_best: bool,
) -> Batch:
    """Choose from the shortlist, in order. Without ``score`` all rows are equally in doubt."""
    # Copies of other rows come last in the shortlist, and are used only when nothing else is left.
    n_candidates = len(np.unique(shortlist.fingerprints))
    if n_candidates <= request.count:
        return Batch(np.arange(request.count), np.zeros(request.count))
    sample = request.pool.sample(_TARGETS, seed, request.barred)
    positions = np.concatenate([shortlist.positions[:n_candidates], sample, request.pending])
    rows = model.transform(request.pool.take(positions))
    targets = n_candidates + np.arange(len(sample))
    doubt: Floats = np.ones(n_candidates + len(sample))
    if score is not None:
        scores = [shortlist.scores[:n_candidates], score(take_rows(rows, targets), sample)]
        doubt = _doubt(np.concatenate(scores))
    scene = _Scene(model, model.features(rows), doubt, targets)

    n_rounds = -(-request.count // _PICKS_PER_ROUND)
    picks: list[tuple[int, float]] = []
    for turn in track(range(n_rounds), "Choosing a batch", n_rounds):
        candidates = np.arange(turn, n_candidates, n_rounds)
        count = len(range(turn, request.count, n_rounds))
        picks += list(scene.pick(candidates, count, keep_best and turn == 0))
    places, gains = map(np.array, zip(*picks, strict=True))
    # What a row adds only falls as the batch grows; rounds see different candidates.
    return Batch(places, np.minimum.accumulate(gains))


class _Scene:
    """The candidates, the targets and then the pending rows, and what is known around them."""

    def __init__(self, model: Model, features: Matrix, doubt: Floats, targets: Ints) -> None:
        self._features, self._doubt, self._targets = features, doubt, targets
        classifier = model.classifier if model.is_informed else None
        self._foresee = getattr(classifier, "_foresee", None)
        place = getattr(classifier, "_space", None) or Rescaled.fit(features[targets])
        self._points = place(features)
        self._known = self._points[len(doubt) :]
        if (labelled := model.known_features()) is not None:
            self._known = stack_rows(self._known, place(labelled))
        sample = self._points[targets]
        self._length = float(np.sqrt(squared_distances(sample, sample[:50]).mean())) or 1.0

    def pick(self, candidates: Ints, count: int, keep_best: bool) -> Iterator[tuple[int, float]]:
        watched = np.append(candidates, self._targets)
        weights = np.where(watched < self._targets[0], _CANDIDATE_WEIGHT, 1.0)
        points = self._points[watched]
        likeness = self._likeness(squared_distances(points[: len(candidates)], points))
        covered = self._cover(points)
        ahead = None
        if self._foresee is not None:
            correlations, proba = self._foresee(self._features[watched], len(candidates))
            ahead = LookAhead(correlations, proba, weights)

        chosen: list[int] = []
        for _ in range(count):
            cover = np.maximum(likeness - covered, 0) @ (weights * self._doubt[watched])
            gains = self._doubt[candidates] * (ahead.gains() * np.sqrt(cover) if ahead else cover)
            gains[chosen] = -1
            chosen.append(pick := 0 if keep_best and not chosen else int(gains.argmax()))
            yield int(candidates[pick]), float(gains[pick])
            covered = np.maximum(covered, likeness[pick])
            if ahead and len(chosen) < count:
                ahead.expect_label(pick)
        self._known = stack_rows(self._known, points[chosen])

    def _cover(self, points: Matrix) -> Floats:
        if not count_rows(self._known):
            return np.zeros(count_rows(points))

        def nearest(known: Rows) -> Floats:
            return squared_distances(known, points).min(axis=0, keepdims=True)

        return self._likeness(map_chunks(nearest, self._known).min(axis=0))

    def _likeness(self, squares: Floats) -> Floats:
        return np.exp(-np.sqrt(squares) / self._length)


def _doubt(scores: Floats) -> Floats:
    """Weights up to 1: from scores that are amounts, and by rank for any others.

    The root gives a say to rows that the model is sure of, since with few labels it is often wrong.
    """
    if scores.min() >= 0 and 0 < scores.max() < np.inf:
        return np.sqrt(np.maximum(scores / scores.max(), 1e-12))
    return rankdata(scores) / len(scores)
