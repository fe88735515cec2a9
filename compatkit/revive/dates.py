"""Searching for the day whose releases work, when an error names no culprit."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, timedelta
from itertools import pairwise

_FIRST_STEP = timedelta(days=365)
# Few packages release more often than this.
_FINEST = timedelta(days=45)


def next_day(failures: Mapping[date, str], start: date, earliest: date, latest: date) -> date | None:
    """`failures` maps each day tried to how it failed.

    Code fails in one way on releases that are too old, and in another on those that are too new. So a day that works
    lies between two days that fail differently, and until there are two such the search widens.
    """
    days = sorted(failures)
    for side in (start - _FIRST_STEP, start + _FIRST_STEP):
        if (day := min(max(side, earliest), latest)) not in failures and abs(day - start) > _FINEST:
            return day
    gaps = [(low, high) for low, high in pairwise(days) if failures[low] != failures[high] and high - low > 2 * _FINEST]
    # The error to get rid of is the first day's, so the edges of its range come first.
    if gaps:
        low, high = max(
            gaps, key=lambda gap: (failures[start] in (failures[gap[0]], failures[gap[1]]), gap[1] - gap[0])
        )
        return low + (high - low) // 2
    wider = [max(start - 2 * (start - days[0]), earliest), min(start + 2 * (days[-1] - start), latest)]
    open_ends = [
        day
        for day, end in zip(wider, (days[0], days[-1]), strict=True)
        if abs(day - end) > _FINEST and failures[end] == failures[start]
    ]
    return min(open_ends, key=lambda day: abs(day - start), default=None)
