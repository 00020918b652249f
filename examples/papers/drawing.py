"""What the figures share: their sizes, their look, and means with error bars."""

import io
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#666666"


@dataclass(frozen=True)
class Effort:
    quick: bool
    n_jobs: int | None

    def pick(self, full, quick):
        return quick if self.quick else full

    def runs(self, n_features, n_runs):
        """Return the keywords of an experiment that has this size in full."""
        size = {"n_features": self.pick(n_features, 4), "n_runs": self.pick(n_runs, 2)}
        # Starting processes takes longer than a quick run.
        return {**size, "n_jobs": self.n_jobs or self.pick(-1, 1), "random_state": 0}


def panels(title, rows=1, columns=2, **options):
    figure = Figure(figsize=(3.2 + 3.2 * columns, 0.7 + 3.1 * rows), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, **options)


def size(runs):
    return f"N = {runs['n_features']}, {runs['n_runs']} runs"


def mean_and_error(values):
    """Return the mean over runs, and its standard error."""
    return np.mean(values, axis=0), np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


def points(ax, x, values, colour, label=None, marker="o"):
    mean, error = mean_and_error(values)
    ax.errorbar(x, mean, error, fmt=marker, color=colour, ms=3.5, lw=1, capsize=2, label=label)


def save(figure, path):
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        if ax.get_legend_handles_labels()[1]:
            ax.legend(frameon=False, fontsize=8.5)
    image = io.BytesIO()
    figure.savefig(image, dpi=100)
    # A palette makes the file a third of the size.
    Image.open(image).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path)
