"""The volume of a version space, from exact draws.

The prior is squeezed in stages towards a ray inside the cone. Draws from two neighbouring
stages give the ratio of their masses. The last stage puts so much of its mass inside the cone
that plain Gaussian draws measure it. A thin cone takes no more stages than a wide one.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit

from skqbc._utils.checks import check_choice, check_count
from skqbc._utils.progress import track
from skqbc._utils.random import RandomState, as_generator
from skqbc._utils.typing import Floats
from skqbc.samplers._chains import count_threads
from skqbc.samplers._cone import Cone, build_cone, check_constraints
from skqbc.samplers._geometry import lengths, unit
from skqbc.samplers._sample import METHODS, TOO_THIN, count_steps, sample_cone, warn_too_thin

_N_BATCHES = 32  # batch means give a standard error that allows for correlated draws
_FEWEST_SAMPLES = 200
_TRIAL_DRAWS = 200
_ENOUGH_INSIDE = 0.3
_LOG_WEIGHT_SPREAD = 1.2
_LARGEST_STEP = 30.0  # the factor by which one stage may raise the squeeze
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
        Draws at each stage, at least 200. Four times as many halve the standard error.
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
    n_samples = check_count("n_samples", n_samples, minimum=_FEWEST_SAMPLES)
    method = check_choice("method", method, METHODS)
    n_steps = count_steps(n_steps, method, flights=1)
    rng, n_threads = as_generator(random_state), count_threads(n_jobs)
    if not rows.any():
        return LogVolume(0.0, 0.0)
    cone = build_cone(rows)
    if cone.widths[-1] < TOO_THIN:
        warn_too_thin(cone)

    if cone.dimension == 1:
        return LogVolume(float(-np.log(2)), 0.0)

    def sample(stage_rows: Floats) -> Floats:
        return sample_cone(stage_rows, n_samples, method, n_steps, rng, n_threads)[0]

    stages, log_last_mass, variance = _run_stages(cone, sample, 2 * n_samples, rng)
    estimate, influences = log_last_mass, [np.zeros(len(stage.offsets)) for stage in stages]
    for k, (wide, narrow) in enumerate(pairwise(stages)):
        log_ratio, from_wide, from_narrow = _bridge(wide, narrow, cone.dimension)
        estimate -= log_ratio
        influences[k] += from_wide
        influences[k + 1] -= from_narrow
    for influence in influences:
        batch_means = [batch.mean() for batch in np.array_split(influence, _N_BATCHES)]
        variance += float(np.var(batch_means, ddof=1)) / _N_BATCHES
    return LogVolume(estimate, float(np.sqrt(variance)))


class _Stage(NamedTuple):
    """Draws under the energy prior(z) + squeeze * across(z), each as its across / prior."""

    squeeze: float
    offsets: Floats

    def log_density(self, squeeze: float, dimension: int) -> Floats:
        """Return another stage's density of these directions, over the prior's."""
        return -dimension / 2 * np.log1p(squeeze * self.offsets)


def _run_stages(
    cone: Cone, sample: Callable[[Floats], Floats], n_last: int, rng: np.random.Generator
) -> tuple[list[_Stage], float, float]:
    """Return the stages, the log of the last one's mass in the cone, and that log's variance."""
    # The cone is round in z. Each stage is sampled in coordinates that make its energy |x|².
    rows = unit(cone.rows @ cone.axes * cone.widths)
    ray = unit(cone.centre @ cone.axes / cone.widths)
    across = np.eye(cone.dimension) - np.outer(ray, ray)
    squeeze, stiffness, to_z = 0.0, cone.widths**2, np.diag(1 / cone.widths)

    def stage_of(draws: Floats) -> _Stage:
        z = draws @ to_z.T
        return _Stage(squeeze, (lengths(z @ across) / lengths(z * cone.widths)) ** 2)

    stages: list[_Stage] = []
    for _ in track(range(_MOST_STAGES), "Measuring the volume"):
        if len(_land_inside(rows @ to_z, _TRIAL_DRAWS, rng)) > _ENOUGH_INSIDE * _TRIAL_DRAWS:
            break
        stages.append(stage_of(sample(rows @ to_z)))
        squeeze = _next_squeeze(stages[-1], cone.dimension)
        stiffness, turn = np.linalg.eigh(np.diag(cone.widths**2) + squeeze * across)
        to_z = turn / np.sqrt(stiffness)
    else:
        raise RuntimeError("The volume could not be measured, because the sampler is stuck.")

    last = stage_of(_land_inside(rows @ to_z, n_last, rng))
    share = len(last.offsets) / n_last
    log_mass = np.log(share / 2) + np.log(cone.widths / np.sqrt(stiffness)).sum()
    return [*stages, last], float(log_mass), (1 - share) / len(last.offsets)


def _land_inside(rows: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
    """Make Gaussian draws, and return those that lie in the cone or in its mirror image."""
    kept = []
    for draws in np.array_split(
        rng.standard_normal((n_draws, rows.shape[1])), 1 + n_draws * len(rows) // 2**20
    ):
        margins = draws @ rows.T
        kept.append(draws[(margins.min(axis=1) > 0) | (margins.max(axis=1) < 0)])
    return np.vstack(kept)


def _next_squeeze(stage: _Stage, dimension: int) -> float:
    """Return the strongest squeeze whose draws will still overlap this stage's."""
    present = stage.log_density(stage.squeeze, dimension)

    def excess(squeeze: float) -> float:
        return float(np.std(stage.log_density(squeeze, dimension) - present)) - _LOG_WEIGHT_SPREAD

    most = _LARGEST_STEP * (1 + stage.squeeze)
    return most if excess(most) < 0 else brentq(excess, stage.squeeze, most, xtol=1e-300, rtol=1e-4)


def _bridge(wide: _Stage, narrow: _Stage, dimension: int) -> tuple[float, Floats, Floats]:
    """Return Bennett's estimate of ln(narrow's mass / wide's), and each draw's influence on it.

    Plain importance weights would have infinite variance in the last stages.
    """
    at_wide, at_narrow = (
        stage.log_density(narrow.squeeze, dimension) - stage.log_density(wide.squeeze, dimension)
        for stage in (wide, narrow)
    )

    def imbalance(log_ratio: float) -> float:
        return float(expit(at_wide - log_ratio).mean() - expit(log_ratio - at_narrow).mean())

    both = np.concatenate([at_wide, at_narrow])
    log_ratio = brentq(imbalance, both.min() - 1, both.max() + 1)
    forward, backward = expit(at_wide - log_ratio), expit(log_ratio - at_narrow)
    return log_ratio, forward / forward.mean(), backward / backward.mean()
