import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from skqbc import ActiveLearner, AMPClassifier, GibbsCommitteeClassifier, construct_queries

X = np.random.default_rng(0).standard_normal((30, 5))
Y = X.sum(axis=1) > 0
RULES = ["committee", "kinzel_rujan"]


def committee(n_members=4, **options):
    return GibbsCommitteeClassifier(n_members, noise=0, random_state=0, **options)


@pytest.mark.parametrize("bounds", [None, (-2, 1), ([-1, 0.5, -9, 0, 0], [3, 0.5, 9, 1, 1e-3])])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_queries_tie_the_vote_or_lie_on_a_members_boundary(bounds, fit_intercept):
    model = committee(fit_intercept=fit_intercept).fit(X, Y)
    tied, perpendicular = (
        construct_queries(model, 8, rule=rule, bounds=bounds, random_state=0) for rule in RULES
    )
    assert ((model.sample_scores(tied) > 0).sum(axis=0) == 2).all()
    assert ((np.abs(model.sample_scores(perpendicular)) < 1e-12).sum(axis=1) == 2).all()
    for queries in (tied, perpendicular):
        assert len(np.unique(queries, axis=0)) == 8
        if bounds is not None:
            assert_array_equal(queries, queries.clip(*bounds))


@pytest.mark.parametrize("n_members", [2, 6])
def test_tied_queries_have_the_law_of_screened_inputs(n_members):
    model = committee(n_members, fit_intercept=False).fit(X, Y)
    inputs = np.random.default_rng(1).standard_normal((100_000, 5))
    screened = inputs[(inputs @ model.members_.T > 0).sum(axis=1) == n_members // 2]
    made, perpendicular = (construct_queries(model, 800, rule=r, random_state=0) for r in RULES)
    gap = model.members_[0] - model.members_[1]

    def agreement(queries):
        directions = (model.coef_[0], gap, np.eye(5)[0])
        return min(ks_2samp(abs(queries @ d), abs(screened @ d)).pvalue for d in directions)

    assert agreement(made) > 1e-3 > agreement(perpendicular)


@pytest.mark.parametrize("rule", RULES)
def test_a_simulator_in_its_own_units_is_learnt_exponentially_fast(rule):
    low, high = np.array([300, 1]), np.array([900, 5])

    def simulator(points):
        return (points[:, 0] - 300) / 600 + (points[:, 1] - 1) / 4 > 1.2

    test, scores = np.random.default_rng(0).uniform(low, high, (20_000, 2)), []
    for seed in range(20):
        learner = ActiveLearner(committee().set_params(random_state=seed), classes=[False, True])
        for _ in range(45):
            queries = construct_queries(learner, rule=rule, bounds=(low, high), random_state=seed)
            learner.teach(queries, simulator(queries))
        scores.append(learner.score(test, simulator(test)))
    assert np.median(scores) > 0.999  # random inputs give about 0.98
    assert min(scores) > 0.9  # no run is stuck with one class


def test_scalers_and_column_names_are_respected():
    table = pd.DataFrame(100 + 7 * X, columns=list("abcde"))
    model = make_pipeline(StandardScaler(), AMPClassifier(noise=0, random_state=0)).fit(table, Y)
    queries = construct_queries(model, 3, bounds=(80, 120), random_state=0)
    assert list(queries.columns) == list("abcde")
    votes = model[-1].sample_scores(model[0].transform(queries)) > 0
    assert_allclose(votes.mean(axis=0), 0.5)


@pytest.mark.parametrize("rule", RULES)
def test_bounds_that_miss_the_boundary_give_the_nearest_corner(rule):
    model = committee(fit_intercept=False).fit(X, Y)
    assert_allclose(construct_queries(model, rule=rule, bounds=(5, 6), random_state=0), 5)


def test_before_any_label_queries_are_random_and_a_seed_repeats_them():
    first, again = (construct_queries(committee(), 2, n_features=3, random_state=1) for _ in "12")
    assert first.shape == (2, 3)
    assert_array_equal(first, again)
    boxed = construct_queries(ActiveLearner(), 500, bounds=([0, 10], 20), random_state=0)
    assert_allclose([boxed.min(axis=0), boxed.max(axis=0)], [[0, 10], [20, 20]], atol=0.2)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (committee(3), {}, "even number of members"),
        (committee(kernel="rbf"), {}, "this model's are not"),
        (make_pipeline(PolynomialFeatures(), committee()), {}, "this model's are not"),
        (LogisticRegression(), {}, "no members' scores"),
        (committee(), {"rule": "margin"}, "rule must be one of"),
        (committee(), {"n_instances": 0}, "n_instances"),
        (committee(), {"bounds": 3}, "must be .low, high."),
        (committee(), {"bounds": ([0, 0], [1, 1])}, "one bound per feature"),
        (committee(), {"n_features": 2}, "do not match"),
        (committee(), {"bounds": (1, 0)}, "low at most its high"),
        (committee(), {"bounds": (0, np.inf)}, "must be finite"),
        (committee(), {"bounds": (1, 1)}, "single point"),
    ],
)
def test_bad_input_is_named(model, options, message):
    model.fit(X, Y)
    with pytest.raises(ValueError, match=message):
        construct_queries(model, **options)


def test_unknown_width_and_many_classes_are_refused():
    with pytest.raises(ValueError, match="Pass n_features"):
        construct_queries(committee(), bounds=(0, 1))
    with pytest.raises(ValueError, match="has 3 classes"):
        construct_queries(committee().fit(X, X[:, :3].argmax(axis=1)))
