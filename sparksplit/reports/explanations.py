"""A split in one plain sentence, and as arithmetic that can be checked by hand."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparksplit.errors import counted
from sparksplit.reports import pages, words
from sparksplit.reports.layout import joined, wrapped
from sparksplit.reports.summaries import BranchMeans, SplitSummary
from sparksplit.schema.cells import ratio
from sparksplit.schema.values import Value, value_text
from sparksplit.statistics.classes.impurity import IMPURITIES

_MOST_BRANCHES = 12
_MOST_CLASSES = 8
_FEW_ROWS = 30  # that a rate or a mean should not be trusted on
_IN_WORDS = (("= ", "is "), ("<= ", "is at most "), ("> ", "is above "), ("in {", "is one of {"), ("in ", "is in "))
_LUCK = "the mean gain of this feature if the labels are shuffled"
_LUCK_OF_NUMBERS = "what an unrelated feature would gain, allowing for where any huge labels fell"
_FORMULAS = {
    "entropy": "entropy = -sum of share x log2(share)",
    "gini": "Gini impurity = 1 - sum of share^2",
    "error": "classification error = 1 - the largest share",
    "variance": "variance = the mean of (value - mean)^2",
}


class Explanation(str):
    """Text that shows as itself, not as a quoted string, at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return pages.preformatted_html(self)


class Contrast(NamedTuple):
    """The branch of a split that stands out, against the other rows."""

    branch: str
    inside: str  # a rate or a mean
    outside: str
    claim: str  # reads on from the branch
    at_least: Value = None  # of classes with an order, the lowest that the rates include


def sentence(feature: str, own: Contrast) -> str:
    return f"Where {feature} {in_words(own.branch)}, {own.claim}, against {own.outside} for the rest."


def contrast(split: SplitSummary) -> Contrast:
    """Names the branch, and with many classes also the class, that lies furthest above the overall mix."""
    if split.means:
        return _contrast_of_means(split, split.means)
    weights, totals, label = split.weights, split.totals, split.label
    names, verb = [value_text(name) for name in label.classes], "is"
    if label.order:  # each class together with all those above it
        places = [label.classes.index(name) for name in reversed(label.order[1:])]
        weights, totals = np.cumsum(weights[places], 0), np.cumsum(totals[places])
        names, verb = [f"{names[place]} or more" for place in places], "tends to be higher: it is"
    sizes, whole = split.weights.sum(0), split.totals.sum()
    excess = weights - np.outer(totals / whole, sizes)
    standardised = ratio(excess, np.sqrt(np.maximum(sizes * (whole - sizes), 1e-300)))
    about = label.classes.index(label.positive) if len(label.classes) == 2 else int(standardised.max(1).argmax())
    branch = int(standardised[about].argmax())
    inside = words.share(weights[about, branch] / sizes[branch])
    outside = words.share((totals[about] - weights[about, branch]) / (whole - sizes[branch]))
    claim = f"{label.name} {verb} {names[about]} in {inside} {words.of_rows(label)}"
    claim += _if_few(split.branch_rows[branch], split)
    at_least = label.order[-1 - about] if label.order else None
    return Contrast(split.branch_texts[branch], inside, outside, claim, at_least)


def _contrast_of_means(split: SplitSummary, means: BranchMeans) -> Contrast:
    """Names the higher of two branches, or the one of several that stands out most."""
    sizes, whole = split.weights[0], split.totals[0]
    excess = sizes * (means.means - means.mean)
    standardised = ratio(excess, np.sqrt(np.maximum(sizes * (whole - sizes), 1e-300)))
    branch = int(excess.argmax() if len(sizes) == 2 else np.abs(standardised).argmax())
    if split.truncated:
        rest = means.mean - excess[branch] / (whole - sizes[branch])
    else:
        rest = np.average(np.delete(means.means, branch), weights=np.delete(sizes, branch))

    def mean_text(mean: float, rows: float) -> str:
        return words.label_amount(mean, split.label) + _if_few(rows, split)

    rows = split.branch_rows[branch]
    inside, outside = mean_text(means.means[branch], rows), mean_text(rest, split.label.rows - rows)
    mean, direction = "weighted mean" if split.is_weighted else "mean", "higher" if excess[branch] > 0 else "lower"
    claim = f"the {mean} of {split.label.name} is {direction}: {inside}"
    return Contrast(split.branch_texts[branch], inside, outside, claim)


