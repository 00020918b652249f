"""Choose a batch that covers the part of the pool that is still in doubt."""

from __future__ import annotations

import numpy as np

from skqbc._utils.typing import Ints
from skqbc.inference._kernels import squared_distances
from skqbc.strategies._model import Model
from skqbc.strategies._pool import Ranking
from skqbc.strategies._request import Request


def shortlist_size(count: int) -> int:
    return 8 * count


def diverse_batch(model: Model, request: Request, shortlist: Ranking, seed: int) -> Ints:
    """Return which rows of the shortlist to label, in order."""
    size = len(shortlist.positions)
    rows = model.features(
        model.transform(request.pool.take(np.append(shortlist.positions, request.pending)))
    )
    distances = squared_distances(rows, rows[:size])
    width = 0.5 * distances.mean() or 1.0
    reach = np.exp(-distances / width)
    covered = reach[size:].max(axis=0, initial=0)
    chosen: list[int] = []
    for _ in range(request.count):
        gains = np.maximum(reach[:size] - covered, 0).sum(axis=1)
        gains[chosen] = -1
        first = model.is_informed and not chosen and not len(request.pending)
        chosen.append(0 if first else int(gains.argmax()))
        covered = np.maximum(covered, reach[chosen[-1]])
    return np.array(chosen)
