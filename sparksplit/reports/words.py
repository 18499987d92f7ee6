"""Numbers and facts in words, shared by the terminal and the page."""

from __future__ import annotations

import math
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sparksplit.errors import counted, listing
from sparksplit.options.table import Options
from sparksplit.reports.summaries import (
    BinsSummary,
    FeatureLine,
    FeatureSummary,
    LabelSummary,
    RankingSummary,
    SegmentsSummary,
    SelectionSummary,
    TreeSummary,
)
from sparksplit.schema.values import Value, value_text
from sparksplit.statistics.metrics import SIGNIFICANT, Metrics

CRITERION_NAMES = {
    "entropy": "entropy",
    "gini": "Gini impurity",
    "error": "classification error",
    "variance": "variance",
}
WITHHELD = "Its values are not shown, since they name rows. To see them, list it in features."
_DIRECTION_MARKS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(text: str) -> str:
    """Control characters spelled out, so that data cannot move a cursor, start a line or reverse one."""
    if text.isprintable():
        return text
    unsafe = ("Cc", "Cs", "Zl", "Zp")
    return "".join(
        repr(one)[1:-1] if unicodedata.category(one) in unsafe or one in _DIRECTION_MARKS else one for one in text
    )


def shortened(text: str, most: int) -> str:
    text = printable(text)
    start = (most - 3) * 3 // 5  # cut in the middle, since names often differ at their ends
    return text if len(text) <= most else f"{text[:start]}...{text[start + 3 - most :]}"


def told_apart(names: Sequence[str], most: int) -> list[str]:
    """Shortened. Those that would then look alike show the place where they differ instead."""
    short, alike = [shortened(name, most) for name in names], defaultdict(list)
    for place, text in enumerate(short):
        alike[text].append(place)
    for places in (own for own in alike.values() if len(own) > 1):
        start = next(
            (at for at, own in enumerate(zip(*(names[p] for p in places), strict=False)) if len(set(own)) > 1), 0
        )
        start = max(names[places[0]].rfind(" ", 0, start) + 1, start - most // 4)
        for place in places:
            rest = printable(names[place][start:])
            short[place] = f"..{rest}" if len(rest) <= most - 2 else f"..{rest[: most - 4]}.."
    return short


def amount(value: float, beside: float | None = None) -> str:
    """Four decimals, unless they would hide the value or, if given, the largest value that it stands `beside`."""
    if abs(value) >= 1e7:
        return f"{value:.3e}"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.1e}" if value and abs(beside or value) < 5e-4 else f"{value:z.4f}"


def label_amount(value: float, label: LabelSummary) -> str:
    """In a numeric label's units, to a thousandth of its standard deviation or finer."""
    decimals = 3 - math.floor(math.log10(label.std or abs(value) or 1))
    if -9 < decimals < 9:
        text = f"{value:z,.{max(decimals, 0)}f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    digits = decimals + 1 + math.floor(math.log10(abs(value) or 1))
    return f"{value:z.{min(max(digits, 1), 17)}g}"


def count(value: float) -> str:
    """Rows, or a sum of weights."""
    return f"{value:,.0f}" if value >= 1000 or value == round(value) else f"{value:.4g}"


def share(part: float) -> str:
    """As a percentage, with more decimals where one would round a rare event away."""
    rest = min(part, 1 - part)
    decimals = 1 if not 1e-9 < rest < 0.001 else -1 - math.floor(math.log10(rest))
    return f"{part:z.{decimals}%}"


def p_text(log10_p: float) -> str:
    if log10_p >= -3:
        return f"{10**log10_p:.3f}"
    exponent = math.floor(log10_p)
    return f"{min(round(10 ** (log10_p - exponent)), 9)}e{exponent}"


def unit(criterion: str) -> str:
    return " bits" if criterion == "entropy" else ""


def class_balance(counts: Mapping[Value, float], order: Sequence[Value] = ()) -> str:
    total, most = sum(counts.values()), 12 if order else 4
    largest = order or sorted(counts, key=lambda name: -counts[name])
    return listing([f"{shortened(value_text(name), 40)}: {share(counts[name] / total)}" for name in largest], most)


def label_outline(label: LabelSummary) -> str:
    weighted = "weighted " if label.is_weighted else ""
    if label.mean is None:
        return (weighted and "weighted shares, ") + class_balance(label.class_weights, label.order)
    return f"{weighted}mean {label_amount(label.mean, label)}, standard deviation {label_amount(label.std, label)}"


def label_line(label: LabelSummary) -> str:
    return f"Label: {label.name} ({'' if label.mean is None else 'a continuous number: '}{label_outline(label)})"


def selection_verdict(selection: SelectionSummary) -> str:
    if selection.picks.empty:
        return f"No feature says anything about {selection.label} beyond noise."
    return f"Together, these say most about {selection.label}: {listing(list(selection.picks['feature']), 12)}."


def selection_units(criterion: str) -> str:
    return "In shares of the label's variance, less luck" if criterion == "variance" else "In bits, less luck"


def score_and_gain(metrics: Metrics, options: Options) -> str:
    interval = f"(95% interval {amount(metrics.gain_low)} to {amount(metrics.gain_high)})"
    score, gain = f"score {amount(metrics.score)}", f"gain {amount(metrics.gain)}{unit(options.criterion)}"
    return f"{score} {interval}, {gain}" if options.entity else f"{score}, {gain} {interval}"


