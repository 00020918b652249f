"""A statistical check of any sampler against rejection sampling."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import ortho_group

from skqbc._utils.checks import check_count
from skqbc._utils.random import RandomState, as_generator
from skqbc._utils.typing import Floats
from skqbc.samplers._geometry import lengths, unit
from skqbc.testing._laws import Measures, describe, find_difference, rejection_sample

Sampler: TypeAlias = Callable[[Floats, int, np.random.Generator], ArrayLike]

_ROUNDING = 1e-6  # allows for single precision
_BURN_IN_SHARE = 10  # one draw in this many, from the start, is not judged
_REFERENCE_FACTOR = 4


def check_sampler(
    sampler: Sampler, *, n_samples: int = 10_000, random_state: RandomState = 0
) -> None:
    """Check that a sampler draws unit vectors uniformly from version spaces.

    Its draws on seven cones of 2 to 12 dimensions are compared with rejection sampling. They may
    be correlated, and need no burn-in. Every cone fills at least 4% of the sphere, so plain and
    slow samplers can be checked too; :func:`version_spaces` gives harder cones.

    Parameters
    ----------
    sampler : callable
        ``sampler(constraints, n_samples, generator)`` returns unit vectors ``w`` with
        ``constraints @ w > 0``, of shape (n_samples, n_features), in chain order.
    n_samples : int, default=10_000
        Draws first asked for on each cone, at least 1,000. Up to 64 times as many are asked
        for when they are strongly correlated, or to confirm a fault.
    random_state : int, Generator or RandomState, default=0
        The seed of the check and of the generator that ``sampler`` is given.

    Raises
    ------
    AssertionError
        Naming the cone and what is wrong with the draws.

    Examples
    --------
    >>> from skqbc.samplers import sample_version_space
    >>> from skqbc.testing import check_sampler
    >>> def timid(constraints, n_samples, rng):
    ...     draws = sample_version_space(constraints, n_samples, random_state=rng)
    ...     draws = 0.8 * draws + 0.2 * draws.mean(axis=0)
    ...     return draws / (draws**2).sum(axis=1, keepdims=True) ** 0.5
    >>> check_sampler(timid)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: On a wide wedge the draws are not uniform: ... standard errors.
    """
    if not callable(sampler):
        raise ValueError(f"sampler must be a function of three arguments, got {sampler!r}.")
    n_samples = check_count("n_samples", n_samples, minimum=1000)
    rng = as_generator(random_state)
    for name, constraints in _cones().items():
        _check_on_cone(sampler, name, constraints, n_samples, rng)


def require(condition: object, failure: str) -> None:
    """Assert, even under ``python -O``."""
    if not condition:
        raise AssertionError(failure)


def _check_on_cone(
    sampler: Sampler, name: str, constraints: Floats, n_samples: int, rng: np.random.Generator
) -> None:
    centre = unit(rejection_sample(constraints, 2000, rng).mean(axis=0))

    def sample(n_draws: int) -> Measures:
        generator = np.random.default_rng(rng.integers(2**63))
        draws = np.asarray(sampler(constraints.copy(), n_draws, generator), dtype=float)
        shape = (n_draws, constraints.shape[1])
        require(draws.shape == shape, f"On {name} the draws have shape {draws.shape}, not {shape}.")
        require(np.isfinite(draws).all(), f"On {name} some draws are not finite.")
        require(
            np.abs(lengths(draws) - 1).max() < _ROUNDING,
            f"On {name} the draws do not have unit length.",
        )
        n_outside = np.count_nonzero((unit(constraints) @ draws.T).min(axis=0) < -_ROUNDING)
        require(not n_outside, f"On {name}, {n_outside:,} of {n_draws:,} draws break a constraint.")
        return describe(constraints, draws[n_draws // _BURN_IN_SHARE :], centre)

    def reference(n_draws: int) -> Measures:
        n_draws = min(_REFERENCE_FACTOR * n_draws, 2 * _REFERENCE_FACTOR * n_samples)
        return describe(constraints, rejection_sample(constraints, n_draws, rng), centre)

    difference = find_difference(sample, reference, n_samples)
    require(not difference, f"On {name} the draws are not uniform: {difference}.")


def _cones() -> dict[str, Floats]:
    rng = np.random.default_rng(0)

    def wedge(first: float, last: float) -> Floats:
        return np.array([[-np.sin(first), np.cos(first)], [np.sin(last), -np.cos(last)]])

    tilted = rng.standard_normal((12, 4)) + np.array([2.0, 0.5, 0.0, -0.5])
    slab = np.array([[0.15, 1.0, 0.0], [0.15, -1.0, 0.0], [1.0, 0.0, 0.3]])
    return {
        "a wide wedge": wedge(0.3, 2.8),
        "a narrow wedge": wedge(0.6, 1.0),
        "a half-space": np.array([[1.0, -2.0, 0.5]]),
        "a rotated orthant": ortho_group.rvs(4, random_state=rng),
        "a lopsided cone": slab @ ortho_group.rvs(3, random_state=rng),
        "a cone with scaled and repeated rows": np.vstack([tilted, 5 * tilted[:3], tilted[:1] / 4]),
        "a cone with fewer rows than dimensions": rng.standard_normal((3, 12)),
    }
