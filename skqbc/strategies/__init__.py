"""Rules for choosing which rows to label next. Each also serves as a modAL ``query_strategy``."""

from skqbc.strategies._alamp import ALAMP, LabelInformedALAMP
from skqbc.strategies._base import Strategy
from skqbc.strategies._disagreement import CommitteeDisagreement, InformationGain
from skqbc.strategies._margin import Margin
from skqbc.strategies._random import RandomSampling

__all__ = [
    "ALAMP",
    "CommitteeDisagreement",
    "InformationGain",
    "LabelInformedALAMP",
    "Margin",
    "RandomSampling",
    "Strategy",
]
