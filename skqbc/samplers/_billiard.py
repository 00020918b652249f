"""Two samplers that fly in straight lines and bounce off the walls.

The *billiard* flies in coordinates where the cone is round, and also bounces off the prior.

*Reflective HMC* follows w cos t + v sin t, which points the same way as w + v tan t. Walls
ignore length, so it is a billiard in the original coordinates that needs no bounce off the prior.
"""

from __future__ import annotations

import numpy as np

from skqbc._utils.typing import Floats, Ints
from skqbc.samplers._arrays import aligned, normals, whole_registers
from skqbc.samplers._chains import moves_per_call
from skqbc.samplers._cone import Cone
from skqbc.samplers._geometry import lengths, unit
from skqbc.samplers._kernels import ARRIVED, Ball, Table, billiard_moves

_DURATION = 2.5  # in standard deviations of the cone
_LONGEST_ANGLE = 1.0  # the mean; with its jitter, just short of a quarter period
_DISTANT = 3.7  # standard deviations from the centre, beyond which a row is only checked
_MOST_WALLS = 2048  # beyond the dimension's own needs; their Gram matrix is stored
_PILOT_MOVES = 12
_PILOT_ROUNDS = 30


class Billiard:
    """The walk of either sampler on one cone. It is tuned when built, and never after."""

    burn_in = 10

    def __init__(self, cone: Cone, rng: np.random.Generator, *, whiten: bool) -> None:
        dimension = cone.dimension
        self.whiten = whiten
        self.max_events = 10_000 + 100 * dimension
        self.axes, self.scales = cone.axes, cone.widths if whiten else np.ones(dimension)
        self.duration = _DURATION
        if not whiten:
            widest = cone.widths[cone.sideways].max(initial=0.0) or 1.0
            self.duration = min(_DURATION * widest, _LONGEST_ANGLE)

        turned = cone.rows @ cone.axes
        self.rows = unit(turned * self.scales)
        self.start = self.enter(cone.centre)
        self.centre = unit(self.start)
        deviations = np.sqrt(dimension) * (cone.rows @ cone.centre) / lengths(turned * cone.widths)
        n_near = max(np.count_nonzero(deviations < _DISTANT), 2 * dimension)
        self._set_walls(np.argsort(deviations)[: min(n_near, _MOST_WALLS + 4 * dimension)])
        self._tune(rng)

    def enter(self, points: Floats) -> Floats:
        return points @ self.axes / self.scales

    def leave(self, states: Floats) -> Floats:
        points = states @ (self.axes * self.scales).T
        points *= 1 / lengths(points)[:, None]
        return points

    def move(self, states: Floats, n_moves: int, rng: np.random.Generator) -> tuple[Floats, int]:
        path, outcomes, _ = self._fly(states, n_moves, rng)
        return path, int(np.count_nonzero(outcomes != ARRIVED))

    def _set_walls(self, walls: Ints) -> None:
        """Bounce off these rows. A flight that ends beyond any other row is refused."""
        self.walls = walls
        clearances = self.rows @ self.centre
        distant = np.delete(np.arange(len(self.rows)), walls)
        self.distant = distant[np.argsort(clearances[distant])]

        near, dimension = self.rows[walls], len(self.centre)
        n_walls, width = whole_registers(len(walls)), whole_registers(dimension)
        columns_shape = (whole_registers(dimension, 4), n_walls)
        self.table = Table(
            normals=aligned((len(walls), width), np.float32, near),
            columns=aligned(columns_shape, np.float32, near.T),
            exact_columns=aligned(columns_shape, np.float64, near.T),
            gram=aligned((len(walls), n_walls), np.float32, near @ near.T),
            stiffness=aligned((width,), np.float64, self.scales**2),
            distant_rows=self.rows[self.distant],
            clearances=clearances[self.distant],
            centre=self.centre,
        )

    def _new_ball(self) -> Ball:
        """Each call has its own, since calls may run on threads."""
        shift, velocity, gradient, stiffness = aligned((4, len(self.table.stiffness)), np.float32)
        stiffness[:] = self.table.stiffness
        margins, rates, urgencies = aligned((3, self.table.gram.shape[1]), np.float32)
        return Ball(shift, velocity, gradient, stiffness, margins, rates, urgencies.view(np.int32))

    def _fly(
        self, states: Floats, n_moves: int, rng: np.random.Generator
    ) -> tuple[Floats, Ints, int]:
        shape, dimension = (len(states), n_moves), states.shape[1]
        velocities = normals((*shape, dimension), rng)
        squared_radii = rng.chisquare(dimension, shape)
        durations = self.duration * rng.uniform(0.5, 1.5, shape)
        if self.whiten:
            budgets = rng.standard_exponential(shape)
        else:
            durations, budgets = np.tan(durations), np.full(shape, np.inf)
        path, outcomes = np.empty(velocities.shape), np.empty(shape, np.int64)
        starts = aligned((len(states), len(self.table.stiffness)), np.float64, states)
        chance = (velocities, squared_radii, durations, budgets)
        n_events = billiard_moves(
            self.table, self._new_ball(), self.max_events, starts, *chance, path, outcomes
        )
        return path, outcomes, n_events

    def _tune(self, rng: np.random.Generator) -> None:
        """Make walls of the rows that trial flights break, and set the length of a flight."""
        dimension = len(self.start)
        for _ in range(_PILOT_ROUNDS):
            path, outcomes, n_events = self._fly(self.start[None], _PILOT_MOVES, rng)
            self.start = path[0, -1]
            self.events_per_move = n_events / _PILOT_MOVES
            broken = outcomes[outcomes >= 0]
            if len(broken):
                self._set_walls(np.union1d(self.walls, self.distant[broken]))
            elif self.events_per_move > self.max_events / 4:
                self.duration /= 4
            elif self.whiten and self.events_per_move < 0.4 * (dimension - 2):
                # Nearly repeated rows make EP's Gaussian too narrow, and flights too short.
                self.duration *= 1.5
            else:
                break
        # Starting a flight costs about as much as a quarter of d bounces.
        n_passes = self.events_per_move + dimension / 4 + 4
        self.moves_per_call = moves_per_call(n_passes * (len(self.walls) + dimension + 100))