def _if_few(rows: float, split: SplitSummary) -> str:
    return f" (just {counted(int(rows), 'row')})" if rows < min(_FEW_ROWS, split.label.rows / 10) else ""


def in_words(text: str) -> str:
    for sign, plain in _IN_WORDS:
        if text.startswith(sign):
            return plain + text.removeprefix(sign)
    return text


def explain(split: SplitSummary) -> Explanation:
    branches, whole = split.weights.T[:_MOST_BRANCHES], split.totals.sum()
    titles = [f"{split.feature} {text}" for text in split.branch_texts[:_MOST_BRANCHES]]
    if means := split.means:
        form, before, impurities = "z,.7g", means.variance, list(means.variances[:_MOST_BRANCHES])
        nodes = [_node_of_means("All rows", whole, means.mean, before, split)]
        for title, size, mean, variance in zip(titles, branches[:, 0], means.means, impurities, strict=False):
            nodes.append(_node_of_means(title, size, mean, variance, split))
    else:
        impurity = IMPURITIES[split.criterion].of
        form, before, impurities = ".4f", impurity(split.totals), list(map(impurity, branches))
        nodes = [_node(*node, split) for node in zip(["All rows", *titles], [split.totals, *branches], strict=True)]
    after, sizes, unit = max(before - split.gain, 0.0), branches.sum(1), words.unit(split.criterion)

    terms = [f"{_count(size)}/{_count(whole)} x {one:{form}}" for size, one in zip(sizes, impurities, strict=True)]
    has_more = split.truncated or len(split.branch_texts) > len(branches)
    if has_more and sizes.sum() < whole:
        terms.append(f"{max(after - sizes @ impurities / whole, 0):{form}} from the other branches")
    weighted = " Counts are sums of weights." if split.is_weighted else ""
    opening = [f"Splitting {split.label.name} on {split.text}", f"{_FORMULAS[split.criterion]}.{weighted}"]
    luck = _LUCK_OF_NUMBERS if means else _LUCK
    if split.entity:
        luck = f"the part of the gain that is lost on a new {split.entity}"
    closing = [
        f"weighted sum = {' + '.join(terms)} = {after:{form}}",
        f"gain = {before:{form}} - {after:{form}} = {split.gain:{form}}{unit}",
        *([f"R2 = gain / variance = {split.gain / before:.4f}"] if means else []),
        f"luck = {split.luck:{form}}, {luck}",
        f"score = gain - luck = {split.gain:{form}} - {split.luck:{form}} = {split.score:{form}}{unit}",
    ]
    return Explanation(joined(map(wrapped, [opening, *nodes, closing])))


def _node_of_means(title: str, size: float, mean: float, variance: float, split: SplitSummary) -> list[str]:
    assert split.means
    line = f"{title}: {_count(size)} rows, mean {words.label_amount(mean, split.label)}"
    if distance := mean - split.means.mean:
        line += f" ({words.label_amount(abs(distance), split.label)} {'higher' if distance > 0 else 'lower'})"
    return [line, f"  variance = {variance * size:,.7g} / {_count(size)} = {variance:,.7g}"]


def _node(title: str, counts: np.ndarray, split: SplitSummary) -> list[str]:
    size, classes = counts.sum(), split.label.classes
    shown = sorted(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CLASSES)])
    more = ["..."] if np.count_nonzero(counts) > len(shown) else []
    fractions = {place: f"{_count(counts[place])}/{_count(size)}" for place in shown}
    shares = [f"{value_text(classes[place])} {text} = {counts[place] / size:.3f}" for place, text in fractions.items()]
    if split.criterion == "entropy":
        arithmetic = "-" + " - ".join([f"{text} x log2({text})" for text in fractions.values()] + more)
    elif split.criterion == "gini":
        arithmetic = "1 - " + " - ".join([f"({text})^2" for text in fractions.values()] + more)
    else:
        arithmetic = f"1 - {fractions[counts.argmax()]}"
    impurity = IMPURITIES[split.criterion].of(counts)
    return [
        f"{title}: {', '.join(shares + more)}",
        f"  {words.CRITERION_NAMES[split.criterion]} = {arithmetic} = {impurity:.4f}",
    ]


def _count(value: float) -> str:
    return f"{value:.0f}" if value == round(value) else f"{value:.6g}"
