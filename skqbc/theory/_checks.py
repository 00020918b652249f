"""Checks of the solvers' arguments, and the error a solver raises when it fails."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.checks import check_count
from skqbc._utils.typing import Floats


class ConvergenceError(RuntimeError):
    """A solver found no solution that it could trust, and so returns none.

    Examples
    --------
    >>> from skqbc import theory
    >>> issubclass(theory.ConvergenceError, RuntimeError)
    True
    """


def check_finite(name: str, value: ArrayLike) -> Floats:
    """Return ``value`` as an array of finite floats, of any shape."""
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be a number or an array of numbers, got {value!r}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {array[~np.isfinite(array)].flat[0]}.")
    return array.astype(np.float64)


def check_loads(name: str, value: ArrayLike) -> Floats:
    """Return ``value`` as an array of finite floats, none negative."""
    array = check_finite(name, value)
    if (array < 0).any():
        raise ValueError(f"{name} cannot be negative, got {array.min():g}. Use 0 or more.")
    return array


def check_single(name: str, array: Floats) -> float:
    """Return the one number in a checked array."""
    if array.ndim:
        raise ValueError(f"{name} must be one number, got an array of shape {array.shape}.")
    return float(array)


def check_budgets(alpha: ArrayLike, n: ArrayLike) -> tuple[Floats, Floats]:
    """Return pool sizes and label budgets, broadcast together."""
    pools, budgets = np.broadcast_arrays(check_loads("alpha", alpha), check_loads("n", n))
    if (too_many := budgets > pools).any():
        raise ValueError(
            f"n = {budgets[too_many].flat[0]:g} is above alpha = {pools[too_many].flat[0]:g}: a "
            "subset cannot be larger than its pool. Lower n or raise alpha."
        )
    return pools, budgets


def check_noise(noise: float, flip_rate: float) -> tuple[float, float]:
    """Return the noise's standard deviation and the share of flipped labels."""
    noise = check_single("noise", check_loads("noise", noise))
    flip_rate = check_single("flip_rate", check_loads("flip_rate", flip_rate))
    if flip_rate >= 0.5:
        raise ValueError(
            f"flip_rate must be below 0.5, where labels tell nothing, got {flip_rate:g}."
        )
    return noise, flip_rate


def check_committee(n_members: int) -> int:
    """Return the number of members on each side of a tie."""
    if check_count("n_members", n_members, minimum=2) % 2:
        raise ValueError(
            f"n_members must be even, got {n_members}: a committee asks for a label when its "
            f"vote is tied. Use {n_members - 1} or {n_members + 1}."
        )
    return int(n_members) // 2
