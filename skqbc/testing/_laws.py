"""Whether two streams of possibly correlated draws have the same law.

A difference must show twice, the second time in fresh and larger samples. One test of many
statistics can then be both sensitive and very rarely wrong.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from skqbc._utils.typing import Floats
from skqbc.samplers._geometry import unit

# Named quantities, each with one value for every draw.
Measures: TypeAlias = dict[str, Floats]

_N_BATCHES = 32
_SUSPECT, _PROVEN = 3.5, 5.0  # standard errors
_GROWTH, _MOST_GROWTH = 4, 64
_WANTED_SHARE = 0.1  # of the first sample's size, in effective draws
_FEWEST_EFFECTIVE = 100
_TAIL = 0.02
_MOST_NAMED = 6
# What is said when a statistic of the ranks is too low, and when it is too high.
_FINDINGS = (
    ("is too small", "is too large"),
    ("varies too little", "varies too much"),
    ("is too rarely among its smallest values", "is too often among its smallest values"),
)


class Comparison(NamedTuple):
    z_scores: Floats  # (measures, statistics)
    n_effective: float


def describe(constraints: Floats, draws: Floats, centre: Floats) -> Measures:
    """Measure unit vectors in the ways that faulty samplers tend to get wrong."""
    margins = draws @ unit(constraints).T
    return {
        "the angle to the centre": -draws @ centre,
        "the distance to the nearest wall": margins.min(axis=1),
        "the alignment with the axes": np.sum(draws**4, axis=1),
        **{f"the margin of row {i}": m for i, m in enumerate(margins.T[:_MOST_NAMED])},
        **{f"coordinate {j}": coordinate for j, coordinate in enumerate(draws.T)},
    }


def rejection_sample(constraints: Floats, n_samples: int, rng: np.random.Generator) -> Floats:
    """Return independent, exactly uniform draws from a cone that is not small."""
    kept: list[Floats] = []
    while sum(map(len, kept)) < n_samples:
        draws = rng.standard_normal((20_000, constraints.shape[1]))
        margins = constraints @ draws.T
        kept += [draws[margins.min(axis=0) > 0], -draws[margins.max(axis=0) < 0]]
    return unit(rng.permutation(np.vstack(kept))[:n_samples])


def find_difference(
    sample: Callable[[int], Measures], reference: Callable[[int], Measures], n_draws: int
) -> str | None:
    """Say how the law of ``sample(n)`` differs from that of ``reference(n)``, if it does."""
    size, suspects = n_draws, None
    while True:
        measures = sample(size)
        z_scores, n_effective = _compare(measures, reference(min(size, _GROWTH * n_draws)))
        if suspects is not None and (proof := suspects * z_scores).max() > _PROVEN:
            measure, statistic = np.unravel_index(proof.argmax(), proof.shape)
            finding = _FINDINGS[statistic][int(z_scores[measure, statistic] > 0)]
            return f"{list(measures)[measure]} {finding}, by {proof.max():.0f} standard errors"

        judged = n_effective >= _FEWEST_EFFECTIVE
        can_grow = size < _MOST_GROWTH * n_draws
        if not judged and not can_grow:
            return f"{size:,} draws mix too slowly, being worth {n_effective:.0f} independent ones"
        if can_grow and n_effective < _WANTED_SHARE * n_draws:
            size *= _GROWTH
        elif suspects is None and np.abs(z_scores).max() > _SUSPECT:
            suspects = np.sign(z_scores) * (np.abs(z_scores) > _SUSPECT)
            size *= _GROWTH if can_grow else 1
        else:
            return None


def _compare(sample: Measures, reference: Measures) -> Comparison:
    z_scores, n_effective = [], np.inf
    for name, values in reference.items():
        ordered = np.sort(values)
        ours, theirs = _statistics(sample[name], ordered), _statistics(values, ordered)
        variances = np.maximum(theirs.var(axis=1), 1e-12)
        # A rare event may not occur at all, so all three share the longest correlation time.
        counts = [s.shape[1] / _correlation_time(s, variances) for s in (ours, theirs)]
        errors = np.sqrt(variances * (1 / counts[0] + 1 / counts[1]))
        z_scores.append((ours.mean(axis=1) - theirs.mean(axis=1)) / errors)
        n_effective = min(n_effective, *counts)
    return Comparison(np.array(z_scores), n_effective)


def _statistics(values: Floats, ordered_reference: Floats) -> Floats:
    """Return three rows, whose means tell location, spread and the lower tail."""
    ranks = np.searchsorted(ordered_reference, values) / len(ordered_reference)
    return np.array([ranks, np.abs(ranks - 0.5), ranks < _TAIL])


def _correlation_time(statistics: Floats, variances: Floats) -> float:
    """Return how many draws are worth one independent draw, from the means of long batches."""
    length = statistics.shape[1] // _N_BATCHES
    batches = statistics[:, : length * _N_BATCHES].reshape(len(statistics), _N_BATCHES, length)
    return max(1.0, float((length * batches.mean(axis=2).var(axis=1, ddof=1) / variances).max()))
