"""Measure, at full size, the simulations in the table of docs/theory.md.

python examples/papers/checks.py
"""

import argparse

import numpy as np
from drawing import Effort, mean_and_error

from skqbc import AMPClassifier, theory
from skqbc.strategies import LabelInformedALAMP

BUDGETS = 0.3 * np.arange(1, 10)


def report(name, loads, predicted, runs):
    print(name)
    for load, expected, mean, error in zip(loads, predicted, *mean_and_error(runs), strict=True):
        print(f"  at {load:4.1f}: theory {expected:7.4f}, simulation {mean:7.4f} ± {error:.4f}")


def high_low(effort):
    sizes, n_runs = (2, 4, 6), effort.pick(20_000, 100)
    exact = [theory.high_low(0, "committee", n).information_gain for n in sizes]
    games = [
        theory.simulate_high_low(50, "committee", n, n_runs=n_runs, random_state=0) for n in sizes
    ]
    gains = np.transpose([game.information_gain.mean(axis=1) for game in games])
    report("High-low gain, by committee size", sizes, exact, gains)


def committee(effort):
    alpha = np.arange(1.0, 6)
    runs = theory.simulate_learning_curve(alpha, "committee", **effort.runs(50, 32))
    curve = theory.learning_curve(alpha, "committee")
    report("Committee of 2: Gibbs error", alpha, curve.gibbs_error, runs.gibbs_error)

    def rate(error):
        return -np.polyfit(alpha[1:], np.log(error[..., 1:].T), 1)[0]

    rates = rate(runs.gibbs_error)[:, None]
    report("Committee of 2: decay rate from α = 2", [5], [rate(curve.gibbs_error)], rates)


def amp(effort):
    for noise, flip_rate in [(0, 0), (0.5, 0), (0, 0.05)]:
        labels = {"noise": noise, "flip_rate": flip_rate}
        model = AMPClassifier(**labels, fit_intercept=False)
        runs = theory.simulate_learning_curve(
            [1, 3], estimator=model, **labels, **effort.runs(500, 40)
        )
        curve = theory.state_evolution(runs.n, **labels)
        report(f"AMP with {labels}: Bayes error", runs.n, curve.bayes_error, runs.bayes_error)
        report(f"AMP with {labels}: log volume", runs.n, curve.log_volume, runs.log_volume)


def alamp(effort):
    runs = theory.simulate_pool(10, BUDGETS, **effort.runs(200, 8))
    report("AL-AMP, α = 10, against halving", runs.n, -runs.n * np.log(2), runs.log_volume)


def label_informed(effort):
    for alpha in (3, 10):
        runs = theory.simulate_pool(alpha, BUDGETS, LabelInformedALAMP(), **effort.runs(200, 8))
        shown = effort.pick(slice(None), slice(2, 3))
        n, name = BUDGETS[shown], f"Label-informed, α = {alpha}, against the smallest volume"
        best = theory.minimal_volume(alpha, n)
        report(f"{name}: log volume", n, best.log_volume, runs.log_volume[:, shown])
        report(f"{name}: Bayes error", n, best.bayes_error, runs.bayes_error[:, shown])


CHECKS = {check.__name__: check for check in (high_low, committee, amp, alamp, label_informed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="few weights and runs: a smoke test")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    arguments = parser.parse_args()
    for name in arguments.only:
        CHECKS[name](Effort(arguments.quick, arguments.jobs))
