"""Generated days of a subscription business, and faults to plant in them."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, timedelta

import numpy as np
import pandas as pd

FIRST = date(2026, 3, 1)


def day_of_rows(number: int, rows: int, seed: int = 0) -> pd.DataFrame:
    """Stable, but for the columns that move with time. The number of rows varies by about a tenth."""
    random = np.random.default_rng([seed, number])
    sequence, rows = number * 2 * rows, int(rows * random.lognormal(0, 0.07))
    start = pd.Timestamp(FIRST + timedelta(number))
    fee, contract = random.lognormal(4, 0.4, rows).round(2), random.choice(["month", "year", "two years"], rows)
    is_near = random.random(rows) < 0.9
    return pd.DataFrame(
        {
            "day": start.date(),
            "event_time": start + pd.to_timedelta(random.integers(0, 86_400, rows), "s"),
            "sequence": sequence + 2 * np.arange(rows) // 3,
            "weekday": start.day_of_week,
            "contract": contract,
            "fee": fee,
            "calls": random.poisson(1.2, rows),
            "refund": random.uniform(1, 50, rows) * (random.random(rows) < 0.04),
            "latitude": random.normal(51.5, np.where(is_near, 0.0001, 3)),
            "store": np.char.add("s", (random.zipf(1.2, rows) % 1000).astype(str)),
            "code": np.char.add("c", random.integers(0, 100, rows).astype(str)),
            "churned": (random.logistic(size=rows) < 1.5 * (contract == "month") + 0.01 * fee - 2.5).astype(int),
        }
    )


Fault = Callable[[pd.DataFrame], pd.DataFrame]
FAULTS: dict[str, Fault] = {
    "fee x 100": lambda rows: rows.assign(fee=rows["fee"] * 100),
    "1% of the rows": lambda rows: rows[::100],
    "half the label's rate": lambda rows: rows.assign(churned=rows["churned"] * (np.arange(len(rows)) % 2)),
    "the top column gone": lambda rows: rows.drop(columns="contract"),
    "a number turned to text": lambda rows: rows.assign(calls=rows["calls"].astype(str)),
    "a fifth of fees missing": lambda rows: rows.assign(fee=rows["fee"].mask(np.arange(len(rows)) % 5 == 0)),
    "mostly-zero amounts x 100": lambda rows: rows.assign(refund=rows["refund"] * 100),
    "a shift inside a crowded band": lambda rows: rows.assign(latitude=rows["latitude"] + 0.0001),
    "rare codes replaced": lambda rows: rows.assign(code="new " + rows["code"]),
    "two codes swapped": lambda rows: rows.assign(
        contract=rows["contract"].replace({"month": "year", "year": "month"})
    ),
}
