"""Look inside scikit-learn's pipelines and searches."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import Tags, check_array, get_tags

from skqbc._utils.rows import count_rows
from skqbc._utils.typing import Rows

# That release's tags deny sparse input for most of the estimators that take it.
_SPARSE_TAG_IS_WRONG = sklearn.__version__ == "1.6.0"


class _RowTypeError(ValueError, TypeError):
    """Bad input is a ValueError here, while scikit-learn expects a TypeError for these cases."""


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers that rows pass through, and the classifier at the end."""
    if hasattr(model, "best_estimator_"):
        return split_pipeline(model.best_estimator_)
    if hasattr(model, "param_grid") or hasattr(model, "param_distributions"):
        if not getattr(model, "refit", True):
            raise ValueError("A search with refit=False keeps no model to ask. Set refit=True.")
        return split_pipeline(model.estimator)
    if not isinstance(model, Pipeline):
        return [], model
    inner, classifier = split_pipeline(model.steps[-1][1])
    # Resamplers and "passthrough" do nothing to rows that are being predicted.
    outer = [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
    return outer + inner, classifier


def tags_of(model: Any) -> Tags | None:
    """Return scikit-learn's tags, which a model that only has the right methods lacks."""
    # A mixin only amends its base class's tags, and raises if there are none.
    bases = [base for base in type(model).__mro__ if not base.__name__.endswith("Mixin")]
    return get_tags(model) if any("__sklearn_tags__" in vars(base) for base in bases) else None


def is_regressor(model: Any) -> bool:
    return (tags := tags_of(model)) is not None and tags.estimator_type == "regressor"


def needs_labels(transformer: Any) -> bool:
    """Whether a transformer, or one inside it, can only be fitted with labels."""
    parts = [transformer, *_params(transformer).values()]
    frozen = [part for part in parts if isinstance(part, FrozenEstimator)]
    never_fitted = {id(piece) for part in frozen for piece in (part, part.estimator)}
    fitted = [part for part in parts if hasattr(type(part), "fit") and id(part) not in never_fitted]
    return any(map(_asks_for_labels, fitted))


def seed_in_place(model: Any, seed: int) -> Any:
    """Give every part that has no ``random_state`` one of its own, and return the model."""
    unseeded = [
        name
        for name, value in _params(model).items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    if unseeded:
        model.set_params(**{name: seed + i for i, name in enumerate(unseeded)})
    for part in (model, *_params(model).values()):
        if _shuffles_without_seed(part):
            stratify = part.target_type != "continuous" and not is_regressor(model)
            part.cv = (StratifiedKFold if stratify else KFold)(
                part.cv, shuffle=True, random_state=seed
            )
    return model


def check_rows_kept(transformer: Any, n_rows: int, result: Rows) -> None:
    """A text vectoriser that is given a table reads its column names as the texts."""
    if (n_kept := count_rows(result)) != n_rows:
        raise ValueError(
            f"{type(transformer).__name__} turned {n_rows} rows into {n_kept}. If it takes text, "
            'pass one column as a Series, like df["text"], or pick it with a ColumnTransformer.'
        )


def check_rows_for(classifier: Any, X: Rows) -> None:
    """Refuse rows that a classifier would, without fitting it. Only its tags tell what it takes."""
    if not _tags_tell_all(classifier):
        return
    if parts := _wrapped(classifier):
        for part in parts:
            check_rows_for(part, X)
        return
    accepts = (tags := get_tags(classifier)).input_tags
    if tags.no_validation or accepts.string or accepts.categorical:
        return
    if accepts.allow_nan and hasattr(X, "columns"):  # it may read categories from a table
        return
    try:
        check_array(
            X,
            accept_sparse=accepts.sparse or _SPARSE_TAG_IS_WRONG,
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan" if accepts.allow_nan else True,
            ensure_non_negative=accepts.positive_only,
            estimator=classifier,
            input_name="X",
        )
    except TypeError as error:
        name = type(classifier).__name__
        raise _RowTypeError(f"{name} cannot take these rows. {error}") from error
    except ValueError as error:
        if "could not convert" not in str(error):
            raise
        raise ValueError(
            f"{type(classifier).__name__} takes numbers, but {error}. Put it at the end of a "
            "Pipeline that encodes text or categories, for instance with TfidfVectorizer."
        ) from error


def takes_only_numbers(classifier: Any) -> bool:
    """Whether a classifier is known to read every cell as a number, whatever the cell's type."""
    if not _tags_tell_all(classifier) or hasattr(classifier, "categorical_features"):
        return False
    if parts := _wrapped(classifier):
        return all(map(takes_only_numbers, parts))
    tags = get_tags(classifier)
    return not (tags.no_validation or tags.input_tags.string)


def _shuffles_without_seed(part: Any) -> bool:
    """From scikit-learn 1.9 on, a target encoder takes its seed only through its folds."""
    return (
        isinstance(part, TargetEncoder)
        and isinstance(part.cv, int)
        and all(
            vars(part).get(name, "deprecated") == "deprecated"
            for name in ("shuffle", "random_state")
        )
    )


def _wrapped(classifier: Any) -> list[Any]:
    """A wrapper passes the rows on, and its own tags understate what these parts accept."""
    settings = vars(classifier)
    parts = [settings.get("estimator"), *dict(settings.get("estimators", ())).values()]
    return [part for part in parts if hasattr(part, "fit")]


def _asks_for_labels(part: Any) -> bool:
    if (tags := tags_of(part)) is not None and tags.target_tags.required:
        return True
    # The tags of SelectKBest and its kin, and of most users' own transformers, do not say so.
    y = inspect.signature(part.fit).parameters.get("y")
    return hasattr(part, "score_func") or (y is not None and y.default is y.empty)


def _tags_tell_all(model: Any) -> bool:
    # Other packages often leave the default tags in place.
    return (
        type(model).__module__.partition(".")[0] in ("sklearn", "skqbc")
        and not isinstance(model, Pipeline)
        and not hasattr(model, "teach")
    )


def _params(model: Any) -> dict[str, Any]:
    return model.get_params() if hasattr(model, "get_params") else {}
