"""What reports are drawn from: plain records that results fill in. Nothing here can reach data, a store or Spark."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sparksplit.options.table import Options
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value
from sparksplit.splitting.tree import NodePath
from sparksplit.statistics.changes import FeatureChange
from sparksplit.statistics.metrics import Metrics


@dataclass(frozen=True, kw_only=True)
class Provenance:
    source: str
    where: str | None
    options: list[str]  # those that were changed, with their values
    run_date: str


@dataclass(frozen=True, kw_only=True)
class LabelSummary:
    name: str
    rows: int
    class_rows: dict[Value, int]  # empty for a numeric label
    class_weights: dict[Value, float]
    mean: float | None  # none for classes
    std: float
    unlabelled_rows: int
    positive: Value  # the class that rates refer to
    positive_is_rarest: bool = False  # rather than asked for, or a 1
    is_weighted: bool = False
    order: tuple[Value, ...] = ()  # of more than two classes, if they have one

    @property
    def classes(self) -> list[Value]:
        return list(self.class_rows)


@dataclass(frozen=True, kw_only=True)
class FeatureLine:
    name: str
    rank: int
    metrics: Metrics
    split: str | None  # without the feature's name
    kept_by_cut: float | None = None  # of a number's information, where one cut misses much of it
    flags: dict[str, str]  # with their reasons

    @property
    def is_doubtful(self) -> bool:
        return "id_like" in self.flags or "leak" in self.flags


@dataclass(frozen=True, eq=False, kw_only=True)
class BinsSummary:
    column: Column
    names: list[str]
    weights: np.ndarray  # (class, bin)
    has_missing: bool  # as the last bin
    cuts: list[int]  # the bins after which the split cuts
    table: pd.DataFrame  # with the columns of `Feature.bins`
    has_rates: bool  # a mean or the rate of one class says something
    curve: pd.DataFrame  # of `Feature.gain_curve`
    thresholds: list[Value]


@dataclass(frozen=True, kw_only=True)
class FeatureSummary:
    line: FeatureLine
    label: LabelSummary
    options: Options
    sentence: str  # what its split says, or why it has none
    at_least: Value  # of classes with an order, the lowest that the sentence's rates include
    withheld: bool  # its values name rows
    bins: BinsSummary | None


@dataclass(frozen=True, eq=False, kw_only=True)
class BranchMeans:
    means: np.ndarray  # (branch,)
    variances: np.ndarray
    mean: float  # of all their rows
    variance: float


@dataclass(frozen=True, eq=False, kw_only=True)
class SplitSummary:
    feature: str
    text: str
    label: LabelSummary
    criterion: str
    gain: float
    luck: float
    score: float
    branch_texts: list[str]  # without the feature's name
    branch_rows: np.ndarray  # (branch,)
    weights: np.ndarray  # (class, branch)
    totals: np.ndarray  # (class,), with any branches that a truncated split leaves out
    means: BranchMeans | None  # of a numeric label, whose rows are all of one class here
    is_weighted: bool
    entity: str | None
    truncated: bool


@dataclass(frozen=True, kw_only=True)
class SegmentLine:
    value: Value
    rows: int
    score: float | None
    split: str | None  # the branch of its best split that stands out
    rates: tuple[str, str]  # there and in its other rows


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentsSummary:
    largest: list[SegmentLine]
    ranked: int  # how many there are
    small: dict[Value, int]  # with their rows
    disagreements: pd.DataFrame
    flips: list[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class RankingSummary:
    label: LabelSummary
    options: Options
    impurity: float
    features: int  # how many there are
    lines: list[FeatureLine]  # of those to list
    details: list[FeatureSummary]
    without_split: dict[str, str]  # with the reason
    best: str | None
    sentence: str | None  # of the best split
    leak: str | None  # why the best may be one
    moved_ids: list[str]  # that score more than features above them
    about: Provenance
    close_runner_up: str | None
    least_q_value: float
    segments: SegmentsSummary | None
    history: pd.DataFrame | None = None
    notes: list[str]
    reader: str


@dataclass(frozen=True, kw_only=True)
class NodeLine:
    path: NodePath
    text: str  # of the branch that leads to it
    rows: int
    weights: dict[Value, float]
    mean: float | None
    figures: str  # its rows, with their rate or their mean
    verdict: str | None  # in a leaf
    values: list[str]  # all those of its branch, if the text leaves some out
    takes_the_rest: bool  # of its parent's rows: values that were never seen


@dataclass(frozen=True, kw_only=True)
class TreeSummary:
    about: Provenance | None
    label: LabelSummary
    nodes: list[NodeLine]  # each before those below it
    notes: list[str]

    @property
    def leaves(self) -> int:
        return sum(node.verdict is not None for node in self.nodes)

    @property
    def depth(self) -> int:
        return max(len(node.path) for node in self.nodes)


@dataclass(frozen=True, eq=False, kw_only=True)
class SelectionSummary:
    about: Provenance
    label: str
    method: str
    criterion: str
    picks: pd.DataFrame
    passed_over: pd.DataFrame
    notes: list[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class ComparisonSummary:
    label: str | None
    periods: list[str]  # a line on each side
    alerts: list[str]  # on the rows as a whole
    verdict: str
    table: pd.DataFrame
    changes: list[FeatureChange]  # in the table's order
    about: Provenance
    notes: list[str]


@dataclass(frozen=True, eq=False, kw_only=True)
class GridSummary:
    names: tuple[str, str]
    levels: list[list[str]]  # of each
    label: LabelSummary
    positive: Value
    rates: np.ndarray  # (first, second); or means
    rows: np.ndarray
    cell: tuple[int, int]  # the one that lies furthest above the sum of the two effects
    if_additive: float  # its rate under that sum


@dataclass(frozen=True, eq=False, kw_only=True)
class InteractionsSummary:
    about: Provenance
    label: LabelSummary
    options: Options
    features: int
    found: int  # pairs that are beyond noise
    pairs: pd.DataFrame  # of those, the ones to list
    grids: list[GridSummary]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class BinTableSummary:
    summary: dict[str, Value]  # its row of `Binning.to_pandas`
    label: LabelSummary
    bins: list[dict[str, Value]]
    total: dict[str, Value]
    flags: dict[str, str]  # with their reasons


@dataclass(frozen=True, kw_only=True)
class BinningSummary:
    about: Provenance | None
    csv: str  # of every bin table, for a whole page to offer
    label: LabelSummary
    weight: str | None
    features: int  # how many there are
    tables: list[BinTableSummary]  # of those to list
    notes: list[str]
