"""Result rows as CSV that a spreadsheet shows as text, never runs as a formula."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sparksplit.views.words import printable


def csv_text(records: Iterable[Mapping[str, Any]], names: Sequence[str]) -> str:
    return rows_text([list(map(_cell, names)), *(csv_cells(record, names) for record in records)])


def rows_text(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def csv_cells(record: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
    return [_cell(record[name]) for name in names]


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " ".join(value)
    if not isinstance(value, str):
        return None if value != value else value
    # After a semicolon too, where a spreadsheet in a comma-decimal locale would start a new cell.
    pieces = printable(value).split(";")
    return ";".join("'" + piece if piece.lstrip(' "').startswith(("=", "+", "-", "@")) else piece for piece in pieces)
