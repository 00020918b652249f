"""The high-low game of Seung, Opper and Sompolinsky (1992): find a threshold on [0, 1].

The version space is an interval. A student drawn from it has a third of its length as mean error,
and its midpoint a quarter.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, polygamma

from skqbc._utils.checks import check_choice, check_count
from skqbc._utils.random import RandomState, as_generator
from skqbc._utils.typing import Floats
from skqbc.theory._checks import check_committee, check_loads

_RULES = ("random", "bisection", "committee", "fresh_committee")


@dataclass(frozen=True)
class HighLowCurve:
    """What is known about the threshold after each number of queries.

    From `high_low`, fields are exact means over games. From `simulate_high_low`, all but the first
    have one row per game. The mean error is dominated by unlucky games, so a typical game's is
    nearer to ``exp(log_volume) / 3``.

    Attributes
    ----------
    n_queries : ndarray
        Labels seen.
    gibbs_error : ndarray
        Error of a threshold drawn from the interval that fits them.
    bayes_error : ndarray
        Error of that interval's midpoint.
    log_volume : ndarray
        Log of that interval's length.
    information_gain : ndarray
        Nats by which the next query lowers ``log_volume``.

    Examples
    --------
    >>> from skqbc import theory
    >>> theory.high_low([0, 1, 2], "bisection").bayes_error
    array([0.25  , 0.125 , 0.0625])
    """

    n_queries: Floats
    gibbs_error: Floats
    bayes_error: Floats
    log_volume: Floats
    information_gain: Floats


def high_low(n_queries: ArrayLike, rule: str = "random", n_members: int = 2) -> HighLowCurve:
    """Solve the high-low game in closed form.

    Parameters
    ----------
    n_queries : int or array-like of int
        Numbers of labels.
    rule : {"random", "bisection", "committee", "fresh_committee"}, default="random"
        Ask anywhere; at the interval's midpoint; or where a committee's vote is tied. The paper's
        ``"committee"`` is kept until it ties, and a ``"fresh_committee"`` is drawn anew for each
        candidate input.
    n_members : int, default=2
        The committee's size, an even number.

    Returns
    -------
    HighLowCurve
        Means over games, each with the shape of ``n_queries``.

    Examples
    --------
    >>> from skqbc import theory
    >>> print(f"{theory.high_low(10, 'committee', n_members=2).information_gain:.4f}")
    0.5700
    """
    counts = check_loads("n_queries", n_queries)
    if (counts % 1).any():
        raise ValueError(f"n_queries must hold whole numbers, got {n_queries!r}.")
    check_choice("rule", rule, _RULES)
    k = check_committee(n_members)
    if rule == "random":
        volume, log_volume = 2 / (counts + 2), digamma(2) - digamma(counts + 2)
        return HighLowCurve(counts[()], volume / 3, volume / 4, log_volume, volume / 2)
    ratio, gain = _per_query(rule, k)
    gains = np.full(counts.shape, gain)[()]
    return HighLowCurve(counts[()], ratio**counts / 3, ratio**counts / 4, -gain * counts, gains)


def _per_query(rule: str, k: int) -> tuple[float, float]:
    """Return the means of χ and −ln χ, where χ is the share of the interval that a query keeps."""
    if rule == "bisection":
        return 0.5, np.log(2)
    if rule == "fresh_committee":
        return (k + 2) / (2 * k + 3), digamma(2 * k + 3) - digamma(k + 2)
    # ⟨χ⟩ = 2⟨x²⟩ for a query x uniform between the k-th and (k+1)-th of 2k uniform draws.
    ratio = 2 * (3 * k**2 + 6 * k + 2) / (3 * (2 * k + 1) * (2 * k + 2))
    harmonic = 1 / k + 1 / (k + 1)
    return ratio, digamma(2 * k + 2) - digamma(k + 2) - polygamma(1, k + 2) / harmonic + 0.5


def simulate_high_low(
    n_queries: int,
    rule: str = "random",
    n_members: int = 2,
    *,
    n_runs: int = 1000,
    random_state: RandomState = None,
) -> HighLowCurve:
    """Play the high-low game against random thresholds.

    Parameters
    ----------
    n_queries : int
        Labels per game.
    rule : {"random", "bisection", "committee", "fresh_committee"}, default="random"
        As in `high_low`.
    n_members : int, default=2
        The committee's size, an even number.
    n_runs : int, default=1000
        Number of games.
    random_state : int, Generator, RandomState or None, default=None
        Seed of the thresholds and the queries.

    Returns
    -------
    HighLowCurve
        One row per game, and one column for each count of labels from 0 to ``n_queries``.

    Examples
    --------
    >>> from skqbc import theory
    >>> games = theory.simulate_high_low(20, "committee", random_state=0)
    >>> print(f"{games.information_gain.mean():.2f}")
    0.57
    """
    n_queries = check_count("n_queries", n_queries, minimum=0)
    check_choice("rule", rule, _RULES)
    k, n_runs = check_committee(n_members), check_count("n_runs", n_runs)
    generator = as_generator(random_state)

    # Positions are relative to the present interval, so that no length underflows.
    log_volume = np.zeros((n_queries + 2, n_runs))
    gibbs_error, bayes_error = np.zeros((2, n_queries + 1, n_runs))
    for count in range(n_queries + 1):
        # Given its labels, a random threshold is uniform on the interval. Drawing it afresh is
        # the same game, and does not run out of digits after 53 halvings.
        teacher, student = generator.random((2, n_runs))
        volume = np.exp(log_volume[count])
        gibbs_error[count] = volume * np.abs(student - teacher)
        bayes_error[count] = volume * np.abs(0.5 - teacher)
        query = _draw_queries(rule, k, volume, generator)
        log_volume[count + 1] = log_volume[count] + np.log(
            np.where(teacher < query, query, 1 - query)
        )
    gain = -np.diff(log_volume, axis=0)
    counts = np.arange(n_queries + 1.0)
    return HighLowCurve(counts, gibbs_error.T, bayes_error.T, log_volume[:-1].T, gain.T)


def _draw_queries(rule: str, k: int, volume: Floats, generator: np.random.Generator) -> Floats:
    """Return where each game's query falls in its interval. A query that misses it counts as 1."""
    if rule == "random":
        return np.minimum(generator.random(volume.size) / volume, 1)
    if rule == "bisection":
        return np.full(volume.size, 0.5)
    if rule == "fresh_committee":
        # The chance of a tie at x is proportional to x^k (1 − x)^k.
        return generator.beta(k + 1, k + 1, volume.size)
    # The two middle members of 2k: the k-th smallest, and the least of the k above it.
    lower = generator.beta(k, k + 1, volume.size)
    upper = lower + (1 - lower) * generator.beta(1, k, volume.size)
    return generator.uniform(lower, upper)
