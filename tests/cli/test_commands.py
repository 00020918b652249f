import io
import os
import select
import shlex
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import pytest

from skqbc.cli import _labelling, main
from skqbc.cli._app import Estimator, Strategy

rng = np.random.default_rng(0)
SIZE = rng.normal(size=60).round(3)
TRUTH = np.where(SIZE > 0, "big", "small")
TABLE = pd.DataFrame(
    {
        "id": np.arange(100, 160),
        "size": SIZE,
        "shade": rng.choice(["=red", "[bold]blue\x1b[2J"], 60),
        "label": np.where(np.arange(60) < 12, TRUTH, ""),
    }
)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), keep_default_na=False)

    def positions(self):
        return self.table()["position"].tolist()

    def refused(self, cause):
        last = self.err.splitlines()[-1]
        return self.status == 1 and not self.out and last.startswith("Error: ") and cause in last


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(TABLE)

    def run(command, keys=None):
        if keys is not None:
            monkeypatch.setattr(_labelling, "require_terminal", lambda: None)
            monkeypatch.setattr(_labelling, "keyboard", lambda: nullcontext(iter(keys)))
        before = Path("data.csv").read_bytes()
        with pytest.raises(SystemExit) as ending:
            main(command.split())
        assert Path("data.csv").read_bytes() == before
        return Result(ending.value.code, *capsys.readouterr())

    return run


def save(table, name="data.csv", **options):
    table.to_csv(name, index=False, **options)


def read_only(monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # Root ignores real modes.


def saved_labels(run):
    return run("export data.csv").table().set_index("position")["label"].to_dict()


def answers(run):
    return {row: label for row, label in saved_labels(run).items() if row >= 12}


def test_suggest_is_repeatable_and_leaves_nothing_behind(run):
    first = run("suggest data.csv -n 5 --seed 3")
    assert first == run("suggest data.csv -n 5 --seed 3")
    assert os.listdir() == ["data.csv"]
    assert "look like ids: 'id'" in first.err
    table = first.table()
    assert list(table) == ["position", "label", "id", "size", "shade"]
    assert len(set(table["position"]) - set(range(12))) == 5
    assert table["size"].tolist() == SIZE[table["position"]].tolist()
    save(TABLE.assign(label=[*TABLE["shade"][:12].str[1:3], *[""] * 48]))
    assert run("suggest data.csv -n 5 --seed 3").positions() != first.positions()


def test_suggestions_do_not_depend_on_how_the_table_was_saved(run):
    expected = run("suggest data.csv").positions()
    untidy = TABLE.iloc[:, ::-1].rename(columns=str.upper).assign(REMARK="checked")
    save(untidy, sep=";", decimal=",", encoding="utf-16")
    assert run("suggest data.csv").positions() == expected


def test_a_label_column_may_be_absent_but_not_misspelt(run):
    assert run("suggest data.csv --label lable").refused("'label' holds")
    save(TABLE.drop(columns="label"))
    assert list(run("suggest data.csv --label kind").table())[:2] == ["position", "kind"]
    assert run("predict data.csv").refused("no model")
    assert "0 of 60 rows" in run("report data.csv").out


def test_a_sheet_is_filled_in_part_and_imported(run):
    assert run("suggest data.csv -n 4 -o sheet.xlsx").status == 0
    assert run("suggest data.csv -o sheet.xlsx").refused("may hold answers")
    assert run("import data.csv sheet.xlsx").refused("No label")
    book = openpyxl.load_workbook("sheet.xlsx")
    out = [cell.value for cell in book.active["A"][1:]]
    book.active["B2"], book.active["B4"] = " BIG", "Small."
    book.save("sheet.xlsx")
    assert "Saved 2 new labels" in run("import data.csv sheet.xlsx").err
    assert "Saved 0 new labels" in run("import data.csv sheet.xlsx").err
    assert answers(run) == {out[0]: "big", out[2]: "small"}
    assert set(run("suggest data.csv -n 60").positions()) == set(range(12, 60)) - set(out)
    assert {out[1], out[3]} <= set(run("suggest data.csv -n 60 --release").positions())


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("position,label\n20,big\n60,big\n", "'60' is not a position"),
        ("position,label\n20,big\n,big\n", "is not a position"),
        ("position,label\n20,big\n20,small\n", "different labels"),
        ("position,label\n20,big\n21,smal\n", "'smal' at position 21"),
        ("row,label\n20,big\n", "no column 'position'"),
        ("position,label,size\n20,big,99\n", "does not match"),
        ("position,label,shade\n20,big,green\n", "does not match"),
        ("position,label,confidence,source\n20,big,0.9,predicted\n", "holds predictions"),
    ],
)
def test_a_bad_sheet_saves_nothing(run, sheet, cause):
    run("suggest data.csv -o first.csv")
    Path("sheet.csv").write_text(sheet)
    assert run("import data.csv sheet.csv --classes big,small").refused(cause)
    assert not answers(run)


