"""Label a DataFrame of numbers, categories and empty cells through a Pipeline."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skqbc import ActiveLearner, EPClassifier

data = load_breast_cancer(as_frame=True)
table, diagnosis = data.data, data.target.map(dict(enumerate(data.target_names)))
table["size"] = pd.qcut(table.pop("mean radius"), 3, labels=["small", "medium", "large"])
table.loc[np.random.default_rng(0).random(len(table)) < 0.1, "mean texture"] = np.nan
pool, test, answers, truth = train_test_split(table, diagnosis, random_state=0)

# The default classifier needs numbers, but no scaling.
numbers = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["size"]),
    remainder=SimpleImputer(keep_empty_features=True),
)
learner = ActiveLearner(make_pipeline(numbers, EPClassifier()), random_state=0)

labelled = []
for _ in range(8):
    positions, rows = learner.query(pool, n_instances=5, exclude=labelled)
    learner.teach(rows, answers.iloc[positions])  # positions, never index labels
    labelled.extend(positions)
    print(f"{len(labelled)} labels: accuracy {learner.score(test, truth):.3f}")
