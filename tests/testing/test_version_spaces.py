import sys

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

from skqbc.samplers._cone import build_cone
from skqbc.samplers._feasibility import widest_margin
from skqbc.samplers._geometry import unit
from skqbc.testing import version_spaces

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def is_lopsided(constraints):
    cone = build_cone(constraints)
    widths = cone.widths[cone.sideways]
    return len(widths) > 1 and widths[0] > 1000 * widths[-1]


@quick
@given(version_spaces(max_features=5, max_constraints=9, min_width=1e-4))
def test_cones_keep_to_their_limits(constraints):
    assert constraints.shape[0] <= 9
    assert constraints.shape[1] <= 5
    rows = unit(constraints)
    assert (rows @ unit(widest_margin(rows)[0])).min() > 0.999e-4


@pytest.mark.parametrize(
    "is_hard",
    [
        lambda c: build_cone(c).widths[-1] < 1e-5,
        is_lopsided,
        lambda c: len(np.unique(c, axis=0)) < len(c),
        lambda c: c.shape[0] < c.shape[1],
        lambda c: np.ptp(np.log10(np.linalg.norm(c, axis=1))) > 3,
    ],
)
def test_hard_cones_turn_up(is_hard):
    assert is_hard(
        find(version_spaces(), is_hard, settings=settings(quick, phases=[Phase.generate]))
    )


def test_without_hypothesis_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    with pytest.raises(ImportError, match=r"skqbc\[testing\]"):
        version_spaces()


@pytest.mark.parametrize("name", ["max_features", "max_constraints", "min_width"])
def test_bad_limits(name):
    with pytest.raises(ValueError, match=name):
        version_spaces(**{name: 0})
