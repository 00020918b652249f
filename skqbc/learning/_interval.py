"""An exact confidence interval for the errors in a finite pool, shortened by a prior guess.

Of ``size`` rows, an unknown number E are errors, and a uniform sample of ``n`` holds k of them,
so k is hypergeometric. For each E we accept a range of k that has at least the stated
probability; the interval spans the E that accept the k observed. Any such ranges give the stated
coverage. We take the range that is least likely under the prior, which makes the interval short
when the prior is right (Pratt, 1963), and cannot harm its coverage when the prior is wrong.

Whole counts make coarse ranges, which overshoot the stated probability. So a fair coin splits each
count into a lower and an upper half, and the ranges are made of these *outcomes*. Coverage stays
exact. A sample with no error, or nothing else, is never split.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.special import expit, logit
from scipy.stats import binom
from scipy.stats import t as student

from skqbc._utils.typing import Floats, Ints

# The prior on the log-odds of an error is Student's t around the guess. Its heavy tails let the
# sample overrule a model that is confidently wrong. The scale is how far real guesses stray.
_PRIOR_SCALE = 0.65
_PRIOR_DEGREES = 4
_SMALLEST_GUESS = 0.002
_LOG_ODDS = np.linspace(-12, 12, 961)
_MAX_CELLS = 4000


def prior_interval(guess: float, confidence: float) -> tuple[float, float]:
    """Return the central interval of the prior, for use when there is no sample."""
    reach = _PRIOR_SCALE * student.ppf((1 + confidence) / 2, _PRIOR_DEGREES)
    centre = _centre(guess)
    return min(float(expit(centre - reach)), guess), max(float(expit(centre + reach)), guess)


def posterior_rate(k: int, n: int, guess: float) -> float:
    """Return the posterior mean of the error rate after ``k`` errors in ``n`` rows."""
    rates = expit(_LOG_ODDS)
    weights = _prior(guess) * binom.pmf(k, n, rates)
    return float(weights @ rates / weights.sum())


@lru_cache(maxsize=64)
def error_bounds(n: int, size: int, guess: float, confidence: float) -> tuple[Ints, Ints]:
    """Return the least and the greatest E in the interval, each indexed by ``[coin, k]``."""
    k = np.arange(n + 1)
    first, last = _cells(size)
    predictive = _split(binom.pmf(k[:, None], n, expit(_LOG_ODDS)) @ _prior(guess))
    starts, ends = _cheapest_ranges(_range_ends(n, size, first, last, confidence), predictive)
    outcomes = np.clip([2 * k - 1, 2 * k], 0, 2 * n - 1)
    least = first[np.searchsorted(ends, outcomes).clip(max=len(first) - 1)]
    greatest = last[(np.searchsorted(starts, outcomes, side="right") - 1).clip(min=0)]
    # At low confidence the ranges could leave out the sample's own rate.
    return np.minimum(least, k * size // n), np.maximum(greatest, -(-k * size // n))


def _cells(size: int) -> tuple[Ints, Ints]:
    """Split the values of E into runs that are equally hard to tell apart."""
    if size <= _MAX_CELLS:
        return np.arange(size + 1), np.arange(size + 1)
    shares = np.sin(np.linspace(0, np.pi / 2, _MAX_CELLS)) ** 2
    edges = np.unique(np.rint(shares * (size + 1)).astype(int))
    return edges[:-1], edges[1:] - 1


def _range_ends(
    n: int, size: int, first: Ints, last: Ints, confidence: float
) -> Iterator[tuple[int, Ints]]:
    """Yield each cell's width, and where a range must end if it starts at outcome 0, 1, ..."""
    for fewest, most in zip(first.tolist(), last.tolist(), strict=True):
        # k grows with E, so these two tails bound those of every E in the cell.
        up_to = _outcome_cdf(n, size, most)
        below = up_to if fewest == most else _outcome_cdf(n, size, fewest)
        ends = up_to.searchsorted(np.append(0.0, below[:-1]) + confidence)
        yield most - fewest + 1, ends[ends < len(up_to)]


def _cheapest_ranges(cells: Iterator[tuple[int, Ints]], predictive: Floats) -> tuple[Ints, Ints]:
    """Choose ranges that never move down as E grows, by dynamic programming over their starts.

    Their total probability under ``predictive`` is the interval's expected length.
    """
    mass_below = np.append(0.0, np.cumsum(predictive))
    cost, ends, trail = np.zeros(1), np.zeros(1, dtype=np.intp), []
    for width, needed in cells:
        starts = np.arange(len(needed))
        is_best = cost == np.minimum.accumulate(cost)
        best_so_far = np.maximum.accumulate(np.arange(len(cost)) * is_best)
        origin = best_so_far[np.minimum(starts, len(cost) - 1)]
        ends = np.maximum(needed, ends[origin])
        cost = cost[origin] + width * (mass_below[ends + 1] - mass_below[starts])
        trail.append((origin, ends))
    start, chosen = int(cost.argmin()), []
    for origin, ends in reversed(trail):
        chosen.append((start, ends[start]))
        start = origin[start]
    ranges = np.array(chosen[::-1])
    return ranges[:, 0], ranges[:, 1]


def _outcome_cdf(n: int, size: int, errors: int) -> Floats:
    # By the ratio of neighbouring terms, since scipy's hypergeom is slow on large pools.
    fewest, most = max(0, n - size + errors), min(n, errors)
    k = np.arange(fewest, most, dtype=float)
    ratios = (errors - k) * (n - k) / ((k + 1) * (size - errors - n + k + 1))
    log_weights = np.append(0.0, np.log(ratios).cumsum())
    weights = np.zeros(n + 1)
    weights[fewest : most + 1] = np.exp(log_weights - log_weights.max())
    cumulative = _split(weights).cumsum()
    return cumulative / cumulative[-1]


def _split(by_count: Floats) -> Floats:
    """Turn the probabilities of counts into those of outcomes."""
    halves = np.repeat(by_count / 2, 2)[1:-1]
    halves[0], halves[-1] = by_count[0], by_count[-1]
    return halves


def _prior(guess: float) -> Floats:
    density = student.pdf((_LOG_ODDS - _centre(guess)) / _PRIOR_SCALE, _PRIOR_DEGREES)
    return density / density.sum()


def _centre(guess: float) -> float:
    return float(logit(np.clip(guess, _SMALLEST_GUESS, 1 - _SMALLEST_GUESS)))
