"""Replica learning curves of a perceptron that chooses its queries.

Seung, Opper and Sompolinsky (1992), eq. 66-69. A query made at overlap q' has, at overlap q, the
standardised field u = (√q' x + √(q − q') y)/√(1 − q), with y standard normal. The query rule sets
only the law of x. With h the binary entropy and ϕ, Φ the normal density and distribution,

    q = ∫dα' E[ϕ(u)² / (Φ(u) Φ(−u))]
    s = q/2 + ln(1 − q)/2 − ∫dα' E[h(Φ(u))]

Taken as a function of the depth −ln(1 − q), the pace dα/d(depth) is smooth and enters the first
equation linearly. So we expand it in Chebyshev polynomials and solve one small linear system. The
polynomials are in the root of the depth, to resolve how soon a large committee starts to bisect.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev, hermite_e, legendre
from numpy.typing import ArrayLike
from scipy.special import erf, erfcx, ndtr

from skqbc._utils.checks import check_choice
from skqbc._utils.typing import Floats
from skqbc.theory._checks import ConvergenceError, check_committee, check_loads
from skqbc.theory._curves import LearningCurve, curve_at_depth, prior_term
from skqbc.theory._state_evolution import state_evolution

RULES = ("random", "committee", "bisection", "kinzel_rujan")

# Corrections to exponential decay are of order 1 − q, so beyond this depth there are none to see.
_DEEPEST = 20.0
_N_TERMS = 48
_N_HERMITE = 40
# Half of an even grid for the law of x, which is symmetric.
_HALF_LINE = (np.arange(20) + 0.5) * 0.4


def learning_curve(alpha: ArrayLike, rule: str = "random", n_members: int = 2) -> LearningCurve:
    """Predict a perceptron's learning curve under a rule for choosing queries.

    The result is the replica-symmetric solution for many weights, Gaussian inputs and a noiseless
    teacher. For noisy labels on random inputs, see `state_evolution`.

    Parameters
    ----------
    alpha : float or array-like
        Labels per weight, in any order.
    rule : {"random", "committee", "bisection", "kinzel_rujan"}, default="random"
        Label every input; only those on which a committee's vote is tied; only those that halve
        the version space; or inputs made perpendicular to one student.
    n_members : int, default=2
        The committee's size, an even number.

    Returns
    -------
    LearningCurve
        Errors, log volume and information gain, each with the shape of ``alpha``.

    Examples
    --------
    >>> from skqbc import theory
    >>> theory.learning_curve([1, 5, 10], "random").gibbs_error.round(4)
    array([0.3384, 0.118 , 0.0615])
    >>> theory.learning_curve([1, 5, 10], "committee").gibbs_error.round(4)
    array([0.3317, 0.0467, 0.0034])
    """
    loads = check_loads("alpha", alpha)
    check_choice("rule", rule, RULES)
    half = check_committee(n_members)
    if rule == "random":
        return state_evolution(loads)

    solution = _solve(rule, half)
    beyond = np.maximum(loads - solution.load(_DEEPEST), 0)
    depth = _invert(solution, np.minimum(loads, solution.load(_DEEPEST)))
    gain = solution.gain(np.sqrt(depth))
    log_volume = depth * solution.volume_per_depth(np.sqrt(depth)) - gain * beyond
    return curve_at_depth(loads, depth + 2 * gain * beyond, log_volume, gain)


def asymptotic_information_gain(n_members: int) -> float:
    """Return the information that a perceptron committee gains per query, late in learning.

    The error then falls as exp(−gain × alpha). The gain tends to ln 2, that of exact bisection, as
    the committee grows. This is Table 1 of Seung, Opper and Sompolinsky (1992).

    Parameters
    ----------
    n_members : int
        The committee's size, an even number.

    Returns
    -------
    float
        Nats per query.

    Examples
    --------
    >>> from skqbc import theory
    >>> [round(theory.asymptotic_information_gain(size), 3) for size in (2, 4, 6)]
    [0.523, 0.592, 0.621]
    """
    half = check_committee(n_members)
    fields = _HALF_LINE / np.sqrt(half)
    entropy = _scaled_entropy(fields) * np.exp(-(fields**2) / 2)
    return float(np.average(entropy, weights=_tie_weight(fields, half)))


class _Solution(NamedTuple):
    """Functions of √depth. Dividing by the depth keeps the precision of small values."""

    load_per_depth: Chebyshev
    volume_per_depth: Chebyshev
    gain: Chebyshev

    def load(self, depth: Floats | float) -> Floats:
        return depth * self.load_per_depth(np.sqrt(depth))


@lru_cache(maxsize=64)
def _solve(rule: str, half: int) -> _Solution:
    domain = (0, np.sqrt(_DEEPEST))
    roots = domain[1] * (chebyshev.chebpts1(_N_TERMS) + 1) / 2
    depth = roots**2
    nodes, weights = legendre.leggauss(_N_TERMS)
    # One row per present depth, one column per moment of its history.
    earlier = np.outer(depth, (nodes + 1) ** 2 / 4)
    weights = weights * (nodes + 1) / 2
    basis = chebyshev.chebvander(2 * np.sqrt(earlier / _DEEPEST) - 1, _N_TERMS - 1)

    kernel = _average(_scaled_precision, rule, half, depth[:, None], earlier)
    system = np.einsum("j,ij,ijk->ik", weights, kernel, basis)
    coefficients = np.linalg.solve(system, -np.expm1(-depth) / depth)
    if not np.abs(coefficients[-3:]).max() < 1e-4 * abs(coefficients[0]):
        raise ConvergenceError(f"The learning curve for rule {rule!r} could not be resolved.")

    pace = basis @ coefficients
    entropy = _average(_scaled_entropy, rule, half, depth[:, None], earlier)
    volume = prior_term(depth) / depth - (entropy * pace) @ weights
    gain = _average(_scaled_entropy, rule, half, depth, depth)
    series = (pace @ weights, volume, gain)
    return _Solution(*(Chebyshev.fit(roots, y, _N_TERMS - 1, domain) for y in series))


def _invert(solution: _Solution, loads: Floats) -> Floats:
    """Return the depth at each load. The load per depth varies slowly, so iteration contracts."""
    depth = np.zeros_like(loads)
    for _ in range(100):
        previous = depth
        depth = np.minimum(loads / solution.load_per_depth(np.sqrt(depth)), _DEEPEST)
        if np.allclose(depth, previous, rtol=1e-13, atol=0):
            return depth
    raise ConvergenceError("The learning curve could not be solved for the overlap.")


def _average(
    scaled: Callable[[Floats], Floats], rule: str, half: int, depth: Floats, earlier: Floats
) -> Floats:
    """Return E[f(u)] for queries made at an earlier depth, given scaled(u) = f(u) exp(u²/2).

    Given x, u is Gaussian and often far wider than f. Moving the factor exp(−u²/2) from f into
    that Gaussian leaves a slowly varying function under a narrow one.
    """
    growth = np.exp(depth - earlier)[..., None]
    odds = np.expm1(earlier)[..., None]
    mean, variance, weights = np.zeros_like(growth), growth - 1, np.ones_like(growth)
    if rule == "committee":
        x = _HALF_LINE / np.sqrt(1 + half * odds)
        mean = np.sqrt(odds * growth) * x
        weights = np.exp(-(x**2) / 2) * _tie_weight(np.sqrt(odds) * x, half)
    elif rule == "kinzel_rujan":
        variance = variance + growth * odds / (1 + odds)

    nodes, node_weights = hermite_e.hermegauss(_N_HERMITE)
    shrink = 1 / (1 + variance)
    u = (mean * shrink)[..., None] + np.sqrt(variance * shrink)[..., None] * nodes
    given_x = np.sqrt(shrink / (2 * np.pi)) * np.exp(-(mean**2) * shrink / 2)
    return np.average(given_x * (scaled(u) @ node_weights), weights=weights, axis=-1)


def _tie_weight(u: Floats, half: int) -> Floats:
    """Return [4 Φ(u) Φ(−u)]^half, which is proportional to the chance of a tied vote."""
    return np.exp(half * np.log1p(-(erf(u / np.sqrt(2)) ** 2)))


def _scaled_precision(u: Floats) -> Floats:
    """Return exp(u²/2) ϕ(u)² / (Φ(u) Φ(−u))."""
    u = np.abs(u)
    return 1 / (np.pi * erfcx(u / np.sqrt(2)) * ndtr(u))


def _scaled_entropy(u: Floats) -> Floats:
    """Return exp(u²/2) h(Φ(u)), for |u| up to about 35."""
    u = np.abs(u)
    tail = ndtr(-u)
    return -np.exp(u**2 / 2) * (tail * np.log(tail) + (1 - tail) * np.log1p(-tail))
