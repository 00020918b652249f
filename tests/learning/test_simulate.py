import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skqbc import ActiveLearner, AMPClassifier, EPClassifier, simulate
from skqbc.learning._simulate import Simulation
from skqbc.strategies import LabelInformedALAMP

SHORT = {"n_labels": 12, "batch_size": 6, "n_repeats": 2, "random_state": 0}
X = np.random.default_rng(0).normal(size=(90, 2))
y = X[:, 0] > 0


def linear():
    return EPClassifier(kernel="linear", noise=0.2)


def assert_same(first, second):
    np.testing.assert_array_equal(first.errors, second.errors)
    np.testing.assert_array_equal(first.random_errors, second.random_errors)


def first_rows(learner, X_pool, n_instances):
    return np.arange(n_instances)


def test_active_learning_saves_labels_on_digits():
    result = simulate(
        *load_digits(return_X_y=True), n_labels=80, batch_size=10, n_repeats=3, random_state=0
    )
    assert result.labels_saved().low > 0
    assert (result.errors[:, -1] < result.random_errors[:, -1]).all()


def test_both_runs_see_each_row_once_and_are_tested_on_the_same_other_rows():
    seen = []

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, self.rows_ = np.unique(y), np.ravel(X).tolist()
            np.testing.assert_array_equal(y, np.ravel(X) % 2)
            return self

        def predict(self, X):
            seen.append((self.rows_, np.ravel(X).tolist()))
            return np.zeros(len(X), int)

    rows = np.arange(60)
    learner = ActiveLearner(Spy(), first_rows)
    result = simulate(rows[:, None], rows % 2, learner, n_labels=40, batch_size=15, random_state=0)
    assert result.n_labels.tolist() == [15, 30, 40]
    for (known, test), count in zip(seen, np.tile([15, 30, 40], 16), strict=True):
        assert len(set(known)) == count
        assert len(set(test) - set(known)) == 20
    odd_shares = np.reshape([np.mean(np.array(test) % 2) for _, test in seen], (8, 2, 3))
    np.testing.assert_array_equal(result.errors, odd_shares[:, 0])
    np.testing.assert_array_equal(result.random_errors, result.errors)
    assert len({tuple(test) for _, test in seen}) == 8


def test_the_result_depends_on_the_seed_alone():
    learner = ActiveLearner(linear(), X_training=X[:3], y_training=y[:3])
    result = simulate(X, y, learner, **SHORT)
    assert len(learner.y_training) == 3
    assert_same(result, simulate(X, y, linear(), n_jobs=2, **SHORT))
    other = simulate(X, y, linear(), **SHORT | {"random_state": 1})
    assert not np.array_equal(result.random_errors, other.random_errors)


def test_runs_spread_over_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **settings) as client:
        with joblib.parallel_config(backend="dask"):
            result = simulate(X, y, linear(), **SHORT)
        n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(n_tasks.values()) > 0
    assert_same(result, simulate(X, y, linear(), **SHORT))


WORDS = np.where(y, "win a prize", "see you later")
SHUFFLED = np.random.default_rng(0).permutation(90)


@pytest.mark.parametrize(
    ("rows", "labels", "learner"),
    [
        (sparse.coo_matrix(X), y.astype(int) - 1, linear()),
        (X.tolist(), np.where(y, "yes", "no").tolist(), LogisticRegression(C=100)),
        (WORDS.tolist(), y, make_pipeline(TfidfVectorizer(), linear())),
        (
            pd.DataFrame({"kind": WORDS}, index=SHUFFLED),
            pd.Series(np.where(y, "yes", "no"), index=SHUFFLED[::-1], dtype="category"),
            make_pipeline(
                make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["kind"])),
                linear(),
            ),
        ),
        (X, y, ActiveLearner(AMPClassifier(), LabelInformedALAMP())),
    ],
    ids=["sparse", "lists", "texts", "frame", "label-informed"],
)
def test_takes_what_the_learner_takes(rows, labels, learner):
    assert simulate(rows, labels, learner, **SHORT).errors[:, -1].mean() < 0.2


def test_a_large_pool_is_sampled_and_a_small_one_is_used_up():
    sizes = []

    def counting(learner, X_pool, n_instances):
        sizes.append(len(X_pool))
        return np.arange(n_instances)

    simulate(X, y, ActiveLearner(linear(), counting), max_pool_size=30, **SHORT)
    assert sizes == [30, 24, 30, 24]
    assert simulate(X[:9], y[:9], linear(), n_repeats=1).n_labels.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": y[1:]}, "90 rows but y has 89"),
        ({"y": np.ones(90)}, "2 classes"),
        ({"y": np.where(y, 1, np.nan)}, "missing"),
        ({"n_labels": 61}, "60 or fewer"),
        ({"batch_size": 0}, "batch_size"),
        ({"n_repeats": 1.5}, "n_repeats"),
        ({"learner": ActiveLearner(None, lambda *_, n_instances: [0])}, "must choose"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        simulate(**{"X": X, "y": y, **arguments})


STEPS = np.array([10, 20, 30, 40])
FAST, SLOW = np.array([[0.4, 0.3, 0.1, 0.1]]), np.array([[0.5, 0.4, 0.3, 0.2]])


def test_labels_saved_is_interpolated_and_signed():
    assert Simulation(STEPS, FAST, SLOW).labels_saved().estimate == pytest.approx(15)
    assert Simulation(STEPS, SLOW, FAST).labels_saved().estimate == pytest.approx(-15)
    assert Simulation(STEPS, FAST, FAST).labels_saved().estimate == 0
    assert np.isnan(Simulation(STEPS, FAST, SLOW).labels_saved().low)
    frame = Simulation(STEPS, FAST, SLOW).to_frame()
    np.testing.assert_allclose(frame["labels_saved"], [0, 10, 10, 15])


def test_error_intervals_are_students():
    errors = np.random.default_rng(0).uniform(0.3, 0.5, size=(5, 4))
    frame = Simulation(STEPS, errors, errors / 2).to_frame(confidence=0.8)
    low, high = stats.t.interval(0.8, 4, errors.mean(axis=0), stats.sem(errors))
    np.testing.assert_allclose(frame["error_low"], low)
    np.testing.assert_allclose(frame["random_error_high"], high / 2)
    with pytest.raises(ValueError, match="confidence"):
        Simulation(STEPS, errors, errors).to_frame(confidence=90)


def test_the_interval_of_labels_saved_covers_a_known_saving():
    rng, steps = np.random.default_rng(0), np.arange(10, 101, 10)

    def curves(speed):
        return 0.5 - 0.002 * speed * steps + rng.normal(0, 0.02, (8, 1))

    intervals = [Simulation(steps, curves(2), curves(1)).labels_saved(0.7) for _ in range(30)]
    assert 15 <= sum(low <= 50 <= high for _, low, high in intervals) <= 27


def test_the_plot_shows_both_curves_and_the_saving():
    active, random, gap = Simulation(STEPS, FAST, SLOW).plot(Figure().subplots()).get_lines()
    np.testing.assert_array_equal([active.get_ydata(), random.get_ydata()], [FAST[0], SLOW[0]])
    np.testing.assert_allclose(gap.get_xydata(), [[25, 0.2], [40, 0.2]])
