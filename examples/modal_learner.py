"""Use skqbc's committee and strategy inside modAL's own learner. Needs the ``modal`` extra."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from skqbc import GibbsCommitteeClassifier
from skqbc.integrations.modal import ActiveLearner  # modAL's class, mended for new scikit-learn
from skqbc.strategies import CommitteeDisagreement

X, y = load_breast_cancer(return_X_y=True)
X = scale(X)
learner = ActiveLearner(
    estimator=GibbsCommitteeClassifier(random_state=0),
    query_strategy=CommitteeDisagreement(random_state=0),
)

X_pool, y_pool = X, y
for n_labels in range(1, 31):
    positions, rows = learner.query(X_pool)
    learner.teach(rows, y_pool[positions])
    X_pool, y_pool = np.delete(X_pool, positions, axis=0), np.delete(y_pool, positions)
    if n_labels % 10 == 0:
        print(f"{n_labels} labels: accuracy {learner.score(X, y):.3f}")
