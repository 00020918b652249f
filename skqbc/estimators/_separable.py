"""Refuse labels that no noiseless model can fit."""

from __future__ import annotations

import numpy as np

from skqbc._utils.errors import EmptyVersionSpaceError
from skqbc._utils.typing import Matrix
from skqbc.inference._gaussian import whitening
from skqbc.inference._kernels import Kernel
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel
from skqbc.inference._posterior import Posterior
from skqbc.samplers._cone import build_cone, check_cone_size


def require_separable(
    kernel: Kernel, X: Matrix, labels: Likelihood, guess: Posterior | None = None
) -> None:
    """Raise `EmptyVersionSpaceError` unless some weights, perhaps ``guess``'s, fit every label."""
    # Each label wins a duel against each other class.
    rows, rivals = np.nonzero(labels.codes[:, None] != np.arange(labels.n_classes))
    duels = np.eye(labels.n_classes)[labels.codes[rows]] - np.eye(labels.n_classes)[rivals]
    if guess is not None:
        leads = np.sum(guess.mean_scores(X)[rows] * duels[:, -labels.n_scores :], axis=1)
        if (leads > 0).all():
            return
    check_cone_size(len(rows), min(X.shape) * (labels.n_classes - 1))
    if isinstance(kernel, LinearKernel) and X.shape[1] <= X.shape[0]:
        features = kernel.features(X)
    else:
        features = (gram := kernel(X, X)) @ whitening(gram)
    constraints = (duels[:, 1:, None] * features[rows, None, :]).reshape(len(rows), -1)
    try:
        if constraints.any():
            build_cone(constraints)
    except EmptyVersionSpaceError as conflict:
        raise EmptyVersionSpaceError(rows[list(conflict.rows)]) from None
