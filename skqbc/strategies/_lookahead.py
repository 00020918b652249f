"""How much each candidate's label would tell about the labels of other rows."""

from __future__ import annotations

import numpy as np

from skqbc._utils.typing import Floats

# The curvature of a probit label at the boundary, where the candidates are.
_CURVATURE = 2 / np.pi


class LookAhead:
    """Expected information about predictions, to second order in the rows' correlations.

    A label shrinks the covariance by about the same amount whichever class it turns out to be, so
    the gains can follow a batch as it grows, before any of it is labelled.
    """

    def __init__(self, correlations: Floats, proba: Floats, weights: Floats) -> None:
        """Rows are the candidates and then other targets; columns are the candidates.

        ``correlations`` are posterior covariances of the scores, in units of each row's noisy
        score. ``proba`` are the rows' class probabilities.
        """
        self._correlations = correlations.copy()
        # Softened, since a model with few labels is often wrong where it is sure.
        proba = np.sqrt(proba) / np.sqrt(proba).sum(axis=1, keepdims=True)
        own = proba[: correlations.shape[1]]
        self._variances = np.ones(len(own))
        # tr(F F′) for the Fisher matrices F = diag(p) − p pᵀ: both must doubt the same classes.
        overlap = (proba * (1 - proba)) @ (own * (1 - own)).T + (proba @ own.T) ** 2
        self._stakes = weights[:, None] * np.maximum(overlap - proba**2 @ (own**2).T, 0)

    def gains(self) -> Floats:
        return np.einsum("tc,tc,tc->c", self._stakes, *2 * [self._correlations]) / self._variances

    def expect_label(self, candidate: int) -> None:
        change = self._correlations[:, candidate] * np.sqrt(_CURVATURE / self._variances[candidate])
        own = change[: len(self._variances)]
        self._correlations -= np.outer(change, own)
        self._variances -= own**2
