"""AMP and EP against the exact sampler, and the conventions that both follow."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skqbc import AMPClassifier, EmptyVersionSpaceError, EPClassifier, GibbsCommitteeClassifier
from skqbc.samplers import log_volume, sample_version_space
from skqbc.testing import check_estimator_invariants

HARD = {"noise": 0, "fit_intercept": False}


def linear_ep(**params):
    return EPClassifier(kernel="linear", **params)


both = pytest.mark.parametrize("make", [AMPClassifier, linear_ep])
every = pytest.mark.parametrize("make", [AMPClassifier, linear_ep, EPClassifier])


def teacher_data(n_rows, n_features, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X, teacher = rng.standard_normal((n_rows, n_features)), rng.standard_normal(n_features)
    score = X @ teacher / np.linalg.norm(teacher) + noise * rng.standard_normal(n_rows)
    return X, np.where(score > 0, 1, -1)


@pytest.fixture(scope="module")
def exact():
    X, y = teacher_data(160, 80)
    rng = np.random.default_rng(0)
    draws = sample_version_space(X * y[:, None], 20_000, random_state=rng)
    draws *= np.sqrt(rng.chisquare(80, (len(draws), 1)))
    return X, y, draws, log_volume(X * y[:, None], random_state=rng)


# AMP is exact only for infinitely many features; EP is nearly so at any size.
@pytest.mark.parametrize(("solver", "tolerance"), [("amp", 0.12), ("ep", 0.02)])
def test_means_variances_and_volume_match_the_exact_sampler(exact, solver, tolerance):
    X, y, draws, volume = exact
    model = AMPClassifier(solver=solver, **HARD).fit(X, y)
    assert model.solver_ == solver
    gaps = (model.coef_[0] - draws.mean(axis=0)) / draws.std(axis=0)
    assert np.sqrt(np.mean(gaps**2)) < tolerance
    assert np.abs(np.log(model.coef_variance_[0] / draws.var(axis=0))).mean() < tolerance
    assert abs(model.log_evidence_ - volume.estimate) < 4 * volume.standard_error + 10 * tolerance


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("n_classes", "tolerance"), [(2, 0.015), (3, 0.04)])
def test_probabilities_match_a_large_gibbs_committee(kernel, n_classes, tolerance):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((130, 5))
    y = (X[:, :n_classes] + 0.5 * rng.standard_normal((130, n_classes))).argmax(axis=1)
    ep = EPClassifier(kernel=kernel, noise=0.3).fit(X[:30], y[:30])
    gibbs = GibbsCommitteeClassifier(2000, kernel=kernel, noise=0.3, random_state=0)
    gap = ep.predict_proba(X[30:]) - gibbs.fit(X[:30], y[:30]).predict_proba(X[30:])
    assert np.abs(gap).mean() < tolerance


@pytest.mark.parametrize("model", [AMPClassifier(), EPClassifier()])
def test_invariants(model):
    check_estimator_invariants(model)


@both
def test_leave_one_out_is_close_to_refitting(make):
    X, y = teacher_data(120, 60, noise=0.3)
    model = make(noise=0.3, fit_intercept=False)
    quick = model.fit(X, y).leave_one_out_proba()[:12]
    slow = [
        model.fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0] for i in range(12)
    ]
    assert np.abs(quick - slow).mean() < 0.03


@both
@pytest.mark.parametrize("noise", [0, 0.3, "auto"])
def test_a_warm_start_reaches_the_cold_fit(make, noise):
    X, y = teacher_data(150, 50)
    warm = make(noise=noise).fit(X[:140], y[:140]).partial_fit(X[140:], y[140:])
    assert_allclose(warm.coef_, make(noise=noise).fit(X, y).coef_, atol=2e-3)


@both
@pytest.mark.parametrize("n_features", [20, 200])
def test_sparse_input_gives_the_same_model(make, n_features):
    X, y = teacher_data(100, n_features, noise=0.3)
    X[np.abs(X) < 1] = 0
    dense, thin = make().fit(X, y), make().fit(sparse.csr_array(X), y)
    assert_allclose(thin.predict_proba(sparse.csr_array(X)), dense.predict_proba(X), atol=1e-5)


@both
@pytest.mark.parametrize("n_features", [5, 100])
def test_coefficients_are_in_the_units_of_x_and_units_do_not_matter(make, n_features):
    X, y = teacher_data(60, n_features, noise=0.3)
    moved = 1000 * X + 50
    model = make().fit(moved, y)
    assert_allclose(model.latent_scores(moved), moved @ model.coef_[0] + model.intercept_[0])
    assert_allclose(model.predict_proba(moved), make().fit(X, y).predict_proba(X), atol=1e-4)


@both
def test_the_evidence_finds_the_noise(make):
    found = [make().fit(*teacher_data(1500, 30, noise)).noise_ for noise in (0.0, 0.3, 1.2)]
    assert found[0] < 0.1 <= found[1] <= 0.4 < found[2]


@every
def test_members_average_to_the_prediction(make):
    X, y = load_iris(return_X_y=True)
    model = make(random_state=0).fit(X[::10], y[::10])
    members = model.sample_proba(X[1::15], 2000)
    assert_array_equal(members[:, :3], model.sample_proba(X[1::15], 2000)[:, :3])
    error = np.abs(members.mean(axis=0) - model.predict_proba(X[1::15]))
    assert (error < 5 * members.std(axis=0) / np.sqrt(2000) + 1e-3).all()


@every
def test_decision_function_ranks_as_the_probabilities_do(make):
    X, y = teacher_data(500, 4)
    model = make().fit(X[:8], y[:8])
    assert stats.spearmanr(model.decision_function(X), model.predict_proba(X)[:, 1])[0] > 0.9999


@every
def test_from_no_labels_to_a_late_class(make):
    X, y = load_iris(return_X_y=True)
    names, model = np.array(["b", "c", "a"])[y], make(random_state=0)
    with pytest.raises(NotFittedError):
        model.predict(X)
    assert len(set(y[model.query(X, 5)])) > 1
    assert set(model.partial_fit(X[:1], names[:1]).predict(X)) == {"b"}
    assert model.predict_proba(X).shape == (150, 1)
    model.partial_fit(X[50:55], names[50:55]).partial_fit(X[100:105], names[100:105])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(X, names) > 0.6


@every
def test_declared_classes_are_closed_and_have_a_prior(make):
    X, _ = teacher_data(20, 3)
    model = make(classes=[0, 1, 2])
    assert model.sample_proba(X, 7).shape == (7, 20, 3)
    assert_array_equal(model.sample_proba(X), model.sample_proba(X))
    assert model.fit(X[:2], [1, 1]).predict_proba(X).shape == (20, 3)
    with pytest.raises(ValueError, match=r"\[3\] are not among the declared classes"):
        model.partial_fit(X[:1], [3])


@every
@pytest.mark.parametrize(
    ("row", "label", "message"),
    [
        ([np.nan, 0, 0], 1, "NaN"),
        ([np.inf, 0, 0], 1, "infinity"),
        ([0, 0], 1, "features"),
        ([0, 0, 0], "yes", "mix text and numbers"),
        ([0, 0, 0], None, "missing"),
    ],
)
def test_a_refused_call_changes_nothing(make, row, label, message):
    model = make().fit(*teacher_data(20, 3))
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit([row], [label])
    assert pickle.dumps(model) == before


@every
def test_contradictory_hard_labels_are_named(make):
    X, y = teacher_data(12, 20)
    model = make(**HARD).fit(X, y)
    with pytest.raises(EmptyVersionSpaceError, match=r"rows 4, 12 .*noise") as caught:
        model.partial_fit(X[[4]], -y[[4]])
    assert caught.value.rows == (4, 12)
    assert model.score(X, y) == 1


@every
@pytest.mark.parametrize("X", [np.zeros((6, 3)), np.ones((6, 3)), sparse.csr_matrix((6, 3))])
def test_rows_that_are_all_alike_give_the_class_balance(make, X):
    proba = make().fit(X, [0, 1, 1, 1, 1, 0]).predict_proba(X)
    assert (np.abs(proba[:, 1] - 0.65) < 0.16).all()


@pytest.mark.parametrize(
    "model",
    [
        EPClassifier(noise=-1),
        EPClassifier(noise="high"),
        EPClassifier(kernel="cubic"),
        EPClassifier(kernel=lambda X, Y: X),
        EPClassifier(fit_intercept="yes"),
        EPClassifier(classes=[1]),
        EPClassifier(random_state="seed"),
        AMPClassifier(flip_rate=0.5),
        AMPClassifier(solver="vamp"),
    ],
)
def test_a_bad_parameter_is_named(model):
    (name,) = (k for k, v in model.get_params().items() if v != type(model)().get_params()[k])
    with pytest.raises(ValueError, match=name):
        model.fit(*teacher_data(10, 3))
    assert not hasattr(model, "n_features_in_")


def test_amp_hands_correlated_features_to_ep():
    X, y = load_breast_cancer(return_X_y=True)
    X = StandardScaler().fit_transform(X)
    quiet = AMPClassifier(noise=0.3).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="AMP found no fixed point"):
        loud = AMPClassifier(noise=0.3, solver="amp").fit(X, y)
    assert quiet.solver_ == loud.solver_ == "ep"
    assert_allclose(loud.coef_, linear_ep(noise=0.3).fit(X, y).coef_)


@pytest.mark.parametrize("noise", [0, "auto"])
def test_amp_handles_an_intercept_and_many_classes(noise):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1600, 100))
    y = (X @ rng.standard_normal((100, 3)) + [6, 0, -6]).argmax(axis=1)
    amp = AMPClassifier(noise=noise).fit(X[:600], y[:600])
    ep = linear_ep(noise=amp.noise_).fit(X[:600], y[:600])
    assert amp.solver_ == "amp"
    assert np.abs(amp.predict_proba(X[600:]) - ep.predict_proba(X[600:])).mean() < 0.02
    assert abs(amp.log_evidence_ - ep.log_evidence_) < 0.02 * abs(ep.log_evidence_)


def test_a_flip_rate_sees_through_flipped_labels():
    X, y = teacher_data(3000, 50)
    seen = np.where(np.arange(1000) % 10 == 0, -y[:1000], y[:1000])
    flips = AMPClassifier(flip_rate=0.1, **HARD).fit(X[:1000], seen)
    probit = AMPClassifier(fit_intercept=False).fit(X[:1000], seen)
    assert flips.score(X[1000:], y[1000:]) > probit.score(X[1000:], y[1000:]) + 0.02
    assert flips.log_evidence_ > probit.log_evidence_
    assert flips.predict_proba(X).max() <= 0.9 + 1e-12


@every
def test_works_in_a_searched_pipeline(make):
    X, y = load_breast_cancer(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), make())
    grid = {f"{pipeline.steps[-1][0]}__noise": [0.2, 50.0]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(X[::4], y[::4])
    assert list(search.best_params_.values()) == [0.2]
    assert search.best_estimator_.score(X, y) > 0.93


def test_work_beyond_memory_is_refused_at_once():
    X = sparse.eye(300_000, format="csr")
    with pytest.raises(ValueError, match=r"the limit is .* AMPClassifier"):
        linear_ep().fit(X, np.arange(300_000) % 2)


@every
def test_a_large_constant_column_changes_nothing(make):
    X, y = teacher_data(40, 4)
    dated = np.column_stack([X, np.full(40, 1.7e9)])
    assert_allclose(
        make().fit(dated, y).predict_proba(dated), make().fit(X, y).predict_proba(X), atol=0.02
    )


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_values_too_extreme_to_square_are_refused(scale):
    X, y = teacher_data(20, 3)
    with pytest.raises(ValueError, match="Rescale X"):
        EPClassifier().fit(scale * X, y)


def test_the_spherical_step_keeps_amp_quick_on_a_thin_version_space():
    X, y = teacher_data(2000, 50)
    model = AMPClassifier(solver="amp", **HARD).fit(X, y)
    assert model.solver_ == "amp"
    assert model.n_iter_ < 150
    assert_allclose(np.mean(model.coef_**2 + model.coef_variance_), 1, atol=1e-4)
