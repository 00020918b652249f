import importlib
import sys

import pytest


@pytest.mark.parametrize(("name", "package"), [("modal", "modAL"), ("skactiveml", "skactiveml")])
def test_a_missing_host_names_the_extra(name, package, monkeypatch):
    for module in [package, *(m for m in sys.modules if m.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"skqbc.integrations.{name}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install .skqbc\[{name}\]"):
        importlib.import_module(f"skqbc.integrations.{name}")


def test_modal_is_not_patched():
    from modAL.models import base, learners
    from sklearn.utils import check_X_y

    importlib.import_module("skqbc.integrations.modal")
    assert learners.check_X_y is check_X_y
    for stock in (learners.ActiveLearner, learners.Committee, base.BaseLearner, base.BaseCommittee):
        assert stock.__module__.startswith("modAL")
        assert not [f for f in vars(stock).values() if "skqbc" in getattr(f, "__module__", "")]
