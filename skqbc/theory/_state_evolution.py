"""The fixed point of approximate message passing on random patterns."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import entr

from skqbc._utils.typing import Floats
from skqbc.inference._probit import probit_site
from skqbc.theory._checks import ConvergenceError, check_loads, check_noise
from skqbc.theory._curves import LearningCurve, curve_at_depth, prior_term

_NODES = np.linspace(-12, 12, 401)
# Bounds on ln(q / (1 − q)) within which nothing overflows.
_LOG_ODDS = 700.0


def state_evolution(
    alpha: ArrayLike, *, noise: float = 0.0, flip_rate: float = 0.0
) -> LearningCurve:
    """Predict what approximate message passing learns from random Gaussian patterns.

    The student knows the teacher's noise. Without noise this is the replica solution for random
    inputs of Seung, Opper and Sompolinsky (1992).

    Parameters
    ----------
    alpha : float or array-like
        Labels per weight.
    noise : float, default=0.0
        Standard deviation of Gaussian noise on the teacher's score, whose own is 1.
    flip_rate : float, default=0.0
        Probability that a label is then flipped.

    Returns
    -------
    LearningCurve
        Errors, log volume and information gain, each with the shape of ``alpha``.

    Examples
    --------
    >>> from skqbc import theory
    >>> theory.state_evolution([1, 3], noise=0.5).bayes_error.round(3)
    array([0.285, 0.179])
    """
    loads = check_loads("alpha", alpha)
    noise, flip_rate = check_noise(noise, flip_rate)
    depth, gain = np.zeros_like(loads), np.zeros_like(loads)
    for index, load in np.ndenumerate(loads):
        depth[index] = _fixed_point(float(load), noise, flip_rate)
        gain[index] = _label_entropy(float(depth[index]), noise, flip_rate)
    return curve_at_depth(loads, depth, prior_term(depth) - loads * gain, gain)


def _fixed_point(alpha: float, noise: float, flip_rate: float) -> float:
    """Solve q/(1 − q) = α E[Σ_y Z g²] for the depth −ln(1 − q)."""
    if alpha < np.exp(-_LOG_ODDS / 2):
        return 0.0

    def excess(log_odds: float) -> float:
        fields, weights, variance = _fields(np.logaddexp(0, log_odds), noise)
        log_z, ratio, _ = probit_site(fields, flip_rate)
        # The two labels contribute alike.
        precision = 2 * weights @ (np.exp(log_z) * ratio**2) / variance
        return np.log(alpha) + np.log(precision) - log_odds

    if not excess(-_LOG_ODDS) > 0 > excess(_LOG_ODDS):
        raise ConvergenceError(f"The overlap at alpha = {alpha:g} is beyond floating point.")
    return np.logaddexp(0, brentq(excess, -_LOG_ODDS, _LOG_ODDS, xtol=1e-13))


def _label_entropy(depth: float, noise: float, flip_rate: float) -> float:
    fields, weights, _ = _fields(depth, noise)
    z = np.exp(probit_site(fields, flip_rate)[0])
    # Far from the boundary only the flips remain: integrate the excess over their entropy.
    floor = entr(flip_rate) + entr(1 - flip_rate)
    excess = entr(z) + entr(z[::-1]) - floor
    return floor + weights @ np.where(np.abs(fields) < 9, excess, 0)


def _fields(depth: float, noise: float) -> tuple[Floats, Floats, float]:
    """Return standardised fields u, their Gaussian weights, and the variance of a label's score."""
    variance = np.exp(-depth) + noise**2
    spread = np.sqrt(-np.expm1(-depth) / variance)
    # Only fields of order 1 matter, so the grid narrows as they spread.
    t = _NODES / max(1.0, spread)
    weights = np.exp(-(t**2) / 2) * (t[-1] - t[0]) / (t.size - 1) / np.sqrt(2 * np.pi)
    return spread * t, weights, variance
