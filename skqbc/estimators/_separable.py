"""Refuse labels that no noiseless model can fit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from skqbc._utils.errors import EmptyVersionSpaceError
from skqbc._utils.hashing import fingerprints
from skqbc._utils.typing import Floats, Matrix
from skqbc.inference._gaussian import whitening
from skqbc.inference._kernels import Kernel
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel
from skqbc.inference._posterior import Posterior
from skqbc.samplers._cone import build_cone, check_cone_size
from skqbc.samplers._geometry import label_constraints


def require_separable(
    kernel: Kernel, X: Matrix, labels: Likelihood, guess: Posterior | None = None
) -> None:
    """Raise `EmptyVersionSpaceError` unless some weights, perhaps ``guess``'s, fit every label."""
    if guess is not None:
        scores = guess.mean_scores(X)
        scores = np.hstack([-scores, scores]) if labels.n_scores == 1 else scores
        own = np.take_along_axis(scores, labels.codes[:, None], axis=1)
        if (np.count_nonzero(scores >= own, axis=1) == 1).all():
            return
    n_rows, width = X.shape[0], X.shape[1] + 1
    if isinstance(kernel, LinearKernel) and width <= n_rows:
        check_label_cone(labels, width)
        features = kernel.features(X)
    else:
        check_label_cone(labels, n_rows)
        features = (gram := kernel(X, X)) @ score_whitener(gram)
    if features.any():
        with naming_labelled_rows(labels.n_classes):
            build_cone(label_constraints(features, labels.codes, labels.n_classes))


def check_label_cone(labels: Likelihood, n_features: int) -> None:
    """Refuse, before it is built, a cone of labels that would not fit in memory."""
    n_rivals = labels.n_classes - 1
    check_cone_size(len(labels.codes) * n_rivals, n_features * n_rivals)


@contextmanager
def naming_labelled_rows(n_classes: int) -> Iterator[None]:
    """Report a conflict by labelled row. Each has one constraint for every rival class."""
    try:
        yield
    except EmptyVersionSpaceError as conflict:
        raise EmptyVersionSpaceError(row // (n_classes - 1) for row in conflict.rows) from None


def score_whitener(covariance: Floats) -> Floats:
    """Return W with Wᵀ covariance W = I, as exact for short rows as for long ones."""
    spreads = np.sqrt(np.maximum(covariance.diagonal(), 0))
    if not spreads.any():
        return np.zeros((len(spreads), 1))
    spreads[spreads == 0] = 1
    return whitening(covariance / spreads / spreads[:, None]) / spreads[:, None]


def require_consistent(X: Matrix, labels: Likelihood) -> None:
    """Raise `EmptyVersionSpaceError` if equal rows differ in label: no kernel can fit those."""
    _, first, group = np.unique(fingerprints(X), return_index=True, return_inverse=True)
    if len(clashes := np.flatnonzero(labels.codes != labels.codes[first[group]])):
        raise EmptyVersionSpaceError([int(first[group[clashes[0]]]), int(clashes[0])])
