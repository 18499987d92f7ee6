"""Results as HTML, from the templates beside this file: fragments for notebooks, or whole offline pages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from sparksplit.reports import panels, tables, words
from sparksplit.reports.palette import COLOURS, OTHER, class_colours
from sparksplit.reports.spreadsheets import csv_text
from sparksplit.reports.summaries import (
    ComparisonSummary,
    FeatureSummary,
    NodeLine,
    RankingSummary,
    SelectionSummary,
    SplitSummary,
    TreeSummary,
)
from sparksplit.schema.values import Value, value_text
from sparksplit.splitting.tree import NodePath

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure

PAGE_CHARTS, PAGE_DETAILS, DETAILS_OF_MORE = 40, 1000, 60  # a page of more features must still be small enough to send
CELL_ROWS, CELL_DETAILS = 50, 8  # a notebook cell should appear at once
_MOST_NODES = 5000
_MOST_CHARACTERS = 1000  # of any one piece of text
_LEAST_VISIBLE_SHARE = 0.001


def ranking_html(ranking: RankingSummary, whole_page: bool, failures: Sequence[str] = ()) -> str:
    return rendered("ranking", whole_page, ranking=ranking, failures=failures)


def feature_html(feature: FeatureSummary) -> str:
    return rendered("feature", feature=feature)


def split_html(split: SplitSummary, sentence: str) -> str:
    return rendered("split", split=split, sentence=sentence, branches=tables.branches_table(split, CELL_ROWS))


def tree_html(tree: TreeSummary, whole_page: bool) -> str:
    colours = class_colours(tree.label)
    drawn = sorted(tree.nodes, key=lambda node: (len(node.path), node.path))[:_MOST_NODES]
    children: dict[NodePath, list[NodeLine]] = {node.path: [] for node in drawn}
    for node in drawn[1:]:
        children[node.path[:-1]].append(node)
    if tree.label.mean is None:
        bars = {node.path: _colour_shares(node.weights, colours) for node in drawn}
    else:
        lengths = tables.mean_bars([node.mean or 0.0 for node in drawn])
        bars = {node.path: [(COLOURS[1], at), ("none", 1 - at)] for node, at in zip(drawn, lengths, strict=True)}
    return rendered("tree", whole_page, tree=tree, colours=colours, children=children, bars=bars)


def selection_html(selection: SelectionSummary, whole_page: bool) -> str:
    return rendered("selection", whole_page, selection=selection, most_rows=PAGE_DETAILS if whole_page else CELL_ROWS)


def comparison_html(comparison: ComparisonSummary, whole_page: bool, failures: Sequence[str] = ()) -> str:
    return rendered("comparison", whole_page, comparison=comparison, failures=failures)


def figure_html(figure: Figure, description: str) -> str:
    return rendered("figure", figure=figure, description=description)


def preformatted_html(text: str) -> str:
    return _environment().get_template("preformatted.html").render(lines=text.split("\n"))


def rendered(template: str, whole_page: bool = False, **values: object) -> str:
    return _environment().get_template(f"{template}.html").render(whole_page=whole_page, **values)


@cache
def _environment() -> Environment:
    import jinja2  # slow to import, and most runs make no page

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sparksplit.reports"),
        autoescape=True,
        finalize=_displayable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(tables=tables, words=words, charts=_charts, panels=panels, most_charts=PAGE_CHARTS)
    environment.filters.update(data_uri=_data_uri, csv=lambda table: csv_text(table.to_dict("records"), table.columns))
    environment.filters.update(short=words.shortened, amount=words.amount, value=value_text, thousands="{:,}".format)
    return environment


def _displayable(value: object) -> object:
    """Escaping leaves control characters as they are."""
    is_plain_text = isinstance(value, str) and not hasattr(value, "__html__")
    return words.shortened(str(value), _MOST_CHARACTERS) if is_plain_text else value


def _data_uri(csv: str) -> object:
    from markupsafe import Markup

    # The byte order mark tells Excel that this is UTF-8.
    return Markup("data:text/csv;charset=utf-8," + quote("\ufeff" + csv, safe=",()", errors="backslashreplace"))


def _charts() -> object:
    from sparksplit.reports import charts  # matplotlib is slow to import

    return charts


def _colour_shares(weights: Mapping[Value, float], colours: Mapping[Value, str]) -> list[tuple[str, float]]:
    total = sum(weights.values())
    shares = [(colour, weights[name] / total) for name, colour in colours.items()]
    shares.append((OTHER, 1 - sum(share for _, share in shares)))
    return [(colour, share) for colour, share in shares if share > _LEAST_VISIBLE_SHARE]
