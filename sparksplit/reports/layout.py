"""Paragraphs and tables in 80 columns. Each function gives lines."""

from __future__ import annotations

import io
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from sparksplit.reports.tables import Table
from sparksplit.reports.words import printable, told_apart

WIDTH = 80
_GAP = 2
_BAR = 8
_FILLER = "\0"  # which no printable text holds
_LEAST_TEXT = 8  # a column of names cut shorter says nothing


def wrapped(paragraphs: Iterable[str], indent: str = "") -> list[str]:
    lines = []
    for paragraph in map(printable, paragraphs):
        room = WIDTH - len(indent)
        if cell_len(paragraph) > len(paragraph):  # textwrap counts characters, and wide ones take two columns
            paragraph = "".join(_FILLER * (cell_len(character) - 1) + character for character in paragraph)
            room -= 1  # a line may break between the two
        lines += textwrap.wrap(paragraph, room, subsequent_indent="  ", break_on_hyphens=False)
    return [indent + line.replace(_FILLER, "") for line in lines]


def joined(sections: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(section) for section in sections if section)


def table_lines(table: Table, blocks: bool = False) -> list[str]:
    """`blocks` draws bars with block characters, for a terminal that can show them."""
    import rich.table  # slow to import, and most runs of the library print no table
    from rich.bar import Bar
    from rich.console import Console
    from rich.text import Text

    widths = _widths(table)
    # Cells are `Text`, so that nothing in the data is read as rich's markup.
    drawn = rich.table.Table(box=None, padding=(0, _GAP, 0, 0))
    for heading, width in zip(table.headings, widths, strict=True):
        is_number = heading.kind in ("number", "cell")
        drawn.add_column(
            Text(_cut(heading.text, width)), width=width, justify="right" if is_number else "left", no_wrap=True
        )

    def cell(content: str | float, width: int) -> Text | Bar:
        if isinstance(content, str):
            return Text(_cut(content, width))
        return Bar(1, 0, content) if blocks else Text("#" * round(content * _BAR))

    columns = [_distinct([row.cells[place] for row in table.rows], width) for place, width in enumerate(widths)]
    for cells in zip(*columns, strict=True):
        drawn.add_row(*map(cell, cells, widths))
    width, output = _table_width(widths), io.StringIO()
    Console(file=output, width=width + _GAP, color_system=None, force_jupyter=False, legacy_windows=False).print(drawn)
    headings, *body = (line.rstrip() for line in output.getvalue().removesuffix("\n").split("\n"))

    lines = [headings]
    for row, line in zip(table.rows, body, strict=True):
        lines += [line, " split ".center(min(width, WIDTH), "-")] if row.cut_below else [line]
    return lines


def _widths(table: Table) -> list[int]:
    """Numbers are never cut. The widest column of text gives way until the table fits."""
    widths = []
    for place, heading in enumerate(table.headings):
        texts = [heading.text, *(cell for row in table.rows if isinstance(cell := row.cells[place], str))]
        widths.append(_BAR if heading.kind == "bar" else min(max(cell_len(printable(text)) for text in texts), WIDTH))
    least = {place: _LEAST_TEXT for place, heading in enumerate(table.headings) if heading.kind == "text"}
    for place, heading in enumerate(table.headings):
        if heading.kind == "cell":
            least[place] = max(_LEAST_TEXT, *(cell_len(str(row.cells[place])) for row in table.rows))
    while _table_width(widths) > WIDTH and (roomy := [place for place in least if widths[place] > least[place]]):
        widths[max(roomy, key=widths.__getitem__)] -= 1
    return [max(width, 1) for width in widths]


def _table_width(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _distinct(cells: list[str | float], width: int) -> list[str | float]:
    """Texts that would look alike once they are cut show where they differ instead."""
    alike = defaultdict(list)
    for text in dict.fromkeys(cell for cell in cells if isinstance(cell, str)):
        alike[_cut(text, width)].append(text)
    shown: dict[str | float, str] = {}
    for texts in (own for own in alike.values() if len(own) > 1):
        shown.update(zip(texts, told_apart(texts, width), strict=True))
    return [shown.get(cell, cell) for cell in cells]


def _cut(text: str, width: int) -> str:
    """In the middle, since names differ at their ends and numbers have their exponents there. The dots are ASCII."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    end = set_cell_size(text[::-1], (width - 2) // 2)[::-1].lstrip()
    return set_cell_size(text, width - 2 - cell_len(end)) + ".." + end
