"""Rules for when to stop labelling, each with its reason."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skqbc.learning._error_estimate import ErrorEstimate
from skqbc.learning._pool_model import PoolModel

DEFAULT_MAX_CHANGE = 0.01
_CHECKPOINTS = 3


@dataclass(frozen=True)
class StopDecision:
    """Whether to stop labelling, and why. It is true when a rule is met.

    Attributes
    ----------
    rule : {"exhausted", "budget", "target_error", "max_change"} or None
        The rule that is met, if any.
    reason : str
        Why to stop, or how far each rule is from being met.

    Examples
    --------
    >>> from skqbc import Campaign
    >>> campaign = Campaign([[0.0], [1.0], [2.0]])
    >>> campaign.tell([0, 2], ["low", "high"])
    >>> decision = campaign.should_stop(budget=2)
    >>> bool(decision), decision.rule, decision.reason
    (True, 'budget', 'The budget is spent: 2 of 2 labels.')
    """

    rule: str | None
    reason: str

    @property
    def stop(self) -> bool:
        """Whether a rule is met."""
        return self.rule is not None

    def __bool__(self) -> bool:
        return self.stop

    def __str__(self) -> str:
        return self.reason


def first_met(decisions: Iterable[StopDecision]) -> StopDecision:
    """Return the first decision to stop, or else one with every reason to go on."""
    reasons = []
    for decision in decisions:
        if decision:
            return decision
        reasons.append(decision.reason)
    return StopDecision(None, " ".join(reasons))


def by_budget(n_labels: int, budget: int) -> StopDecision:
    if n_labels >= budget:
        return StopDecision("budget", f"The budget is spent: {n_labels:,} of {budget:,} labels.")
    return StopDecision(None, f"The budget is not spent: {n_labels:,} of {budget:,} labels.")


def by_target_error(error: ErrorEstimate | None, target: float) -> StopDecision:
    goal = f"target error of {100 * target:g}%"
    if error is None or error.basis == "model":
        return StopDecision(
            None, f"Only an audit can confirm the {goal}: label some rows drawn at random."
        )
    evidence = (
        f"the error is between {error.low:.1%} and {error.high:.1%} "
        f"({100 * error.confidence:g}% confidence, {error.n_audit:,} audit labels)."
    )
    if error.high <= target:
        return StopDecision("target_error", f"The {goal} is met: {evidence}")
    remedy = "More audit labels may confirm it." if error.estimate <= target else "Keep labelling."
    return StopDecision(None, f"The {goal} is not confirmed: {evidence} {remedy}")


def by_stable_predictions(model: PoolModel, max_change: float, window: int) -> StopDecision:
    """Compare today's predictions with those at a few points of the last ``window`` labels."""
    n_labels = len(model.rows)
    if n_labels <= window:
        return StopDecision(
            None,
            f"It takes more than {window:,} training labels to tell whether the predictions have "
            f"settled, and there are {n_labels:,}.",
        )
    if len(set(model.predictions.tolist())) < 2:
        return StopDecision(None, "The model still predicts one class for every row.")
    change = 0.0
    for back in np.unique(np.ceil(np.linspace(0, window, _CHECKPOINTS + 1)[1:]))[::-1]:
        earlier = model.earlier(n_labels - int(back))
        change = max(change, float(np.mean(earlier.predictions != model.predictions)))
        if change > max_change:
            break
    evidence = (
        f"the last {window:,} labels changed {change:.1%} of them, "
        f"and the limit is {100 * max_change:g}%."
    )
    if change <= max_change:
        return StopDecision("max_change", f"The predictions have settled: {evidence}")
    return StopDecision(None, f"The predictions are still changing: {evidence}")
