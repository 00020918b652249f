"""Posteriors that are a finite committee."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr, softmax

from skqbc._utils.rows import row_chunks
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._kernels import Kernel
from skqbc.inference._likelihood import class_log_proba
from skqbc.inference._posterior import Posterior, member_margin, proba_given_scores
from skqbc.samplers._geometry import lengths

_SCORES_PER_BLOCK = 2**20
# Votes tie, and can be unanimous. This much of a smooth probability orders such rows.
_TIE_BREAK = 1e-9
_UNDERFLOW = 1e-300
_ROUNDING = 1e-8  # an unexplained share of a row's variance that is smaller is taken as none


@dataclass(frozen=True, kw_only=True)
class Members(Posterior):
    """Equally likely functions from a row to its scores."""

    n_members: int
    n_scores: int
    n_labels: int
    noise_variance: float = 0.0
    # What a sampler needs to go on from here.
    sites: Floats | None = None
    latents: Floats | None = None

    @abstractmethod
    def _flat_scores(self, X: Matrix) -> Floats:
        """Scores of shape (rows, members * scores)."""

    def scores(self, X: Matrix) -> Floats:
        """Scores of shape (rows, members, scores)."""
        return self._flat_scores(X).reshape(-1, self.n_members, self.n_scores)

    def log_proba(self, X: Matrix) -> Floats:
        return self._by_blocks(self._log_mean_proba, X)

    def mean_scores(self, X: Matrix) -> Floats:
        return self._by_blocks(lambda scores: scores.mean(axis=1), X)

    def margin(self, X: Matrix) -> Floats:
        return self._by_blocks(lambda scores: member_margin(scores.transpose(1, 0, 2)), X)

    def member_scores(self, X: Matrix, n_members: int | None) -> Floats:
        return self.scores(X)[:, :n_members].transpose(1, 0, 2)

    def member_proba(self, X: Matrix, n_members: int | None) -> Floats:
        return self._by_blocks(lambda s: self._proba(s[:, :n_members]), X).transpose(1, 0, 2)

    def _by_blocks(self, compute: Callable[[Floats], NDArray[Any]], X: Matrix) -> NDArray[Any]:
        size = max(1, _SCORES_PER_BLOCK // (self.n_members * self.n_scores))
        if X.shape[0] <= size:
            return compute(self.scores(X))
        return np.concatenate([compute(self.scores(block)) for _, block in row_chunks(X, size)])

    def _proba(self, scores: Floats) -> Floats:
        if self.n_scores == 1:
            spread = np.sqrt(self.noise_variance)
            # The unlikelier class comes first, so that its probability keeps its digits.
            low = ndtr(-np.abs(scores) / spread) if spread else (scores == 0) / 2
            high, positive = 1 - low, scores > 0
            return np.dstack([np.where(positive, low, high), np.where(positive, high, low)])
        if self.noise_variance:
            return proba_given_scores(scores, self.noise_variance)
        leads = scores == scores.max(axis=2, keepdims=True)
        return leads / leads.sum(axis=2, keepdims=True)

    def _log_mean_proba(self, scores: Floats) -> Floats:
        return self._log_mean_noisy(scores) if self.noise_variance else self._log_votes(scores)

    def _log_mean_noisy(self, scores: Floats) -> Floats:
        if self.n_scores == 1:
            proba = self._proba(scores).mean(axis=1)
            log_proba = np.log(np.maximum(proba, _UNDERFLOW))
            extreme = proba.min(axis=1) < _UNDERFLOW
            if extreme.any():
                log_proba[extreme] = self._log_mean_of_logs(scores[extreme])
            return log_proba
        return self._log_mean_of_logs(scores)

    def _log_mean_of_logs(self, scores: Floats) -> Floats:
        each = class_log_proba(scores.reshape(-1, self.n_scores), self.noise_variance)
        by_row = each.reshape(len(scores), self.n_members, -1)
        return logsumexp(by_row, axis=1) - np.log(self.n_members)

    def _log_votes(self, scores: Floats) -> Floats:
        size = np.sqrt(np.mean(scores**2, axis=(1, 2)))[:, None]
        agreement = scores.mean(axis=1) / np.where(size > 0, size, 1)
        if self.n_scores == 1:
            agreement = np.hstack([-agreement, agreement])
        smooth = softmax(agreement, axis=1)
        return np.log((1 - _TIE_BREAK) * self._proba(scores).mean(axis=1) + _TIE_BREAK * smooth)


@dataclass(frozen=True, kw_only=True)
class LinearMembers(Members):
    """Coefficients (members * scores, features) and intercepts, in the units of X."""

    coef: Floats
    intercept: Floats

    def _flat_scores(self, X: Matrix) -> Floats:
        return X @ self.coef.T + self.intercept

    def mean_scores(self, X: Matrix) -> Floats:
        coef, intercept = self.coefficients()
        return X @ coef.T + intercept

    def coefficients(self) -> tuple[Floats, Floats]:
        shape = (self.n_members, self.n_scores)
        coef, intercept = self.coef.reshape(*shape, -1), self.intercept.reshape(shape)
        return coef.mean(axis=0), intercept.mean(axis=0)


@dataclass(frozen=True, kw_only=True)
class KernelMembers(Members):
    """Each member is the part that its scores at the ``anchors`` determine, plus a remainder.

    The remainder has its exact law in every row. Between rows it is only smooth, since an
    exact joint draw would make a row's scores depend on the rows asked about with it.
    """

    kernel: Kernel
    anchors: Matrix
    whitener: Floats  # (anchors, features)
    weights: Floats  # (features, members * scores)
    remainders: Floats  # (features + 1, members * scores), standard normal

    def _flat_scores(self, X: Matrix) -> Floats:
        size = max(1, 4 * _SCORES_PER_BLOCK // self.anchors.shape[0])
        return np.concatenate([self._score_block(block) for _, block in row_chunks(X, size)])

    def _score_block(self, X: Matrix) -> Floats:
        features, variance = self.kernel(X, self.anchors) @ self.whitener, self.kernel.diagonal(X)
        rest = variance - lengths(features) ** 2
        rest[rest < _ROUNDING * variance] = 0
        # A row's features and its rest make a vector whose squared length is its variance.
        normals = features @ self.remainders[1:] + np.outer(np.sqrt(rest), self.remainders[0])
        share = np.divide(rest, variance, np.zeros(len(rest)), where=variance > 0)
        return features @ self.weights + np.sqrt(share)[:, None] * normals


def unit_members(weights: Floats, n_members: int) -> Floats:
    """Scale each member's columns together to unit length, unless they are zero."""
    by_member = weights.reshape(len(weights), n_members, -1)
    sizes = np.sqrt(np.einsum("imk,imk->m", by_member, by_member))
    return (by_member / np.where(sizes > 0, sizes, 1)[:, None]).reshape(weights.shape)
