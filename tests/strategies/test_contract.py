"""What every strategy promises, whatever it scores."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skqbc import ActiveLearner, EPClassifier
from skqbc._utils import rows
from skqbc.strategies import (
    ALAMP,
    CommitteeDisagreement,
    InformationGain,
    LabelInformedALAMP,
    Margin,
    RandomSampling,
    Strategy,
)

STRATEGIES = {
    "margin": Margin,
    "margin on score": partial(Margin, "score"),
    "alamp": ALAMP,
    "label informed": LabelInformedALAMP,
    "information": InformationGain,
    "vote entropy": CommitteeDisagreement,
    "vote balance": partial(CommitteeDisagreement, "vote_balance"),
    "kl": partial(CommitteeDisagreement, "kl"),
    "random": RandomSampling,
}
X = np.random.default_rng(0).normal(size=(120, 5))
Y = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
KNOWN, POOL, Y_POOL = (X[:20], Y[:20]), X[20:], Y[20:]


def linear(**settings):
    return EPClassifier(kernel="linear", noise=0.5, random_state=0, **settings)


class Asker:
    """Calls a strategy, with the pool's labels if it needs them."""

    def __init__(self, make):
        self.make = make

    def __call__(self, model, pool, n=1, *, y=Y_POOL, batch="diverse", seed=0, **arguments):
        strategy = self.make(batch=batch, random_state=seed)
        return strategy(model, pool, n, **arguments, **self.labels(y))

    def scores(self, model, pool, y=Y_POOL):
        return self.make(random_state=0).scores(model, pool, **self.labels(y))

    def labels(self, y=Y_POOL):
        return {"y_pool": y} if self.make is LabelInformedALAMP else {}


@pytest.fixture(params=STRATEGIES)
def ask(request):
    return Asker(STRATEGIES[request.param])


@pytest.fixture(scope="module")
def model():
    return linear().fit(*KNOWN)


def test_top_batch_is_the_best_scores_in_order(ask, model):
    scores = ask.scores(model, POOL)
    positions, chosen = ask(model, POOL, 20, batch="top")
    assert scores.shape == (100,)
    assert len(np.unique(scores)) > 50
    np.testing.assert_allclose(chosen, np.sort(scores)[::-1][:20])
    np.testing.assert_allclose(chosen, scores[positions])


@pytest.mark.parametrize("n", [1, 20, 100])
def test_diverse_batch_is_distinct_rows_led_by_the_best(ask, model, n):
    scores = ask.scores(model, POOL)
    positions, chosen = ask(model, POOL, np.int64(n))
    assert positions.dtype.kind == "i"
    assert len(set(positions)) == n
    assert positions[0] == scores.argmax()
    np.testing.assert_allclose(chosen, scores[positions])


def test_copies_of_a_row_are_not_picked_together(ask, model):
    pool, y = np.tile(POOL, (10, 1)), np.tile(Y_POOL, 10)
    for state, batch in ((model, "diverse"), (model, "representative"), (linear(), "diverse")):
        assert len(set(ask(state, pool, 10, y=y, batch=batch)[0] % 100)) == 10


@pytest.mark.parametrize("batch", ["top", "diverse", "representative"])
def test_excluded_and_pending_rows_are_not_picked(ask, model, batch):
    for state in (model, linear()):
        positions, _ = ask(state, POOL, 6, batch=batch, exclude=range(90), pending={91, 93, 95, 97})
        assert sorted(positions) == [90, 92, 94, 96, 98, 99]


def test_every_container_gives_the_same_picks(ask, model, tmp_path):
    np.save(tmp_path / "pool.npy", POOL)
    containers = [
        POOL.tolist(),
        tuple(POOL),
        np.asfortranarray(POOL),
        np.load(tmp_path / "pool.npy", mmap_mode="r"),
        pd.DataFrame(POOL, index=np.arange(100)[::-1]),
    ]
    expected = ask(model, POOL, 4)[0]
    for pool in containers:
        np.testing.assert_array_equal(ask(model, pool, 4)[0], expected, type(pool).__name__)
    # Sparse columns are not rescaled for diversity, so there only the scores must agree.
    for pool in (sparse.csr_array(POOL), sparse.coo_matrix(POOL)):
        np.testing.assert_allclose(ask.scores(model, pool), ask.scores(model, POOL), atol=1e-12)
        assert ask(model, pool, 4)[0][0] == expected[0]


@pytest.mark.parametrize(
    ("batch", "n"), [("top", 1), ("top", 7), ("diverse", 4), ("representative", 2)]
)
def test_chunk_size_changes_nothing_even_among_copies(ask, model, batch, n, monkeypatch):
    pool, y = np.tile(POOL[:41], (3, 1)), np.tile(Y_POOL[:41], 3)
    expected = ask(model, pool, n, y=y, batch=batch)[0]
    for size in (7, 50):
        monkeypatch.setattr(rows, "CHUNK_ROWS", size)
        np.testing.assert_array_equal(ask(model, pool, n, y=y, batch=batch)[0], expected)


def test_wrappers_are_seen_through(ask):
    scaler = StandardScaler().fit(KNOWN[0])
    bare = linear().fit(scaler.transform(KNOWN[0]), KNOWN[1])
    expected = ask(bare, scaler.transform(POOL), 3)[0]
    pipeline = make_pipeline(StandardScaler(), "passthrough", make_pipeline(linear()))
    for wrapper in (
        clone(pipeline).fit(*KNOWN),
        GridSearchCV(pipeline, {"standardscaler__with_mean": [True]}, cv=2).fit(*KNOWN),
        ActiveLearner(pipeline, None, *KNOWN),
        make_pipeline(StandardScaler(), ActiveLearner(linear())).fit(*KNOWN),
    ):
        np.testing.assert_array_equal(ask(wrapper, POOL, 3)[0], expected)


