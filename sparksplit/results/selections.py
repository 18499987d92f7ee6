"""The result of `select`."""

from __future__ import annotations

import json
from dataclasses import dataclass

import pandas as pd

from sparksplit.algorithms.candidates import Candidate
from sparksplit.reports import pages, terminal, words
from sparksplit.reports.summaries import Provenance, SelectionSummary
from sparksplit.sources.locations import PathLike
from sparksplit.storage.documents import REPORT


@dataclass(eq=False, repr=False, kw_only=True)
class Selection:
    """Features that together say most about the label."""

    label: str
    method: str
    criterion: str
    picks: list[Candidate]
    others: list[Candidate]
    left_out: dict[str, str]  # never candidates, with the reason
    notes: list[str]
    about: Provenance
    inputs: tuple[str, ...]  # the paths that were read

    @property
    def features(self) -> list[str]:
        """In the order picked."""
        return [candidate.name for candidate in self.picks]

    def to_pandas(self) -> pd.DataFrame:
        """Per pick: its information alone, the least that it adds to any one earlier pick, and the method's merit.

        They are in bits or, for a numeric label, in shares of its variance.
        """
        rows = [(at, one.name, one.alone, one.adds, one.merit) for at, one in enumerate(self.picks, 1)]
        return pd.DataFrame(rows, columns=["pick", "feature", "information", "adds", "merit"])

    @property
    def passed_over(self) -> pd.DataFrame:
        """Features that alone say more than some pick does, each with the pick that it overlaps, if any."""
        weakest = min((pick.alone for pick in self.picks), default=0.0)
        passed = [one for one in self.others if one.significant and (one.alone >= weakest or one.redundant)]
        rows = [(one.name, one.alone, one.adds, one.overlaps) for one in sorted(passed, key=lambda one: -one.alone)]
        return pd.DataFrame(rows, columns=["feature", "information", "adds", "redundant_with"])

    def to_json(self) -> str:
        """What `--format json` prints."""
        tables = {"picks": self.to_pandas().to_dict("records"), "passed_over": self.passed_over.to_dict("records")}
        plain = {"label": self.label, "method": self.method, "features": self.features, **tables}
        return json.dumps(plain | {"left_out": self.left_out, "notes": self.notes}, indent=2)

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page, also written to `path` if given."""
        return REPORT.saved(pages.selection_html(self._for_reports(), whole_page=True), path, self.inputs)

    def __repr__(self) -> str:
        return terminal.selection_text(self._for_reports())

    def _repr_html_(self) -> str:
        return pages.selection_html(self._for_reports(), whole_page=False)

    def _for_reports(self) -> SelectionSummary:
        notes = [*words.left_out_lines(self.left_out), *self.notes]
        return SelectionSummary(
            about=self.about,
            label=self.label,
            method=self.method,
            criterion=self.criterion,
            picks=self.to_pandas(),
            passed_over=self.passed_over,
            notes=notes,
        )
