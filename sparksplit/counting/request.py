"""What one scan should count, and what it gives back."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, tzinfo
from typing import Generic, Literal, NamedTuple, TypeVar

from sparksplit.counting.bins import Windows
from sparksplit.counting.histograms import Totals
from sparksplit.counting.statistic import Target, TargetStatistic
from sparksplit.limits import FOLDS, MAX_HISTOGRAM_CLASSES
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value
from sparksplit.splitting.rule import Rule
from sparksplit.splitting.tree import ROOT, NodePath

Result = TypeVar("Result")


class Segment(NamedTuple):
    value: Value  # None for the rows that have none


class Group(NamedTuple):
    """Some of the rows. What it leaves unsaid does not narrow them."""

    day: date | None = None
    segment: Segment | None = None
    node: NodePath = ROOT
    # Kept counts also have the rows without a label; and all rows alone, in "detail", where a number is crowded.
    part: Literal["labelled", "unlabelled", "detail"] = "labelled"

    @property
    def across_segments(self) -> Group:
        return self._replace(segment=None)

    @property
    def sort_key(self) -> tuple[bool, Value]:
        """Among segments: by value, and missing last."""
        value = self.segment.value if self.segment else None
        return value is None, value


ALL_ROWS, UNLABELLED, DETAIL = Group(), Group(part="unlabelled"), Group(part="detail")


class Key(NamedTuple):
    """Names one histogram."""

    group: Group
    feature: str
    bucket: int = 0  # where a large category is spread by the hash of its values


@dataclass(frozen=True)
class BySegment:
    """Group rows by their day, by a column's value, or by both."""

    segment: Column | None
    day: Column | None = None
    zone: tzinfo = UTC

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.day, self.segment) if column]


@dataclass(frozen=True)
class ByNode:
    """Group rows by the leaf that these rules lead them to."""

    rules: Mapping[NodePath, Rule]

    @property
    def columns(self) -> list[Column]:
        return [rule.column for rule in self.rules.values()]


@dataclass(frozen=True)
class Pairs:
    """Count each feature, in the levels of its rule among `seconds`, against the levels of the `firsts`."""

    firsts: tuple[Rule, ...]
    seconds: Mapping[str, Rule]

    def firsts_for(self, feature: str) -> tuple[Rule, ...]:
        """Where its own rule is among them, the later ones have the same pairs turned round, and are left out."""
        rule = self.seconds[feature]
        return self.firsts[: self.firsts.index(rule)] if rule in self.firsts else self.firsts


@dataclass(frozen=True)
class Request:
    target: Target
    features: tuple[Column, ...]
    grouping: BySegment | ByNode | None = None
    only: frozenset[Key] | None = None  # default: every feature in every group
    windows: Mapping[Key, Windows] = field(default_factory=dict)
    inside_only: bool = False  # rows outside all windows do not matter, so a reader may drop them
    buckets: int = 0  # spread categories over this many hash buckets, instead of giving up on large ones
    most_histogram_classes: int = MAX_HISTOGRAM_CLASSES
    pairs: Pairs | None = None  # in the place of a histogram per feature
    rules: Mapping[str, Rule] = field(default_factory=dict)  # count these features by branch, not by value
    with_unlabelled: bool = False  # count the rows without a label too, in groups of their own
    entity: Column | None = None  # count apart in each fold of its values

    @property
    def columns(self) -> list[Column]:
        return self.columns_for(self.features)

    def columns_for(self, features: Sequence[Column]) -> list[Column]:
        needed = [*self.target.columns, *(self.grouping.columns if self.grouping else ()), *features]
        needed += [rule.column for rule in self.pairs.firsts] if self.pairs else []
        needed += [self.entity] if self.entity else []
        return list({column.name: column for column in needed}.values())

    @property
    def segment(self) -> Column | None:
        """With one, its segments' rows are also counted together."""
        return self.grouping.segment if isinstance(self.grouping, BySegment) else None

    def width(self, statistic: TargetStatistic) -> int:
        """What a bin counts as in limits and budgets."""
        return statistic.width * (FOLDS if self.entity else 1)

    def of_features(self, features: Sequence[Column]) -> Request:
        names = {column.name for column in features}
        windows = {key: own for key, own in self.windows.items() if key.feature in names}
        return replace(self, features=tuple(features), windows=windows)

    def narrowed_to(self, keys: Collection[Key]) -> Request:
        names = {key.feature for key in keys}
        features = tuple(column for column in self.features if column.name in names)
        return replace(self, features=features, only=frozenset(keys))


@dataclass
class ScanResult(Generic[Result]):
    """Of a whole scan, or of any part of one."""

    totals: dict[Group, Totals] = field(default_factory=dict)
    features: dict[Key, Result] = field(default_factory=dict)
    # Categories that outgrew one histogram, with the most bytes that a value of theirs took on average in any part.
    too_large: dict[Key, float] = field(default_factory=dict)

    def by_key(self) -> Iterator[tuple[Key | Group, ScanResult[Result]]]:
        """In pieces. Those with one key must meet to be merged."""
        for group, totals in self.totals.items():
            yield group, ScanResult(totals={group: totals})
        for key, result in self.features.items():
            yield key, ScanResult(features={key: result})
        for key, value_bytes in self.too_large.items():
            yield key, ScanResult(too_large={key: value_bytes})

    def update(self, other: ScanResult[Result]) -> None:
        """With a part that has other keys."""
        self.totals |= other.totals
        self.features |= other.features
        self.too_large |= other.too_large
