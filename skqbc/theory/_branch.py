"""Follow the saddle point from typical subsets (β = 0) towards extreme ones.

Steps are taken along the solution curve itself (pseudo-arclength continuation) and not in β,
because in large pools the curve is nearly vertical in β, and can fold back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval
from scipy.special import expit

from skqbc._utils.typing import Floats
from skqbc.theory._checks import ConvergenceError
from skqbc.theory._saddle import Overlaps, Subsets, Sweep, sweep
from skqbc.theory._state_evolution import state_evolution

_LONGEST_STEP = 0.8
_SHORTEST_STEP = 0.01
_MAX_STEPS = 300
_MAX_ITERATIONS = 20
_TOLERANCE = 1e-8
_NUDGE = 1e-6
_FINEST = 6


class Point(NamedTuple):
    """A position, in coordinates free of constraints, and the equations' values there."""

    position: Floats
    beta: float
    overlaps: Overlaps
    values: Sweep
    fineness: int = 1


Condition = Callable[[Point], float]


class Branch:
    """The solutions on one side of β = 0, found as they are needed."""

    def __init__(self, subsets: Subsets, direction: int) -> None:
        self.subsets, self.direction = subsets, direction
        share = expit(subsets.phi) if subsets.n is None else subsets.n / subsets.alpha
        q = float(state_evolution(share * subsets.alpha).overlap)
        typical = Overlaps(1 - q, q * (1 - q) * (1 - share), q * (1 - q) * share, q)
        self._points = [self._solve(self._position(typical, 0.0), lambda point: point.beta)]

    def __iter__(self) -> Iterator[Point]:
        for index in range(_MAX_STEPS):
            if index == len(self._points):
                # Branches are cached, so another thread may be finding the same point.
                self._points[index : index + 1] = [self._advance(self._points[:index])]
            yield self._points[index]
        raise self._failure(self._points[-1].beta)

    def first(self, condition: Condition) -> Point:
        """Return the solution nearest to β = 0 at which ``condition`` is zero."""
        if abs(condition(self._points[0])) < 1e-9:
            return self._points[0]
        crossings = (
            pair for pair in pairwise(self) if condition(pair[0]) * condition(pair[1]) <= 0
        )
        return self.between(*next(crossings), condition)

    def between(self, before: Point, after: Point, condition: Condition) -> Point:
        """Return the solution at which ``condition`` is zero, given one on either side."""
        drop = condition(before) - condition(after)
        guess = before.position + condition(before) / drop * (after.position - before.position)
        scale = max(abs(drop), 1e-3)
        return self._solve(guess, lambda point: condition(point) / scale, after.fineness)

    def _advance(self, known: list[Point]) -> Point:
        recent = np.array([point.position for point in known[-3:]])
        if len(recent) == 1:
            return self._step(known[0], recent[0] + [0, 0, 0, 0, 0.03 * self.direction])
        lengths = np.linalg.norm(np.diff(recent, axis=0), axis=1)
        path = polyfit(np.cumsum([0, *lengths]) - lengths.sum(), recent, deg=len(lengths))
        step = min(2.5 * lengths[-1], _LONGEST_STEP)
        while step > _SHORTEST_STEP:
            try:
                guess = np.asarray(polyval(step, path))
                return self._step(known[-1], guess, leeway=max(0.3 * step, 0.03))
            except ConvergenceError:
                step /= 2
        raise self._failure(known[-1].beta)

    def _step(self, here: Point, guess: Floats, leeway: float = np.inf) -> Point:
        heading = (guess - here.position) / np.linalg.norm(guess - here.position)
        point = self._solve(
            guess,
            lambda point: float(heading @ (point.position - guess)),
            here.fineness,
        )
        # A large correction may have jumped to another part of the curve.
        if np.linalg.norm(point.position - guess) > leeway:
            raise self._failure(point.beta)
        return point

    def _solve(self, guess: Floats, condition: Condition, coarsest: int = 1) -> Point:
        for fineness in range(coarsest, _FINEST + 1):
            point = self._iterate(guess, condition, fineness)
            # Every true solution has multiplier 1, so any other value exposes a quadrature error.
            if abs(point.values.multiplier - 1) * point.overlaps.V < 1e-6:
                return point
            guess = point.position
        raise self._failure(point.beta)

    def _iterate(self, guess: Floats, condition: Condition, fineness: int) -> Point:
        """Solve the equations and the condition together, by Broyden's method."""

        def evaluate(position: Floats) -> tuple[Point, Floats]:
            point = self._at(position, fineness)
            change = self._position(point.values.image, point.beta) - position
            return point, np.append(change[:-1], condition(point))

        # Trial points may be wild. Whatever is returned has passed the check below.
        with np.errstate(all="ignore"):
            point, residual = evaluate(guess)
            nudged = np.array([evaluate(guess + nudge)[1] for nudge in _NUDGE * np.eye(5)])
            jacobian = (nudged - residual).T / _NUDGE
            for _ in range(_MAX_ITERATIONS):
                if not (np.abs(residual).max() > _TOLERANCE and np.isfinite(jacobian).all()):
                    break
                step = np.linalg.lstsq(jacobian, -residual, rcond=None)[0]
                step /= max(1, 2 * np.linalg.norm(step))
                expected = residual + jacobian @ step
                point, residual = evaluate(point.position + step)
                jacobian += np.outer(residual - expected, step) / (step @ step)
        if not np.abs(residual).max() <= _TOLERANCE:
            raise self._failure(point.beta)
        return point

    def _position(self, overlaps: Overlaps, beta: float) -> Floats:
        """Map to coordinates in which every point has positive V, d, c, m and V + βd."""
        V, d, c, m = overlaps
        return np.append(np.log([V, d / (V + min(beta, 0) * d), c, m]), np.arcsinh(beta))

    def _at(self, position: Floats, fineness: int) -> Point:
        V, ratio, c, m = np.exp(position[:-1])
        beta = np.sinh(position[-1])
        overlaps = Overlaps(V, V * ratio / (1 - min(beta, 0) * ratio), c, m)
        values = sweep(self.subsets, beta, overlaps, fineness)
        return Point(position, beta, overlaps, values, fineness)

    def _failure(self, beta: float) -> ConvergenceError:
        return ConvergenceError(
            f"The saddle point for {self.subsets} could not be followed past "
            f"beta = {beta:.4g}. Ask for a beta nearer to 0, or a smaller pool."
        )
