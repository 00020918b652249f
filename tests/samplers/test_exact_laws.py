"""Draws against laws that are known exactly. EP's Gaussian must fail the same tests."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from skqbc.samplers import sample_version_space
from skqbc.samplers._geometry import unit
from skqbc.samplers._whitening import fit_whitening
from skqbc.testing import check_sampler
from skqbc.testing._laws import describe, find_difference, rejection_sample

METHODS = ["billiard", "hmc", "metropolis"]


def sampler(method, metropolis_steps=16):
    n_steps = metropolis_steps if method == "metropolis" else None
    return lambda constraints, n, rng: sample_version_space(
        constraints, n, method=method, n_steps=n_steps, random_state=rng
    )


def ep_gaussian(constraints, n, rng):
    rows = unit(constraints)
    fit = fit_whitening(rows, np.zeros((2, len(rows))), damping=0.7, max_sweeps=100)
    return unit(fit.mean + rng.standard_normal((n, rows.shape[1])) @ fit.factor.T)


def difference(draw, constraints, exact, walls=None, n_draws=4000):
    rng = np.random.default_rng(0)
    centre = unit(exact(1000, rng).mean(axis=0))

    def measure(draws):
        measures = describe(constraints if walls is None else walls, draws, centre)
        return dict(list(measures.items())[:20])

    return find_difference(
        lambda n: measure(draw(constraints, n, rng)), lambda n: measure(exact(2 * n, rng)), n_draws
    )


def wedge(angle):
    def on_circle(angles):
        return np.column_stack([np.cos(angles), np.sin(angles)])

    walls = on_circle(np.array([0.4 + np.pi / 2, 0.4 + angle - np.pi / 2]))
    return walls, lambda n, rng: on_circle(0.4 + rng.uniform(0, angle, n))


def orthant(dimension):
    walls = stats.ortho_group.rvs(dimension, random_state=0)
    return walls, lambda n, rng: unit(np.abs(rng.standard_normal((n, dimension))) @ walls)


def polygon(n_sides):
    """Nearly the cap z > cos(0.5). Every row is a wall."""

    def point(height, around):
        radius = np.sqrt(1 - height**2)
        return np.column_stack([radius * np.cos(around), radius * np.sin(around), height])

    walls = point(np.full(n_sides, np.sin(0.5)), np.arange(n_sides) * 2 * np.pi / n_sides)
    return walls, lambda n, rng: point(rng.uniform(np.cos(0.5), 1, n), rng.uniform(0, 2 * np.pi, n))


def calibration_p_value(draw, n_teachers=200, n_draws=9):
    """A teacher is a draw from the version space of its own labels, so its rank is uniform."""
    rng, ranks = np.random.default_rng(0), []
    for _ in range(n_teachers):
        teacher, X = unit(rng.standard_normal(6)), rng.standard_normal((30, 6))
        constraints = unit(X * np.sign(X @ teacher)[:, None])
        points = np.vstack([teacher, draw(constraints, n_draws, rng)])
        measures = np.array([(constraints @ points.T).min(axis=0), points[:, 0], points @ X[0]])
        ranks.append((measures[:, 1:] < measures[:, :1]).sum(axis=1))
    counts = [np.bincount(column, minlength=n_draws + 1) for column in np.transpose(ranks)]
    return stats.chisquare(counts, axis=1).pvalue.min()


@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_rejection_sampling(method):
    check_sampler(sampler(method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("angle", [3.0, 1e-3, 1e-8])
def test_wedge(method, angle):
    walls, exact = wedge(angle)
    rng = np.random.default_rng(0)
    # A cosine cannot resolve the thinnest wedge, but a margin can.
    assert not find_difference(
        lambda n: {"margin": sampler(method)(walls, n, rng) @ walls[0]},
        lambda n: {"margin": exact(4 * n, rng) @ walls[0]},
        10_000,
    )


@pytest.mark.parametrize(
    ("method", "dimension"),
    [("billiard", 20), ("billiard", 250), ("hmc", 20), ("hmc", 250), ("metropolis", 20)],
)
def test_rotated_orthant(method, dimension):
    assert not difference(sampler(method, 200), *orthant(dimension))


def test_metropolis_in_an_orthant_of_250_dimensions():
    # The walk is too slow for thousands of draws, but each draw has 250 half-normal margins.
    walls, _ = orthant(250)
    rng = np.random.default_rng(0)

    def p_value(draw):
        margins = draw(walls, 5, rng)[1:] @ walls.T * np.sqrt(250)
        return stats.kstest(margins.ravel(), stats.halfnorm.cdf).pvalue

    assert p_value(sampler("metropolis", 30_000)) > 0.001
    assert p_value(ep_gaussian) < 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_70000_walls(method):
    walls, exact = polygon(70_000)
    assert not difference(sampler(method, 6), walls, exact, walls[::700], n_draws=1000)


@pytest.mark.parametrize("method", METHODS)
def test_a_few_walls_after_70000_redundant_rows(method):
    rng = np.random.default_rng(0)
    walls = np.eye(3) - 0.2
    constraints = np.vstack([rng.uniform(0.5, 1, (70_000, 3)), walls])
    exact = partial(rejection_sample, walls)
    assert not difference(sampler(method, 4), constraints, exact, walls, n_draws=2000)


@pytest.mark.parametrize("method", METHODS)
def test_calibration_ranks(method):
    assert calibration_p_value(sampler(method, 500)) > 0.001


def test_the_same_tests_fail_eps_gaussian():
    def ep_inside(constraints, n, rng):
        draws = ep_gaussian(constraints, 4 * n, rng)
        return draws[(draws @ constraints.T > 0).all(axis=1)][:n]

    with pytest.raises(AssertionError, match="break a constraint"):
        check_sampler(ep_gaussian)
    with pytest.raises(AssertionError, match="not uniform"):
        check_sampler(ep_inside)
    assert difference(ep_gaussian, *wedge(1e-3))
    assert difference(ep_gaussian, *orthant(250), n_draws=1000)
    walls, exact = polygon(70_000)
    assert difference(ep_gaussian, walls, exact, walls[::700], n_draws=1000)
    assert calibration_p_value(ep_gaussian) < 1e-10


def test_a_wrong_whitening_costs_speed_but_not_exactness(monkeypatch):
    def distorted(rows, sites, **options):
        fit = fit_whitening(rows, sites, **options)
        return fit._replace(factor=fit.factor * np.geomspace(0.4, 2, rows.shape[1]))

    monkeypatch.setattr("skqbc.samplers._cone.fit_whitening", distorted)
    assert not difference(sampler("billiard"), *orthant(8), n_draws=10_000)


def test_rows_that_are_only_checked_are_still_obeyed(monkeypatch):
    monkeypatch.setattr("skqbc.samplers._billiard._DISTANT", 0.0)
    monkeypatch.setattr("skqbc.samplers._billiard._PILOT_ROUNDS", 1)
    walls, exact = polygon(600)
    assert not difference(sampler("billiard"), walls, exact, walls[::6], n_draws=10_000)


@pytest.mark.parametrize("method", METHODS)
def test_a_warm_start_has_the_new_law(method):
    walls, exact = orthant(5)

    def warm(constraints, n, rng):
        earlier = rejection_sample(constraints[:-1], n, rng)
        n_steps = 64 if method == "metropolis" else None
        draws = sample_version_space(
            constraints, n, method=method, n_steps=n_steps, start=earlier, random_state=rng
        )
        assert len(np.unique(draws[:, 0].round(12))) > 0.99 * n
        return draws

    assert not difference(warm, walls, exact)
