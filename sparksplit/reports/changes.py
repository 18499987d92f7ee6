"""Changes between two periods in sentences, each with its size, its direction and the values before and after."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from sparksplit.errors import counted, listing
from sparksplit.reports import words
from sparksplit.reports.explanations import in_words
from sparksplit.reports.summaries import LabelSummary
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Value, value_text
from sparksplit.statistics.bin_tables import MISSING
from sparksplit.statistics.changes import FeatureChange
from sparksplit.statistics.drift import NEW, RARE, Drift, RateChange, Shift

_MOST_VALUES = 3
_POOLS = {RARE: "rare values", NEW: "values that no other row of the baseline has"}
_LEVELS = {0.5: "median", 0.25: "lower quartile", 0.75: "upper quartile", 0.01: "1st percentile"}


def moved(before: Value, now: Value, text: Callable[[Value], str] = words.share) -> str:
    return f"{'rose' if now > before else 'fell'} from {text(before)} to {text(now)}"


def description(change: FeatureChange, label: LabelSummary | None) -> str:
    """Of what is beyond noise; empty if nothing is."""
    name, kinds, drift = change.column.name, change.beyond_noise, change.drift
    if change.types:
        return f"{name} changed its type from {change.types[0]} to {change.types[1]}."
    if drift is None:
        return f"{name} is new." if "new" in kinds else f"{name} is gone."
    parts = []
    if "distribution" in kinds:
        how = "its values changed" if change.withheld else _distribution(change, drift)
        parts.append(f"{how} (PSI {drift.psi:.2g})" if drift.psi < 10 else f"{how} (PSI {drift.psi:.0f})")
    if "missing" in kinds:
        parts.append(f"its missing share {moved(*drift.shares[:, -1])}")
    if label and change.rates and "rates" in kinds and not change.withheld:
        parts.append(_rates(change.rates, change.column, label))
    if change.scores and "score" in kinds:
        before, now = change.scores.ranks
        rank = f", and its rank went from {before} to {now}" if "rank" in kinds else ""
        parts.append(f"its score {moved(*change.scores.scores, words.amount)}{rank}")
    expected = " It moves with time by its nature." if change.moves_with_time else ""
    return f"{name}: {'; '.join(parts)}.{expected}" if parts else ""


def _distribution(change: FeatureChange, drift: Drift) -> str:
    if drift.shift:
        return _shift(drift.shift, change)
    terms = drift.psi_terms[:-1]
    largest = [at for at in np.argsort(-terms, kind="stable")[:_MOST_VALUES] if terms[at] >= terms.max() / 4]
    if not len(terms) or np.abs(np.diff(drift.shares[:, largest], axis=0)).max() < 1e-4:
        return "its rare values come in another mix"
    subjects = (_POOLS.get(drift.names[at], repr(words.shortened(drift.names[at], 60))) for at in largest)
    return ", ".join(
        f"the share of {one} {moved(*drift.shares[:, at])}" for one, at in zip(subjects, largest, strict=True)
    )


def _shift(shift: Shift, change: FeatureChange) -> str:
    kind = change.column.type

    def text(value: Value) -> str:
        if not isinstance(value, float):
            return value_text(value, kind)
        gap = abs(shift.values[1] - shift.values[0])
        digits = 3 + max(int(np.ceil(np.log10(abs(value) / gap))), 0) if value and 0 < gap < np.inf > abs(value) else 4
        return value_text(float(f"{value:.{min(digits, 17)}g}"))

    is_low = sum(shift.shares_above) > 1  # the smaller side says more
    shares = [1 - share if is_low else share for share in shift.shares_above]
    above = f"the share {'up to' if is_low else 'above'} {value_text(shift.cut, kind)} {moved(shares[0], shares[1])}"
    if shift.values[0] == shift.values[1]:
        return above
    level = _LEVELS.get(shift.level, f"{words.share(shift.level).replace('.0%', '%')} quantile")
    return f"its {level} {moved(*shift.values, text)}, and {above}"


def _rates(rates: RateChange, column: Column, label: LabelSummary) -> str:
    if rates.bin in (MISSING, RARE):
        where = "is missing" if rates.bin == MISSING else "has a rare value"
    elif column.ordered and rates.bin[0] in "<>(":
        where = in_words(f"in {rates.bin}" if rates.bin[0] == "(" else rates.bin)
    else:
        where = f"is {words.shortened(rates.bin, 60)}"
    if label.mean is None:
        return f"where it {where}, the rate of {label.name} = {value_text(rates.of_class)} {moved(*rates.levels)}"
    return (
        f"where it {where}, the mean of {label.name} {moved(*rates.levels, partial(words.label_amount, label=label))}"
    )


def label_sentence(today: LabelSummary, baseline: LabelSummary) -> str:
    if today.mean is not None:
        text = partial(words.label_amount, label=baseline)
        return f"The mean of {today.name} {moved(baseline.mean, today.mean, text)}."
    names = list({**baseline.class_weights, **today.class_weights})
    before, now = (np.array([own.class_weights.get(name, 0.0) for name in names]) for own in (baseline, today))
    before, now = before / before.sum(), now / now.sum()
    is_usual = len(names) == 2 and baseline.positive in names
    at = names.index(baseline.positive) if is_usual else int(np.abs(now - before).argmax())
    return f"The rate of {today.name} = {value_text(names[at])} {moved(before[at], now[at])}."


def rows_sentence(rows: float, daily_rows: list[int]) -> str:
    fewest, most = min(daily_rows), max(daily_rows)
    usual = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
    share = rows / float(np.median(daily_rows))
    size = f"fell to {words.share(share)} of" if share < 1 else f"rose to {share:,.1f} times"
    return f"The rows of a day {size} the usual: {counted(round(rows), 'row')}, against {usual}."


def verdict(drifted: list[str]) -> str:
    return f"Changed beyond noise: {listing(drifted, 10)}." if drifted else "No feature has changed beyond noise."