def test_columns_named_like_ours_survive_a_round_trip(run):
    save(TABLE.rename(columns={"label": "position", "shade": "source"}))
    sheet = run("suggest data.csv --label position -n 1").table().assign(**{"position (2)": "big"})
    save(sheet, "sheet.csv")
    assert run("import data.csv sheet.csv --label position").status == 0
    table = run("predict data.csv").table()
    assert list(table)[:4] == ["position", "position (2)", "confidence", "source"]
    assert table["source"][sheet["position"][0]] == "given"
    assert "source (2)" in table


def test_labels_typed_into_the_table_and_new_rows_are_picked_up(run):
    run("label data.csv --row 0", keys="nodd\r")
    edited = pd.concat([TABLE, TABLE.tail(1)], ignore_index=True).assign(note=np.arange(61) % 2)
    edited.loc[[1, 2, 60], "label"] = ["other", "", "big"]
    save(edited)
    run("label data.csv", keys="q")
    labels = saved_labels(run)
    assert [labels.get(row) for row in (0, 1, 2, 60)] == ["odd", "other", None, "big"]


def test_a_changed_table_is_refused_and_its_labels_can_be_rescued(run):
    run("label data.csv --row 30", keys="2")
    assert run("suggest data.csv --label shade").refused("--campaign")
    save(TABLE.drop(columns="size"))
    assert run("suggest data.csv").refused("lacks 'size'")
    save(TABLE.assign(size=SIZE + 1))
    assert run("suggest data.csv").refused("edited, sorted or removed")
    Path("old.csv").write_text(run("export data.csv").out)
    run("import data.csv old.csv --campaign new.skqbc")
    assert run("predict data.csv --campaign new.skqbc").table()["source"][30] == "given"


def test_label_saves_skips_undoes_and_resumes(run):
    first = run("suggest data.csv -n 1").positions()[0]
    result = run("label data.csv", keys="u1u?2s1q1")
    assert result.status == 0
    assert not result.out
    assert "Nothing to undo" in result.err
    assert list(answers(run).values()) == ["small", "big"]
    assert answers(run)[first] == "small"
    assert "1 skipped" in result.err.splitlines()[-1]
    assert "pending" not in result.err
    following = run("suggest data.csv -n 1").positions()[0]
    run("label data.csv -n 1", keys="nhugx\x7fe\r1")
    assert list(answers(run).items())[2:] == [(following, "huge")]


def test_undo_of_a_confirmed_label_leaves_an_imported_sheet_alone(run):
    Path("sheet.csv").write_text("position,label\n20,big\n21,big\n")
    run("import data.csv sheet.csv")
    assert "now big" in run("label data.csv --row 20 --row 21", keys="1usu2uuq").err
    assert answers(run) == {20: "big", 21: "big"}


def test_label_runs_an_audit_and_stops_when_no_row_is_left(run):
    assert "3 of them for the audit" in run("label data.csv --audit -n 3", keys="1u121").err
    save(TABLE.assign(label=[*TRUTH[:58], "", ""]))
    assert "No row is left" in run("label data.csv --campaign other.skqbc", keys="111").err


def test_label_shows_cells_as_plain_text(run):
    row = TABLE["shade"].str.contains("blue").idxmax()
    shown = run(f"label data.csv --row {row}", keys="").err
    assert "[bold]blue\ufffd[2J" in shown
    assert "\x1b" not in shown


def test_ctrl_c_keeps_the_answers_and_only_the_sheets_pending_rows(run):
    def keys():
        yield "1"
        raise KeyboardInterrupt

    run("suggest data.csv -n 3 -o sheet.csv")
    result = run("label data.csv", keys=keys())
    assert result.status == 130
    assert len(answers(run)) == 1
    assert "3 pending" in result.err.splitlines()[-1]


def test_each_class_keeps_a_key_of_its_own():
    assert _labelling.assign_keys(["0", "spam", "1", "s"]) == {
        "0": "0",
        "1": "1",
        "2": "spam",
        "3": "s",
    }


def test_predict_covers_every_row(run):
    table = run("predict data.csv").table()
    assert table["position"].tolist() == list(range(60))
    assert table["source"].tolist() == ["given"] * 12 + ["predicted"] * 48
    assert np.mean(table["label"] == TRUTH) > 0.8
    assert table["confidence"].between(0.5, 1).all()
    assert "'=red" in set(table["shade"])
    assert run("predict data.csv -o data.csv").refused("never changed")


