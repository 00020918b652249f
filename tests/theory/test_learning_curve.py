from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import simpson
from scipy.special import entr

from skqbc import theory
from skqbc.theory import _learning_curve

FIELDS = {
    "q": "overlap",
    "eps_gibbs": "gibbs_error",
    "eps_bayes": "bayes_error",
    "log_volume": "log_volume",
    "gain": "information_gain",
}
RULES = {
    "committee_2": ("committee", 2),
    "committee_4": ("committee", 4),
    "committee_6": ("committee", 6),
    "bisection": ("bisection",),
    "kinzel_rujan": ("kinzel_rujan",),
}


@pytest.mark.parametrize("case", ["noiseless", "probit", "flip_5_percent", "flip_20_percent"])
def test_state_evolution_matches_reference(reference, case):
    table = reference["state_evolution"]
    row = table[case]
    curve = theory.state_evolution(row["alpha"], noise=row["sigma2"] ** 0.5, flip_rate=row["flip"])
    for key, field in FIELDS.items():
        assert_allclose(getattr(curve, field), row[key], rtol=0, atol=table["abs_tol"])


@pytest.mark.parametrize("alpha", [1e3, 1e12])
def test_random_inputs_have_the_known_asymptotes(reference, alpha):
    table, curve = reference["random_asymptotics"], theory.learning_curve(alpha)
    found = {
        "alpha_eps_gibbs": alpha * curve.gibbs_error,
        "alpha_eps_bayes": alpha * curve.bayes_error,
        "gain_over_eps_gibbs": curve.information_gain / curve.gibbs_error,
        "log_volume_plus_ln_alpha": curve.log_volume + np.log(alpha),
    }
    for key, value in found.items():
        assert value == pytest.approx(table[key], abs=table["abs_tol"])


@pytest.mark.parametrize("name", RULES)
def test_query_rules_match_reference(reference, name):
    table = reference["qbc_curves"]
    curve = theory.learning_curve(table["alpha"], *RULES[name])
    for key, expected in table[name].items():
        assert_allclose(getattr(curve, FIELDS[key]), expected, rtol=table["rel_tol"])


def test_asymptotic_gains_match_reference(reference):
    table = reference["qbc_asymptotic_gain"]
    found = [theory.asymptotic_information_gain(size) for size in table["committee_size"]]
    found += [theory.learning_curve(50, r).information_gain for r in ("bisection", "kinzel_rujan")]
    expected = [*table["gain"], table["bisection"], table["kinzel_rujan"]]
    assert_allclose(found, expected, rtol=0, atol=table["abs_tol"])


@pytest.mark.parametrize(
    "solve",
    [
        lambda alpha: theory.learning_curve(alpha, "committee", 2),
        lambda alpha: theory.learning_curve(alpha, "committee", 14),
        lambda alpha: theory.learning_curve(alpha, "bisection"),
        lambda alpha: theory.learning_curve(alpha, "kinzel_rujan"),
        theory.state_evolution,
        lambda alpha: theory.state_evolution(alpha, noise=0.3, flip_rate=0.1),
    ],
)
def test_log_volume_is_minus_the_integral_of_the_gain(solve):
    alpha = 27.3 * np.linspace(0, 1, 151) ** 2
    curve = solve(alpha)
    assert curve.log_volume[-1] == pytest.approx(-simpson(curve.information_gain, x=alpha), 1e-6)


def test_bisection_halves_the_volume_with_every_label():
    alpha = np.array([1e-9, 0.37, 7.7, 14.5, 400])
    assert_allclose(theory.learning_curve(alpha, "bisection").log_volume, -alpha * np.log(2), 1e-7)


def test_committees_approach_bisection_as_they_grow():
    alpha = [0.01, 1.3, 6]
    errors = [theory.learning_curve(alpha, "committee", n).gibbs_error for n in (2, 14, 10**6)]
    assert (np.diff(errors, axis=0) < 0).all()
    assert_allclose(errors[-1], theory.learning_curve(alpha, "bisection").gibbs_error, rtol=1e-5)


@pytest.mark.parametrize("start", [15, 19, 300])
def test_error_decays_at_the_asymptotic_gain(start):
    before, after = theory.learning_curve([start, start + 1], "committee").gibbs_error
    assert np.log(before / after) == pytest.approx(theory.asymptotic_information_gain(2), abs=1e-6)


def test_flips_leave_their_own_entropy_in_every_label():
    gain = theory.state_evolution(1e9, flip_rate=0.1).information_gain
    assert gain == pytest.approx(entr(0.1) + entr(0.9), abs=1e-8)


@pytest.mark.parametrize("rule", ["random", "committee", "bisection", "kinzel_rujan"])
def test_results_take_the_shape_and_order_of_alpha(rule):
    alpha = np.array([[5, 0], [0.2, 5]])
    together = np.array(astuple(theory.learning_curve(alpha, rule)))
    for index, load in np.ndenumerate(alpha):
        alone = astuple(theory.learning_curve(load, rule))
        assert all(isinstance(value, float) for value in alone)
        assert_allclose(together[:, *index], alone, rtol=1e-10)
    assert_allclose(together[:, 0, 1], [0, 0, 0.5, 0.5, 0, np.log(2)], atol=1e-8)
    assert theory.learning_curve([], rule).gibbs_error.shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.learning_curve([1, -1]), "alpha cannot be negative"),
        (lambda: theory.learning_curve(np.nan), "alpha must be finite"),
        (lambda: theory.learning_curve("3"), "alpha must be a number"),
        (lambda: theory.learning_curve(1, "margin"), "rule must be one of"),
        (lambda: theory.learning_curve(1, "committee", 3), "must be even.*Use 2 or 4"),
        (lambda: theory.asymptotic_information_gain(0), "at least 2"),
        (lambda: theory.state_evolution(1, noise=-1), "noise cannot be negative"),
        (lambda: theory.state_evolution(1, noise=[1, 2]), "noise must be one number"),
        (lambda: theory.state_evolution(1, flip_rate=0.5), "below 0.5"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_unresolved_curve_raises(monkeypatch):
    monkeypatch.setattr(_learning_curve, "_N_TERMS", 5)
    with pytest.raises(theory.ConvergenceError):
        theory.learning_curve(1, "committee", 98)
    with pytest.raises(theory.ConvergenceError):
        theory.state_evolution(1e200)
