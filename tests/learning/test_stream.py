import tracemalloc
from itertools import count

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skqbc import ActiveLearner, EmptyVersionSpaceError, GibbsCommitteeClassifier, QueryStream

X = np.random.default_rng(0).standard_normal((3000, 4))
Y = X.sum(axis=1) > 0
TABLE = pd.DataFrame(X, columns=list("abcd"), index=np.arange(len(X))[::-1])


def committee(n_members=2):
    return GibbsCommitteeClassifier(n_members, noise=0, fit_intercept=False)


def watch(rows, n_members=2, **options):
    return QueryStream(rows, committee(n_members), classes=[False, True], random_state=0, **options)


def oracle(row):
    return np.sum(row) > 0


def reused_buffer():
    buffer = np.empty(4)
    for row in X:
        buffer[:] = row
        yield buffer


@pytest.fixture(scope="module")
def expected():
    stream = watch(X)
    stream.run(oracle, 12)
    return stream.positions


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (lambda: X, {"block_size": 1}),
        (lambda: iter(X), {"block_size": 7}),
        (X.tolist, {}),
        (reused_buffer, {}),
        (lambda: np.split(X, [0, 1, 5, 5, 50]), {}),
        (lambda: [batch.tolist() for batch in np.split(X, 100)], {}),
        (lambda: TABLE, {}),
        (lambda: (row for _, row in TABLE.iterrows()), {}),
        (lambda: TABLE.itertuples(index=False), {}),
        (lambda: (TABLE.iloc[start : start + 9] for start in range(0, 3000, 9)), {}),
    ],
)
def test_containers_and_blocks_do_not_change_the_queries(expected, rows, options):
    stream = watch(rows(), **options)
    assert stream.run(oracle, 12) == "budget"
    assert_array_equal(stream.positions, expected)
    assert_array_equal(stream.learner.X_training, X[expected])
    assert stream.rows_per_query.sum() == stream.n_rows_seen == expected[-1] + 1


