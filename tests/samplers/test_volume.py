import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.exceptions import ConvergenceWarning

from skqbc.samplers import _volume, log_volume
from skqbc.samplers._cone import build_cone
from skqbc.samplers._geometry import unit

METHODS = ["billiard", "hmc", "metropolis"]


def measure(constraints, method, n_samples=1000, seed=0):
    n_steps = 8 * min(constraints.shape) if method == "metropolis" else None
    return log_volume(
        constraints, n_samples=n_samples, method=method, n_steps=n_steps, random_state=seed
    )


def agrees(volume, exact, largest_error):
    return abs(volume.estimate - exact) < 4 * volume.standard_error < 4 * largest_error


def wedge(angle):
    return np.array([[0, 1], [np.sin(angle), -np.cos(angle)]]) @ ortho_group.rvs(2, random_state=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("angle", [3.0, 0.1, 1e-8])
def test_wedge(method, angle):
    assert agrees(measure(wedge(angle), method), np.log(angle / (2 * np.pi)), 0.05)


@pytest.mark.parametrize(
    ("method", "dimension"), [("billiard", 250), ("hmc", 250), ("metropolis", 20)]
)
def test_rotated_orthant(method, dimension):
    volume = measure(ortho_group.rvs(dimension, random_state=0), method, n_samples=400)
    assert agrees(volume, -dimension * np.log(2), 0.4)


@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_counting(method):
    rng = np.random.default_rng(0)
    constraints = rng.standard_normal((10, 5)) * [1, 2, 1, 1, 0.5] + [2, 0, 1, 0, 0]
    inside = (rng.standard_normal((400_000, 5)) @ constraints.T > 0).all(axis=1)
    assert inside.sum() > 5000
    assert agrees(measure(constraints, method), np.log(inside.mean()), 0.07)


@pytest.mark.parametrize("method", METHODS)
def test_70000_constraints(method):
    walls = np.eye(3) - 0.2
    constraints = np.vstack([np.random.default_rng(0).uniform(0.5, 1, (70_000, 3)), walls])
    corner = np.pi - np.arccos(unit(walls[0]) @ unit(walls[1]))
    triangle = (3 * corner - np.pi) / (4 * np.pi)  # Girard's theorem
    volume = log_volume(constraints, n_samples=300, method=method, n_steps=4, random_state=0)
    assert agrees(volume, np.log(triangle), 0.15)


def test_the_standard_error_is_the_real_spread():
    volumes = np.array([measure(np.eye(12), "auto", 500, seed) for seed in range(60)])
    z_scores = (volumes[:, 0] + 12 * np.log(2)) / volumes[:, 1]
    assert abs(z_scores.mean()) < 0.5
    assert 0.7 < z_scores.std() < 1.35


def test_gaussian_draws_give_the_wrong_volume(monkeypatch):
    def gaussian(rows, n_samples, method, n_steps, rng, n_threads):
        cone = build_cone(rows)
        spread = rng.standard_normal((n_samples, cone.dimension)) * cone.widths @ cone.axes.T
        return unit(np.sqrt(cone.dimension) * cone.centre + spread), None

    monkeypatch.setattr(_volume, "sample_cone", gaussian)
    assert not agrees(measure(np.eye(30), "auto"), -30 * np.log(2), np.inf)


def test_free_directions_change_nothing():
    rows = np.random.default_rng(0).standard_normal((2, 500))
    angle = np.pi - np.arccos(unit(rows[0]) @ unit(rows[1]))
    assert agrees(measure(rows, "auto"), np.log(angle / (2 * np.pi)), 0.05)


def test_threads_do_not_change_the_result():
    assert log_volume(np.eye(40), random_state=0) == log_volume(
        np.eye(40), random_state=0, n_jobs=2
    )


def test_a_cone_too_thin_for_doubles_warns():
    with pytest.warns(ConvergenceWarning, match="too thin"):
        volume = measure(wedge(1e-13), "auto")
    assert agrees(volume, np.log(1e-13 / (2 * np.pi)), 0.05)


def test_too_few_samples_for_a_standard_error():
    with pytest.raises(ValueError, match=r"n_samples .* at least 200"):
        log_volume(np.eye(2), n_samples=10)
