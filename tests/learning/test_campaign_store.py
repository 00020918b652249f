import multiprocessing
import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

from skqbc import Campaign, CampaignFileError, PoolChangedError
from skqbc.learning import _store
from skqbc.learning._fingerprint import fingerprint
from skqbc.learning._journal import read_notes

X = np.random.default_rng(0).normal(size=(3000, 2))
y = (X[:, 0] > 0).astype(int)

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "labels 100%?.db"
    Campaign(X, path=path).tell(range(10), y[:10])
    return path


def start(function):
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    return process


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@needs_fork
def test_a_hundred_kills_lose_no_acknowledged_label(tmp_path):
    rng, n_acknowledged, n_interrupted = np.random.default_rng(0), 0, 0
    for attempt in range(100):
        # Starting afresh now and then lets kills hit the file's creation too.
        if attempt % 10 == 0:
            path, acknowledged = tmp_path / f"{attempt}.db", set()
        reader, writer = os.pipe()

        def label_for_ever(path=path, writer=writer):
            os.write(writer, b"ready\n")
            campaign = Campaign(X, path=path)
            while True:
                positions = campaign.ask(2, audit=True)
                campaign.tell(positions, y[positions])
                os.write(writer, b"%d %d\n" % tuple(positions))

        process = start(label_for_ever)
        os.close(writer)
        with open(reader) as pipe:
            pipe.readline()
            first = pipe.readline() if attempt % 10 else ""
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
            process.join()
            told = set(map(int, (first + pipe.read()).split()))
        assert process.exitcode == -signal.SIGKILL
        acknowledged |= told
        n_acknowledged += len(told)
        n_interrupted += Path(f"{path}-journal").exists()
        table = Campaign(X, path=path).labels()
        assert acknowledged <= set(table["position"])
        assert table["label"].tolist() == y[table["position"]].tolist()
        assert len(table) % 2 == 0, "half of a tell was stored"
    assert n_acknowledged >= 180
    assert n_interrupted > 0, "no kill fell inside a write"


@needs_fork
def test_processes_that_label_at_once_never_share_a_row(tmp_path):
    path, together = tmp_path / "a.db", multiprocessing.get_context("fork").Barrier(3)

    def label():
        together.wait(60)
        campaign, mine = Campaign(X[:200], learner=GaussianNB(), path=path), []
        for turn in range(8):
            together.wait(60)
            positions = campaign.ask(2, audit=turn % 4 == 3)
            campaign.tell(positions, y[positions])
            mine.extend(positions)
        np.save(tmp_path / f"{os.getpid()}.npy", mine)

    processes = [start(label) for _ in range(3)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    handed = np.concatenate([np.load(file) for file in tmp_path.glob("*.npy")])
    assert len(set(handed)) == 48
    assert sorted(Campaign(X[:200], path=path).labels()["position"]) == sorted(handed)


def test_a_row_taken_while_the_model_was_thinking_is_replaced(path, monkeypatch):
    slow, quick = (Campaign(X, learner=GaussianNB(), path=path) for _ in range(2))
    write, taken = slow._journal.write, []
    monkeypatch.setattr(slow._journal, "write", lambda: (taken.extend(quick.ask(3)), write())[1])
    assert len({*slow.ask(3), *taken}) == 6


def assert_failed_write_is_harmless(campaign, path):
    before = path.read_bytes()
    with pytest.raises(OSError, match=r"disk (is|may be) full.*saved nothing"):
        campaign.tell(range(10, 3000), y[10:])
    assert len(campaign.labels()) == 10
    assert path.read_bytes() == before


def test_a_full_disk_gives_a_clear_error_and_leaves_the_file_intact(path, monkeypatch):
    campaign, connect = Campaign(X, path=path), sqlite3.connect

    def connect_without_room(*args, **kwargs):
        connection = connect(*args, **kwargs)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_without_room)
        assert_failed_write_is_harmless(campaign, path)
    campaign.tell(range(10, 3000), y[10:])
    assert len(Campaign(X, path=path).labels()) == 3000


@needs_fork
@pytest.mark.parametrize("limit", [0, 5000, 10_000, 14_000])
def test_a_write_that_the_system_cuts_short_is_rolled_back(path, limit):
    import resource

    def write_with_limit():
        campaign = Campaign(X, path=path)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        assert_failed_write_is_harmless(campaign, path)

    process = start(write_with_limit)
    process.join()
    assert process.exitcode == 0


def test_a_lock_that_is_never_released_gives_a_clear_error(path, monkeypatch):
    monkeypatch.setattr(_store, "_LOCK_SECONDS", 0.01)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        campaign = Campaign(X, path=path)
        with pytest.raises(OSError, match="keeps the file locked"):
            campaign.tell(11, 0)


