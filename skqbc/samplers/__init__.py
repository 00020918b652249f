"""Exact draws from a version space, and its volume. Everything here works on plain arrays."""

from skqbc.samplers._sample import sample_version_space
from skqbc.samplers._volume import LogVolume, log_volume

__all__ = ["LogVolume", "log_volume", "sample_version_space"]
