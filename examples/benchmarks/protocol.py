"""The data, the split and the labelling loop that every benchmark of label efficiency shares.

A data folder holds CSV files with the class in ``label`` (a column named ``text`` is free text),
and ``.npz`` files with arrays ``X`` and ``y``.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

START, BATCH, BUDGET = 10, 5, 200
MAX_POOL, MAX_TEST = 2000, 1000

BUNDLED = {
    "breast_cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "wine": datasets.load_wine,
}

Source = Path | str


class Split(NamedTuple):
    X_pool: Any
    y_pool: np.ndarray
    X_test: Any
    y_test: np.ndarray


def sources(folder: Path | None) -> dict[str, Source]:
    """Name the data sets in ``folder``, or without one those that ship with scikit-learn."""
    if folder is None:
        return {name: name for name in BUNDLED}
    paths = sorted([*folder.glob("*.csv"), *folder.glob("*.npz")])
    if not paths:
        raise SystemExit(f"{folder} holds no .csv or .npz file. Pass another folder, or none.")
    return {path.stem: path for path in paths}


def split(source: Source, seed: int, scale: bool = True) -> Split:
    """Split 60/40 and cap both sides. Tables are one-hot encoded and standardised."""
    X, labels = _read(source)
    y = np.unique(labels.astype(str), return_inverse=True)[1]
    order = np.random.default_rng(seed).permutation(len(y))
    cut = int(0.6 * len(y))
    pool, test = order[:cut][:MAX_POOL], order[cut:][:MAX_TEST]
    if isinstance(X, np.ndarray):
        return Split(X[pool], y[pool], X[test], y[test])
    if "text" in X:
        features, X = TfidfVectorizer(sublinear_tf=True, min_df=2), X["text"].to_numpy()
    else:
        features = StandardScaler(with_mean=scale, with_std=scale)
        X = pd.get_dummies(X).to_numpy(float)
    return Split(features.fit_transform(X[pool]), y[pool], features.transform(X[test]), y[test])


def starting_rows(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the first labelled rows, again until they show two classes."""
    while True:
        rows = rng.choice(len(y), START, replace=False)
        if len(set(y[rows])) > 1:
            return rows


# step(X_known, y_known, X_rest, X_test, n, rng) -> predictions for X_test, n positions in X_rest
Step = Callable[..., tuple[np.ndarray, np.ndarray]]


def replay(step: Step, data: Split, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the test error after 10, 15, ... labels, and the rows in the order labelled."""
    X, y = data.X_pool, data.y_pool
    rng = np.random.default_rng([seed, 1])
    known, errors = starting_rows(y, rng), []
    while len(known) <= min(BUDGET, len(y) - BATCH):
        rest = np.setdiff1d(np.arange(len(y)), known)
        predicted, chosen = step(X[known], y[known], X[rest], data.X_test, BATCH, rng)
        errors.append(np.mean(predicted != data.y_test))
        known = np.concatenate([known, rest[chosen]])
    return np.array(errors), known


def _read(source: Source) -> tuple[Any, np.ndarray]:
    if isinstance(source, str):
        X, y = BUNDLED[source](return_X_y=True, as_frame=True)
        return X, y.to_numpy()
    if source.suffix == ".npz":
        stored = np.load(source)
        return stored["X"].astype(float), stored["y"]
    table = pd.read_csv(source, keep_default_na=False)
    return table, table.pop("label").to_numpy()
