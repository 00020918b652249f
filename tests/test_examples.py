"""The gallery and the manual's opening example run, and show what they say they show."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(name):
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def figures(pattern, output):
    return [float(figure) for figure in re.findall(pattern, output)]


def test_version_space(run):
    spans = figures(r"span ([\d.]+)", run("version_space"))
    assert spans[-1] < spans[0] / 20
    assert Path("version_space.png").stat().st_size > 10_000


@pytest.mark.parametrize("name", ["pipeline", "modal_learner"])
def test_accuracy_gets_high(run, name):
    assert figures(r"accuracy ([\d.]+)", run(name))[-1] > 0.93


@pytest.mark.parametrize("name", ["stream", "dask_pool"])
def test_error_falls(run, name):
    errors = figures(r"error ([\d.]+)%", run(name))
    assert errors[-1] < errors[0] / 3


def test_text(run):
    output = run("text")
    assert len({line.split()[0] for line in output.splitlines()[:5]}) >= 3
    assert "random" in output.lower()


def test_screening(run):
    random, default, greedy = figures(r"(\d+) hits in", run("screening"))
    assert min(default, greedy) > 3 * random


def test_sampler_properties(run):
    assert "is caught" in run("sampler_properties")


def test_readme(capsys):
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    exec(code[1], {})
    assert float(capsys.readouterr().out) > 0.9
