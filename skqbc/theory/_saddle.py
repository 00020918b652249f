"""Saddle-point equations for the subsets of a pool, under replica symmetry.

Cui, Saglietti and Zdeborová, arXiv:1912.03927. Subsets are weighted by volume^β. Students have
unit norm, overlap Q within a subset, q between subsets and m with the teacher. The equations use

    V = 1 − Q,   d = Q − q,   c = q − m²,   D = V + βd

A pattern's field is u = a + √(d/V) ζ with a = √(q/V) η. The pattern fixes η, which has density
2ϕ(η)Φ(κη) with κ = m/√c. The subset fixes ζ, which has weight ϕ(ζ)Φ(u)^β and total weight J(η).
The pattern is in the subset with probability p = 1/(1 + exp(−φ)/J).
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import brentq
from scipy.special import entr, expit, logit, ndtr

from skqbc._utils.typing import Floats
from skqbc.inference._probit import probit_site
from skqbc.theory._checks import ConvergenceError

# Averages over ζ are smooth and costly; p is cheap, and nearly a step when |β| is large.
_N_COARSE = 64
_N_FINE = 700
_MAX_INNER_NODES = 4000
_REACH = 8.5


class Subsets(NamedTuple):
    """The subsets of a pool of size ``alpha``: those of size ``n``, or else all, at a given φ."""

    alpha: float
    n: float | None = None
    phi: float = 0.0

    def __str__(self) -> str:
        size = f"phi = {self.phi:g}" if self.n is None else f"n = {self.n:g}"
        return f"alpha = {self.alpha:g} and {size}"


class Overlaps(NamedTuple):
    """The order parameters."""

    V: float
    d: float
    c: float
    m: float


class Sweep(NamedTuple):
    """One pass through the equations. At a solution ``image`` is the input, ``multiplier`` 1."""

    image: Overlaps
    multiplier: float
    n: float
    phi: float
    log_volume: float
    complexity: float
    instability: float


def sweep(subsets: Subsets, beta: float, overlaps: Overlaps, fineness: int = 1) -> Sweep:
    """Evaluate the saddle-point equations once. Raising ``fineness`` refines the quadrature."""
    alpha, n, phi = subsets
    V, d, c, m = overlaps
    q, D, kappa = c + m**2, V + beta * d, m / np.sqrt(c)
    eta, gauss, averages = _tabulate(beta, d / V, np.sqrt(q / V), kappa, fineness)
    log_j, log_cdf, ratio, ratio_variance, curvature = averages
    patterns = 2 * alpha * gauss * ndtr(kappa * eta)

    if n is not None:
        phi = _chemical_potential(n / alpha, patterns / patterns.sum(), log_j)
    p, not_p = expit(phi + log_j), expit(-phi - log_j)
    # The conjugates: q̂, Q̂ − q̂, r̂ + Q̂ and m̂.
    between = patterns @ (p * ratio) ** 2 / V
    scatter = p * (ratio_variance + not_p * ratio**2)
    spread = patterns @ scatter / V
    stiffness = patterns @ (p * curvature) / V
    boundary = 2 * alpha * gauss * np.exp(-((kappa * eta) ** 2) / 2) / np.sqrt(2 * np.pi)
    signal = np.sqrt(q / (c * V)) * boundary @ (p * ratio)
    image, multiplier = _normalised(beta, stiffness, spread, between, signal)

    log_volume = (np.log(V) + d / D + c * V / D**2) / 2 + patterns @ (p * log_cdf)
    # Φ − β ln v − φn, with the large terms cancelled by hand.
    complexity = (np.log(D / V) - beta * d / D + beta**2 * c * d / D**2) / 2 + patterns @ (
        entr(p) + entr(not_p) + p * (log_j - beta * log_cdf)
    )
    instability = (D / V) ** 2 * patterns @ (beta * scatter - p * curvature) ** 2
    return Sweep(image, multiplier, patterns @ p, phi, log_volume, complexity, instability)


def _tabulate(
    beta: float, b: float, scale: float, kappa: float, fineness: int
) -> tuple[Floats, Floats, Floats]:
    """Return nodes η, their Gaussian weights, and the averages over ζ at each.

    The grid is even in arcsinh of the likeliest field u*, from which a = u* − βbR(u*) follows
    directly. It is therefore dense just where the averages change fast.
    """
    ends = scale * np.array([-_REACH / np.hypot(1, kappa), _REACH])
    low, high = np.arcsinh(_likeliest_field(ends, beta * b))
    refine = _refinement(fineness)
    coarse = np.linspace(low, high, refine.shape[1])
    fine, step = np.linspace(low, high, refine.shape[0], retstep=True)
    averages = refine @ _inner_averages(np.sinh(coarse), beta, b)

    _, ratio, curvature = probit_site(np.sinh(fine))
    eta = (np.sinh(fine) - beta * b * ratio) / scale
    widths = step * np.cosh(fine) * (1 + beta * b * curvature) / scale
    return eta, widths * np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi), averages.T


@cache
def _refinement(fineness: int) -> Floats:
    """Return the matrix that carries a smooth function from the coarse grid to the fine one."""
    coarse = np.linspace(0, 1, _N_COARSE * fineness)
    spline = make_interp_spline(coarse, np.eye(coarse.size), k=7)
    return spline(np.linspace(0, 1, _N_FINE * fineness**2))


def _likeliest_field(a: Floats, pull: float) -> Floats:
    """Solve u = a + pull R(u) by Newton's method, which is safe since R is convex."""
    u = a
    for _ in range(200):
        _, ratio, curvature = probit_site(u)
        step = (u - a - pull * ratio) / (1 + pull * curvature)
        u = u - step
        if np.all(np.abs(step) < 1e-7 * (1 + np.abs(u))):
            return u
    raise ConvergenceError("The likeliest field was not found.")


