"""How often a campaign's error interval holds, how wide it is, and how close the estimate comes.

    python examples/benchmarks/error_estimate.py [FOLDER] [--seeds 5] [--logistic]

Each run chooses 80 labels in batches of 10. The truth is the model's error on the pool's unlabelled
rows. The run then goes on to a real audit of 50 rows and 40 more chosen labels. Many other audits
are drawn against the same 80-label model, which measures coverage far more closely.
"""

from __future__ import annotations

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score

from skqbc import ActiveLearner, Campaign
from skqbc.learning._audit import AuditSample
from skqbc.learning._error_estimate import audited_error

CHOSEN, AUDITED, LATER, BATCH = 80, 50, 40, 10
CONFIDENCE, DRAWS, LARGE_POOL = 0.9, 400, 500
WILSON, CLOPPER_PEARSON = (
    [binomtest(k, AUDITED).proportion_ci(CONFIDENCE, method) for k in range(AUDITED + 1)]
    for method in ("wilson", "exact")
)


def label(campaign: Campaign, y: np.ndarray, n: int, audit: bool = False) -> None:
    for _ in range(n // BATCH):
        positions = campaign.ask(BATCH, audit=audit)
        campaign.tell(positions, y[positions])


def mistakes(campaign: Campaign, y: np.ndarray) -> np.ndarray:
    return np.delete(campaign.predict() != y, campaign.labels()["position"])


def covers(campaign: Campaign, y: np.ndarray) -> float:
    error, wrong = campaign.estimate_error(CONFIDENCE), mistakes(campaign, y)
    return float(error.low <= wrong.mean() <= error.high) if len(wrong) else np.nan


def many_audits(wrong: np.ndarray, guess: float, rng: np.random.Generator) -> pd.Series:
    """Average over audits of one model. Only an audit's count of errors and its coin matter."""
    left, rows = len(wrong) - AUDITED, []
    sample = AuditSample(np.arange(AUDITED), n_unanswered=0, n_unsampled=left, n_taken=0)
    counts = rng.hypergeometric(wrong.sum(), (~wrong).sum(), AUDITED, DRAWS)
    audits, repeats = np.unique([counts, rng.integers(2, size=DRAWS)], axis=1, return_counts=True)
    for k, coin in audits.T.tolist():
        truth = (wrong.sum() - k) / left
        error = audited_error(sample, k, left, guess, CONFIDENCE, coin)
        rows.append(
            {
                "covers": error.low <= truth <= error.high,
                "Wilson covers": WILSON[k].low <= truth <= WILSON[k].high,
                "width": error.high - error.low,
                "Wilson width": WILSON[k].high - WILSON[k].low,
                "Clopper-Pearson width": CLOPPER_PEARSON[k].high - CLOPPER_PEARSON[k].low,
                "miss with audit": abs(error.estimate - truth),
                "miss of audit's rate": abs(k / AUDITED - truth),
            }
        )
    return repeats / DRAWS @ pd.DataFrame(rows, dtype=float)


def run(data: protocol.Split, learner: ActiveLearner, seed: int) -> dict[str, float]:
    X, y = data.X_pool, data.y_pool
    campaign = Campaign(X, learner=learner, random_state=seed)
    label(campaign, y, CHOSEN)
    chosen, wrong = campaign.labels()["position"].to_numpy(), mistakes(campaign, y)
    truth, alone = wrong.mean(), campaign.estimate_error(CONFIDENCE)
    folds = KFold(5, shuffle=True, random_state=seed)
    crossed = 1 - cross_val_score(clone(learner), X[chosen], y[chosen], cv=folds).mean()
    doubt = 1 - np.delete(campaign.predict_proba().max(axis=1), chosen).mean()
    result = {
        "rows left": len(wrong) - AUDITED,
        "error": truth,
        "miss alone": abs(alone.estimate - truth),
        "miss of 5-fold CV": abs(crossed - truth),
        "miss of 1 - max p": abs(doubt - truth),
        "covers alone": float(alone.low <= truth <= alone.high),
    }
    if len(wrong) > AUDITED:
        result |= many_audits(wrong, alone.estimate, np.random.default_rng(seed)).to_dict()
        label(campaign, y, AUDITED, audit=True)
        result["real audit covers"] = covers(campaign, y)
        label(campaign, y, LATER)
        result["covers 40 labels later"] = covers(campaign, y)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--logistic", action="store_true", help="use a logistic regression")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The number of unique classes")
    learner = ActiveLearner(LogisticRegression(max_iter=1000) if arguments.logistic else None)
    runs = pd.DataFrame(
        {"set": name, **run(protocol.split(source, seed), learner, seed)}
        for name, source in protocol.sources(arguments.folder).items()
        for seed in range(arguments.seeds)
    )
    sets = runs.groupby("set").mean()
    shown = ["rows left", "error", "covers", "width", "Wilson width"]
    shown += ["miss alone", "miss of 5-fold CV", "miss of 1 - max p"]
    print(sets[shown].round(3).to_string(), end="\n\n")
    large = sets["rows left"] >= LARGE_POOL
    groups = {"large pools": sets[large], "small pools": sets[~large], "all": sets}
    summary = pd.DataFrame({f"{len(part)} {name}": part.mean() for name, part in groups.items()})
    print(summary.round(4).to_string())


if __name__ == "__main__":
    main()
