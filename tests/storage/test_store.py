import json
import subprocess
import sys
import time
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparksplit as ss
from sparksplit.storage import count_files
from tests.support import assert_same, mixed_table
from tests.test_cases import every_type


def test_thirty_merged_days_equal_one_scan(tmp_path):
    days = [mixed_table(3000, seed) for seed in range(31)]
    for number, day in enumerate(days, 1):
        ss.count(day, "y", by="flag").save(tmp_path, date(2027, 1, number))
    rows = pa.concat_tables(days[1:])
    window, whole = ss.load(tmp_path, last=30, end="2027-01-31"), ss.count(rows, "y", by="flag")
    assert (
        window.rank().records()
        == whole.rank().records()
        == sum(ss.count(day, "y", by="flag") for day in days[1:]).rank().records()
    )
    assert window.rank().segments[True].records() == whole.rank().segments[True].records()
    assert not window.rank()["x"].exact
    assert "approximate" in window.rank(tolerance=0)["x"].flags
    assert_same(window.rank(refine=rows, tolerance=0), ss.rank(rows, "y", by="flag", tolerance=0))
    assert "input_changed" in window.rank(refine=days[0])["x"].flags
    assert "Scores over time" in window.rank().to_html()


@pytest.mark.parametrize(
    "options", [{}, {"categorical": every_type().column_names[:-3], "weight": "w", "by": "instant"}]
)
def test_every_type_survives_the_store(tmp_path, options):
    counts = ss.count(every_type().append_column("w", [[0.5, 1, 2, 3, 4]]), "y", **options)
    counts.save(tmp_path, "all")
    assert ss.load(tmp_path).rank(min_rows=1).to_json() == counts.rank(min_rows=1).to_json()


