"""Charts in matplotlib. Figures show them as they are; pages embed some as SVG that takes the page's ink."""

from __future__ import annotations

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sparksplit.options.table import Options
from sparksplit.reports import words
from sparksplit.reports.palette import COLOURS, OTHER
from sparksplit.reports.panels import BinBars, GainCurve
from sparksplit.reports.summaries import FeatureLine, FeatureSummary

_INK = "#1f2329"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sparksplit",
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
_drawing = threading.RLock()  # matplotlib's style and the filters of warnings belong to the whole process
_PANEL_INCHES = 4.3


class Chart(Figure):
    """An ordinary figure that a notebook shows even before pyplot is imported."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # a browser has the fonts
        yield


def _bin_bars(figure: Figure, bars: BinBars, width: float) -> None:
    """In that share of the figure's width, on the left."""
    height = figure.get_figheight()
    legend_inches = 0.33 + 0.19 * math.ceil(len(bars.series) / 3)
    axes = figure.add_axes((0.33 * width, 0.3 / height, 0.62 * width, 1 - (0.3 + legend_inches) / height))
    for series in bars.series:
        boxes = [[(a, y - 0.4), (b, y - 0.4), (b, y + 0.4), (a, y + 0.4)] for y, a, b in series.bars]
        axes.add_collection(PolyCollection(boxes, facecolors=series.colour, linewidths=0))
    for cut in bars.cuts:
        axes.axhline(cut, xmin=-0.02, xmax=1.04, color=_INK, linestyle="--", linewidth=1.3, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(max(bars.names) + 0.6, -0.6))
    axes.set_yticks(list(bars.names), list(bars.names.values()))
    axes.set_xticks(list(bars.ticks), list(bars.ticks.values()))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    figure.legend(
        [Patch(color=series.colour) for series in bars.series],
        [_legend_name(series.name) for series in bars.series],
        title=bars.label,
        loc="upper right",
        bbox_to_anchor=(width, 1.01),
        ncols=3,
        handlelength=0.9,
        handletextpad=0.3,
        columnspacing=0.8,
    )


def _legend_name(name: str) -> str:
    return f" {name}"  # matplotlib hides a name that starts with an underscore


def _gain_curve(figure: Figure, curve: GainCurve) -> None:
    """In the right half."""
    height = figure.get_figheight()
    axes = figure.add_axes((0.58, 0.5 / height, 0.38, 1 - 0.85 / height))
    shares, gains = zip(*curve.points, strict=True)
    axes.plot(shares, gains, color=curve.colour, marker="o" if curve.has_markers else "", markersize=3)
    for cut in curve.cuts:
        axes.axvline(cut, color=_INK, linestyle="--", linewidth=1.3)
    axes.set_xticks(list(curve.share_ticks), list(curve.share_ticks.values()))
    axes.set_yticks(list(curve.gain_ticks), list(curve.gain_ticks.values()))
    axes.set(xlim=(0, 1), ylim=(0, curve.top), xlabel=curve.axis_name, title=curve.title)


def feature_figure(feature: FeatureSummary) -> Figure:
    assert feature.bins
    bars, curve = BinBars.of(feature, feature.bins), GainCurve.of(feature, feature.bins)
    panels = 2 if curve else 1
    legend_inches = 0.4 if len(bars.series) > 3 else 0.0
    height = max(1.2 + legend_inches + 0.21 * len(bars.names), 2.4 if curve else 0)
    with _styled():
        figure = Chart(figsize=(_PANEL_INCHES * panels, height))
        _bin_bars(figure, bars, 1 / panels)
        if curve:
            _gain_curve(figure, curve)
        figure.text(0.01, 0.97, words.shortened(feature.line.name, 16), weight="bold", va="top")
    return figure


@contextmanager
def _single(height: float) -> Iterator[tuple[Figure, Axes]]:
    with _styled():
        figure = Chart(figsize=(6.4, height), layout="constrained")
        yield figure, figure.add_subplot()


def ranking_figure(label: str, lines: Sequence[FeatureLine], options: Options) -> Figure:
    measure = words.leading_measure(options)
    with _single(1 + 0.26 * len(lines)) as (figure, axes):
        colours = [OTHER if line.is_doubtful else COLOURS[1] for line in lines]
        axes.barh(range(len(lines)), [getattr(line.metrics, measure) for line in lines], color=colours)
        axes.set_yticks(range(len(lines)), words.told_apart([line.name for line in lines], 30))
        axes.invert_yaxis()
        key = "; grey: like an ID or a leak" if OTHER in colours else ""
        axes.set(xlabel=measure + key, title=f"What says most about {words.shortened(label, 40)}")
    return figure


def history_figure(history: pd.DataFrame) -> Figure:
    """The scores of the leading features, from a table with a row per day and feature."""
    scores = history.pivot(index="partition", columns="feature", values="score")
    days = pd.to_datetime(scores.index, format="%Y-%m-%d", errors="coerce")
    if days.notna().all():  # so that a missing day leaves a gap
        scores = scores.reindex(pd.date_range(days.min(), days.max()).strftime("%Y-%m-%d"))
    leading = scores.mean().nlargest(len(COLOURS) - 1).index
    with _single(3) as (figure, axes):
        lines = [
            axes.plot(range(len(scores)), scores[name], color=colour, marker=".")[0]
            for name, colour in zip(leading, COLOURS, strict=False)
        ]
        ticks = np.unique(np.linspace(0, len(scores) - 1, 4).round().astype(int))
        axes.set_xticks(ticks, [str(scores.index[at]) for at in ticks])
        axes.set(ylabel="score")
        figure.legend(lines, list(map(_legend_name, words.told_apart(list(leading), 20))), loc="outside right upper")
    return figure


def curves_figure(table: pd.DataFrame) -> Figure:
    names = {
        "entropy": "entropy (bits)",
        "half_entropy": "entropy / 2",
        "gini": "Gini",
        "error": "classification error",
    }
    with _single(3.6) as (figure, axes):
        for (column, name), colour, style in zip(names.items(), COLOURS, ("-", ":", "--", "-."), strict=False):
            axes.plot(table["share"], table[column], label=name, color=colour, linestyle=style, linewidth=2)
        axes.set(xlabel="share of one class", ylabel="impurity", xlim=(0, 1), ylim=(0, 1.05))
        figure.legend(loc="outside upper center", ncols=4)
    return figure


def svg(figure: Figure, description: str) -> Markup:
    """Inline SVG without matplotlib's global style sheet, fonts or fixed ink."""
    text = io.StringIO()
    with _styled():
        figure.savefig(text, format="svg", transparent=True)
    markup = text.getvalue()
    box = re.search(r'viewBox="[^"]*"', markup)
    body = markup[markup.index('<g id="figure_1">') :]

    def lighter(tag: re.Match[str]) -> str:
        plain = re.sub(r"(\d\.\d\d)\d+(?![\w)])", r"\1", re.sub(r"\s+", " ", tag[0])).replace(_INK, "currentColor")
        plain = re.sub(r"font: (\d+px)[^;\"]*", r"font-size: \1", re.sub(r" font-family: [^;\"]*;?", "", plain))
        return "<g>" if plain.startswith('<g id="') and plain.count('="') == 1 else plain

    body = re.sub(r">\s*\n\s*<", "><", re.sub(r"<[^<>]*>", lighter, body))
    opening = Markup('<svg {} role="img" aria-label="{}">').format(
        Markup(box[0] if box else ""), words.printable(description)
    )
    return opening + Markup(body)  # matplotlib has escaped its text
