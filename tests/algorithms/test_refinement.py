"""Later passes, on columns with far more values than bins."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import sparksplit as ss
from sparksplit.statistics.bin_tables import profile_bins
from tests.brute_force import best_sorted_cut

ROWS = 300_000


def narrow_band(random):
    return np.where(
        random.random(ROWS) < 0.98,
        1000 + random.random(ROWS) * 1e-3,
        random.normal(size=ROWS) * 10.0 ** random.integers(-5, 5, ROWS),
    )


COLUMNS = {
    "normal": lambda random: random.normal(size=ROWS),
    "uniform": lambda random: random.random(ROWS),
    "zero-inflated": lambda random: random.lognormal(size=ROWS) * (random.random(ROWS) < 0.7),
    "all of int64": lambda random: random.integers(-(2**63), 2**63 - 1, ROWS),
    "narrow band": narrow_band,
}


def labelled(kind, classes=2, strength=3.0):
    random = np.random.default_rng(classes)
    x = COLUMNS[kind](random)
    place = np.argsort(np.argsort(x, kind="stable")) / ROWS
    return x, np.digitize(strength * (place - 0.5) + random.normal(size=ROWS), np.linspace(0, 1, classes - 1))


@pytest.mark.parametrize(("classes", "strength"), [(2, 3.0), (2, 0.0), (3, 1.0), (7, 3.0)])
@pytest.mark.parametrize("kind", COLUMNS)
def test_the_first_scan_bounds_the_gain_and_further_looks_reach_it(kind, classes, strength):
    x, y = labelled(kind, classes, strength)
    table, (gain, threshold) = pa.table({"x": x, "y": y}), best_sorted_cut(x, y)
    first = ss.count(table, "y").rank()["x"]
    assert first.gain - 1e-12 <= gain <= first.gain_bound + 1e-12
    final = ss.rank(table, "y")["x"]
    assert (final.gain, final.exact, final.gain_bound) == (pytest.approx(gain, abs=1e-11), True, final.gain)
    assert final.split.threshold == threshold
    assert final.split.branches[0].rows == (x <= threshold).sum()
    if kind != "narrow band":
        assert (final.luck, final.p_value) == (first.luck, first.p_value)


def test_tolerance_decides_which_followers_are_refined(rank):
    x, y = labelled("narrow band")
    smooth = y + np.random.default_rng(0).normal(0, 3, ROWS)
    table = pa.table(
        {"lead": y * 2.0 + np.random.default_rng(1).normal(0, 0.5, ROWS), "band": x, "smooth": smooth, "y": y}
    )
    missed = ss.count(table, "y").rank()["band"]
    assert "approximate" in missed.flags and missed.gain < 0.05 and not missed.exact
    default, exact = rank(table), rank(table, tolerance=0)
    assert all(feature.gain_bound - feature.gain <= 1e-3 for feature in default)
    assert (default["lead"].exact, default["smooth"].exact) == (True, False)
    assert all(feature.exact for feature in exact)
    assert exact["band"].split.threshold == best_sorted_cut(x, y)[1]


def test_wide_decimals_never_pass_through_a_float(rank):
    random = np.random.default_rng(0)
    steps = random.permutation(12_000)
    values = [Decimal(f"{10**25 * (1 if step > 5 else 0) + step}.5") for step in steps.tolist()]
    ranking = rank(pa.table({"x": pa.array(values, pa.decimal128(38, 1)), "y": steps > 7776}))
    assert (ranking.best.threshold, ranking["x"].exact) == (Decimal(f"{10**25 + 7776}.5"), True)


def test_a_frame_that_changes_between_scans_is_flagged_and_consistent(spark, monkeypatch):
    monkeypatch.setattr("sparksplit.engines.spark.SparkEngine.is_local", False)  # where a ranking keeps no copy
    from pyspark.sql.functions import pandas_udf

    jitter = pandas_udf(lambda ids: ids * 0 + np.random.default_rng().random(len(ids)), "double").asNondeterministic()
    frame = spark.range(50_000).withColumn("x", jitter("id")).selectExpr("x", "x + rand() > 1 AS y")
    feature = ss.rank(frame, "y")["x"]
    assert "input_changed" in feature.flags and not feature.exact
    counts = [list(branch.counts.values()) for branch in feature.split.branches]
    assert (np.sum(counts), feature.gain) == (50_000, pytest.approx(ss.information_gain(counts)))


def matched_pairs(pairs):
    return pa.table({"x": np.repeat(np.random.default_rng(0).random(pairs), 2), "y": np.tile([0, 1], pairs)})


def test_a_flat_gain_curve_is_settled_by_keeping_what_was_refined(scans):
    feature = ss.rank(matched_pairs(400_000), "y", tolerance=0)["x"]
    assert (feature.gain, feature.exact, feature.flags) == (0, True, [])
    assert len(scans) <= 5 and len(feature.gain_curve()) < 600


@pytest.mark.parametrize(
    ("name", "value"), [("passes.MOST_PASSES", 1), ("refinement._EXACT_CELLS", 0)], ids=["the cap", "no progress"]
)
def test_refinement_that_cannot_finish_says_so(monkeypatch, scans, name, value):
    monkeypatch.setattr(f"sparksplit.algorithms.{name}", value)
    feature = ss.rank(matched_pairs(900_000), "y")["x"]
    assert "approximate" in feature.flags and not feature.exact and 0 < feature.gain_bound < 1e-3
    assert len(scans) < 7 and len(feature.gain_curve()) < 600


def crowded_city(width, classes=2):
    random, rows = np.random.default_rng(0), 60_000
    in_city, place = random.random(rows) < 0.9, random.random(rows)
    x = np.where(in_city, 51.5 + width * place, random.uniform(-90, 90, rows))
    rate = np.where(in_city, np.where(place > 0.5, 0.3, 0.1), 0.2)
    y = (random.random(rows) < rate) * random.integers(1, classes, rows)
    return pa.table({"x": x, "lead": y + random.normal(0, 0.6, rows), "noise": random.random(rows), "y": y})


@pytest.mark.parametrize(("width", "classes"), [(1e-2, 2), (1e-9, 5)])
def test_every_conclusion_resolves_a_crowded_band(rank, width, classes):
    table = crowded_city(width, classes)
    feature = rank(table, tolerance=1)["x"]
    assert feature.p_value < 1e-100 and feature.information > 0.03 and not feature.flags
    assert profile_bins(feature.statistics).cells.sum((0, 1)).max() < 0.16 * len(table)
    assert np.diff(feature.gain_curve()["share"]).max() < 0.03
    assert feature.log10_p_value == pytest.approx(ss.rank(table, "y", tolerance=1, spark=False)["x"].log10_p_value)


def test_trees_selection_and_saved_counts_resolve_it_too():
    table = crowded_city(1e-4).drop_columns(["lead"])
    assert ss.grow_tree(table, "y", max_depth=1).features == ["x"]
    assert ss.select(table, "y", k=1).to_pandas()["information"][0] > 0.03
    counts = ss.count(table, "y")
    assert "share one bin" in counts.rank()["x"].reasons["approximate"]
    assert counts.rank(table)["x"].p_value < 1e-100


def test_a_cut_that_only_a_second_look_finds_is_significant():
    random = np.random.default_rng(0)
    x, y = random.uniform(1, 1000, 200_000), random.random(200_000) < 0.5
    x[:3000], y[:3000] = np.linspace(1 - 1e-6, 1 - 1e-7, 3000), np.arange(3000) < 1500
    assert ss.rank(pa.table({"x": x, "y": y}), "y")["x"].p_value < 1e-100
