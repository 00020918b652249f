"""Anderson acceleration of a damped fixed-point iteration."""

from __future__ import annotations

from collections import deque

import numpy as np

from skqbc._utils.typing import Floats

_MEMORY = 6
_LARGEST_STEP, _SMALLEST_STEP = 0.8, 0.2


class Anderson:
    """Mixes the last few iterates so that their residuals cancel as far as possible."""

    def __init__(self) -> None:
        self._history: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=_MEMORY)
        self._step, self._last_size = _LARGEST_STEP, np.inf

    def advance(self, state: Floats, target: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """Return the accelerated next state, and the plainly damped one for where that is unsafe.

        ``residual`` is any measure of ``target − state`` whose entries are comparable.
        """
        size = float(np.linalg.norm(residual))
        if size > self._last_size:
            self._step = max(0.7 * self._step, _SMALLEST_STEP)
        self._last_size = size
        self._history.append((state, target - state, residual.ravel()))
        if len(self._history) == 1:
            return (first := state + self._step * (target - state)), first
        states, moves, residuals = map(np.array, zip(*self._history, strict=True))
        damped = states + self._step * moves
        overlaps = residuals @ residuals.T
        overlaps += np.diag(1e-4 * overlaps.diagonal() + 1e-100)
        shares = np.linalg.solve(overlaps, np.ones(len(overlaps)))
        return (damped.T @ (shares / shares.sum())).T, damped[-1]
