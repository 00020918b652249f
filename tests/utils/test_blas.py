from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from skqbc import EPClassifier
from skqbc._utils.blas import _came_with, single_threaded


def libraries():
    return [info for info in threadpool_info() if info["user_api"] == "blas"]


def threads():
    return {info["num_threads"] for info in libraries()}


@pytest.fixture(autouse=True)
def _two_threads():
    with threadpool_limits(2):
        if threads() != {2}:
            pytest.skip("needs a BLAS whose threads can be set")
        yield


def test_limits_nest():
    with single_threaded():
        with single_threaded("scipy"):
            assert threads() == {1}
        assert threads() == {1}
    assert threads() == {2}


def test_threads_whose_limits_overlap_leave_none_behind():
    with ThreadPoolExecutor(1) as other_thread:
        theirs = single_threaded()
        with single_threaded():
            other_thread.submit(theirs.__enter__).result()
        other_thread.submit(theirs.__exit__, None, None, None).result()
    assert threads() == {2}


def test_a_fit_keeps_at_most_one_library_threaded():
    def kernel(X, Y):
        seen.append(sum(info["num_threads"] > 1 for info in libraries()))
        return X @ Y.T

    seen, X = [], np.random.default_rng(0).standard_normal((450, 3))
    EPClassifier(kernel=kernel, noise=1).fit(X[:10], X[:10, 0] > 0).predict(X)
    assert set(seen) == {0}
    EPClassifier(kernel=kernel, noise=1).fit(X, X[:, 0] > 0)
    assert max(seen) == 1


def test_a_failed_fit_gives_the_threads_back():
    with pytest.raises(ValueError, match="positive semi-definite"):
        EPClassifier(kernel=lambda X, Y: 1 - 9 * X @ Y.T + 9 * (X @ Y.T > 1.5)).fit(
            np.eye(6) + np.roll(np.eye(6), 1, axis=0), np.arange(6) % 2
        )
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
