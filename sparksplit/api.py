"""The library's entry points: check the options, open the data, and hand back results.

Each spells its options out, so that an editor shows them. A test keeps these lists in step with `options/table.py`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Never

import pandas as pd
import pyarrow as pa

from sparksplit.algorithms.binning import fit_rows
from sparksplit.algorithms.constraints import constraints_of
from sparksplit.algorithms.counts import count_tables
from sparksplit.algorithms.history import history_table
from sparksplit.algorithms.pairs import all_pairs, survey
from sparksplit.algorithms.plans import Plan, make_plan, scoring_options
from sparksplit.algorithms.refinement import refine
from sparksplit.algorithms.scores import score_rows
from sparksplit.algorithms.selection import check_candidates, pick
from sparksplit.algorithms.targets import settled_criterion, with_target
from sparksplit.algorithms.trees import grow
from sparksplit.counting.request import ALL_ROWS
from sparksplit.engines.opening import Data
from sparksplit.errors import SparksplitError, listing, raise_together
from sparksplit.options.table import (
    FOR_BINS,
    FOR_COUNT,
    FOR_INTERACTIONS,
    FOR_RANK,
    FOR_SELECT,
    FOR_TREE,
    Markers,
    documented,
    options_among,
)
from sparksplit.progress import announce
from sparksplit.reports.progress import progress_in_notebook
from sparksplit.reports.summaries import Provenance
from sparksplit.results.binnings import Binning, binning_of
from sparksplit.results.comparisons import Comparison, comparison_of
from sparksplit.results.counts import Counts, counts_of
from sparksplit.results.interactions import Interactions
from sparksplit.results.labels import Context, Outcomes
from sparksplit.results.provenance import provenance
from sparksplit.results.rankings import Ranking, ranking_of
from sparksplit.results.selections import Selection
from sparksplit.results.trees import Tree
from sparksplit.schema.columns import note_texts
from sparksplit.schema.values import Value
from sparksplit.sources.locations import PathLike
from sparksplit.sources.spark.sessions import Spark
from sparksplit.statistics.flags import entity_notes
from sparksplit.storage.merging import harmonised
from sparksplit.storage.periods import Period
from sparksplit.storage.store import Store


@documented
@progress_in_notebook()
def rank(
    data: Data | None = None,
    label: str | None = None,
    *,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    missing_values: Markers | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    label_bins: int | None = None,
    entity: str | None = None,
    by: str | None = None,
    criterion: str = "auto",
    split: str = "auto",
    rank_by: str = "score",
    min_leaf: float = 1,
    tolerance: float = 1e-3,
    positive: Value = None,
    min_rows: int = 30,
    table: str | None = None,
    where: str | None = None,
    input_format: str | None = None,
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    skip_ragged: bool = False,
    rename_duplicates: bool = False,
    sheet: str | None = None,
    spark: Spark = None,
    **unknown: Never,
) -> Ranking:
    """Rank the features by what they say about the label, and find each one's best split.

    `data` is a Spark, pandas or Polars frame, an Arrow table, a path, a glob or a list of paths. `spark` is the
    session that reads a path: by default the active one, or else none; False rules Spark out.
    """
    opened = make_plan(data, options_among(locals(), unknown), FOR_RANK, spark)
    with opened.staged(many_scans=False) as staged:
        plan = with_target(staged)
        scores = score_rows(plan.dataset, plan.request(), plan.options)
        refine(plan.dataset, plan.request(), plan.options, scores)
    ranking = ranking_of(
        scores,
        target=plan.target,
        columns=plan.columns,
        options=plan.options,
        reader=opened.dataset.reader,
        notes=plan.notes,
        inputs=plan.dataset.inputs,
        description=opened.dataset.source.description,
    )
    ranking.notes += entity_notes(plan.entity, scores.totals[ALL_ROWS], scores.features[ALL_ROWS])
    return ranking


@documented
@progress_in_notebook()
def grow_tree(
    data: Data | None = None,
    label: str | None = None,
    *,
    max_depth: int = 3,
    min_gain: float = 0.0,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    missing_values: Markers | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    label_bins: int | None = None,
    entity: str | None = None,
    criterion: str = "auto",
    split: str = "binary",
    rank_by: str = "score",
    min_leaf: float | str | None = None,
    tolerance: float = 1e-3,
    positive: Value = None,
    table: str | None = None,
    where: str | None = None,
    input_format: str | None = None,
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    skip_ragged: bool = False,
    rename_duplicates: bool = False,
    sheet: str | None = None,
    spark: Spark = None,
    **unknown: Never,
) -> Tree:
    """Grow a decision tree that holds on new rows.

    A node stops when no split beats luck, and categories that are too small to judge stay together. `rank_by="gain"`
    grows the textbook tree. `data` and `spark` are as in `rank`.
    """
    given = {"split": "binary", "min_leaf": "auto" if rank_by == "score" else 1} | options_among(locals(), unknown)
    opened = make_plan(data, given, FOR_TREE, spark)
    with opened.staged(many_scans=opened.options.max_depth > 1) as staged:
        plan = with_target(staged)
        grown, column = grow(plan), plan.target.label
    assert column
    statistic = grown.totals.statistic
    outcome_type = pa.string() if plan.target.intervals else column.type if statistic.strata else pa.float64()
    return Tree(
        label_column=replace(column, stored=outcome_type, from_text=False, missing_values=(), levels=(), reading=None),
        outcomes=Outcomes.of(statistic),
        criterion=plan.options.criterion,
        nodes=grown.nodes,
        unlabelled_rows=grown.totals.unlabelled,
        notes=[*note_texts(plan.notes, grown.left_out), *grown.notes],
        left_out=grown.left_out,
        about=_about(opened),
        positive=None if positive is None else statistic.positive(grown.totals.cells, positive),
        inputs=plan.dataset.inputs,
    )


@documented
@progress_in_notebook()
def select(
    data: Data | None = None,
    label: str | None = None,
    *,
    k: int | None = None,
    method: str = "joint",
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    missing_values: Markers | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    label_bins: int | None = None,
    entity: str | None = None,
    criterion: str = "auto",
    table: str | None = None,
    where: str | None = None,
    input_format: str | None = None,
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    skip_ragged: bool = False,
    rename_duplicates: bool = False,
    sheet: str | None = None,
    spark: Spark = None,
    **unknown: Never,
) -> Selection:
    """Pick features that together say most about the label, passing over copies of earlier picks.

    Without `k`, it stops where no feature adds more. `data` and `spark` are as in `rank`.
    """
    plan = make_plan(data, options_among(locals(), unknown), FOR_SELECT, spark)
    check_candidates(plan)
    with plan.staged(many_scans=True) as staged:
        plan = with_target(staged)
        picked = pick(plan)
    return Selection(
        label=plan.options.label,
        method=plan.options.method,
        criterion=plan.options.criterion,
        picks=picked.picks,
        others=picked.others,
        left_out=picked.left_out,
        about=_about(plan),
        inputs=plan.dataset.inputs,
        notes=[*note_texts(plan.notes, picked.left_out), *picked.notes],
    )


@documented
@progress_in_notebook()
def interactions(
    data: Data | None = None,
    label: str | None = None,
    *,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    missing_values: Markers | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    label_bins: int | None = None,
    entity: str | None = None,
    criterion: str = "auto",
    positive: Value = None,
    table: str | None = None,
    where: str | None = None,
    input_format: str | None = None,
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    skip_ragged: bool = False,
    rename_duplicates: bool = False,
    sheet: str | None = None,
    spark: Spark = None,
    **unknown: Never,
) -> Interactions:
    """Rank pairs of features by what they say together, beyond their separate effects.

    `data` and `spark` are as in `rank`.
    """
    opened = make_plan(data, options_among(locals(), unknown), FOR_INTERACTIONS, spark)
    with opened.staged(many_scans=True) as staged:
        plan = with_target(staged)
        found = survey(plan)
        positive = found.totals.statistic.positive(found.totals.cells, positive)
        features = found.strongest()
        tables = all_pairs(plan, found, features)
    assert plan.target.label
    return Interactions(
        context=Context(plan.target.label, found.totals, plan.options, positive),
        survey=found,
        about=_about(opened),
        tables=tables,
        features=features,
        notes=[*found.screening_notes(), *note_texts(plan.notes, found.left_out), *found.notes],
        inputs=plan.dataset.inputs,
    )


@documented
@progress_in_notebook()
def fit_bins(
    data: Data | None = None,
    label: str | None = None,
    *,
    max_bins: int = 6,
    min_bin: float = 0.05,
    monotonic: str | Mapping[str, str | None] | None = "auto",
    special_values: Markers | None = None,
    cuts: Mapping[str, Sequence[object]] | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    missing_values: Markers | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    criterion: str = "auto",
    positive: Value = None,
    table: str | None = None,
    where: str | None = None,
    input_format: str | None = None,
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    skip_ragged: bool = False,
    rename_duplicates: bool = False,
    sheet: str | None = None,
    spark: Spark = None,
    **unknown: Never,
) -> Binning:
    """Fit each feature's bins, with the most information value that the constraints allow.

    For many classes they have the most information gain, and for a numeric label they remove the most variance.
    `data` and `spark` are as in `rank`.
    """
    opened = make_plan(data, options_among(locals(), unknown), FOR_BINS, spark)
    constraints_of(opened.features, opened.options)  # for its mistakes, before any scan
    with opened.staged(many_scans=False) as staged:
        plan = with_target(staged)
        fits, totals = fit_rows(plan)
    return binning_of(
        fits,
        totals=totals,
        target=plan.target,
        columns=plan.columns,
        options=plan.options,
        notes=plan.notes,
        inputs=plan.dataset.inputs,
        description=opened.dataset.source.description,
    )


@documented
@progress_in_notebook()
def count(
    data: Data | None = None,
    label: str | None = None,
    *,
    like: Counts | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    missing_values: Markers | None = None,
    weight: str | None = None,
    frequency: str | None = None,
    by: str | None = None,
    criterion: str = "auto",
    table: str | None = None,
    where: str | None = None,
    input_format: str | None = None,
    header: bool = True,
    delimiter: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    skip_ragged: bool = False,
    rename_duplicates: bool = False,
    sheet: str | None = None,
    spark: Spark = None,
    **unknown: Never,
) -> Counts:
    """Count rows per (feature, value, class); or per (feature, value), with a continuous label's mean.

    Rows without a label are counted too, and for drift alone `label` may be left out. Text files are typed, and the
    label is taken, as for the counts given as `like`, so that the two can be added and compared. `data` and `spark`
    are as in `rank`.
    """
    given = options_among(locals(), unknown)
    if not isinstance(like, Counts | None):
        raise SparksplitError(f"like must be Counts, from count or load, not {type(like).__name__}.")
    plan = make_plan(data, given, FOR_COUNT, spark, like=like.tables.typed_columns if like else ())
    plan = with_target(plan, like.tables.target if like and like.tables.labelled_rows else None)
    return Counts(count_tables(plan)[None], plan.notes, plan.dataset.inputs, where=plan.options.where)


@progress_in_notebook()
def load(
    store: PathLike,
    last: int | None = None,
    end: str | date | None = None,
    *,
    exclude: Sequence[str] = (),
    spark: Spark = None,
) -> Counts:
    """The sum of a store's `last` days up to and including `end`; by default, of everything up to its newest partition.

    Columns in `exclude` are not read. With a session, `store` means what it means to Spark.
    """
    announce("Reading the saved counts")
    return counts_of(Period.of(Store(store, spark), last, end), [exclude] if isinstance(exclude, str) else exclude)


@documented
@progress_in_notebook()
def compare(
    today: Counts,
    baseline: Counts,
    *,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    criterion: str = "auto",
    split: str = "auto",
    rank_by: str = "score",
    min_leaf: float = 1,
    tolerance: float = 1e-3,
    positive: Value = None,
    **unknown: Never,
) -> Comparison:
    """Per feature: the change in its distribution and missing share; with labels, in its rates, score and rank."""
    given = options_among(locals(), unknown)
    if not (isinstance(today, Counts) and isinstance(baseline, Counts)):
        raise SparksplitError("compare takes two Counts. Make them with count(data, label=...) or load(store).")
    announce("Comparing")
    return comparison_of(today, baseline, given)


@documented
@progress_in_notebook()
def score_history(
    store: PathLike,
    last: int | None = None,
    end: str | date | None = None,
    *,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    criterion: str = "auto",
    split: str = "auto",
    rank_by: str = "score",
    min_leaf: float = 1,
    tolerance: float = 1e-3,
    positive: Value = None,
    spark: Spark = None,
    **unknown: Never,
) -> pd.DataFrame:
    """Each feature's rank, score and gain in each partition that `load` would add up."""
    options, problems = scoring_options(options_among(locals(), unknown))
    raise_together(problems)
    announce("Scoring each day")
    period = Period.of(Store(store, spark), last, end)
    options = settled_criterion(harmonised(list(period.each_day(features=()))), options)
    history = history_table(period.each_day(options.features, options.exclude), options)
    if absent := sorted(set(options.features or ()) - set(history["feature"])):
        raise SparksplitError(f"features names {listing([repr(name) for name in absent])}, which no partition has.")
    return history


def _about(plan: Plan) -> Provenance:
    return provenance(plan.options, plan.dataset.inputs, plan.dataset.source.description)
