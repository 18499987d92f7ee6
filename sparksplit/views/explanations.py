"""A split in one plain sentence, and as arithmetic that can be checked by hand."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from sparksplit.model.tables import MASS
from sparksplit.model.values import value_text
from sparksplit.scoring.impurity import CRITERIA
from sparksplit.views import words
from sparksplit.views.terminal import wrapped

if TYPE_CHECKING:
    from sparksplit.results.splits import Split

_MOST_BRANCHES = 12
_MOST_CLASSES = 8
_IN_WORDS = (("= ", "is "), ("<= ", "is at most "), ("> ", "is above "), ("in {", "is one of {"), ("in ", "is in "))
_FORMULAS = {
    "entropy": "entropy = -sum of share x log2(share)",
    "gini": "Gini impurity = 1 - sum of share^2",
    "error": "classification error = 1 - the largest share",
}


class Explanation(str):
    """Text that shows as itself, not as a quoted string, at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self)}</pre>"


def sentence(split: Split) -> str:
    """Names the branch, and with many classes also the class, that lies furthest from the overall mix."""
    mass, totals = split.cells[MASS], split.totals[MASS]
    sizes = mass.sum(0)
    excess = mass - np.outer(totals / totals.sum(), sizes)
    weight = excess / np.sqrt(np.maximum(sizes * (totals.sum() - sizes), 1e-300))
    about = split.classes.index(split.positive) if len(totals) == 2 else int(weight.max(1).argmax())
    branch = int(weight[about].argmax())
    inside = mass[about, branch] / sizes[branch]
    outside = (totals[about] - mass[about, branch]) / (totals.sum() - sizes[branch])
    rule = split.branch_text(branch)
    rule = next((plain + rule.removeprefix(sign) for sign, plain in _IN_WORDS if rule.startswith(sign)), rule)
    return (
        f"Where {split.feature} {rule}, {split.label} is {value_text(split.classes[about])} "
        f"in {inside:.1%} of rows, against {outside:.1%} for the rest."
    )


def split_text(split: Split) -> str:
    lines = [f"{split.text} (gain {words.amount(split.gain)}{words.unit(split.criterion)})"]
    lines += [f"- {b.text}: {b.rows:,} rows; {words.class_balance(b.weights)}" for b in split.branches[:_MOST_BRANCHES]]
    more = len(split.fork.rules) - _MOST_BRANCHES
    return "\n".join(wrapped(lines + [f"... and {more:,} more branches"] * (more > 0)))


def explain(split: Split) -> Explanation:
    criterion, unit = CRITERIA[split.criterion], words.unit(split.criterion)
    totals, branches = split.totals[MASS], split.cells[MASS].T[:_MOST_BRANCHES]
    before = criterion.impurity(totals)
    after = max(before - split.gain, 0.0)
    weighted = " Counts are sums of weights." if len(split.cells) > 1 else ""
    sections = [[f"Splitting {split.label} on {split.text}", f"{_FORMULAS[split.criterion]}.{weighted}"]]
    sections.append(_node("All rows", totals, split))
    sections += [_node(f"{split.feature} {split.branch_text(at)}", counts, split) for at, counts in enumerate(branches)]
    terms = [f"{_count(one.sum())}/{_count(totals.sum())} x {criterion.impurity(one):.4f}" for one in branches]
    if split.truncated or len(split.fork.rules) > len(branches):
        listed = sum(one.sum() * criterion.impurity(one) for one in branches) / totals.sum()
        terms += [f"{max(after - listed, 0):.4f} from the other branches"] * bool(branches.sum() < totals.sum())
    sections.append(
        [
            f"weighted sum = {' + '.join(terms)} = {after:.4f}",
            f"gain = {before:.4f} - {after:.4f} = {split.gain:.4f}{unit}",
            f"luck = {split.luck:.4f}, the mean gain of this feature if the labels are shuffled",
            f"score = gain - luck = {split.gain:.4f} - {split.luck:.4f} = {split.score:.4f}{unit}",
        ]
    )
    return Explanation("\n\n".join("\n".join(wrapped(section)) for section in sections))


def _node(title: str, counts: np.ndarray, split: Split) -> list[str]:
    size = counts.sum()
    present = sorted(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CLASSES)])
    more = ["..."] if np.count_nonzero(counts) > len(present) else []
    fractions = [f"{_count(counts[at])}/{_count(size)}" for at in present]
    shares = [
        f"{value_text(split.classes[at])} {one} = {counts[at] / size:.3f}"
        for at, one in zip(present, fractions, strict=True)
    ]
    impurity = CRITERIA[split.criterion].impurity(counts)
    arithmetic = _arithmetic(split.criterion, fractions, more, f"{_count(counts.max())}/{_count(size)}")
    return [
        f"{title}: {', '.join(shares + more)}",
        f"  {words.CRITERION_NAMES[split.criterion]} = {arithmetic} = {impurity:.4f}",
    ]


def _arithmetic(criterion: str, fractions: Sequence[str], more: list[str], largest: str) -> str:
    if criterion == "entropy":
        return "-" + " - ".join([f"{one} x log2({one})" for one in fractions] + more)
    return "1 - " + (" - ".join([f"({one})^2" for one in fractions] + more) if criterion == "gini" else largest)


def _count(value: float) -> str:
    return f"{value:.0f}" if value == round(value) else f"{value:.6g}"
