import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, hypergeom
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_digits, make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_val_score

from skqbc import ActiveLearner, Campaign
from skqbc.learning._calibration import expected_error
from skqbc.learning._interval import error_bounds, posterior_rate


def coverage(least, greatest, size, errors):
    """The exact chance that the interval holds, for each true number of errors."""
    n, errors = least.shape[-1] - 1, np.asarray(errors)[:, None, None]
    chance = np.exp(hypergeom.logpmf(np.arange(n + 1), size, errors, n))
    return np.sum(chance * ((least <= errors) & (errors <= greatest)), axis=2).mean(axis=1)


def wilson(n, z=1.6448536):
    k = np.arange(n + 1)
    centre, reach = k + z**2 / 2, z * np.sqrt(k * (n - k) / n + z**2 / 4)
    return (centre - reach) / (n + z**2), (centre + reach) / (n + z**2)


@pytest.mark.parametrize("guess", [0.0, 0.1, 0.95])
@pytest.mark.parametrize(
    ("n", "size", "confidence"),
    [(1, 1, 0.9), (1, 30, 0.9), (20, 20, 0.9), (20, 25, 0.5), (50, 600, 0.9), (50, 300, 0.99)],
)
def test_the_interval_covers_every_truth_whatever_the_guess(n, size, confidence, guess):
    bounds = error_bounds(n, size, guess, confidence)
    assert coverage(*bounds, size, range(size + 1)).min() >= confidence - 1e-9


def test_the_interval_covers_on_a_pool_too_large_to_try_every_count():
    least, greatest = error_bounds(100, 10**6, 0.05, 0.9)
    just_outside = np.ravel([least - 1, greatest + 1]).clip(0, 10**6)
    assert coverage(least, greatest, 10**6, just_outside).min() >= 0.9 - 1e-6


def test_wilsons_interval_fails_the_same_check():
    low, high = wilson(50)
    assert coverage(low * 600, high * 600, 600, range(601)).min() < 0.88


@pytest.mark.parametrize("rate", [0.02, 0.08, 0.2])
def test_a_good_guess_makes_the_interval_narrower_than_wilsons_and_than_a_bad_guess(rate):
    chance = hypergeom.pmf(np.arange(51), 1900, int(rate * 1900), 50)
    good, bad = (np.ptp(error_bounds(50, 1900, g, 0.9), 0).mean(0) / 1850 for g in (rate, 0.7))
    assert chance @ good < chance @ np.diff(wilson(50), axis=0)[0]
    assert chance @ good < chance @ bad


def test_the_sample_overrules_a_confidently_wrong_guess():
    assert posterior_rate(25, 50, guess=0.001) == pytest.approx(0.5, abs=0.03)


class Memoriser(ClassifierMixin, BaseEstimator):
    """Is sure that a row has class 0, unless it was taught otherwise."""

    def fit(self, X, y):
        self.classes_, self.ones_, self.n_rows_ = np.array([0, 1]), X[y == 1, 0], len(y)
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.ones_).astype(int)

    def leave_one_out_proba(self):
        return np.full((self.n_rows_, 2), 0.5)


def first_rows(learner, X, n_instances):
    return np.arange(n_instances)


def start(truth, seed, path=None):
    """A campaign whose errors are the ones in ``truth``, and which asks for rows in order."""
    pool = np.arange(len(truth))[:, None]
    learner = ActiveLearner(Memoriser(), first_rows)
    campaign = Campaign(pool, learner=learner, path=path, random_state=seed)
    campaign.tell([0, 1], truth[:2])
    return campaign


def label(campaign, truth, n, audit=False):
    positions = campaign.ask(n, audit=audit)
    campaign.tell(positions, truth[positions])


def errors_in(rows, size=160):
    return np.isin(np.arange(size), [0, *rows]).astype(int)


def several_rounds(seed, folder):
    truth = errors_in(range(2, 160, 2))
    campaign = start(truth, seed)
    for _ in range(3):
        label(campaign, truth, 10, audit=True)
        label(campaign, truth, 5)
    return campaign, truth


def training_drains_the_errors(seed, folder):
    truth = errors_in(range(2, 60))
    campaign = start(truth, seed)
    label(campaign, truth, 40, audit=True)
    label(campaign, truth, 45)
    return campaign, truth


def hard_audit_rows_get_no_answer(seed, folder):
    truth = errors_in(range(2, 160, 4))
    campaign = start(truth, seed)
    audit = campaign.ask(40, audit=True)
    easy, hard = audit[truth[audit] == 0], audit[truth[audit] == 1]
    campaign.tell(easy, truth[easy])
    campaign.skip(hard[::3])
    campaign.release(hard[1::3])
    return campaign, truth


