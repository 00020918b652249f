"""Query by committee on an endless stream: the wait between queries grows as the error falls."""

import numpy as np

from skqbc import GibbsCommitteeClassifier, QueryStream

rng = np.random.default_rng(0)
rule = rng.standard_normal(10)


def batches():
    while True:
        yield rng.standard_normal((1000, 10))


committee = GibbsCommitteeClassifier(n_members=2, noise=0, fit_intercept=False)
stream = QueryStream(batches(), committee, classes=[False, True], random_state=0)
X_test = rng.standard_normal((50_000, 10))
for budget in (25, 50, 75, 100):
    stream.run(lambda row: row @ rule > 0, n_labels=budget)
    error = 1 - stream.learner.score(X_test, X_test @ rule > 0)
    wait = stream.rows_per_query[-10:].mean()
    print(f"{budget} labels: error {error:.2%}, one query in {wait:.0f} rows")
