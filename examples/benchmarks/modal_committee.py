"""Query by committee against random labels, both inside modAL's own learner.

    python examples/benchmarks/modal_committee.py [--seeds N] [FILE ...]

Each run starts from the same ten random labels and asks for one at a time. Without files it uses
scikit-learn's breast cancer data. On scikit-learn 1.8 or later, where modAL cannot teach, the
learner is skqbc's subclass of it.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import sklearn
from modAL import models
from protocol import START, Source, split, starting_rows
from scipy.stats import sem

from skqbc import GibbsCommitteeClassifier
from skqbc.integrations import modal
from skqbc.strategies import CommitteeDisagreement, RandomSampling

N_LABELS = 80
STOCK_CAN_TEACH = tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 8)
ActiveLearner = models.ActiveLearner if STOCK_CAN_TEACH else modal.ActiveLearner


def final_error(source: Source, strategy: type, seed: int) -> float:
    X, y, X_test, y_test = split(source, seed)
    known = starting_rows(y, np.random.default_rng([seed, 1]))
    learner = ActiveLearner(
        estimator=GibbsCommitteeClassifier(random_state=seed),
        query_strategy=strategy(random_state=seed),
        X_training=X[known],
        y_training=y[known],
    )
    rest = np.delete(np.arange(len(y)), known)
    for _ in range(N_LABELS - START):
        positions, rows = learner.query(X[rest])
        learner.teach(rows, y[rest[positions]])
        rest = np.delete(rest, positions)
    return 1 - learner.score(X_test, y_test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="CSV files with a label column")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    print("data,committee_error,random_error,difference,its_standard_error")
    for source in arguments.files or ["breast_cancer"]:
        committee, random = (
            np.array([final_error(source, strategy, seed) for seed in range(arguments.seeds)])
            for strategy in (CommitteeDisagreement, RandomSampling)
        )
        gain = random - committee
        figures = committee.mean(), random.mean(), gain.mean(), sem(gain)
        print(Path(source).stem, *(f"{figure:.4f}" for figure in figures), sep=",", flush=True)


if __name__ == "__main__":
    main()
