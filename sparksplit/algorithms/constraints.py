"""The options of `fit_bins`, checked against the columns and turned into each one's constraints."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sparksplit.errors import nearest, raise_together
from sparksplit.options.expected import DIRECTIONS
from sparksplit.options.table import Options
from sparksplit.schema.columns import Column
from sparksplit.schema.markers import is_missing_anyway, typed_markers
from sparksplit.schema.values import Value
from sparksplit.statistics.fitted_bins import Constraints


def constraints_of(columns: Sequence[Column], options: Options) -> dict[str, Constraints]:
    names, problems = [column.name for column in columns], []
    for option in ("monotonic", "special_values", "cuts"):
        per_column = getattr(options, option)
        for name in per_column if isinstance(per_column, dict) else ():
            if name not in names:
                problems.append(f"{option} names {name!r}, which is not a feature. {nearest(name, names)}")
    constraints = {
        column.name: Constraints(
            most=options.max_bins,
            least=options.min_bin,
            directions=DIRECTIONS[trend_of(column, options)],
            specials=_specials(column, options, problems),
            cuts=_cuts(column, options, problems),
        )
        for column in columns
    }
    raise_together(problems)
    return constraints


def trend_of(column: Column, options: Options) -> str:
    return options.monotonic.get(column.name, "auto") if isinstance(options.monotonic, dict) else options.monotonic


def _specials(column: Column, options: Options, problems: list[str]) -> tuple[Value, ...]:
    written = options.special_values or ()
    specials: list[Value] = []
    for one in written.get(column.name, ()) if isinstance(written, dict) else written:
        typed = typed_markers([one], column.type)
        typed = tuple(value for value in typed if value in column.levels) if column.levels else typed
        if isinstance(written, dict) and not typed and not is_missing_anyway(one):
            problems.append(f"special_values has {one!r}, which cannot occur in {column.name!r} ({column.type}).")
        if isinstance(written, dict) and set(typed) & set(column.missing_values):
            problems.append(f"{one!r} is both a special and a missing value of {column.name!r}. Choose one.")
        specials += typed
    return tuple(dict.fromkeys(specials))


def _cuts(column: Column, options: Options, problems: list[str]) -> tuple[Value, ...] | None:
    if (written := (options.cuts or {}).get(column.name)) is None:
        return None
    if not (column.ordered or column.levels):
        problems.append(f"cuts names {column.name!r}, whose values have no order. Leave it out, or list it in numeric.")
        return None
    keys = set()
    for cut in written:
        try:
            if cut is None or (isinstance(cut, float) and math.isnan(cut)):
                raise ValueError
            if not (isinstance(cut, float) and math.isinf(cut)):  # the outer bins are open anyway
                keys.add(column.key_of(typed_markers([cut], column.type)[0] if column.levels else cut))
        except (ValueError, TypeError, ArithmeticError, IndexError):
            problems.append(f"cuts has {cut!r}, which is no value of {column.name!r} ({column.type}).")
    return tuple(column.value_at(key) for key in sorted(keys))
