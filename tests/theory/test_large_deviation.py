import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import entr, log_ndtr, logsumexp, ndtr

from skqbc import theory
from skqbc.theory import _branch, _saddle


def test_saddle_points_match_reference(reference):
    table = reference["large_deviations"]["saddle_points"]
    found = theory.large_deviation(table["alpha"], table["n"], table["beta"])
    for key, field in {
        "phi": "phi",
        "Phi": "free_entropy",
        "log_volume": "log_volume",
        "Sigma": "complexity",
        "Q": "overlap",
        "q": "cross_overlap",
        "m": "teacher_overlap",
        "eps_bayes": "bayes_error",
    }.items():
        assert_allclose(getattr(found, field), table[key], rtol=0, atol=table["abs_tol"])


@pytest.mark.parametrize("alpha", [3, 10])
def test_smallest_volumes_match_reference(reference, alpha):
    table = reference["large_deviations"]["minimal_volume"]
    row = table[f"alpha_{alpha}"]
    found = theory.minimal_volume(alpha, row["n"])
    assert_allclose(found.log_volume, row["log_volume"], rtol=0, atol=table["abs_tol"])
    assert_allclose(found.bayes_error, row["eps_bayes"], rtol=0, atol=table["abs_tol"])
    assert_allclose(found.complexity, row["Sigma"], rtol=0, atol=table["abs_tol"])
    assert_allclose(found.beta, row["beta"], rtol=0.01)
    assert (found.log_volume > theory.learning_curve(alpha).log_volume).all()


def test_largest_volumes_match_reference(reference):
    table = reference["large_deviations"]["maximal_volume"]
    found = theory.maximal_volume(table["alpha"], table["n"])
    assert_allclose(found.log_volume, table["log_volume"], rtol=0, atol=table["abs_tol"])


def test_sampled_subsets_agree(reference):
    table = reference["large_deviations"]["subset_simulation"]
    found = theory.large_deviation(3, 0.9, table["beta"])
    assert_allclose(found.log_volume, table["log_volume"], rtol=0, atol=table["abs_tol"])


def test_ends_of_the_curve_are_flagged_as_unstable():
    smallest = theory.minimal_volume(3, [0.3, 0.6, 0.9])
    assert_allclose(smallest.instability, 1.25, atol=0.05)
    assert not smallest.stable.any()
    assert theory.maximal_volume(3, 0.9).stable is False
    assert theory.large_deviation(3, 0.9, -2).stable is True


@pytest.mark.parametrize(("alpha", "n"), [(0.2, 0.01), (4.4, 1.7), (60, 35)])
def test_beta_zero_gives_random_subsets(alpha, n):
    found, random = theory.large_deviation(alpha, n, 0), theory.learning_curve(n)
    assert found.complexity == pytest.approx(alpha * (entr(n / alpha) + entr(1 - n / alpha)))
    assert found.phi == pytest.approx(np.log(n / (alpha - n)))
    assert theory.free_entropy(alpha, 0, found.phi).n == pytest.approx(n)
    for field in ("log_volume", "overlap", "gibbs_error", "bayes_error"):
        assert getattr(found, field) == pytest.approx(getattr(random, field))


@pytest.mark.parametrize("beta", [-3, 2])
def test_a_full_budget_gives_the_whole_pool(beta):
    found, pool = theory.large_deviation(4.4, [4.4 - 1e-6, 4.4], beta), theory.learning_curve(4.4)
    assert_allclose(found.log_volume, pool.log_volume, atol=1e-4)
    assert_allclose(found.bayes_error, pool.bayes_error, atol=1e-4)
    assert_allclose(found.complexity, 0, atol=1e-4)
    assert found.instability[0] == pytest.approx(found.instability[1], abs=1e-3)


def test_no_budget_teaches_nothing():
    found = theory.minimal_volume([0, 3], 0)
    assert_allclose([found.log_volume, found.complexity, found.bayes_error - 0.5], 0, atol=1e-15)


def test_size_and_volume_are_slopes_of_the_free_entropy():
    beta, phi, h = 1.3, 0.4, 1e-3
    along_beta = theory.free_entropy(5, [beta - h, beta, beta + h], phi)
    along_phi = theory.free_entropy(5, beta, [phi - h, phi, phi + h])
    assert np.gradient(along_beta.free_entropy, h)[1] == pytest.approx(
        along_beta.log_volume[1], 1e-4
    )
    assert np.gradient(along_phi.free_entropy, h)[1] == pytest.approx(along_phi.n[1], 1e-4)


