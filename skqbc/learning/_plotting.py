"""Plots of a simulation and of a campaign's progress. matplotlib is loaded on first use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from skqbc._utils.typing import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_BLUE, _GREY, _ORANGE = "#0072b2", "#777777", "#d55e00"


def plot_curves(
    ax: Axes | None,
    n_labels: Ints,
    curves: Mapping[str, tuple[Floats, Floats, Floats]],
    target: float,
    needed: Sequence[float],
) -> Axes:
    """Draw two mean errors with their intervals, and the labels each needs to reach ``target``."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    styles = zip(curves.items(), needed, (_BLUE, _GREY), strict=True)
    for (name, (mean, low, high)), count, colour in styles:
        legend = f"{name}: {target:.1%} error at {count:.0f} labels"
        ax.plot(n_labels, mean, ".-", color=colour, label=legend)
        ax.fill_between(n_labels, low, high, color=colour, alpha=0.2, linewidth=0)
    ax.plot(needed, [target, target], "|:", color=_ORANGE, markersize=12)
    # The first few errors dwarf the rest, where the difference matters.
    later = max(mean[len(mean) // 5 :].max() for mean, _, _ in curves.values())
    return _finish(ax, "Test error", top=min(ax.get_ylim()[1], 1.5 * later))


def plot_progress(ax: Axes, history: pd.DataFrame, estimate: Sequence[float], basis: str) -> Axes:
    """Draw `Campaign.history`, and the current error estimate with its low and high ends."""
    n_labels, (middle, low, high) = history["n_labels"], estimate
    ax.plot(n_labels, history["estimate"], ".-", color=_BLUE, label="Error that the model expects")
    ax.plot(n_labels, history["changed"], ".--", color=_GREY, label="Predictions just changed")
    reach = np.maximum([[middle - low], [high - middle]], 0)
    legend = f"Error now, from the {basis}"
    ax.errorbar(n_labels.max(), middle, reach, fmt="o", color=_ORANGE, capsize=4, label=legend)
    return _finish(ax, "Share of rows", top=ax.get_ylim()[1])


def _finish(ax: Axes, quantity: str, top: float) -> Axes:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax.set(xlabel="Labels", ylabel=quantity, xlim=(0, None), ylim=(0, max(top, 0.01)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    ax.legend(frameon=False)
    return ax
