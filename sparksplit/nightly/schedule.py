"""The nightly run's own settings, checked together."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from sparksplit.errors import SparksplitError
from sparksplit.limits import MAX_SEGMENTS
from sparksplit.options.expected import TEXT, whole
from sparksplit.sources.spark.settings import time_zone
from sparksplit.storage.periods import as_day

DEFAULT_WINDOW = 30
_MOST_DAYS = 36_500


@dataclass(frozen=True)
class Schedule:
    date_column: str
    days: list[date]  # the run dates, one after another
    window: int
    baseline: list[date] | None  # its days, if it is fixed
    label_delay: int
    zone: tzinfo

    @property
    def today(self) -> date:
        return datetime.now(self.zone).date()

    def matured(self, run_date: date) -> date:
        """The last day whose labels have arrived by then."""
        return run_date - timedelta(self.label_delay)


def schedule_problems(
    date_column: object, run_date: object, window: object, baseline: object, label_delay: object, zone: object
) -> list[str]:
    problems = []
    for name, value, expected in (
        ("date_column", date_column, TEXT),
        ("window", window, whole(1, _MOST_DAYS)),
        ("label_delay", label_delay, whole(0, _MOST_DAYS)),
    ):
        if not expected.accepts(value):
            problems.append(f"{name} must be {expected.description}, not {value!r}.")
    for check in (
        lambda: run_date == "yesterday" or days_in(run_date, "run_date"),
        lambda: baseline is None or days_in(baseline, "baseline"),
        lambda: zone is None or named_zone(zone),
    ):
        try:
            check()
        except SparksplitError as error:
            problems.append(str(error))
    return problems


def named_zone(name: object) -> tzinfo:
    try:
        return time_zone(str(name))
    except SparksplitError:
        raise SparksplitError(f"time_zone must be a zone such as UTC or Asia/Tokyo, not {name!r}.") from None


def run_dates(written: object, zone: tzinfo) -> list[date]:
    return [datetime.now(zone).date() - timedelta(1)] if written == "yesterday" else days_in(written, "run_date")


def days_in(written: object, name: str) -> list[date]:
    """Of a date, or of `FIRST..LAST`."""
    parts = [written] if isinstance(written, date) else str(written).split("..", 1)
    ends = [as_day(part, f"{name} (or each end of FIRST..LAST)") for part in parts]
    length = (ends[-1] - ends[0]).days + 1
    if not 1 <= length <= MAX_SEGMENTS:
        raise SparksplitError(f"{name} {written} must run forwards, over at most {MAX_SEGMENTS:,} days.")
    return [ends[0] + timedelta(ahead) for ahead in range(length)]
