import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from skqbc import ActiveLearner, Campaign, EmptyVersionSpaceError, EPClassifier
from skqbc.strategies import Margin

X, CODES = make_blobs(120, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
y = np.array(["cat", "dog", "eel"])[CODES]
TEXTS = [f"{'win cash now' if i % 2 else 'see you at lunch'} word{i}" for i in range(20)]


def label_rounds(campaign, truth, rounds, n=5):
    for _ in range(rounds):
        positions = campaign.ask(n)
        campaign.tell(positions, truth[positions])
    return campaign


def as_dict(campaign):
    return campaign.labels().set_index("position")["label"].to_dict()


def test_queried_texts_are_traced_to_their_ids_and_never_repeated():
    ids = [f"message-{7 * i}" for i in range(20)]
    campaign = Campaign(TfidfVectorizer().fit_transform(TEXTS), ids=ids, random_state=0)
    table = label_rounds(campaign, np.arange(20) % 2, rounds=3).labels()
    assert table["position"].nunique() == 15
    assert table["id"].tolist() == [ids[position] for position in table["position"]]


def test_labels_export_the_index_the_label_and_the_round():
    frame = pd.DataFrame(X, index=np.arange(120)[::-1] + 1000)
    table = label_rounds(Campaign(frame, random_state=0), y, rounds=3).labels()
    assert table.columns.tolist() == ["position", "id", "label", "round", "audit"]
    assert table["id"].tolist() == (1119 - table["position"]).tolist()
    assert table["label"].tolist() == y[table["position"]].tolist()
    assert table["round"].tolist() == [1] * 5 + [2] * 5 + [3] * 5


@pytest.mark.parametrize(
    "learner",
    [None, make_pipeline(TruncatedSVD(1), RandomForestClassifier(5))],
    ids=["default", "unseeded"],
)
def test_reopening_in_round_three_gives_the_same_round_four(tmp_path, learner):
    original = label_rounds(Campaign(X, learner=learner, path=tmp_path / "a.db"), y, rounds=3)
    original.save(tmp_path / "b.db")
    reopened = Campaign(X, learner=learner, path=tmp_path / "b.db")
    np.testing.assert_array_equal(reopened.predict_proba(), original.predict_proba())
    assert reopened.ask(5).tolist() == original.ask(5).tolist()
    assert reopened.ask(5, audit=True).tolist() == original.ask(5, audit=True).tolist()


def test_a_campaign_in_memory_can_be_saved_pickled_and_copied(tmp_path):
    campaign = label_rounds(Campaign(X), y, rounds=2)
    campaign.save(tmp_path / "a.db")
    twins = [
        Campaign(X, path=tmp_path / "a.db"),
        pickle.loads(pickle.dumps(campaign)),
        copy.deepcopy(campaign),
    ]
    assert [twin.ask(4).tolist() for twin in twins] == [campaign.ask(4).tolist()] * 3
    with pytest.raises(ValueError, match="already holds a campaign"):
        campaign.save(tmp_path / "a.db")


def test_a_batch_that_comes_back_in_part_is_not_asked_again(tmp_path):
    batch = Campaign(X, path=tmp_path / "a.db").ask(10)
    later = Campaign(X, path=tmp_path / "a.db")
    later.tell(batch[[7, 2, 4]], y[batch[[7, 2, 4]]])
    assert later.pending.tolist() == np.delete(batch, [7, 2, 4]).tolist()
    assert sorted(later.ask(500)) == sorted(set(range(120)) - set(batch))
    assert later.ask(1).tolist() == later.ask(1, audit=True).tolist() == []


def test_a_batch_avoids_copies_of_pending_rows():
    campaign = Campaign(np.repeat(X, 5, axis=0), random_state=0)
    campaign.tell(np.arange(0, 100, 5), y[:20])
    picks = np.concatenate([campaign.ask(1) for _ in range(4)])
    assert len(set(picks // 5)) == 4


def test_the_first_pick_is_the_learners_own():
    campaign = Campaign(X, learner=ActiveLearner(LogisticRegression(), Margin()))
    campaign.tell(range(20), y[:20])
    scores = Margin().scores(LogisticRegression().fit(X[:20], y[:20]), X[20:])
    assert campaign.ask(1).tolist() == [20 + scores.argmax()]


def test_skipped_rows_return_only_when_released():
    campaign = Campaign(X[:6], random_state=0)
    first, second = campaign.ask(2)
    campaign.skip(first)
    campaign.release()
    assert campaign.skipped.tolist() == [first]
    assert set(campaign.ask(6)) == set(range(6)) - {first}
    campaign.release([first, second])
    assert set(campaign.ask(6)) == {first, second}


def test_undo_steps_back_through_relabelling_skipping_and_forgetting(tmp_path):
    campaign = Campaign(X, path=tmp_path / "a.db")
    a, b = campaign.ask(2).tolist()
    campaign.tell(a, "cat")
    campaign.tell(a, "dog")
    campaign.tell(a, "dog")
    campaign.skip(b)
    campaign.forget(a)
    campaign = Campaign(X, path=tmp_path / "a.db")
    assert (campaign.undo().tolist(), as_dict(campaign)) == ([a], {a: "dog"})
    assert (campaign.undo().tolist(), campaign.pending.tolist()) == ([b], [b])
    assert (campaign.undo().tolist(), as_dict(campaign)) == ([a], {a: "cat"})
    assert (campaign.undo().tolist(), set(campaign.pending)) == ([a], {a, b})
    assert campaign.undo().tolist() == []


def test_undo_leaves_other_peoples_answers_alone(tmp_path):
    mine, theirs = Campaign(X, path=tmp_path / "a.db"), Campaign(X, path=tmp_path / "a.db")
    mine.tell([0, 1], ["cat", "cat"])
    theirs.tell([1, 2], ["dog", "dog"])
    assert mine.undo().tolist() == [0, 1]
    assert mine.undo().tolist() == []
    assert as_dict(mine) == {1: "dog", 2: "dog"}


def test_undo_never_mixes_text_with_numbers(tmp_path):
    mine, theirs = Campaign(X, path=tmp_path / "a.db"), Campaign(X, path=tmp_path / "a.db")
    mine.tell(0, "cat")
    mine.forget(0)
    theirs.tell(1, 5)
    with pytest.raises(ValueError, match="mix text and numbers"):
        mine.undo()


def test_sync_applies_only_what_changed_in_the_source():
    campaign = Campaign(X)
    campaign.sync([0, 1, 2], ["cat", "cat", "cat"])
    campaign.tell([0, 2], ["dog", "dog"])
    assert campaign.sync([0, 1, 2], ["cat", "cat", "cat"]).tolist() == []
    assert as_dict(campaign) == {0: "dog", 1: "cat", 2: "dog"}
    assert sorted(campaign.sync([0, 3], ["eel", "eel"])) == [0, 1, 2, 3]
    assert as_dict(campaign) == {0: "eel", 2: "dog", 3: "eel"}


@pytest.mark.parametrize(
    ("positions", "labels", "message"),
    [
        ([1, 120], ["cat", "cat"], "outside the pool"),
        ([-1], ["cat"], "outside the pool"),
        ([1.5], ["cat"], "whole numbers"),
        ([True, False], ["cat", "cat"], "flatnonzero"),
        ([1, 1], ["cat", "dog"], "twice"),
        ([1, 2], ["cat"], "2 positions and 1 labels"),
        ([1, 2], ["cat", None], "missing"),
        ([1, 2], ["cat", np.nan], "missing"),
        ([1, 2], ["cat", " "], "empty"),
        ([1], [3], "mix text and numbers"),
        ([1], [0.5], "whole number"),
        ([1], [b"cat"], "must be text"),
    ],
)
def test_bad_answers_change_nothing(positions, labels, message):
    campaign = Campaign(X)
    campaign.tell(0, "cat")
    with pytest.raises(ValueError, match=message):
        campaign.tell(positions, labels)
    assert as_dict(campaign) == {0: "cat"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_pool": X[:0]}, "no rows"),
        ({"X_pool": "one text"}, "Expected rows"),
        ({"ids": [1, 2]}, "one id for each"),
        ({"learner": "forest"}, "learner must be"),
        ({"learner": ActiveLearner(None, None, X[:5], y[:5])}, "would lose"),
        ({"learner": ActiveLearner(classes=[0, 1]), "classes": [0, 2]}, "Declare them once"),
        ({"random_state": -1}, "random_state"),
        ({"X_pool": [object(), object()]}, "only their address"),
    ],
)
def test_bad_settings_leave_no_file(tmp_path, arguments, message):
    with pytest.raises(ValueError, match=message):
        Campaign(**{"X_pool": X, "path": tmp_path / "a.db", **arguments})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "labels", [[True, False], [-1, 2**40], [1.0, 2.0], ["01", "1"], ["né\n'; DROP TABLE", "猫"]]
)
def test_labels_come_back_with_their_type(tmp_path, labels):
    Campaign(X, path=tmp_path / "a.db").tell([0, 1], labels)
    stored = Campaign(X, path=tmp_path / "a.db").labels()["label"].tolist()
    assert list(map(repr, stored)) == list(map(repr, labels))


def test_declared_classes_are_stored_and_can_be_extended(tmp_path):
    Campaign(X, path=tmp_path / "a.db", classes=["cat", "dog"]).tell(0, "cat")
    with pytest.raises(ValueError, match="not among the declared"):
        Campaign(X, path=tmp_path / "a.db").tell(1, "eel")
    with pytest.raises(ValueError, match="not among the declared"):
        Campaign(X, path=tmp_path / "a.db", classes=["dog", "eel"])
    campaign = Campaign(X, path=tmp_path / "a.db", classes=["cat", "dog", "eel"])
    campaign.tell(1, "eel")
    assert campaign.predict_proba().shape == (120, 3)


def test_a_resumed_campaign_keeps_its_seed_and_says_so(tmp_path):
    Campaign(X, path=tmp_path / "a.db", random_state=3)
    with pytest.warns(UserWarning, match="keeps the seed"):
        assert Campaign(X, path=tmp_path / "a.db", random_state=4).seed == 3


@pytest.mark.parametrize("learner", [None, LogisticRegression(), LinearSVC()], ids=repr)
def test_no_label_one_class_and_a_late_class_are_ordinary_states(learner):
    campaign = Campaign(X, learner=learner, random_state=0)
    assert len(campaign.suspects()) == len(campaign.history()) == len(campaign.labels()) == 0
    assert not campaign.should_stop(budget=5, target_error=0.1, max_change=0.1)
    for method in (campaign.predict, campaign.predict_proba, campaign.estimate_error):
        with pytest.raises(NotFittedError, match="no training labels"):
            method()
    for count, (name, size) in enumerate([("cat", 1), ("dog", 8), ("eel", 8)], start=1):
        campaign.tell(np.flatnonzero(y == name)[:size], [name] * size)
        assert len(campaign.ask(2)) == 2
        assert campaign.predict_proba().shape == (120, count)
        assert 0 < campaign.estimate_error().estimate < 1
    assert np.mean(campaign.predict() == y) > 0.55


def test_audit_labels_stay_out_of_training_until_released():
    campaign = label_rounds(Campaign(X, random_state=0), y, rounds=3)
    before = campaign.predict()
    audit = campaign.ask(40, audit=True)
    campaign.tell(audit, ["a longer name"] * 40)
    np.testing.assert_array_equal(campaign.predict(), before)
    assert set(campaign.predict(keep_labels=True)[audit]) == {"a longer name"}
    assert not campaign.predict_proba()[:, campaign.classes == "a longer name"].any()
    assert campaign.labels().query("audit")["position"].tolist() == audit.tolist()
    assert campaign.release_audit().tolist() == audit.tolist()
    assert "a longer name" in campaign.predict()
    assert campaign.estimate_error().basis == "model"


class CountedScaler(TransformerMixin, BaseEstimator):
    fitted_on = []  # noqa: RUF012

    def fit(self, X, y=None):
        self.fitted_on.append((len(X), y))
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


def test_unsupervised_steps_are_fitted_once_on_the_whole_pool(monkeypatch):
    monkeypatch.setattr(CountedScaler, "fitted_on", [])
    inner = make_pipeline(CountedScaler(), SelectKBest(k=2), LogisticRegression())
    campaign = Campaign(X, learner=make_pipeline("passthrough", inner), random_state=0)
    campaign.tell(range(10), y[:10])
    assert CountedScaler.fitted_on == []
    label_rounds(campaign, y, rounds=3).suspects()
    assert CountedScaler.fitted_on == [(120, None)]
    np.testing.assert_array_equal(campaign.model.predict(X), campaign.predict())


def test_a_frozen_step_transforms_the_pool_only_once():
    seen = []
    step = FunctionTransformer(lambda rows: seen.append(len(rows)) or rows).fit(X)
    campaign = Campaign(
        X, learner=make_pipeline(FrozenEstimator(step), LinearSVC()), random_state=0
    )
    label_rounds(campaign, y, rounds=3).predict()
    assert seen == [len(X)]


def test_a_mixed_frame_and_raw_texts_go_through_their_pipelines():
    truth = np.arange(20) % 2
    frame = pd.DataFrame({"size": np.arange(20.0), "colour": np.array(["red", "blue"])[truth]})
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["colour"]))
    for pool, features in [(frame, columns), (TEXTS, TfidfVectorizer())]:
        campaign = Campaign(pool, learner=make_pipeline(features, LinearSVC()), random_state=0)
        assert label_rounds(campaign, truth, rounds=2).predict().tolist() == truth.tolist()