def _inner_averages(likeliest: Floats, beta: float, b: float) -> Floats:
    """Return columns ln J, ⟨ln Φ(u)⟩, ⟨R⟩, ⟨R²⟩ − ⟨R⟩² and ⟨R(R + u)⟩, with R = ϕ(u)/Φ(u)."""
    step = 0.75 / np.sqrt(1 + max(beta, 1) * b)
    count = 7 / np.sqrt(min(1, 1 + beta * b)) / step
    if not 2 * count < _MAX_INNER_NODES:
        raise ConvergenceError("The fields spread too widely to integrate.")
    offsets = step * np.arange(-np.ceil(count), np.ceil(count) + 1)

    zeta = beta * np.sqrt(b) * probit_site(likeliest)[1][:, None] + offsets
    log_cdf, ratio, curvature = probit_site(likeliest[:, None] + np.sqrt(b) * offsets)
    log_weights = beta * log_cdf - zeta**2 / 2
    peak = log_weights.max(axis=1)
    weights = np.exp(log_weights - peak[:, None])
    total = weights.sum(axis=1)
    deviation = ratio - (np.einsum("ij,ij->i", weights, ratio) / total)[:, None]
    terms = (log_cdf, ratio, deviation**2, curvature)
    means = [np.einsum("ij,ij->i", weights, term) / total for term in terms]
    return np.column_stack([peak + np.log(total * step / np.sqrt(2 * np.pi)), *means])


def _chemical_potential(share: float, weights: Floats, log_j: Floats) -> float:
    """Return the φ at which this share of the patterns is selected."""
    if share == 1:
        return np.inf
    if share > 0.5:
        # Count the patterns left out, which keeps its digits as they become few.
        return -_chemical_potential(1 - share, weights, -log_j)
    low, high = logit(share) - log_j.max() - 1, logit(share) - log_j.min() + 1
    return _root(lambda phi: weights @ expit(phi + log_j) - share, low, high)


def _normalised(
    beta: float, stiffness: float, spread: float, between: float, signal: float
) -> tuple[Overlaps, float]:
    """Return the overlaps that the conjugates imply, and the multiplier λ that gives unit norm."""
    pole = max(0.0, beta * spread)

    def overlaps(log_gap: float) -> Overlaps:
        V, K = 1 / (pole + np.exp(log_gap)), pole - beta * spread + np.exp(log_gap)
        return Overlaps(V, spread * V / K, between / K**2, signal / K)

    def excess_norm(log_gap: float) -> float:
        V, d, c, m = overlaps(log_gap)
        return V + d + c + m**2 - 1

    image = overlaps(_root(excess_norm, -50.0, 50.0))
    return image, 1 / image.V - stiffness


def _root(function: Callable[[float], float], low: float, high: float) -> float:
    if not np.sign(function(low)) * np.sign(function(high)) < 0:
        raise ConvergenceError("The order parameters left the range in which they have a meaning.")
    return brentq(function, low, high, xtol=1e-13, maxiter=500)
