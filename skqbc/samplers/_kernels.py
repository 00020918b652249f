"""The compiled loops of the samplers on cones.

They share one file because numba's cache does not notice a change to a helper elsewhere.
They take their random numbers as arrays, and write into the caller's arrays.
"""

from __future__ import annotations

import numpy as np

from skqbc._utils.compiled import compiled
from skqbc._utils.typing import Floats, Ints

_TINY = np.float32(1e-30)

# How a move of the billiard ended. A number from zero up is the distant row that it broke.
ARRIVED, GAVE_UP = -1, -2


@compiled
def most_broken_row(rows: Floats, clearances: Floats, centre: Floats, point: Floats) -> int:
    """Return the row with the most negative margin at ``point``, or -1 if there is none.

    ``rows`` are unit vectors in order of ``clearances``, their margins at the unit ``centre``.
    The search ends at the first row too far from the centre for the point to have reached.
    """
    along = 0.0
    for j in range(len(point)):
        along += point[j] * centre[j]
    across = 0.0
    for j in range(len(point)):
        across += (point[j] - along * centre[j]) ** 2
    reach = np.sqrt(across) / along if along > 0 else np.inf

    worst, lowest = -1, 0.0
    for i in range(len(rows)):
        if clearances[i] > reach:
            break
        margin = 0.0
        for j in range(len(point)):
            margin += rows[i, j] * point[j]
        if margin <= lowest:
            worst, lowest = i, margin
    return worst


@compiled
def metropolis_moves(
    rows: Floats, clearances: Floats, centre: Floats, starts: Floats, path: Floats
) -> int:
    """Turn the random steps in ``path`` into a walk on the sphere. Return the number accepted."""
    dimension, n_accepted = len(centre), 0
    point, proposal = np.empty(dimension), np.empty(dimension)
    for chain in range(path.shape[0]):
        for j in range(dimension):
            point[j] = starts[chain, j]
        for move in range(path.shape[1]):
            squared_length = 0.0
            for j in range(dimension):
                proposal[j] = point[j] + path[chain, move, j]
                squared_length += proposal[j] ** 2
            if most_broken_row(rows, clearances, centre, proposal) < 0:
                n_accepted += 1
                scale = 1 / np.sqrt(squared_length)
                for j in range(dimension):
                    point[j] = proposal[j] * scale
            for j in range(dimension):
                path[chain, move, j] = point[j]
    return n_accepted


@compiled
def _combine(columns: Floats, weights: Floats, out: Floats) -> None:
    """Set ``out = weights @ columns``, four rows at a time to spare loads and stores."""
    for i in range(len(out)):
        out[i] = 0
    n_grouped = len(weights) - len(weights) % 4
    real = out.dtype.type
    for j in range(0, n_grouped, 4):
        a, b = real(weights[j]), real(weights[j + 1])
        c, d = real(weights[j + 2]), real(weights[j + 3])
        for i in range(len(out)):
            out[i] += (
                a * columns[j, i]
                + b * columns[j + 1, i]
                + c * columns[j + 2, i]
                + d * columns[j + 3, i]
            )
    for j in range(n_grouped, len(weights)):
        a = real(weights[j])
        for i in range(len(out)):
            out[i] += a * columns[j, i]


