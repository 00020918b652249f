"""Hamiltonian Monte Carlo on the weights, for many noisy labels and few features.

With the noise integrated out there are no walls, and the posterior is nearly Gaussian. A flight
follows that Gaussian exactly, is kicked by the rest of the force, and must pass a Metropolis test.
"""

from __future__ import annotations

import numpy as np

from skqbc._utils.progress import track
from skqbc._utils.typing import Floats
from skqbc.inference._likelihood import Likelihood
from skqbc.samplers._chains import moves_per_call
from skqbc.samplers._geometry import contrasts

_NEWTON_STEPS = 100
_NEWTON_GAIN = 0.05  # nats; the mode only centres the coordinates
_DIFFERENCE = 0.01  # of the noise, for the likelihood's second derivatives
_PILOT_MOVES = 6
_KICKS = (2, 3, 5, 8, 12, 20, 32, 50, 80, 128)


class SmoothWalk:
    """Points are weights, flattened from shape (features, scores). States are whitened."""

    burn_in = 4

    def __init__(self, features: Floats, likelihood: Likelihood, rng: np.random.Generator) -> None:
        self.features, self.likelihood = features, likelihood
        self.basis = contrasts(likelihood.n_classes)
        self._fit_gaussian()
        self.start = np.zeros(len(self.mode))
        for self.n_kicks in _KICKS:
            path, n_refused = self.move(self.start[None], _PILOT_MOVES, rng)
            self.start = path[0, -1]
            if not n_refused:
                break
        self.moves_per_call = moves_per_call(
            self.n_kicks * len(features) * (len(self.mode) + 100 * likelihood.n_classes)
        )

    def enter(self, points: Floats) -> Floats:
        weights = points.reshape(len(points), -1, len(self.basis)) @ self.basis
        return (weights.reshape(len(points), -1) - self.mode) @ self.axes / self.widths

    def leave(self, states: Floats) -> Floats:
        weights = self.mode + (states * self.widths) @ self.axes.T
        by_feature = weights.reshape(len(states), -1, self.basis.shape[1])
        return (by_feature @ self.basis.T).reshape(len(states), -1)

    def move(self, states: Floats, n_moves: int, rng: np.random.Generator) -> tuple[Floats, int]:
        path, n_refused = np.empty((len(states), n_moves, states.shape[1])), 0
        for chain, state in enumerate(states):
            excess, force = self._beyond_gaussian(state)
            for move in range(n_moves):
                angle = rng.uniform(1.2, 1.8) / self.n_kicks
                velocity = rng.standard_normal(len(state))
                energy = excess + (state @ state + velocity @ velocity) / 2
                end, end_force = state, force
                for _ in range(self.n_kicks):
                    turned = (end + 1j * (velocity + angle / 2 * end_force)) * np.exp(-1j * angle)
                    end = turned.real
                    end_excess, end_force = self._beyond_gaussian(end)
                    velocity = turned.imag + angle / 2 * end_force
                end_energy = end_excess + (end @ end + velocity @ velocity) / 2
                if end_energy - energy < rng.standard_exponential():
                    state, excess, force = end, end_excess, end_force
                else:
                    n_refused += 1
                path[chain, move] = state
        return path, n_refused

    def _beyond_gaussian(self, state: Floats) -> tuple[float, Floats]:
        """Return the energy and the force that N(0, I) does not account for."""
        energy, force = self._energy(self.mode + self.axes @ (self.widths * state))
        return energy - float(state @ state) / 2, force @ self.axes * self.widths + state

    def _energy(self, weights: Floats) -> tuple[float, Floats]:
        """Return minus the log posterior, and minus its gradient."""
        log_likelihood, slopes = self._tilt(self._scores(weights))
        energy = float(weights @ weights) / 2 - log_likelihood
        return energy, (self.features.T @ slopes).ravel() - weights

    def _scores(self, weights: Floats) -> Floats:
        return self.features @ weights.reshape(self.features.shape[1], -1)

    def _tilt(self, scores: Floats) -> tuple[float, Floats]:
        tilt = self.likelihood.tilt(scores @ self.basis.T, np.zeros(len(scores)))
        return float(tilt.log_z.sum()), tilt.slope @ self.basis

    def _fit_gaussian(self) -> None:
        """Find the mode, and the curvature there, by Newton's method."""
        self.mode = np.zeros(self.features.shape[1] * self.basis.shape[1])
        energy, force = self._energy(self.mode)
        for _ in track(range(_NEWTON_STEPS), "Finding the likeliest weights"):
            precisions, self.axes = np.linalg.eigh(self._curvature(self._scores(self.mode)))
            self.widths = 1 / np.sqrt(1 + np.maximum(precisions, 0))
            step = self.axes @ (force @ self.axes * self.widths**2)
            while step @ force > _NEWTON_GAIN:
                trial_energy, trial_force = self._energy(self.mode + step)
                if trial_energy < energy:
                    self.mode, energy, force = self.mode + step, trial_energy, trial_force
                    break
                step /= 2
            else:
                return

    def _curvature(self, scores: Floats) -> Floats:
        """Return minus the Hessian of the log likelihood in the weights."""
        n_features, n_scores = self.features.shape[1], scores.shape[1]
        difference = _DIFFERENCE * np.sqrt(self.likelihood.noise_variance)
        slopes = self._tilt(scores)[1]
        hessian = np.empty((n_features, n_scores, n_features, n_scores))
        for a, shift in enumerate(difference * np.eye(n_scores)):
            bends = (slopes - self._tilt(scores + shift)[1]) / difference
            for b in range(a + 1):
                block = (self.features.T * bends[:, b]) @ self.features
                hessian[:, a, :, b] = hessian[:, b, :, a] = block
        return hessian.reshape(n_features * n_scores, -1)
