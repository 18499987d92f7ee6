"""All that is known of one feature's change between two periods. Pairs have the baseline first."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value
from sparksplit.statistics.drift import Drift, RateChange
from sparksplit.statistics.tails import probability

KINDS = ("new", "gone", "type", "distribution", "missing", "rates", "score", "rank")
# The measures of a change's size, with the kinds of change that must be beyond noise for a limit on them to count.
SIZES = {
    **dict.fromkeys(("psi", "jensen_shannon"), ("distribution", "missing")),
    "kolmogorov_smirnov": ("distribution",),
    "missing_change": ("missing",),
    "rate_change": ("rates",),
    "score_change": ("score",),
    "rank_change": ("rank",),
}
DRIFT_COLUMNS = [
    *("feature", "psi", "psi_p_value", "missing_share", "baseline_missing_share", "missing_change", "missing_p_value"),
    *("rate_change", "rate_p_value", "score", "baseline_score", "score_change", "score_p_value"),
    *("rank", "baseline_rank", "rank_change", "drifted", "changes"),
    *("jensen_shannon", "kolmogorov_smirnov", "moves_with_time", "description"),
]
NOT_MEASURES = ("feature", "drifted", "changes", "moves_with_time", "description")


class ScoreChange(NamedTuple):
    scores: tuple[float, float]
    log_p: float
    ranks: tuple[int, int]
    rank_has_moved: bool  # by more than the scores' noise allows


@dataclass(eq=False)
class FeatureChange:
    column: Column
    drift: Drift | None = None  # none if it is new or gone, or has changed its type
    rates: RateChange | None = None  # these two need labels on both sides
    scores: ScoreChange | None = None
    beyond_noise: set[str] = field(default_factory=set)
    moves_with_time: bool = False
    withheld: bool = False  # its values name rows
    types: tuple[str, str] | None = None

    @property
    def log_ps(self) -> dict[str, float]:
        of_rows = {"distribution": self.drift.log_p, "missing": self.drift.missing_log_p} if self.drift else {}
        return of_rows | ({"rates": self.rates.log_p, "score": self.scores.log_p} if self.rates and self.scores else {})

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in KINDS if kind in self.beyond_noise]

    @property
    def drifted(self) -> bool:
        return "missing" in self.beyond_noise if self.moves_with_time else bool(self.beyond_noise)

    def record(self) -> dict[str, Value]:
        """Those of `DRIFT_COLUMNS` that it has, but for the description."""
        record: dict[str, Value] = {"feature": self.column.name, "drifted": self.drifted, "changes": self.kinds}
        record["moves_with_time"] = self.moves_with_time
        if drift := self.drift:
            before, now = drift.shares[:, -1].tolist()
            record |= {
                "psi": drift.psi,
                "psi_p_value": probability(min(np.log(2) + min(drift.log_p, drift.missing_log_p), 0)),
                "jensen_shannon": drift.jensen_shannon,
                "kolmogorov_smirnov": drift.kolmogorov_smirnov,
                "missing_share": now,
                "baseline_missing_share": before,
                "missing_change": now - before,
                "missing_p_value": probability(drift.missing_log_p),
            }
        if self.rates and self.scores:
            record |= {"rate_change": self.rates.size, "rate_p_value": probability(self.rates.log_p)}
            record["score_p_value"] = probability(self.scores.log_p)
            for name, (before, now) in (("score", self.scores.scores), ("rank", self.scores.ranks)):
                record |= {name: now, f"baseline_{name}": before, f"{name}_change": now - before}
        return record
