"""From a CSV, TSV, xlsx or Parquet file to a grid of text cells."""

from __future__ import annotations

import codecs
import csv
import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow as pa

from skqbc.cli._terminal import listed, notify, quoted

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 100_000_000
MAX_CELL_LENGTH = 1_000_000

TEXT = "string[pyarrow]"
_SEPARATORS = "\t;,|"
_ROWS_SAMPLED = 200
_CELLS_PER_CHUNK = 500_000
_SAVE_AGAIN = "Save the table as CSV or xlsx."
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF document",
    b"SQLite format 3": "a database",
    b"\x93NUMPY": "a NumPy array",
    b"\x89PNG": "an image",
}
_WINDOWS_ENCODINGS = [f"cp{page}" for page in (*range(1250, 1259), 874, 932, 950)]


def read_grid(
    path: Path, *, worksheet: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Return every cell as text, indexed by its row number as a spreadsheet shows it.

    The format is told from the content. A Parquet file's column names become its first row.
    Cells beyond the end of a text file's line are missing values, unlike its empty cells.
    """
    _check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)  # A pipe has no size until it is read.
    _check_limit(len(content), MAX_BYTES, "bytes")
    for signature, kind in _OTHER_FORMATS.items():
        if content.startswith(signature):
            raise ValueError(f"The file is {kind}. {_SAVE_AGAIN}")
    if content.startswith(b"PK\x03\x04"):
        grid = _read_workbook(content, worksheet)
    elif worksheet is not None:
        raise ValueError("Only an xlsx workbook has worksheets. Leave out --worksheet.")
    elif content.startswith(b"PAR1\x15"):
        grid = _read_parquet(content)
    else:
        grid = _read_text(_decode(content, encoding))
    return grid.set_axis(pd.RangeIndex(1, len(grid) + 1))


def _check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise ValueError(
            f"The file has more than {limit:,} {unit}, the command line's limit. "
            "Take a sample of it, or use skqbc from Python."
        )


def _check_shape(n_rows: int, n_columns: int) -> None:
    _check_limit(n_rows, MAX_ROWS, "rows")
    _check_limit(n_columns, MAX_COLUMNS, "columns")
    _check_limit(n_rows * n_columns, MAX_CELLS, "cells")


def _collect(rows: Iterable[list[str]]) -> pd.DataFrame:
    """Pack rows of any length a chunk at a time, as Python strings take ten times the memory."""
    chunks: list[pd.DataFrame] = []
    waiting: list[list[str]] = []
    n_rows, width = 0, 1
    for n_rows, row in enumerate(rows, 1):
        width = max(width, len(row))
        waiting.append(row)
        if len(waiting) * width > _CELLS_PER_CHUNK:
            _check_shape(n_rows, width)
            chunks.append(_pack(waiting))
            waiting = []
    _check_shape(n_rows, width)
    return pd.concat([*chunks, _pack(waiting)], ignore_index=True).astype(TEXT)


def _pack(rows: list[list[str]]) -> pd.DataFrame:
    columns = (pd.array(cells, dtype=TEXT) for cells in zip_longest(*rows))
    return pd.DataFrame(dict(enumerate(columns)), index=range(len(rows)))


def _decode(content: bytes, encoding: str | None) -> str:
    encoding = encoding or _detect_encoding(content)
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ValueError(f"{quoted(encoding)} is not an encoding. Try cp1252 or utf-8.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line} is not {encoding} text. Name the file's encoding with --encoding, "
            "or save it as UTF-8."
        ) from None
    return text.removeprefix("\ufeff").removesuffix("\x1a").replace("\0", "")


def _detect_encoding(content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    head = content[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 16:  # The zero halves of UTF-16's ASCII characters.
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", head)) > len(head) / 50:
        raise ValueError(f"The file holds binary data, not a table. {_SAVE_AGAIN}")
    as_utf8 = content.decode("utf-8", "replace")
    n_broken = as_utf8.count("\ufffd") - content.count("\ufffd".encode())
    n_foreign = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    # Mostly valid UTF-8 is damaged UTF-8: decoding it will name the line.
    if n_broken <= n_foreign / 4:
        return "utf-8"
    encoding = _guess_legacy_encoding(content)
    notify(f"The file is not UTF-8; reading it as {encoding}. If that is wrong, pass --encoding.")
    return encoding


def _guess_legacy_encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    lines = (line for line in content.splitlines() if not line.isascii())
    sample = b"\n".join(islice(lines, _ROWS_SAMPLED))
    # Detectors confuse the Latin code pages on a few accents, and Western is the commonest.
    western = sample.decode("cp1252", "replace")
    if not re.search("[^\x00-\x7f]{4}|[\ufffd¹³¾¼ðþ]|[a-z][¿£¥][a-z]", western):
        return "cp1252"
    # Korean Windows' code page accepts Japanese too, so its strict core stands in for it.
    match = from_bytes(sample, cp_isolation=[*_WINDOWS_ENCODINGS, "gb18030", "euc_kr"]).best()
    if match is None:
        raise ValueError("The file's encoding is unclear. Pass --encoding, or save it as UTF-8.")
    return "cp949" if match.encoding == "euc_kr" else match.encoding


def _read_text(text: str) -> pd.DataFrame:
    _check_limit(max(text.count("\n"), text.count("\r")), MAX_ROWS, "lines")
    _check_limit(max(map(text.count, _SEPARATORS)), MAX_CELLS, "cells")
    if re.match(r'\s*(\[?\s*\{\s*"|<\?xml|<html|<!doctype)', text, re.IGNORECASE):
        raise ValueError(f"The file holds JSON, XML or HTML. {_SAVE_AGAIN}")
    if text.startswith("```"):
        text = re.sub(r"\A```\w*|```\s*\Z", "", text)
    csv.field_size_limit(MAX_CELL_LENGTH)
    declared = re.match(r'"?sep=(.)"?(?=[\r\n])', text)
    if declared:
        text = text[declared.end() :]
    separator = declared[1] if declared else _detect_separator(text[:MAX_CELL_LENGTH])
    try:
        return _collect(_quoted_rows(text, separator))
    except csv.Error as error:
        return _collect(_rows_with_stray_quotes(text, separator, str(error)))


def _reader(text: str, separator: str, *, strict: bool) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _detect_separator(text: str) -> str:
    """Return the separator that gives the most rows the header's width; NUL for one column."""
    fits = []
    for separator in _SEPARATORS:
        rows = islice(_reader(text, separator, strict=False), _ROWS_SAMPLED)
        widths = [len(row) for row in rows if "".join(row).strip()] or [1]
        usual = Counter(widths).most_common(1)[0][0]
        width = next((width for width in widths if width >= max(usual, 2)), 0)
        share = widths.count(width) / len(widths)
        # Commas in the sentences of a lone column are irregular, and its header has none.
        if widths[0] > 1 or share > 0.5:
            fits.append((share, width, separator))
    return max(fits, key=lambda fit: fit[:2])[2] if fits else "\0"


def _quoted_rows(text: str, separator: str) -> Iterator[list[str]]:
    reader = _reader(text, separator, strict=True)
    line = 1
    try:
        for row in reader:
            yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"Line {line} cannot be read ({error}).") from None


