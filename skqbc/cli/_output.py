"""Writing tables, so that no cell becomes a formula and no file is left half written."""

from __future__ import annotations

import csv
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import pandas as pd

from skqbc.cli._files import TEXT
from skqbc.cli._terminal import notify, one_line, without_controls

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
PLOT_SUFFIXES = (".png", ".pdf", ".svg")

_ROWS_PER_CHUNK = 20_000
_HARMLESS = r"(?:[0-9A-Za-z][ -~]*|-[0-9.,]+)?"
_FORMULA_START = re.compile(r"\s*[-+=@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+][$€£]?[0-9.,\s]*([0-9][eE][-+]?[0-9]+)?[%€]?")
_EXACT_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_XLSX_ROWS, _XLSX_CELL_LENGTH, _XLSX_DIGITS = 1_048_576, 32_767, 15


def check_destination(path: Path, suffixes: tuple[str, ...], *inputs: Path | None) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot write {path}: its name must end in {', '.join(suffixes)}.")
    if path.exists() and any(file and file.exists() and path.samefile(file) for file in inputs):
        raise ValueError(f"{path} is an input, which is never changed. Choose another name.")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}. Choose a file in a folder that you can write to.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of ``path`` only once it is complete."""
    draft = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def plot_destination(path: Path | None, default: str) -> Path | None:
    """Return where a plot goes. Unless one was asked for, a read-only folder is no error."""
    if path is None and not os.access(".", os.W_OK):
        notify("This folder is read-only, so there will be no plot. Name a file with --plot.")
        return None
    check_destination(path or Path(default), PLOT_SUFFIXES)
    return path or Path(default)


@contextmanager
def plotting(path: Path, title: str) -> Iterator[Axes]:
    """Yield axes to draw on, and save them without opening a window."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), dpi=130, layout="constrained")
    ax = figure.subplots()
    ax.set_title(one_line(title, 70), parse_math=False)
    yield ax
    with replacing(path) as draft:
        figure.savefig(draft)
    notify(f"Wrote the plot to {path}.")


def write_table(table: pd.DataFrame, path: Path | None = None) -> None:
    """Write to ``path`` in the format that its name says, or as CSV to standard output."""
    if path is None:
        _write_text(table, sys.stdout, ",")
        sys.stdout.flush()
        return
    suffix = path.suffix.lower()
    with replacing(path) as draft:
        if suffix == ".xlsx":
            _write_workbook(table, draft)
        elif suffix == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            # Excel needs the byte-order mark to recognise UTF-8.
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                _write_text(table, file, "\t" if suffix == ".tsv" else ",")


def _text_rows(table: pd.DataFrame, make_safe: Callable[[str], str]) -> Iterator[Sequence[str]]:
    yield [make_safe(name) for name in table]
    for start in range(0, len(table), _ROWS_PER_CHUNK):
        chunk = table.iloc[start : start + _ROWS_PER_CHUNK].astype(TEXT).fillna("")
        columns = []
        for _, cells in chunk.items():
            texts = cells.to_numpy(object)
            doubtful = ~cells.str.fullmatch(_HARMLESS).to_numpy(bool)
            texts[doubtful] = [make_safe(text) for text in texts[doubtful]]
            columns.append(texts)
        yield from zip(*columns, strict=True)


def _write_text(table: pd.DataFrame, file: TextIO, separator: str) -> None:
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerows(_text_rows(table, _guarded))


def _guarded(cell: str) -> str:
    cell = without_controls(cell)
    is_formula = _FORMULA_START.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return "'" + cell if is_formula else cell


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    lengths = [table[name].astype(str).str.len().fillna(0).max() for name in table]
    if len(table) >= _XLSX_ROWS or any(length > _XLSX_CELL_LENGTH for length in lengths):
        raise ValueError(
            f"An xlsx sheet holds {_XLSX_ROWS:,} rows and {_XLSX_CELL_LENGTH:,} characters a cell, "
            "and this table has more. Write a .csv file."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet("skqbc")
    sheet.freeze_panes = "A2"
    for i, length in enumerate(lengths, 1):
        sheet.column_dimensions[get_column_letter(i)].width = max(12, min(80, length + 2))
    wrapped = Alignment(wrap_text=True, vertical="top")

    def cell_for(text: str) -> object:
        if len(text) <= _XLSX_DIGITS and _EXACT_NUMBER.fullmatch(text):
            return float(text)
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # openpyxl would take a leading = for a formula.
        cell.quotePrefix = bool(_FORMULA_START.match(text))  # So would Excel, on editing the cell.
        cell.alignment = wrapped
        return cell

    for row in _text_rows(table, without_controls):
        sheet.append([cell_for(text) if text else None for text in row])
    book.save(path)
