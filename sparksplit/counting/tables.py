"""All the histograms of some rows, with the columns that they were counted from."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from sparksplit.counting.distributions import rows_alone
from sparksplit.counting.histograms import CategoricalHistogram, Histogram, Totals
from sparksplit.counting.request import ALL_ROWS, DETAIL, UNLABELLED, Group, Key
from sparksplit.counting.statistic import Target
from sparksplit.errors import SparksplitError
from sparksplit.options.table import Options
from sparksplit.schema.arrays import array_of
from sparksplit.schema.columns import Column


@dataclass(frozen=True, eq=False, kw_only=True)
class CountTables:
    target: Target
    segment: Column | None
    columns: tuple[Column, ...]  # the features, with those that were skipped
    totals: dict[Group, Totals]
    histograms: dict[Key, Histogram]
    origin: str = ""  # what messages call them
    left_out: frozenset[str] = frozenset()  # columns that name rows, and so were not saved
    time_zone: str | None = None  # in which a day was cut
    has_ended: bool = True  # of that day, when it was counted

    @property
    def nbytes(self) -> int:
        return sum(histogram.nbytes for histogram in self.histograms.values())

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.columns]

    def overall(self, feature: str) -> Histogram | None:
        """Of all the rows with a label; None if there are none, or for a column that was not counted."""
        return self.histograms.get(Key(ALL_ROWS, feature))

    def distribution(self, feature: str) -> Histogram | None:
        """Of all rows, with a label or not, in the most detail that there is."""
        if self.segment and feature == self.segment.name:
            return self._of_segments(self.segment)
        if (detail := self.histograms.get(Key(DETAIL, feature))) is not None:
            return detail
        found = (self.histograms.get(Key(group, feature)) for group in (ALL_ROWS, UNLABELLED))
        parts = [rows_alone(part, self.target) for part in found if part is not None]
        return type(parts[0]).merged(parts) if parts[1:] else parts[0] if parts else None

    def _of_segments(self, segment: Column) -> Histogram:
        parts = []
        for group, totals in self.totals.items():
            if group.segment:
                values = array_of([] if group.segment.value is None else [group.segment.value], segment.type)
                cells, missing = np.repeat(totals.cells[..., None], len(values), -1), totals.cells * (not len(values))
                parts.append(rows_alone(CategoricalHistogram(totals.statistic, cells, missing, values), self.target))
        return CategoricalHistogram.merged(cast(list[CategoricalHistogram], parts))

    def has_values(self, feature: str) -> bool:
        return any(len(self.histograms.get(Key(group, feature)) or ()) for group in (ALL_ROWS, UNLABELLED))

    @property
    def labelled_rows(self) -> int:
        return self.totals[ALL_ROWS].rows if ALL_ROWS in self.totals else 0

    @property
    def rows(self) -> int:
        """All of them. Formats 1 and 2 kept only the number of those without a label."""
        return sum(own.rows + own.unlabelled for group, own in self.totals.items() if group in (ALL_ROWS, UNLABELLED))

    def labelled(self) -> CountTables:
        """What can be scored, with the number of the other rows in its totals."""
        if not self.labelled_rows:
            label = self.target.label
            cause = f"no row of them has a {label.name!r}" if label else "they were counted without a label"
            raise SparksplitError(f"These counts can be compared but not scored: {cause}. Count rows that have one.")
        totals = {}
        for group, own in self.totals.items():
            if group.part == "labelled":
                others = self.totals.get(group._replace(part="unlabelled"))
                totals[group] = replace(own, unlabelled=own.unlabelled + (others.rows if others else 0))
        histograms = {key: histogram for key, histogram in self.histograms.items() if key.group in totals}
        return replace(self, totals=totals, histograms=histograms)

    @property
    def role_columns(self) -> dict[str, Column | None]:
        """By the option that names each."""
        target = self.target
        return {"label": target.label, "weight": target.weight, "frequency": target.frequency, "by": self.segment}

    @property
    def roles(self) -> dict[str, str | None]:
        return {role: column.name if column else None for role, column in self.role_columns.items()}

    @property
    def typed_columns(self) -> list[Column]:
        """Those that new text should be read like: a column with no values has no type to keep."""
        features = [column for column in self.columns if self.has_values(column.name)]
        return [*filter(None, self.role_columns.values()), *features]

    def called(self, name: str) -> CountTables:
        """Unless they have a name already."""
        return replace(self, origin=self.origin or name)

    def only(self, features: Collection[str]) -> CountTables:
        columns = tuple(column for column in self.columns if column.name in features)
        histograms = {key: histogram for key, histogram in self.histograms.items() if key.feature in features}
        return replace(self, columns=columns, histograms=histograms)

    def without(self, features: Collection[str]) -> CountTables:
        return self.only(set(self.features).difference(features))

    def without_ids(self, ids: frozenset[str]) -> CountTables:
        return replace(self.without(ids), left_out=self.left_out | ids)

    def with_segment_totals_alone(self) -> CountTables:
        return replace(self, histograms={key: own for key, own in self.histograms.items() if not key.group.segment})

    def without_segments(self) -> CountTables:
        totals = {group: own for group, own in self.totals.items() if not group.segment}
        return replace(self.with_segment_totals_alone(), segment=None, totals=totals)

    def as_counted(self, options: Options) -> Options:
        """With the options that these rows were counted with."""
        columns = (*self.columns, *filter(None, self.role_columns.values()))
        markers = {column.name: column.missing_values for column in columns if column.missing_values}
        roles = self.roles
        return replace(
            options,
            label=str(roles["label"]),
            weight=roles["weight"],
            frequency=roles["frequency"],
            by=roles["by"],
            categorical=tuple(column.name for column in columns if column.categorical),
            numeric=tuple(column.name for column in columns if column.from_text),
            missing_values=markers or None,
        )
