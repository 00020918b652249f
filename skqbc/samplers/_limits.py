"""The refusal of work that would not fit in memory."""

from __future__ import annotations

MEMORY_LIMIT = 4 * 10**9  # bytes


def check_memory(n_doubles: int, work: str) -> None:
    """Raise before ``work`` starts if it needs more than the limit."""
    if 8 * n_doubles > MEMORY_LIMIT:
        raise ValueError(
            f"{work} needs about {8 * n_doubles / 1e9:,.1f} GB, and the limit for exact sampling "
            f"is {MEMORY_LIMIT / 1e9:g} GB. Use fewer labels or features, or EPClassifier, "
            "which approximates the same posterior."
        )
