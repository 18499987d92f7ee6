"""What a result was made from, for the top of its page."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from datetime import date

from sparksplit.errors import listing, without_credentials
from sparksplit.options.table import SPECS, Options
from sparksplit.reports.summaries import Provenance
from sparksplit.schema.values import value_text

_SAID_ELSEWHERE = ("label", "where", "table", "criterion")
_MOST_ITEMS = 12


def provenance(options: Options, inputs: Sequence[str], description: str) -> Provenance:
    """Files go by their names alone, since a page may be forwarded."""
    names = [posixpath.basename(without_credentials(path).rstrip("/")) for path in inputs]
    changed = options.changed({spec.metadata["group"] for spec in SPECS.values()})
    return Provenance(
        source=options.table or listing(list(dict.fromkeys(names))) or description,
        where=options.where,
        options=[f"{name} {_text(value)}" for name, value in changed.items() if name not in _SAID_ELSEWHERE],
        run_date=str(date.today()),
    )


def _text(value: object) -> str:
    if isinstance(value, dict):
        return listing([f"{name} = {_text(own)}" for name, own in value.items()], _MOST_ITEMS)
    return listing(list(map(_text, value)), _MOST_ITEMS) if isinstance(value, tuple) else value_text(value)
