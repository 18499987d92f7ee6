"""The tables that results show, as cells of text. The terminal and the page each lay them out."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from sparksplit.options.table import Options
from sparksplit.reports import words
from sparksplit.reports.summaries import BinsSummary, FeatureLine, FeatureSummary, SegmentsSummary, SplitSummary
from sparksplit.reports.words import amount, p_text
from sparksplit.schema.values import value_text
from sparksplit.statistics.drift import Drift


@dataclass(frozen=True)
class Heading:
    text: str
    kind: Literal["text", "number", "cell", "bar"] = "number"  # a grid's cells are numbers under a long heading


BAR = Heading("", "bar")
_ALIKE = 0.9
_MOST_MOVED = 12


@dataclass(frozen=True)
class Row:
    cells: Sequence[str | float]  # a bar's cell is its length, from 0 to 1
    cut_below: bool = False  # the split falls between this row and the next
    doubtful: bool = False  # its bar should not be taken at face value
    flags: dict[str, str] = field(default_factory=dict)  # to show beside its name, with their reasons
    target: str = ""  # the id of its detail on the page
    shades: Sequence[float] = ()  # of each cell, from 0 to 1


@dataclass(frozen=True)
class Table:
    headings: list[Heading]
    rows: list[Row]


def ranking_table(lines: Sequence[FeatureLine], options: Options, detailed: Collection[int] = ()) -> Table:
    first = words.leading_measure(options)
    second = "score" if first == "gain" else "gain"
    # A numeric label's gain is in its units squared, so its share of the variance says more beside the score.
    shows_share = options.criterion == "variance" and first == "score"
    if shows_share:
        second = "impurity_removed"
    firsts, seconds = ([getattr(line.metrics, measure) for line in lines] for measure in (first, second))
    largest_first, largest_second = max(map(abs, firsts)), max(map(abs, seconds))
    # An ID's score would dwarf the real ones.
    longest = max((own for line, own in zip(lines, firsts, strict=True) if "id_like" not in line.flags), default=0.0)
    longest = longest if longest > 0 else max(firsts)
    rows = []
    for line, leading, other in zip(lines, firsts, seconds, strict=True):
        bar = min(max(leading, 0.0) / longest, 1.0) if longest > 0 else 0.0
        measures = (
            amount(leading, largest_first),
            bar,
            amount(other, largest_second),
            p_text(line.metrics.log10_p_value),
        )
        cells = [str(line.rank), line.name, *measures, line.split or "no split"]
        target = f"ss-feature-{line.rank}" if line.rank in detailed else ""
        rows.append(Row(cells, doubtful=line.is_doubtful, flags=line.flags, target=target))
    headings = [
        Heading("#"),
        Heading("feature", "text"),
        Heading(first),
        BAR,
        Heading("R2" if shows_share else second),
        Heading("p-value"),
        Heading("best split", "text"),
    ]
    return Table(headings, rows)


def bins_table(feature: FeatureSummary, bins: BinsSummary) -> Table:
    # Under weights a rate is the ratio of two sums of weights, so those are the counts to show.
    counted = "weight" if feature.options.weight else "rows"
    if not bins.has_rates:
        table = _largest_classes_table if feature.at_least is None else _higher_classes_table
        return table(feature, bins, counted)
    if feature.label.mean is not None:
        return _means_table(feature, bins, bins.table, counted)
    positive, highest = value_text(feature.label.positive), max(bins.table["rate"].max(), 1e-12)
    rows = []
    for place, row in enumerate(bins.table.to_dict("records")):
        counts = (words.count(row[counted]), words.count(row[f"{counted}_{positive}"]))
        rates = (
            words.share(row["rate"]),
            row["rate"] / highest,
            f"{row['lift']:.2f}",
            f"{row['woe']:.2f}",
        )
        rows.append(Row([row["bin"], *counts, *rates], cut_below=place in bins.cuts))
    headings = [Heading("bin", "text"), Heading(counted), Heading(words.shortened(positive, 14)), Heading("rate"), BAR]
    return Table([*headings, Heading("lift"), Heading("WoE")], rows)


def _means_table(feature: FeatureSummary, bins: BinsSummary, table: pd.DataFrame, counted: str) -> Table:
    rows = []
    for place, (row, bar) in enumerate(zip(table.to_dict("records"), mean_bars(list(table["mean"])), strict=True)):
        mean, std = (words.label_amount(row[name], feature.label) for name in ("mean", "std"))
        rows.append(Row([row["bin"], words.count(row[counted]), mean, bar, std], cut_below=place in bins.cuts))
    return Table([Heading("bin", "text"), Heading(counted), Heading("mean"), BAR, Heading("std")], rows)


def mean_bars(means: Sequence[float]) -> list[float]:
    """Lengths from 0; or from the lowest, where that is negative or bars from 0 would all look alike."""
    lowest, highest = min(means), max(means)
    origin = 0.0 if 0 <= lowest <= _ALIKE * highest else lowest
    return [(mean - origin) / (highest - origin) if highest > origin else 0.0 for mean in means]


def _largest_classes_table(feature: FeatureSummary, bins: BinsSummary, counted: str) -> Table:
    rows, classes = [], feature.label.classes
    for place, (name, weights) in enumerate(zip(bins.names, bins.weights.T, strict=True)):
        share = weights.max() / weights.sum()
        cells = [name, words.count(weights.sum()), value_text(classes[weights.argmax()]), f"{share:.1%}", share]
        rows.append(Row(cells, cut_below=place in bins.cuts))
    return Table(
        [Heading("bin", "text"), Heading(counted), Heading("largest class", "text"), Heading("share"), BAR], rows
    )


def _higher_classes_table(feature: FeatureSummary, bins: BinsSummary, counted: str) -> Table:
    label, sizes = feature.label, bins.weights.sum(0)
    higher = [label.classes.index(name) for name in label.order[label.order.index(feature.at_least) :]]
    rates = (bins.weights[higher].sum(0) / sizes).tolist()
    rows = [
        Row([name, words.count(size), words.share(rate), rate], cut_below=place in bins.cuts)
        for place, (name, size, rate) in enumerate(zip(bins.names, sizes.tolist(), rates, strict=True))
    ]
    heading = f"{words.shortened(value_text(feature.at_least), 14)} or more"
    return Table([Heading("bin", "text"), Heading(counted), Heading(heading), BAR], rows)


def branches_table(split: SplitSummary, most: int) -> Table:
    label = split.label
    if split.means:
        means = split.means.means.tolist()
        heading, bars, texts = f"mean {label.name}", mean_bars(means), [words.label_amount(m, label) for m in means]
    else:
        bars = list(split.weights[label.classes.index(label.positive)] / split.weights.sum(0))
        heading, texts = f"{label.name} = {value_text(label.positive)}", list(map(words.share, bars))
    rows = [
        Row([f"{split.feature} {branch}", f"{size:,.0f}", text, bar])
        for branch, size, text, bar in zip(split.branch_texts[:most], split.branch_rows, texts, bars, strict=False)
    ]
    return Table([Heading("branch", "text"), Heading("rows"), Heading(heading), BAR], rows)


def segments_table(segments: SegmentsSummary, options: Options) -> Table:
    rows = [
        Row(
            [
                value_text(one.value),
                f"{one.rows:,}",
                "" if one.score is None else amount(one.score),
                one.split or "no split",
                *one.rates,
            ]
        )
        for one in segments.largest
    ]
    return Table(
        [
            Heading(str(options.by), "text"),
            Heading("rows"),
            Heading("score"),
            Heading("where", "text"),
            Heading("there"),
            Heading("elsewhere"),
        ],
        rows,
    )


def comparison_table(changes: pd.DataFrame) -> Table:
    def change(before: float, now: float, form: str) -> str:
        return "" if math.isnan(before) or math.isnan(now) else f"{before:z{form}} -> {now:z{form}}"

    has_scores = changes["score"].notna().any()
    # A numeric label's scores are in its units squared, of any size.
    largest = changes[["score", "baseline_score"]].abs().max().max()
    score_form = ".3f" if 0.001 <= largest < 100 else ",.0f" if 100 <= largest < 1e7 else ".2g"
    rows = []
    for row in changes.itertuples():
        psi = "" if math.isnan(row.psi) else f"{row.psi:.3f}"
        missing = change(row.baseline_missing_share, row.missing_share, ".0%")
        scores = [change(row.baseline_score, row.score, score_form), change(row.baseline_rank, row.rank, ".0f")]
        kinds = "moves with time" if row.moves_with_time and not row.drifted else ", ".join(row.changes)
        rows.append(Row([row.feature, psi, missing, *(scores if has_scores else ()), kinds or "-"]))
    scored = [Heading("score"), Heading("rank")] if has_scores else []
    headings = [
        Heading("feature", "text"),
        Heading("PSI"),
        Heading("missing"),
        *scored,
        Heading("beyond noise", "text"),
    ]
    return Table(headings, rows)


def shares_table(drift: Drift, is_ordered: bool) -> Table:
    """Before and after, bin by bin. Of many categories, those that moved most."""
    used = np.flatnonzero(drift.shares.any(0))
    if not is_ordered:
        used = np.sort(used[np.argsort(-drift.psi_terms[used], kind="stable")[:_MOST_MOVED]])
    longest, rows = drift.shares[:, used].max(), []
    for place in used:
        before, now = drift.shares[:, place].tolist()
        rows.append(Row([drift.names[place], words.share(before), before / longest, words.share(now), now / longest]))
    return Table([Heading("bin", "text"), Heading("before"), BAR, Heading("now"), BAR], rows)


def frame_table(frame: pd.DataFrame) -> Table:
    def cell(value: object) -> str:
        if pd.isna(value):
            return ""
        return amount(value) if isinstance(value, float) else value_text(value)

    headings = [
        Heading(str(name), "number" if pd.api.types.is_numeric_dtype(kind) else "text")
        for name, kind in frame.dtypes.items()
    ]
    return Table(headings, [Row([cell(value) for value in row]) for row in frame.astype(object).to_numpy()])
