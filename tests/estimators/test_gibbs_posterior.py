"""Every route to a committee, against rejection sampling of the model as it is stated."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel

from skqbc import GibbsCommitteeClassifier
from skqbc.estimators._gibbs_draw import CommitteeDraw
from skqbc.samplers._geometry import unit
from skqbc.testing import check_estimator_invariants
from skqbc.testing._laws import find_difference

N_MEMBERS = 3000


def rbf(X, Y):
    return rbf_kernel(X, Y, gamma=0.2)


def problem(n_features, n_classes, n_labels):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((n_labels + 3, n_features))
    y = (X @ rng.standard_normal((n_features, n_classes))).argmax(axis=1)
    return X[:n_labels], y[:n_labels], X[n_labels:]


def rejection_scores(kernel, X, y, X_new, n_classes, noise, n_draws, rng):
    """Draw scores from the prior, and keep those whose noisy arg-max gives every label."""
    rows = np.vstack([X, X_new])
    variances, axes = np.linalg.eigh(kernel(rows, rows))
    root = axes * np.sqrt(np.maximum(variances, 0))
    spread = noise * np.sqrt(kernel(X, X).diagonal().mean())
    n_scores, kept = 1 if n_classes == 2 else n_classes, []
    while sum(map(len, kept)) < n_draws:
        scores = rng.standard_normal((20_000, n_scores, len(rows))) @ root.T
        noisy = scores[:, :, : len(X)] + spread * rng.standard_normal((20_000, n_scores, len(X)))
        labels = noisy[:, 0] > 0 if n_classes == 2 else noisy.argmax(axis=1)
        kept.append(scores[(labels == y).all(axis=1), :, len(X) :].transpose(0, 2, 1))
    return np.concatenate(kept)


def measure(scores, directions_only):
    gaps = scores if scores.ndim == 2 or scores.shape[2] == 1 else np.diff(scores, axis=2)
    gaps = gaps.reshape(len(gaps), -1)
    return {f"score {k}": s for k, s in enumerate((unit(gaps) if directions_only else gaps).T)}


def committee_scores(X, y, X_new, n_classes, warm, rng, n_members, **options):
    model = GibbsCommitteeClassifier(
        n_members, fit_intercept=False, classes=range(n_classes), random_state=rng, **options
    )
    if warm:
        return model.fit(X[:-1], y[:-1]).partial_fit(X[-1:], y[-1:]).sample_scores(X_new)
    return model.fit(X, y).sample_scores(X_new)


def difference(n_features, n_classes, warm, noise, true_noise=None, kernel="linear", **options):
    X, y, X_new = problem(n_features, n_classes, 6 - n_classes + (n_features == 2))
    rng, directions_only = np.random.default_rng(0), noise == 0 and kernel == "linear"
    given = sparse.csr_array(X) if n_features > 10 else X
    options |= {"noise": noise, "kernel": kernel}
    prior = (linear_kernel if kernel == "linear" else kernel, X, y, X_new, n_classes)
    return find_difference(
        lambda n: measure(
            committee_scores(given, y, X_new, n_classes, warm, rng, n, **options), directions_only
        ),
        lambda n: measure(rejection_scores(*prior, true_noise or noise, n, rng), directions_only),
        N_MEMBERS,
    )


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("n_features", "options"),
    [
        (2, {"noise": 0}),
        (12, {"noise": 0}),
        (3, {"noise": 0, "kernel": rbf}),
        (2, {"noise": 0.5}),
        (12, {"noise": 0.5}),
        (3, {"noise": 0.5, "kernel": rbf}),
        (2, {"noise": 0.5, "sampler": "billiard"}),
        (2, {"noise": 0.001}),
    ],
)
def test_members_have_the_posterior_law(n_features, options, n_classes, warm):
    assert not difference(n_features, n_classes, warm, **options)


def test_the_comparison_notices_another_noise_level():
    assert difference(2, 2, warm=False, noise=0.5, true_noise=0.8)


@pytest.mark.parametrize(("n_classes", "warm"), [(2, False), (3, False), (3, True)])
def test_the_route_for_many_labels_agrees_with_the_route_for_few(monkeypatch, n_classes, warm):
    X, y, X_new = problem(2, n_classes, 25)
    rng = np.random.default_rng(0)

    def scores(n, many_labels, unused_route):
        with monkeypatch.context() as patch:
            patch.setattr("skqbc.estimators._gibbs_draw._MANY_LABELS", many_labels)
            patch.delattr(CommitteeDraw, unused_route)
            drawn = committee_scores(X, y, X_new, n_classes, warm, rng, n, noise=0.5, n_steps=1)
        return measure(drawn, directions_only=False)

    assert not find_difference(
        lambda n: scores(n, 0, "_from_noisy_scores"),
        lambda n: scores(10 * n, 1000, "_from_smooth_weights"),
        600,
    )


@pytest.mark.parametrize(
    "options",
    [{"sampler": "billiard"}, {"sampler": "hmc"}, {"sampler": "metropolis", "n_steps": 40}],
)
def test_invariants(options):
    check_estimator_invariants(GibbsCommitteeClassifier(**options))
