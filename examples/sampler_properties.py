"""Test a sampler of your own, and see a subtly wrong one caught. Needs the ``testing`` extra."""

import numpy as np
from hypothesis import given, settings

from skqbc.samplers import sample_version_space
from skqbc.testing import check_sampler, version_spaces


def rejection(constraints, n_samples, rng, margin=0.0):
    draws = np.empty((0, constraints.shape[1]))
    walls = constraints / np.linalg.norm(constraints, axis=1, keepdims=True)
    while len(draws) < n_samples:
        tries = rng.standard_normal((50_000, constraints.shape[1]))
        tries /= np.linalg.norm(tries, axis=1, keepdims=True)
        draws = np.vstack([draws, tries[(tries @ walls.T > margin).all(axis=1)]])
    return draws[:n_samples]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(version_spaces())
def draws_fit_every_label(constraints):
    assert (sample_version_space(constraints, 10, random_state=0) @ constraints.T > 0).all()


draws_fit_every_label()
print("skqbc's sampler stays inside thin and lopsided cones.")

check_sampler(rejection)
print("Rejection sampling has the right law.")

try:
    check_sampler(lambda constraints, n, rng: rejection(constraints, n, rng, margin=0.01))
except AssertionError as fault:
    print("A sampler that shuns the walls is caught:", fault)
