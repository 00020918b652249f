"""Pools on a real Dask cluster of two worker processes, on the loopback interface."""

import contextlib
import os
import signal

import dask
import dask.array as da
import dask.bag
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skqbc import ActiveLearner, EPClassifier, simulate
from skqbc.strategies import (
    ALAMP,
    CommitteeDisagreement,
    LabelInformedALAMP,
    Margin,
    RandomSampling,
)

X = np.tile(np.random.default_rng(0).normal(size=(300, 6)), (2, 1))
Y = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
TABLE = pd.DataFrame(X, columns=list("uvwxyz")).assign(
    text=[f"kind{label} word{i % 40}" for i, label in enumerate(Y)]
)
COLUMNS = make_column_transformer((TfidfVectorizer(), "text"), (StandardScaler(), ["u", "v"]))


def linear():
    return EPClassifier(kernel="linear", noise=0.5, random_state=0)


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with Client(cluster, set_as_default=False) as client:
        yield client
    # Closing can wait for ever on the worker that was killed.
    with contextlib.suppress(TimeoutError):
        cluster.close(timeout=30)


@pytest.fixture
def _on_cluster(client):
    with client.as_current(), dask.config.set(scheduler=client):
        yield


def assert_same_query(learner, lazy, in_memory, n, **arguments):
    positions, rows, scores = learner.query(lazy, n, return_metrics=True, **arguments)
    expected = learner.query(in_memory, n, return_metrics=True, **arguments)
    np.testing.assert_array_equal(positions, expected[0])
    np.testing.assert_array_equal(rows, expected[1])
    np.testing.assert_allclose(scores, expected[2])
    return positions, rows


@pytest.mark.usefixtures("_on_cluster")
@pytest.mark.parametrize(
    "strategy",
    [Margin(), ALAMP(batch="top"), CommitteeDisagreement(), LabelInformedALAMP(), RandomSampling()],
    ids=lambda strategy: type(strategy).__name__,
)
def test_an_array_gives_the_picks_from_memory(strategy):
    pool = da.from_array(X, chunks=((201, 0, 398, 1), 4))
    learner = ActiveLearner(linear(), strategy, X[:20], Y[:20], random_state=0)
    extra = {"y_pool": Y} if isinstance(strategy, LabelInformedALAMP) else {}
    assert_same_query(learner, pool, X, 6, exclude=range(0, 600, 7), pending=[1, 599], **extra)
    np.testing.assert_allclose(
        *(strategy.set_params(random_state=0).scores(learner, x, **extra) for x in (pool, X))
    )


@pytest.mark.usefixtures("_on_cluster")
def test_filtered_parquet_with_text_from_a_cold_start(tmp_path):
    dd.from_pandas(TABLE.assign(id=TABLE.index), npartitions=4).to_parquet(tmp_path)
    pool = dd.read_parquet(tmp_path).query("id >= 160 and z > -1")  # empties the first partition
    in_memory = pool.compute()
    labels = Y[in_memory.index]
    learner, labelled = ActiveLearner(make_pipeline(COLUMNS, linear()), random_state=0), []
    for _ in range(2):
        positions, rows = assert_same_query(learner, pool, in_memory, 8, exclude=labelled)
        learner.teach(rows, labels[positions])
        labelled.extend(positions)
    pd.testing.assert_frame_equal(learner.X_training, in_memory.iloc[labelled])
    np.testing.assert_allclose(
        learner.predict_proba(pool).compute(), learner.predict_proba(in_memory)
    )
    assert learner.score(pool, labels) == learner.score(in_memory, labels)


@pytest.mark.usefixtures("_on_cluster")
def test_partitions_are_scored_by_both_workers_and_stay_there(client):
    pool = client.persist(da.random.default_rng(0).normal(size=(80_000, 6), chunks=(10_000, 6)))
    model = linear().fit(X[:20], Y[:20])
    with get_task_stream(client) as stream:
        model.query(pool, 3)
    calls = [task for task in stream.data if str(task["key"]).startswith("call")]
    assert len({task["worker"] for task in calls}) == 2
    assert max(task["nbytes"] for task in calls) < pool.nbytes / 8 / 50


@pytest.mark.usefixtures("_on_cluster")
def test_a_bad_row_is_reported_and_the_learner_goes_on():
    learner = ActiveLearner(linear(), None, X[:20], Y[:20])
    with pytest.raises(ValueError, match="NaN"):
        learner.query(da.from_array(np.where(X[77, 0] == X, np.nan, X), 200))
    assert_same_query(learner, da.from_array(X, 200), X, 1)


