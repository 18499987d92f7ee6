import numpy as np
import pandas as pd

import sparksplit as ss
from sparksplit.reports.panels import GainCurve
from sparksplit.results.features import feature_summary


def test_a_rare_label_and_a_mostly_zero_amount_fill_their_charts():
    random = np.random.default_rng(0)
    amount = np.where(random.random(20_000) < 0.96, 0, random.lognormal(6, 1, 20_000))
    rows = pd.DataFrame({"amount": amount, "y": random.random(20_000) < np.where(amount > 0, 0.02, 0.002)})
    bars, curve = ss.rank(rows, "y", spark=False)["amount"].plot().axes
    (rare,) = bars.collections
    assert max(path.vertices[:, 0].max() for path in rare.get_paths()) == 1
    assert np.ptp(curve.lines[0].get_xdata()) > 0.5
    assert len(curve.get_xticks()) > 1


def test_a_headline_says_when_it_rests_on_few_rows():
    rows = pd.DataFrame({"town": ["small"] * 20 + ["large"] * 980, "y": [1] * 20 + [0] * 900 + [1] * 80})
    assert "100.0% of rows (just 20 rows)" in ss.rank(rows, "y", spark=False).best.sentence


def test_long_ticks_of_a_crowded_range_do_not_touch():
    values = 51.5 + np.repeat([1, 2, 3, 4], [10, 28, 27, 35]) * 1e-11
    feature = feature_summary(ss.rank(pd.DataFrame({"x": values, "y": np.arange(100) > 40}), "y")["x"])
    ticks = GainCurve.of(feature, feature.bins).share_ticks
    assert list(ticks) == [0.1, 0.65] and min(map(len, ticks.values())) > 12
