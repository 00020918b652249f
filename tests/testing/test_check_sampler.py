from functools import partial

import numpy as np
import pytest
from scipy.signal import lfilter

from skqbc.samplers._geometry import unit
from skqbc.testing import check_sampler
from skqbc.testing._laws import find_difference, rejection_sample


def rejection(constraints, n, rng, prior=lambda draws: draws):
    kept = np.empty((0, constraints.shape[1]))
    while len(kept) < n:
        draws = prior(rng.standard_normal((4 * n, constraints.shape[1])))
        kept = np.vstack([kept, draws[(constraints @ draws.T).min(axis=0) > 0]])
    return unit(kept[:n])


def sticky(constraints, n, rng):
    """Correct, but each draw is held for about 8 turns."""
    turns = np.cumsum(rng.random(n) < 1 / 8)
    return rejection_sample(constraints, turns[-1] + 1, rng)[turns]


def pulled(share):
    def sampler(constraints, n, rng):
        draws = rejection(constraints, n, rng)
        return unit((1 - share) * draws + share * unit(draws.mean(axis=0)))

    return sampler


def stretched_prior(draws):
    draws[:, 0] *= 1.1
    return draws


def avoids_walls(constraints, n, rng):
    draws = rejection(constraints, 2 * n, rng)
    return draws[(unit(constraints) @ draws.T).min(axis=0) > 0.005][:n]


def wrong_only_in_many_dimensions(constraints, n, rng):
    return pulled(0.1 * (constraints.shape[1] > 10))(constraints, n, rng)


def random_walk(n, rng, time):
    decay = np.exp(-1 / time)
    return lfilter([np.sqrt(1 - decay**2)], [1, -decay], rng.standard_normal(n + 10 * time))[-n:]


@pytest.mark.parametrize("sampler", [rejection, sticky])
def test_correct_samplers_pass(sampler):
    assert check_sampler(sampler) is None


@pytest.mark.parametrize("time", [1, 30, 300])
def test_correlated_draws_raise_no_false_alarm(time):
    rng = np.random.default_rng(0)
    for _ in range(40 // min(time, 8)):
        assert not find_difference(
            lambda n: {"x": random_walk(n, rng, time)}, lambda n: {"x": rng.normal(size=n)}, 4000
        )


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (pulled(0.2), "not uniform"),
        (pulled(0.03), "not uniform"),
        (partial(rejection, prior=stretched_prior), "not uniform"),
        (partial(rejection, prior=np.tanh), "not uniform"),
        (avoids_walls, "nearest wall is too rarely among its smallest"),
        (wrong_only_in_many_dimensions, "fewer rows than dimensions"),
        (lambda c, n, rng: np.repeat(rejection(c, 1, rng), n, axis=0), "not uniform"),
        (lambda c, n, rng: rejection(c, 20, rng)[np.arange(n) * 20 // n], "mix too slowly"),
        (lambda c, n, rng: rejection(c[1:], n, rng), "break a constraint"),
        (lambda c, n, rng: 2 * rejection(c, n, rng), "unit length"),
        (lambda c, n, rng: rejection(c, n, rng).T, "shape"),
        (lambda c, n, rng: np.nan * rejection(c, n, rng), "not finite"),
    ],
)
def test_faults_are_caught_and_named(sampler, message):
    with pytest.raises(AssertionError, match=message):
        check_sampler(sampler)


def test_bad_arguments():
    with pytest.raises(ValueError, match="sampler must be a function"):
        check_sampler("billiard")
    with pytest.raises(ValueError, match="n_samples"):
        check_sampler(rejection, n_samples=10)
