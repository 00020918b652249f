"""From columns of text cells to numbers, dates and tidy text."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from skqbc.cli._terminal import counted, listed, notify, quoted

# "none" and "-" are left out: they are common names of classes.
_NO_LABEL = {"na", "n/a", "#n/a", "nan", "null", "<na>", "?"}
_NO_VALUE = _NO_LABEL | {
    *("", "-", "--", ".", "none", "nat", "inf", "-inf", "+inf", "infinity", "-infinity"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---", "\u200b\ufeff\u00ad")
_NUMBER_WITH_UNIT = re.compile(
    r"(?P<sign>[-+(]?)(?:[$€£¥₹] ?)?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    r" ?(?P<unit>[$€£¥₹%]|°?[^\W\d_]{1,5}(?:/[^\W\d_]{1,3})?)?(?P<end>[-)]?)"
)
_DIGITS = {
    ".": re.compile(r"([0-9]*|[1-9][0-9]{0,2}([,' ][0-9]{2,3})*[,' ][0-9]{3})(\.[0-9]*)?"),
    ",": re.compile(r"([0-9]*|[1-9][0-9]{0,2}([.' ][0-9]{3})+)(,[0-9]+)?"),
}
_DATE_LIKE = re.compile(
    r"\d[-/.]\d+[-/.]\d|\d[- ][A-Za-z]{3,9},?[- ]\d|[A-Za-z]{3} \d+, \d{4}|^\d\d?:\d\d"
)
_SHORT_YEAR_FORMATS = ("%d/%m/%y", "%d.%m.%y", "%d-%m-%y", "%m/%d/%y", "%m-%d-%y", "%d-%b-%y")
# pandas guesses neither two-digit years nor times without a date.
_OTHER_FORMATS = [day + time for day in _SHORT_YEAR_FORMATS for time in ("", " %H:%M")]
_OTHER_FORMATS += ["%H:%M", "%H:%M:%S"]
_SERIAL_DAYS = (36_526, 51_136)  # The years 2000 to 2039.
_CELLS_SAMPLED = 200


def tidy(cell: str) -> str:
    """Remove the differences that a reader does not see: spacing, accent forms, curly quotes."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_PLAIN_PUNCTUATION)
    return " ".join(cell.split())


def key_of(cell: str) -> str:
    """Return the form in which two spellings of a name are equal."""
    return tidy(cell).casefold()


def is_blank(cell: str) -> bool:
    """Tell whether a cell of a numeric column says that there is no value."""
    return key_of(cell) in _NO_VALUE


def parse_number(cell: str, decimal: str = ".") -> float:
    """Return the number in a cell, ignoring its unit and thousands marks, or NaN."""
    parts = _NUMBER_WITH_UNIT.fullmatch(tidy(cell)) if len(cell) < 64 else None
    if parts is None or not _DIGITS[decimal].fullmatch(parts["digits"]):
        return np.nan
    digits = re.sub(f"[^0-9{decimal}]", "", parts["digits"]).replace(",", ".")
    negative = parts["sign"] in ("-", "(") or "-" in (parts["inner_sign"], parts["end"])
    number = float(digits + (parts["exponent"] or "")) * (-1 if negative else 1)
    return number if np.isfinite(number) else np.nan


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number with either decimal mark."""
    return any(not np.isnan(parse_number(cell, decimal)) for decimal in _DIGITS)


def parse_columns(cells: pd.DataFrame) -> pd.DataFrame:
    """Give each column its type: float, datetime, or tidy lower-case text with "" for empty."""
    sample = cells.head(_CELLS_SAMPLED // 4).iloc[:, :_CELLS_SAMPLED].to_numpy().ravel()
    decimal = _decimal_mark(sample)
    columns = {
        name: _parse_column(column, decimal or ("," if _has_thousands_points(column) else "."))
        for name, column in cells.items()
    }
    for name, values in columns.items():
        if (
            values.dtype.kind == "f"
            and _SERIAL_DAYS[0] <= values.min() < values.max() < _SERIAL_DAYS[1]
        ):
            notify(
                f"Column {quoted(name)} is read as numbers. If they are a spreadsheet's serial "
                "dates, format them as dates."
            )
    return pd.DataFrame(columns, index=cells.index)


def _decimal_mark(cells: Collection[str]) -> str | None:
    """Return the decimal mark under which more cells are numbers, if either is."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    point, comma = (sum(np.isfinite(parse_number(c, mark)) for c in marked) for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _has_thousands_points(cells: pd.Series) -> bool:
    """Tell whether a column is like 1.169 and 250, which would be odd as fractions."""
    return bool(
        cells.str.fullmatch(r"(-?[1-9][0-9]{0,2}(\.[0-9]{3})*|0)?").all()
        and cells.str.fullmatch("-?[0-9]{3}").any()
    )


