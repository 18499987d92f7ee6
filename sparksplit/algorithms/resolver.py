"""Finds the columns that options name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from sparksplit.errors import listing, nearest
from sparksplit.limits import MAX_FEATURES
from sparksplit.options.table import Options
from sparksplit.schema.columns import Column, is_number
from sparksplit.schema.markers import is_missing_anyway, typed_markers


class Resolver:
    """Applies `categorical`, `numeric` and `missing_values` to the columns. Mistakes are added to `problems`."""

    def __init__(self, columns: Sequence[Column], options: Options, problems: list[str]) -> None:
        self._options, self._problems = options, problems
        self._repeated = {name for name, count in Counter(column.name for column in columns).items() if count > 1}
        self._columns = {column.name: column for column in columns}
        categorical, numeric = self._named("categorical", options.categorical), self._named("numeric", options.numeric)
        self._categorical = categorical
        self._marked = {}  # each name in `missing_values`, with the columns that it stands for
        if isinstance(options.missing_values, dict):
            self._marked = {name: self._named("missing_values", [name]) for name in options.missing_values}
        marked_as = {part: name for name, parts in self._marked.items() for part in parts}
        problems += [
            f"{name!r} is in both categorical and numeric. Choose one." for name in sorted(categorical & numeric)
        ]
        for name, column in self._columns.items():
            if name in numeric and not (is_number(column.stored) or column.stored in (pa.string(), pa.null())):
                problems.append(f"numeric names {name!r}, which holds {column.stored}, not text.")
            if name in categorical or name in numeric or options.missing_values:
                self._columns[name] = replace(
                    column,
                    categorical=name in categorical or (column.categorical and name not in numeric),
                    from_text=name in numeric and column.stored == pa.string(),
                    missing_values=typed_markers(options.markers(marked_as.get(name, name)), column.stored),
                    levels=() if name in categorical or name in numeric else column.levels,
                )

    def impossible_markers(self) -> list[str]:
        """A problem for each entry of `missing_values` that none of its columns could hold."""
        everywhere = self._options.missing_values
        lists = [(f"column {name!r}", self._options.markers(name), parts) for name, parts in self._marked.items()]
        if isinstance(everywhere, tuple):
            lists = [("any column", everywhere, set(self._columns))]
        problems = []
        for place, markers, names in lists:
            stored = {self._columns[name].stored for name in names if not self._columns[name].skipped}
            for marker in markers if stored and pa.null() not in stored else ():
                if not is_missing_anyway(marker) and not any(typed_markers([marker], kind) for kind in stored):
                    kinds = listing(sorted(map(str, stored)))
                    problems.append(
                        f"missing_values has {marker!r}, which cannot occur in {place} ({kinds}). Correct or remove it."
                    )
        return problems

    def _named(self, option: str, names: Sequence[str]) -> set[str]:
        """A struct's or a vector's name stands for all of its parts."""
        found = set()
        for name in names:
            inside = [name] if name in self._columns else [c.name for c in self._columns.values() if _is_part(c, name)]
            if not inside:
                self._problems.append(f"{option} names {name!r}, which is not a column. {nearest(name, self._columns)}")
            found.update(inside)
        return found

    def single(self, role: str, name: str | None) -> Column | None:
        if name is None:
            return None
        column = self._columns.get(name)
        if column is None:
            self._problems.append(f"{role} names {name!r}, which is not a column. {nearest(name, self._columns)}")
        elif column.skipped:
            self._problems.append(f"{role} names {name!r}, but {column.skipped}. Choose another column.")
        elif role in ("weight", "frequency") and not is_number(column.type):
            self._problems.append(f"The {role} column {name!r} holds {column.type}. It must hold numbers.")
        elif role == "date_column" and column.kind not in ("date", "timestamp") and column.type != pa.string():
            self._problems.append(f"date_column names {name!r}, which holds {column.type}, not dates like 2027-01-31.")
        elif role != "label" and name == self._options.label:
            self._problems.append(f"{role} names the label, {name!r}. Choose another column.")
        elif role == "entity" and name == self._options.by:
            self._problems.append(f"entity and by both name {name!r}, which leaves no segment a second entity.")
        self._check_not_repeated([name])
        return column

    def features(self, taken: set[str | None]) -> tuple[Column, ...]:
        options, known = self._options, len(self._problems)
        wanted = set(self._columns) if options.features is None else self._named("features", options.features)
        if options.features and options.label in options.features:
            self._problems.append(f"features names the label, {options.label!r}. Take it out of the list.")
        wanted -= self._named("exclude", options.exclude) | taken
        self._check_not_repeated(wanted)
        if not wanted and len(self._problems) == known:
            self._problems.append("There are no features: no column is left beside the label.")
        if len(wanted) > MAX_FEATURES:
            self._problems.append(f"There are {len(wanted):,} features; the limit is {MAX_FEATURES:,}. Use features.")
        listed = self._categorical | (set() if options.features is None else wanted)
        return tuple(
            replace(c, listed=True) if name in listed else c for name, c in self._columns.items() if name in wanted
        )

    def _check_not_repeated(self, names: Collection[str]) -> None:
        for name in sorted(self._repeated.intersection(names)):
            self._problems.append(f"Two columns are named {name!r}. Rename one, or exclude that name.")


def _is_part(column: Column, name: str) -> bool:
    return any(".".join(column.path[:depth]) == name for depth in range(1, len(column.path) + 1))
