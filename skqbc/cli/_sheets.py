"""Handing out rows to label, and taking the answers back."""

from __future__ import annotations

import io
import math
import re
from contextlib import redirect_stderr
from pathlib import Path

import pandas as pd

from skqbc.cli._columns import DATES, NUMBERS
from skqbc.cli._options import Source
from skqbc.cli._output import TABLE_SUFFIXES, check_destination, write_table
from skqbc.cli._project import Project
from skqbc.cli._table import distinct_names, find_column, read_table, require_column
from skqbc.cli._terminal import command_line, counted, notify, quoted
from skqbc.cli._values import key_of, parse_number


def suggest_rows(source: Source, n: int, sheet: Path | None, *, audit: bool, release: bool) -> None:
    """Write the next rows. Merely printing the best ones changes nothing, so it can be repeated."""
    if sheet is not None:
        check_destination(sheet, TABLE_SUFFIXES, source.file, source.campaign_path)
        if sheet.exists():
            raise ValueError(f"{sheet} exists and may hold answers. Choose another name.")
    project = Project(source, save=sheet is not None or audit or release)
    if release:
        project.release()
    positions = project.campaign.ask(n, audit=audit)
    if not len(positions):
        raise ValueError(f"No row is left to suggest: {project.progress()}")
    try:
        write_table(project.rows(positions, ""), sheet)
    except BaseException:
        project.campaign.release(positions)
        raise
    if len(positions) < n:
        notify(f"Only {counted(len(positions), 'row')} can still be suggested.")
    if audit:
        notify("These rows are an audit: label them from the top, without passing over hard ones.")
    if sheet is not None:
        elsewhere: list[str | Path] = ["--campaign", source.campaign] if source.campaign else []
        notify(
            f"Wrote {counted(len(positions), 'row')} to {sheet}. Fill in {quoted(project.label)}, "
            f"then run: {command_line('import', source.file, sheet, *elsewhere)}"
        )


def import_sheet(source: Source, path: Path) -> None:
    """Save all the answers in a sheet, or none of them."""
    path.stat()
    is_new = not source.campaign_path.exists()  # A refused sheet must not start a campaign.
    project = Project(source, save=not is_new)
    label = distinct_names(["position", project.label])[1]
    sheet = read_table(path, label)
    if _holds_predictions(sheet):
        raise ValueError(
            f"{path} holds predictions, and a model must not learn from its own. Keep only the "
            "rows that you checked, and delete the columns 'confidence' and 'source'."
        )
    remedy = (
        f"{path} needs the columns 'position' and {quoted(label)}. "
        "Name the table first and the sheet second."
    )
    numbers, answers = (
        sheet.pop(require_column(sheet, name, remedy)) for name in ("position", label)
    )
    answered = answers != ""
    positions = [_position(cell, len(project.cells), path) for cell in numbers[answered]]
    _check_same_rows(sheet[answered].set_axis(positions), project, path)
    labels = project.read_labels(answers[answered].set_axis(positions))
    if labels.empty:
        raise ValueError(f"No label in {path} is filled in. Type them in {quoted(label)} and save.")
    for position, n_different in labels.groupby(level=0).nunique().items():
        if n_different > 1:
            raise ValueError(f"{path} gives position {position} different labels. Keep one.")
    labels = labels[~labels.index.duplicated()]

    before = project.campaign.labels().set_index("position")["label"].reindex(labels.index)
    project.campaign.tell(labels.index.to_numpy(), labels.tolist())
    project.remember_classes(sorted(set(labels)))
    if is_new:
        project.campaign.save(project.path)
    n_new, n_changed = before.isna().sum(), (before.notna() & (before != labels)).sum()
    notify(f"Saved {counted(n_new, 'new label')} and changed {n_changed:,}. {project.progress()}")


def refuse_to_replace_sheet(path: Path) -> None:
    """Refuse to write over a sheet, whose answers may not have been imported."""
    if not path.exists():
        return
    try:
        with redirect_stderr(io.StringIO()):  # Notices about this file would only confuse.
            table = read_table(path, "position")
    except ValueError:
        return  # What is not a table is not a sheet.
    if find_column(table, "position") and not _holds_predictions(table):
        raise ValueError(f"{path} is a sheet and may hold answers. Choose another name.")


def _holds_predictions(table: pd.DataFrame) -> bool:
    source = find_column(table, "source")
    return bool(
        source
        and find_column(table, "confidence")
        and table[source].isin(["given", "predicted"]).any()
    )


def _position(cell: str, n_rows: int, path: Path) -> int:
    number = parse_number(cell)
    if not (number.is_integer() and 0 <= number < n_rows):
        raise ValueError(f"In {path}, {quoted(cell)} is not a position from 0 to {n_rows - 1}.")
    return int(number)


def _check_same_rows(sheet: pd.DataFrame, project: Project, path: Path) -> None:
    """Refuse another table's sheet, or one in which only some columns were sorted."""
    for name in sheet:
        kind, column = project.notes["kinds"].get(key_of(name)), find_column(project.cells, name)
        if kind in (None, DATES):  # Spreadsheets rewrite dates as they please.
            continue
        same = _same_number if kind == NUMBERS else _same_text
        originals = project.cells[column].iloc[sheet.index]
        for (position, cell), original in zip(sheet[name].items(), originals, strict=True):
            if cell != original and not same(cell, original):
                raise ValueError(
                    f"{path} does not match {project.source.file}: position {position} has "
                    f"{quoted(cell)} in {quoted(name)}, not {quoted(original)}. Nothing was saved. "
                    "If the positions are right, delete that column from the sheet."
                )


def _same_number(cell: str, original: str) -> bool:
    """Allow for a spreadsheet's rounding and its decimal mark."""
    pairs = [(parse_number(cell, a), parse_number(original, b)) for a in ".," for b in ".,"]
    readable = [pair for pair in pairs if not math.isnan(sum(pair))]
    return not readable or any(math.isclose(*pair, rel_tol=0.01) for pair in readable)


def _same_text(cell: str, original: str) -> bool:
    """Allow for lost accents, changed punctuation and the mark that guards a formula."""
    return re.sub("[^a-z0-9]", "", key_of(cell)) == re.sub("[^a-z0-9]", "", key_of(original))