def test_every_container_gives_the_same_picks(tmp_path):
    dask_array = pytest.importorskip("dask.array")
    np.save(tmp_path / "X.npy", X)
    pools = [
        X,
        X.tolist(),
        pd.DataFrame(X),
        sparse.coo_array(X),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        dask_array.from_array(X, chunks=50),
    ]
    results = []
    for number, pool in enumerate(pools):
        learner = ActiveLearner(LogisticRegression(), Margin(batch="top"))
        campaign = Campaign(pool, learner=learner, path=tmp_path / f"{number}.db", random_state=0)
        campaign.tell(range(10), y[:10])
        results.append((campaign.ask(3).tolist(), campaign.predict().tolist()))
    assert results == [results[0]] * len(pools)


def test_a_failed_ask_hands_out_nothing():
    campaign = Campaign(X, learner=LogisticRegression(C=-1))
    campaign.tell(range(10), y[:10])
    with pytest.raises(ValueError, match="'C' parameter"):
        campaign.ask(3)
    assert repr(campaign) == "<Campaign: 10 labelled, 0 skipped, 0 pending, 110 unlabelled>"


def test_contradicting_labels_are_kept_and_named_by_pool_position():
    pool = [[5.0, 1], [4, 2], [1, 1], [3, 3], [1, 1], [0, 2]]
    campaign = Campaign(pool, learner=EPClassifier(noise=0, kernel="linear"))
    campaign.tell([2, 4], ["cat", "dog"])
    with pytest.raises(EmptyVersionSpaceError) as caught:
        campaign.ask()
    assert caught.value.rows == (2, 4)
    campaign.forget(4)
    assert len(campaign.ask()) == 1


def test_threads_that_share_a_campaign_never_share_a_row():
    campaign = Campaign(X, learner=LogisticRegression(), random_state=0)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: label_rounds(campaign, y, rounds=3, n=2), range(3)))
    assert len(campaign.labels()) == 18


def test_status_covers_the_pool():
    campaign = Campaign(X[:4], ids=list("abcd"))
    campaign.tell(0, "cat")
    campaign.skip([1, 2])
    campaign.ask(1, audit=True)
    campaign.release(2)
    assert campaign.status().to_dict("list") == {
        "position": [0, 1, 2, 3],
        "id": ["a", "b", "c", "d"],
        "status": ["labelled", "skipped", "unlabelled", "pending"],
        "audit": [False, False, False, True],
    }
    with pytest.raises(ValueError, match="has a label"):
        campaign.skip(0)