def rates_caption(feature: FeatureSummary) -> str:
    if feature.bins is None or not feature.bins.has_rates:
        return ""
    label, weight = feature.label, feature.options.weight
    if label.mean is not None:
        weighted = f", weighted by {weight}" if weight else ""
        return f"Means are of {label.name}{weighted}; that of all rows is {label_amount(label.mean, label)}."
    rarest = ", the rarest class" if label.positive_is_rarest else ""
    weighted = f" They are shares of {weight}, not of rows." if weight else ""
    return f"Rates refer to {label.name} = {value_text(label.positive)}{rarest}.{weighted}"


def of_rows(label: LabelSummary) -> str:
    """What a rate is a share of."""
    return "of the weighted rows" if label.is_weighted else "of rows"


def missed_by_cut(line: FeatureLine, bins: BinsSummary) -> str:
    shape = ""
    if bins.has_rates:
        levels = bins.table["mean" if "mean" in bins.table else "rate"].to_numpy()[: -1 if bins.has_missing else None]
        ends, third = (levels[0], levels[-1]), (levels.max() - levels.min()) / 3
        if levels.min() < min(ends) - third:
            shape = " Its effect is U-shaped."
        elif levels.max() > max(ends) + third:
            shape = " Its effect peaks in the middle."
    return f"One cut keeps only {line.kept_by_cut:.0%} of what {line.name} says; its bins show more.{shape}"


def left_out_lines(left_out: Mapping[str, str], most: int = 20) -> list[str]:
    lines = [f"Left out: {name} ({reason})." for name, reason in left_out.items()]
    return lines if len(lines) <= most else [*lines[:most], f"... and {len(lines) - most:,} more, in left_out."]


def rows_line(label: LabelSummary) -> str:
    left_out = f", and {label.unlabelled_rows:,} left out for a missing label" if label.unlabelled_rows else ""
    return f"{counted(label.rows, 'row')}{left_out}"


def tree_size(tree: TreeSummary) -> str:
    return f"{rows_line(tree.label)}; {tree.leaves:,} {'leaf' if tree.leaves == 1 else 'leaves'}, depth {tree.depth}"


def ordering(options: Options) -> str:
    is_entropy = options.criterion == "entropy"
    gain = "information gain in bits" if is_entropy else f"drop in {CRITERION_NAMES[options.criterion]}"
    weighted = f", weighted by {options.weight}" if options.weight else ""
    if options.rank_by == "score" and options.entity:
        return f"Ranked by score: the {gain}{weighted}, as it holds for a new {options.entity}."
    if options.rank_by == "score":
        return f"Ranked by score: the {gain}{weighted}, less what luck alone would give."
    return f"Ranked by {options.rank_by}. Gain is the {gain}{weighted}."


def leading_measure(options: Options) -> str:
    """The measure that bars show."""
    return "score" if options.rank_by in ("p_value", "q_value") else options.rank_by


def cautions(ranking: RankingSummary) -> list[str]:
    """What a reader should know before trusting the top of the ranking."""
    lines = [f"{ranking.best} may be a leak: {ranking.leak}."] if ranking.leak else []
    if ranking.moved_ids:
        lines.append(
            f"Moved below weaker features: {listing(ranking.moved_ids)}. An ID names rows, so its score would not hold "
            "for new ones."
        )
    return lines + _doubts(ranking)


def cut_remark(lines: Sequence[FeatureLine]) -> list[str]:
    missed = [f"{line.name} ({line.kept_by_cut:.0%} kept)" for line in lines if line.kept_by_cut is not None]
    return [f"One cut misses much of what these say, so they may rank too low: {listing(missed)}."] if missed else []


def _doubts(ranking: RankingSummary) -> list[str]:
    classes = ranking.label.classes
    if ranking.label.mean is not None and not ranking.label.std:
        return [f"The label has one value, {ranking.label.mean:g}, so there is nothing to explain."]
    if len(classes) == 1:
        return [f"The label has one class, {value_text(classes[0])}, so there is nothing to explain."]
    if ranking.best is None:
        return ["No feature splits the label."]
    if ranking.least_q_value >= SIGNIFICANT:
        return [f"No feature stands out from luck: with these rows, {ranking.best} may lead by chance."]
    if ranking.close_runner_up:
        return [
            f"{ranking.best} is not clearly ahead of {ranking.close_runner_up}: the intervals of their gains overlap."
        ]
    return []


def segment_lines(segments: SegmentsSummary, options: Options) -> list[str]:
    lines = segments.flips + [
        f"Segments disagree on {row.feature}: it scores {amount(row.highest_score)} in {value_text(row.strongest_in)}, "
        f"{amount(row.lowest_score)} in {value_text(row.weakest_in)} and {amount(row.score)} overall."
        for row in segments.disagreements.query("disagree").head(10).itertuples()
    ]
    if not lines and segments.ranked > 1:
        lines.append("No feature's score differs between segments by more than noise.")
    if small := [f"{value_text(value)} ({rows:,})" for value, rows in segments.small.items()]:
        lines.append(f"Not ranked, with fewer than {options.min_rows:,} rows: {listing(small, 10)}.")
    return lines
