"""The pass over a pool: exact, the same for any chunks, and in bounded memory."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skqbc import EPClassifier
from skqbc._utils import rows
from skqbc._utils.hashing import fingerprints, lottery
from skqbc.strategies import Margin
from skqbc.strategies._pool import Pool
from skqbc.strategies._ranking import best_rows


def first_column(chunk, positions):
    return chunk[:, 0], lambda some: chunk[some, 1]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    kinds=st.lists(st.integers(0, 11), min_size=1, max_size=60),
    barred=st.sets(st.integers(0, 59)),
    count=st.integers(1, 14),
    chunk=st.integers(1, 25),
    distinct=st.booleans(),
)
def test_best_rows_equal_a_full_sort(kinds, barred, count, chunk, distinct):
    kinds = np.array(kinds)
    scores = np.array([-np.inf, -2, 0, 0, 0, 1, 1, 3, 4, 5, np.inf, np.inf])[kinds]
    offered = [i for i in range(len(kinds)) if i not in barred]
    order = sorted(offered, key=lambda i: (-scores[i], lottery(np.array([i]), 5)[0]))
    if distinct:
        order = sorted(order, key=lambda i, o=order: kinds[i] in kinds[o[: o.index(i)]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "CHUNK_ROWS", chunk)
        pool, barred = Pool(np.column_stack([scores, kinds])), np.array(sorted(barred), int)
        found = best_rows(pool, first_column, count, barred, 5, distinct)
    assert found.positions.tolist() == order[:count]


def test_rounding_does_not_decide_among_copies(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_ROWS", 8)
    picks = set()
    for seed in range(10):
        scores = 0.3 + 1e-15 * np.random.default_rng(seed).normal(size=50)
        pool = Pool(np.column_stack([scores, np.ones(50)]))
        picks.add(best_rows(pool, first_column, 1, np.empty(0, int), 0, False).positions[0])
    assert picks == {lottery(np.arange(50), 0).argmin()}


def test_fingerprints_ignore_rounding_and_nothing_else():
    X = np.vstack([np.eye(40), np.random.default_rng(0).normal(size=(40, 40))])
    np.testing.assert_array_equal(fingerprints(X), fingerprints(X * (1 + 4e-16)))
    assert len(set(fingerprints(X))) == len(set(fingerprints(sparse.csr_array(X)))) == 80


def peak_bytes(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_memory_map_is_never_loaded_whole(tmp_path):
    pool = np.lib.format.open_memmap(tmp_path / "pool.npy", "w+", np.float32, (100_000, 256))
    np.random.default_rng(0).standard_normal(dtype=np.float32, out=pool)
    model = EPClassifier(kernel="linear", noise=0.5).fit(pool[:30], pool[:30, 0] > 0)
    for state in (model, EPClassifier()):
        assert peak_bytes(Margin("score"), state, pool, 5) < pool.nbytes / 2


def test_a_sparse_pool_is_never_made_dense():
    rng, shape = np.random.default_rng(0), (20_000, 100_000)
    cells = np.repeat(np.arange(shape[0]), 10), rng.integers(shape[1], size=10 * shape[0])
    pool = sparse.csr_array((np.ones(len(cells[0])), cells), shape)
    model = EPClassifier(kernel="linear", noise=0.5).fit(pool[:30], np.arange(30) % 2)
    dense_shortlist = 160 * shape[1] * 8
    for state in (model, EPClassifier()):
        assert peak_bytes(Margin(), state, pool, 20) < dense_shortlist / 2
    assert Margin().scores(model, pool[:6000]).shape == (6000,)


def test_a_batch_of_a_thousand_from_a_long_pool_fits_in_memory():
    pool = np.random.default_rng(0).normal(size=(200_000, 4))
    model = EPClassifier(kernel="linear", noise=0.5).fit(pool[:30], pool[:30, 0] > 0)
    assert peak_bytes(Margin(), model, pool, 1000) < 300e6


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_huge_column_does_not_make_rows_copies_of_each_other(store):
    table = np.column_stack([np.arange(20.0), np.full(20, 1.7e18)])
    assert len(np.unique(fingerprints(store(table)))) == 20
