import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    """Values from an independent solution of the same equations, by other numerical methods."""
    return json.loads(Path(__file__).with_name("reference_values.json").read_text())
