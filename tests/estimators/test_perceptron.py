import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from skqbc import PerceptronCommitteeClassifier
from skqbc.testing import check_estimator_invariants


def perceptrons(*arguments, **options):
    return PerceptronCommitteeClassifier(*arguments, random_state=0, **options)


def blobs(n_classes, spread=0.8):
    return make_blobs(60, 6, centers=n_classes, cluster_std=spread, random_state=0)


@pytest.mark.filterwarnings("ignore:Some perceptrons")
@parametrize_with_checks([PerceptronCommitteeClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_invariants():
    check_estimator_invariants(PerceptronCommitteeClassifier())


def test_each_member_is_the_perceptron_of_some_order():
    X = normalize([[3, 1, 0], [1, -2, 1], [2, 2, 1]])
    y = np.array([1, 0, 0])
    expected = [
        Perceptron(fit_intercept=False, shuffle=False, tol=None).fit(X[order], y[order]).coef_[0]
        for order in np.array([[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]])
    ]
    members = perceptrons(60, fit_intercept=False).fit(X, y).members_
    matches = np.isclose(members @ normalize(expected).T, 1)
    assert matches.any(axis=1).all()
    assert matches.any(axis=0).all()


@pytest.mark.parametrize("n_classes", [2, 5])
def test_members_differ_but_all_fit_separable_labels(n_classes):
    X, y = blobs(n_classes)
    model = perceptrons().fit(X + 1000, y)
    assert (model.sample_proba(X + 1000).argmax(axis=2) == y).all()
    assert len(np.unique(model.sample_scores(X).round(6), axis=0)) > 16


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_rows_give_the_same_members(fit_intercept, n_classes):
    X, y = blobs(n_classes)
    X[np.abs(X) < 2] = 0
    dense, thin = (
        perceptrons(fit_intercept=fit_intercept).fit(rows, y) for rows in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(thin.sample_scores(X), dense.sample_scores(X), atol=1e-9)


def test_labels_that_no_hyperplane_separates_warn_but_are_learnt():
    X, y = make_blobs(300, 2, centers=[[0, 0], [3, 0]], random_state=0)
    with pytest.warns(ConvergenceWarning, match="do not fit every label"):
        model = perceptrons(max_iter=20).fit(X, y)
    assert model.n_iter_ == 20
    assert (model.sample_proba(X).argmax(axis=2) == y).mean(axis=1).min() > 0.88


@pytest.mark.filterwarnings("ignore:Some perceptrons")
def test_short_calls_do_not_change_the_members(monkeypatch):
    X, y = blobs(3, spread=4)
    whole = perceptrons(max_iter=40).fit(X, y)
    monkeypatch.setattr("skqbc.samplers._chains._OPERATIONS_PER_CALL", 1)
    pieces = perceptrons(max_iter=40).fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])
    assert pieces.n_iter_ == whole.n_iter_ > 2
    np.testing.assert_array_equal(pieces.coef_, whole.coef_)


@pytest.mark.parametrize("name", ["n_members", "max_iter"])
def test_bad_parameters_are_named(name):
    with pytest.raises(ValueError, match=name):
        perceptrons(**{name: 0}).fit(*blobs(2))


@pytest.mark.filterwarnings("ignore:Some perceptrons")
def test_model_selection():
    pipeline = make_pipeline(StandardScaler(), perceptrons(max_iter=30))
    search = GridSearchCV(pipeline, {"perceptroncommitteeclassifier__n_members": [3, 9]}, cv=2)
    assert search.fit(*load_breast_cancer(return_X_y=True)).best_score_ > 0.94
