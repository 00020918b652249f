"""Cui, Saglietti and Zdeborová, "Large deviations for the perceptron model and consequences for
active learning" (arXiv:1912.03927)."""

from functools import cache

import numpy as np
from drawing import BLUE, GREEN, GREY, ORANGE, PURPLE, panels, points, size
from matplotlib import colormaps
from sklearn.linear_model import LogisticRegression

from skqbc import AMPClassifier, PerceptronCommitteeClassifier, theory
from skqbc.strategies import (
    ALAMP,
    CommitteeDisagreement,
    LabelInformedALAMP,
    Margin,
    RandomSampling,
)

BUDGETS = np.round(0.3 * np.arange(1, 10), 1)
BUDGET, VOLUME = "labels per weight, n", "log volume per weight"


def complexity(effort):
    runs = effort.runs(200, 16)
    title = f"Subsets of a pool with α = 3 (points: random subsets, {size(runs)})"
    figure, (by_volume, by_overlap) = panels(title, sharey=True)
    budgets = effort.pick(BUDGETS, BUDGETS[[2]])
    random = theory.simulate_learning_curve(budgets, estimator=amp(), **runs)
    # A student's overlap with the teacher is the cosine of its angle to it.
    measured = (random.log_volume, np.cos(np.pi * random.gibbs_error))
    for column, n in enumerate(budgets):
        curve, colour = theory.complexity_curve(3, n), colormaps["viridis"](n / 3)
        top = theory.large_deviation(3, n, 0).complexity
        predicted = (curve.log_volume, curve.teacher_overlap)
        for ax, x, found in zip(figure.axes, predicted, measured, strict=True):
            ax.plot(x, curve.complexity, ":", color=colour)
            stable = np.where(curve.stable, curve.complexity, np.nan)
            ax.plot(x, stable, color=colour, label=f"n = {n}" if ax is by_overlap else None)
            error = found[:, column].std(ddof=1) / np.sqrt(len(found))
            ax.errorbar(found[:, column].mean(), top, xerr=error, fmt="o", ms=3.5, color=colour)
    by_volume.plot([], [], ":", color=GREY, label="replica symmetry unstable")
    by_volume.set(xlabel=VOLUME, ylabel="complexity, Σ", ylim=(0, 2.4))
    by_overlap.set(xlabel="overlap with the teacher, m", xlim=(0, 1.15))
    return figure


def smallest_volume(effort):
    runs = effort.runs(50, 8)
    figure, axes = panels(f"The most that n labels can tell ({size(runs)})")
    for ax, alpha in zip(axes, (3, 10), strict=True):
        draw_theory(ax, None, alpha, effort)
        for strategy, colour, label in [
            (RandomSampling, GREY, "random rows"),
            (ALAMP, BLUE, "AL-AMP"),
        ]:
            found = with_amp(alpha, strategy, **runs)
            points(ax, found.n, found.log_volume, colour, label)
        ax.set(title=f"α = {alpha}")
    for artist in axes[1].get_legend_handles_labels()[0]:  # one legend serves both panels
        artist.set_label("_")
    return figure


def strategies(effort):
    runs = effort.runs(50, 8)
    figure, (volume, error) = panels(f"Strategies on a pool with α = 10 ({size(runs)})")
    draw_theory(volume, error, 10, effort)

    def perceptrons(n_members):
        return PerceptronCommitteeClassifier(n_members, fit_intercept=False, max_iter=100_000)

    def run(strategy, estimator):
        return theory.simulate_pool(10, BUDGETS, strategy, estimator, **runs)

    margin, logistic = Margin(on="score"), LogisticRegression(fit_intercept=False)
    committee = run(CommitteeDisagreement("vote_balance"), perceptrons(16))
    for shift, (found, colour, marker, label) in enumerate(
        [
            (with_amp(10, ALAMP, **runs), BLUE, "o", "AL-AMP"),
            (committee, GREEN, "s", "committee of 16 perceptrons"),
            (run(margin, logistic), ORANGE, "^", "logistic margin"),
            (run(margin, perceptrons(1)), PURPLE, "v", "perceptron margin"),
        ]
    ):
        n = found.n + 0.02 * (shift - 1.5)  # side by side, so that none hides another
        points(volume, n, found.log_volume, colour, marker=marker)
        points(error, n, found.model_error, colour, label, marker)
    error.set(ylabel="error of the strategy's own model")
    return figure


def label_informed(effort):
    runs = effort.runs(50, 8)
    figure, (volume, error) = panels(f"Seeing the labels of a pool with α = 3 ({size(runs)})")
    draw_theory(volume, error, 3, effort)
    for strategy, colour, label in [
        (ALAMP, BLUE, "AL-AMP"),
        (LabelInformedALAMP, GREEN, "label-informed AL-AMP"),
    ]:
        found = with_amp(3, strategy, **runs)
        points(volume, found.n, found.log_volume, colour)
        points(error, found.n, found.bayes_error, colour, label)
    return figure


def amp():
    return AMPClassifier(noise=0, fit_intercept=False)


@cache
def with_amp(alpha, strategy, **runs):
    if strategy is RandomSampling:  # random rows of a pool are random inputs, and need no queries
        return theory.simulate_learning_curve(BUDGETS, estimator=amp(), **runs)
    return theory.simulate_pool(alpha, BUDGETS, strategy(), amp(), **runs)


def draw_theory(volume, error, alpha, effort):
    """Draw random subsets, volume halving and the smallest volumes, and their errors if asked."""
    line = np.linspace(0, 3, 121)
    random, halving = theory.learning_curve(line), theory.learning_curve(line, "bisection")
    best = theory.minimal_volume(alpha, effort.pick([0, 0.15, *BUDGETS], [0, 0.9]))
    unstable = ~best.stable
    volume.plot(line, random.log_volume, color=GREY, label="random subsets")
    volume.plot(line, theory.volume_halving(line, alpha), color=BLUE, label="volume halving")
    volume.plot(best.n, best.log_volume, color="k", label="smallest volume")
    if unstable.any():
        ends = best.n[unstable], best.log_volume[unstable]
        volume.plot(*ends, "kx", label="replica symmetry unstable")
    volume.set(xlabel=BUDGET, ylabel=VOLUME)
    if error is not None:
        floor = theory.learning_curve(alpha).bayes_error
        error.plot(line, random.bayes_error, color=GREY)
        error.plot(line, np.maximum(halving.bayes_error, floor), color=BLUE)
        error.plot(best.n, best.bayes_error, color="k")
        error.set(xlabel=BUDGET, ylabel="Bayes error", ylim=(0, 0.5))


FIGURES = (complexity, smallest_volume, strategies, label_informed)
