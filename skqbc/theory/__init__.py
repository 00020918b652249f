"""The curves of the two papers behind skqbc, and experiments that check them.

Seung, Opper and Sompolinsky, "Query by Committee" (1992). Cui, Saglietti and Zdeborová, "Large
deviations for the perceptron model and consequences for active learning" (arXiv:1912.03927).

Loads are counted per weight, logarithms are natural, and log volumes are per weight.
"""

from skqbc.theory._checks import ConvergenceError
from skqbc.theory._curves import LearningCurve
from skqbc.theory._experiments import Experiment, simulate_learning_curve, simulate_pool
from skqbc.theory._high_low import HighLowCurve, high_low, simulate_high_low
from skqbc.theory._large_deviation import (
    LargeDeviation,
    complexity_curve,
    free_entropy,
    large_deviation,
    maximal_volume,
    minimal_volume,
    volume_halving,
)
from skqbc.theory._learning_curve import asymptotic_information_gain, learning_curve
from skqbc.theory._state_evolution import state_evolution

__all__ = [
    "ConvergenceError",
    "Experiment",
    "HighLowCurve",
    "LargeDeviation",
    "LearningCurve",
    "asymptotic_information_gain",
    "complexity_curve",
    "free_entropy",
    "high_low",
    "large_deviation",
    "learning_curve",
    "maximal_volume",
    "minimal_volume",
    "simulate_high_low",
    "simulate_learning_curve",
    "simulate_pool",
    "state_evolution",
    "volume_halving",
]
