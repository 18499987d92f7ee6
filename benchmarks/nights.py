"""A night beside Evidently, on the same planted faults: what each catches, its false alarms and its time."""

from __future__ import annotations

import os
import shutil
from datetime import timedelta
from functools import partial

import pandas as pd

import sparksplit as ss
from benchmarks.days import FAULTS, FIRST, day_of_rows
from benchmarks.harness import Run, report, seconds, times

_WINDOW, _STABLE_NIGHTS, _PEER_NIGHTS = 7, 200, 20
_BY_NATURE = ["day", "event_time", "sequence", "weekday"]


def _ours(store: str, number: int, rows: pd.DataFrame) -> bool:
    run_date = FIRST + timedelta(number)
    settings = {"date_column": "day", "store": store, "run_date": run_date, "window": _WINDOW, "fail_on": ["drift"]}
    return bool(ss.scheduled(rows, "churned", spark=False, **settings).failures)


def _theirs(rows: pd.DataFrame, baseline: pd.DataFrame) -> bool | None:
    """Whether any column drifts under its defaults; None if it fails. It is spared the columns that move with time."""
    os.environ["DO_NOT_TRACK"] = "1"
    from evidently import Report
    from evidently.presets import DataDriftPreset

    try:
        run = Report([DataDriftPreset()]).run(rows.drop(columns=_BY_NATURE), baseline.drop(columns=_BY_NATURE))
    except Exception:
        return None
    return bool(run.dict()["metrics"][0]["value"]["count"])


def beside_evidently(run: Run) -> None:
    if int(pd.__version__.split(".")[0]) >= 3:
        print("\nThe suite nights was not run: Evidently needs pandas 2.")
        return
    store, words = str(run.folder / "nights"), {True: "caught", False: "missed", None: "an error"}

    def started(rows: int) -> pd.DataFrame:
        shutil.rmtree(store, ignore_errors=True)
        days = [day_of_rows(number, rows, run.seed) for number in range(_WINDOW)]
        for number, day in enumerate(days):
            _ours(store, number, day)
        return pd.concat(days, ignore_index=True)

    rows = run.rows(200_000)
    baseline, tonight = started(rows), day_of_rows(_WINDOW, rows, run.seed)
    ours, theirs = (
        seconds(work, 1) for work in (partial(_ours, store, _WINDOW, tonight), partial(_theirs, tonight, baseline))
    )
    timing = [(ours, theirs, times(theirs / ours))]

    baseline, tonight = started(20_000), day_of_rows(_WINDOW, 20_000, run.seed)
    faulty = {"none": tonight} | {name: plant(tonight) for name, plant in FAULTS.items()}
    lines = []
    for name, day in faulty.items():
        said = words if name in FAULTS else words | {True: "an alarm", False: "quiet"}
        lines.append((name, said[_ours(store, _WINDOW, day)], said[_theirs(day, baseline)]))
    report("Planted faults, in a day of 20,000 rows", ["fault", "sparksplit", "Evidently"], lines)
    report("A night of 200,000 rows, against seven days", ["sparksplit s", "Evidently s", "ratio"], timing)

    lines = []
    for rows in (300, 3000):
        started(rows)
        days = [day_of_rows(number, rows, run.seed) for number in range(_WINDOW + _STABLE_NIGHTS)]
        alarms = sum(_ours(store, number, days[number]) for number in range(_WINDOW, len(days)))
        before = (pd.concat(days[night : night + _WINDOW], ignore_index=True) for night in range(_PEER_NIGHTS))
        their_alarms = sum(bool(_theirs(day, week)) for day, week in zip(days[_WINDOW:], before, strict=False))
        lines.append((rows, f"{alarms} of {_STABLE_NIGHTS}", f"{their_alarms} of {_PEER_NIGHTS}"))
    report("Alarms on stable nights", ["rows a day", "sparksplit", "Evidently"], lines)
