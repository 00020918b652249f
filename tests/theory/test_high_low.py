from dataclasses import asdict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skqbc import theory


def test_closed_forms_match_reference(reference):
    table = reference["high_low"]
    kept = [theory.high_low(1, "committee", size) for size in table["committee_size"]]
    fresh = [theory.high_low(1, "fresh_committee", size) for size in table["committee_size"]]
    random = table["random_inputs"]
    for found, expected in [
        ([curve.information_gain for curve in kept], table["gain"]),
        ([3 * curve.gibbs_error for curve in kept], table["mean_volume_ratio"]),
        ([curve.information_gain for curve in fresh], table["gain_fresh_committee"]),
        (theory.high_low(random["P"]).gibbs_error, random["eps_gibbs"]),
    ]:
        assert_allclose(found, expected, rtol=0, atol=table["abs_tol"])


def largest_deviation(games, exact):
    """Return the largest gap between simulated and exact means, in standard errors."""
    gaps = []
    for field, values in asdict(games).items():
        if values.ndim == 2:
            standard_error = values.std(axis=0) / np.sqrt(len(values)) + 1e-9
            gaps.append(np.abs(values.mean(axis=0) - getattr(exact, field)) / standard_error)
    return np.max(gaps)


@pytest.mark.parametrize("n_members", [2, 8])
@pytest.mark.parametrize("rule", ["random", "bisection", "committee", "fresh_committee"])
def test_games_agree_with_the_closed_form(rule, n_members):
    games = theory.simulate_high_low(8, rule, n_members, n_runs=40_000, random_state=0)
    assert largest_deviation(games, theory.high_low(games.n_queries, rule, n_members)) < 4


def test_games_tell_a_kept_committee_from_a_fresh_one():
    games = theory.simulate_high_low(8, "committee", n_runs=40_000, random_state=0)
    assert largest_deviation(games, theory.high_low(games.n_queries, "fresh_committee")) > 8


def test_a_literal_game_has_the_same_volume():
    # One threshold throughout, and inputs screened one by one until the four members tie.
    generator = np.random.default_rng(0)
    teacher, low, high = generator.random(20_000), np.zeros(20_000), np.ones(20_000)
    for _ in range(3):
        members, query = generator.uniform(low, high, (4, low.size)), low.copy()
        waiting = np.arange(low.size)
        while waiting.size > 20:
            query[waiting] = generator.uniform(low[waiting], high[waiting])
            waiting = waiting[(members[:, waiting] < query[waiting]).sum(axis=0) != 2]
        low, high = np.where(teacher < query, (low, query), (query, high))
    volumes = np.log(high - low)
    error = 4 * volumes.std() / np.sqrt(volumes.size)
    assert volumes.mean() == pytest.approx(theory.high_low(3, "committee", 4).log_volume, abs=error)


def test_long_games_keep_their_precision_and_their_seed():
    first, again = (
        theory.simulate_high_low(3000, "committee", n_runs=4, random_state=1) for _ in range(2)
    )
    assert_array_equal(first.log_volume, again.log_volume)
    assert first.log_volume[:, -1].mean() / 3000 == pytest.approx(-0.570, abs=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.high_low(-1), "cannot be negative"),
        (lambda: theory.high_low(1.5), "whole numbers"),
        (lambda: theory.high_low(1, "committee", 5), "must be even"),
        (lambda: theory.simulate_high_low(1, "kinzel_rujan"), "rule must be one of"),
        (lambda: theory.simulate_high_low(1, n_runs=0), "n_runs"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
