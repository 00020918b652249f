"""The model's error on the rows that have no label yet, with an interval."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from skqbc._utils.typing import Ints
from skqbc.learning._audit import AuditSample, find_sample, toss_coin
from skqbc.learning._calibration import expected_error
from skqbc.learning._interval import error_bounds, posterior_rate, prior_interval
from skqbc.learning._ledger import Ledger, Status
from skqbc.learning._pool_model import PoolModel


@dataclass(frozen=True)
class ErrorEstimate:
    """The share of a pool's unlabelled rows that the model gets wrong.

    Attributes
    ----------
    estimate, low, high : float
        The best guess, and the ends of the interval.
    confidence : float
    basis : {"audit", "model"}
        With ``"audit"``, the interval holds whether or not the model is right. With ``"model"``
        there are no audit labels, and nothing is guaranteed.
    n_audit : int
        How many audit labels the interval rests on.
    n_unlabelled : int
        How many rows the estimate is about. With none, all three figures are 0.
    n_unknown : int
        Rows that the audit cannot speak for, so that the interval allows for each to be right or
        wrong: unanswered audit rows, and rows that it had no chance to draw.
    one_class : bool
        Whether the training labels are all of one class. Without an audit, the figures then hold
        only if those rows were typical of the pool.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skqbc import Campaign
    >>> X, y = load_wine(return_X_y=True)
    >>> campaign = Campaign(X, random_state=0)
    >>> campaign.tell(range(0, 178, 6), y[::6])
    >>> error = campaign.estimate_error()
    >>> error.basis, error.n_unlabelled, error.low <= error.estimate <= error.high
    ('model', 148, True)
    """

    estimate: float
    low: float
    high: float
    confidence: float
    basis: str
    n_audit: int
    n_unlabelled: int
    n_unknown: int = 0
    one_class: bool = False

    def __str__(self) -> str:
        if not self.n_unlabelled:
            return "Every row has a label, so no prediction is left to be wrong."
        figures = (
            f"The model is wrong on about {self.estimate:.1%} of the {self.n_unlabelled:,} "
            f"unlabelled rows ({100 * self.confidence:g}% interval: {self.low:.1%} to "
            f"{self.high:.1%})."
        )
        if self.basis == "model" and self.one_class:
            return f"{figures} But it has seen only one class, so the error may be far higher."
        if self.basis == "model":
            return f"{figures} This rests on the model alone; only audit labels give a guarantee."
        basis = f"This rests on {self.n_audit:,} audit label{'s' * (self.n_audit != 1)}"
        if self.n_unknown:
            basis += (
                f", and allows for {self.n_unknown:,} row{'s' * (self.n_unknown != 1)} that the "
                "audit left unanswered or could not draw"
            )
        return f"{figures} {basis}."


def estimate_error(ledger: Ledger, model: PoolModel, confidence: float) -> ErrorEstimate:
    unlabelled = ledger.status != Status.LABELLED
    n_unlabelled = int(unlabelled.sum())
    if not n_unlabelled:
        return ErrorEstimate(0.0, 0.0, 0.0, confidence, "model", 0, 0)
    sample, one_class = find_sample(ledger), len(np.unique(model.labels)) == 1
    if sample is None:
        guess = model_error(model, np.flatnonzero(unlabelled))
        low, high = prior_interval(guess, confidence)
        return ErrorEstimate(guess, low, high, confidence, "model", 0, n_unlabelled, 0, one_class)
    # The guess covers audit rows too, so that it says nothing about which rows were drawn.
    unlabelled[ledger.live_audit_rows()] = True
    guess = model_error(model, np.flatnonzero(unlabelled))
    n_wrong = int(np.sum(model.predictions[sample.answered] != ledger.labels(sample.answered)))
    error = audited_error(sample, n_wrong, n_unlabelled, guess, confidence, toss_coin(ledger))
    return replace(error, one_class=one_class)


def model_error(model: PoolModel, rows: Ints) -> float:
    """Return the error that the model expects on ``rows``."""
    codes = np.searchsorted(model.classes, model.labels)
    return expected_error(model.proba[rows], model.held_out_proba, codes)


def audited_error(
    sample: AuditSample, n_wrong: int, n_unlabelled: int, guess: float, confidence: float, coin: int
) -> ErrorEstimate:
    """Bound the errors in the sample's frame, and assume the worst of all it says nothing about."""
    n_answered = len(sample.answered)
    n_sampled = n_answered + sample.n_unanswered
    size = n_sampled + sample.n_unsampled + sample.n_taken
    least, greatest = error_bounds(n_sampled, size, guess, confidence)
    inside = sample.n_unsampled + sample.n_unanswered
    fewest = max(int(least[coin, n_wrong]) - n_wrong - sample.n_taken, 0)
    most = min(int(greatest[coin, n_wrong + sample.n_unanswered]) - n_wrong, inside)
    low = min(fewest, most) / n_unlabelled
    high = (most + n_unlabelled - inside) / n_unlabelled
    estimate = min(max(posterior_rate(n_wrong, n_answered, guess), low), high)
    n_unknown = n_unlabelled - sample.n_unsampled
    return ErrorEstimate(
        estimate, low, high, confidence, "audit", n_answered, n_unlabelled, n_unknown
    )
