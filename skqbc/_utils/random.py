"""One way to turn a ``random_state`` argument into random numbers."""

from __future__ import annotations

from numbers import Integral
from typing import TypeAlias

import numpy as np

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def as_generator(random_state: RandomState) -> np.random.Generator:
    """Return a generator. A generator or legacy state that is passed in advances."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
    if random_state is None or (isinstance(random_state, Integral) and random_state >= 0):
        return np.random.default_rng(random_state)
    raise ValueError(
        "random_state must be None, a non-negative integer, or a numpy Generator or "
        f"RandomState, got {random_state!r}."
    )


def draw_seed(random_state: RandomState) -> int:
    """Return an integer seed, which unlike a generator can be stored and used again."""
    return int(as_generator(random_state).integers(2**31))
