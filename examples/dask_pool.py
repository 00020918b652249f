"""Query a pool that lives on a Dask cluster. Needs the ``dask`` extra."""

import dask.array as da
from dask.distributed import Client, LocalCluster

from skqbc import ActiveLearner, EPClassifier


def oracle(rows):
    return rows[:, 0] + 0.5 * rows[:, 1] > 0


def main():
    pool = da.random.default_rng(0).standard_normal((200_000, 10), chunks=(50_000, -1))
    learner, labelled = ActiveLearner(EPClassifier(kernel="linear"), random_state=0), []
    for _ in range(4):
        # Each partition is scored where it lives; only its best rows travel.
        positions, rows = learner.query(pool, n_instances=20, exclude=labelled)
        learner.teach(rows, oracle(rows))
        labelled.extend(positions)
        mistakes = learner.predict(pool) != oracle(pool)  # still lazy
        print(f"{len(labelled)} labels: error {mistakes.mean().compute():.1%}")


if __name__ == "__main__":
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        main()
