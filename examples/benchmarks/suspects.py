"""How well a campaign ranks wrong labels, beside a cross-validated logistic regression.

    python examples/benchmarks/suspects.py [FOLDER] [--seeds 5]

A tenth of the pool's labels are changed to another class at random. Up to 200 rows are labelled,
drawn at random or chosen by the campaign in batches of 20. Both contenders rank the same labels.
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

from skqbc import Campaign

FLIPPED, LABELS, BATCH = 0.1, 200, 20


def flip(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows, n_classes = rng.choice(len(y), round(FLIPPED * len(y)), replace=False), y.max() + 1
    told = y.copy()
    told[rows] = (y[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
    return told


def logistic_suspicion(X: np.ndarray, told: np.ndarray, seed: int) -> np.ndarray:
    codes = np.unique(told, return_inverse=True)[1]
    folds = KFold(10, shuffle=True, random_state=seed)
    model = LogisticRegression(max_iter=1000)
    proba = cross_val_predict(model, X, codes, cv=folds, method="predict_proba")
    return -proba[np.arange(len(codes)), codes]


def run(data: protocol.Split, chosen: bool, seed: int) -> dict[str, float]:
    told = flip(data.y_pool, np.random.default_rng([seed, 2]))
    campaign = Campaign(data.X_pool, random_state=seed)
    for size in [BATCH] * (LABELS // BATCH) if chosen else [LABELS]:
        positions = campaign.ask(size, audit=not chosen)
        campaign.tell(positions, told[positions])
    campaign.release_audit()
    ranked = campaign.suspects(LABELS)
    # In the order of the pool, so that neither contender learns anything from the other's order.
    rows, ours = np.sort(ranked), -np.argsort(ranked)
    theirs = logistic_suspicion(data.X_pool[rows], told[rows], seed)
    wrong = told[rows] != data.y_pool[rows]
    return {
        "AUC": roc_auc_score(wrong, ours),
        "logistic AUC": roc_auc_score(wrong, theirs),
        "average precision": average_precision_score(wrong, ours),
        "logistic average precision": average_precision_score(wrong, theirs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Number of classes in training fold")
    for chosen, title in [(False, "Rows drawn at random"), (True, "Rows chosen by the campaign")]:
        runs = pd.DataFrame(
            {"set": name, **run(protocol.split(source, seed), chosen, seed)}
            for name, source in protocol.sources(arguments.folder).items()
            for seed in range(arguments.seeds)
        )
        sets = runs.groupby("set").mean()
        sets.loc["mean"] = sets.mean()
        print(f"{title}\n{sets.round(3).to_string()}\n")


if __name__ == "__main__":
    main()
