import subprocess
import sys
from pathlib import Path

from matplotlib.image import imread

ROOT = Path(__file__).parents[2]


def run_quickly(script, *arguments):
    command = [sys.executable, ROOT / "examples" / "papers" / script, "--quick", *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_one_command_draws_every_figure_of_the_theory_page(tmp_path):
    run_quickly("figures.py", "--output", tmp_path)
    page = (ROOT / "docs" / "theory.md").read_text(encoding="utf-8")
    figures = list(tmp_path.glob("*.png"))
    assert len(figures) == page.count("](figures/") == 9
    for figure in figures:
        assert f"](figures/{figure.name})" in page
        assert (ROOT / "docs" / "figures" / figure.name).exists()
        pixels = imread(figure)[:, :, :3]
        assert (pixels.max(axis=2) - pixels.min(axis=2) > 0.2).sum() > 200, "no coloured curve"


def test_the_table_of_checks_is_printed():
    report = run_quickly("checks.py", "--only", "high_low", "committee", "amp", "alamp")
    assert "theory  0.5700" in report
    assert "nan" not in report