@pytest.mark.parametrize("n_labels", [0, 1, 20])
def test_text_and_mixed_tables_pass_through_a_pipeline(ask, n_labels):
    texts = pd.Series([f"about {label}{label} number{i % 17}" for i, label in enumerate(Y)])
    table = pd.DataFrame({"size": X[:, 0], "kind": texts.str[-2:]})
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(handle_unknown="ignore"), ["kind"])
    )
    for step, data in ((TfidfVectorizer(), texts), (columns, table)):
        pipeline = make_pipeline(step, linear())
        if n_labels:
            pipeline.fit(data[:n_labels], Y[:n_labels])
        assert len(set(ask(pipeline, data[20:], 5)[0])) == 5


@pytest.mark.parametrize("n_labels", [0, 1])
def test_first_picks_cover_the_pool(ask, n_labels):
    centres = 30 * np.eye(5)
    pool = POOL + np.repeat(centres, 20, axis=0)
    model = linear().fit(centres[:1], ["a"]) if n_labels else linear()
    positions, _ = ask(model, pool, 5)
    assert set(positions // 20) >= {1, 2, 3, 4}


def test_seed_decides_and_nothing_is_changed(ask, model):
    before = pickle.dumps(model), np.random.get_state()[1].copy(), POOL.copy()  # noqa: NPY002
    for state in (model, linear()):
        np.testing.assert_array_equal(ask(state, POOL, 5)[0], ask(state, POOL, 5)[0])
    ties = np.ones((100, 5)), np.full(100, "a")
    assert len({ask(model, ties[0], y=ties[1], seed=seed)[0][0] for seed in range(5)}) > 1
    assert pickle.dumps(model) == before[0]
    np.testing.assert_array_equal(np.random.get_state()[1], before[1])  # noqa: NPY002
    np.testing.assert_array_equal(POOL, before[2])


def test_clone_and_pickle(ask, model):
    strategy = ask.make(random_state=3).set_params(batch="top")
    expected = strategy(model, POOL, 5, **ask.labels())[0]
    for twin in (clone(strategy), pickle.loads(pickle.dumps(strategy))):
        np.testing.assert_array_equal(twin(model, POOL, 5, **ask.labels())[0], expected)


@pytest.mark.parametrize("fitted", [False, True])
def test_bad_requests_are_named(ask, model, fitted):
    model = model if fitted else linear()
    for pool, arguments, message in [
        (POOL[:0], {}, "pool is empty"),
        ("one text", {}, "Put a single row or text in a list"),
        (POOL, {"n": 101}, "more than the 100 rows"),
        (POOL, {"n": 2, "exclude": range(99)}, "more than the 1 rows"),
        (POOL, {"n": 0}, "n_instances must be"),
        (POOL, {"n": 1.5}, "n_instances must be"),
        (POOL, {"exclude": [100]}, "from 0 to 99"),
        (POOL, {"pending": [-1]}, "from 0 to 99"),
        (POOL, {"exclude": Y_POOL == "a"}, "flatnonzero"),
        (POOL, {"batch": "best"}, "batch must be one of"),
        (POOL, {"seed": "x"}, "random_state must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask(model, pool, **arguments)
    with pytest.raises(ValueError, match="needs a classifier"):
        ask(POOL, POOL)


@pytest.mark.parametrize("n_labels", [0, 1, 20])
@pytest.mark.parametrize("strategy", [Margin(), Margin("score")], ids=repr)
def test_bad_rows_are_refused(n_labels, strategy):
    model = linear().fit(X[:n_labels], Y[:n_labels]) if n_labels else linear()
    for bad, message in ((np.nan, "NaN"), (np.inf, "infinity")):
        pool = POOL.copy()
        pool[77, 1] = bad
        with pytest.raises(ValueError, match=message):
            strategy(model, pool)
    with pytest.raises(ValueError, match=r"string|text"):
        strategy(model, [["a"] * 5])
    if n_labels:
        with pytest.raises(ValueError, match="features"):
            strategy(model, POOL[:, :4])


def test_a_frozen_pipeline_is_asked_like_the_pipeline():
    pipeline, strategy = (
        make_pipeline(StandardScaler(), linear()).fit(*KNOWN),
        ALAMP(random_state=0),
    )
    frozen = FrozenEstimator(pipeline)
    assert strategy(frozen, POOL, 4)[0].tolist() == strategy(pipeline, POOL, 4)[0].tolist()


def test_a_table_of_objects_is_numbers_to_a_classifier_that_takes_numbers():
    learner = ActiveLearner(LogisticRegression(), None, pd.DataFrame(KNOWN[0]), KNOWN[1])
    pool = pd.DataFrame(POOL)
    assert learner.query(pool.astype(object), 4)[0].tolist() == learner.query(pool, 4)[0].tolist()


def test_scores_refuses_several_scores_for_a_row():
    class PerClass(Strategy):
        def score_rows(self, classifier, X):
            return classifier.predict_proba(X)

    with pytest.raises(ValueError, match="one score"):
        PerClass().scores(linear().fit(*KNOWN), POOL)
