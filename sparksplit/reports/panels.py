"""What a feature's two charts show. A page draws them from a template, and `plot` in matplotlib."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa

from sparksplit.reports import words
from sparksplit.reports.palette import COLOURS, OTHER, class_colours
from sparksplit.reports.summaries import BinsSummary, FeatureSummary, LabelSummary
from sparksplit.schema.values import Value, value_text

_BIN_NAME_WIDTH = 20
_LEAST_VISIBLE_SHARE = 0.001
_RARE = 0.1  # a class under this share in every bin gets an axis of its own
_MOST_MARKED_POINTS = 19
_TICK_CHARACTERS = 32  # that fit along the axis
_LEAST_MEAN_TICK_GAP = 0.25


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    bars: list[tuple[float, float, float]]  # each one's place, and where it starts and ends, from 0 to 1


@dataclass(frozen=True)
class BinBars:
    """A bar per bin: its mix of classes, or its mean against that of all rows. Places count down from 0, one apart."""

    label: str
    series: list[Series]
    ticks: dict[float, str]
    names: dict[float, str]  # by place
    cuts: list[float]

    @classmethod
    def of(cls, feature: FeatureSummary, bins: BinsSummary) -> BinBars:
        places, label = np.arange(len(bins.names), dtype=float), feature.label
        if bins.has_missing:
            places[-1] += 0.4  # a little apart
        if label.mean is None and 0 < _rates(label, bins).max() < _RARE and len(label.classes) == 2:
            title, (series, ticks) = label.name, _rare_series(label, bins, places)
        elif label.mean is None:
            title, series, ticks = label.name, _class_series(label, bins, places), {0: "0%", 0.5: "50%", 1: "100%"}
        else:
            title, (series, ticks) = f"mean {label.name}", _mean_series(label, bins, places)
        names = list(map(_range_name, bins.names)) if bins.column.ordered else bins.names
        names = words.told_apart(names, _BIN_NAME_WIDTH)
        by_place = dict(zip(places.tolist(), names, strict=True))
        return cls(words.shortened(title, 40), series, ticks, by_place, cuts=[cut + 0.5 for cut in bins.cuts])


def _class_series(label: LabelSummary, bins: BinsSummary, places: np.ndarray) -> list[Series]:
    classes = label.classes
    colours = class_colours(label)
    names = words.told_apart([value_text(name) for name in colours], 16)
    shares = bins.weights / bins.weights.sum(0)
    stacked = [(name, colours[c], shares[classes.index(c)]) for name, c in zip(names, colours, strict=True)]
    if len(classes) > len(colours):
        stacked.append((f"{len(classes) - len(colours)} others", OTHER, 1 - sum(share for *_, share in stacked)))
    series, starts = [], np.zeros(len(places))
    for name, colour, share in stacked:
        bars = np.column_stack([places, starts, starts + share])[share > _LEAST_VISIBLE_SHARE]
        series.append(Series(name, colour, list(map(tuple, bars.tolist()))))
        starts = starts + share
    return series


def _rates(label: LabelSummary, bins: BinsSummary) -> np.ndarray:
    return bins.weights[label.classes.index(label.positive)] / bins.weights.sum(0)


def _rare_series(label: LabelSummary, bins: BinsSummary, places: np.ndarray) -> tuple[list[Series], dict[float, str]]:
    """Bars of the positive class alone, and the ticks of their axis."""
    rates = _rates(label, bins)
    top = float(rates.max())
    bars = [(place, 0.0, rate / top) for place, rate in zip(places.tolist(), rates.tolist(), strict=True)]
    series = Series(words.shortened(value_text(label.positive), 16), class_colours(label)[label.positive], bars)
    return [series], {0: "0%", 1: words.share(top)}


def _mean_series(label: LabelSummary, bins: BinsSummary, places: np.ndarray) -> tuple[list[Series], dict[float, str]]:
    """Bars from the overall mean to each bin's, and the ticks of their axis."""
    assert label.mean is not None
    means = np.append(bins.table["mean"], label.mean)
    lowest, highest = float(means.min()), float(means.max())
    *ends, origin = ((means - lowest) / (highest - lowest) if highest > lowest else np.full(len(means), 0.5)).tolist()
    higher = [(place, origin, end) for place, end in zip(places.tolist(), ends, strict=True) if end > origin]
    lower = [(place, end, origin) for place, end in zip(places.tolist(), ends, strict=True) if end < origin]
    ticks = {at: value for at, value in ((0.0, lowest), (1.0, highest)) if abs(at - origin) > _LEAST_MEAN_TICK_GAP}
    names = {at: words.label_amount(value, label) for at, value in sorted((ticks | {origin: label.mean}).items())}
    return [Series("higher", COLOURS[0], higher), Series("lower", COLOURS[1], lower)], names


