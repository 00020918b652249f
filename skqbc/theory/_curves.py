"""The records that the learning-curve solvers return.

The solvers' variable is the *depth* −ln(1 − q), with q the overlap of two students. Unlike q, it
keeps its precision however small the error becomes.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from skqbc._utils.typing import Floats


@dataclass(frozen=True)
class LearningCurve:
    """What a perceptron with many weights has learnt at each load.

    Every field has the shape of ``alpha``. Errors are disagreements with the noiseless teacher.

    Attributes
    ----------
    alpha : ndarray
        Labels per weight.
    overlap : ndarray
        The cosine q between two students drawn from the posterior.
    gibbs_error : ndarray
        Error of one such student, arccos(q)/π.
    bayes_error : ndarray
        Error of the posterior mean, arccos(√q)/π.
    log_volume : ndarray
        Log probability of the labels, in nats per weight.
    information_gain : ndarray
        Entropy of the next label in nats, which is the rate at which ``log_volume`` falls.

    Examples
    --------
    >>> from skqbc import theory
    >>> curve = theory.learning_curve(3.0)
    >>> print(f"{curve.gibbs_error:.3f} {curve.bayes_error:.3f}")
    0.181 0.130
    """

    alpha: Floats
    overlap: Floats
    gibbs_error: Floats
    bayes_error: Floats
    log_volume: Floats
    information_gain: Floats


def curve_at_depth(alpha: Floats, depth: Floats, log_volume: Floats, gain: Floats) -> LearningCurve:
    """Fill in the record. Indexing with ``()`` turns arrays without axes into numbers."""
    sine = np.exp(-depth / 2)
    return LearningCurve(
        alpha=alpha[()],
        overlap=-np.expm1(-depth),
        gibbs_error=2 * np.arcsin(sine / np.sqrt(2)) / np.pi,
        bayes_error=np.arcsin(sine) / np.pi,
        log_volume=log_volume[()],
        information_gain=gain[()],
    )


def prior_term(depth: Floats) -> Floats:
    """Return q/2 + ln(1 − q)/2, the prior's share of the log volume."""
    return -(np.expm1(-depth) + depth) / 2
