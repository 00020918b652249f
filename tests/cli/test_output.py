import csv

import openpyxl
import pandas as pd
import pytest

from skqbc.cli._output import TABLE_SUFFIXES, check_destination, replacing, write_table
from skqbc.cli._table import read_table
from skqbc.cli._terminal import one_line

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "＝1+1"]


def test_csv_cells_never_start_a_formula(capsys):
    write_table(pd.DataFrame({"=name": [*FORMULAS, "-1.5", "-1,5", "-1e-3", "-", "a=b"]}))
    cells = [row[0] for row in csv.reader(capsys.readouterr().out.splitlines())]
    assert cells[:8] == ["'" + cell for cell in ["=name", *FORMULAS]]
    assert cells[8:] == ["-1.5", "-1,5", "-1e-3", "-", "a=b"]


def test_xlsx_cells_keep_their_text_and_are_never_formulas(tmp_path):
    texts = [*FORMULAS, "#N/A", "007", "1234567890123456789"]
    write_table(pd.DataFrame({"=name": [*texts, "-1.5", "a\x1bb"]}), tmp_path / "out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active]
    assert [cell.value for cell in cells] == ["=name", *texts, -1.5, "a\ufffdb"]
    assert {cell.data_type for cell in cells} == {"s", "n"}


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_what_is_written_reads_back(tmp_path, suffix):
    table = pd.DataFrame({"n": ["1", "2.5"], "label": ["", "é"], "text": ['a, "b"\nc', "d\te"]})
    write_table(table, tmp_path / f"out{suffix}")
    assert read_table(tmp_path / f"out{suffix}").to_dict("list") == table.to_dict("list")


def test_a_cell_too_long_for_xlsx_is_not_cut_silently(tmp_path):
    with pytest.raises(ValueError, match=r"Write a \.csv"):
        write_table(pd.DataFrame({"text": ["a" * 40_000]}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_control_codes_reach_no_terminal(capsys):
    nasty = "a\x1b[2Jb\x9b1m\x07\rc"
    write_table(pd.DataFrame({"text": [nasty]}))
    assert capsys.readouterr().out.replace("\n", "").isprintable()
    assert one_line(nasty + "\u202e\nd") == "a\ufffd[2Jb\ufffd1m\ufffd c d"


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def write_half():
        with replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_input_is_never_a_destination(tmp_path):
    source, link = tmp_path / "data.csv", tmp_path / "link.csv"
    source.touch()
    link.symlink_to(source)
    with pytest.raises(ValueError, match="never changed"):
        check_destination(link, TABLE_SUFFIXES, source)
    with pytest.raises(ValueError, match="folder"):
        check_destination(tmp_path / "absent" / "out.csv", TABLE_SUFFIXES)
    with pytest.raises(ValueError, match="must end in"):
        check_destination(tmp_path / "out.doc", TABLE_SUFFIXES)
