"""Made-up tables on which each usual classifier is at its best. Writes them to a data folder."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

N_ROWS = 3000

Table = tuple[np.ndarray, np.ndarray]


def linear(rng: np.random.Generator) -> Table:
    """A logistic teacher on 30 correlated features: logistic regression's home ground."""
    X = rng.standard_normal((N_ROWS, 30)) + rng.standard_normal((N_ROWS, 4)) @ rng.standard_normal(
        (4, 30)
    )
    score = X @ rng.standard_normal(30)
    return X, 10 * score / score.std() + rng.logistic(size=N_ROWS) > 0


def spread(rng: np.random.Generator) -> Table:
    """Two classes with one centre and different spreads: the RBF machine's."""
    y = rng.random(N_ROWS) < 0.5
    return rng.standard_normal((N_ROWS, 20)) * np.where(y, 1.8, 1.0)[:, None], y


def interactions(rng: np.random.Generator) -> Table:
    """Thresholds that matter only together, among 8 features: the forest's."""
    X = rng.standard_normal((N_ROWS, 8))
    y = np.where(X[:, 0] > 0.3, X[:, 1] > -0.5, (X[:, 2] > 0) & (X[:, 1] < 0.5))
    return X, y ^ (rng.random(N_ROWS) < 0.03)


def irrelevant(rng: np.random.Generator) -> Table:
    """Three skewed columns that matter among 100 that do not: the forest's too."""
    X = rng.lognormal(size=(N_ROWS, 103))
    return X, (X[:, :3] > 1).sum(axis=1) + 0.25 * rng.standard_normal(N_ROWS) > 1.5


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for family in (linear, spread, interactions, irrelevant):
        X, y = family(np.random.default_rng(0))
        pd.DataFrame(X).assign(label=y).to_csv(folder / f"{family.__name__}.csv", index=False)
