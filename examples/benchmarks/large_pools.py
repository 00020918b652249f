"""Time and memory of a query on a million rows, beside a peer's pass over the same pool.

    python examples/benchmarks/large_pools.py [--rows N] [CASE ...]

The dense pool is a temporary file of 1.5 GB. Times are by the clock, the best of three; set
OMP_NUM_THREADS=1 for one thread. Memory is the most that the query allocates at once; the pool
itself does not count.
"""

from __future__ import annotations

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import dask.array
import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from skqbc import ActiveLearner, EPClassifier
from skqbc.strategies import Margin

WIDTH, VOCABULARY, WORDS_PER_TEXT = 384, 100_000, 30
N_LABELS, BATCH = 200, 100


class Pools:
    """Synthetic pools, each made when it is first needed."""

    def __init__(self, n_rows: int, folder: Path) -> None:
        self.n_rows, self.folder = n_rows, folder

    @cached_property
    def embeddings(self) -> np.ndarray:
        path, rng = self.folder / "pool.npy", np.random.default_rng(0)
        pool = np.lib.format.open_memmap(path, "w+", np.float32, (self.n_rows, WIDTH))
        rng.standard_normal(dtype=np.float32, out=pool)
        pool.flush()
        return np.load(path, mmap_mode="r")

    @cached_property
    def texts(self) -> sparse.csr_array:
        """Word counts whose frequencies fall as one over the rank, as in real text."""
        rng, n_words = np.random.default_rng(0), self.n_rows * WORDS_PER_TEXT
        words = (VOCABULARY ** rng.random(n_words)).astype(np.int32)
        starts = np.arange(0, n_words + 1, WORDS_PER_TEXT, dtype=np.int32)
        counts = sparse.csr_array((np.ones(n_words), words, starts), (self.n_rows, VOCABULARY))
        counts.sum_duplicates()
        return counts


def labelled(pool):
    """Return the first rows, labelled by a random linear rule."""
    rows = pool[:N_LABELS]
    scores = rows @ np.random.default_rng(1).normal(size=pool.shape[1])
    return rows, scores > np.median(scores)


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def query(learner: ActiveLearner, pool, batch: int = BATCH) -> Callable[[], object]:
    return lambda: learner.query(pool, batch)


def linear_learner(pool) -> ActiveLearner:
    learner = ActiveLearner(EPClassifier(kernel="linear"), Margin(on="score"), random_state=0)
    return learner.fit(*labelled(pool))


def against_logistic(pool):
    peer = LogisticRegression().fit(*labelled(pool))
    return query(linear_learner(pool), pool), lambda: peer.predict_proba(pool)


# A case returns the work to measure, and the work to compare it with.


def linear_margin(pools: Pools):
    """LogisticRegression.predict_proba"""
    return against_logistic(pools.embeddings)


def sparse_text(pools: Pools):
    """LogisticRegression.predict_proba"""
    return against_logistic(pools.texts)


def default_learner(pools: Pools):
    """RandomForestClassifier.predict_proba"""
    pool = pools.embeddings
    learner = ActiveLearner(random_state=0).fit(*labelled(pool))
    peer = RandomForestClassifier(random_state=0).fit(*labelled(pool))
    return query(learner, pool), lambda: peer.predict_proba(pool)


def default_on_text(pools: Pools):
    """the linear model's query"""
    learner = ActiveLearner(random_state=0).fit(*labelled(pools.texts))
    return query(learner, pools.texts), query(linear_learner(pools.texts), pools.texts)


def ten_times_the_batch(pools: Pools):
    """a batch of 100 from the same 20,000 rows"""
    pool = pools.embeddings[:20_000]
    learner = ActiveLearner(random_state=0).fit(*labelled(pool))
    return query(learner, pool, 10 * BATCH), query(learner, pool)


def ten_times_the_pool(pools: Pools):
    """a tenth of the pool"""
    pool = pools.embeddings
    learner = ActiveLearner(random_state=0).fit(*labelled(pool))
    return query(learner, pool), query(learner, pool[: len(pool) // 10])


def dask_array(pools: Pools):
    """the same pool without Dask"""
    pool, learner = pools.embeddings, linear_learner(pools.embeddings)
    blocks = [
        dask.array.from_delayed(
            dask.delayed(pool.__getitem__, traverse=False)(rows), pool[rows].shape, pool.dtype
        )
        for rows in (slice(start, start + 100_000) for start in range(0, len(pool), 100_000))
    ]
    return query(learner, dask.array.concatenate(blocks)), query(learner, pool)


CASES = {
    case.__name__: case
    for case in (
        default_learner,
        linear_margin,
        sparse_text,
        default_on_text,
        ten_times_the_batch,
        ten_times_the_pool,
        dask_array,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown cases {sorted(unknown)}; choose from {list(CASES)}")
    print("case,seconds,megabytes,compared_with,its_seconds,ratio")
    with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
        pools = Pools(arguments.rows, Path(folder))
        for name in arguments.cases or CASES:
            work, peer = CASES[name](pools)
            ours, theirs, memory = seconds(work), seconds(peer), megabytes(work)
            row = f"{name},{ours:.2f},{memory:.0f},{CASES[name].__doc__},{theirs:.2f}"
            print(f"{row},{ours / theirs:.2f}", flush=True)


if __name__ == "__main__":
    main()
