"""Reflective HMC on the noisy scores of the labelled rows.

Each class has a Gaussian score for each row, and a row's own class must have the highest. The
state is the *gaps* by which it beats each rival. Classes share one covariance, so a bounce needs
one row of it, and the far larger covariance of all the gaps is never formed.
"""

from __future__ import annotations

import numpy as np

from skqbc._utils.compiled import compiled
from skqbc._utils.typing import Floats, Ints
from skqbc.samplers._arrays import aligned, normals, whole_registers
from skqbc.samplers._chains import moves_per_call
from skqbc.samplers._inner import inner
from skqbc.samplers._kernels import position_of

_TINY = np.float32(1e-30)
_ANGLES = (1.25, 1.55)  # near a quarter period, which forgets the start


class LatentWalk:
    """Points are scores, flattened from shape (scores, rows); two classes share one score.

    ``root`` is the Cholesky factor of ``covariance``, of which ``noise_share`` is noise.
    """

    burn_in = 8

    def __init__(
        self, covariance: Floats, root: Floats, codes: Ints, n_classes: int, noise_share: float
    ) -> None:
        n_rows = len(codes)
        n_padded = whole_registers(n_rows)
        self.root, self.codes = root, codes
        self.unit = float(root.diagonal().max())  # keeps gaps within single precision's range
        self.n_scores = 1 if n_classes == 2 else n_classes
        self.rivals = (codes + np.arange(1, n_classes)[:, None]) % n_classes
        self.gap_shape = (n_classes - 1, n_padded)

        # Padding has a gap of zero that never changes, so it is never hit.
        pulls = aligned((n_rows, n_padded), np.float32)
        np.divide(covariance, covariance.diagonal()[:, None], pulls[:, :n_rows], casting="unsafe")
        classes = aligned((n_classes, n_padded), np.int32, np.vstack([codes, self.rivals]))
        self._table = (pulls, classes[0], classes[1:])

        n_bounces = n_rows / np.sqrt(noise_share) / 4 + 10
        self.max_bounces = int(1000 * n_bounces)
        self.moves_per_call = moves_per_call(n_bounces * (self.rivals.size + 100))

    @property
    def start(self) -> Floats:
        gaps = np.zeros(self.gap_shape, np.float32)
        gaps[:, : len(self.codes)] = 2 * self.root.diagonal() / self.unit
        return gaps.ravel()

    def enter(self, points: Floats) -> Floats:
        rows = np.arange(len(self.codes))
        scores = points.reshape(len(points), self.n_scores, len(rows)) / self.unit
        gaps = np.zeros((len(points), *self.gap_shape), np.float32)
        if self.n_scores == 1:
            gaps[:, :, : len(rows)] = scores * (2 * self.codes - 1)
        else:
            own = scores[:, self.codes, rows]
            gaps[:, :, : len(rows)] = own[:, None] - scores[:, self.rivals, rows]
        return gaps.reshape(len(points), -1)

    def leave(self, states: Floats) -> Floats:
        """Return scores that sum to zero over the classes, since no label can see their sum."""
        rows = np.arange(len(self.codes))
        gaps = states.reshape(len(states), *self.gap_shape)[:, :, : len(rows)].astype(float)
        gaps *= self.unit
        if self.n_scores == 1:
            return gaps[:, 0] * (2.0 * self.codes - 1)
        scores = np.zeros((len(states), self.n_scores, len(rows)))
        scores[:, self.rivals, rows] = -gaps
        return (scores - scores.mean(axis=1, keepdims=True)).reshape(len(states), -1)

    def fits(self, points: Floats) -> Floats:
        """Return the points in which every row's own class wins."""
        gaps = self.enter(points).reshape(len(points), *self.gap_shape)
        return points[(gaps[:, :, : len(self.codes)] > 0).all(axis=(1, 2))]

    def move(self, states: Floats, n_moves: int, rng: np.random.Generator) -> tuple[Floats, int]:
        n_flights = len(states) * n_moves
        velocities = normals((n_flights * self.n_scores, len(self.root)), rng) @ self.root.T
        path = self.enter(velocities.reshape(n_flights, -1))
        path = path.reshape(len(states), n_moves, *self.gap_shape)
        angles = rng.uniform(*_ANGLES, path.shape[:2])
        gaps = states.reshape(len(states), *self.gap_shape).copy()
        n_stalled = _moves(*self._table, self.max_bounces, gaps, angles, path)
        return path.reshape(len(states), n_moves, -1), n_stalled


