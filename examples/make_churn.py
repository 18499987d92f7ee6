"""Writes made-up subscription data to build/churn (Parquet, a folder per day) and build/churn.csv."""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd


def churn(rows: int, days: int = 30) -> pd.DataFrame:
    random = np.random.default_rng(7)
    contract = random.choice(["month-to-month", "one year", "two years"], rows, p=[0.55, 0.25, 0.2])
    tenure, calls = random.integers(1, 73, rows), random.poisson(1.2, rows)
    fee = np.round(random.lognormal(4, 0.4, rows), 2)
    payment = random.choice(["card", "bank transfer", "cheque"], rows, p=[0.5, 0.3, 0.2])
    odds = 2 * (contract == "month-to-month") + 1.3 * (tenure <= 12) + 0.9 * (calls >= 3) + 0.012 * fee
    return pd.DataFrame(
        {
            "day": pd.date_range("2027-01-01", periods=days).strftime("%Y-%m-%d")[random.integers(0, days, rows)],
            "customer_id": [f"C{number:07}" for number in range(rows)],
            "contract": contract,
            "tenure": tenure,
            "monthly_fee": fee,
            "support_calls": calls,
            "payment": payment,
            "age": np.where(random.random(rows) < 0.08, np.nan, random.integers(18, 85, rows)),
            "region": random.choice(["north", "south", "east", "west"], rows),
            "churned": np.where(odds + 0.5 * (payment == "cheque") + random.logistic(size=rows) > 3.9, "yes", "no"),
        }
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    table, folder = churn(parser.parse_args().rows), Path("build")
    shutil.rmtree(folder / "churn", ignore_errors=True)
    folder.mkdir(exist_ok=True)
    table.to_parquet(folder / "churn", partition_cols=["day"], index=False)
    table.head(10_000).to_csv(folder / "churn.csv", index=False)
