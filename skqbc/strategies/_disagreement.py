"""Label the rows on which draws from the posterior, or members of an ensemble, disagree."""

from __future__ import annotations

from typing import Any

from scipy.special import entr

from skqbc._utils.checks import check_choice
from skqbc._utils.random import RandomState
from skqbc._utils.typing import Floats, Rows
from skqbc.inference._information import mutual_information
from skqbc.inference._posterior import leading_gap
from skqbc.strategies._base import Strategy
from skqbc.strategies._members import member_proba, poll

_MEASURES = ("vote_entropy", "vote_balance", "kl")
# Far below the step between two vote counts, far above rounding.
_TIE_BREAK = 1e-9


class CommitteeDisagreement(Strategy):
    """Query by committee, for skqbc's classifiers, scikit-learn's ensembles and modAL's committees.

    Among rows with equal votes, the one nearest to the committee's boundary wins. So the choice
    stays good when no row of the pool splits the committee.

    Parameters
    ----------
    measure : {"vote_entropy", "vote_balance", "kl"}, default="vote_entropy"
        The entropy of the votes; one minus the lead of the winning class's share, which for two
        classes is the papers' even split; or the members' mean Kullback-Leibler divergence from
        their average probabilities.
    batch, random_state
        As in `Strategy`.

    References
    ----------
    Seung, Opper and Sompolinsky, "Query by Committee", COLT 1992.

    Examples
    --------
    >>> from skqbc import GibbsCommitteeClassifier
    >>> from skqbc.strategies import CommitteeDisagreement
    >>> model = GibbsCommitteeClassifier(noise=0, fit_intercept=False, random_state=0)
    >>> model = model.fit([[1, 0], [-1, 0]], ["yes", "no"])
    >>> CommitteeDisagreement()(model, [[2, 0], [0, 1], [-3, 0.1]])[0]
    array([1])
    """

    _seeks_boundary = True

    def __init__(
        self,
        measure: str = "vote_entropy",
        *,
        batch: str = "diverse",
        random_state: RandomState = None,
    ) -> None:
        super().__init__(batch=batch, random_state=random_state)
        self.measure = measure

    def score_rows(self, classifier: Any, X: Rows) -> Floats:
        measure = check_choice("measure", self.measure, _MEASURES)
        shares, margin = poll(classifier, X)
        if measure == "vote_entropy":
            disagreement = entr(shares).sum(axis=1)
        elif measure == "vote_balance":
            disagreement = 1 - leading_gap(shares)
        else:
            disagreement = mutual_information(member_proba(classifier, X))
        return disagreement + _TIE_BREAK / (1 + margin)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("measure", self.measure, _MEASURES)


class InformationGain(Strategy):
    """Label the row that is expected to tell most about the weights (BALD).

    The score, in nats, is the entropy of a row's label less the part that noise alone explains.
    So it passes over rows that are ambiguous whatever the weights.

    Parameters
    ----------
    batch, random_state
        As in `Strategy`.

    Examples
    --------
    >>> from skqbc import EPClassifier
    >>> from skqbc.strategies import InformationGain
    >>> model = EPClassifier(kernel="linear", noise=0.5).fit([[1, 0], [-1, 0]], ["yes", "no"])
    >>> InformationGain()(model, [[0, 0], [0, 5], [1, 0]])[0]
    array([1])
    """

    def score_rows(self, classifier: Any, X: Rows) -> Floats:
        if hasattr(classifier, "information_gain"):
            return classifier.information_gain(X)
        return CommitteeDisagreement("kl").score_rows(classifier, X)
