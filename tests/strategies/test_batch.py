"""The batch selector that all strategies share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from skqbc import ActiveLearner, AMPClassifier, EPClassifier, GibbsCommitteeClassifier
from skqbc.strategies import InformationGain, Margin, _batch, _scoring
from skqbc.strategies._lookahead import LookAhead

MODELS = [EPClassifier(), AMPClassifier(), GibbsCommitteeClassifier(), LogisticRegression()]
modes = pytest.mark.parametrize("batch", ["diverse", "representative"])


def taught(model, batch, X, y):
    return ActiveLearner(model, Margin(batch=batch), X, y, random_state=0)


def clumps_on_a_boundary(rng, sizes):
    """Tight clumps along x = 0, which the four labelled rows make the boundary."""
    clump = np.repeat(np.arange(len(sizes)), sizes)
    pool = np.column_stack([0.02 * clump, 3.0 * clump]) + 0.02 * rng.standard_normal(
        (len(clump), 2)
    )
    return pool, clump, np.array([[-3.0, 0], [3, 0], [-3, 9], [3, 9]]), [0, 1, 0, 1]


@modes
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("count", [10, 60])
def test_copies_of_a_row_are_picked_once(model, batch, count):
    X = np.random.default_rng(0).standard_normal((90, 4))
    learner = taught(model, batch, X[:20], X[:20, 0] > 0)
    rows = learner.query(np.tile(X[20:], (10, 1)), count)[1]
    assert len(np.unique(rows, axis=0)) == count


@modes
@pytest.mark.parametrize("model", MODELS)
def test_a_batch_visits_every_clump_and_avoids_pending_ones(model, batch):
    pool, clump, X, y = clumps_on_a_boundary(np.random.default_rng(0), [25] * 4)
    learner = taught(model, batch, X, y)
    assert len(set(clump[learner.query(pool, 4)[0]])) == 4
    assert len(set(clump[taught(model, "top", X, y).query(pool, 4)[0]])) < 4
    assert clump[learner.query(pool, 1, pending=[0, 25, 75])[0][0]] == 2


def test_a_batch_avoids_what_is_labelled():
    pool, clump, X, y = clumps_on_a_boundary(np.random.default_rng(0), [40, 40])
    X, y = np.vstack([X, pool[:2]]), [*y, 0, 1]
    assert clump[taught(LogisticRegression(), "representative", X, y).query(pool)[0][0]] == 1


def test_only_representative_prefers_a_crowd_to_a_better_loner():
    pool, clump, X, y = clumps_on_a_boundary(np.random.default_rng(0), [1, 0, 80])
    pool[0, 0], pool[1:, 0] = 0, pool[1:, 0] + 0.2
    first = {
        b: taught(LogisticRegression(), b, X, y).query(pool)[0][0]
        for b in ("diverse", "representative")
    }
    assert (clump[first["diverse"]], clump[first["representative"]]) == (0, 2)


def test_the_default_returns_falling_gains_and_one_best_row():
    X = np.random.default_rng(0).standard_normal((400, 4))
    learner = ActiveLearner(X_training=X[:20], y_training=X[:20, 0] > 0, random_state=0)
    positions, _, gains = learner.query(X[20:], 8, return_metrics=True)
    assert (np.diff(gains) <= 0).all()
    assert gains[-1] > 0
    assert positions[0] == learner.query(X[20:], 5)[0][0]


@pytest.mark.parametrize("units", [1.0, [1000, 1, 1, 1, 1, 1]])
def test_with_no_labels_the_picks_cover_the_pool(units):
    X, blob = make_blobs(2000, 6, centers=10, cluster_std=0.5, random_state=0)
    assert len(set(blob[ActiveLearner(random_state=0).query(X * units, 10)[0]])) == 10


def test_unseen_and_rare_classes_are_found():
    X, y = make_blobs([900, 900, 30, 30, 30, 30], 8, random_state=0)
    labelled = [*np.flatnonzero(y == 0)[:3], *np.flatnonzero(y == 1)[:3]]
    learner = ActiveLearner(X_training=X[labelled], y_training=y[labelled], random_state=0)
    for _ in range(6):
        positions, rows = learner.query(X, 5, exclude=labelled)
        learner.teach(rows, y[positions])
        labelled.extend(positions)
    # 30 random rows would find all four rare classes once in fifty runs.
    assert len(learner.classes_) == 6


@pytest.mark.parametrize(
    "store",
    [lambda X: X.astype(np.float32), lambda X: X + 1e9, lambda X: X * 1e50, lambda X: X * 1e-50],
    ids=["single", "shifted", "huge", "tiny"],
)
def test_screening_a_huge_pool_keeps_the_best_rows(monkeypatch, store):
    plain = np.random.default_rng(0).standard_normal((6000, 5))
    X = store(plain)
    model = EPClassifier().fit(X[:60], plain[:60, 0] + plain[:60, 1] ** 2 > 1)
    strategy = Margin(batch="top", random_state=0)
    exact = strategy(model, X, 10)
    monkeypatch.setattr(_scoring, "_LEAST_SCREENED", 1000)
    scored = []
    monkeypatch.setattr(
        model,
        "predict_proba",
        lambda rows: scored.append(len(rows)) or model._proba(rows.astype(float)),
    )
    assert_array_equal(strategy(model, X, 10)[0], exact[0])
    assert sum(scored) == 1000
    assert not set(exact[0][:5]) & set(strategy(model, X, 10, exclude=exact[0][:5])[0])


def test_an_estimator_queries_around_labelled_and_pending_rows():
    X = np.random.default_rng(0).standard_normal((50, 2))
    model = EPClassifier(random_state=0).fit(X[:10], X[:10, 0] > 0)
    picks = model.query(X, 5, exclude=range(40), pending=[41, 43, 45, 47, 49])
    assert sorted(picks) == [40, 42, 44, 46, 48]


def test_a_label_expected_on_a_row_makes_its_twin_worth_less():
    correlations = np.array([[0.9, 0.9, 0], [0.9, 0.9, 0], [0, 0, 0.9]])
    ahead = LookAhead(correlations, np.full((3, 2), 0.5), np.ones(3))
    before = ahead.gains()
    assert_allclose(before[0], 2 * before[2])
    ahead.expect_label(0)
    assert ahead.gains()[1] < before[1] / 2
    assert_allclose(ahead.gains()[2], before[2])


@pytest.mark.parametrize("kernel", ["linear", "rbf", "auto"])
def test_the_covariance_has_the_variances_on_its_diagonal(kernel):
    X = np.random.default_rng(0).standard_normal((60, 4))
    posterior = EPClassifier(kernel=kernel).fit(X[:30], X[:30, 0] > 0)._posterior
    assert_allclose(
        np.diag(posterior.joint_moments(X[30:], 10)[2]), posterior.moments(X[30:40])[1], rtol=1e-5
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_information_gain_agrees_with_many_members(n_classes):
    X = np.random.default_rng(0).standard_normal((60, 4))
    model = EPClassifier(kernel="linear", noise=0.3, random_state=0)
    model.fit(X[:12], X[:12, :n_classes].argmax(axis=1))
    proba = model.sample_proba(X[12:], 3000)
    divergence = np.sum(proba * np.log(proba / proba.mean(axis=0) + 1e-300), axis=2)
    # More classes use 32 members, with the noise of so few.
    members = 3000 if n_classes == 2 else 32
    error = np.abs(InformationGain().scores(model, X[12:]) - divergence.mean(axis=0))
    assert error.mean() < 4 * divergence.std(axis=0).mean() / np.sqrt(members) + 1 / members


def test_later_rounds_of_a_large_batch_avoid_earlier_picks(monkeypatch):
    monkeypatch.setattr(_batch, "_PICKS_PER_ROUND", 1)
    pool, clump, X, y = clumps_on_a_boundary(np.random.default_rng(0), [25] * 4)
    learner = taught(LogisticRegression(), "diverse", X, y)
    assert len(set(clump[learner.query(pool, 4)[0]])) == 4


def test_the_default_looks_ahead_after_each_pick(monkeypatch):
    X = np.random.default_rng(0).standard_normal((400, 4))
    learner = ActiveLearner(X_training=X[:10], y_training=X[:10, 0] > 0, random_state=0)
    gains = learner.query(X[10:], 8, return_metrics=True)[2]
    monkeypatch.setattr(LookAhead, "expect_label", lambda self, candidate: None)
    forgetful = learner.query(X[10:], 8, return_metrics=True)[2]
    assert gains[0] == forgetful[0]
    assert gains[-1] < 0.9 * forgetful[-1]
