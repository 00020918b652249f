"""Our estimators in scikit-activeml's strategies, and our strategies under its contract."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import entropy
from skactiveml.classifier import ParzenWindowClassifier, SklearnClassifier
from skactiveml.pool import (
    BatchBALD,
    GreedyBALD,
    QueryByCommittee,
    SubSamplingWrapper,
    UncertaintySampling,
)
from skactiveml.pool.multiannotator import SingleAnnotatorWrapper
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, scale

from skqbc import (
    AMPClassifier,
    EPClassifier,
    GibbsCommitteeClassifier,
    PerceptronCommitteeClassifier,
    strategies,
)
from skqbc.integrations.skactiveml import PoolStrategy

X, Y = load_iris(return_X_y=True)
X, CLASSES = scale(X), [0, 1, 2]
KNOWN = np.arange(150) % 12 == 0
PARTIAL, UNKNOWN = np.where(KNOWN, Y, np.nan), np.full(150, np.nan)


@pytest.mark.parametrize("host", [QueryByCommittee, BatchBALD, GreedyBALD])
@pytest.mark.parametrize(
    "make", [GibbsCommitteeClassifier, PerceptronCommitteeClassifier, AMPClassifier, EPClassifier]
)
@pytest.mark.filterwarnings(
    "ignore:.*There is no labeled data", "error:.*could not be fitted because of '(?!There)"
)
def test_our_posteriors_drive_its_committee_strategies(host, make):
    estimator = make(classes=CLASSES, random_state=0)
    wrapped = SklearnClassifier(estimator, classes=CLASSES)
    strategy = host(sample_predictions_method_name="sample_proba", random_state=0)
    for y in (UNKNOWN, np.where(np.arange(150) == 0, 0, np.nan), PARTIAL):
        picks, utilities = strategy.query(X, y, wrapped, batch_size=2, return_utilities=True)
        known = ~np.isnan(y)
        twin = clone(estimator).fit(X[known], y[known]) if known.any() else estimator
        proba = twin.sample_proba(X[~known])
        information = entropy(proba.mean(axis=0), axis=1) - entropy(proba, axis=2).mean(axis=0)
        np.testing.assert_allclose(utilities[0, ~known], information, atol=1e-3)
        assert information.max() > 0.05 or known.sum() == 1  # one row makes perceptrons equal
        assert len(set(picks) - set(np.flatnonzero(known))) == 2


@pytest.mark.parametrize("name", sorted(set(strategies.__all__) - {"Strategy"}))
@pytest.mark.parametrize("y", [UNKNOWN, PARTIAL], ids=["no labels", "some labels"])
def test_the_pool_contract(name, y):
    strategy = PoolStrategy(getattr(strategies, name)(), random_state=0)
    extra = {"y_pool": Y} if name == "LabelInformedALAMP" else {}
    clf = EPClassifier(kernel="linear", noise=0.5)
    picks, utilities = strategy.query(X, y, clf, batch_size=4, return_utilities=True, **extra)
    assert utilities.shape == (4, 150)
    np.testing.assert_array_equal(np.nanargmax(utilities, axis=1), picks)
    for step in range(4):
        barred = ~np.isnan(y) | np.isin(np.arange(150), picks[:step])
        np.testing.assert_array_equal(np.isnan(utilities[step]), barred)
    np.testing.assert_array_equal(clone(strategy).query(X, y, clf, batch_size=4, **extra), picks)
    assert not hasattr(clf, "classes_")


@pytest.mark.parametrize(
    "clf", [SklearnClassifier(GaussianNB()), ParzenWindowClassifier()], ids=["wrapped", "native"]
)
@pytest.mark.parametrize(
    "candidates", [None, np.arange(55, 125, 2), X[50:] + 0.1], ids=["all", "positions", "table"]
)
@pytest.mark.parametrize("fit_clf", [True, False])
def test_margin_agrees_with_its_own_margin_sampling(clf, candidates, fit_clf):
    clf = clf if fit_clf else clone(clf).fit(X, Y)
    arguments = {"fit_clf": fit_clf, "candidates": candidates, "batch_size": 3}
    (picks, utilities), (its_picks, its_utilities) = (
        strategy.query(X, PARTIAL, clf, return_utilities=True, **arguments)
        for strategy in (
            PoolStrategy(strategies.Margin(batch="top")),
            UncertaintySampling("margin_sampling"),
        )
    )
    np.testing.assert_array_equal(picks, its_picks)
    np.testing.assert_allclose(utilities, its_utilities, atol=1e-12)


@pytest.mark.parametrize(
    ("labels", "missing"), [(Y, -1), (np.array(["a", "b", "c"], dtype=object)[Y], None)]
)
def test_the_marker_is_set_once_or_refused(labels, missing):
    y, strategy = np.where(KNOWN, labels, missing), PoolStrategy(missing_label=missing)
    assert strategy.query(X, y, GaussianNB()) == PoolStrategy().query(X, PARTIAL, GaussianNB())
    with pytest.raises(ValueError, match="missing_label"):
        strategy.query(X, y, SklearnClassifier(GaussianNB()))


def test_tables_with_text_and_sparse_rows():
    table = pd.DataFrame({"petal": X[:, 2], "kind": Y.astype(str)}, index=np.arange(150)[::-1])
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    for rows, clf in ((table, make_pipeline(columns, GaussianNB())), (sparse.csr_array(X), None)):
        picks = PoolStrategy().query(rows, PARTIAL, clf, batch_size=np.int64(5))
        assert len(set(picks) - set(np.flatnonzero(KNOWN))) == 5


def test_its_wrappers_take_our_strategies():
    inner = PoolStrategy(strategies.ALAMP(), random_state=0)
    clf = AMPClassifier()
    picks = SubSamplingWrapper(inner, 30, random_state=0).query(X, PARTIAL, clf=clf, batch_size=3)
    assert len(set(picks) - set(np.flatnonzero(KNOWN))) == 3
    pairs = SingleAnnotatorWrapper(inner).query(X, np.c_[PARTIAL, PARTIAL], clf=clf, batch_size=2)
    assert pairs.shape == (2, 2)
    assert not KNOWN[pairs[:, 0]].any()


def test_a_batch_larger_than_the_pool_is_cut_as_the_contract_says():
    with pytest.warns(UserWarning, match="batch_size=2"):
        picks = PoolStrategy().query(X, PARTIAL, GaussianNB(), candidates=[5, 9], batch_size=3)
    assert sorted(picks) == [5, 9]


@pytest.mark.filterwarnings("ignore:'batch_size")
def test_errors_are_not_swallowed():
    with pytest.raises(ValueError, match="'C' parameter"):
        PoolStrategy().query(X, PARTIAL, SklearnClassifier(LogisticRegression(C=-1)))
    with pytest.raises(NotFittedError, match="fit_clf=True"):
        PoolStrategy().query(X, PARTIAL, GaussianNB(), fit_clf=False)
    with pytest.raises(ValueError, match="no candidates"):
        PoolStrategy().query(X, Y.astype(float))
    with pytest.raises(ValueError, match=r"one of skqbc\.strategies"):
        PoolStrategy(UncertaintySampling()).query(X, PARTIAL)
