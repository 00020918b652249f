"""The chance that one of several independent unit-variance scores is the largest.

Given the winner's value t, each rival k loses with probability Φ(t − u_k), so every quantity here
is an integral over t alone.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import logsumexp

from skqbc._utils.compiled import compiled
from skqbc._utils.typing import Floats, Ints
from skqbc.inference._probit import probit_site

# ln Φ is the whole cost, so it is expanded about the nearest point of a table (error below 1e-7).
_LOWEST, _HIGHEST, _PER_UNIT = -40.0, 7.0, 64
_TABLE = np.column_stack(
    probit_site(np.linspace(_LOWEST, _HIGHEST, int(_HIGHEST - _LOWEST) * _PER_UNIT + 1))
)
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_LOG_WEIGHTS = np.log(_WEIGHTS / np.sqrt(2 * np.pi)) + _NODES**2 / 2
# Values of t, measured from the leading score.
_GRID = np.arange(-4.5, 5.0, 0.5)


def argmax_site(u: Floats, winners: Ints) -> tuple[Floats, Floats]:
    """Return ln P(each row's winner has the largest score), and its gradient in u."""
    log_z, slope = np.empty(len(u)), np.zeros(u.shape)
    _fill_sites(np.array(u, float, order="C"), winners.astype(np.int64), log_z, slope)
    return log_z, slope


def argmax_log_proba(u: Floats) -> Floats:
    """Return ln P(class k has the largest score) for every row and class."""
    log_proba = np.empty(u.shape)
    _fill_log_proba(np.array(u - u.max(axis=1, keepdims=True), float, order="C"), log_proba)
    return log_proba - logsumexp(log_proba, axis=1, keepdims=True)


@compiled
def _probit(x: float) -> tuple[float, float, float]:
    """A scalar `probit_site`."""
    if x >= _HIGHEST:
        return 0.0, 0.0, 0.0
    if not x > _LOWEST:
        return -0.5 * x * x - math.log(-x * math.sqrt(2 * math.pi)), -x - 1 / x, 1 - 1 / (x * x)
    nearest = int((x - _LOWEST) * _PER_UNIT + 0.5)
    offset = x - (_LOWEST + nearest / _PER_UNIT)
    log_cdf, ratio, curvature = _TABLE[nearest, 0], _TABLE[nearest, 1], _TABLE[nearest, 2]
    log_cdf += offset * (ratio - 0.5 * offset * curvature)
    return log_cdf, ratio - offset * curvature, curvature


@compiled
def _peak(u: Floats, winner: int) -> tuple[float, float]:
    """Find the integrand's mode and width by Newton's method; its logarithm is concave."""
    t, precision = u[winner], 1.0
    for _ in range(50):
        gradient, precision = u[winner] - t, 1.0
        for rival in range(len(u)):
            if rival != winner:
                _, ratio, curvature = _probit(t - u[rival])
                gradient += ratio
                precision += curvature
        t += gradient / precision
        if abs(gradient) < 1e-3:
            break
    return t, 1 / math.sqrt(precision)


@compiled
def _fill_sites(u: Floats, winners: Ints, log_z: Floats, slope: Floats) -> None:
    ratios = np.empty(u.shape[1])
    for row in range(len(u)):
        winner = winners[row]
        mode, width = _peak(u[row], winner)
        mass = reference = 0.0
        for node in range(len(_NODES)):
            t = mode + width * _NODES[node]
            log_weight = _LOG_WEIGHTS[node] - 0.5 * (t - u[row, winner]) ** 2
            for rival in range(u.shape[1]):
                ratios[rival] = 0.0
                if rival != winner:
                    log_cdf, ratios[rival], _ = _probit(t - u[row, rival])
                    log_weight += log_cdf
            if node == 0:
                reference = log_weight
            weight = math.exp(log_weight - reference)
            mass += weight
            for rival in range(u.shape[1]):
                slope[row, rival] -= weight * ratios[rival]
        pull = 0.0
        for rival in range(u.shape[1]):
            slope[row, rival] /= mass
            pull -= slope[row, rival]
        slope[row, winner] = pull
        log_z[row] = reference + math.log(mass * width)


@compiled
def _fill_log_proba(u: Floats, log_proba: Floats) -> None:
    """Integrate on one grid for all classes, up to a constant. Each row's largest u is zero."""
    all_below = np.empty(len(_GRID))
    for row in range(len(u)):
        for node in range(len(_GRID)):
            log_all_below = 0.0
            for k in range(u.shape[1]):
                log_all_below += _probit(_GRID[node] - u[row, k])[0]
            all_below[node] = math.exp(log_all_below)
        for k in range(u.shape[1]):
            mass = 0.0
            for node in range(len(_GRID)):
                mass += all_below[node] * _probit(_GRID[node] - u[row, k])[1]
            # Far behind, the grid misses the mass, and only the duel with the leader matters.
            if u[row, k] > -7.0:
                log_proba[row, k] = math.log(mass * (_GRID[1] - _GRID[0]))
            else:
                log_proba[row, k] = _probit(u[row, k] / math.sqrt(2.0))[0]
