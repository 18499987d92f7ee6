"""The usual range of a day's rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

_BAD_DAY = 10  # times above or below the median: such a day sets no precedent
_MARGIN, _MARGIN_OF_FEW, _FEW_DAYS = 1.5, 2.5, 5
_SPREADS = 2.0  # of the days' logarithms, where that is more
_CHANCE = 5  # standard deviations of a Poisson count


def usual_range(daily_rows: Sequence[int]) -> tuple[float, float]:
    """Beyond the fewest and the most by a margin, so that a quiet weekend is usual once it has been seen."""
    logs = np.log(daily_rows)
    logs = logs[np.abs(logs - np.sort(logs)[len(logs) // 2]) < math.log(_BAD_DAY)]
    noise = float(np.median(np.abs(np.diff(logs)))) if len(logs) > 1 else 0.0  # which a weekly pattern hardly moves
    margin = max(_MARGIN_OF_FEW if len(logs) < _FEW_DAYS else _MARGIN, math.exp(_SPREADS * noise))
    fewest, most = math.exp(logs.min()), math.exp(logs.max())
    return min(fewest / margin, fewest - _CHANCE * math.sqrt(fewest)), max(
        most * margin, most + _CHANCE * math.sqrt(most)
    )
