import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from skqbc.cli import _files
from skqbc.cli._table import read_labels, read_table
from skqbc.cli._values import parse_columns

HEADER = "amount,city,opened,message,label\n"
ROWS = """\
1803.25,Zürich,2024-01-21,"très bon, merci",ham
-12.5,Paris,2024-11-02,café was cold,spam
,Paris,2024-06-30,don't call again,
7,Zürich,2023-12-01,please refund Müller,ham
"""
CLEAN = HEADER + ROWS
SEMICOLONS = CLEAN.replace(",", ";").replace("bon; ", "bon, ")
EXPECTED = pd.DataFrame(
    {
        "amount": [1803.25, -12.5, np.nan, 7],
        "city": ["zürich", "paris", "paris", "zürich"],
        "opened": pd.to_datetime(["2024-01-21", "2024-11-02", "2024-06-30", "2023-12-01"]),
        "message": ["très bon, merci", "café was cold", "don't call again", "please refund müller"],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def assert_clean(table):
    assert read_labels(table.pop("label")).to_dict() == {0: "ham", 1: "spam", 3: "ham"}
    pd.testing.assert_frame_equal(parse_columns(table), EXPECTED, check_dtype=False)


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def typed_frame():
    return pd.read_csv(io.StringIO(CLEAN), parse_dates=["opened"])


def typed_rows():
    frame = typed_frame().astype(object)
    return [list(frame), *frame.where(frame.notna(), None).to_numpy().tolist()]


SAVED_AS = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.replace("'", "’").encode("cp1252"),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1803", "1.803"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1803", "1\u202f803"),
    "currency": CLEAN.replace("1803.25", '"$1,803.25"').replace("-12.5", "($12.50)"),
    "error cell": CLEAN.replace("\n,", "\n#DIV/0!,"),
    "title": "Tickets, spring\n\n" + SEMICOLONS,
    "title from a spreadsheet": "Tickets,,,,\n,,,,\n" + CLEAN,
    "group names": "Values,Details,,,\n" + CLEAN,
    "units": HEADER + "EUR,,,,\n" + ROWS,
    "totals": CLEAN + "Total,3,,,\n",
    "empty rows": CLEAN.replace("spam\n", "spam\n,,,,\n  \n\n"),
    "repeated header": CLEAN.replace("spam\n", "spam\n" + HEADER),
    "separator after each line": CLEAN.replace("\n", ",\n"),
    "separator after each data row": HEADER + ROWS.replace("\n", ",\n"),
    "short row": CLEAN.replace("again,", "again"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "untidy labels": CLEAN.replace("Müller,ham", "Müller, ham.").replace("again,", "again,NA"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "day first": CLEAN.replace("2024-01-21", "21.01.2024")
    .replace("2024-11-02", "02.11.2024")
    .replace("2024-06-30", "30.06.2024")
    .replace("2023-12-01", "01.12.2023"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_files_give_the_clean_result(read, form):
    assert_clean(read(SAVED_AS[form]))


def test_workbook_with_a_cover_sheet_and_an_offset_table(read, capsys):
    rows = [[], [None, "Tickets"], *([None, *row] for row in typed_rows())]
    content = workbook(Notes=[["Read me"]], Data=rows)
    assert_clean(read(content))
    assert "worksheet 'Data'" in capsys.readouterr().err
    with pytest.raises(ValueError, match="no rows"):
        read(content, worksheet="notes")
    with pytest.raises(ValueError, match="only 'Notes', 'Data'"):
        read(content, worksheet="Other")


def test_parquet_without_its_stored_index(read):
    assert_clean(read(typed_frame().set_axis([9, 3, 5, 4]).to_parquet()))


def test_parquet_embeddings_become_columns(read):
    frame = pd.DataFrame(
        {"vector": [[0.5, 1.0], [2.0, 3.0]], "day": [datetime.date(2024, 1, 2)] * 2}
    )
    values = parse_columns(read(frame.to_parquet()))
    assert values[["vector_0", "vector_1"]].to_numpy().tolist() == [[0.5, 1], [2, 3]]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "Здравствуйте, посылка пришла слишком поздно и была повреждена"),
        ("cp1250", "Przesyłka dotarła za późno i była uszkodzona, proszę o zwrot pieniędzy"),
        ("cp932", "荷物が届くのが遅すぎましたので、返金をお願いします"),
    ],
)
def test_other_windows_encodings(read, capsys, encoding, text):
    content = f"text;label\n{text};a\n{text};b\n".encode(encoding)
    assert read(content)["text"][0] == text
    assert "--encoding" in capsys.readouterr().err
    assert read(content, encoding=encoding)["text"][0] == text


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text\nwell, yes\nno\nmaybe, maybe, not\n", ["well, yes", "no", "maybe, maybe, not"]),
        ('text\n"well, yes"\n"no, no"\nok\n', ["well, yes", "no, no", "ok"]),
        ('text\tlabel\n"Hi" he said\ta\n"open\tb\n', ['"Hi" he said', '"open']),
        ('text,label\n"two\nlines",a\nNA,b\n', ["two\nlines", "NA"]),
        (",text\n0,a\n1,b\n", ["a", "b"]),
        ("text,label,\na,x,see me\nb,y,\n", ["a", "b"]),
        ("Exported,2024-01-01\ntext,label\na,x\nb,y\n", ["a", "b"]),
        ("Title,\ntext,label\na,\nb,\n", ["a", "b"]),
        ("text,kind,n\na,label,1\nb,value,2\n", ["a", "b"]),
        ("text,kind\na,label\nb,value\n", ["a", "b"]),
        ("text,label\na,x\nb,y\ntotal,x\n", ["a", "b", "total"]),
    ],
)
def test_awkward_text_tables(read, content, texts):
    assert read(content)["text"].tolist() == texts


