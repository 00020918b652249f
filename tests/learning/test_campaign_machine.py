"""Random sequences of calls on a campaign's file, against a model of what they should do."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from sklearn.dummy import DummyClassifier

from skqbc import ActiveLearner, Campaign
from skqbc.strategies import RandomSampling

X = np.random.default_rng(0).normal(size=(14, 2))
LEARNER = ActiveLearner(DummyClassifier(), RandomSampling())
ROWS = st.lists(st.integers(0, 9), min_size=1, max_size=3, unique=True)
LABELS = ("a", "b", "c")


class CampaignMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "campaign.db")
        # Each row's label, or else its status; and for each answer, what it overwrote.
        self.state, self.overwritten = ["unlabelled"] * 10, []
        self.campaign = self.open(random_state=0)

    def open(self, **arguments):
        return Campaign(X[: len(self.state)], learner=LEARNER, path=self.path, **arguments)

    def teardown(self):
        self.folder.cleanup()

    def become(self, rows, state):
        before = {row: self.state[row] for row in rows if self.state[row] != state}
        for row in rows:
            self.state[row] = state
        return [before] if before else []

    @rule(n=st.integers(1, 4), audit=st.booleans())
    def ask(self, n, audit):
        reopened = self.open(save_changes=False)
        rows = self.campaign.ask(n, audit=audit).tolist()
        assert rows == reopened.ask(n, audit=audit).tolist()
        assert [self.state[row] for row in set(rows)] == ["unlabelled"] * len(rows)
        assert audit or len(rows) == min(n, self.state.count("unlabelled"))
        self.become(rows, "pending")

    @rule(rows=ROWS, label=st.sampled_from(LABELS))
    def tell(self, rows, label):
        self.campaign.tell(rows, [label] * len(rows))
        self.overwritten += self.become(rows, label)

    @precondition(lambda self: "pending" in self.state)
    @rule(label=st.sampled_from(LABELS))
    def answer(self, label):
        self.tell([self.state.index("pending")], label)

    @rule(rows=ROWS)
    def skip(self, rows):
        rows = [row for row in rows if self.state[row] not in LABELS]
        self.campaign.skip(rows)
        self.overwritten += self.become(rows, "skipped")

    @rule(rows=ROWS)
    def forget(self, rows):
        self.campaign.forget(rows)
        rows = [row for row in rows if self.state[row] in LABELS]
        self.overwritten += self.become(rows, "unlabelled")

    @rule(rows=ROWS)
    def release(self, rows):
        self.campaign.release(rows)
        self.become([row for row in rows if self.state[row] not in LABELS], "unlabelled")

    @rule(retired_only=st.booleans())
    def release_audit(self, retired_only):
        released = self.campaign.release_audit(retired_only)
        assert all(self.state[row] in LABELS for row in released)

    @rule()
    def undo(self):
        before = self.overwritten.pop() if self.overwritten else {}
        assert self.campaign.undo().tolist() == list(before)
        for row, state in before.items():
            self.state[row] = state

    @rule(grow=st.booleans())
    def reopen(self, grow):
        self.state += ["unlabelled"] * (grow and len(self.state) < len(X))
        self.campaign = self.open()

    @precondition(lambda self: not self.campaign.labels()["audit"].all())
    @rule()
    def estimate(self):
        error = self.campaign.estimate_error()
        assert 0 <= error.low <= error.estimate <= error.high <= 1
        assert error == self.open().estimate_error()

    @invariant()
    def agrees_with_the_model(self):
        state, labels = self.campaign.status()["status"].tolist(), self.campaign.labels()
        for row, label in zip(labels["position"], labels["label"], strict=True):
            assert state[row] == "labelled"
            state[row] = label
        assert state == self.state


TestCampaignMachine = CampaignMachine.TestCase
TestCampaignMachine.settings = settings(
    max_examples=25,
    stateful_step_count=30,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