def hard_rows_were_pending(seed, folder):
    truth = errors_in(range(2, 30))
    campaign = start(truth, seed)
    campaign.ask(30)
    label(campaign, truth, 40, audit=True)
    campaign.release()
    return campaign, truth


def user_labels_rows_of_one_kind(seed, folder):
    truth = errors_in(range(2, 160, 3))
    campaign = start(truth, seed)
    label(campaign, truth, 40, audit=True)
    rest = campaign.status().query("status == 'unlabelled'")["position"].to_numpy()
    chosen = rest[truth[rest] == seed % 2][:55]
    campaign.tell(chosen, truth[chosen])
    return campaign, truth


def hard_rows_are_appended(seed, folder):
    truth = errors_in(range(120, 160))
    label(start(truth[:120], seed, folder / f"{seed}.db"), truth, 30, audit=True)
    campaign = start(truth, seed, folder / f"{seed}.db")
    label(campaign, truth, 3 if seed % 2 else 25, audit=True)
    return campaign, truth


@pytest.mark.parametrize(
    "scenario",
    [
        several_rounds,
        training_drains_the_errors,
        hard_audit_rows_get_no_answer,
        hard_rows_were_pending,
        user_labels_rows_of_one_kind,
        hard_rows_are_appended,
    ],
)
def test_the_interval_holds_where_the_audit_labels_alone_would_mislead(scenario, tmp_path):
    n_runs, n_covered, n_naive, widths = 30, 0, 0, []
    for seed in range(n_runs):
        campaign, truth = scenario(seed, tmp_path)
        error, table, wrong = (
            campaign.estimate_error(),
            campaign.labels(),
            campaign.predict() != truth,
        )
        actual = np.delete(wrong, table["position"]).mean()
        n_covered += error.low <= actual <= error.high
        widths.append(error.high - error.low)
        audited = wrong[table.query("audit")["position"]]
        low, high = wilson(len(audited))
        n_naive += low[audited.sum()] - 1e-9 <= actual <= high[audited.sum()]
    needed = binom.ppf(0.005, n_runs, 0.9)
    assert n_covered >= needed
    assert n_naive < needed or scenario is several_rounds
    assert np.mean(widths) < 0.8, "an interval from 0 to 1 would cover too"


def test_audit_rounds_add_up_and_handed_back_rows_come_first():
    truth = errors_in([])
    campaign = start(truth, seed=0)
    audit = campaign.ask(20, audit=True)
    campaign.tell(audit[:15], truth[audit[:15]])
    first = campaign.estimate_error()
    campaign.release()
    again = campaign.ask(25, audit=True)
    campaign.tell(again, truth[again])
    second = campaign.estimate_error()
    assert again[:5].tolist() == audit[15:].tolist()
    assert (first.n_audit, second.n_audit, second.n_unlabelled) == (15, 40, 118)
    assert second.high < 0.06 < first.high < 0.15


def test_an_audit_draws_every_open_row_equally_often():
    draws = [start(errors_in([], 12), seed).ask(5, audit=True) for seed in range(200)]
    counts = np.bincount(np.concatenate(draws))
    assert counts[:2].tolist() == [0, 0]
    assert np.abs(counts[2:] - 100).max() < 3.5 * np.sqrt(200 / 4)


def test_retired_audit_labels_can_be_taught_without_harming_the_audit():
    truth = errors_in([])
    campaign = start(truth, seed=0)
    label(campaign, truth, 40, audit=True)
    label(campaign, truth, 30)
    before = campaign.estimate_error()
    assert len(campaign.release_audit(retired_only=True)) == 40 - before.n_audit > 0
    assert campaign.estimate_error().n_audit == before.n_audit


def test_the_result_says_what_it_rests_on():
    truth = errors_in([], 30)
    campaign = start(truth, seed=0)
    campaign.ask(5, audit=True)
    assert "rests on the model alone" in str(campaign.estimate_error())
    campaign.tell(campaign.pending, [0] * 5)
    assert "rests on 5 audit labels" in str(campaign.estimate_error())
    campaign.skip(campaign.ask(2, audit=True))
    assert "allows for 2 rows that the audit left unanswered" in str(campaign.estimate_error())
    campaign.tell(range(30), truth)
    assert campaign.estimate_error().high == 0
    assert "Every row has a label" in str(campaign.estimate_error())
    with pytest.raises(ValueError, match="between 0 and 1"):
        campaign.estimate_error(90)