@compiled
def _moves(
    pulls: Floats,
    codes: Ints,
    rivals: Ints,
    max_bounces: int,
    starts: Floats,
    angles: Floats,
    path: Floats,
) -> int:
    """Turn the gaps' rates in ``path`` into the ends of flights. Return the number that failed."""
    gaps, rates = np.empty(rivals.shape, np.float32), np.empty(rivals.shape, np.float32)
    urgencies = np.empty(rivals.shape, np.int32)
    n_slots, n_padded = rivals.shape
    n_stalled = 0
    for chain in range(path.shape[0]):
        for move in range(path.shape[1]):
            for k in range(n_slots):
                for i in range(n_padded):
                    gaps[k, i], rates[k, i] = starts[chain, k, i], path[chain, move, k, i]
            # z cos t + v sin t is the straight flight z + v tan t, scaled by cos t.
            angle = angles[chain, move]
            time_left = _fly(
                pulls, codes, rivals, gaps, rates, urgencies, np.tan(angle), max_bounces
            )
            shrink, n_broken = np.cos(angle), 0
            for k in range(n_slots):
                for i in range(n_padded):
                    gaps[k, i] = shrink * (gaps[k, i] + time_left * rates[k, i])
                    n_broken += not gaps[k, i] >= 0
            n_stalled += n_broken > 0
            for k in range(n_slots):
                for i in range(n_padded):
                    if n_broken == 0:
                        starts[chain, k, i] = gaps[k, i]
                    path[chain, move, k, i] = starts[chain, k, i]
    return n_stalled


@inner
def _fly(
    pulls: Floats,
    codes: Ints,
    rivals: Ints,
    gaps: Floats,
    rates: Floats,
    urgencies: Ints,
    time_left: float,
    max_bounces: int,
) -> float:
    """Fly to the last bounce and return the time left after it, or NaN if there are too many."""
    row, winner, loser = 0, np.int32(0), np.int32(0)
    step = kick = np.float32(0.0)
    for _ in range(max_bounces):
        # A bounce speeds up the winner's scores, and slows the loser's, by kick * pulls[row].
        # As in the billiard, the same pass rates each wall by the bits of 1 / time to hit.
        slot, most_urgent = 0, np.int32(0)
        for k in range(gaps.shape[0]):
            slot_most_urgent = np.int32(0)
            for i in range(gaps.shape[1]):
                push, own, rival = kick * pulls[row, i], codes[i], rivals[k, i]
                gap, rate = gaps[k, i] + step * rates[k, i], rates[k, i]
                rate = rate + push if own == winner else rate
                rate = rate - push if own == loser else rate
                rate = rate - push if rival == winner else rate
                rate = rate + push if rival == loser else rate
                gaps[k, i], rates[k, i] = gap, rate
                urgency = np.float32(-rate / (gap if gap > _TINY else _TINY)).view(np.int32)
                urgencies[k, i] = urgency
                slot_most_urgent = max(slot_most_urgent, urgency)
            if slot_most_urgent > most_urgent:
                slot, most_urgent = k, slot_most_urgent

        step = np.float32(1.0) / np.int32(most_urgent).view(np.float32)
        if step >= time_left:
            return time_left
        time_left -= float(step)
        row = position_of(most_urgent, urgencies[slot])
        winner, loser, kick = codes[row], rivals[slot, row], -rates[slot, row]
    return np.nan
