"""Markov chains run in short calls, on threads, with the same draws for any number of threads."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from numbers import Integral
from typing import Protocol

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning

from skqbc._utils.blas import single_threaded
from skqbc._utils.progress import track
from skqbc._utils.typing import Floats

_OPERATIONS_PER_CALL = 3e7  # a few hundredths of a second, so that Ctrl-C is heard
_MOST_CHAINS = 8
_FEWEST_DRAWS_PER_CHAIN = 16


class Walk(Protocol):
    """Moves that leave the target law unchanged. States are in the walk's own coordinates."""

    burn_in: int
    moves_per_call: int

    @property
    def start(self) -> Floats:
        """A state to begin from."""

    def enter(self, points: Floats) -> Floats:
        """Turn points into states."""

    def leave(self, states: Floats) -> Floats:
        """Turn states into points."""

    def move(self, states: Floats, n_moves: int, rng: np.random.Generator) -> tuple[Floats, int]:
        """Return the paths, of shape (states, moves, size), and the number of stalled moves."""


def moves_per_call(operations_per_move: float) -> int:
    """Size a call by its work and not by the clock, which would change the draws."""
    return max(1, int(_OPERATIONS_PER_CALL / operations_per_move))


def count_threads(n_jobs: object) -> int:
    """Read ``n_jobs`` as scikit-learn does."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, got {n_jobs!r}.")
    return 1 if n_jobs == 1 else int(effective_n_jobs(n_jobs))


def draw(
    walk: Walk,
    n_draws: int,
    n_steps: int,
    survivors: Floats | None,
    rng: np.random.Generator,
    n_threads: int,
) -> tuple[Floats, Floats]:
    """Return draws ``n_steps`` moves apart, and the point where each draw's chain began.

    ``survivors`` are earlier draws that fit the present labels. If there are any, they are
    copied evenly and each copy is moved. Otherwise a few chains run, after a burn-in.
    """
    if survivors is not None and len(survivors):
        origins = survivors[np.arange(n_draws) % len(survivors)]
        return _run(walk, walk.enter(origins), 1, n_steps, 0, rng, n_threads), origins

    n_chains = min(max(n_draws // _FEWEST_DRAWS_PER_CHAIN, 1), _MOST_CHAINS)
    start = walk.start[None]
    starts, draws_each = np.repeat(start, n_chains, axis=0), -(-n_draws // n_chains)
    draws = _run(walk, starts, draws_each, n_steps, walk.burn_in, rng, n_threads)[:n_draws]
    return draws, np.broadcast_to(walk.leave(start), draws.shape)


def _run(
    walk: Walk,
    starts: Floats,
    draws_each: int,
    n_steps: int,
    burn_in: int,
    rng: np.random.Generator,
    n_threads: int,
) -> Floats:
    """Run a chain from each start. Short chains share a call, and long ones take many."""
    n_moves = burn_in + draws_each * n_steps
    chains_per_call = max(1, walk.moves_per_call // n_moves)
    groups = [slice(i, i + chains_per_call) for i in range(0, len(starts), chains_per_call)]
    generators = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(groups))]
    draws = np.empty((len(starts), draws_each, walk.leave(starts[:1]).shape[1]))
    calls = range(0, n_moves, walk.moves_per_call)

    def advance(states: Floats, out: Floats, generator: np.random.Generator) -> Iterator[int]:
        for n_done in calls:
            length = min(walk.moves_per_call, n_moves - n_done)
            path, n_stalled = walk.move(states, length, generator)
            states = path[:, -1].copy()
            n_drawn = max(0, n_done - burn_in) // n_steps
            kept = path[:, burn_in + (n_drawn + 1) * n_steps - 1 - n_done :: n_steps]
            if kept.size:
                points = walk.leave(kept.reshape(-1, kept.shape[2]))
                out[:, n_drawn : n_drawn + kept.shape[1]] = points.reshape(*kept.shape[:2], -1)
            del path, kept  # or every waiting group would hold on to its own
            yield n_stalled

    runs = [
        advance(starts[group].copy(), draws[group], generator)
        for group, generator in zip(groups, generators, strict=True)
    ]
    with closing(_in_turns(runs, min(n_threads, len(runs)))) as stalls:
        n_stalled = sum(track(stalls, "Sampling", len(calls) * len(runs)))
    if n_stalled > max(8, len(starts) * n_moves / 2):
        warn_stuck(f"{n_stalled / (len(starts) * n_moves):.0%} of its moves failed")
    return draws.reshape(-1, draws.shape[2])


def warn_stuck(evidence: str) -> None:
    """Say that the draws are valid points but a poor sample."""
    warnings.warn(
        f"The sampler is stuck: {evidence}. The draws fit every label, but do not represent the "
        'posterior. Use the "billiard" sampler, or raise n_steps.',
        ConvergenceWarning,
        stacklevel=2,
    )


def _in_turns(runs: list[Iterator[int]], n_threads: int) -> Generator[int, None, None]:
    """Yield all that the runs yield. Each goes on, a call at a time, on any thread that is free."""
    if n_threads == 1:
        yield from chain.from_iterable(runs)
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        with single_threaded():
            queue = deque((run, pool.submit(next, run, None)) for run in runs)
            while queue:
                run, call = queue.popleft()
                if (result := call.result()) is not None:
                    queue.append((run, pool.submit(next, run, None)))
                    yield result
    finally:
        pool.shutdown(cancel_futures=True)
