"""What EPClassifier's kernels are for."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, make_circles
from sklearn.gaussian_process.kernels import Matern
from sklearn.preprocessing import scale

from skqbc import EPClassifier
from skqbc.inference import _mixture
from skqbc.inference._matern import matern


def linear(rng):
    X = rng.standard_normal((1200, 15)) @ rng.standard_normal((15, 15))
    return X, X @ rng.standard_normal(15) > 0


def spread(rng):
    y = rng.random(1200) < 0.5
    return rng.standard_normal((1200, 20)) * (1 + y[:, None]), y


def skewed_among_irrelevant(rng):
    X = rng.lognormal(sigma=3, size=(1200, 60))
    return X, X[:, 7] > 1


def interaction(rng):
    X = rng.standard_normal((1200, 8))
    return X, X[:, 0] * X[:, 1] > 0


@pytest.mark.parametrize(
    ("family", "kernels"),
    [
        (linear, {"linear"}),
        (spread, {"smooth", "gentle"}),
        (skewed_among_irrelevant, {"ranks", "selective"}),
        (interaction, {"selective"}),
    ],
)
def test_auto_finds_the_kernel_that_suits_the_data(family, kernels):
    X, y = family(np.random.default_rng(0))
    model = EPClassifier().fit(X[:200], y[:200])
    assert next(iter(model.kernel_weights_)) in kernels
    assert sum(model.kernel_weights_.values()) == pytest.approx(1)
    assert model.score(X[200:], y[200:]) > 0.9
    assert not hasattr(model, "coef_")


def test_many_labels_reveal_a_fine_pattern_in_a_few_columns():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 8))
    y = np.sin(5 * X[:, 0]) * np.sin(5 * X[:, 1]) + 0.3 * X[:, 2] > 0
    assert EPClassifier().fit(X[:1250], y[:1250]).score(X[1250:], y[1250:]) > 0.9


def test_an_unscaled_table_loses_little():
    X, y = load_breast_cancer(return_X_y=True)
    raw, scaled = (EPClassifier().fit(Z[::8], y[::8]).score(Z, y) for Z in (X, scale(X)))
    assert raw > scaled - 0.015


def test_many_class_probabilities_are_honest():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:150], order[150:]
    model = EPClassifier().fit(X[train], y[train])
    promised, error = (
        1 - model.predict_proba(X[test]).max(axis=1).mean(),
        1 - model.score(X[test], y[test]),
    )
    assert error < 0.11
    assert error / 1.6 < promised < error * 1.6


def test_one_label_per_class_already_predicts():
    X, y = load_digits(return_X_y=True)
    assert EPClassifier().fit(X[:10], y[:10]).score(X, y) > 0.5


def test_random_labels_give_no_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((1100, 40)), rng.random(1100) < 0.5
    assert EPClassifier().fit(X[:100], y[:100]).predict_proba(X[100:]).max(axis=1).mean() < 0.7


def test_the_model_depends_on_the_labels_alone():
    X, y = interaction(np.random.default_rng(1))
    in_steps = EPClassifier().fit(X[:30], y[:30]).partial_fit(X[30:60], y[30:60])
    shuffled = EPClassifier().fit(X[59::-1], y[59::-1])
    assert_allclose(in_steps.predict_proba(X), shuffled.predict_proba(X), atol=1e-6)


def test_a_few_words_among_many_are_found():
    rng = np.random.default_rng(0)
    X = sparse.random(700, 50_000, density=2e-4, format="lil", random_state=rng)
    y = rng.random(700) < 0.3
    X[np.flatnonzero(y), rng.integers(3, size=y.sum())] = 0.2
    X = X.tocsr()
    assert EPClassifier().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95


@pytest.mark.parametrize("kernel", ["rbf", "matern", "laplace", lambda X, Y: (X @ Y.T) ** 2])
def test_named_and_callable_kernels_learn_a_ring(kernel):
    X, y = make_circles(300, noise=0.05, factor=0.5, random_state=0)
    model = EPClassifier(kernel=kernel).fit(X[:60], y[:60])
    assert model.score(X, y) > 0.97
    assert model.log_evidence_ > EPClassifier(kernel="linear").fit(X[:60], y[:60]).log_evidence_


def test_a_callable_dot_product_is_the_linear_kernel():
    X, y = linear(np.random.default_rng(0))
    models = [
        EPClassifier(kernel=kernel, fit_intercept=False).fit(X[:50], y[:50])
        for kernel in ("linear", lambda X, Y: X @ Y.T)
    ]
    assert_allclose(*(model.predict_proba(X) for model in models), atol=1e-5)


def test_a_kernel_that_is_no_covariance_is_refused():
    X, y = linear(np.random.default_rng(0))
    with pytest.raises(ValueError, match="positive semi-definite"):
        EPClassifier(kernel=lambda X, Y: np.tanh(X @ Y.T)).fit(X[:200], y[:200])


@pytest.mark.parametrize("n_features", [5, 100], ids=["primal", "dual"])
def test_merging_the_noise_levels_of_a_kernel_changes_no_prediction(monkeypatch, n_features):
    X = np.random.default_rng(0).standard_normal((200, n_features))
    y = X[:, :3].argmax(axis=1)
    monkeypatch.setattr(_mixture, "_SMALLEST_SHARE", 0)
    merged = EPClassifier().fit(X[:60], y[:60])
    apart = []
    monkeypatch.setattr(_mixture, "_merged", lambda parts: apart.extend(parts) or parts[0])
    EPClassifier().fit(X[:60], y[:60])
    assert len(apart) > len(merged._posterior.parts)
    mean, variance = replace(merged._posterior, parts=tuple(apart)).moments(X)
    merged_mean, merged_variance = merged._posterior.moments(X)
    assert_allclose(merged_variance, variance)
    assert_allclose(merged_mean / merged_mean.std(), mean / mean.std(), atol=1e-9)  # sharpened


@pytest.mark.parametrize("store", [np.array, lambda X: X + 1e7, sparse.csr_matrix])
def test_the_compiled_matern_kernel_is_scikit_learns(store):
    rng = np.random.default_rng(0)
    X, factors = rng.standard_normal((30, 4)), rng.random(4)
    expected = Matern(np.sqrt(3) / factors, nu=1.5)(X, X[:7])
    assert_allclose(matern(store(X), store(X[:7]), factors)[0], expected, rtol=1e-7)