def test_free_entropy_picks_the_dominant_subsets():
    # At this φ the subsets of size 0.3 solve the equations too, but weigh less than the empty one.
    rival = theory.large_deviation(3, 0.3, -5)
    found = theory.free_entropy(3, -5, rival.phi)
    assert rival.free_entropy < 0 < found.free_entropy
    assert found.n < 0.01


def test_free_entropy_equals_the_papers_formula_by_plain_quadrature():
    found = theory.large_deviation(3, 0.9, -1.7)
    beta, m, Q, q = found.beta, found.teacher_overlap, found.overlap, found.cross_overlap
    V, D = 1 - Q, 1 - Q + beta * (Q - q)
    grid, step = np.linspace(-40, 40, 1601, retstep=True)
    log_gauss = np.log(step / np.sqrt(2 * np.pi)) - grid**2 / 2
    near = np.abs(grid) < 8
    u = (np.sqrt(q) * grid[near, None] + np.sqrt(Q - q) * grid) / np.sqrt(V)
    log_j = logsumexp(log_gauss + beta * log_ndtr(u), axis=1)
    weights = 2 * np.exp(log_gauss[near]) * ndtr(m * grid[near] / np.sqrt(q - m**2))
    prior = ((beta - 1) * np.log(V) + np.log(D) + beta * (q - m**2) / D) / 2
    assert found.free_entropy == pytest.approx(
        prior + 3 * weights @ np.logaddexp(0, found.phi + log_j)
    )


def test_complexity_curve_spans_the_volumes_with_slope_minus_beta():
    curve = theory.complexity_curve(3, 0.9)
    ends = [theory.minimal_volume(3, 0.9).log_volume, theory.maximal_volume(3, 0.9).log_volume]
    assert_allclose(curve.log_volume[[0, -1]], ends, atol=1e-7)
    assert_allclose(curve.complexity[[0, -1]], 0, atol=1e-6)
    slopes = np.diff(curve.complexity) / np.diff(curve.log_volume)
    assert ((curve.beta[:-1] < -slopes) & (-slopes < curve.beta[1:])).all()


def test_a_large_pool_is_followed_through_its_fold():
    assert theory.minimal_volume(100, 0.3).complexity == pytest.approx(0, abs=1e-7)
    steep = theory.large_deviation(100, 0.3, -3.4)
    assert theory.minimal_volume(100, 0.3).beta > steep.beta
    assert theory.minimal_volume(100, 0.3).log_volume < steep.log_volume - 0.3


def test_halving_line_levels_off_at_the_whole_pool():
    assert theory.volume_halving(5) == pytest.approx(-5 * np.log(2))
    expected = [-np.log(2), theory.learning_curve(3).log_volume]
    assert_allclose(theory.volume_halving([1, 2.5], alpha=3), expected)


def test_arguments_broadcast():
    found = theory.large_deviation(3, [[0.9], [1.5]], [2, 0, -1])
    assert found.stable.shape == found.n.shape == (2, 3)
    assert found.log_volume[1, 2] == theory.large_deviation(3, 1.5, -1).log_volume
    assert theory.large_deviation(3, 0.9, []).complexity.shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.large_deviation(3, [1, 4], 0), "n = 4 is above alpha = 3"),
        (lambda: theory.minimal_volume(-3, 1), "alpha cannot be negative"),
        (lambda: theory.maximal_volume(3, -1), "n cannot be negative"),
        (lambda: theory.large_deviation(3, 1, np.inf), "beta must be finite"),
        (lambda: theory.free_entropy(0, 1, 1), "empty pool"),
        (lambda: theory.complexity_curve(3, 3), "only one subset"),
        (lambda: theory.complexity_curve(3, [1, 2]), "must be one number"),
        (lambda: theory.complexity_curve(3, 0.9, -2), "must be between -1.189"),
        (lambda: theory.volume_halving(4, alpha=3), "above alpha"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("module", "setting", "value"), [(_branch, "_MAX_ITERATIONS", 0), (_saddle, "_REACH", 3.0)]
)
def test_an_unconverged_or_badly_integrated_solution_raises(monkeypatch, module, setting, value):
    monkeypatch.setattr(module, setting, value)
    with pytest.raises(theory.ConvergenceError, match="could not be followed"):
        theory.large_deviation(2.5, 1, -2)