@dataclass(frozen=True)
class GainCurve:
    """Thresholds are spaced by the share of the rows up to each."""

    title: str
    points: list[tuple[float, float]]  # share and gain
    cuts: list[float]
    share_ticks: dict[float, str]
    gain_ticks: dict[float, str]
    top: float
    axis_name = "threshold, spaced by share of rows"
    colour = COLOURS[1]

    @property
    def has_markers(self) -> bool:
        return len(self.points) <= _MOST_MARKED_POINTS

    @classmethod
    def of(cls, feature: FeatureSummary, bins: BinsSummary) -> GainCurve | None:
        if len(bins.curve) < 2:
            return None
        thresholds, shares, gains = (bins.curve[name].to_numpy() for name in ("threshold", "share", "gain"))
        shares = _spread_out(shares)
        ticks = np.unique([np.abs(shares - share).argmin() for share in (0.1, 0.5, 0.9)])
        names = _tick_names(list(thresholds[ticks]), bins.column.type)
        top = 1.08 * float(gains.max()) if gains.max() > 0 else 1.0
        return cls(
            title=f"gain{words.unit(feature.options.criterion).replace(' ', ' in ')} against threshold",
            points=list(zip(shares.tolist(), gains.tolist(), strict=True)),
            cuts=[float(share) for share, at in zip(shares, thresholds, strict=True) if at in bins.thresholds],
            share_ticks=_without_touching(dict(zip(shares[ticks].tolist(), names, strict=True))),
            gain_ticks=_round_ticks(top),
            top=top,
        )


def _spread_out(shares: np.ndarray) -> np.ndarray:
    """With the widest step narrowed, so that one value with most of the rows, such as 0, leaves room for the others."""
    steps = np.diff(shares, prepend=0, append=1)
    second, widest = np.sort(steps)[-2:]
    if widest <= 0.5 or not second:
        return shares
    steps = np.minimum(steps, max(second, (1 - widest) / 4))
    return np.cumsum(steps)[:-1] / steps.sum()


def _range_name(name: str) -> str:
    """A long range goes by its upper end, and a long value by its last characters, where neighbours differ."""
    if len(name) <= _BIN_NAME_WIDTH:
        return name
    sign = {">": ">", "<": "<=", "(": "to"}.get(name[0], "")
    end = name.rpartition(", ")[2].strip("<=> ]").removesuffix(" UTC")
    return f"{sign} {end if len(end) <= _BIN_NAME_WIDTH - 3 else '..' + end[5 - _BIN_NAME_WIDTH :]}"


def _tick_names(values: list[Value], kind: pa.DataType) -> list[str]:
    """The shortest names that tell the values apart."""
    texts = [value_text(value, kind) for value in values]
    if isinstance(values[0], float):
        forms = [[f"{value:.{digits}g}" for value in values] for digits in range(4, 17)]
    elif isinstance(values[0], datetime):
        forms = [[text[:10] for text in texts], [text.replace(" ", "\n", 1) for text in texts]]
    else:
        forms = [[words.shortened(text, 14) for text in texts]]
    return next((names for names in forms if len(set(names)) == len(names)), texts)


def _without_touching(ticks: dict[float, str]) -> dict[float, str]:
    kept, free_from = {}, -math.inf
    for at, name in ticks.items():
        reach = (max(map(len, name.split("\n"))) + 2) / _TICK_CHARACTERS / 2
        if at - reach >= free_from:
            kept[at], free_from = name, at + reach
    return kept


def _round_ticks(top: float) -> dict[float, str]:
    """Up to five, from 0, a step of 1, 2 or 5 times a power of ten apart."""
    power = 10.0 ** math.floor(math.log10(top / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if top / (power * factor) < 5)
    return {number * step: f"{number * step:.3g}" for number in range(int(top / step) + 1)}