def test_repeated_and_missing_column_names(read):
    assert list(read(",x,X,x,label\n1,2,3,4,a\n")) == ["unnamed 1", "x", "X (2)", "x (3)", "label"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("1.5,0.2,a\n1.1,0.7,b\n", "Add a header"),
        ("5.1,3.5,1.4,a\n4.9,3.0,1.4,b\n", "Add a header"),
        (CLEAN.replace("was cold", "was, cold"), "Row 3 has more cells"),
        (CLEAN.replace("call again", "call, again"), "Row 4 has more cells"),
        (CLEAN.replace("café", '"café') + '1,"a, b",,"x\ny",\n', "Line 3 .* quotation mark"),
        ("label,x,Label\n1,2,3\n", "Several columns"),
        ('[{"a": 1}]', "JSON"),
        (b"\xd0\xcf\x11\xe0 and so on", r"\.xls"),
        (bytes(range(256)), "binary"),
        (b"PK\x03\x04 cut short", "not a sound xlsx"),
        (b"PAR1\x15 cut short", "damaged"),
        (CLEAN.encode() + b"1,\xff,,,\n", "Line 6 is not utf-8"),
    ],
)
def test_unreadable_files_name_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_size_limits_hold_for_every_format(read, monkeypatch, limit):
    monkeypatch.setattr(_files, limit, 3)
    for content in (CLEAN, workbook(Data=typed_rows()), typed_frame().to_parquet()):
        with pytest.raises(ValueError, match="more than 3 "):
            read(content)


def test_a_workbook_is_refused_by_its_unpacked_size(read, monkeypatch):
    monkeypatch.setattr(_files, "MAX_BYTES", 10_000)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_000)
    with pytest.raises(ValueError, match="unpacked"):
        read(content.getvalue())


def test_an_overlong_cell_is_refused(read):
    with pytest.raises(ValueError, match="characters in one cell"):
        read("text,label\n" + "a" * (_files.MAX_CELL_LENGTH + 1) + ",x\n")


@pytest.mark.parametrize(
    ("cells", "first", "notice"),
    [
        (["1,234", "2,500"], 1234, "reading '1,234' as 1234"),
        (["01/02/2024", "03/04/2024"], pd.Timestamp("2024-02-01"), "as 01 February 2024"),
        (["1", "2", "3", "4", "5", "about 6"], 1, "1 cell as empty: 'about 6'"),
        (["45312", "45400"], 45312, "serial dates"),
        (["1/2/24", "1/31/24"], pd.Timestamp("2024-01-02"), None),
        (["2024-01-02T10:00+01:00", "2024-07-02T10:00Z"], pd.Timestamp("2024-01-02 09:00"), None),
        (["1.234", "2.500"], 1.234, None),
        (["1.169", "250", ""], 1169, "reading '1.169' as 1169"),
        (["1.125", "2"], 1.125, None),
        (["0.5-", "2"], -0.5, None),
        (["12 kg", "3.5kg"], 12, None),
        (["12a", "12b"], "12a", None),
        (["A11", "A12"], "a11", None),
        (["1.2.3", "1.10.4"], "1.2.3", None),
    ],
)
def test_doubtful_values_are_never_guessed_silently(capsys, cells, first, notice):
    assert parse_columns(pd.DataFrame({"x": cells}, dtype=_files.TEXT))["x"][0] == first
    said = capsys.readouterr().err
    assert notice in said if notice else not said


def test_a_class_has_one_spelling():
    cells = pd.Series(
        ["Spam", "spam", "spam.", "ＳＰＡＭ", "spam", "1.0", "1", "none", "NA", "'=x"]
    )
    assert read_labels(cells).tolist() == [*["spam"] * 5, "1", "1", "none", "=x"]
    assert read_labels(cells, ["SPAM", "NA"])[[0, 8]].tolist() == ["SPAM", "NA"]


def test_measurements_are_not_classes():
    with pytest.raises(ValueError, match="does not hold classes"):
        read_labels(pd.Series(np.linspace(0, 1, 80).astype(str), name="price"))
