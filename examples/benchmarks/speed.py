"""Time of a labelling step, of large fits and of start-up, each beside a peer in the same run.

    python examples/benchmarks/speed.py [CASE ...]

Times are by the clock, so run it on a quiet machine. Set OMP_NUM_THREADS=1 for one thread.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from skqbc import ActiveLearner, AMPClassifier, EPClassifier, GibbsCommitteeClassifier


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def table(n_rows: int, n_features: int = 50) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(n_rows, n_features, n_informative=10, random_state=0)


def noisy_table(n_rows: int, n_features: int = 50) -> tuple[np.ndarray, np.ndarray]:
    """No kernel stands out here, so the default keeps them all, which is its slowest case."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features))
    return X, X @ rng.standard_normal(n_features) + 3 * rng.standard_normal(n_rows) > 0


def compare_steps(estimator, peer_step: Callable[..., object], make_table=table) -> str:
    """Teach one label and query a pool of 2,000 rows, from 90 to 110 labels, beside a peer."""
    X, y = make_table(2110)
    learner = ActiveLearner(estimator, X_training=X[:89], y_training=y[:89], random_state=0)

    def step(n_labels: int) -> None:
        learner.teach(X[[n_labels - 1]], y[[n_labels - 1]])
        learner.query(X[110:])

    learner.query(X[110:])
    step(90)  # loads the compiled code
    times = [(seconds(step, n), seconds(peer_step, X[:n], y[:n], X[110:])) for n in range(91, 111)]
    ours, theirs = 1000 * np.mean(times, axis=0)
    return f"{ours:.1f} ms against {theirs:.0f} ms: {theirs / ours:.1f} times faster"


def gibbs_step() -> str:
    def bagging(X, y, pool):
        members = BaggingClassifier(LogisticRegression(), 32, random_state=0).fit(X, y).estimators_
        return np.abs(np.mean([member.predict(pool) for member in members], axis=0) - 0.5).argmin()

    return compare_steps(GibbsCommitteeClassifier(), bagging)


def forest_step(X, y, pool):
    return RandomForestClassifier(random_state=0).fit(X, y).predict_proba(pool)


def default_step() -> str:
    return compare_steps(None, forest_step)


def noisy_step() -> str:
    return compare_steps(None, forest_step, noisy_table)


def many_labels() -> str:
    X, y = table(25_000)
    X_test, y_test, lines, times = X[20_000:], y[20_000:], [], []
    EPClassifier().fit(X[:50], y[:50])
    for n_labels in (2000, 20_000):
        model, data = EPClassifier(), (X[:n_labels], y[:n_labels])
        tracemalloc.start()
        times.append(seconds(model.fit, *data))
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        peers = (LogisticRegression(), SVC(), RandomForestClassifier(random_state=0))
        best = max(peer.fit(*data).score(X_test, y_test) for peer in peers)
        lines.append(
            f"{n_labels:,} labels in {times[-1]:.1f} s and {megabytes:.0f} MB, error "
            f"{1 - model.score(X_test, y_test):.2%} against the best peer's {1 - best:.2%}"
        )
    return f"{'; '.join(lines)}; {times[1] / times[0]:.1f} times the time"


def many_classes() -> str:
    rng, y = np.random.default_rng(0), np.arange(1000) % 100
    X = rng.standard_normal((100, 384))[y] + 3 * rng.standard_normal((1000, 384))
    EPClassifier().fit(X[:5], y[:5])
    ours = seconds(EPClassifier().fit, X, y)
    theirs = seconds(RandomForestClassifier(random_state=0).fit, X, y)
    return f"{ours:.1f} s against a forest's {theirs:.1f} s: {ours / theirs:.2f} times the time"


def amp_sweep() -> str:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((15_000, 5000))
    squares, weights, fields = X**2, rng.standard_normal(5000), rng.standard_normal(15_000)
    model = AMPClassifier(noise=0, fit_intercept=False, solver="amp")
    ours = seconds(model.fit, X, X @ weights > 0) / model.n_iter_

    def products():
        return X @ weights, fields @ X, squares @ weights, fields @ squares

    theirs = np.median([seconds(products) for _ in range(9)])
    return (
        f"{1000 * ours:.0f} ms for each of {model.n_iter_} sweeps, set-up included, against "
        f"{1000 * theirs:.0f} ms for its four products: {ours / theirs:.2f} times the time"
    )


def start_up() -> str:
    def importing(module: str) -> float:
        return seconds(subprocess.check_call, [sys.executable, "-c", f"import {module}"])

    times = [(importing("skqbc"), importing("sklearn.linear_model")) for _ in range(12)]
    ours, theirs = np.min(times, axis=0)
    return f"{ours:.2f} s against {theirs:.2f} s: {ours / theirs:.2f} times the time"


CASES = {
    case.__name__: case
    for case in (
        gibbs_step,
        default_step,
        noisy_step,
        many_labels,
        many_classes,
        amp_sweep,
        start_up,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    names = parser.parse_args().cases or CASES
    if unknown := set(names) - set(CASES):
        parser.error(f"unknown cases {sorted(unknown)}; choose from {list(CASES)}")
    for name in names:
        print(f"{name}: {CASES[name]()}", flush=True)
