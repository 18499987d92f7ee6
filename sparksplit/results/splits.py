"""A split and its branches."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparksplit.errors import listing
from sparksplit.reports import explanations, pages, terminal
from sparksplit.reports.summaries import BranchMeans, SplitSummary
from sparksplit.results.labels import Branch, Context
from sparksplit.schema.cells import WEIGHT, rows_in
from sparksplit.schema.values import Value, value_text
from sparksplit.splitting.rule import Predicate, Rule
from sparksplit.statistics.features import FeatureStatistics
from sparksplit.statistics.means.statistic import deviations_of, means_of

_MOST_NAMED_BRANCHES = 6  # more would not fit a line of the ranking


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Split:
    """The best way to divide the rows by one feature."""

    feature: str
    gain: float
    luck: float
    score: float
    rule: Rule
    statistics: FeatureStatistics
    context: Context

    @property
    def truncated(self) -> bool:
        """The feature has too many values to list, so its branches have no conditions, and some may be left out."""
        return self.statistics.unlisted is not None

    @property
    def thresholds(self) -> list[Value]:
        """Each the largest value of its branch, in the column's own type."""
        return list(self.rule.thresholds)

    @property
    def threshold(self) -> Value:
        """`x <= threshold` goes left. None for categories, several intervals, and present against missing."""
        return self.thresholds[0] if len(self.thresholds) == 1 else None

    @property
    def branches(self) -> list[Branch]:
        outcomes, cells = self.context.outcomes, self._cells()
        return [
            outcomes.branch(
                cells[..., place],
                f"{self.feature} {self._branch_text(place)}",
                None if self.truncated else predicate.sql,
            )
            for place, predicate in enumerate(self._predicates)
        ]

    @property
    def summary(self) -> str:
        """The split without the feature's name."""
        rule, by_values = self.rule, f"by its {self.statistics.values:,} values"
        if rule.branches <= 2:
            return self._branch_text(0)
        if self._is_withheld:
            return f"in {rule.branches} ranges" if rule.thresholds else by_values
        if rule.thresholds:
            cuts = listing([value_text(threshold, rule.column.type) for threshold in rule.shown])
            return f"cut at {cuts}; missing apart" if self._predicates[-1].is_only_missing else f"cut at {cuts}"
        if rule.branches > _MOST_NAMED_BRANCHES or self.truncated:
            return by_values if rule.missing_branch is None else f"{by_values} and missing"
        names = (
            predicate.text.removeprefix("= ").removeprefix("is ").removeprefix("in ") for predicate in self._predicates
        )
        return f"by value: {' | '.join(names)}"

    @property
    def text(self) -> str:
        return f"{self.feature} {self.summary}"

    @property
    def sentence(self) -> str:
        """What the split says, for someone who has never heard of entropy."""
        return explanations.sentence(self.feature, self.contrast)

    @cached_property
    def contrast(self) -> explanations.Contrast:
        """The parts of its `sentence`."""
        return explanations.contrast(self._for_reports())

    def explain(self) -> explanations.Explanation:
        """The arithmetic from the counts to the score."""
        return explanations.explain(self._for_reports())

    def __repr__(self) -> str:
        return terminal.split_text(self._for_reports())

    def _repr_html_(self) -> str:
        return pages.split_html(self._for_reports(), self.sentence)

    @cached_property
    def _predicates(self) -> list[Predicate]:
        return self.rule.predicates()

    @property
    def _is_withheld(self) -> bool:
        return self.feature in self.context.withheld

    def _cells(self) -> np.ndarray:
        """(layer, stratum, branch). Not kept, since under many classes they are large."""
        return self.statistics.statistic.aligned(self.statistics.branch_cells(), self.context.statistic)

    def _branch_text(self, branch: int) -> str:
        predicate = self._predicates[branch]
        or_missing = " or missing" if predicate.missing else ""
        if self._is_withheld and not predicate.is_only_missing:
            return f"in {'range' if self.rule.thresholds else 'set'} {branch + 1} (values not shown){or_missing}"
        if self.truncated and self.rule.branches <= 2:
            return f"in set {branch + 1} of its {self.statistics.values:,} values{or_missing}"
        return predicate.text

    def _for_reports(self) -> SplitSummary:
        cells, own, means = self._cells(), self.statistics, None
        totals = own.statistic.aligned(own.totals, self.context.statistic)
        if (centre := self.context.outcomes.centre) is not None:
            means = BranchMeans(
                means=means_of(cells, centre),
                variances=deviations_of(cells) ** 2,
                mean=float(means_of(totals, centre)),
                variance=float(deviations_of(totals)) ** 2,
            )
        return SplitSummary(
            feature=self.feature,
            text=self.text,
            label=self.context.label_summary,
            criterion=self.context.options.criterion,
            gain=self.gain,
            luck=self.luck,
            score=self.score,
            branch_texts=[self._branch_text(branch) for branch in range(self.rule.branches)],
            branch_rows=rows_in(cells),
            weights=cells[WEIGHT],
            totals=totals[WEIGHT],
            means=means,
            is_weighted=self.context.options.weight is not None,
            entity=self.context.options.entity,
            truncated=self.truncated,
        )
