"""The volume of a version space, from exact draws.

The prior is squeezed in stages towards a ray inside the cone. Draws from each stage give the
ratio of its volume to the next one's. The last stage puts so much of its mass inside the cone
that plain Gaussian draws measure it. A thin cone takes no more stages than a wide one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from skqbc._utils.checks import check_choice, check_count
from skqbc._utils.progress import track
from skqbc._utils.random import RandomState, as_generator
from skqbc._utils.typing import Floats
from skqbc.samplers._chains import count_threads
from skqbc.samplers._cone import build_cone, check_constraints
from skqbc.samplers._geometry import lengths, unit
from skqbc.samplers._sample import METHODS, TOO_THIN, count_steps, sample_cone, warn_too_thin

_N_BATCHES = 32  # batch means give a standard error that allows for correlated draws
_TRIAL_DRAWS = 200
_ENOUGH_INSIDE = 0.3
_LOG_WEIGHT_SPREAD = 0.7
_LARGEST_SQUEEZE = 30.0  # in one stage
_MOST_STAGES = 1000


class LogVolume(NamedTuple):
    """The logarithm of the share of the unit sphere that fits every label.

    Attributes
    ----------
    estimate : float
        In nats, for all the weights together.
    standard_error : float
        The estimate's Monte Carlo error.

    Examples
    --------
    >>> from skqbc.samplers import log_volume
    >>> estimate, standard_error = log_volume([[1.0, 2.0]])
    >>> round(estimate, 3), standard_error
    (-0.693, 0.0)
    """

    estimate: float
    standard_error: float


def log_volume(
    constraints: ArrayLike,
    *,
    n_samples: int = 4000,
    method: str = "auto",
    n_steps: int | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> LogVolume:
    """Estimate the log of the Gardner volume: the share of directions with ``constraints @ w > 0``.

    Parameters
    ----------
    constraints : array-like of shape (n_constraints, n_features)
        One row ``y * x`` for each example, with ``y`` either -1 or 1. Rows of zeros are ignored.
    n_samples : int, default=4000
        Draws at each stage, at least 64. Four times as many halve the standard error.
    method : {"auto", "billiard", "hmc", "metropolis"}, default="auto"
        The sampler, as in :func:`sample_version_space`.
    n_steps : int, default=None
        Moves of a chain for each draw, as in :func:`sample_version_space`.
    n_jobs : int, default=None
        Threads to run chains on. It does not change the result.
    random_state : int, Generator or RandomState, default=None
        The seed.

    Returns
    -------
    LogVolume
        The ``estimate`` and its ``standard_error``, in nats.

    Raises
    ------
    EmptyVersionSpaceError
        If no vector fits every row. It names rows that conflict.

    Examples
    --------
    >>> import numpy as np
    >>> from skqbc.samplers import log_volume
    >>> volume = log_volume(np.eye(10), random_state=0)
    >>> round(volume.estimate / np.log(2))  # each of ten labels halves the volume
    -10
    """
    rows = check_constraints(constraints)
    n_samples = check_count("n_samples", n_samples, minimum=2 * _N_BATCHES)
    method = check_choice("method", method, METHODS)
    n_steps = count_steps(n_steps, method, flights=1)
    rng, n_threads = as_generator(random_state), count_threads(n_jobs)
    if not rows.any():
        return LogVolume(0.0, 0.0)
    cone = build_cone(rows)
    if cone.widths[-1] < TOO_THIN:
        warn_too_thin(cone)

    # In coordinates z where the cone is round, a stage's energy is z'(prior + squeeze * across)z.
    # Each stage is sampled in coordinates x = z / scales, turned so that its energy is |x|².
    rows = unit(cone.rows @ cone.axes * cone.widths)
    ray = unit(cone.centre @ cone.axes / cone.widths)
    prior, across = np.diag(cone.widths**2), np.eye(cone.dimension) - np.outer(ray, ray)
    squeeze, to_round = 0.0, np.diag(1 / cone.widths)
    estimate = variance = 0.0
    for _ in track(range(_MOST_STAGES), "Measuring the volume"):
        stage = rows @ to_round
        if _land_inside(stage, _TRIAL_DRAWS, rng).mean() > _ENOUGH_INSIDE:
            break
        draws = sample_cone(stage, n_samples, method, n_steps, rng, n_threads)[0]
        offsets = lengths(draws @ to_round.T @ across) ** 2
        step = _next_squeeze(offsets, cone.dimension, _LARGEST_SQUEEZE * (1 + squeeze))
        log_ratio, ratio_variance = _log_mean_exp(_log_weights(offsets, step, cone.dimension))
        estimate, variance, squeeze = (
            estimate - log_ratio,
            variance + ratio_variance,
            squeeze + step,
        )
        stiffness, turn = np.linalg.eigh(prior + squeeze * across)
        to_round = turn / np.sqrt(stiffness)
    else:
        raise RuntimeError("The volume could not be measured, because the sampler is stuck.")

    if squeeze:
        estimate += np.log(cone.widths).sum() - np.log(stiffness).sum() / 2
    share = _land_inside(stage, 2 * n_samples, rng).mean()
    variance += (1 - share) / (share * 2 * n_samples)
    return LogVolume(float(estimate + np.log(share / 2)), float(np.sqrt(variance)))


def _land_inside(rows: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
    """Tell, for each of some Gaussian draws, whether it or its mirror image is in the cone."""
    draws = rng.standard_normal((n_draws, rows.shape[1]))
    blocks = np.array_split(draws, min(n_draws, 1 + n_draws * len(rows) // 2**20))
    margins = (block @ rows.T for block in blocks)
    return np.concatenate([(m.min(axis=1) > 0) | (m.max(axis=1) < 0) for m in margins])


def _log_weights(offsets: Floats, step: float, dimension: int) -> Floats:
    """Return the next stage's density over this one's, with the radius integrated out."""
    return -dimension / 2 * np.log1p(step * offsets)


def _next_squeeze(offsets: Floats, dimension: int, largest: float) -> float:
    """Return the longest step that keeps the weights of the draws comparable."""

    def excess(step: float) -> float:
        return float(_log_weights(offsets, step, dimension).std()) - _LOG_WEIGHT_SPREAD

    return largest if excess(largest) < 0 else brentq(excess, 0.0, largest, xtol=1e-300, rtol=0.01)


def _log_mean_exp(log_weights: Floats) -> tuple[float, float]:
    """Return the log of the mean weight, and its variance."""
    weights = np.exp(log_weights - log_weights.max())
    batches = np.array([batch.mean() for batch in np.array_split(weights, _N_BATCHES)])
    variance = batches.var(ddof=1) / _N_BATCHES / weights.mean() ** 2
    return float(np.log(weights.mean()) + log_weights.max()), float(variance)
