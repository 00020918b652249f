"""The baseline that every strategy has to beat."""

from __future__ import annotations

from typing import Any

import numpy as np

from skqbc._utils.hashing import lottery
from skqbc._utils.random import RandomState
from skqbc._utils.rows import count_rows
from skqbc._utils.typing import Floats, Ints, Rows
from skqbc.strategies._base import Strategy
from skqbc.strategies._model import Model
from skqbc.strategies._pool import Pool
from skqbc.strategies._request import Request
from skqbc.strategies._scoring import RowScores

_POSITIONS_AT_A_TIME = 2**16


class RandomSampling(Strategy):
    """Uniformly random rows, whatever the model thinks.

    Parameters
    ----------
    batch : {"top", "diverse"}, default="top"
        ``"top"`` is a plain random sample. ``"diverse"`` spreads it over the pool.
    random_state : int, Generator or RandomState, optional
        With an integer, the picks change whenever the pool or the labels do, and only then.

    Examples
    --------
    >>> from skqbc import EPClassifier
    >>> from skqbc.strategies import RandomSampling
    >>> positions, _ = RandomSampling(random_state=0)(EPClassifier(), [[0], [1], [2]], 3)
    >>> sorted(positions.tolist())
    [0, 1, 2]
    """

    def __init__(self, *, batch: str = "top", random_state: RandomState = None) -> None:
        super().__init__(batch=batch, random_state=random_state)

    def score_rows(self, classifier: Any, X: Rows) -> Floats:
        return np.zeros(count_rows(X))

    def _scores(self, model: Model, pool: Pool, row_scores: RowScores) -> Floats:
        return lottery(np.arange(pool.n_rows), self._seed(model, pool))

    def _choose(self, model: Model, request: Request, row_scores: RowScores) -> tuple[Ints, Floats]:
        seed = self._seed(model, request.pool, len(request.barred))
        if self.batch != "top":
            return super()._choose(model, request, lambda X, positions: lottery(positions, seed))
        # The draw depends on positions alone, so no row is read.
        winners, n_rows = np.empty(0, int), request.pool.n_rows
        for start in range(0, n_rows, _POSITIONS_AT_A_TIME):
            entrants = np.arange(start, min(n_rows, start + _POSITIONS_AT_A_TIME))
            winners = np.append(winners, entrants[~np.isin(entrants, request.barred)])
            winners = winners[np.argsort(-lottery(winners, seed))[: request.count]]
        return winners, lottery(winners, seed)
