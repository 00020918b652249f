import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skqbc.inference import _evidence
from skqbc.inference._ep import DualPrior, PrimalPrior, propagate
from skqbc.inference._evidence import KernelProblem
from skqbc.inference._kernels import fit_kernel
from skqbc.inference._likelihood import Likelihood
from skqbc.inference._linear import LinearKernel


@pytest.mark.parametrize(
    ("rows", "log_evidence", "mean"),
    [
        ([[1, 0, 0], [0, 1, 0]], -1.386294, [0.797885, 0.797885, 0]),
        ([[1, 0, 0], [1, 1, 0], [1, -1, 2]], -1.521352, [1.05081, 0.153423, 0.575825]),
    ],
)
def test_fixed_point_of_small_cones(rows, log_evidence, mean):
    labels = Likelihood(np.ones(len(rows), int), 2)
    solution = propagate(PrimalPrior(np.array(rows, float)), labels, tolerance=1e-7)
    assert solution.converged
    assert_allclose(solution.log_evidence, log_evidence, atol=1e-5)
    assert_allclose(solution.belief.weights[:, 0], mean, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_primal_and_dual_agree(n_classes):
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((40, 6)), Likelihood(np.arange(40) % n_classes, n_classes, 2.0)
    primal = propagate(PrimalPrior(X), labels, tolerance=1e-6)
    dual = propagate(DualPrior(X @ X.T), labels, tolerance=1e-6)
    assert_allclose(primal.log_evidence, dual.log_evidence, atol=1e-4)
    assert_allclose(primal.belief.cavity_mean, dual.belief.cavity_mean, atol=1e-4)
    assert_allclose(primal.cavity_variance, dual.cavity_variance, atol=1e-4)


def test_running_out_of_sweeps_is_reported():
    X = np.random.default_rng(0).standard_normal((40, 6))
    labels = Likelihood((X[:, 0] > 0).astype(int), 2)
    assert not propagate(PrimalPrior(X), labels, tolerance=1e-6, max_sweeps=2).converged


def test_multiclass_evidence_matches_counting():
    rng = np.random.default_rng(1)
    X, codes = rng.standard_normal((6, 4)), np.array([0, 1, 2, 0, 1, 1])
    scores = X @ rng.standard_normal((400_000, 4, 3)) + rng.standard_normal((400_000, 6, 3))
    hits = np.count_nonzero((scores.argmax(axis=2) == codes).all(axis=1))
    solution = propagate(PrimalPrior(X), Likelihood(codes, 3, 1.0), tolerance=1e-5)
    # Four standard errors of the count, and as much again for sharing one covariance.
    assert abs(solution.log_evidence - np.log(hits / len(scores))) < 8 / np.sqrt(hits)


def test_low_rank_form_is_close_to_the_exact_one(monkeypatch):
    monkeypatch.setattr(_evidence, "MOST_EXACT_LABELS", 100)
    monkeypatch.setattr("skqbc.inference._low_rank._RANK", 200)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((900, 3))
    y = (np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.standard_normal(900) > 0).astype(int)
    kernel, labels = fit_kernel("matern", X[:600], True), Likelihood(y[:600], 2)
    exact, rough = (
        KernelProblem(kernel, X[:600], labels, low_rank=low_rank).solve(0.1, None, 1e-3)
        for low_rank in (False, True)
    )
    assert len(rough.root) == 200
    gap = np.exp(exact.log_proba(X[600:])) - np.exp(rough.log_proba(X[600:]))
    assert np.abs(gap).mean() < 0.01
    assert abs(exact.log_evidence - rough.log_evidence) < 5
    draws = rough.member_scores(X[600:620], 4000)[:, :, 0]
    assert_allclose(draws.var(axis=0), rough.moments(X[600:620])[1], rtol=5 * np.sqrt(2 / 4000))


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_linear_products_equal_those_of_the_explicit_features(container, fit_intercept):
    rng = np.random.default_rng(0)
    X = container(rng.poisson(0.7, (9, 4)).astype(float))
    kernel = LinearKernel.fit(X, fit_intercept)
    features = kernel.features(X)
    weights, row_weights = rng.random((features.shape[1], 2)), rng.random((9, 2))
    squared, squares = kernel.squared(X)
    assert_allclose(kernel(X, X), features @ features.T, atol=1e-12)
    assert_allclose(kernel.diagonal(X), np.sum(features**2, axis=1))
    assert_allclose(kernel.scores(X, weights), features @ weights)
    assert_allclose(kernel.combine(X, row_weights), features.T @ row_weights)
    assert_allclose(squared.scores(squares, weights), features**2 @ weights)
    assert_allclose(squared.combine(squares, row_weights), features.T**2 @ row_weights)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_evidence_has_the_slope_that_a_fixed_point_implies(n_classes):
    X = np.random.default_rng(0).standard_normal((40, 6))
    labels = Likelihood(X[:, :n_classes].argmax(axis=1), n_classes, 1.0)
    below, middle, above = (
        propagate(DualPrior(scale * X @ X.T), labels, tolerance=1e-5) for scale in (0.98, 1, 1.02)
    )
    fit = np.sum((X.T @ middle.belief.pull) ** 2)
    complexity = (n_classes - 1) * np.sum((middle.belief.root @ X) ** 2)
    slope = (above.log_evidence - below.log_evidence) / 0.04
    assert_allclose(slope, (fit - complexity) / 2, atol=0.02)
