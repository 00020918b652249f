"""What all strategies share: the path from a pool to a batch of positions."""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skqbc._utils.checks import check_choice
from skqbc._utils.hashing import lottery
from skqbc._utils.memory import keep_scratch_memory
from skqbc._utils.random import RandomState, draw_seed
from skqbc._utils.typing import Floats, Ints, Rows
from skqbc.strategies._batch import diverse_batch, shortlist_size
from skqbc.strategies._model import Model
from skqbc.strategies._pool import Pool
from skqbc.strategies._request import Request
from skqbc.strategies._scoring import RowScores, best_scored_rows, best_screened_rows, score_block

_ROWS_TO_FIT_TRANSFORMERS = 20_000


class Strategy(BaseEstimator, ABC):
    """Base of all strategies: a score for each row, turned into a batch by one shared selector.

    Subclass it and write `score_rows`. Chunked and distributed pools, pipelines, cold starts and
    diverse batches then come for free.

    Parameters
    ----------
    batch : {"diverse", "representative", "top"}, default="diverse"
        ``"diverse"`` takes the best row, then high-scoring rows that are unlike it, each other
        and the labelled rows. ``"representative"`` judges even the first by how much of the
        doubtful pool it stands for, which saves labels also when rows are asked one by one; it
        returns these gains in place of the scores. ``"top"`` takes the best scores.
    random_state : int, Generator or RandomState, optional
        Breaks ties, and spreads the first picks when there are no labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skqbc.strategies import Strategy
    >>> class LeastConfident(Strategy):
    ...     def score_rows(self, classifier, X):
    ...         return 1 - classifier.predict_proba(X).max(axis=1)
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression().fit(X[::10], y[::10])
    >>> positions, scores = LeastConfident()(model, X, n_instances=3)
    >>> len(positions)
    3
    """

    # Set where only rows near the boundary score well, so that a huge pool may be screened first.
    _seeks_boundary = False

    def __init__(self, *, batch: str = "diverse", random_state: RandomState = None) -> None:
        self.batch = batch
        self.random_state = random_state

    @abstractmethod
    def score_rows(self, classifier: Any, X: Rows) -> Floats:
        """Score one chunk of rows, as a fitted classifier at the end of a pipeline sees them."""

    def scores(self, model: Any, X_pool: Rows) -> Floats:
        """Return one score per row; a higher one is more worth labelling.

        A model that has not yet seen two classes scores every row 0.
        """
        model = Model.of(model)
        return self._scores(model, Pool(X_pool), partial(self._score_chunk, model))

    def __call__(
        self,
        model: Any,
        X_pool: Rows,
        n_instances: int = 1,
        *,
        exclude: ArrayLike = (),
        pending: ArrayLike = (),
        random_tie_break: bool = True,
    ) -> tuple[Ints, Floats]:
        """Choose rows to label.

        Parameters
        ----------
        model : classifier, Pipeline, search object, learner or committee
        X_pool : array, DataFrame, sparse matrix, list or Dask collection
        n_instances : int, default=1
            How many rows to choose.
        exclude : array-like of int, optional
            Positions that must not be chosen, such as those of labelled rows.
        pending : array-like of int, optional
            Positions that are out for labelling. The batch avoids them and rows like them.
        random_tie_break : bool, default=True
            Accepted for modAL's scripts. Ties are always broken at random.

        Returns
        -------
        positions : ndarray of shape (n_instances,)
            Distinct positions in ``X_pool``, the best first.
        scores : ndarray of shape (n_instances,)
            Their scores.
        """
        model, request = Model.of(model), Request.of(X_pool, n_instances, exclude, pending)
        return self._choose(model, request, partial(self._score_chunk, model))

    def _check_settings(self) -> None:
        """Refuse a bad parameter, even while there are no labels and so no row is scored."""
        check_choice("batch", self.batch, ("diverse", "representative", "top"))

    def _score_chunk(self, model: Model, X: Rows, positions: Ints) -> Floats:
        return self.score_rows(model.classifier, X)

    def _scores(self, model: Model, pool: Pool, row_scores: RowScores) -> Floats:
        if not model.is_informed:
            return np.zeros(pool.n_rows)
        return np.concatenate(pool.map_blocks(partial(score_block, model, row_scores)))

    def _choose(self, model: Model, request: Request, row_scores: RowScores) -> tuple[Ints, Floats]:
        self._check_settings()
        keep_scratch_memory()
        batch, seed = self.batch, self._seed(model, request.pool, len(request.barred))
        if not model.is_informed:
            return _spread(model, request, seed), np.zeros(request.count)
        keep_best = batch == "diverse" and not len(request.pending)
        top = batch == "top" or (keep_best and request.count == 1)
        size = request.count if top else shortlist_size(request.count, batch != "diverse")
        find = best_screened_rows if self._seeks_boundary else best_scored_rows
        shortlist = find(model, request, row_scores, size, seed, distinct=not top)
        if top:
            return shortlist.positions, shortlist.scores
        picks, gains = diverse_batch(model, request, shortlist, row_scores, seed, keep_best)
        return shortlist.positions[picks], shortlist.scores[picks] if batch == "diverse" else gains

    def _seed(self, model: Model, pool: Pool, n_barred: int = 0) -> int:
        # A fixed seed alone would favour the same positions in every round of a loop.
        state = (draw_seed(self.random_state), model.n_labels, pool.n_rows, n_barred)
        return zlib.crc32(repr(state).encode())


def _spread(model: Model, request: Request, seed: int) -> Ints:
    """Cover the pool, for a model that cannot yet tell one row from another."""
    if hasattr(model.classifier, "_check_settings"):
        model.classifier._check_settings()
    if model.transformers or model.members:
        sample = request.pool.sample(_ROWS_TO_FIT_TRANSFORMERS, seed, request.barred)
        model = model.fitted_to(request.pool.take(sample))

    def chance(X: Rows, positions: Ints) -> Floats:
        model.check_usable(X)
        return lottery(positions, seed)

    size = shortlist_size(max(request.count, 5), wide=True)
    shortlist = best_scored_rows(model, request, chance, size, seed, distinct=True)
    batch = diverse_batch(model, request, shortlist, None, seed, keep_best=False)
    return shortlist.positions[batch.picks]
