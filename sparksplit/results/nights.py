"""The result of `scheduled`."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import date

from sparksplit.errors import ChecksFailed, counted
from sparksplit.reports import pages, terminal
from sparksplit.reports.layout import wrapped
from sparksplit.results.comparisons import Comparison
from sparksplit.results.rankings import Ranking
from sparksplit.sources.locations import PathLike
from sparksplit.storage.documents import REPORT


@dataclass(eq=False, repr=False, kw_only=True)
class Night:
    """A nightly run. Of a range of run dates, it has the last one's results and the failed checks of all."""

    first_date: date
    run_date: date
    ranking: Ranking | None  # none until the window has labels
    comparison: Comparison | None  # none until there is a baseline
    failures: list[str]
    checks: list[str]
    notes: list[str]
    inputs: tuple[str, ...]  # the paths that were read

    def raise_if_failed(self) -> None:
        """So that a notebook's job fails, as the command does with status 3."""
        if self.failures:
            raise ChecksFailed("\n".join(self.failures))

    def to_json(self) -> str:
        """What `--format json` prints: the ranking's keys, with `run_date`, `failures` and `drift`."""
        drift = json.loads(self.comparison.to_json()) if self.comparison else None
        own = {"run_date": str(self.run_date), "failures": self.failures, "drift": drift}
        ranked = self.ranking.to_dict() if self.ranking else {}
        return json.dumps(ranked | own | {"notes": [*ranked.get("notes", ()), *self.notes]}, indent=2, allow_nan=False)

    def to_text(self, top: int = terminal.TOP, blocks: bool = False) -> str:
        """What `print` shows, with this many features."""
        sections = [
            "\n".join(wrapped([self._verdict, *self.notes])),
            self.comparison and self.comparison.to_text(top),
            self.ranking and self.ranking.to_text(top, blocks),
        ]
        return "\n\n".join(section for section in sections if isinstance(section, str))

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page that opens with any failed checks, also written to `path` if given."""
        return REPORT.saved(self._html(whole_page=True), path, self.inputs)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self._html(whole_page=False)

    @property
    def _verdict(self) -> str:
        dates = str(self.run_date) if self.first_date == self.run_date else f"{self.first_date} to {self.run_date}"
        if self.failures:
            return f"{dates}: {counted(len(self.failures), 'check')} failed."
        return f"{dates}: no check failed ({', '.join(self.checks) or 'none is set'})."

    def _html(self, whole_page: bool) -> str:
        return pages.rendered(
            "night",
            whole_page,
            verdict=self._verdict,
            failures=self.failures,
            notes=self.notes,
            comparison=self.comparison and self.comparison.for_reports(),
            ranking=self.ranking and self.ranking.for_page(whole_page),
        )