def test_simulate_runs_on_the_cluster(client):
    arguments = {"n_labels": 12, "batch_size": 6, "n_repeats": 2, "random_state": 0}
    expected = simulate(X, Y, GaussianNB(var_smoothing=0.1), **arguments)
    with get_task_stream(client) as stream, joblib.parallel_config("dask", client=client):
        result = simulate(X, Y, GaussianNB(var_smoothing=0.1), n_jobs=-1, **arguments)
    assert any("_replay" in str(task["key"]) for task in stream.data)
    np.testing.assert_array_equal(result.errors, expected.errors)
    np.testing.assert_array_equal(result.random_errors, expected.random_errors)


@pytest.mark.usefixtures("_on_cluster")
def test_a_worker_killed_during_a_query_changes_nothing(client, tmp_path):
    workers, obituary = set(client.run(os.getpid).values()), tmp_path / "killed"

    def kill_own_worker_once(rows):
        if os.getpid() in workers and len(rows) == 99 and not obituary.exists():
            obituary.write_text(str(os.getpid()))
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return rows

    pipeline = make_pipeline(FunctionTransformer(kill_own_worker_once), linear())
    learner = ActiveLearner(pipeline, None, X[:20], Y[:20], random_state=0)
    assert_same_query(learner, da.from_array(X, chunks=((200, 201, 99, 100), 6)), X, 5)
    assert int(obituary.read_text()) in workers


# The other tests need no cluster: Dask's own threads do.


def test_unknown_chunk_sizes():
    pool, kept = da.from_array(X, chunks=(100, 2)), (X[:, 5] > 0) & (np.arange(600) > 150)
    pool = pool[da.from_array(kept, 100)]
    model = linear().fit(X[:20], Y[:20])
    assert np.isnan(pool.shape[0])
    np.testing.assert_array_equal(model.query(pool, 5), model.query(X[kept], 5))
    np.testing.assert_array_equal(model.predict(pool).compute(), model.predict(X[kept]))


@pytest.mark.parametrize("lazy", [dd.from_pandas, dask.bag.from_sequence], ids=["series", "bag"])
def test_a_column_of_text(lazy):
    texts = TABLE.text
    learner = ActiveLearner(make_pipeline(TfidfVectorizer(), LogisticRegression()), random_state=0)
    for _ in range(2):
        positions, rows = assert_same_query(learner, lazy(texts, npartitions=3), texts, 6)
        learner.teach(rows, Y[positions])
    predicted = learner.predict(lazy(texts, npartitions=3)).compute()
    np.testing.assert_array_equal(predicted, learner.predict(texts))


def counting(reads):
    def read(block):
        reads.append(len(block))
        return block

    return da.from_array(X, 200).map_blocks(read, meta=X[:0])


@pytest.mark.parametrize(
    "model",
    [
        linear().fit(X[:20], Y[:20]),
        ActiveLearner(make_pipeline(StandardScaler(), GaussianNB()).fit(X, Y)),
        ActiveLearner(GaussianNB(), None, X[:20], Y[:20], classes=list("abcd")),
        ActiveLearner(GaussianNB(), None, X[:1], Y[:1]),
    ],
    ids=["estimator", "fitted pipeline", "declared classes", "one class"],
)
def test_predictions_are_lazy(model):
    for method in (model.predict, model.predict_proba):
        reads, expected = [], method(X)
        lazy = method(counting(reads))
        assert (lazy.shape, lazy.dtype, reads) == (expected.shape, expected.dtype, [])
        assert lazy[:5].compute().shape == expected[:5].shape
        assert reads == [200]
        compare = np.testing.assert_allclose if expected.ndim == 2 else np.testing.assert_equal
        compare(lazy.compute(), expected)


def test_lazy_predictions_ignore_later_lessons():
    learner = ActiveLearner(linear(), None, X[:9], Y[:9])
    lazy, expected = learner.predict_proba(da.from_array(X, 200)), learner.predict_proba(X)
    learner.teach(X[9:40], Y[9:40])
    assert not np.allclose(learner.predict_proba(X), expected)
    np.testing.assert_allclose(lazy.compute(), expected)


def test_a_query_reads_a_partition_at_most_twice():
    reads = []
    ActiveLearner(linear(), None, X[:20], Y[:20]).query(counting(reads), 10, pending=[3])
    assert 600 < sum(reads) <= 2 * 600


def test_an_empty_or_changing_pool_is_refused():
    with pytest.raises(ValueError, match="pool is empty"):
        linear().query(dd.from_pandas(TABLE, 2).query("u > 99"))
    lengths = iter(range(100, 0, -1))
    shrinking = da.from_delayed(dask.delayed(lambda: X[: next(lengths)])(), (np.nan, 6), float)
    with pytest.raises(ValueError, match="had 100 rows and now has 99"):
        linear().query(shrinking)
