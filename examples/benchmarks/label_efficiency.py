"""Test error against labels: skqbc's default learner beside modAL and scikit-activeml.

python examples/benchmarks/label_efficiency.py [FOLDER] [--seeds 5] [--plot curves.png]
"""

from __future__ import annotations

import argparse
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from contenders import CONTENDERS, OURS, forest, logistic
from joblib import Parallel, delayed
from protocol import BATCH, START, Source, Split, replay, sources, split
from scipy.stats import gmean

BRIER_LABELS = 100


def run(name: str, source: Source, seed: int) -> dict:
    data = split(source, seed)
    with warnings.catch_warnings():
        if name != OURS:  # the peers warn at length about few labels
            warnings.simplefilter("ignore")
        errors, order = replay(CONTENDERS[name], data, seed)
    brier = brier_scores(data, order[:BRIER_LABELS]) if name == OURS else None
    return {"errors": errors.tolist(), "brier": brier}


def brier_scores(data: Split, rows: np.ndarray) -> list[float]:
    """Of our model, logistic regression and a forest, all on the same labels."""
    from skqbc import EPClassifier

    scores = []
    for model in (EPClassifier(), logistic(), forest()):
        proba = model.fit(data.X_pool[rows], data.y_pool[rows]).predict_proba(data.X_test)
        right = (proba * (data.y_test[:, None] == model.classes_)).sum(axis=1)
        scores.append(float(np.mean((proba**2).sum(axis=1) - 2 * right + 1)))
    return scores


def mean_of(runs: list[dict], key: str) -> np.ndarray:
    return np.mean([one[key] for one in runs], axis=0)


def report(results: dict) -> None:
    errors = pd.DataFrame(
        {
            name: {data: mean_of(runs, "errors").mean() for data, runs in sets.items()}
            for name, sets in results.items()
        }
    )
    table = (100 * errors).map("{:.1f}".format)
    if OURS in errors and len(errors.columns) > 1:
        ratios = errors[OURS] / errors.drop(columns=OURS).min(axis=1)
        briers = np.array([mean_of(runs, "brier") for runs in results[OURS].values()])
        briers = briers[:, 0] / briers[:, 1:].min(axis=1)
        table["Ratio to best"] = [f"{ratio:.2f}" for ratio in ratios]
        table["Brier ratio"] = [f"{ratio:.2f}" for ratio in briers]
        means = [*gmean(errors.rdiv(errors[OURS], axis=0)), gmean(ratios), gmean(briers)]
        table.loc["skqbc over this, geometric mean"] = [f"{mean:.3f}" for mean in means]
    print("| Mean test error, % |", " | ".join(table.columns), "|")
    print("|---" * (len(table.columns) + 1) + "|")
    for name, row in table.iterrows():
        print(f"| {name} |", " | ".join(row), "|")


def plot(results: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, sets in results.items():
        curves = [mean_of(runs, "errors") for runs in sets.values()]
        curves = [curve for curve in curves if len(curve) == max(map(len, curves))]
        style = {"color": "black", "linewidth": 2.5} if name == OURS else {"linewidth": 1.2}
        labels = START + BATCH * np.arange(len(curves[0]))
        axes.plot(labels, 100 * gmean(curves), label=name, **style)
    axes.set(xlabel="Labels", ylabel=f"Test error, % (geometric mean of {len(curves)} data sets)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="default: scikit-learn's own data")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--store", type=Path, help="a JSON file from which a long run resumes")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()

    stored = json.loads(args.store.read_text()) if args.store and args.store.exists() else {}
    data = sources(args.folder)
    for name in args.only:
        for title, source in data.items():
            runs = stored.setdefault(name, {}).setdefault(title, [])
            print(f"{name} on {title}", file=sys.stderr, flush=True)
            seeds = range(len(runs), args.seeds)
            runs += Parallel(args.jobs)(delayed(run)(name, source, seed) for seed in seeds)
            if args.store:
                args.store.write_text(json.dumps(stored))
    results = {name: {t: stored[name][t][: args.seeds] for t in data} for name in args.only}
    report(results)
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
