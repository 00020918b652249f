"""Deciding what each column of a table is, and whether to learn from it."""

from __future__ import annotations

import re
from collections import defaultdict

import pandas as pd

from skqbc.cli._table import require_column
from skqbc.cli._terminal import listed, notify
from skqbc.cli._values import key_of, parse_columns

NUMBERS, DATES, CATEGORIES, NAMES, TEXT = "numbers", "dates", "categories", "short names", "text"
_IDS, _CONSTANT = "they look like ids", "they are empty or do not vary"

_MAX_CATEGORIES = 40
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(
    r"(?i)idx|index|key|row|position|unnamed:? \d+|(.*[\W_])?(no|nr|number|#)\.?"
)


def make_pool(cells: pd.DataFrame, left_out: list[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the columns to learn from and their kinds, whatever their order and letter case."""
    unwanted = set(map(key_of, left_out))
    values = parse_columns(cells[[name for name in cells if key_of(name) not in unwanted]])
    kinds = {key_of(name): kind for name, kind in choose_columns(values).items()}
    return values.rename(columns=key_of)[sorted(kinds)], kinds


def check_ignored(cells: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        require_column(cells, name, "Correct --ignore.")


def choose_columns(values: pd.DataFrame) -> dict[str, str]:
    """Return the kind of each column worth learning from, and say which are left out."""
    groups = defaultdict(list)
    for name in values:
        groups[_kind_of(values[name])].append(name)
    for reason in (_IDS, _CONSTANT):
        if reason in groups:
            notify(f"Columns left out as {reason}: {listed(groups.pop(reason))}.")
    if not groups:
        raise ValueError(
            "No column is left to learn from. The table needs one that describes its rows, "
            "besides the label and any ids."
        )
    parts = (f"{listed(names)} as {kind}" for kind, names in groups.items())
    notify(f"Learning from {'; '.join(parts)}.")
    return {name: kind for kind, names in groups.items() for name in names}


def _kind_of(column: pd.Series) -> str:
    if column.nunique(dropna=False) < 2:
        return _CONSTANT
    if column.dtype.kind == "M":
        return DATES
    numeric = column.dtype.kind == "f"
    filled = column.dropna() if numeric else column[column != ""]
    distinct = filled.drop_duplicates()
    share = len(distinct) / len(filled)
    name = str(column.name)
    named_id = _ID_NAME.fullmatch(name) or (share == 1 and _COUNTER_NAME.fullmatch(name))
    if named_id and (not numeric or (distinct % 1 == 0).all()):
        # An id that many rows share, such as a shop's, is a category.
        return _IDS if share > 0.5 else CATEGORIES
    if numeric:
        return _IDS if share == 1 and _counts_rows(filled) else NUMBERS
    return _kind_of_text(distinct, share)


def _counts_rows(distinct: pd.Series) -> bool:
    """Tell whether numbers are a running count, shuffled or with gaps but not both."""
    if len(distinct) < 10 or (distinct % 1 != 0).any():
        return False
    span = distinct.max() - distinct.min() + 1
    return bool(span <= len(distinct) * (2 if distinct.is_monotonic_increasing else 1))


def _kind_of_text(distinct: pd.Series, share: float) -> str:
    sample = distinct.head(1000)
    n_words = sample.str.count(" ").mean() + 1
    if len(distinct) <= _MAX_CATEGORIES and (share <= 0.5 or (n_words < 3 and share < 1)):
        return CATEGORIES
    is_code = sample.str.fullmatch(r"[a-z#_-]*[0-9][a-z0-9#_-]*|[0-9a-f-]{8,}")
    if share > 0.9 and is_code.mean() > 0.9:
        return _IDS
    # Scripts without spaces count as names, which are split into runs of characters.
    return TEXT if n_words >= 3 else NAMES