def _rows_with_stray_quotes(text: str, separator: str, problem: str) -> list[list[str]]:
    """Read one row per line, as programs that never quote write them, if all lines agree."""
    rows: list[list[str]] = []
    for line in io.StringIO(text, newline=None):
        _check_limit(len(line), MAX_CELL_LENGTH, "characters in one cell")
        try:
            rows.append(next(_reader(line.rstrip("\n"), separator, strict=True), []))
        except csv.Error:
            rows.append(line.rstrip("\n").split(separator))
    if len({len(row) for row in rows if "".join(row).strip()}) > 1:
        raise ValueError(f"{problem} Close or double the quotation mark there.")
    notify("The file has stray quotation marks; reading each line as one row.")
    return rows


def _read_workbook(content: bytes, worksheet: str | None) -> pd.DataFrame:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        _check_limit(unpacked, MAX_BYTES, "bytes when unpacked")
        with warnings.catch_warnings():
            # These are about styles and extensions that openpyxl would lose on saving.
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheet = _choose_worksheet(book.worksheets, worksheet)
            return _collect(_rows_of(sheet)).fillna("")
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, ParseError) as error:
        raise ValueError(
            f"The file is not a sound xlsx workbook ({error}). {_SAVE_AGAIN}"
        ) from None


def _rows_of(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size.
    for row in sheet.iter_rows(values_only=True):
        cells = list(map(_as_text, row))
        while cells and not cells[-1]:  # Formatting alone can reach the sheet's last column.
            cells.pop()
        yield cells


def _choose_worksheet(sheets: list[Any], name: str | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if name is not None:
        for sheet in sheets:
            if sheet.title.casefold() == name.casefold():
                return sheet
        raise ValueError(f"There is no worksheet {quoted(name)}, only {listed(titles)}.")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    if len(visible) == 1:
        return visible[0]
    sizes = [
        sum(bool(cell) for row in islice(_rows_of(sheet), _ROWS_SAMPLED) for cell in row)
        for sheet in visible
    ]
    # The first sheet wins unless it is only a cover note.
    chosen = next(sheet for sheet, n in zip(visible, sizes, strict=True) if 3 * n >= max(sizes))
    notify(f"Reading worksheet {quoted(chosen.title)} of {listed(titles)}; see --worksheet.")
    return chosen


def _as_text(cell: object) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        cell = cell.date()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def _read_parquet(content: bytes) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content))
        _check_shape(file.metadata.num_rows, file.metadata.num_columns)
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        parts = [group.column(i) for group in groups for i in range(group.num_columns)]
        _check_limit(sum(part.num_values for part in parts), MAX_CELLS, "cells")
        unpacked = sum(part.total_uncompressed_size for part in parts)
        _check_limit(unpacked, MAX_BYTES, "bytes when unpacked")
        table = file.read()
        columns = [
            column
            for name, values in zip(table.column_names, table.columns, strict=True)
            if not name.startswith("__index_level_")
            for column in _parquet_columns(name, values)
        ]
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"The Parquet file is damaged ({error}). Export it again.") from None
    _check_shape(table.num_rows, len(columns))
    return pd.DataFrame(dict(enumerate(columns))).fillna("")


def _parquet_columns(name: str, values: Any) -> Iterator[pd.Series]:
    """Yield a column as text under its name; a column of embeddings becomes one per entry."""
    import pyarrow.compute as pc

    kind = values.type
    if hasattr(kind, "value_field") and pa.types.is_floating(kind.value_type):
        lengths = pc.list_value_length(values).drop_null().unique().to_pylist()
        if len(lengths) == 1:
            _check_limit(lengths[0], MAX_COLUMNS, "columns")
            for i in range(lengths[0]):
                yield from _parquet_columns(f"{name}_{i}", pc.list_element(values, i))
            return
    if pa.types.is_nested(kind) or "binary" in str(kind):
        values = pa.chunked_array([list(map(_as_text, values.to_pylist()))], pa.string())
    cells = pa.chunked_array([[name], *values.cast(pa.large_string()).chunks], pa.large_string())
    yield pd.Series(pd.arrays.ArrowStringArray(cells))
