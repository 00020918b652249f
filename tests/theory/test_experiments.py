from dataclasses import astuple

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from skqbc import AMPClassifier, theory
from skqbc.strategies import LabelInformedALAMP, Margin


def deviations(runs, expected):
    """Return how many standard errors the mean of the runs is from each expected value."""
    return np.abs(runs.mean(axis=0) - expected) * np.sqrt(len(runs)) / runs.std(axis=0, ddof=1)


def test_committee_learning_follows_the_replica_curve():
    alpha = np.arange(1, 5.1, 0.5)
    runs = theory.simulate_learning_curve(
        alpha, "committee", n_features=50, n_runs=6, random_state=0
    )
    error, curve = runs.gibbs_error.mean(axis=0), theory.learning_curve(alpha, "committee")
    # Tolerances are four standard errors. One run's error varies by 16%, its decay rate by 0.05,
    # one query's entropy by 0.18, and its wait by as much as its mean. examples/papers/checks.py
    # has runs enough for closer limits.
    per_run, per_query = 4 / np.sqrt(6), 4 / np.sqrt(runs.rows_screened.size)
    assert_allclose(error, curve.gibbs_error, rtol=0.16 * per_run)
    assert (error / curve.gibbs_error).mean() == pytest.approx(1, abs=0.15)
    assert error[-1] < 0.6 * theory.learning_curve(5).gibbs_error
    slopes = [np.polyfit(alpha[2:], np.log(e[2:]), 1)[0] for e in (error, curve.gibbs_error)]
    assert slopes[0] == pytest.approx(slopes[1], abs=0.05 * per_run)
    gain = curve.information_gain.mean()
    assert runs.information_gain.mean() == pytest.approx(gain, abs=0.18 * per_query)
    assert (runs.rows_screened * runs.gibbs_error).mean() == pytest.approx(1, abs=per_query)


@pytest.mark.parametrize("rule", ["committee", "kinzel_rujan"])
def test_constructed_queries_shrink_the_volume_at_the_predicted_rate(rule):
    run = theory.simulate_learning_curve(
        25, rule, n_features=8, n_runs=1, constructed=True, random_state=0
    )
    # 200 labels, each with a gain whose standard deviation is about 0.55.
    assert run.log_volume.item() == pytest.approx(theory.learning_curve(25, rule).log_volume, 0.25)
    assert run.gibbs_error.item() < 1e-4


@pytest.mark.parametrize("labels", [{}, {"noise": 0.5}, {"flip_rate": 0.05}])
def test_amp_matches_state_evolution(labels):
    amp = AMPClassifier(**{"noise": 0, **labels}, fit_intercept=False, solver="amp")
    runs = theory.simulate_learning_curve(
        [1, 3], estimator=amp, n_features=300, n_runs=10, random_state=0, **labels
    )
    right = theory.state_evolution(runs.n, **labels)
    wrong = theory.state_evolution(runs.n, noise=0.5 * (not labels))
    for field in ("bayes_error", "gibbs_error", "log_volume"):
        assert (deviations(getattr(runs, field), getattr(right, field)) < 4).all()
        assert deviations(getattr(runs, field), getattr(wrong, field)).max() > 6


def test_alamp_halves_the_volume_with_every_label():
    runs = theory.simulate_pool(10, np.arange(1, 10) * 0.3, n_runs=1, random_state=0)
    assert_allclose(runs.log_volume[0], -runs.n * np.log(2), rtol=0, atol=0.02)


def test_label_informed_alamp_matches_reference_and_respects_the_bound(reference):
    table = reference["label_informed"]
    expected = {key: np.array(values[:3]) for key, values in table["alpha_3"].items()}
    runs = theory.simulate_pool(3, table["n"][:3], LabelInformedALAMP(), n_runs=4, random_state=0)
    for found, key in [(runs.log_volume, "log_volume"), (runs.bayes_error, "eps_bayes")]:
        assert (np.abs(found.mean(axis=0) - expected[key]) < expected[f"{key}_abs_tol"]).all()
    assert runs.log_volume[:, 0].mean() > theory.minimal_volume(3, 0.3).log_volume


def test_any_student_of_a_whole_pool_has_that_pools_volume():
    settings = {"n_features": 10, "n_runs": 1, "random_state": 0}
    logistic = LogisticRegression(fit_intercept=False)
    ours = theory.simulate_pool(2, [2, 0], estimator=None, **settings)
    other = theory.simulate_pool(2, [2, 0], Margin(on="score"), logistic, **settings)
    assert_allclose(ours.log_volume, other.log_volume, atol=0.05)
    assert_allclose(other.information_gain, [[0, np.log(2)]])
    assert other.model_error[0, 0] != other.bayes_error[0, 0]


def test_a_seed_fixes_the_result_for_any_n_jobs():
    settings = {"n_features": 5, "n_runs": 3, "random_state": 1}
    alone = theory.simulate_learning_curve(1, "committee", **settings)
    with parallel_config("threading"):
        shared = theory.simulate_learning_curve(1, "committee", n_jobs=2, **settings)
    for one, other in zip(astuple(alone), astuple(shared), strict=True):
        assert_array_equal(one, other)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.simulate_learning_curve(-1), "cannot be negative"),
        (lambda: theory.simulate_learning_curve([]), "flat list"),
        (lambda: theory.simulate_learning_curve(1, "committee", 3), "must be even"),
        (lambda: theory.simulate_learning_curve(1, flip_rate=0.1), "Flips need an estimator"),
        (lambda: theory.simulate_learning_curve(1, estimator=AMPClassifier()), "fit_intercept"),
        (lambda: theory.simulate_pool(3, 4), "above alpha"),
        (lambda: theory.simulate_pool(3, 1, n_features=1), "n_features"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
