"""Find the rare class in a pool: here the 8s, thinned to 2% of the handwritten digits."""

import numpy as np
from sklearn.datasets import load_digits

from skqbc import ActiveLearner
from skqbc.strategies import RandomSampling, Strategy


class LikeliestHit(Strategy):
    """When the hits themselves are the prize, and not a good classifier."""

    def score_rows(self, classifier, X):
        return classifier.predict_proba(X)[:, 1]


X, digits = load_digits(return_X_y=True)
kept = (digits != 8) | (np.random.default_rng(0).random(len(X)) < 0.2)
X, is_hit = X[kept], digits[kept] == 8
print(f"{is_hit.sum()} hits among {len(X)} rows")

for name, strategy in [("random", RandomSampling()), ("default", None), ("greedy", LikeliestHit())]:
    # Until the first hit there is one class, and queries go on covering the pool.
    learner, labelled = ActiveLearner(query_strategy=strategy, random_state=0), []
    for _ in range(15):
        positions, rows = learner.query(X, n_instances=10, exclude=labelled)
        learner.teach(rows, is_hit[positions])
        labelled.extend(positions)
    print(f"{name:8} {is_hit[labelled].sum()} hits in {len(labelled)} labels")