@pytest.mark.parametrize("statement", ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN"])
def test_the_wait_for_a_lock_returns_to_python_where_ctrl_c_is_heard(path, monkeypatch, statement):
    campaign, turns = Campaign(X, path=path), []

    def release_after_three_turns(error):
        turns.append(error)
        if len(turns) == 3:
            other.rollback()
        return error.sqlite_errorcode

    monkeypatch.setattr(_store, "_code", release_after_three_turns)
    with closing(sqlite3.connect(path)) as other:
        other.execute(statement)
        other.execute("SELECT * FROM steps").fetchall()
        campaign.tell(11, 0)
    assert len(turns) == 3
    assert len(Campaign(X, path=path).labels()) == 11


def test_an_interrupted_replay_is_made_good(path, monkeypatch):
    campaign = Campaign(X, path=path)
    campaign.tell([10, 11], [0, 1])

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("skqbc.learning._ledger.Ledger._set_status", interrupt)
        with pytest.raises(KeyboardInterrupt):
            campaign.labels()
    assert campaign.labels().equals(Campaign(X, path=path).labels())


def replace_with_other_database(path):
    path.unlink()
    run_sql(path, "CREATE TABLE customers (name)")


DAMAGE = {
    "text": lambda path: path.write_text("position,label\n" * 100),
    "one byte": lambda path: path.write_bytes(b"S"),
    "cut in half": lambda path: os.truncate(path, path.stat().st_size // 2),
    "cut by a byte": lambda path: os.truncate(path, path.stat().st_size - 1),
    "zeroed page": lambda path: path.write_bytes(path.read_bytes()[:4096] + bytes(4096)),
    "edited label": lambda path: run_sql(path, "UPDATE steps SET data = replace(data, '0]', '1]')"),
    "missing step": lambda path: run_sql(path, "DELETE FROM steps WHERE number = 2"),
    "no steps": lambda path: run_sql(path, "DELETE FROM steps"),
    "other database": replace_with_other_database,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_refused_and_left_untouched(path, damage):
    Campaign(X, path=path).tell(20, 0)
    DAMAGE[damage](path)
    before = path.read_bytes()
    with pytest.raises(CampaignFileError, match="damaged or is not a campaign"):
        Campaign(X, path=path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_no_flipped_bit_changes_a_label_unnoticed(path):
    original, expected = path.read_bytes(), _store.read_steps(path)
    rng, n_refused = np.random.default_rng(0), 0
    for offset in {*range(120), *range(4096, 4120), *np.flatnonzero(list(original))}:
        damaged = bytearray(original)
        damaged[offset] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            assert _store.read_steps(path) == expected
        except CampaignFileError:
            n_refused += 1
            assert path.read_bytes() == damaged
    assert n_refused > 300


def test_a_newer_format_is_refused_and_left_untouched(path):
    run_sql(path, "PRAGMA user_version = 2")
    before = path.read_bytes()
    with pytest.raises(CampaignFileError, match=r"format 2.*Upgrade skqbc"):
        Campaign(X, path=path)
    assert path.read_bytes() == before


def test_a_file_that_is_replaced_or_removed_while_open_is_noticed(path):
    campaign = Campaign(X, path=path)
    path.unlink()
    with pytest.raises(OSError, match="Cannot use"):
        campaign.tell(11, 0)
    Campaign(X, path=path).tell(range(20), y[:20])
    with pytest.raises(CampaignFileError, match="was replaced"):
        campaign.tell(11, 0)


@pytest.mark.parametrize("name", ["missing/a.db", "."])
def test_a_path_that_cannot_hold_a_file_gives_a_clear_error(tmp_path, name):
    with pytest.raises(OSError, match="names a file, in a folder"):
        Campaign(X, path=tmp_path / name)


def test_reading_and_unsaved_changes_never_write(path):
    before = path.read_bytes()
    Campaign(X, learner=GaussianNB(), path=path).estimate_error()
    trial = Campaign(np.vstack([X, X]), path=path, save_changes=False)
    trial.tell(5000, 1)
    assert len(trial.labels()) == 11
    Campaign(X, path=path.with_name("new.db"), save_changes=False).tell(0, 1)
    assert read_notes(path.with_name("new.db")) == {}
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def one_cell_changed():
    changed = X.copy()
    changed[2500, 1] = np.nextafter(changed[2500, 1], 9)
    return changed


@pytest.mark.parametrize(
    "pool", [X[:-1], X[::-1], X[:, ::-1], X[:, :1], np.vstack([X[:1], X]), one_cell_changed()]
)
def test_a_changed_pool_is_refused(path, pool):
    before = path.read_bytes()
    with pytest.raises(PoolChangedError, match="pool has changed"):
        Campaign(pool, path=path)
    assert path.read_bytes() == before


def test_a_pool_that_gained_rows_carries_on(path):
    old = Campaign(X, path=path)
    grown = Campaign(np.vstack([X, -X[:50]]), path=path)
    grown.tell(3049, 1)
    assert grown.labels()["position"].tolist() == [*range(10), 3049]
    with pytest.raises(PoolChangedError, match="all of its rows"):
        old.ask()
    with pytest.raises(PoolChangedError, match="first 3,050 rows"):
        Campaign(np.vstack([X, X[:60]]), path=path)


@pytest.mark.parametrize(
    ("pool", "grown"),
    [
        (pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"a": [1, 2, None]})),
        (pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"b": [1, 2, "many"]}, index=[5, 6, 7])),
        (pd.DataFrame({"a": [None, None]}), pd.DataFrame({"a": [None, None, "text"]})),
        (pd.Series([1, None], dtype="Int64"), np.array([1, -np.nan, 0.5])),
        (pd.Series(["a", "b"], dtype="category"), np.array(["a", "b", "longer"])),
        (pd.Series(pd.to_datetime(["2020-01-02", None])), [date(2020, 1, 2), None, None]),
        (pd.DataFrame([[0.0, 1], [2, 3]]), [[-0.0, True], [2, 3], [4, 5]]),
        ([["a", "b"], ["c", "d"]], [["a", "b"], ["c", "d"], ["e"]]),
        ([["a", ["b"]], ["c"]], [["a", ["b"]], ["c"], []]),
        ([{"a": 1, "b": {2, 3}}, {}], [{"b": {3, 2}, "a": 1}, {}, {}]),
        (sparse.csr_array([[1, 0], [0, 2]]), sparse.csr_matrix([[1.0, 0], [0, 2], [3, 3]])),
    ],
)
def test_the_fingerprint_ignores_types_and_names(pool, grown):
    assert fingerprint(pool, 2) == fingerprint(grown, 2) != fingerprint(grown, 1)


