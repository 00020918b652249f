"""Draws from the uniform law on a version space."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from skqbc._utils.checks import check_choice, check_count
from skqbc._utils.memory import require_memory
from skqbc._utils.random import RandomState, as_generator
from skqbc._utils.typing import Floats
from skqbc.samplers._chains import Walk, count_threads, draw, warn_stuck
from skqbc.samplers._cone import Cone, build_cone, check_constraints
from skqbc.samplers._geometry import surely_inside, unit

METHODS = ("auto", "billiard", "hmc", "metropolis")
METROPOLIS_STEPS = 1024  # as in the 1992 paper
MOVES_AFTER_A_LABEL = 3

_HMC_DIMENSION = 200
_HMC_LOPSIDEDNESS = 4.0
_NARROW = 1e-6  # below this width, rounding could put a draw outside
TOO_THIN = 1e-10
_STUCK_DISTANCE = 0.1  # in widths of the cone
_DRAWS_JUDGED = (8, 256)


def sample_version_space(
    constraints: ArrayLike,
    n_samples: int,
    *,
    method: str = "auto",
    n_steps: int | None = None,
    start: ArrayLike | None = None,
    n_jobs: int | None = None,
    random_state: RandomState = None,
) -> Floats:
    """Draw unit vectors uniformly from the cone ``constraints @ w > 0``.

    The draws come from Markov chains whose stationary law is exactly uniform.

    Parameters
    ----------
    constraints : array-like of shape (n_constraints, n_features)
        One row ``y * x`` for each example, with ``y`` either -1 or 1. Rows of zeros are ignored.
    n_samples : int
        The number of draws.
    method : {"auto", "billiard", "hmc", "metropolis"}, default="auto"
        ``"billiard"`` bounces in coordinates that make the cone round, and copes with any
        shape. ``"hmc"`` is reflective Hamiltonian Monte Carlo, which ``"auto"`` prefers on
        round cones of over 200 dimensions. ``"metropolis"`` is the random walk of [1]_.
    n_steps : int, default=None
        Moves of a chain for each draw. The default is one flight, or three from ``start``,
        or 1,024 Metropolis steps.
    start : array-like of shape (n_earlier, n_features), default=None
        Draws made before the latest constraints were added. Those that still fit are copied
        evenly, and each copy is moved by ``n_steps``. If none fits, chains start afresh.
    n_jobs : int, default=None
        Threads to run chains on; -1 uses every core. It does not change the draws.
    random_state : int, Generator or RandomState, default=None
        The seed.

    Returns
    -------
    draws : ndarray of shape (n_samples, n_features)
        Unit vectors in chain order, one chain after another.

    Raises
    ------
    EmptyVersionSpaceError
        If no vector fits every row. It names rows that conflict.

    Warns
    -----
    ConvergenceWarning
        If the chains hardly move, or the cone is too thin for double precision.

    References
    ----------
    .. [1] Seung, Opper and Sompolinsky, "Query by Committee", COLT 1992.

    Examples
    --------
    >>> from skqbc.samplers import sample_version_space
    >>> draws = sample_version_space([[1, 0], [0, 1]], 10_000, random_state=0)
    >>> bool((draws > 0).all())
    True
    >>> draws.mean(axis=0).round(1)  # 2 / pi
    array([0.6, 0.6])
    """
    rows = check_constraints(constraints)
    n_samples = check_count("n_samples", n_samples)
    method = check_choice("method", method, METHODS)
    earlier = None if start is None else _check_start(start, rows.shape[1])
    flights = 1 if start is None else MOVES_AFTER_A_LABEL
    n_steps = count_steps(n_steps, method, flights)
    rng, n_threads = as_generator(random_state), count_threads(n_jobs)
    return sample_cone(rows, n_samples, method, n_steps, rng, n_threads, earlier)[0]


def _check_start(start: ArrayLike, n_features: int) -> Floats:
    earlier = check_array(start, dtype=np.float64, ensure_min_samples=0, input_name="start")
    if earlier.shape[1] != n_features:
        raise ValueError(
            f"start has {earlier.shape[1]} columns, but constraints has {n_features}. "
            "Pass earlier draws from the same space."
        )
    return earlier


def count_steps(n_steps: object, method: str, flights: int) -> int:
    """Check ``n_steps``, or give its default."""
    if n_steps is None:
        return METROPOLIS_STEPS if method == "metropolis" else flights
    return check_count("n_steps", n_steps)


def sample_cone(
    constraints: Floats,
    n_samples: int,
    method: str,
    n_steps: int,
    rng: np.random.Generator,
    n_threads: int = 1,
    earlier: Floats | None = None,
    sites: Floats | None = None,
) -> tuple[Floats, Floats | None]:
    """Sample from checked arguments. Also return the ``sites`` that speed up the next call."""
    require_memory(
        2 * 8 * n_samples * constraints.shape[1], f"Holding {n_samples:,} draws", "Ask for fewer."
    )
    if not constraints.any():
        return unit(rng.standard_normal((n_samples, constraints.shape[1]))), None
    cone = build_cone(constraints, sites)
    survivors = None
    if earlier is not None:
        earlier = earlier if cone.span is None else earlier @ cone.span
        survivors = unit(earlier[(earlier @ cone.rows.T > 0).all(axis=1)])

    walk = _choose_walk(cone, method, rng)
    draws, origins = draw(walk, n_samples, n_steps, survivors, rng, n_threads)
    if cone.widths[-1] < TOO_THIN:
        warn_too_thin(cone)
    else:
        _check_movement(cone, draws, origins)

    centre = cone.centre
    if cone.span is not None:
        draws, centre = _add_free_directions(cone.span, draws, rng), cone.span @ centre
    if cone.widths[-1] < _NARROW:
        draws = _replace_strays(constraints[constraints.any(axis=1)], draws, centre)
    return draws, cone.sites


def warn_too_thin(cone: Cone) -> None:
    """Say that rounding errors are no longer small beside the cone."""
    warnings.warn(
        f"The version space is too thin for double precision (its width is {cone.widths[-1]:.0e}). "
        "Draws fit every label, but may not be uniform. Stop adding labels, or allow for noise.",
        ConvergenceWarning,
        stacklevel=2,
    )


def _choose_walk(cone: Cone, method: str, rng: np.random.Generator) -> Walk:
    # Imported here because they import numba, which is slow to load.
    from skqbc.samplers._billiard import Billiard
    from skqbc.samplers._metropolis import Metropolis

    if method == "metropolis":
        return Metropolis(cone, rng)
    if method == "auto" and cone.dimension > _HMC_DIMENSION:
        # HMC must cross the widest direction, and pays in bounces for all the narrower ones.
        widths = cone.widths[cone.sideways]
        if widths[0] * np.sqrt(np.mean(widths**-2.0)) < _HMC_LOPSIDEDNESS:
            method = "hmc"
    return Billiard(cone, rng, whiten=method != "hmc")


def _check_movement(cone: Cone, draws: Floats, origins: Floats) -> None:
    """Warn if, along some axis, the draws stayed far closer to their origins than it is wide."""
    fewest, most = _DRAWS_JUDGED
    if len(draws) < fewest or cone.dimension == 1:
        return
    judged = slice(None, None, -(-len(draws) // most))
    shifts = (draws[judged] - origins[judged]) @ cone.axes * np.sqrt(cone.dimension) / cone.widths
    distance = np.sqrt(np.mean(shifts**2, axis=0)[cone.sideways].min())
    if distance < _STUCK_DISTANCE:
        warn_stuck(f"in one direction it crossed {distance:.1g} of the version space's width")


def _add_free_directions(span: Floats, draws: Floats, rng: np.random.Generator) -> Floats:
    """Complete draws within ``span`` by the prior, in the directions that no row constrains."""
    radii = np.sqrt(rng.chisquare(span.shape[1], (len(draws), 1)))
    free = rng.standard_normal((len(draws), len(span)))
    return unit(free + (radii * draws - free @ span) @ span.T)


def _replace_strays(rows: Floats, draws: Floats, centre: Floats) -> Floats:
    """Replace each draw that rounding may have put outside by the last one inside."""
    blocks = np.array_split(draws, 1 + len(draws) * len(rows) // 2**22)
    inside = np.concatenate([surely_inside(rows, block) for block in blocks])
    latest = np.maximum.accumulate(np.where(inside, np.arange(1, len(draws) + 1), 0))
    return np.vstack([centre, draws])[latest]