def test_a_large_category_is_kept_whole(tmp_path):
    codes = np.random.default_rng(0).integers(0, 400_000, 600_000)
    table = pa.table({"id": pa.array(codes).cast(pa.string()), "y": (codes + np.arange(600_000) // 500_000) % 2})
    ss.count(table, "y", features=["id"]).save(tmp_path, "all")
    assert_same(ss.load(tmp_path).rank(), ss.rank(table, "y", features=["id"]))


@pytest.mark.parametrize("number", range(1, count_files.FORMAT + 1))
def test_the_sample_of_each_format_opens(number):
    """Each was saved by the code that first wrote its format. Never rewrite one."""
    ranking = ss.load(Path(__file__).with_name(f"format-{number}")).rank(min_rows=1)
    expected = json.loads(Path(__file__).with_name(f"format-{number}.json").read_text("utf-8"))
    assert (ranking.rows, list(ranking.segments)) == (expected["rows"], expected["segments"])
    assert {f.name: [f.split and f.split.text, pytest.approx(f.gain)] for f in ranking} == expected["features"]


def test_any_engine_can_read_it(spark, tmp_path):
    ss.count(mixed_table(500), "y").save(tmp_path, "2027-01-01")
    rows = spark.read.parquet(str(tmp_path)).selectExpr("partition", "aggregate(rows, 0L, (a, b) -> a + b)").collect()
    assert [tuple(row) for row in rows] == [(date(2027, 1, 1), 500)] * 5


def test_saving_again_replaces_and_missing_days_are_reported(tmp_path):
    for day, rows in (("2027-01-01", 100), ("2027-01-03", 200), ("2027-01-03", 300)):
        ss.count(mixed_table(rows), "y", exclude=["plan"]).save(tmp_path, day)
    counts = ss.load(tmp_path, last=4)
    assert (counts.rows, counts.missing_days) == (400, ("2026-12-31", "2027-01-02"))
    assert "2 of the window's 4 days are missing" in str(counts.rank())
    assert not any(b"basic" in path.read_bytes() for path in tmp_path.rglob("*.parquet"))
    with pytest.raises(ss.SparksplitError, match="runs from 2027-01-01"):
        ss.load(tmp_path, last=2, end="2026-01-01")
    with pytest.raises(ss.SparksplitError, match="A partition is"):
        counts.save(tmp_path, "../elsewhere")
    with pytest.raises(ss.SparksplitError, match="something other"):
        counts.save(tmp_path / "partition=2027-01-01", "x")


SAVER = """
import sys, numpy as np, pyarrow as pa, sparksplit as ss
rows = int(sys.argv[2])
values = np.random.default_rng(0).normal(size=rows)
counts = ss.count(pa.table({f"x{at}": values for at in range(40)} | {"y": values > 0}), "y")
counts.save(sys.argv[1], "2027-01-01")
print(flush=True)
for _ in range(5000):
    counts.save(sys.argv[1], "2027-01-01")
"""


@pytest.mark.parametrize("place", ["local", "s3"])
def test_killed_and_concurrent_saves_leave_one_whole_partition(tmp_path, request, place):
    store = str(tmp_path) if place == "local" else request.getfixturevalue("s3")("contested")
    for attempt in range(3):
        savers = [
            subprocess.Popen([sys.executable, "-c", SAVER, store, rows], stdout=subprocess.PIPE)
            for rows in ("5000", "7000")
        ]
        assert all(saver.stdout.readline() for saver in savers)
        for moment in range(8):
            time.sleep(0.013 * attempt)
            if moment in (3, 6):
                savers[moment // 6].kill()
                savers[moment // 6].communicate()
            counts = ss.load(store)
            assert counts.rows in (5000, 7000)
            assert {table.totals.sum() for table in counts.tables.histograms.values()} == {counts.rows}


def test_damage_is_never_read_as_counts(tmp_path, monkeypatch):
    counts = ss.count(mixed_table(200), "y")
    counts.save(tmp_path, "2027-01-01")
    path = next(tmp_path.rglob("*.parquet"))
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 97):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            assert ss.load(tmp_path).rank().records() == counts.rank().records()
        except ss.SparksplitError as error:
            refused += "2027-01-01" in str(error)
    assert refused > len(whole) / 97 / 2
    pq.write_table(mixed_table(5), path)
    with pytest.raises(ss.SparksplitError, match="is not saved counts"):
        ss.load(tmp_path)
    path.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(count_files, "FORMAT", 99)
        counts.save(tmp_path, "2027-01-01")
    with pytest.raises(ss.SparksplitError, match="format 99.*Upgrade"):
        ss.load(tmp_path)


def test_new_classes_and_new_columns():
    old = ss.count(pa.table({"x": [1, 2, 3, 4], "y": list("bbcc")}), "y")
    new = ss.count(pa.table({"x": [0, 9], "late": ["p", "q"], "y": list("ac")}), "y")
    ranking = (old + new).rank()
    assert ranking.class_counts == {"a": 1, "b": 2, "c": 3}
    late = ranking["late"]
    assert (late.gain, late.missing, late.coverage, late.flags) == (1, 0, pytest.approx(1 / 3), ["partial"])
    assert late.split.branches[0].counts == {"a": 1, "b": 0, "c": 0}
    assert ranking.to_html()


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        (pa.array([1, 2], pa.int8()), [2**40, 2**41], "x <= 2"),
        ([1, 2], [2.5, 3.0], "x <= 2"),
        (pa.array([0.25, 0.5], pa.float32()), [0.6, 0.7], "x <= 0.5"),
        ([1, 2], [Decimal("2.01"), Decimal("3.00")], "x <= 2.00"),
        ([date(2020, 1, 1)] * 2, [datetime(2020, 1, 1, 5)] * 2, "x <= 2020-01-01"),
        (pa.nulls(2, pa.string()), [1.5, 2.5], "x is present"),
    ],
)
def test_types_widen(first, second, text):
    total = ss.count(pa.table({"x": first, "y": [0, 0]}), "y") + ss.count(pa.table({"x": second, "y": [1, 1]}), "y")
    assert (total.rank().best.text, total.rank().best.gain) == (text, 1)


@pytest.mark.parametrize("values", [["a", "b"], [2**53 + 1, 2], [2**54 + 1, *range(0, 18000, 2)]])
def test_a_lossy_type_change_names_the_column_and_the_day(tmp_path, values):
    ss.count(pa.table({"x": [0.5, 1.5], "k": [1, 2], "y": [0, 1]}), "y").save(tmp_path, "2027-01-01")
    ss.count(pa.table({"x": values, "y": [0] * len(values)}), "y").save(tmp_path, "2027-01-02")
    with pytest.raises(ss.SparksplitError, match="'x' is .* in 2027-01-02"):
        ss.load(tmp_path)
    assert ss.load(tmp_path, exclude=["x"]).features == ["k"]


@pytest.mark.parametrize(
    "other", [{"label": "flag"}, {"weight": "noise"}, {"categorical": ["age"]}, {"missing_values": [18]}]
)
def test_counts_that_mean_different_things_refuse_to_merge(other):
    table = mixed_table(100)
    with pytest.raises(ss.SparksplitError, match="second counts"):
        ss.count(table, "y") + ss.count(table, **{"label": "y"} | other)
