import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, make_circles
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skqbc import EmptyVersionSpaceError, GibbsCommitteeClassifier
from skqbc.estimators import _gibbs, _gibbs_draw


def committee(*arguments, **options):
    return GibbsCommitteeClassifier(*arguments, **{"random_state": 0} | options)


def taught(n_rows, n_features, n_classes=2, blur=0.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features))
    scores = X @ rng.standard_normal((n_features, n_classes)) + rng.standard_normal(n_classes)
    return X, (scores + blur * rng.standard_normal(scores.shape)).argmax(axis=1)


@parametrize_with_checks([GibbsCommitteeClassifier(), GibbsCommitteeClassifier(8, kernel="rbf")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("shape", [(60, 4, 2), (60, 4, 4), (15, 40, 3)])
def test_without_noise_every_member_fits_whatever_an_argmax_teacher_labels(kernel, shape):
    X, y = taught(*shape)
    X = 1000 + 0.01 * X
    model = committee(noise=0, kernel=kernel).fit(X[:-2], y[:-2]).partial_fit(X[-2:], y[-2:])
    assert (model.classes_[model.sample_proba(X).argmax(axis=2)] == y).all()
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("noise", [0, 0.3])
def test_members_are_in_the_units_of_x_and_make_up_the_predictions(noise):
    X, y = taught(200, 5)
    X = 50 + 7 * X
    model = committee(noise=noise).fit(X[:20], y[:20])
    scores = model.members_ @ X.T + model.member_intercepts_[:, None]
    np.testing.assert_array_equal(scores > 0, model.sample_proba(X)[:, :, 1] > 0.5)
    np.testing.assert_allclose(model.coef_, model.members_.mean(axis=0, keepdims=True))
    np.testing.assert_allclose(
        model.predict_proba(X), model.sample_proba(X).mean(axis=0), atol=1e-8
    )


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("scale", [2.0**-200, 2.0**200])
def test_the_units_of_x_do_not_matter(noise, scale):
    X, y = taught(20, 3)
    plain, scaled = (
        committee(noise=noise).fit(rows, y).predict_proba(rows) for rows in (X, scale * X)
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-6)


def test_only_linear_binary_committees_have_members():
    X, y = load_iris(return_X_y=True)
    model = committee().fit(X[:100], y[:100])
    assert model.members_.shape == (32, 4)
    assert not hasattr(model.partial_fit(X[100:], y[100:]), "members_")
    assert model.coef_.shape == (3, 4)
    assert not hasattr(model.set_params(kernel="rbf").fit(X, y), "coef_")


def test_log_probabilities_stay_finite_and_ordered_far_from_the_boundary():
    model = committee(noise=0.1).fit([[-1.0], [-0.5], [0.5], [1.0]], [0, 0, 1, 1])
    odds = model.decision_function(np.geomspace(1, 1e6, 30)[:, None])
    assert np.isfinite(odds).all()
    assert (np.diff(odds) > 0).all()


def test_asking_for_more_members_gives_new_ones_and_changes_nothing():
    X, y = taught(20, 3)
    model = committee(4).fit(X, y)
    before = pickle.dumps(model)
    many = model.sample_proba(X, 50)
    assert len(np.unique(many, axis=0)) == 50
    np.testing.assert_array_equal(many, model.sample_proba(X, 50))
    np.testing.assert_array_equal(model.sample_proba(X, 2), model.sample_proba(X)[:2])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("noise", [0, "auto"])
def test_wide_sparse_rows_are_sampled_in_the_labels_dimension(monkeypatch, noise):
    rng = np.random.default_rng(0)
    X, y = (
        sparse.random_array((60, 50_000), density=1e-3, format="csr", random_state=rng),
        np.arange(60) % 2,
    )
    monkeypatch.delattr(_gibbs_draw.LinearKernel, "features")
    model = committee(8, noise=noise).fit(X, y)
    assert model.members_.shape == (8, 50_000)
    assert model.score(X, y) > 0.95


def test_a_kernel_learns_what_no_line_can():
    X, y = make_circles(200, noise=0.05, factor=0.4, random_state=0)
    assert committee(kernel="rbf").fit(X[:40], y[:40]).score(X, y) > 0.97


def test_ten_classes():
    X, y = load_digits(return_X_y=True)
    assert committee().fit(X[::6], y[::6]).score(X, y) > 0.9


def test_many_labels_with_few_features():
    X, y = taught(30_000, 3, blur=0.3)
    assert committee(4, n_steps=1).fit(X, y).score(X, y) > 0.9


def test_the_noise_follows_the_labels():
    clean, blurred = (committee(4).fit(*taught(200, 3, blur=blur)) for blur in (0, 2))
    assert clean.noise_ < 0.1 < 0.4 <= blurred.noise_


def test_the_noise_is_chosen_at_fixed_counts_however_the_labels_arrive(monkeypatch):
    X, y = taught(100, 3, blur=0.5)
    counts, choose = [], _gibbs.choose_noise
    monkeypatch.setattr(
        _gibbs, "choose_noise", lambda k, X, y: counts.append(len(X)) or choose(k, X, y)
    )
    model = committee(4).fit(X[:70], y[:70])
    for i in range(70, 100):
        model.partial_fit(X[i : i + 1], y[i : i + 1])
    assert model.noise_ == committee(4).fit(X, y).noise_
    assert counts == [64, 80, 96, 96]


@pytest.mark.parametrize("options", [{"noise": 0}, {"noise": 0, "kernel": "rbf"}, {"noise": 0.2}])
def test_partial_fit_goes_on_from_the_surviving_members(monkeypatch, options):
    X, y = taught(30, 4)
    model, survivors, draw = committee(**options).fit(X[:-1], y[:-1]), [], _gibbs_draw.draw

    def spy(walk, n_draws, n_steps, earlier, *rest):
        survivors.append(len(earlier))
        return draw(walk, n_draws, n_steps, earlier, *rest)

    monkeypatch.setattr("skqbc.samplers._sample.draw", spy)
    monkeypatch.setattr(_gibbs_draw, "draw", spy)
    expected = model.sample_proba(X[-1:])[:, 0, y[-1]].sum()
    model.partial_fit(X[-1:], y[-1:])
    assert survivors[0] > 0
    assert survivors == [pytest.approx(expected, abs=6 * options["noise"] / 0.2 + 1e-9)]


def test_two_members_follow_a_teacher_to_an_error_below_one_in_a_million():
    rng = np.random.default_rng(0)
    teacher, x = np.eye(25)[0], rng.standard_normal(25)
    model = committee(2, noise=0, fit_intercept=False, classes=[False, True])
    for _ in range(700):
        middle = model.partial_fit([x], [x @ teacher > 0]).members_.sum(axis=0)
        x = rng.standard_normal(25)
        x -= (x @ middle) / (middle @ middle) * middle
    assert np.linalg.norm(model.members_ - teacher, axis=1).max() / np.pi < 1e-6


@pytest.mark.parametrize("noise", [0, 0.2])
def test_threads_do_not_change_the_members(noise):
    X, y = taught(80, 6, 3)
    one, two = (committee(400, noise=noise, n_jobs=n).fit(X, y).sample_scores(X) for n in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_conflict_names_its_rows_and_leaves_the_model_usable(kernel, n_classes):
    X, y = taught(8, 12, n_classes)
    model = committee(noise=0, kernel=kernel, classes=range(n_classes)).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(EmptyVersionSpaceError, match='noise="auto"') as caught:
        model.partial_fit(X[5:6], [(y[5] + 1) % n_classes])
    assert caught.value.rows == (5, 8)
    np.testing.assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("noise", [0, "auto"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_of_zeros_say_nothing(noise, form):
    X = form(np.array([[0.0, 0, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]]))
    model = committee(noise=noise, fit_intercept=False).fit(X[:2], [0, 1]).partial_fit(X[2:], [1])
    proba = model.predict_proba(X)[:, 1]
    np.testing.assert_allclose(proba[:2], 0.5)
    assert proba[2] > 0.7


@pytest.mark.parametrize("options", [{"kernel": "rbf"}, {"noise": 0.1, "sampler": "billiard"}])
def test_work_beyond_memory_is_refused_with_the_alternative(options):
    with pytest.raises(ValueError, match=r"GB of memory, and the limit is .* EPClassifier"):
        committee(**options).fit(*taught(400_000, 2))


@pytest.mark.parametrize(
    "options",
    [
        {"n_members": 0},
        {"noise": -1},
        {"sampler": "gibbs"},
        {"n_steps": 0},
        {"n_jobs": 0},
        {"kernel": "poly"},
        {"kernel": lambda X, Y: 1 - X @ Y.T / 3, "noise": 0.1},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        committee(**options).fit(*taught(10, 3))


def test_model_selection():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), committee(8))
    assert cross_val_score(pipeline, X, y, cv=3).mean() > 0.93
    search = GridSearchCV(pipeline, {"gibbscommitteeclassifier__noise": [30.0, 0.1]}, cv=2)
    assert search.fit(X, y).best_estimator_[-1].noise_ == 0.1
