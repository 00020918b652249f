"""Finding the table in a grid of cells: its header, its data rows and its labels."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from skqbc._utils.typing import Labels
from skqbc.cli._files import read_grid
from skqbc.cli._terminal import counted, listed, notify, quoted
from skqbc.cli._values import is_blank, is_number, key_of, label_key, parse_labels, tidy

MAX_CLASSES = 1_000

_ROWS_SEARCHED = 30
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|итого|合計|合计):?")


def read_table(
    path: Path, label: str = "label", *, worksheet: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Return a file's data rows as text under their column names, indexed by position.

    ``label`` is a column name that may be there, which helps to find the header.
    """
    try:
        grid = read_grid(path, worksheet=worksheet, encoding=encoding)
        return _find_table(grid, label)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def find_column(table: pd.DataFrame, name: str) -> str | None:
    """Return the column called ``name``, whatever its spacing and letter case."""
    return next((column for column in table if key_of(column) == key_of(name)), None)


def require_column(table: pd.DataFrame, name: str, remedy: str) -> str:
    """Return the column called ``name``, or say which columns there are."""
    column = find_column(table, name)
    if column is None:
        raise ValueError(f"There is no column {quoted(name)}, only {listed(table)}. {remedy}")
    return column


def distinct_names(names: Iterable[str]) -> list[str]:
    """Number the second and later uses of a column name."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        free = name
        while seen[key_of(free)]:
            seen[key_of(name)] += 1
            free = f"{name} ({seen[key_of(name)]})"
        seen[key_of(free)] += 1
        distinct.append(free)
    return distinct


def read_labels(cells: pd.Series, known: Collection[str] = ()) -> pd.Series:
    """Return the labels in a column by position, if they can be the names of classes."""
    labels = parse_labels(cells, known)
    n_classes = labels.nunique()
    if n_classes > MAX_CLASSES or n_classes > max(50, 0.8 * len(labels), len(known)):
        raise ValueError(
            f"Column {quoted(cells.name)} has {n_classes:,} different values in {len(labels):,} "
            f"cells, so it does not hold classes (at most {MAX_CLASSES:,}). "
            "Name the column of classes with --label."
        )
    return labels


def parse_classes(option: str | None) -> list[str]:
    """Return the names in ``--classes``, which is a line of CSV."""
    if option is None:
        return []
    names = map(tidy, next(csv.reader([tidy(option)], skipinitialspace=True), []))
    classes = {label_key(name): name for name in names if name}
    if len(classes) < 2:
        raise ValueError("--classes needs two or more names between commas, such as ham,spam.")
    return list(classes.values())


def declared_labels(cells: pd.Series, classes: list[str], *, closed: bool) -> pd.Series:
    """Return the filled ``cells`` as labels, which must be among ``classes`` if that is closed."""
    labels = read_labels(cells, classes)
    unknown = labels[~labels.isin(classes)]
    if closed and len(unknown):
        raise ValueError(
            f"The label {quoted(unknown.iloc[0])} at position {unknown.index[0]} is not one of "
            f"{listed(classes)}. Correct it, or add it to --classes."
        )
    if classes and len(unknown):
        notify(f"New classes: {listed(unknown.unique())}.")
    return labels


def _find_table(grid: pd.DataFrame, label: str) -> pd.DataFrame:
    widths = grid.notna().sum(axis=1)
    grid = pd.DataFrame({column: grid[column].fillna("").str.strip() for column in grid})
    filled = (grid != "").astype(bool)
    grid = grid.loc[filled.any(axis=1), filled.any(axis=0)]
    if grid.empty:
        raise ValueError("The file is empty.")
    start = _header_row(grid.head(_ROWS_SEARCHED).to_numpy(object), label)
    if start:
        first = " ".join(grid.iloc[0])
        notify(f"Skipping {counted(start, 'row')} above the header, from {quoted(first)}.")
    header, rows = grid.iloc[start], grid.iloc[start + 1 :]
    used = (header != "") | (rows != "").any()
    header, rows = header[used], rows.loc[:, used]
    _check_header(header)
    _check_widths(header, rows, widths)
    rows = _without_furniture(header, rows)
    if rows.empty:
        raise ValueError("The file has a header but no rows below it.")
    return rows.set_axis(_column_names(header.tolist(), label), axis=1).reset_index(drop=True)


def _header_row(top: Labels, label: str) -> int:
    """Return the first row that is about as full as the rows below, unlike a title."""
    filled = top != ""
    counts = filled.sum(axis=1)
    counts += ~filled[:, 0] & filled[:, 1:].all(axis=1)  # An index column often has no name.
    # The second row counts too: a title may stand over a table whose labels are still empty.
    usual = max(np.quantile(counts, 0.8, method="higher"), counts[:2].max())
    full = counts >= max(0.75 * usual, min(usual, 2))
    full[0] |= counts[0] > 1 and key_of(label) in map(key_of, top[0])
    start = next((i for i in np.flatnonzero(full) if not _is_detail(top[i][filled[i]])), 0)
    if start + 1 < len(top) and counts[start + 1] > 2:
        above, below = ([key_of(cell) for cell in top[i]] for i in (start, start + 1))
        if key_of(label) in set(below) - set(above) and not any(map(is_number, below)):
            return int(start + 1)  # The row above names groups of columns.
    return int(start)


def _is_detail(cells: Labels) -> bool:
    """Tell whether a row is a name and a value, such as the date of an export."""
    return len(cells) == 2 and (cells[0].endswith(":") or cells[1][0].isdigit())


def _check_header(header: pd.Series) -> None:
    numbers = [name for name in header if is_number(name) and not re.search(r"[^\W\d]", name)]
    # Years, wavelengths and pandas' 0, 1, 2 are names, and come in order.
    steps = np.diff(pd.to_numeric(pd.Series(numbers, dtype=object), errors="coerce"))
    ordered = np.all(steps > 0) or np.all(steps < 0)
    are_names = ordered and (len(numbers) > 8 or all(map(str.isdigit, numbers)))
    if 2 * len(numbers) > len(header) and not are_names:
        raise ValueError(
            f"Row {header.name} holds numbers, not column names. Add a header row above it."
        )


def _check_widths(header: pd.Series, rows: pd.DataFrame, widths: pd.Series) -> None:
    """Refuse a row whose cells a stray separator has shifted. All rows may end in a separator."""
    width, below = widths[header.name], widths[rows.index]
    overflowing = (rows.loc[:, rows.columns >= width] != "").any(axis=1)
    overflowing |= (below > width) & (below > below.median())
    if overflowing.any():
        raise ValueError(
            f"Row {overflowing.idxmax()} has more cells than the header in row {header.name}. "
            "Name every column, and put cells that contain the separator in quotation marks."
        )


def _column_names(header: list[str], label: str) -> list[str]:
    names = [tidy(name) or f"unnamed {i}" for i, name in enumerate(header, 1)]
    if [key_of(name) for name in names].count(key_of(label)) > 1:
        raise ValueError(f"Several columns are called {quoted(label)}. Rename all but one.")
    return distinct_names(names)


def _without_furniture(header: pd.Series, rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows that describe the data: units, repeats of the header, and a total."""
    if len(header) > 1:
        suspects = rows[rows.iloc[:, -1] == header.iloc[-1]]
        repeats = [number for number, row in suspects.iterrows() if list(row) == list(header)]
        if repeats:
            notify(f"Skipping {counted(len(repeats), 'repeat')} of the header.")
            rows = rows.drop(repeats)
    if len(rows) > 2 and _holds_units(rows.iloc[0].tolist(), rows.iloc[1:_ROWS_SEARCHED]):
        notify(f"Skipping row {rows.index[0]}, which holds units.")
        rows = rows.iloc[1:]
    if len(rows) > 2 and _holds_totals(rows):
        notify(f"Skipping row {rows.index[-1]}, which holds totals.")
        rows = rows.iloc[:-1]
    return rows


def _holds_units(cells: list[str], below: pd.DataFrame) -> bool:
    """Tell whether a row has no values, only short words above columns of numbers."""
    words = [i for i, cell in enumerate(cells) if not is_blank(cell)]
    return (bool(words) or set(cells) <= {"", "-"}) and all(
        len(cells[i]) <= 12
        and not is_number(cells[i])
        and (re.fullmatch(r"[(\[].*[)\]]", cells[i]) or _all_numbers(below.iloc[:, i]))
        for i in words
    )


def _holds_totals(rows: pd.DataFrame) -> bool:
    """Tell whether the last row is a word for total, then numbers that no row above repeats."""
    last, above = rows.iloc[-1], rows.iloc[:-1]
    filled = last[last != ""]
    return (
        len(filled) > 1
        and _TOTAL.fullmatch(key_of(filled.iloc[0])) is not None
        and not (above[filled.index[0]] == filled.iloc[0]).any()
        and _all_numbers(filled.iloc[1:])
    )


def _all_numbers(cells: pd.Series) -> bool:
    values = [cell for cell in cells if not is_blank(cell)]
    return bool(values) and all(map(is_number, values))