@pytest.mark.parametrize("n_members", [2, 4])
def test_it_asks_about_the_first_tie_and_nothing_else(n_members):
    stream = watch(X, n_members)
    stream.run(oracle, 1)
    for _ in range(10):
        start = stream.n_rows_seen
        votes = (X[start:] @ stream.learner.estimator.members_.T > 0).sum(axis=1)
        first = np.flatnonzero(votes == n_members // 2)[0]
        query = stream.ask()
        assert (query.position, query.n_screened) == (start + first, first + 1)
        stream.tell(Y[query.position])


def test_patience_stops_an_endless_stream_in_constant_memory():
    rng = np.random.default_rng(1)
    stream = watch(rng.standard_normal((4000, 4)) for _ in count())
    stream.run(oracle, patience=20_000)
    seen = stream.n_rows_seen
    tracemalloc.start()
    reason = stream.run(oracle, patience=200_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert reason == "patience"
    assert stream.n_rows_seen == stream.positions[-1] + 1 + 200_000
    assert peak < (stream.n_rows_seen - seen) * X[0].nbytes / 4
    assert stream.learner.score(X, Y) > 0.999


def test_budget_counts_earlier_labels_and_the_end_is_reported():
    stream = watch(X[:200])
    assert [stream.run(oracle, n) for n in (0, 3, 3, 5)] == ["budget"] * 4
    assert len(stream.learner.y_training) == 5
    assert stream.run(oracle, patience=1000) == "end"
    assert stream.n_rows_seen == 200
    assert stream.ask() is None
    assert watch([]).run(oracle) == "end"


def test_a_live_stream_is_not_read_ahead_with_blocks_of_one():
    read = []
    stream = watch((read.append(row) or row for row in X), block_size=1)
    stream.run(oracle, 8)
    assert len(read) == stream.n_rows_seen


def test_a_failed_oracle_or_refused_label_loses_nothing(expected):
    stream = watch(X)
    stream.run(oracle, 4)
    with pytest.raises(ZeroDivisionError):
        stream.run(lambda row: 1 / 0)
    with pytest.raises(ValueError, match="declared classes"):
        stream.tell(7)
    stream.run(oracle, 12)
    assert_array_equal(stream.positions, expected)


def test_rows_read_before_the_source_failed_are_kept(expected):
    rows = iter(X)

    def fetch(attempt):
        if attempt == expected[-2]:
            raise OSError("connection lost")
        return next(rows)

    stream = watch(map(fetch, count()))
    with pytest.raises(OSError, match="connection lost"):
        stream.run(oracle, 12)
    stream.run(oracle, 12)
    assert_array_equal(stream.positions, expected)


def test_a_contradiction_can_be_skipped():
    stream = QueryStream([[1.0], [1.0], [2.0], [-1.0]], committee(), random_state=0)
    labels = iter(["a", "b", None, "b"])
    with pytest.raises(EmptyVersionSpaceError):
        stream.run(lambda row: next(labels))
    stream.skip()
    assert stream.run(lambda row: next(labels)) == "end"
    assert stream.positions.tolist() == [0, 3]


@pytest.mark.parametrize("bad", [[np.nan] * 4, [1.0, 2.0], ["a", 1, 2, 3]])
def test_an_unusable_row_is_named_and_then_passed(expected, bad):
    place = expected[-1] - 1
    rows = X.tolist()
    rows.insert(place, bad)
    stream = watch(rows)
    with pytest.raises(ValueError, match=f"Row {place} of the stream"):
        stream.run(oracle, 12)
    stream.run(oracle, 12)
    assert_array_equal(stream.learner.X_training, X[expected])


def test_the_default_learner_finds_three_classes_in_sparse_batches():
    labels = X[:, :3].argmax(axis=1)
    stream = QueryStream(map(sparse.csr_array, np.split(X, 10)), random_state=0)
    stream.run(lambda row: row.toarray()[0, :3].argmax(), 40)
    assert sparse.issparse(stream.learner.X_training)
    assert stream.learner.score(X, labels) > 0.8


@pytest.mark.parametrize("kind", ["texts", "dicts"])
def test_a_pipeline_reads_raw_rows(kind):
    words = np.random.default_rng(0).choice(["good", "fine", "bad", "poor"], 300).tolist()
    rows = words if kind == "texts" else [{"word": word} for word in words]
    encoder = HashingVectorizer(n_features=64) if kind == "texts" else DictVectorizer()
    learner = ActiveLearner(make_pipeline(encoder, committee(4)), random_state=0)

    def is_praise(row):
        return "good" in str(row) or "fine" in str(row)

    stream = QueryStream(iter(rows), learner)
    stream.run(is_praise, 10)
    assert stream.learner is learner
    assert learner.score(rows, [is_praise(row) for row in rows]) > 0.7
    assert len(stream.positions) < 10


def test_a_scikit_learn_ensemble_is_a_committee():
    stream = QueryStream(X, RandomForestClassifier(4), random_state=0)
    stream.run(oracle, 10)
    row = stream.ask().row
    assert sum(tree.predict([row])[0] for tree in stream.learner.estimator.estimators_) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: watch(X, 3), "even number of members"),
        (lambda: QueryStream(X, RandomForestClassifier(9), random_state=0).run(oracle), "even"),
        (lambda: QueryStream(X, LogisticRegression()).run(oracle), "needs a committee"),
        (lambda: QueryStream(X, ActiveLearner(), classes=[0, 1]), "to the ActiveLearner"),
        (lambda: watch("rows.csv"), "not a stream of rows"),
        (lambda: watch(5), "must be an iterable"),
        (lambda: watch([["a", "b"]]).ask(), "batches=True or batches=False"),
        (lambda: watch(X, block_size=0), "block_size"),
        (lambda: watch(X).run(Y), "oracle must be a function"),
        (lambda: watch(X).run(oracle, -1), "n_labels"),
        (lambda: watch(X).run(oracle, patience=0), "patience"),
        (lambda: watch(X).tell(True), "Call ask first"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
