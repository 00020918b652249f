"""The compiled loops of the samplers on cones.

They share one file because numba's cache does not notice a change to a helper elsewhere.
They take their random numbers as arrays, and write into the caller's arrays.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from skqbc._utils.compiled import compiled
from skqbc._utils.typing import Floats, Ints
from skqbc.samplers._inner import inner

_ZERO, _TINY = np.float32(0.0), np.float32(1e-30)
# Over this many events, single precision moves a margin by far less than _DOUBTFUL.
_EVENTS_TRUSTED, _DOUBTFUL = 1000, np.float32(1e-3)

# How a move of the billiard ended. A number from zero up is the distant row that it broke.
ARRIVED, GAVE_UP = -1, -2


@inner
def _broken_row(
    rows: Floats, clearances: Floats, centre: Floats, point: Floats, any_will_do: bool
) -> int:
    """Return the row that ``point`` breaks most, or the first that it breaks; -1 if none.

    ``rows`` are unit vectors in order of ``clearances``, their margins at the unit ``centre``.
    The search ends at the first row too far from the centre for the point to have reached.
    """
    along = 0.0
    for j in range(len(centre)):
        along += point[j] * centre[j]
    across = 0.0
    for j in range(len(centre)):
        across += (point[j] - along * centre[j]) ** 2
    reach = np.sqrt(across) / along if along > 0 else np.inf

    worst, lowest = -1, 0.0
    for i in range(len(rows)):
        if clearances[i] > reach:
            break
        margin = 0.0
        for j in range(len(centre)):
            margin += rows[i, j] * point[j]
        if margin <= lowest:
            worst, lowest = i, margin
            if any_will_do:
                break
    return worst


@compiled
def metropolis_moves(
    rows: Floats, clearances: Floats, centre: Floats, starts: Floats, steps: Floats, path: Floats
) -> int:
    """Fill ``path`` with a walk on the sphere. Return the number of ``steps`` accepted."""
    dimension, n_accepted = len(centre), 0
    point, proposal = np.empty(dimension), np.empty(dimension)
    for chain in range(path.shape[0]):
        for j in range(dimension):
            point[j] = starts[chain, j]
        for move in range(path.shape[1]):
            squared_length = 0.0
            for j in range(dimension):
                proposal[j] = point[j] + steps[chain, move, j]
                squared_length += proposal[j] * proposal[j]
            if _broken_row(rows, clearances, centre, proposal, True) < 0:
                n_accepted += 1
                scale = 1 / np.sqrt(squared_length)
                for j in range(dimension):
                    point[j] = proposal[j] * scale
            for j in range(dimension):
                path[chain, move, j] = point[j]
    return n_accepted


class Table(NamedTuple):
    """A billiard table. Walls and coordinates are padded with zeros to whole vector registers."""

    normals: Floats  # (walls, coordinates), single precision
    columns: Floats  # their transpose
    exact_columns: Floats  # the same in double precision
    gram: Floats  # (walls, walls), single precision
    stiffness: Floats  # the prior's energy is the sum of stiffness * z² / 2
    distant_rows: Floats  # checked at the end of a flight, but never bounced off
    clearances: Floats
    centre: Floats


class Ball(NamedTuple):
    """A flight in single precision, which is enough for a shift from an exact start."""

    shift: Floats
    velocity: Floats
    gradient: Floats  # of the prior's energy
    stiffness: Floats
    margins: Floats  # one for each wall
    rates: Floats  # of the margins
    urgencies: Ints  # the bits of 1 / time to each wall


@compiled
def billiard_moves(
    table: Table,
    ball: Ball,
    max_events: int,
    starts: Floats,
    velocities: Floats,
    squared_radii: Floats,
    durations: Floats,
    budgets: Floats,
    path: Floats,
    outcomes: Ints,
) -> int:
    """Fill ``path`` with the ends of flights. Return the number of events in them.

    If a flight fails, the chain stays put: trying another velocity would bias the law.
    """
    dimension, n_walls = path.shape[2], len(table.normals)
    end, exact_margins = np.zeros(len(ball.shift)), np.zeros(len(ball.margins))
    total_events = 0
    for chain in range(path.shape[0]):
        point, unchecked_events = starts[chain], np.inf
        for move in range(path.shape[1]):
            # Scaling the margins scales their rounding errors too.
            unchecked_events *= _launch(table, ball, point, squared_radii[chain, move])
            if unchecked_events > _EVENTS_TRUSTED:
                _measure_margins(table, ball, point, exact_margins)
                unchecked_events = 0.0
            for j in range(dimension):
                ball.velocity[j] = velocities[chain, move, j]
            n_events = _fly(table, ball, durations[chain, move], budgets[chain, move], max_events)
            total_events += n_events
            unchecked_events += n_events + 1

            for j in range(dimension):
                end[j] = point[j] + ball.shift[j]
            n_clear = _count_above(ball.margins, _DOUBTFUL)
            if n_clear < n_walls or n_events > _EVENTS_TRUSTED:
                _measure_margins(table, ball, end, exact_margins)
                n_clear = _count_above(ball.margins, _ZERO)
            outcome = GAVE_UP
            if n_events < max_events and n_clear == n_walls:
                outcome = _broken_row(
                    table.distant_rows, table.clearances, table.centre, end, False
                )
            if outcome != ARRIVED:
                unchecked_events = np.inf
            outcomes[chain, move] = outcome
            for j in range(dimension):
                path[chain, move, j] = point[j] = end[j] if outcome == ARRIVED else point[j]
    return total_events


@inner
def _launch(table: Table, ball: Ball, point: Floats, squared_radius: float) -> float:
    """Scale ``point`` to a fresh radius, which walls ignore, and return the scale."""
    old = 0.0
    for j in range(len(point)):
        old += table.stiffness[j] * point[j] * point[j]
    scale = np.sqrt(squared_radius / old)
    for j in range(len(point)):
        point[j] *= scale
        ball.shift[j], ball.gradient[j] = 0, table.stiffness[j] * point[j]
    for i in range(len(ball.margins)):
        ball.margins[i] *= np.float32(scale)
    return scale


@inner
def _fly(table: Table, ball: Ball, time_left: float, budget: float, max_events: int) -> int:
    """Fly straight, bouncing off walls, and off the prior when its energy has used ``budget``.

    Return the number of events, which is ``max_events`` if the flight was not finished.
    """
    shift, velocity, gradient, stiffness, margins, rates, urgencies = ball
    _combine(table.columns, velocity, rates)
    wall, step, kick = 0, _ZERO, _ZERO
    for event in range(max_events):
        # One pass applies the last step and bounce, and rates each wall by 1 / time to hit it.
        # Positive floats sort as their bits do, and an integer maximum vectorises.
        most_urgent = np.int32(0)
        for i in range(len(margins)):
            margin = margins[i] + step * rates[i]
            rate = rates[i] - kick * table.gram[wall, i]
            margins[i], rates[i] = margin, rate
            urgency = np.float32(-rate / (margin if margin > _TINY else _TINY)).view(np.int32)
            urgencies[i] = urgency
            most_urgent = max(most_urgent, urgency)

        # Over a time t the prior's energy grows by slope * t + curve * t² / 2.
        slope = curve = _ZERO
        for j in range(len(shift)):
            moved = step * velocity[j]
            shift[j] += moved
            gradient[j] += stiffness[j] * moved
            velocity[j] -= kick * table.normals[wall, j]
            slope += velocity[j] * gradient[j]
            curve += velocity[j] * stiffness[j] * velocity[j]

        wall = position_of(most_urgent, urgencies)
        kick = rates[wall] + rates[wall]
        to_wall = float(1.0 / np.int32(most_urgent).view(np.float32))
        elapsed = min(to_wall, time_left)
        step, cost = np.float32(elapsed), float(elapsed * (slope + 0.5 * curve * elapsed))
        if cost > budget:
            root = np.sqrt(slope * slope + 2 * curve * budget)
            elapsed = 2 * budget / (root + slope) if slope > 0 else (root - slope) / curve
            _coast(ball, np.float32(elapsed))
            _reflect(velocity, gradient)
            _combine(table.columns, velocity, rates)
            step, kick, cost = _ZERO, _ZERO, budget
        elif to_wall >= time_left:
            _coast(ball, step)
            return event
        budget -= cost
        time_left -= elapsed
    return max_events


@inner
def position_of(value: np.int32, values: Ints) -> int:
    """Search without an early exit, which lets the loop vectorise."""
    found = np.int32(0)
    for i in range(len(values)):
        found = max(found, np.int32(i if values[i] == value else 0))
    return int(found)


@inner
def _coast(ball: Ball, step: np.float32) -> None:
    for j in range(len(ball.shift)):
        ball.shift[j] += step * ball.velocity[j]
        ball.gradient[j] += step * ball.velocity[j] * ball.stiffness[j]
    for i in range(len(ball.margins)):
        ball.margins[i] += step * ball.rates[i]


@inner
def _reflect(velocity: Floats, normal: Floats) -> None:
    along = squared_length = _ZERO
    for j in range(len(normal)):
        along += normal[j] * velocity[j]
        squared_length += normal[j] * normal[j]
    kick = (along + along) / squared_length
    for j in range(len(normal)):
        velocity[j] -= kick * normal[j]


@inner
def _measure_margins(table: Table, ball: Ball, point: Floats, exact_margins: Floats) -> None:
    _combine(table.exact_columns, point, exact_margins)
    for i in range(len(exact_margins)):
        ball.margins[i] = exact_margins[i]


@inner
def _count_above(values: Floats, threshold: np.float32) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] > threshold
    return count


@inner
def _combine(columns: Floats, weights: Floats, out: Floats) -> None:
    """Set ``out = weights @ columns``, four rows at a time to spare loads and stores."""
    for i in range(len(out)):
        out[i] = 0
    for j in range(0, len(columns), 4):
        a, b, c, d = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(len(out)):
            out[i] += (
                a * columns[j, i]
                + b * columns[j + 1, i]
                + c * columns[j + 2, i]
                + d * columns[j + 3, i]
            )
