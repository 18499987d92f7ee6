"""A window of days out of a store."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from sparksplit.counting.tables import CountTables
from sparksplit.errors import SparksplitError, listing
from sparksplit.options.expected import whole
from sparksplit.storage.merging import merged_tables, without_changed_types
from sparksplit.storage.store import Store

_MOST_DAYS = 36_500
_READERS = 8  # an object store answers slowly, but many at once
_DAYS_AT_ONCE = 32  # merging many together is faster; all of a long window might not fit
_HELD_BYTES = 256 * 2**20  # of single days, for scores over time; past it they are read again


class EmptyPeriod(SparksplitError):
    pass


@dataclass(eq=False)
class Period:
    store: Store
    partitions: list[str]
    missing_days: list[str]
    notes: list[str] = field(default_factory=list)  # these two are known once `total` has read the days
    daily_rows: dict[str, int] = field(default_factory=dict)
    _held: list[CountTables] | None = None

    @classmethod
    def of(cls, store: Store, last: int | None, end: str | date | None) -> Period:
        """The `last` days up to `end`. By default, everything."""
        if last is not None and not whole(1, _MOST_DAYS).accepts(last):
            raise SparksplitError(f"last must be a whole number of days from 1 to {_MOST_DAYS:,}, not {last!r}.")
        saved = store.partitions()
        if not saved:
            raise EmptyPeriod(f"There are no saved counts in {store.folder}. Save some with `sparksplit count`.")
        days = [name for name in saved if re.fullmatch(r"\d{4}-\d\d-\d\d", name)]
        if last is None and end is None and len(days) < len(saved):
            return cls(store, saved, [])
        if not days:
            raise SparksplitError(f"last and end need partitions named as dates; this store has {listing(saved)}.")
        final = as_day(days[-1] if end is None else end, "end")
        length = last or (final - as_day(days[0], "A partition")).days + 1
        wanted = {str(final - timedelta(back)) for back in range(length)}
        if not (found := sorted(wanted.intersection(days))):
            raise EmptyPeriod(
                f"No day of the window that ends on {final} is saved. The store runs from {days[0]} to {days[-1]}."
            )
        return cls(store, found, sorted(wanted.difference(days)))

    @property
    def files(self) -> frozenset[str]:
        """By names that are the same however the store was spelled."""
        files = map(self.store.file, self.partitions)
        return frozenset(os.path.realpath(file.path) if file.is_local else str(file) for file in files)

    @property
    def span(self) -> str:
        """In words."""
        names = sorted([*self.partitions, *self.missing_days])
        return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"

    def without(self, day: date) -> Period:
        if not (others := [name for name in self.partitions if name != str(day)]):
            raise EmptyPeriod(f"No day of {self.span} is saved but {day} itself.")
        return Period(self.store, others, self.missing_days)

    def total(self, exclude: Collection[str], newest_types: bool = False) -> CountTables:
        """With `newest_types`, a column that changed its type is taken only from the days since."""
        missing, days = self.missing_days, len(self.missing_days) + len(self.partitions)
        self.notes = []
        if missing:
            self.notes.append(f"{len(missing):,} of the window's {days:,} days are missing: {listing(missing, 10)}.")
        total: list[CountTables] = []
        held: list[CountTables] | None = []
        for batch in self._read(_chooser(None, exclude)):
            self.daily_rows |= {day.origin: day.rows for day in batch}
            self.notes += [f"{day.origin} had not ended when it was counted." for day in batch if not day.has_ended][:1]
            parts = total + batch
            if newest_types:
                parts, changed = without_changed_types(parts)
                self.notes += [f"{name} changed its type, so only the days since count for it." for name in changed]
            total = [merged_tables(parts)]
            if held is not None:
                held += [day.with_segment_totals_alone() for day in batch]
                held = held if sum(day.nbytes for day in held) <= _HELD_BYTES else None
        self._held = held
        return total[0]

    def each_day(self, features: Collection[str] | None, exclude: Collection[str] = ()) -> Iterator[CountTables]:
        """With just the totals of any segments. What `total` could hold is not read again."""
        is_wanted = _chooser(features, exclude)
        for days in [self._held] if self._held else self._read(is_wanted):
            for day in days:
                yield day.only(set(filter(is_wanted, day.features))).with_segment_totals_alone()

    def _read(self, is_wanted: Callable[[str], bool]) -> Iterator[list[CountTables]]:
        with ThreadPoolExecutor(_READERS) as pool:
            for start in range(0, len(self.partitions), _DAYS_AT_ONCE):
                names = self.partitions[start : start + _DAYS_AT_ONCE]
                yield list(pool.map(lambda name: self.store.read(name, is_wanted), names))


def _chooser(features: Collection[str] | None, exclude: Collection[str]) -> Callable[[str], bool]:
    unwanted = {name.casefold() for name in exclude}
    return lambda name: name.casefold() not in unwanted and (features is None or name in features)


def as_day(value: str | date, name: str) -> date:
    with suppress(ValueError, TypeError):
        day = value if isinstance(value, date) else date.fromisoformat(value)
        if 1000 <= day.year < 9000:  # which leaves room for any window
            return day.date() if isinstance(day, datetime) else day
    raise SparksplitError(f"{name} must be a date such as 2027-01-31, not {value!r}.")
