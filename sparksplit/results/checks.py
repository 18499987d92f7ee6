"""`--fail-on`: checks such as `leak` and `psi>0.25`, and the features that trip them."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sparksplit.errors import nearest
from sparksplit.results.comparisons import Comparison
from sparksplit.results.rankings import Ranking
from sparksplit.statistics.changes import DRIFT_COLUMNS, NOT_MEASURES, SIZES
from sparksplit.statistics.flags import FLAGS
from sparksplit.statistics.metrics import METRICS
from sparksplit.storage.records import Record

_SIGNS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_OF_RANKINGS = [*METRICS, "missing"]
_OF_COMPARISONS = [name for name in DRIFT_COLUMNS if name not in (*NOT_MEASURES, *_OF_RANKINGS)]


@dataclass(frozen=True)
class Check:
    text: str
    name: str
    sign: str = ""  # none for a flag
    limit: float = 0.0

    @property
    def needs_comparison(self) -> bool:
        return self.name in ("drift", *_OF_COMPARISONS)

    def tripped_by(self, record: Record) -> str | None:
        """What to say of the feature. A limit on a change counts only if that change is also beyond noise."""
        feature, description = record["feature"], record.get("description")
        if self.name == "drift":
            return description if record.get("drifted") else None
        if not self.sign:
            return f"{feature} is flagged {self.name}." if self.name in record.get("flags", ()) else None
        value = record.get(self.name)
        if value is None or not _SIGNS[self.sign](value, self.limit):
            return None
        finding = f"{feature} has {self.name} {value:.4g}."
        if self.name not in SIZES:
            is_expected = record.get("moves_with_time") and not record["drifted"] and self.name.endswith("p_value")
            return None if is_expected else finding
        is_real = record["drifted"] and not set(SIZES[self.name]).isdisjoint(record["changes"])
        return f"{finding} {description}" if is_real else None


class Failure(NamedTuple):
    check: str
    feature: str | None  # none for the rows as a whole
    finding: str

    def __str__(self) -> str:
        return f"Check {self.check} failed: {self.finding}"


def read_checks(texts: Sequence[str], can_compare: bool, can_rank: bool = True) -> tuple[list[Check], list[str]]:
    checks, problems = [], []
    flags, measures = (list(FLAGS), list(_OF_RANKINGS)) if can_rank else ([], ["score"])
    if can_compare:
        flags.append("drift")
        measures += _OF_COMPARISONS
    for text in map(str, texts):
        parsed = re.fullmatch(r"\s*(\w+)\s*(?:([<>]=?)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?))?\s*", text)
        check = parsed and Check(text.strip(), parsed[1], parsed[2] or "", float(parsed[3] or 0))
        if check and check.name in (measures if check.sign else flags):
            checks.append(check)
        elif check and check.needs_comparison and not can_compare:
            problems.append(f"fail_on {text!r} needs a baseline: use `sparksplit compare` or the scheduled job.")
        elif check and check.name in measures:
            problems.append(
                f"fail_on {text!r} needs a limit, as in '{check.name}>0.25'. Quote it, or the shell takes the >."
            )
        else:
            known = nearest(check.name if check else text, measures if check and check.sign else flags)
            example = "leak" if can_rank else "drift"
            problems.append(f"fail_on takes flags such as {example} and limits such as psi>0.25, not {text!r}. {known}")
    return checks, problems


def failures(checks: Sequence[Check], ranking: Ranking | None, comparison: Comparison | None) -> list[Failure]:
    ranked, compared = (result.records() if result and checks else [] for result in (ranking, comparison))
    failed = []
    for check in checks:
        if check.name == "drift" and comparison:
            failed += [Failure(check.text, None, alert) for alert in comparison.alerts]
        for record in compared if check.needs_comparison or not ranked else ranked:
            if finding := check.tripped_by(record):
                failed.append(Failure(check.text, record["feature"], finding))
    return failed
