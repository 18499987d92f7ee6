"""The second look, on columns with far more values than bins."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import sparksplit as ss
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


def test_a_frame_that_changes_between_scans_is_flagged_and_consistent(spark):
    from pyspark.sql.functions import pandas_udf

    jitter = pandas_udf(lambda ids: ids * 0 + np.random.default_rng().random(len(ids)), "double").asNondeterministic()
    frame = spark.range(50_000).withColumn("x", jitter("id")).selectExpr("x", "x + rand() > 1 AS y")
    feature = ss.rank(frame, "y")["x"]
    assert "input_changed" in feature.flags and not feature.exact
    counts = [list(branch.counts.values()) for branch in feature.split.branches]
    assert (np.sum(counts), feature.gain) == (50_000, pytest.approx(ss.information_gain(counts)))
