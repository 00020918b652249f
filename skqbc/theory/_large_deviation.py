"""How informative the subsets of a pool can be (Cui, Saglietti and Zdeborová, arXiv:1912.03927)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, fields
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skqbc._utils.progress import track
from skqbc._utils.typing import Bools, Floats
from skqbc.theory._branch import Branch, Point
from skqbc.theory._checks import check_budgets, check_finite, check_loads, check_single
from skqbc.theory._saddle import Overlaps, Subsets, Sweep, sweep
from skqbc.theory._state_evolution import state_evolution

# Where subsets still abound at this |β|, their volume is within complexity/|β| of the extreme.
_BETA_LIMIT = 100.0
_CURVE_POINTS = 41


@dataclass(frozen=True)
class LargeDeviation:
    """The subsets of a pool that have one size and one volume, for N → ∞ weights.

    Labels are noiseless, and all values are replica-symmetric estimates. Fields are numbers, or
    arrays with the shape of the arguments.

    Attributes
    ----------
    alpha, n : float or ndarray
        Patterns per weight in the pool, and in each subset.
    beta, phi : float or ndarray
        The weight exp(Nβ log_volume + Nφn) that makes these subsets the typical ones.
    log_volume : float or ndarray
        Log probability of a subset's labels, in nats per weight.
    complexity : float or ndarray
        Σ: there are exp(NΣ) such subsets. Below zero, a typical pool has none.
    free_entropy : float or ndarray
        Φ(β, φ) = Σ + β log_volume + φn.
    gibbs_error, bayes_error : float or ndarray
        Error of one student that fits a subset, and of the mean of such students.
    teacher_overlap, overlap, cross_overlap : float or ndarray
        The cosine between a student and the teacher (m), a student of the same subset (Q), and a
        student of another subset (q).
    instability : float or ndarray
        Replica symmetry is locally stable while this is below 1.
    stable : bool or ndarray
        Whether it is. Where it is not, the other fields are approximations.

    Examples
    --------
    >>> from skqbc import theory
    >>> subsets = theory.large_deviation(alpha=3, n=0.9, beta=-2)
    >>> print(f"{subsets.log_volume:.3f} {subsets.complexity:.3f} {subsets.stable}")
    -0.905 1.426 True
    """

    alpha: Floats
    n: Floats
    beta: Floats
    phi: Floats
    log_volume: Floats
    complexity: Floats
    free_entropy: Floats
    gibbs_error: Floats
    bayes_error: Floats
    teacher_overlap: Floats
    overlap: Floats
    cross_overlap: Floats
    instability: Floats
    stable: Bools


def large_deviation(alpha: ArrayLike, n: ArrayLike, beta: ArrayLike) -> LargeDeviation:
    """Describe the subsets of size ``n`` that dominate when each is weighted by volume^β.

    The arguments broadcast together. In a very large pool one β can have several solutions: this
    returns the first that is met on the way from β = 0, and `complexity_curve` shows them all.

    Parameters
    ----------
    alpha : float or array-like
        Patterns per weight in the pool.
    n : float or array-like
        Labels per weight, at most ``alpha``.
    beta : float or array-like
        0 gives random subsets, and negative values informative ones.

    Returns
    -------
    LargeDeviation

    Examples
    --------
    >>> from skqbc import theory
    >>> theory.large_deviation(3, 0.9, [-2, 0, 2]).bayes_error.round(3)
    array([0.199, 0.266, 0.291])
    """
    cases = np.broadcast(*check_budgets(alpha, n), check_finite("beta", beta))
    return _collect((_at_beta(*case) for case in cases), cases.shape)


def free_entropy(alpha: ArrayLike, beta: ArrayLike, phi: ArrayLike) -> LargeDeviation:
    """Solve for Φ(β, φ), the log of the sum of exp(Nβ log_volume + Nφn) over all subsets, over N.

    The arguments broadcast together. For negative β, small and large subsets can compete; the
    solution with the largest Φ is returned.

    Parameters
    ----------
    alpha : float or array-like
        Patterns per weight in the pool.
    beta : float or array-like
        Negative values favour informative subsets.
    phi : float or array-like
        Negative values favour small subsets.

    Returns
    -------
    LargeDeviation
        Its ``free_entropy`` is Φ, its ``n`` is ∂Φ/∂φ and its ``log_volume`` is ∂Φ/∂β.

    Examples
    --------
    >>> from skqbc import theory
    >>> subsets = theory.free_entropy(alpha=3, beta=2, phi=0.766)
    >>> print(f"{subsets.free_entropy:.3f} {subsets.n:.2f}")
    1.785 1.50
    """
    cases = np.broadcast(
        check_loads("alpha", alpha), check_finite("beta", beta), check_finite("phi", phi)
    )
    return _collect((_dominant(*case) for case in cases), cases.shape)


def minimal_volume(alpha: ArrayLike, n: ArrayLike) -> LargeDeviation:
    """Describe the subsets of size ``n`` with the least volume, which no strategy can beat.

    β is lowered until the subsets run out (``complexity`` is 0), or to −100. In the second case
    the true minimum is lower by at most ``complexity / 100``. Check ``stable``: these are
    replica-symmetric estimates, not proven bounds.

    Parameters
    ----------
    alpha : float or array-like
        Patterns per weight in the pool.
    n : float or array-like
        Labels per weight, at most ``alpha``.

    Returns
    -------
    LargeDeviation

    Examples
    --------
    >>> from skqbc import theory
    >>> best = theory.minimal_volume(3, 0.9)
    >>> print(f"{best.log_volume:.3f} {best.bayes_error:.3f} {best.stable}")
    -1.189 0.137 False
    """
    cases = np.broadcast(*check_budgets(alpha, n))
    return _collect((_extreme(alpha, n, -1) for alpha, n in cases), cases.shape)


def maximal_volume(alpha: ArrayLike, n: ArrayLike) -> LargeDeviation:
    """Describe the least informative subsets of size ``n``.

    This is `minimal_volume` with β raised instead, to at most 100.

    Parameters
    ----------
    alpha : float or array-like
        Patterns per weight in the pool.
    n : float or array-like
        Labels per weight, at most ``alpha``.

    Returns
    -------
    LargeDeviation

    Examples
    --------
    >>> from skqbc import theory
    >>> print(f"{theory.maximal_volume(3, 0.3).log_volume:.3f}")
    -0.099
    """
    cases = np.broadcast(*check_budgets(alpha, n))
    return _collect((_extreme(alpha, n, 1) for alpha, n in cases), cases.shape)


def complexity_curve(alpha: float, n: float, log_volume: ArrayLike | None = None) -> LargeDeviation:
    """Count the subsets of size ``n`` at each volume: the complexity Σ(n, v).

    Parameters
    ----------
    alpha : float
        Patterns per weight in the pool.
    n : float
        Labels per weight, above 0 and below ``alpha``.
    log_volume : float or array-like, optional
        Values between those of `minimal_volume` and `maximal_volume`. By default 41 of them, from
        one to the other, closer together at the ends, where the curve is steep.

    Returns
    -------
    LargeDeviation

    Examples
    --------
    >>> from skqbc import theory
    >>> theory.complexity_curve(3, 0.9, log_volume=[-1.0, -0.5]).complexity.round(2)
    array([1.2 , 1.82])
    """
    pools, budgets = check_budgets(alpha, n)
    alpha, n = check_single("alpha", pools), check_single("n", budgets)
    if n in (0, alpha):
        raise ValueError(
            f"There is only one subset with n = {n:g}, so no curve. Choose n between 0 and "
            "alpha, or describe that subset with large_deviation."
        )
    low, high = (float(_extreme(alpha, n, direction).log_volume) for direction in (-1, 1))
    if log_volume is None:
        share = (1 - np.cos(np.linspace(0, np.pi, _CURVE_POINTS))) / 2
        log_volume = np.interp(share, [0, 1], [low, high])
    volumes = check_finite("log_volume", log_volume)
    if (volumes < low - 1e-7).any() or (volumes > high + 1e-7).any():
        raise ValueError(
            f"log_volume must be between {low:.6f} and {high:.6f}, the smallest and largest "
            f"for alpha = {alpha:g} and n = {n:g}."
        )
    return _collect((_at_volume(alpha, n, float(volume)) for volume in volumes.flat), volumes.shape)


def volume_halving(n: ArrayLike, alpha: ArrayLike | None = None) -> Floats:
    """Return −n ln 2, the least mean log volume of a strategy that cannot see unasked labels.

    Parameters
    ----------
    n : float or array-like
        Labels per weight.
    alpha : float or array-like, optional
        Patterns per weight in the pool. If given, the line levels off at the whole pool's volume.

    Returns
    -------
    float or ndarray
        Nats per weight.

    Examples
    --------
    >>> from skqbc import theory
    >>> theory.volume_halving([1, 2, 3], alpha=3).round(3)
    array([-0.693, -1.356, -1.356])
    """
    if alpha is None:
        return -np.log(2) * check_loads("n", n)
    budgets = check_budgets(alpha, n)[1]
    return np.maximum(-np.log(2) * budgets, state_evolution(alpha).log_volume)


@lru_cache(maxsize=256)
def _branch(subsets: Subsets, direction: int) -> Branch:
    return Branch(subsets, direction)


def _at_beta(alpha: float, n: float, beta: float) -> LargeDeviation:
    if n in (0, alpha):
        return _only_subset(alpha, n, beta)
    branch = _branch(Subsets(alpha, n), -1 if beta < 0 else 1)
    return _describe(alpha, branch.first(lambda point: _excess_beta(point, beta)))


def _at_volume(alpha: float, n: float, log_volume: float) -> LargeDeviation:
    branch = _branch(Subsets(alpha, n), -1 if log_volume < state_evolution(n).log_volume else 1)
    return _describe(alpha, branch.first(lambda point: point.values.log_volume - log_volume))


def _extreme(alpha: float, n: float, direction: int) -> LargeDeviation:
    if n in (0, alpha):
        return _only_subset(alpha, n, 0.0)
    branch = _branch(Subsets(alpha, n), direction)
    past = next(p for p in branch if p.values.complexity < 0 or abs(p.beta) > _BETA_LIMIT)
    if past.values.complexity < 0:
        last = branch.first(lambda point: point.values.complexity)
        if abs(last.beta) < _BETA_LIMIT:
            return _describe(alpha, last)
    return _at_beta(alpha, n, direction * _BETA_LIMIT)


def _dominant(alpha: float, beta: float, phi: float) -> LargeDeviation:
    if alpha == 0:
        raise ValueError("alpha must be above 0: an empty pool has no subsets to weigh.")
    branch = _branch(Subsets(alpha, phi=phi), -1 if beta < 0 else 1)
    nearly_all = 0.8 * state_evolution(alpha).log_volume

    def condition(point: Point) -> float:
        return _excess_beta(point, beta)

    def solutions() -> Iterator[Point]:
        yield branch.first(condition)
        for before, after in pairwise(branch):
            if condition(before) * condition(after) < 0:
                yield branch.between(before, after, condition)
            # The curve folds back only on the way from small subsets to nearly all of the pool's
            # information.
            unfolded = beta >= 0 or after.values.log_volume < nearly_all
            if abs(after.beta) > abs(beta) and (unfolded or after.beta < -_BETA_LIMIT):
                return

    candidates = [_describe(alpha, point) for point in solutions()]
    return max(candidates, key=lambda candidate: float(candidate.free_entropy))


def _excess_beta(point: Point, beta: float) -> float:
    return np.arcsinh(point.beta) - np.arcsinh(beta)


def _only_subset(alpha: float, n: float, beta: float) -> LargeDeviation:
    """Describe the empty subset or the whole pool, where φ is infinite and β has no effect."""
    curve = state_evolution(n)
    q, log_volume = float(curve.overlap), float(curve.log_volume)
    overlaps = Overlaps(1 - q, 0.0, q * (1 - q), q)
    instability = sweep(Subsets(n, n), 0.0, overlaps).instability if n else 0.0
    values = Sweep(overlaps, 1.0, n, np.inf if n else -np.inf, log_volume, 0.0, instability)
    return _describe(alpha, Point(np.empty(0), beta, overlaps, values))


def _describe(alpha: float, point: Point) -> LargeDeviation:
    V, d, c, m = point.overlaps
    values = point.values
    size_term = values.phi * values.n if values.n else 0.0
    numbers: dict[str, Any] = {
        "alpha": alpha,
        "n": values.n,
        "beta": point.beta,
        "phi": values.phi,
        "log_volume": values.log_volume,
        "complexity": values.complexity,
        "free_entropy": values.complexity + point.beta * values.log_volume + size_term,
        "gibbs_error": np.arctan2(np.sqrt(V + d + c), m) / np.pi,
        "bayes_error": np.arctan2(np.sqrt(d + c), m) / np.pi if m else 0.5,
        "teacher_overlap": m,
        "overlap": d + c + m**2,
        "cross_overlap": c + m**2,
        "instability": values.instability,
        "stable": values.instability < 1,
    }
    return LargeDeviation(**numbers)


def _collect(results: Iterable[LargeDeviation], shape: tuple[int, ...]) -> LargeDeviation:
    """Turn records of numbers into one record of arrays, or of numbers if there is no axis."""
    rows = [astuple(row) for row in track(results, "Solving", total=int(np.prod(shape)))]
    table = np.array(rows, dtype=float).reshape(*shape, len(fields(LargeDeviation)))
    *numbers, stable = np.moveaxis(table, -1, 0)
    columns: list[Any] = [*numbers, stable.astype(bool) if shape else bool(stable)]
    return LargeDeviation(*columns)
