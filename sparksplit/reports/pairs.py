"""Interactions in words, as tables, as text and as a page."""

from __future__ import annotations

import math

from sparksplit.errors import counted
from sparksplit.reports import words
from sparksplit.reports.explanations import in_words
from sparksplit.reports.layout import joined, table_lines, wrapped
from sparksplit.reports.pages import rendered
from sparksplit.reports.summaries import GridSummary, InteractionsSummary
from sparksplit.reports.tables import BAR, Heading, Row, Table
from sparksplit.schema.values import value_text


def interactions_text(found: InteractionsSummary) -> str:
    sections = [wrapped([words.label_line(found.label), words.rows_line(found.label), _verdict(found)])]
    if found.found:
        more = [f"... and {found.found - len(found.pairs):,} more"] * (found.found > len(found.pairs))
        sections += [table_lines(_pairs_table(found)) + more, wrapped([_measure(found)])]
    for grid in found.grids:
        sections.append([*wrapped([_sentence(grid)]), *table_lines(_grid_table(grid)), *wrapped([_caption(grid)])])
    return joined([*sections, wrapped(found.notes)])


def interactions_html(found: InteractionsSummary, whole_page: bool) -> str:
    grids = [(grid, _sentence(grid), _grid_table(grid), _caption(grid)) for grid in found.grids]
    texts = {"verdict": _verdict(found), "measure": _measure(found)}
    return rendered("interactions", whole_page, found=found, pairs=_pairs_table(found), grids=grids, **texts)


def _verdict(found: InteractionsSummary) -> str:
    tested = f"{counted(math.comb(found.features, 2), 'pair')} of {counted(found.features, 'feature')}"
    if found.features < 2:
        return "There are no pairs to test, since fewer than two features are usable."
    if not found.found:
        return f"Among {tested}, none says more together than the sum of its two effects, beyond noise."
    return f"Among {tested}, {found.found:,} {'says' if found.found == 1 else 'say'} more together than apart."


def _measure(found: InteractionsSummary) -> str:
    options = found.options
    gain = "variance that a pair removes" if options.criterion == "variance" else "bits that a pair gains"
    weighted = f", weighted by {options.weight}" if options.weight else ""
    luck = f"what would not hold for a new {options.entity}" if options.entity else "what luck alone would give"
    return (
        f"Score is the {gain} beyond adding up its two effects{weighted}, less {luck}. The q-value is the share of "
        "false finds to expect among pairs this sure; 6e-23 is short for a 6 in the 23rd decimal place."
    )


def _pairs_table(found: InteractionsSummary) -> Table:
    best, rows = found.pairs["score"].max(), []
    for place, pair in enumerate(found.pairs.to_dict("records"), 1):
        score, bar = words.amount(pair["score"], best), max(pair["score"], 0.0) / best if best > 0 else 0.0
        chances = words.p_text(pair["log10_p_value"]), words.p_text(math.log10(pair["q_value"]))
        rows.append(Row([str(place), pair["first"], pair["second"], score, bar, *chances]))
    names = Heading("first", "text"), Heading("second", "text")
    return Table([Heading("#"), *names, Heading("score"), BAR, Heading("p-value"), Heading("q-value")], rows)


def _rate(grid: GridSummary, rate: float) -> str:
    return words.share(rate) if grid.label.mean is None else words.label_amount(rate, grid.label)


def _sentence(grid: GridSummary) -> str:
    first, second = (
        f"{name} {in_words(levels[at])}" for name, levels, at in zip(grid.names, grid.levels, grid.cell, strict=True)
    )
    rate, label = _rate(grid, grid.rates[grid.cell]), grid.label.name
    outcome = f"the mean of {label} is {rate}"
    if grid.label.mean is None:
        outcome = f"{label} is {value_text(grid.positive)} in {rate} {words.of_rows(grid.label)}"
    return f"Where {first} and {second}, {outcome}; their separate effects would give {_rate(grid, grid.if_additive)}."


def _grid_table(grid: GridSummary) -> Table:
    lowest, highest = (pick(grid.rates[grid.rows > 0]) for pick in (min, max))
    rows = []
    for level, rates, sizes in zip(grid.levels[0], grid.rates, grid.rows, strict=True):
        cells = [f"{_rate(grid, rate)} ({size:,.0f})" if size else "-" for rate, size in zip(rates, sizes, strict=True)]
        shades = (rates - lowest) / ((highest - lowest) or 1) * (sizes > 0)
        rows.append(Row([level, *cells], shades=[0.0, *shades.tolist()]))
    return Table([Heading(grid.names[0], "text"), *(Heading(level, "cell") for level in grid.levels[1])], rows)


def _caption(grid: GridSummary) -> str:
    label = grid.label.name
    shown = f"the rate of {label} = {value_text(grid.positive)}" if grid.label.mean is None else f"the mean of {label}"
    return f"Columns are {grid.names[1]}. Each cell has {shown}, and its rows."
