"""The chance that each prediction is wrong, judged from the model and its training labels."""

from __future__ import annotations

from skqbc._utils.typing import Floats, Ints


def expected_error(proba: Floats, held_out_proba: Floats, codes: Ints) -> float:
    return float(1 - proba.max(axis=1).mean())
