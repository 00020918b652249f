import _thread
import os
import signal
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import sparse
from scipy.stats import ortho_group
from sklearn.exceptions import ConvergenceWarning

from skqbc import EmptyVersionSpaceError
from skqbc.samplers import _billiard, _kernels, log_volume, sample_version_space
from skqbc.samplers._cone import build_cone
from skqbc.samplers._geometry import unit
from skqbc.samplers._sample import _choose_walk
from skqbc.testing import version_spaces

METHODS = ["billiard", "hmc", "metropolis"]
quick = settings(deadline=None, derandomize=True, database=None)


def teacher_cone(dimension, n_rows, last_margin=1.0):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((n_rows, dimension))
    rows[:, 0] = np.abs(rows[:, 0]) * np.geomspace(1, last_margin, n_rows)
    return rows @ ortho_group.rvs(dimension, random_state=rng)


def slab(gap, dimension):
    rows = np.zeros((2, dimension))
    rows[:, :2] = [[gap, 1], [gap, -1]]
    return rows @ ortho_group.rvs(dimension, random_state=0)


@settings(quick, max_examples=150)
@given(version_spaces())
def test_the_default_gives_unit_draws_inside_any_cone_and_is_never_stuck(constraints):
    with warnings.catch_warnings(action="error"):
        draws = sample_version_space(constraints, 40, random_state=0)
    assert draws.shape == (40, constraints.shape[1])
    assert (draws @ constraints.T > 0).all()
    np.testing.assert_allclose(np.linalg.norm(draws, axis=1), 1)


