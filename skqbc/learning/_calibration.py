"""How often a model expects to be wrong, once its training labels have corrected its confidence.

Queried rows are the hard ones, so their own error rate is far above the pool's. What they do show
is whether the model is too bold or too timid. A row's *lead* is the log odds of its likeliest class
against the runner-up. We stretch the leads, weigh each stretch by how well it predicts the held-out
labels, and average the error that each implies. Further classes are ignored: with few labels for
each, models give them far more probability than they deserve.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, log_expit, softmax

from skqbc._utils.typing import Floats, Ints

_LOG_STRETCHES = np.linspace(-2.5, 2.5, 41)
_LOG_STRETCH_SPREAD = 0.4
_SMALLEST_PROBABILITY = 1e-6


def expected_error(proba: Floats, held_out_proba: Floats, codes: Ints) -> float:
    """Return the expected error on the rows of ``proba``; ``codes`` are the labels' columns."""
    if len(np.unique(codes)) < 2:
        # Laplace's rule of succession, since a model that knows one class has no doubts.
        return 1 / (len(codes) + 2)
    second, first = np.argsort(held_out_proba, axis=1)[:, -2:].T
    # A label of a third class gets a lead of 0, which favours no stretch.
    signed_leads = _leads(held_out_proba) * ((codes == first).astype(int) - (codes == second))
    leads, stretches = _leads(proba), np.exp(_LOG_STRETCHES)
    fits = [log_expit(_tempered(stretch * signed_leads)).sum() for stretch in stretches]
    errors = [expit(-_tempered(stretch * leads)).mean() for stretch in stretches]
    return float(softmax(fits - (_LOG_STRETCHES / _LOG_STRETCH_SPREAD) ** 2 / 2) @ errors)


def _leads(proba: Floats) -> Floats:
    leading = np.maximum(np.partition(proba, -2, axis=1)[:, -2:], _SMALLEST_PROBABILITY)
    return np.log(leading[:, 1] / leading[:, 0])


def _tempered(leads: Floats) -> Floats:
    """Shrink large leads, which queries near the boundary never put to the test."""
    return 2 * np.arcsinh(leads / 2)