@compiled
def _fly(
    normals: Floats,
    columns: Floats,
    gram: Floats,
    stiffness: Floats,
    point: Floats,
    velocity: Floats,
    margins: Floats,
    rates: Floats,
    urgencies: Ints,
    time_left: float,
    budget: float,
    max_events: int,
) -> int:
    """Fly straight, bouncing off walls, and off the prior when its energy has used ``budget``.

    Return the number of events, which is ``max_events`` if the flight was not finished.
    """
    _combine(columns, velocity, rates)
    wall, elapsed, kick = 0, 0.0, np.float32(0.0)
    for event in range(max_events):
        # One pass applies the last flight and bounce, and rates each wall by 1 / time to hit.
        # Positive floats sort as their bits do, and an integer maximum vectorises.
        step, most_urgent = np.float32(elapsed), np.int32(0)
        for i in range(len(margins)):
            margin = margins[i] + step * rates[i]
            rate = rates[i] - kick * gram[wall, i]
            margins[i], rates[i] = margin, rate
            urgency = np.float32(-rate / (margin if margin > _TINY else _TINY)).view(np.int32)
            urgencies[i] = urgency
            most_urgent = max(most_urgent, urgency)

        # Over a time t the prior's energy grows by slope * t + curve * t² / 2.
        slope, curve = 0.0, 0.0
        for j in range(len(point)):
            point[j] += elapsed * velocity[j]
            velocity[j] -= kick * normals[wall, j]
            slope += stiffness[j] * velocity[j] * point[j]
            curve += stiffness[j] * velocity[j] * velocity[j]

        to_wall = 1.0 / np.int32(most_urgent).view(np.float32)
        elapsed = min(to_wall, time_left)
        cost = elapsed * (slope + 0.5 * curve * elapsed)
        if cost > budget:
            root = np.sqrt(slope * slope + 2 * curve * max(budget, 0.0))
            elapsed = 2 * budget / (root + slope) if slope > 0 else (root - slope) / curve
            _bounce_off_prior(stiffness, point, velocity, elapsed)
            step = np.float32(elapsed)
            for i in range(len(margins)):
                margins[i] += step * rates[i]
            _combine(columns, velocity, rates)
            time_left -= elapsed
            budget, elapsed, kick = 0.0, 0.0, np.float32(0.0)
        elif to_wall >= time_left:
            for j in range(len(point)):
                point[j] += elapsed * velocity[j]
            return event
        else:
            found = np.int32(0)
            for i in range(len(margins)):
                found = max(found, np.int32(i if urgencies[i] == most_urgent else 0))
            wall = int(found)
            kick = rates[wall] + rates[wall]
            budget -= cost
            time_left -= elapsed
    return max_events


@compiled
def _bounce_off_prior(stiffness: Floats, point: Floats, velocity: Floats, elapsed: float) -> None:
    """Advance, then reflect the velocity in the level set of the prior's energy."""
    along, squared_length = 0.0, 0.0
    for j in range(len(point)):
        point[j] += elapsed * velocity[j]
        gradient = stiffness[j] * point[j]
        along += gradient * velocity[j]
        squared_length += gradient * gradient
    for j in range(len(point)):
        velocity[j] -= 2 * along / squared_length * stiffness[j] * point[j]


@compiled
def billiard_moves(
    normals: Floats,
    columns: Floats,
    exact_columns: Floats,
    gram: Floats,
    distant_rows: Floats,
    clearances: Floats,
    centre: Floats,
    stiffness: Floats,
    max_events: int,
    starts: Floats,
    squared_radii: Floats,
    durations: Floats,
    budgets: Floats,
    path: Floats,
    outcomes: Ints,
) -> int:
    """Turn the velocities in ``path`` into the ends of flights. Return the number of events.

    A flight finds its walls in single precision, and its end is checked in double precision.
    If it fails the chain stays put: trying again with another velocity would bias the law.
    """
    dimension, n_padded = columns.shape
    point, end, velocity = np.empty(dimension), np.empty(dimension), np.empty(dimension)
    point_margins, end_margins = np.empty(n_padded), np.empty(n_padded)
    margins, rates = np.empty(n_padded, np.float32), np.empty(n_padded, np.float32)
    urgencies = np.empty(n_padded, np.int32)
    total_events = 0
    for chain in range(path.shape[0]):
        for j in range(dimension):
            point[j] = starts[chain, j]
        _combine(exact_columns, point, point_margins)
        for move in range(path.shape[1]):
            # Walls ignore the radius, so it can be drawn afresh from the prior.
            squared_radius = 0.0
            for j in range(dimension):
                squared_radius += stiffness[j] * point[j] * point[j]
            scale = np.sqrt(squared_radii[chain, move] / squared_radius)
            for j in range(dimension):
                end[j], velocity[j] = scale * point[j], path[chain, move, j]
            for i in range(n_padded):
                margins[i] = scale * point_margins[i]

            duration, budget = durations[chain, move], budgets[chain, move]
            n_events = _fly(
                normals, columns, gram, stiffness, end, velocity,
                margins, rates, urgencies, duration, budget, max_events,
            )  # fmt: skip
            total_events += n_events

            _combine(exact_columns, end, end_margins)
            n_cleared = 0
            for i in range(len(normals)):
                n_cleared += end_margins[i] > 0
            outcome = GAVE_UP
            if n_events < max_events and n_cleared == len(normals):
                outcome = most_broken_row(distant_rows, clearances, centre, end)
            if outcome == ARRIVED:
                for j in range(dimension):
                    point[j] = end[j]
                for i in range(n_padded):
                    point_margins[i] = end_margins[i]
            outcomes[chain, move] = outcome
            for j in range(dimension):
                path[chain, move, j] = point[j]
    return total_events