@pytest.mark.filterwarnings("ignore:The sampler is stuck")
@pytest.mark.parametrize("method", ["hmc", "metropolis"])
@settings(quick, max_examples=25)
@given(version_spaces())
def test_the_other_methods_stay_inside_any_cone(method, constraints):
    draws = sample_version_space(constraints, 4, method=method, random_state=0)
    assert (draws @ constraints.T > 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_draws_depend_on_the_seed_but_not_on_threads(method):
    def draw(**options):
        n_steps = 20 if method == "metropolis" else 1
        cone = teacher_cone(10, 30)
        return sample_version_space(cone, 6000, method=method, n_steps=n_steps, **options)

    np.testing.assert_array_equal(draw(random_state=0), draw(random_state=0, n_jobs=2))
    assert not np.array_equal(draw(random_state=0), draw(random_state=1))


def test_n_steps_counts_metropolis_steps_and_half_are_accepted():
    def moved(n_steps):
        draws = sample_version_space(
            teacher_cone(8, 20), 20_000, method="metropolis", n_steps=n_steps, random_state=0
        )
        return np.mean(np.diff(draws[:, 0]) != 0)

    assert moved(1) == pytest.approx(0.5, abs=0.1)
    assert moved(1) + 0.15 < moved(2) < moved(8)


def test_a_start_that_no_longer_fits_is_left_behind():
    draws = sample_version_space(np.eye(3), 50, start=-np.ones((4, 3)), random_state=0)
    np.testing.assert_array_equal(
        draws, sample_version_space(np.eye(3), 50, n_steps=3, random_state=0)
    )


def test_a_warm_start_copies_the_survivors_evenly():
    start = unit(np.array([[5.0, 1, 1], [-1, 1, 1], [1, 1, 5]]))
    draws = sample_version_space(
        np.eye(3), 400, method="metropolis", n_steps=1, start=start, random_state=0
    )
    stayed = np.isclose(draws @ start.T, 1, rtol=0, atol=1e-12).sum(axis=0)
    assert stayed[1] == 0
    assert 50 < stayed[0] < 200
    assert 50 < stayed[2] < 200


@pytest.mark.parametrize(
    ("cone", "whiten"),
    [(teacher_cone(20, 40), True), (teacher_cone(220, 250), False)],
)
def test_auto_takes_hmc_only_in_many_dimensions(cone, whiten):
    assert _choose_walk(build_cone(cone), "auto", np.random.default_rng(0)).whiten is whiten


def test_auto_avoids_hmc_on_a_large_lopsided_cone():
    cone = np.eye(220)
    cone[:2, :2] = slab(1e-4, 2)
    assert _choose_walk(build_cone(cone), "auto", np.random.default_rng(0)).whiten


@pytest.mark.parametrize("method", ["hmc", "metropolis"])
def test_a_chain_that_cannot_cross_a_lopsided_cone_warns(method):
    cone = np.vstack([slab(1e-8, 3), np.ones(3)])
    with pytest.warns(ConvergenceWarning, match="stuck"):
        sample_version_space(cone, 20, method=method, random_state=0)


def test_flights_that_never_finish_warn(monkeypatch):
    tune = _billiard.Billiard._tune

    def tune_then_cripple(walk, rng):
        tune(walk, rng)
        walk.max_events = 1

    monkeypatch.setattr(_billiard.Billiard, "_tune", tune_then_cripple)
    with pytest.warns(ConvergenceWarning, match="of its moves failed"):
        sample_version_space(teacher_cone(20, 60), 5, random_state=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cone", [slab(1e-12, 2), slab(1e-15, 2), teacher_cone(10, 400, 1e-13)])
def test_a_cone_too_thin_for_doubles_warns_and_keeps_its_draws_inside(method, cone):
    with pytest.warns(ConvergenceWarning, match="too thin"):
        draws = sample_version_space(cone, 200, method=method, random_state=0)
    assert (draws @ cone.T > 0).all()


def test_a_cone_that_is_thin_in_every_direction_from_the_first_row():
    simplex = (np.eye(25) - 1 / 25 + 1e-9) @ ortho_group.rvs(25, random_state=0)
    margins = sample_version_space(simplex, 4000, random_state=0) @ simplex.T
    shares = margins / margins.sum(axis=1, keepdims=True)
    assert shares.var(axis=0).mean() == pytest.approx(24 / (25**2 * 26), rel=0.03)  # Dirichlet


@pytest.mark.parametrize("function", [lambda c: sample_version_space(c, 5), log_volume])
def test_a_conflict_is_named_by_its_original_positions(function):
    rows = [[0, 0, 0], [0, 0, 1], [0, 0, 2], [1, 0, 0], [0, 1, 0], [0, 0, 1], [-3, -1, 0]]
    with pytest.raises(EmptyVersionSpaceError, match="rows 3, 4, 6") as caught:
        function(rows)
    assert caught.value.rows == (3, 4, 6)


def test_the_rows_named_conflict_by_themselves_and_each_is_needed():
    rows = np.random.default_rng(0).standard_normal((200, 8))
    with pytest.raises(EmptyVersionSpaceError) as caught:
        sample_version_space(rows, 1)
    conflict = rows[list(caught.value.rows)]
    with pytest.raises(EmptyVersionSpaceError):
        sample_version_space(conflict, 1)
    for i in range(len(conflict)):
        assert build_cone(np.delete(conflict, i, axis=0)).dimension == 8


@pytest.mark.parametrize("rows", [np.empty((0, 4)), np.zeros((2, 4))])
def test_no_constraint_gives_the_whole_sphere(rows):
    draws = sample_version_space(rows, 10_000, random_state=0)
    np.testing.assert_allclose(draws.T @ draws / 10_000, np.eye(4) / 4, atol=0.015)
    assert log_volume(rows) == (0, 0)


@pytest.mark.parametrize("method", METHODS)
def test_one_dimension(method):
    draws = sample_version_space([[-2.0], [-1.0]], 20, method=method, random_state=0)
    np.testing.assert_allclose(draws, -1)


def test_every_form_of_the_same_rows_gives_the_same_draws_from_one_compilation():
    rows = np.array([[1, 2, 0], [0, 1, 1], [4, 0, -1], [1, 1, 1]])
    frozen = rows.astype(float)
    frozen.flags.writeable = False
    expected = sample_version_space(rows, 10, random_state=0)
    for form in (
        frozen,
        rows.tolist(),
        np.asfortranarray(rows, np.float32),
        sparse.csr_array(rows),
        rows * 2.0 ** np.array([[-900], [0], [900], [5]]),
        np.vstack([rows, rows[:2], np.zeros(3)]),
    ):
        np.testing.assert_allclose(
            sample_version_space(form, 10, random_state=0), expected, atol=1e-4
        )
    assert len(_kernels.billiard_moves.signatures) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"constraints": [[1, np.nan]]}, "NaN"),
        ({"constraints": [[1, np.inf]]}, "infinity"),
        ({"constraints": [1, 2]}, "2D array"),
        ({"constraints": sparse.eye_array(10**6)}, "GB of memory"),
        ({"n_samples": 0}, "n_samples"),
        ({"n_samples": 10**13}, "GB of memory"),
        ({"method": "gibbs"}, "method"),
        ({"n_steps": 1.5}, "n_steps"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"start": np.ones((3, 5))}, "start has 5 columns"),
        ({"random_state": "a"}, "random_state"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        sample_version_space(**{"constraints": np.eye(2), "n_samples": 3} | arguments)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_stops_a_long_run_within_one_round_of_calls(monkeypatch, request, n_jobs):
    # A shell's background job ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    calls, move = [], _billiard.Billiard.move

    def interrupted_move(walk, states, n_moves, rng):
        calls.append(n_moves)
        if len(calls) == 3:
            _thread.interrupt_main()
        return move(walk, states, n_moves, rng)

    monkeypatch.setattr(_billiard.Billiard, "move", interrupted_move)
    with pytest.raises(KeyboardInterrupt):
        sample_version_space(teacher_cone(20, 60), 1000, n_steps=10**6, n_jobs=n_jobs)
    assert sum(calls) < 10**5


def test_importing_does_not_load_numba():
    code = (
        "import sys, skqbc.samplers, skqbc.testing; print({'numba', 'hypothesis'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_freshly_compiled_and_cached_code_give_the_same_draws(tmp_path):
    code = (
        "import numpy as np; from skqbc.samplers import sample_version_space as sample; "
        "X = np.random.default_rng(0).normal(size=(100, 25)); "
        "print(sample(X * np.sign(X[:, :1]), 20, random_state=0).tobytes().hex())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", code], env=environment) for _ in "12"
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert fresh == cached
