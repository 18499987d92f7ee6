"""Real days differ by more than independent rows would, since customers repeat and the weather turns."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

Day = TypeVar("Day")

WORTH_A_LOOK = math.log(0.05)
_LEAST_DAYS, _LEAST_DAYS_FOR_SCALE = 3, 5
_OVER_ONE_DAY = 4  # how much more the whole baseline may tell than its median day does
# The surprise between two usual days is taken low among all pairs, so that a few bad days do not raise it.
_USUAL_QUANTILE, _OVER_USUAL = 0.3, 3.5


def tempered(
    log_p: float, test: Callable[[Day, Day], float], today: Day, days: Sequence[Day], shared_scale: float
) -> float:
    """The p-value of today against a baseline, given how its own days differ from each other, and each from today."""
    if log_p > WORTH_A_LOOK or len(days) < _LEAST_DAYS:
        return log_p
    # A day that is like most of the baseline's has not changed, even if one bad day has bent their sum.
    log_p = max(log_p, _OVER_ONE_DAY * float(np.median([test(today, day) for day in days])))
    return log_p / max(usual_scale(test, days), shared_scale)


def usual_scale(test: Callable[[Day, Day], float], days: Sequence[Day]) -> float:
    """How many times more the days surprise each other than independent rows would."""
    if len(days) < _LEAST_DAYS_FOR_SCALE:
        return 1.0
    surprises = [-test(later, earlier) for gap in (1, 2) for earlier, later in zip(days, days[gap:], strict=False)]
    return max(_OVER_USUAL * float(np.quantile(surprises, _USUAL_QUANTILE)), 1.0)
