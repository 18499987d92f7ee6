import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

import sparksplit as ss
from tests.support import mixed_table


def compared(change, seed=1, rows=20_000):
    today, baseline = mixed_table(rows, seed).to_pandas(), mixed_table(2 * rows, 1000 + seed).to_pandas()
    return ss.compare(ss.count(change(today), "y"), ss.count(baseline, "y"))


@pytest.mark.parametrize("rows", [150, 8000])
def test_sampling_noise_is_not_drift(rows):
    assert sum(bool(compared(lambda today: today, seed, rows).drifted) for seed in range(40)) <= 2


def test_psi_of_a_shifted_number():
    comparison = compared(lambda today: today.assign(noise=today["noise"] ** 2))
    shares = np.diff(np.sqrt(np.linspace(0, 1, 11)))
    row = comparison.to_pandas().iloc[0]
    assert (comparison.drifted, row["changes"]) == (["noise"], ["distribution"])
    assert row["psi"] == pytest.approx(((shares - 0.1) * np.log(shares / 0.1)).sum(), rel=0.08)


def test_swapped_codes_keep_the_gain_and_are_still_caught():
    comparison = compared(lambda today: today.assign(plan=today["plan"].replace({"trial": "pro", "pro": "trial"})))
    row = comparison.to_pandas().iloc[0]
    assert (comparison.drifted, row["changes"]) == (["plan"], ["rates"])
    assert row["rate_change"] > 0.15 and row["psi"] < 0.01


def test_lost_values_lost_signal_and_lost_columns():
    def change(today):
        return today.assign(age=today["age"].mask(today.index % 5 == 0), x=today["x"].to_numpy()[::-1], extra=1).drop(
            columns="flag"
        )

    comparison = compared(change)
    table = comparison.to_pandas().set_index("feature")
    assert "missing" in table["changes"]["age"] and table["missing_change"]["age"] == pytest.approx(0.2)
    assert table["changes"]["x"] == ["rates", "score", "rank"] and table["rank_change"]["x"] >= 2
    assert (table["changes"]["extra"], table["changes"]["flag"]) == (["new"], ["gone"])
    assert len(json.loads(comparison.to_json())["features"]) == 6
    assert max(map(len, str(comparison).splitlines())) <= 80


def of_one_column(today, baseline):
    return ss.compare(*(ss.count(pd.DataFrame({"x": values})) for values in (today, baseline)))


def test_distances_match_scipy():
    random = np.random.default_rng(0)
    today, baseline = random.poisson(3.3, 5000), random.poisson(3, 9000)
    row = of_one_column(today, baseline).to_pandas().iloc[0]
    assert row["kolmogorov_smirnov"] == pytest.approx(ks_2samp(today, baseline).statistic)
    today, baseline = today.clip(0, 6), baseline.clip(0, 6)
    row = of_one_column(today.astype(str), baseline.astype(str)).to_pandas().iloc[0]
    assert row["jensen_shannon"] == pytest.approx(jensenshannon(np.bincount(today), np.bincount(baseline), 2))
    assert row[["score", "rate_change", "kolmogorov_smirnov"]].isna().all()


@pytest.mark.parametrize("lowest", [0, -500_000])
def test_whole_numbers_that_turn_into_floats_compare_and_add_up(lowest):
    first, second = np.random.default_rng(0).integers(lowest, 10**6, (2, 30_000))
    as_floats = np.append(second, np.nan)
    assert of_one_column(as_floats, first).drifted == [] and of_one_column(as_floats + 50_000, first).drifted == ["x"]
    frames = [pd.DataFrame({"x": x, "y": x > 400_000}) for x in (first, as_floats)]
    split = (ss.count(frames[0], "y") + ss.count(frames[1], "y")).rank().best
    assert split.branches[1].rows == (pd.concat(frames)["x"] > split.threshold).sum() and split.gain > 0.9


def test_rows_without_a_label_count_towards_the_distribution(tmp_path):
    baseline = pd.DataFrame({"x": np.arange(500) % 10, "y": np.arange(500) // 10 % 2})
    ss.count(pd.concat([baseline, pd.DataFrame({"x": [99] * 300, "y": np.nan})]), "y").save(tmp_path, "today")
    today = ss.load(tmp_path)
    assert (today.rows, today.unlabelled_rows, today.rank().unlabelled_rows) == (500, 300, 300)
    assert today.to_pandas().query("value == '99'")[["class", "rows"]].isna().to_numpy().tolist() == [[True, False]]
    comparison = ss.compare(today, ss.count(baseline, "y"))
    assert comparison.drifted == ["x"] and comparison.alerts == ["The share of rows without y rose from 0.0% to 37.5%."]
    assert ss.compare(ss.count(baseline), ss.count(baseline, "y")).drifted == []


def test_times_and_counters_move_by_nature_but_not_backwards_or_in_scale():
    times, counter = pd.date_range("2026-01-01", periods=4000, freq="min"), np.arange(4000) + 1000
    assert (
        of_one_column(times[3000:], times[:3000]).drifted == of_one_column(counter[3000:], counter[:3000]).drifted == []
    )
    assert of_one_column(times[:1000] - pd.Timedelta(days=9999), times).drifted == ["x"]
    assert of_one_column(counter.repeat(2) * 100, counter.repeat(2)).drifted == ["x"]
