"""A generated table of payments, whose customers come back."""

from __future__ import annotations

import numpy as np
import pandas as pd

REAL = ("merchant", "amount", "channel", "device_score")


def payments(seed: int, rows: int = 240_000, customers: int = 12_000, offset: float = -5.9) -> pd.DataFrame:
    """About 1% are fraud. Merchants are the same under every seed, and customers are new.

    `postcode`, `employer`, `age`, `income` and `region` are dealt to customers at random. `hour` and `basket` matter
    only together. `loss` is a skewed numeric label with the same causes.
    """
    world, random = np.random.default_rng(0), np.random.default_rng([seed, 1])
    activity = random.lognormal(0, 0.7, customers)
    customer = random.choice(customers, rows, p=activity / activity.sum())
    merchant, channel = random.integers(0, 200, rows), random.integers(0, 3, rows)
    amount, device_score = random.lognormal(3, 1, rows).round(2), random.normal(size=rows)
    hour, basket = random.integers(0, 24, rows), random.random(rows)
    risk = (
        random.normal(0, 1.3, customers)[customer]
        + world.normal(0, 0.5, 200)[merchant]
        + 0.45 * (np.log(amount) - 3)
        + 0.6 * (channel == 2)
        + 0.2 * device_score
        + np.log(5) * (((hour < 12) == (basket < 0.5)) - 0.8)
    )
    return pd.DataFrame(
        {
            "customer_id": customer,
            "postcode": random.integers(0, 3000, customers).astype(str)[customer],
            "employer": random.integers(0, 800, customers).astype(str)[customer],
            "region": random.integers(0, 9, customers).astype(str)[customer],
            "age": random.integers(18, 90, customers)[customer],
            "income": random.lognormal(10, 0.5, customers)[customer],
            "merchant": merchant.astype(str),
            "amount": amount,
            "channel": np.array(["shop", "phone", "web"])[channel],
            "device_score": device_score,
            "hour": hour,
            "basket": basket,
            "fraud": random.logistic(size=rows) < risk + offset,
            "loss": np.exp(risk / 2 + random.normal(0, 0.5, rows)),
        }
    )
