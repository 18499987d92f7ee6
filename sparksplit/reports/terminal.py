"""Results as plain text."""

from __future__ import annotations

from collections import defaultdict

import pandas as pd

from sparksplit.errors import counted, listing
from sparksplit.reports import tables, words
from sparksplit.reports.layout import joined, table_lines, wrapped
from sparksplit.reports.summaries import (
    ComparisonSummary,
    FeatureSummary,
    RankingSummary,
    SelectionSummary,
    SplitSummary,
    TreeSummary,
)
from sparksplit.reports.words import amount

TOP = 50  # rows of a table, unless more are asked for
_MOST_FLAG_LINES = 20
_MOST_BRANCHES = 12
_MOST_INDENTS = 12  # leaves half the line for the words
_HISTORY_COLUMNS = 5


def ranking_text(ranking: RankingSummary, blocks: bool) -> str:
    label, options = ranking.label, ranking.options
    where = f" where {options.where}" if options.where else ""
    impurity = f"{words.CRITERION_NAMES[options.criterion]} {amount(ranking.impurity)}{words.unit(options.criterion)}"
    sections = [
        wrapped([words.label_line(label), f"{words.rows_line(label)}{where}; {impurity}", words.ordering(options)])
    ]
    if ranking.lines:
        unlisted = ranking.features - len(ranking.without_split) - len(ranking.lines)
        table = table_lines(tables.ranking_table(ranking.lines, options), blocks)
        sections.append(table + _and_more(unlisted, " (--top, or to_pandas(), shows them)"))
    sections.append(wrapped([*words.cautions(ranking), *words.cut_remark(ranking.lines), *_remarks(ranking)]))
    sections += [_feature_lines(feature, blocks) for feature in ranking.details]
    if segments := ranking.segments:
        table = table_lines(tables.segments_table(segments, options))
        sections.append(table + _and_more(segments.ranked - len(segments.largest), " segments"))
        sections.append(wrapped(words.segment_lines(segments, options)))
    return joined([*sections, wrapped([*ranking.notes, f"Source: {ranking.reader}."])])


def _and_more(unlisted: int, what: str = "") -> list[str]:
    return [f"... and {unlisted:,} more{what}"] if unlisted > 0 else []


def _remarks(ranking: RankingSummary) -> list[str]:
    flags = [f"{line.name} [{flag}]: {reason}" for line in ranking.lines for flag, reason in line.flags.items()]
    remarks = flags[:_MOST_FLAG_LINES] + _and_more(len(flags) - _MOST_FLAG_LINES, " flags (in JSON and CSV)")
    by_reason = defaultdict(list)
    for name, reason in ranking.without_split.items():
        by_reason[reason].append(name)
    return remarks + [f"No split: {listing(names, 10)} ({reason})" for reason, names in by_reason.items()]


def feature_text(feature: FeatureSummary) -> str:
    line = feature.line
    measures = f"{words.score_and_gain(line.metrics, feature.options)}, p {words.p_text(line.metrics.log10_p_value)}"
    flags = [f"[{flag}]: {reason}" for flag, reason in line.flags.items()]
    return joined([wrapped([f"{line.name}: rank {line.rank}, {measures}", *flags]), _feature_lines(feature, False)])


def _feature_lines(feature: FeatureSummary, blocks: bool) -> list[str]:
    if feature.bins is None:
        return wrapped([words.WITHHELD]) if feature.withheld else []
    table = table_lines(tables.bins_table(feature, feature.bins), blocks)
    return [*wrapped([feature.sentence]), *table, *wrapped([words.rates_caption(feature)])]


def split_text(split: SplitSummary) -> str:
    lines = [f"{split.text} (gain {amount(split.gain)}{words.unit(split.criterion)})"]
    for branch, text in enumerate(split.branch_texts[:_MOST_BRANCHES]):
        if split.means:
            outcome = f"mean {words.label_amount(split.means.means[branch], split.label)}"
        else:
            outcome = words.class_balance(
                dict(zip(split.label.classes, split.weights[:, branch], strict=True)), split.label.order
            )
        lines.append(f"- {split.feature} {text}: {counted(int(split.branch_rows[branch]), 'row')}; {outcome}")
    return "\n".join(wrapped(lines + _and_more(len(split.branch_texts) - _MOST_BRANCHES, " branches")))


def tree_text(tree: TreeSummary) -> str:
    root, *below = tree.nodes
    lines = [] if below else wrapped([f"No split: {root.verdict}"])
    for node in below:
        indent = "|  " * min(len(node.path) - 1, _MOST_INDENTS)
        lines += wrapped([f"{node.text}: {node.verdict}" if node.verdict else node.text], indent)
    return joined([wrapped([words.label_line(tree.label), words.tree_size(tree)]), lines, wrapped(tree.notes)])


def selection_text(selection: SelectionSummary) -> str:
    header = (
        f"{counted(len(selection.picks), 'feature')} for {selection.label}, picked by {selection.method}. "
        f"{words.selection_units(selection.criterion)}: information is a feature's own, and adds is the least that "
        "it adds to any one pick before it."
    )
    sections = [wrapped([header]), table_lines(tables.frame_table(selection.picks))]
    if selection.picks.empty:
        sections = [wrapped([words.selection_verdict(selection)])]
    if len(selection.passed_over):
        sections.append(["Passed over:", *table_lines(tables.frame_table(selection.passed_over.head(TOP)))])
    return joined([*sections, wrapped(selection.notes)])


def comparison_text(comparison: ComparisonSummary, top: int | None) -> str:
    shown = comparison.table.iloc[:top]
    table = table_lines(tables.comparison_table(shown)) + _and_more(len(comparison.table) - len(shown))
    opening = [*comparison.periods, *comparison.alerts, comparison.verdict]
    descriptions = [text for text in shown["description"] if text][:_MOST_FLAG_LINES]
    return joined([wrapped(opening), wrapped(descriptions), table, wrapped(comparison.notes)])


def history_text(history: pd.DataFrame, top: int | None) -> str:
    """The scores of the leading features, a few to a table, from a row per partition and feature."""
    scores = history.pivot(index="partition", columns="feature", values="score")
    leading = list(scores.mean().nlargest(top or _HISTORY_COLUMNS).index)
    sections = [[f"Scores of the {len(leading)} leading features of {scores.shape[1]:,} (--top shows more)"]]
    for start in range(0, len(leading), _HISTORY_COLUMNS):
        sections.append(
            table_lines(tables.frame_table(scores[leading[start : start + _HISTORY_COLUMNS]].reset_index()))
        )
    return joined(sections)