def _parse_column(cells: pd.Series, table_decimal: str) -> pd.Series:
    # Exchanging the marks leaves any point of a decimal-comma table to the slow road.
    plain = cells if table_decimal == "." else cells.str.replace(".", ";").str.replace(",", ".")
    try:
        numbers = plain.mask(plain == "").astype("float64[pyarrow]").astype(float)
        return numbers.where(np.isfinite(numbers))
    except ValueError:
        pass  # Not plain numbers: take the slow road, one distinct value at a time.
    codes, distinct = pd.factorize(cells)
    texts = pd.Series([tidy(cell) for cell in distinct.tolist()], dtype=object, name=cells.name)
    keys = texts.map(str.casefold)
    filled = ~keys.isin(_NO_VALUE)
    counts = np.bincount(codes)[filled]
    for kind, parse in (("numbers", _numbers), ("dates", _dates)):
        parsed = parse(texts[filled], table_decimal)
        if parsed is None:
            continue
        n_unread = int(counts[parsed.isna()].sum())
        if n_unread <= max(0.1 * counts.sum(), counts.sum() > 5):
            if n_unread:
                notify(
                    f"Column {quoted(cells.name)} holds {kind}; treating "
                    f"{counted(n_unread, 'cell')} as empty: {listed(texts[filled][parsed.isna()])}."
                )
            return parsed.reindex(codes).set_axis(cells.index)
    return keys.take(codes).set_axis(cells.index)


def _often(test: Callable[[str], object], texts: pd.Series) -> bool:
    sample = texts.head(_CELLS_SAMPLED)
    return 2 * sum(bool(test(text)) for text in sample) >= len(sample)


def _numbers(texts: pd.Series, table_decimal: str) -> pd.Series | None:
    if not _often(is_number, texts):
        return None
    matches = map(_NUMBER_WITH_UNIT.fullmatch, texts[texts.map(len) < 64])
    units = {match["unit"].casefold() for match in matches if match and match["unit"]}
    if len(units) > 1:  # 2 kg and 300 g, or seats 12a and 12b.
        return None
    decimal = _decimal_mark(texts)
    if decimal is None:
        decimal = table_decimal
        unclear = next((text for text in texts if re.search(r"\d[.,]\d{3}\b", text)), None)
        if unclear is not None and ("," in unclear or decimal == ",") and is_number(unclear):
            notify(
                f"In column {quoted(texts.name)}, reading {quoted(unclear)} as "
                f"{parse_number(unclear, decimal):g}. If that is wrong, save the column without "
                "thousands marks and with a decimal point."
            )
    return texts.map(lambda text: parse_number(text, decimal)).astype(float)


def _dates(texts: pd.Series, _: str) -> pd.Series | None:
    if not _often(lambda text: len(text) < 48 and _DATE_LIKE.search(text), texts):
        return None
    readings = [_read_dates(texts, form) for form in _date_formats(texts)]
    best = max(readings, key=pd.Series.count)
    for other in readings:
        differ = (other != best) & best.notna()
        if other.count() == best.count() and differ.any():
            notify(
                f"In column {quoted(texts.name)}, reading {quoted(texts[differ].iloc[0])} as "
                f"{best[differ].iloc[0]:%d %B %Y}. If that is wrong, write dates like 2024-01-31."
            )
            break
    return best.dt.tz_localize(None).dt.as_unit("us")


def _date_formats(texts: pd.Series) -> list[str]:
    """Return the formats that read the most of a sample, those with the day first in front."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Parsing dates in", UserWarning)  # Both orders are tried.
        guesses = [
            guess_datetime_format(text, dayfirst=day_first)
            for day_first in (True, False)
            for text in texts.head(5)
        ]
    forms = ["ISO8601", *(form for form in guesses if form and not re.match("%Y.%d", form))]
    sample = texts.head(_CELLS_SAMPLED)
    n_read = {form: _read_dates(sample, form).count() for form in [*forms, *_OTHER_FORMATS]}
    return [form for form in n_read if n_read[form] == max(n_read.values())]


def _read_dates(texts: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True)


def label_key(cell: str) -> str:
    """Return the form in which two spellings of a label are equal."""
    return _label_spelling(cell).casefold()


def _label_spelling(cell: str) -> str:
    label = re.sub(r"^'(?=[-+=@])", "", tidy(cell))  # Our sheets guard formulas with this mark.
    return re.sub(r"(?<=\w)\.$|(?<=\d)[.,]0{1,2}$", "", label)


def parse_labels(cells: pd.Series, known: Collection[str] = ()) -> pd.Series:
    """Return the filled cells, each class in its ``known`` or else its commonest spelling."""
    counts = Counter(cells[cells != ""].tolist())
    spellings = {label_key(label): label for label in known}
    unlabelled = [cell for cell in counts if label_key(cell) in _NO_LABEL - set(spellings)]
    if unlabelled:
        notify(f"Treating {listed(unlabelled)} as no label. Name it in --classes if it is a class.")
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        if label_key(cell) and cell not in unlabelled:
            spellings.setdefault(label_key(cell), _label_spelling(cell))
    labels = {cell: spellings[label_key(cell)] for cell in counts if label_key(cell) in spellings}
    return cells.astype(object).map(labels).dropna().astype(object)
