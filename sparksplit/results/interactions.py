"""The result of `interactions`."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sparksplit.algorithms.pairs import Pair, PairTables, Survey
from sparksplit.errors import SparksplitError, nearest
from sparksplit.reports import pairs as views
from sparksplit.reports import terminal, words
from sparksplit.reports.summaries import GridSummary, InteractionsSummary, Provenance
from sparksplit.results.labels import Context
from sparksplit.schema.cells import ratio, rows_in, weight_in
from sparksplit.sources.locations import PathLike
from sparksplit.splitting.grids import coarsened
from sparksplit.statistics.metrics import SIGNIFICANT
from sparksplit.statistics.tails import log_q_values, probability
from sparksplit.storage.documents import REPORT
from sparksplit.storage.records import Record

_SLIGHT_SHARE = 0.02  # of a pair's score, that a simpler grid may lose at each merge
_SLIGHT_LUCKS = 30  # as a chi-square: about what merging two levels loses of noise
_TEXT_GRIDS, _PAGE_GRIDS = 3, 20


@dataclass(eq=False, repr=False, kw_only=True)
class Interactions:
    """Pairs of features, by what they say together beyond their separate effects."""

    context: Context
    about: Provenance
    survey: Survey
    tables: PairTables
    features: list[str]  # all of whose pairs were tested
    notes: list[str]
    inputs: tuple[str, ...]  # the paths that were read

    @property
    def label(self) -> str:
        return self.context.label

    @property
    def left_out(self) -> dict[str, str]:
        """Columns that no pair could use, with the reason."""
        return self.survey.left_out

    @property
    def pairs(self) -> list[Pair]:
        """Those that are beyond noise, best first."""
        return list(zip(self._found["first"], self._found["second"], strict=True))

    def to_pandas(self) -> pd.DataFrame:
        """A row for every pair that was tested: those that are beyond noise, then the others, each by score."""
        return self._table.copy()

    def grid(self, first: str, second: str) -> pd.DataFrame:
        """The rate, or the mean, in a few levels of each: a row per level of `first`. `attrs["rows"]` has the rows."""
        in_any_case = {name.casefold(): name for name in self.features}
        first, second = (
            one if one in self.features else in_any_case.get(one.casefold(), one) for one in (first, second)
        )
        for name in (first, second):
            if name not in self.features:
                raise SparksplitError(f"No pair has {name!r}. {nearest(name, self.features)}")
        if first == second:
            raise SparksplitError("A grid takes two different features.")
        grid = self._grid(first, second)
        index, columns = (pd.Index(own, name=name) for own, name in zip(grid.levels, grid.names, strict=True))
        table = pd.DataFrame(np.where(grid.rows > 0, grid.rates, np.nan), index, columns)
        table.attrs |= {"positive": grid.positive, "rows": grid.rows.astype(np.int64).tolist()}
        return table

    def records(self) -> list[Record]:
        """The rows of `to_pandas()`, as dictionaries."""
        return self._table.to_dict("records")

    def to_json(self) -> str:
        """What `--format json` prints."""
        plain = {"label": self.label, "rows": self.context.totals.rows, "pairs": self.records()}
        return json.dumps(plain | {"left_out": self.left_out, "notes": self.notes}, indent=2, allow_nan=False)

    def to_text(self, top: int = terminal.TOP) -> str:
        """What `print` shows, with this many pairs."""
        return views.interactions_text(self._for_reports(top, _TEXT_GRIDS))

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page, also written to `path` if given."""
        page = views.interactions_html(self._for_reports(len(self._found), _PAGE_GRIDS), whole_page=True)
        return REPORT.saved(page, path, self.inputs)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return views.interactions_html(self._for_reports(terminal.TOP, _TEXT_GRIDS), whole_page=False)

    @cached_property
    def _table(self) -> pd.DataFrame:
        scores, unit = list(self.tables.scores.values()), self.context.statistic.information.unit
        log_ps = np.array([own.log_p for own in scores])
        table = pd.DataFrame(list(self.tables.scores), columns=["first", "second"]).assign(
            score=[own.score * unit for own in scores],
            p_value=list(map(probability, log_ps)),
            q_value=list(map(probability, log_q_values(log_ps))),
            gain=[own.gain * unit for own in scores],
            luck=[own.luck * unit for own in scores],
            log10_p_value=log_ps / math.log(10),
        )
        order = np.lexsort((-(table["score"] / unit).round(12), table["q_value"] >= SIGNIFICANT))
        return table.iloc[order].reset_index(drop=True)

    @property
    def _found(self) -> pd.DataFrame:
        return self._table[self._table["q_value"] < SIGNIFICANT]

    def _grid(self, first: str, second: str) -> GridSummary:
        statistic, rows = self.context.statistic, self.context.totals.rows
        by_luck = statistic.information_of_bits(_SLIGHT_LUCKS * statistic.degrees / (2 * rows * math.log(2)))
        score = self.tables.score(first, second).score
        slight = max(_SLIGHT_SHARE * score, min(by_luck, score / 4))
        rules = [self.survey.levels[name].rule for name in (first, second)]
        counted = self.tables.table(first, second)
        cells, rules = coarsened(counted, rules, statistic.information, slight, statistic.shape[0])

        # The cell, and with many classes also the class, that lies furthest above the sum of the two effects.
        fit, cells = statistic.additive_fit(cells[:, :, None]), cells[: statistic.shape[0]]
        excess = (statistic.outcome_sums(cells) - fit.expected[:, 0]) * (fit.variances[:, 0] > 0)
        standardised = ratio(excess, np.sqrt(fit.variances[:, 0]))
        positive = self.context.positive
        if len(statistic.strata) > 2 and self.context.options.positive is None:
            positive = statistic.strata[int(standardised.max((1, 2)).argmax())]
        outcome = list(statistic.strata).index(positive) if statistic.strata else 0
        cell = np.unravel_index(standardised[outcome].argmax(), standardised[outcome].shape)
        rates, surplus = statistic.rates(cells, positive), excess[outcome][cell] / (weight_in(cells)[cell] or 1)
        return GridSummary(
            names=(first, second),
            levels=[[predicate.text for predicate in rule.predicates()] for rule in rules],
            label=self.context.label_summary,
            positive=positive,
            rates=rates,
            rows=rows_in(cells),
            cell=(int(cell[0]), int(cell[1])),
            if_additive=float(rates[cell] - surplus * math.sqrt(statistic.information.unit)),
        )

    def _for_reports(self, listed: int, grids: int) -> InteractionsSummary:
        return InteractionsSummary(
            about=self.about,
            label=self.context.label_summary,
            options=self.context.options,
            features=len(self.features),
            found=len(self._found),
            pairs=self._found.head(listed),
            grids=[self._grid(*pair) for pair in self.pairs[:grids]],
            notes=[*words.left_out_lines(self.left_out), *self.notes],
        )