@pytest.mark.parametrize("boldness", [0.3, 1, 3])
def test_held_out_labels_correct_a_timid_or_bold_model(boldness):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(scale=2, size=8000)
    codes = (rng.random(2000) < expit(log_odds[:2000])).astype(int)
    proba = expit(boldness * np.outer(log_odds, [-1, 1]))
    actual = expit(-np.abs(log_odds)).mean()
    assert expected_error(proba[2000:], proba[:2000], codes) == pytest.approx(actual, abs=0.02)
    assert boldness == 1 or abs(1 - proba.max(axis=1).mean() - actual) > 0.1


def test_without_an_audit_the_estimate_beats_cross_validation_on_queried_rows():
    X, y = load_digits(return_X_y=True)
    X, y = X / 16, y % 2
    campaign = Campaign(X, learner=LogisticRegression(), random_state=0)
    for _ in range(6):
        label(campaign, y, 10)
    rows = campaign.labels()["position"]
    actual = np.delete(campaign.predict() != y, rows).mean()
    crossed = 1 - cross_val_score(LogisticRegression(), X[rows], y[rows]).mean()
    assert abs(campaign.estimate_error().estimate - actual) < abs(crossed - actual)


BLOBS, SIDES = make_blobs(400, centers=[[-4, 0], [4, 0]], random_state=0)


def test_an_easy_pool_stops_before_the_budget_and_says_why():
    campaign = Campaign(BLOBS, random_state=0)
    while not (decision := campaign.should_stop(budget=200, max_change=0.01)):
        assert "budget is not spent" in decision.reason
        label(campaign, SIDES, 10)
    assert decision.rule == "max_change"
    assert "predictions have settled" in str(decision)
    assert 30 < len(campaign.labels()) <= 60
    history = campaign.history(4)
    assert history["n_labels"].iloc[-1] == len(campaign.labels())
    assert history["changed"].iloc[-1] <= 0.01


def test_unsettled_or_constant_predictions_do_not_stop():
    campaign = Campaign(BLOBS, learner=LogisticRegression())
    campaign.tell(range(40), [0] * 40)
    assert "one class" in campaign.should_stop().reason
    campaign.tell(range(40, 70), [1] * 30)
    assert "still changing" in campaign.should_stop().reason
    assert not campaign.should_stop().stop


def test_a_target_error_is_met_only_when_an_audit_confirms_it():
    campaign = Campaign(BLOBS, learner=LogisticRegression(), random_state=0)
    label(campaign, SIDES, 20)
    assert "Only an audit" in campaign.should_stop(target_error=0.05).reason
    label(campaign, SIDES, 10, audit=True)
    assert "More audit labels" in campaign.should_stop(target_error=0.05).reason
    label(campaign, SIDES, 50, audit=True)
    assert campaign.should_stop(target_error=0.05).rule == "target_error"
    assert campaign.should_stop(budget=80).rule == "budget"


def test_a_pool_with_nothing_left_to_ask_stops():
    campaign = Campaign(BLOBS[:2])
    campaign.tell(0, 1)
    campaign.ask()
    assert not campaign.should_stop(budget=9)
    campaign.skip(1)
    assert campaign.should_stop(budget=9).rule == "exhausted"


@pytest.mark.parametrize(
    "rule", [{"budget": 0}, {"target_error": 5}, {"max_change": "1%"}, {"window": 1.5}]
)
def test_a_bad_rule_is_named(rule):
    with pytest.raises(ValueError, match=next(iter(rule))):
        Campaign(BLOBS).should_stop(**rule)


@pytest.mark.parametrize("learner", [None, LogisticRegression()], ids=["cavities", "folds"])
def test_flipped_labels_are_the_first_suspects(learner):
    rows = np.arange(399, 339, -1)
    # Far from each other, since neighbouring flips would vouch for one another.
    flipped = sorted(rows[np.argsort(BLOBS[rows, 0])[[8, 24, 45]]])
    told = np.where(np.isin(rows, flipped), 1 - SIDES[rows], SIDES[rows])
    campaign = Campaign(BLOBS, learner=learner, random_state=0)
    campaign.tell(rows, told)
    audit = campaign.ask(3, audit=True)
    campaign.tell(audit, 1 - SIDES[audit])
    assert sorted(campaign.suspects(3)) == flipped
    assert sorted(campaign.suspects(100)) == sorted(rows)
    assert sorted(campaign.review().query("label != suggested")["position"]) == flipped


def test_review_of_a_plain_classifier_is_leave_one_out_on_few_labels():
    campaign = Campaign(BLOBS, learner=LogisticRegression())
    campaign.tell(range(10), SIDES[:10])
    splits = [(np.delete(np.arange(10), row), [row]) for row in range(10)]
    proba = cross_val_predict(
        LogisticRegression(), BLOBS[:10], SIDES[:10], cv=splits, method="predict_proba"
    )
    review = campaign.review().sort_values("position")
    np.testing.assert_allclose(review["probability"], proba[np.arange(10), SIDES[:10]])
