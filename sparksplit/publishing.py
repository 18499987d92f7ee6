"""Where a run's results go, and the checks that they must pass: for `rank` and the nightly run alike."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from sparksplit.progress import announce
from sparksplit.results.checks import Check, failures
from sparksplit.results.comparisons import Comparison
from sparksplit.results.rankings import Ranking
from sparksplit.schema.values import value_text
from sparksplit.storage.records import Record
from sparksplit.storage.sinks import Output
from sparksplit.version import __version__

Days = tuple[date, date]  # the first and the last


@dataclass(frozen=True)
class Publisher:
    outputs: Sequence[Output]
    checks: Sequence[Check]

    def publish(
        self, ranking: Ranking, run_date: date, window: Days | None, comparison: Comparison | None = None
    ) -> list[str]:
        """Write the results, then return the checks that they fail."""
        for output in self.outputs:
            announce("Writing the results")
            output.write(_result_records(ranking, run_date, window, comparison), run_date)
        if not self.checks:
            return []
        return failures(self.checks, ranking.records(), comparison.records() if comparison else [])


def segment_records(ranking: Ranking) -> list[tuple[Ranking, Record]]:
    """The features of all rows and then of each segment, each with the ranking that it is from."""
    named = [(None, ranking), *((value_text(value), segment) for value, segment in ranking.segments.items())]
    return [(own, {"segment": name} | record) for name, own in named for record in own.records()]


def _result_records(
    ranking: Ranking, run_date: date, window: Days | None, comparison: Comparison | None
) -> list[Record]:
    options = ranking.options.changed(["columns", "target", "entity", "segments", "scoring", "rates", "reading"])
    if ranking.criterion != "entropy":
        options["criterion"] = ranking.criterion
    start, end = window or (None, None)
    shared = {
        "run_date": run_date,
        "window_start": start,
        "window_end": end,
        "label": ranking.label,
        "options": json.dumps(options, default=str, sort_keys=True),
        "version": __version__,
    }
    drift = {row["feature"]: row for row in comparison.records()} if comparison else {}
    records = []
    for own, record in segment_records(ranking):
        changes = drift.get(record["feature"]) if own is ranking else None
        changed = {"psi": changes and changes["psi"], "drift": changes and " ".join(changes["changes"])}
        records.append(shared | {"rows": own.rows} | record | changed)
    return records
