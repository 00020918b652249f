import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from skqbc import ActiveLearner, EPClassifier, simulate
from skqbc._utils.blas import _came_with, single_threaded


def threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def _two_threads():
    with threadpool_limits(2):
        if threads() != {2}:
            pytest.skip("needs a BLAS whose threads can be set")
        yield


def test_the_limit_lasts_until_the_last_of_overlapping_users_leaves():
    first, second = single_threaded(), single_threaded()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert threads() == {1}
    second.__exit__(None, None, None)
    assert threads() == {2}


def test_a_failed_fit_gives_the_threads_back():
    with pytest.raises(ValueError, match="positive semi-definite"):
        EPClassifier(kernel=lambda X, Y: 1 - 9 * X @ Y.T + 9 * (X @ Y.T > 1.5)).fit(
            np.eye(6) + np.roll(np.eye(6), 1, axis=0), np.arange(6) % 2
        )
    assert threads() == {2}


def test_simulations_on_threads_give_the_threads_back():
    entered, finished = threading.Barrier(2), threading.Event()

    def first_in_first_out(learner, X_pool, n_instances):
        entered.wait(60)
        if len(X_pool) > 6:
            finished.wait(60)
        return np.arange(n_instances)

    def run(n_rows):
        learner = ActiveLearner(query_strategy=first_in_first_out)
        simulate(np.eye(n_rows), np.arange(n_rows) % 2, learner, n_labels=1, n_repeats=1)
        finished.set()

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run, 9)
        while not (entered.n_waiting or first.done()):
            time.sleep(0.01)
        pool.submit(run, 12).result()
        first.result()
    assert threads() == {2}


@pytest.mark.parametrize(
    ("path", "package"),
    [
        ("site-packages/numpy.libs/libscipy_openblas64_.so", "numpy"),
        ("site-packages/scipy.libs/libscipy_openblas.so", "scipy"),
        ("site-packages/scipy/.dylibs/libscipy_openblas.dylib", "scipy"),
        ("envs/work/lib/libopenblas.so", None),
    ],
)
def test_a_library_is_known_by_its_folder(path, package):
    assert next((name for name in ("numpy", "scipy") if _came_with(path, name)), None) == package
