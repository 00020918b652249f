"""How often a model expects to be wrong, once its training labels have corrected its confidence.

Queried rows are the hard ones, so their own error rate is far above the pool's. What they do show
is whether the model is too bold or too timid. We raise its probabilities to a power, weigh each
power by how well it predicts the held-out labels, and average the error that each implies.
"""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from skqbc._utils.typing import Floats, Ints

_LOG_POWERS = np.linspace(-2.5, 2.5, 41)
_LOG_POWER_SPREAD = 0.7
# Keeps one label that was given no chance at all from settling the power alone.
_SMALLEST_PROBABILITY = 1e-6
_MAX_ROWS = 5000


def expected_error(proba: Floats, held_out_proba: Floats, codes: Ints) -> float:
    """Return the expected error on the rows of ``proba``; ``codes`` are the labels' columns."""
    if len(np.unique(codes)) < 2:
        # Laplace's rule of succession, since a model that knows one class has no doubts.
        return 1 / (len(codes) + 2)
    if len(proba) > _MAX_ROWS:
        quantiles = np.linspace(0, len(proba) - 1, _MAX_ROWS).round().astype(int)
        proba = proba[np.argsort(proba.max(axis=1))[quantiles]]
    labelled = np.arange(len(codes))
    log_weights, errors = -0.5 * (_LOG_POWERS / _LOG_POWER_SPREAD) ** 2, []
    for index, power in enumerate(np.exp(_LOG_POWERS)):
        log_weights[index] += _log(_sharpened(held_out_proba, power)[labelled, codes]).sum()
        errors.append(1 - _sharpened(proba, power).max(axis=1).mean())
    return float(softmax(log_weights) @ errors)


def _sharpened(proba: Floats, power: float) -> Floats:
    return softmax(power * _log(proba), axis=1)


def _log(proba: Floats) -> Floats:
    return np.log(np.maximum(proba, _SMALLEST_PROBABILITY))