@pytest.mark.parametrize(
    ("pool", "other"),
    [
        (["ab", "c"], ["a", "bc"]),
        (["1", "2"], [1, 2]),
        (["", "a"], [None, "a"]),
        ([{"a": 1}, {}], [{"b": 1}, {}]),
        (sparse.csr_array([[1, 0], [0, 0]]), sparse.csr_array([[0, 0], [1, 0]])),
        (sparse.csr_array([[1, 0], [0, 0]]), sparse.csr_array([[0, 1], [0, 0]])),
    ],
)
def test_the_fingerprint_tells_similar_pools_apart(pool, other):
    assert fingerprint(pool, 2) != fingerprint(other, 2)


def test_fingerprints_of_format_1_never_change():
    numbers = np.arange(6000).reshape(2000, 3) % 7
    assert fingerprint(numbers, 2000)[:16] == "730a20397471b8aa"
    assert fingerprint(sparse.csr_array(numbers), 2000)[:16] == "597fc91c1bb30455"


def format_1_pool():
    return pd.DataFrame(
        {
            "size": [np.nan, *np.arange(11) / 4],
            "text": [f"café {i}" for i in range(11)] + [None],
            "day": pd.date_range("2020-01-01", periods=12),
            "flag": np.arange(12) % 2 == 0,
        }
    )


def test_a_file_of_format_1_still_opens(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "data" / "format1.db", tmp_path))
    before = path.read_bytes()
    campaign = Campaign(format_1_pool(), path=path)
    assert path.read_bytes() == before
    assert (campaign.seed, campaign.classes.tolist()) == (7, ["no", "sí"])
    assert read_notes(path) == {"label": "answer"}
    assert campaign.labels().drop(columns="id").to_numpy().tolist() == [
        [0, "no", 0, False],
        [8, "sí", 1, False],
        [1, "no", 2, True],
        [2, "sí", 2, True],
        [3, "sí", 3, False],
    ]
    assert (campaign.pending.tolist(), campaign.skipped.tolist()) == ([7], [5])
    assert campaign.release_audit(retired_only=True).tolist() == [1, 2]
    assert campaign.undo().tolist() == [5]


def test_a_commit_waits_for_the_disk(path):
    # Killing a process cannot show this: only a power cut loses what the system has buffered.
    with _store.FileStore(path)._connect("rw") as connection:
        assert connection.execute("PRAGMA synchronous").fetchone() == (3,)