def test_report_names_a_wrong_label_and_uses_an_audit(run):
    wrong = int(SIZE[:30].argmax())
    table = TABLE.assign(label=np.where(np.arange(60) < 30, TRUTH, ""))
    table.loc[wrong, "label"] = "small"
    save(table)
    report = run("report data.csv --budget 30").out
    assert "Stop:     Yes" in report
    assert report.split("  position ")[1].startswith(f"{wrong}: 'small'")
    assert "--audit" in report
    assert Path("skqbc-report.png").read_bytes().startswith(b"\x89PNG")

    audited = run("suggest data.csv --audit -n 8").positions()
    table.loc[audited, "label"] = TRUTH[audited]
    save(table)
    report = run("report data.csv --budget 99 --plot report.svg").out
    assert "8 of them for the audit" in report
    assert "--audit" not in report
    assert "Not yet" in report
    assert run("predict data.csv --train-on-audit").out != run("predict data.csv").out


def test_a_read_only_folder_allows_everything_but_saving(run, monkeypatch):
    read_only(monkeypatch)
    assert len(run("suggest data.csv").positions()) == 10
    assert "no plot" in run("report data.csv").err
    assert run("label data.csv", keys="1").refused("--campaign")
    assert os.listdir() == ["data.csv"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("suggest absent.csv", "absent.csv: No such file"),
        ("suggest data.csv --ignore weight", "no column 'weight'"),
        ("suggest data.csv --ignore size --ignore shade", "No column is left"),
        ("suggest data.csv --classes big", "two or more"),
        ("suggest data.csv --encoding klingon", "not an encoding"),
        ("suggest data.csv --campaign data.csv", "data.csv"),
        ("label data.csv", "needs a terminal"),
        ("export data.csv", "data.csv.skqbc: No such file"),
        ("simulate data.csv --label kind", "no column 'kind'"),
        ("simulate data.csv -n 50", "8 or fewer"),
        ("simulate --label kind", "need a FILE"),
        ("simulate --plot curve.doc", "must end in"),
    ],
)
def test_mistakes_get_one_message(run, command, cause):
    assert run(command).refused(cause)


QUICK = "-n 16 --batch-size 8 --n-repeats 2 --n-jobs 1"


def test_simulate_without_a_file(run):
    result = run(f"simulate {QUICK}")
    assert result.table()["n_labels"].tolist() == [8, 16]
    assert "Labels saved" in result.err
    assert Path("skqbc-simulation.png").exists()


@pytest.mark.parametrize(
    "choice",
    [f"--estimator {name}" for name in Estimator] + [f"--strategy {name}" for name in Strategy],
)
def test_simulate_with_each_estimator_and_strategy(run, monkeypatch, choice):
    read_only(monkeypatch)  # Saves drawing ten plots.
    save(TABLE.assign(label=TRUTH))
    assert run(f"simulate data.csv {QUICK} {choice}").table()["error"].iloc[-1] < 0.3


COMMAND = [sys.executable, "-m", "skqbc.cli"]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_label_in_a_real_terminal(run):
    import termios

    screen, terminal = os.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen([*COMMAND, "label", "data.csv"], **streams) as process:
        try:
            for typed in (b"\x1b[1;2A2", b"1", b""):  # Shift-Up has digits in it.
                shown = b""
                while b"quit" not in shown:
                    assert select.select([screen], [], [], 120)[0], shown
                    shown += os.read(screen, 4096)
                os.write(screen, typed)
        finally:
            process.terminate()
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    os.close(screen)
    os.close(terminal)
    assert list(answers(run).values()) == ["small", "big"]
    assert len(run("suggest data.csv -n 60").positions()) == 46


def test_a_closed_pipe_ends_quietly(run):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "predict", "data.csv"], **pipes) as process:
        process.stdout.close()
        assert b"pipe" not in process.stderr.read().lower()
    assert process.returncode == 1


def test_the_command_that_suggest_prints_keeps_a_file_name_whole(run):
    name = "-a;b'$c.csv"
    hint = run(f"suggest data.csv --output={name}").err.rpartition("then run: ")[2]
    assert shlex.split(hint) == ["skqbc", "import", "data.csv", f"./{name}"]
    assert hint.split()[-1].startswith("'")


def test_predictions_replace_earlier_predictions_but_never_a_sheet(run):
    run("suggest data.csv -o sheet.csv")
    sheet = Path("sheet.csv").read_bytes()
    assert run("predict data.csv -o sheet.csv").refused("may hold answers")
    assert Path("sheet.csv").read_bytes() == sheet
    Path("out.csv").touch()
    assert [run("predict data.csv -o out.csv").status for _ in range(2)] == [0, 0]


def test_only_a_sheet_that_is_accepted_starts_a_campaign(run):
    Path("sheet.csv").write_text("position,shape,label\n20,round,big\n21,flat,small\n")
    assert run("import sheet.csv data.csv").refused("the table first")
    assert not list(Path().glob("*.skqbc"))
    assert run("import data.csv sheet.csv").status == 0
    assert run("export data.csv").positions() == [*range(12), 20, 21]
