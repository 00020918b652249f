"""Seung, Opper and Sompolinsky, "Query by Committee" (1992), and its curves carried further."""

import numpy as np
from drawing import BLUE, GREEN, GREY, ORANGE, PURPLE, mean_and_error, panels, points, size

from skqbc import AMPClassifier, GibbsCommitteeClassifier, theory
from skqbc.strategies import LabelInformedALAMP

ALPHA = "labels per weight, α"
PUBLISHED_GAINS = {2: 0.523, 4: 0.592, 6: 0.621}


def high_low(effort):
    n_runs = effort.pick(20_000, 200)
    figure, (error, volume) = panels(f"The high-low game ({n_runs:,} games)")
    for rule, n_members, colour, label in [
        ("random", 2, GREY, "random inputs"),
        ("committee", 2, BLUE, "committee of 2"),
        ("committee", 6, GREEN, "committee of 6"),
        ("bisection", 2, ORANGE, "bisection"),
    ]:
        games = theory.simulate_high_low(16, rule, n_members, n_runs=n_runs, random_state=0)
        exact = theory.high_low(games.n_queries, rule, n_members)
        error.plot(exact.n_queries, exact.gibbs_error, color=colour, label=label)
        points(error, games.n_queries, games.gibbs_error, colour)
        volume.plot(exact.n_queries, exact.log_volume, color=colour)
        points(volume, games.n_queries, games.log_volume, colour)
    error.set(xlabel="queries", ylabel="mean Gibbs error", yscale="log")
    volume.set(xlabel="queries", ylabel="mean log volume")
    return figure


def gains(effort):
    runs = effort.runs(25, 4)
    figure, ax = panels("Information per query, late in learning", columns=1)
    sizes, table = np.arange(2, 13, 2), list(PUBLISHED_GAINS)
    ax.axhline(np.log(2), color=GREY, ls=":", label="bisection, ln 2")

    exact = [theory.high_low(0, "committee", n).information_gain for n in sizes]
    games = [theory.simulate_high_low(50, "committee", n, random_state=0) for n in sizes]
    ax.plot(sizes, exact, color=ORANGE, label="high-low game")
    points(ax, sizes, np.transpose([game.information_gain.mean(axis=1) for game in games]), ORANGE)

    late = np.linspace(4, 8, effort.pick(101, 3))
    measured = [
        theory.simulate_learning_curve(late, "committee", n, **runs).information_gain for n in table
    ]
    exact = [theory.asymptotic_information_gain(n) for n in sizes]
    ax.plot(sizes, exact, color=BLUE, label=f"perceptron ({size(runs)}, α = 4 to 8)")
    # Each query has a committee of its own, so each is a measurement.
    by_query = np.reshape(measured, (len(table), -1)).T
    points(ax, table, by_query, BLUE)
    ax.plot(table, PUBLISHED_GAINS.values(), "ks", mfc="none", ms=8, label="Table 1 of the paper")
    ax.set(xlabel="committee members", ylabel="nats per query")
    for n, mean, error in zip(table, *mean_and_error(by_query), strict=True):
        print(f"gain of a perceptron committee of {n}: {mean:.3f} ± {error:.3f}")
    return figure


def perceptron(effort):
    runs, fewer = effort.runs(25, 64), effort.runs(25, 16)
    figure, axes = panels(f"Perceptron learning ({size(runs)})", rows=2, sharex=True, sharey="row")
    loads, line = np.linspace(0, 4, 11), np.linspace(0, 4, 81)
    exact = AMPClassifier(noise=0, fit_intercept=False, solver="ep")
    informed = theory.simulate_pool(20, loads, LabelInformedALAMP(), exact, **fewer)
    samplers = {
        "the paper's Metropolis walk, 1,024 steps": {"sampler": "metropolis", "n_steps": 1024},
        "skqbc's sampler": {},
    }
    for (title, sampler), (error, gain) in zip(samplers.items(), axes.T, strict=True):
        committee = GibbsCommitteeClassifier(2, noise=0, fit_intercept=False, **sampler)
        for rule, colour, label in [
            ("random", GREY, "random inputs"),
            ("committee", BLUE, "committee of 2"),
        ]:
            curve = theory.learning_curve(line, rule)
            found = theory.simulate_learning_curve(loads, rule, estimator=committee, **runs)
            error.plot(line, curve.gibbs_error, color=colour, label=label)
            points(error, found.n, found.gibbs_error, colour)
            gain.plot(line, curve.information_gain, color=colour)
            points(gain, found.n, found.information_gain, colour)
        error.set(title=title, ylim=(0, None))
        gain.axhline(
            theory.asymptotic_information_gain(2), color=BLUE, ls=":", label="limit, 0.523"
        )
        gain.set(xlabel=ALPHA, ylim=(0, 0.75))
    label = f"label-informed selection\n(pool of 20 N, {fewer['n_runs']} runs)"
    points(axes[0, 1], informed.n, informed.gibbs_error, GREEN, label, marker="s")
    axes[0, 0].set(ylabel="Gibbs error")
    axes[1, 0].set(ylabel="information gain, nats per query")
    return figure


def screening(effort):
    runs, last = effort.runs(25, 8), effort.pick(10, 5)
    figure, ax = panels(f"The cost of finding a query ({size(runs)})", columns=1)
    # One query's wait is as variable as its mean, so a point pools the queries around it.
    centres, offsets = np.arange(1, last + 1), np.arange(-3, 4) / 25
    found = theory.simulate_learning_curve(
        np.add.outer(centres, offsets).ravel(), "committee", **runs
    )
    line = np.linspace(0, last, 50)
    expected = 1 / theory.learning_curve(line, "committee").gibbs_error
    ax.plot(line, expected, color=BLUE, label="1 / Gibbs error, in theory")
    waits = found.rows_screened.reshape(-1, centres.size, offsets.size).mean(axis=2)
    points(ax, centres, waits, BLUE, "committee of 2")
    ax.set(xlabel=ALPHA, ylabel="rows screened per query", yscale="log")
    return figure


def constructed(effort):
    runs, last = effort.runs(20, 3), effort.pick(28, 8)
    figure, ax = panels(f"Constructed queries ({size(runs)})", columns=1)
    line = np.linspace(0, last, 100)
    ax.plot(line, theory.learning_curve(line).gibbs_error, color=GREY, label="random inputs")
    for rule, n_members, colour, label in [
        ("kinzel_rujan", 2, PURPLE, "Kinzel–Ruján"),
        ("committee", 2, BLUE, "committee of 2"),
        ("committee", 32, GREEN, "committee of 32"),
    ]:
        error = theory.learning_curve(line, rule, n_members).gibbs_error
        ax.plot(line, error, color=colour, label=label)
        loads = np.arange(2, last + 1, 2)
        loads = loads[theory.learning_curve(loads - 2, rule, n_members).gibbs_error > 1e-6]
        found = theory.simulate_learning_curve(loads, rule, n_members, constructed=True, **runs)
        points(ax, found.n, found.gibbs_error, colour)
    ax.set(xlabel=ALPHA, ylabel="Gibbs error", yscale="log", ylim=(1e-7, 1))
    return figure


FIGURES = (high_low, gains, perceptron, screening, constructed)
