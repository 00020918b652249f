"""ActiveLearner around any scikit-learn model, and inside scikit-learn's own tools."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, svm
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, cross_val_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from skqbc import ActiveLearner, EPClassifier
from skqbc._utils.rows import take_rows
from skqbc.strategies import CommitteeDisagreement, Margin, RandomSampling

X, Y = load_iris(return_X_y=True)
GAPS = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
TABLE = pd.DataFrame({"petal": X[:, 2], "width": np.floor(X[:, 3]).astype(str)})
TEXTS = [f"kind{label} flower id{i % 9}" for i, label in enumerate(Y)]
READER = make_pipeline(TfidfVectorizer(), MultinomialNB())


class ClassMeans(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.means_ = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
        return self

    def transform(self, X):
        return np.linalg.norm(X[:, None] - self.means_, axis=2)


class MixinOnly(TransformerMixin):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.sqrt(X)


class NearestMean:
    """Has the right methods, and nothing else of scikit-learn."""

    def fit(self, X, y):
        self.distances = ClassMeans().fit(X, y)

    def predict_proba(self, X):
        weights = np.exp(-self.distances.transform(X))
        return weights / weights.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def ends_in_bayes(*steps):
    return make_pipeline(*steps, GaussianNB(var_smoothing=0.01))


MODELS = {
    "ridge": (linear_model.RidgeClassifier(), X),
    "linear svm": (svm.LinearSVC(), X),
    "svm": (svm.SVC(), X),
    "tree": (DecisionTreeClassifier(), X),
    "neighbours": (KNeighborsClassifier(3), X),
    "discriminant": (LinearDiscriminantAnalysis(), X),
    "gaussian process": (GaussianProcessClassifier(), X),
    "network": (MLPClassifier(8, activation="tanh", solver="lbfgs", tol=0.01), X),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=3), X),
    "gaps": (ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=2), GAPS),
    "bagged gaps": (ensemble.BaggingClassifier(n_estimators=3), GAPS),
    "one against one": (OneVsOneClassifier(svm.LinearSVC()), X),
    "one against rest": (OneVsRestClassifier(GaussianNB()), X),
    "grid": (GridSearchCV(ends_in_bayes(PCA()), {"pca__n_components": [1, 2]}, cv=2), X),
    "random search": (RandomizedSearchCV(svm.SVC(), {"C": [1, 9]}, n_iter=2, cv=2), X),
    "search last": (make_pipeline(PCA(2), GridSearchCV(svm.SVC(), {"C": [9]}, cv=2)), X),
    "pandas output": (ends_in_bayes(StandardScaler()).set_output(transform="pandas"), X),
    "frozen step": (ends_in_bayes(FrozenEstimator(PCA(2).fit(X))), X),
    "selection": (ends_in_bayes(SelectKBest(k=2)), X),
    "own supervised step": (ends_in_bayes(ClassMeans()), X),
    "step without tags": (ends_in_bayes(MixinOnly()), X),
    "images": (ends_in_bayes(FunctionTransformer(lambda x: x.reshape(-1, 4))), X.reshape(-1, 2, 2)),
    "dicts": (ends_in_bayes(DictVectorizer(sparse=False)), TABLE.to_dict("records")),
    "target encoding": (
        ends_in_bayes(
            make_column_transformer((TargetEncoder(cv=2), ["width"]), remainder="passthrough")
        ),
        TABLE,
    ),
    "reduced text": (ends_in_bayes(TfidfVectorizer(), TruncatedSVD(3)), TEXTS),
    "calibrated text": (CalibratedClassifierCV(READER, cv=2), TEXTS),
    "voting on text": (ensemble.VotingClassifier([("a", READER)], voting="soft"), TEXTS),
    "no scikit-learn": (NearestMean(), X),
}


@pytest.mark.parametrize("name", MODELS)
def test_any_model_learns_from_a_cold_start(name):
    estimator, pool = MODELS[name]
    learner, labelled = ActiveLearner(estimator, random_state=0), []
    assert len(set(learner.query(pool, 5)[0])) == 5
    for seed_rows in (np.arange(3), np.arange(5, 150, 10)):
        learner.teach(take_rows(pool, seed_rows), Y[seed_rows])
        labelled.extend(seed_rows)
        positions, _, scores = learner.query(pool, 4, exclude=labelled, return_metrics=True)
        assert len(set(positions) - set(labelled)) == 4
    assert scores[0] == pytest.approx(np.delete(Margin().scores(learner, pool), labelled).max())
    assert Margin().scores(learner, pool).any() or name == "tree"
    assert np.mean(learner.predict(pool) == Y) > 0.6


def test_a_cold_start_sees_rows_through_a_frozen_step():
    step = FrozenEstimator(LinearDiscriminantAnalysis().fit(X, Y))
    learner = ActiveLearner(ends_in_bayes(step), random_state=0)
    direct = ActiveLearner(GaussianNB(), random_state=0)
    assert learner.query(X, 6)[0].tolist() == direct.query(step.transform(X), 6)[0].tolist()


def test_a_labelled_category_may_be_gone_from_the_pool():
    learner = ActiveLearner(make_pipeline(OneHotEncoder(), EPClassifier()), None, [["a"]], [0])
    assert sorted(learner.query([["b"], ["c"]], 2)[0]) == [0, 1]


def test_a_search_that_keeps_no_model_is_refused():
    with pytest.raises(ValueError, match="refit=True"):
        ActiveLearner(GridSearchCV(svm.SVC(), {"C": [1]}, refit=False))


@pytest.mark.filterwarnings("error::UserWarning")
def test_unseeded_members_get_different_seeds():
    trees = [(name, DecisionTreeClassifier(splitter="random")) for name in "abc"]
    learner = ActiveLearner(
        ensemble.VotingClassifier(trees), CommitteeDisagreement(), random_state=0
    )
    assert learner.fit(X[::10], Y[::10]).query(X, return_metrics=True)[2] > 0.5


def test_a_regression_pipeline_works_with_a_strategy_that_suits_it():
    pipeline = make_pipeline(StandardScaler(), linear_model.LinearRegression())
    learner = ActiveLearner(pipeline, RandomSampling(), random_state=0)
    positions, rows = learner.query(X[:, :3], 30)
    learner.teach(rows, X[positions, 3])
    assert is_regressor(learner)
    assert learner.score(X[:, :3], X[:, 3]) > 0.8
    with pytest.raises(ValueError, match="NaN"):
        learner.teach(rows[:1], [np.nan])
    with pytest.raises(ValueError, match="predicts numbers"):
        learner.set_params(query_strategy=None).query(X[:, :3])


def test_a_clone_has_the_settings_and_no_labels():
    learner = ActiveLearner(svm.SVC(C=3), Margin("score"), X, Y, classes=[0, 1, 2], random_state=4)
    twin = clone(learner)
    assert repr(twin) == repr(learner)
    assert "C=3" in repr(twin)
    assert "SVC" in estimator_html_repr(learner)
    assert is_classifier(twin)
    assert twin.X_training is None
    assert not hasattr(twin.estimator, "classes_")


def test_set_params_keeps_the_labels_and_refits():
    template = GaussianNB()
    learner = ActiveLearner(template, Margin(), X, Y)
    fitted = learner.estimator
    assert learner.set_params(query_strategy__batch="top").estimator is fitted
    assert learner.query_strategy.batch == "top"
    learner.set_params(estimator__var_smoothing=0.5)
    assert learner.estimator.epsilon_ == pytest.approx(0.5 * X.var(axis=0).max())
    assert template.var_smoothing == 1e-9
    learner.estimator = svm.SVC()
    assert learner.estimator.shape_fit_ == X.shape
    assert ActiveLearner().set_params(estimator__noise=0.3).estimator.noise == 0.3


def test_a_change_to_the_fitted_estimator_lasts():
    learner = ActiveLearner(svm.SVC(), None, X[::2], Y[::2])
    learner.estimator.set_params(C=7)
    learner.teach(X[1::2], Y[1::2])
    assert (learner.estimator.C, learner.estimator.shape_fit_) == (7, X.shape)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"colour": 1}, "has no"),
        ({"estimator__colour": 1}, "Invalid parameter"),
        ({"query_strategy__batch": "top"}, "Set query_strategy itself"),
        ({"classes": [0, 1]}, "not among the declared"),
    ],
)
def test_a_refused_setting_changes_nothing(params, message):
    learner = ActiveLearner(GaussianNB(), None, X, Y)
    before = learner.get_params()
    with pytest.raises(ValueError, match=message):
        learner.set_params(**params)
    assert learner.get_params() == before
    assert learner.score(X, Y) > 0.9


def test_cross_validation_and_search_see_the_estimators_own_results():
    np.testing.assert_array_equal(
        cross_val_score(ActiveLearner(GaussianNB()), X, Y, scoring="neg_log_loss"),
        cross_val_score(GaussianNB(), X, Y, scoring="neg_log_loss"),
    )
    search = GridSearchCV(ActiveLearner(svm.SVC()), {"estimator__gamma": [1e4, 0.5]}).fit(X, Y)
    assert search.best_params_ == {"estimator__gamma": 0.5}
    assert Margin()(search, X)[0] == Margin()(svm.SVC(gamma=0.5).fit(X, Y), X)[0]


@parametrize_with_checks(
    [ActiveLearner(GaussianNB())],
    expected_failed_checks=lambda learner: {
        "check_do_not_raise_errors_in_init_or_set_params": "as in modAL, it takes labels when built"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
