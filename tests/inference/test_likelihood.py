import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from skqbc.inference._information import probit_information
from skqbc.inference._likelihood import Likelihood, class_log_proba

# y, ω, V, σ², ρ, then ln Z, g and Γ computed with arbitrary precision.
OUTPUT_FUNCTION = [
    (1, 0, 1, 0, 0, -0.69314718056, 0.797884560803, 0.636619772368),
    (1, 3, 1, 0, 0, -0.00135080996475, 0.00443783904213, 0.0133332115417),
    (1, -5, 1, 0, 0, -15.064998394, 5.18650396713, 0.967303565383),
    (1, -40, 1, 0, 0, -804.608442014, 40.0249688472, 0.999377331622),
    (-1, 0.5, 0.3, 0, 0, -1.71116495791, -2.65792610838, 2.63469435032),
    (1, -2, 0.3, 0.25, 0, -5.65485774962, 4.04901677658, 1.67083948762),
    (1, -2, 0.3, 0, 0.05, -2.99338845575, 0.0166459080151, -0.110695633847),
    (1, -1e8, 1, 0, 0, -5000000000000020.0, 1e8, 1.0),
]


@pytest.mark.parametrize("case", OUTPUT_FUNCTION)
def test_binary_tilt_is_exact_in_the_tails(case):
    y, mean, variance, noise, flips, *expected = case
    likelihood = Likelihood(np.array([int(y > 0)]), 2, noise, flips)
    tilt = likelihood.tilt(np.array([[mean]], float), np.array([variance], float))
    assert_allclose([part.item() for part in tilt], expected, rtol=1e-9)


def chance_of_winning(u, winner):
    def integrand(t):
        return stats.norm.pdf(t - u[winner]) * stats.norm.cdf(t - np.delete(u, winner)).prod()

    return integrate.quad(integrand, -15, 15, epsabs=0)[0]


@pytest.mark.parametrize("n_classes", [3, 12])
def test_class_probabilities_are_those_of_the_largest_noisy_score(n_classes):
    u = 1.5 * np.random.default_rng(0).standard_normal(n_classes)
    exact = np.log([chance_of_winning(u, k) for k in range(n_classes)])
    assert_allclose(class_log_proba(2 * u[None], 4.0)[0], exact, atol=5e-3)
    every_label = Likelihood(np.arange(n_classes), n_classes, noise_variance=3.0)
    tilt = every_label.tilt(np.tile(2 * u, (n_classes, 1)), np.ones(n_classes))
    assert_allclose(tilt.log_z, exact, atol=1e-3)


@pytest.mark.parametrize("flip_rate", [0.0, 0.1])
def test_multiclass_slope_and_curvature_are_derivatives(flip_rate):
    mean, h = np.array([0.3, -1.0, 1.2, 0.1]), 0.05
    points = mean + h * np.vstack([np.zeros(4), np.eye(4), -np.eye(4)])
    tilt = Likelihood(np.ones(9, int), 4, 0.2, flip_rate).tilt(points, np.full(9, 0.7))
    centre, above, below = np.split(tilt.log_z, [1, 5])
    assert_allclose(tilt.slope[0], (above - below) / (2 * h), atol=2e-3)
    assert_allclose(tilt.curvature[0], np.sum(2 * centre - above - below) / h**2 / 3, atol=5e-3)


def test_hopeless_classes_keep_their_order():
    log_proba = class_log_proba(np.array([[0.0, -6.9, -7.1, -50, -1e6]]), 1.0)[0]
    assert np.isfinite(log_proba).all()
    assert (np.diff(log_proba) < 0).all()


@pytest.mark.parametrize(("mean", "variance", "noise"), [(0, 1, 1), (2, 9, 0.1), (-1, 0.01, 2)])
def test_information_matches_quadrature(mean, variance, noise):
    def entropy(u):
        return stats.bernoulli(stats.norm.cdf(u)).entropy()

    scores = np.linspace(-8, 8, 4001) * np.sqrt(variance) + mean
    weights = stats.norm.pdf(scores, mean, np.sqrt(variance))
    exact = entropy(mean / np.sqrt(variance + noise)) - np.average(
        entropy(scores / np.sqrt(noise)), weights=weights
    )
    gain = probit_information(np.array([mean], float), np.array([variance], float), noise)
    assert_allclose(gain, exact, atol=1e-5)
