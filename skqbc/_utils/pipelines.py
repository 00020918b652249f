"""Look inside scikit-learn's pipelines and searches."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, get_tags

from skqbc._utils.typing import Rows


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers that rows pass through, and the classifier at the end."""
    if hasattr(model, "best_estimator_"):
        return split_pipeline(model.best_estimator_)
    if hasattr(model, "param_grid") or hasattr(model, "param_distributions"):
        return split_pipeline(model.estimator)
    if not isinstance(model, Pipeline):
        return [], model
    inner, classifier = split_pipeline(model.steps[-1][1])
    # Resamplers and "passthrough" do nothing to rows that are being predicted.
    outer = [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
    return outer + inner, classifier


def needs_labels(transformer: Any) -> bool:
    """Whether a transformer, or one inside it, can only be fitted with labels."""
    parts = [transformer, *transformer.get_params().values()]
    return any(
        hasattr(part, "__sklearn_tags__")
        and not isinstance(part, type)
        and get_tags(part).target_tags.required
        for part in parts
    )


def check_rows_for(classifier: Any, X: Rows) -> None:
    """Refuse rows that a classifier would, without fitting it. Only its tags tell what it takes."""
    # A wrapper's tags do not cover what a pipeline inside it accepts.
    if not hasattr(classifier, "__sklearn_tags__") or any(
        isinstance(part, Pipeline) for part in classifier.get_params().values()
    ):
        return
    accepts = get_tags(classifier).input_tags
    if accepts.string or accepts.categorical or (accepts.allow_nan and hasattr(X, "columns")):
        return
    if type(classifier).__module__.partition(".")[0] not in ("sklearn", "skqbc"):
        return
    try:
        check_array(
            X,
            accept_sparse=True,
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan" if accepts.allow_nan else True,
            estimator=classifier,
            input_name="X",
        )
    except ValueError as error:
        if "could not convert" not in str(error):
            raise
        raise ValueError(
            f"{type(classifier).__name__} takes numbers, but {error}. Put it at the end of a "
            "Pipeline that encodes text or categories, for instance with TfidfVectorizer."
        ) from error
