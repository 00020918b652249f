"""The sampler of Seung, Opper and Sompolinsky (1992): a random walk on the sphere."""

from __future__ import annotations

import numpy as np

from skqbc._utils.typing import Floats
from skqbc.samplers._arrays import normals
from skqbc.samplers._chains import moves_per_call
from skqbc.samplers._cone import Cone
from skqbc.samplers._feasibility import perceptron_point
from skqbc.samplers._geometry import unit
from skqbc.samplers._kernels import metropolis_moves

_TUNING_ROUNDS = 12
_TUNING_STEPS = 100
_LONGEST_BURN_IN = 10_000


class Metropolis:
    """A walk whose step is tuned, when it is built, so that half of the steps are accepted."""

    def __init__(self, cone: Cone, rng: np.random.Generator) -> None:
        clearances = cone.rows @ cone.centre
        order = np.argsort(clearances)
        self.rows, self.clearances, self.centre = cone.rows[order], clearances[order], cone.centre
        self.moves_per_call = moves_per_call((min(len(order), 10_000) / 2 + 30) * cone.dimension)

        # A random walk needs some d² steps to cross a round cone.
        self.burn_in = min(300 + 20 * cone.dimension**2, _LONGEST_BURN_IN)

        self.step = self.clearances[0] / np.sqrt(cone.dimension)
        points = cone.centre[None]
        for done in range(_TUNING_ROUNDS):
            path, n_accepted = self.walk(points, _TUNING_STEPS, rng)
            points = path[:, -1]
            self.step *= np.exp((n_accepted / _TUNING_STEPS - 0.5) * 4 / (1 + done / 3))

    @property
    def start(self) -> Floats:
        """The perceptron algorithm's answer, or the centre of a cone too thin for it."""
        point = perceptron_point(self.rows)
        return self.centre if point is None else unit(point)

    def enter(self, points: Floats) -> Floats:
        return unit(points)

    def leave(self, states: Floats) -> Floats:
        return states

    def move(self, states: Floats, n_moves: int, rng: np.random.Generator) -> tuple[Floats, int]:
        # Refused steps are this walk's ordinary business, not stalls.
        return self.walk(states, n_moves, rng)[0], 0

    def walk(self, points: Floats, n_steps: int, rng: np.random.Generator) -> tuple[Floats, int]:
        """Return the path from each point, and the number of steps accepted."""
        steps = normals((len(points), n_steps, len(self.centre)), rng)
        steps *= np.float32(self.step)
        starts, path = np.array(points, order="C"), np.empty(steps.shape)
        return path, metropolis_moves(self.rows, self.clearances, self.centre, starts, steps, path)
