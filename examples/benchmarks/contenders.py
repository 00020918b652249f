"""skqbc's default learner and its peers, each as one step of the labelling protocol."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils import resample

logistic = partial(LogisticRegression, max_iter=500)
forest = partial(RandomForestClassifier, random_state=0)


def skqbc_default(X, y, X_rest, X_test, n, rng):
    from skqbc import ActiveLearner

    learner = ActiveLearner(X_training=X, y_training=y, random_state=int(rng.integers(2**31)))
    return learner.predict(X_test), learner.query(X_rest, n_instances=n)[0]


def random_labels(X, y, X_rest, X_test, n, rng):
    return logistic().fit(X, y).predict(X_test), np.argsort(rng.random(X_rest.shape[0]))[:n]


def svm_margin(X, y, X_rest, X_test, n, rng):
    """By hand, since neither library takes a classifier without probabilities."""
    model = SVC().fit(X, y)
    scores = model.decision_function(X_rest)
    gaps = np.abs(scores) if scores.ndim == 1 else np.diff(np.sort(scores)[:, -2:])[:, 0]
    return model.predict(X_test), np.argsort(gaps, kind="stable")[:n]


def modal_margin(make_model, X, y, X_rest, X_test, n, rng):
    from modAL.models import ActiveLearner
    from modAL.uncertainty import margin_sampling

    learner = ActiveLearner(make_model(), margin_sampling, X_training=X, y_training=y)
    return learner.predict(X_test), learner.query(X_rest, n_instances=n)[0]


def modal_committee(X, y, X_rest, X_test, n, rng):
    """Vote entropy among five resampled models; one model of all the labels predicts."""
    from modAL.models import ActiveLearner, Committee

    members = []
    for seed in rng.integers(2**31, size=5):
        X_member, y_member = resample(X, y, stratify=y, random_state=seed)
        members.append(ActiveLearner(logistic(), X_training=X_member, y_training=y_member))
    positions = Committee(members).query(X_rest, n_instances=n)[0]
    return logistic().fit(X, y).predict(X_test), positions


def skactiveml_pool(name, X, y, X_rest, X_test, n, rng):
    from skactiveml import pool
    from skactiveml.classifier import SklearnClassifier

    rows = sparse.vstack([X, X_rest]).toarray() if sparse.issparse(X) else np.vstack([X, X_rest])
    labels = np.append(y, np.full(X_rest.shape[0], np.nan))
    strategy = getattr(pool, name)(random_state=int(rng.integers(2**31)))
    model = {"clf": SklearnClassifier(logistic(), random_state=0)} if name == "Badge" else {}
    positions = strategy.query(rows, labels, batch_size=n, **model)
    return logistic().fit(X, y).predict(X_test), np.asarray(positions) - len(y)


OURS = "skqbc"
CONTENDERS = {
    OURS: skqbc_default,
    "Random": random_labels,
    "Logistic margin": partial(modal_margin, logistic),
    "SVM margin": svm_margin,
    "Forest margin": partial(modal_margin, forest),
    "Committee": modal_committee,
    "BADGE": partial(skactiveml_pool, "Badge"),
    "Core-set": partial(skactiveml_pool, "CoreSet"),
}
