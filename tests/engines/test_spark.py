"""How the work is laid out on Spark."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparksplit as ss
from sparksplit.counting.request import Request
from sparksplit.engines import spark as spark_engine
from sparksplit.engines.opening import open_data
from sparksplit.engines.stages import shares
from sparksplit.options.table import Options
from sparksplit.statistics.classes.target import ClassTarget
from tests.support import assert_conditions_select, assert_same, mixed_table, write_parquet


def wide_table(features, rows=20_000):
    random = np.random.default_rng(0)
    y = random.integers(0, 2, rows)
    columns = {f"x{at}": y / (at + 1) + random.normal(size=rows) for at in range(features)}
    return pa.table(columns | {f"s{at}": random.integers(0, 5, rows).astype(str) for at in range(features)} | {"y": y})


@pytest.mark.parametrize("reader", ["path", "frame"])
def test_more_features_start_no_more_jobs(spark, jobs, tmp_path, reader):
    counted = []
    for features in (3, 60):
        path = write_parquet(wide_table(features), tmp_path, 4)
        data = path if reader == "path" else spark.read.parquet(path).where("y >= 0")
        counted.append(jobs(lambda data=data: ss.rank(data, "y", criterion="entropy")))
    assert 0 < counted[1] <= counted[0] + 2 <= 6  # a small table may skip the shuffle of each of its two scans


def test_rows_never_reach_the_driver(spark, tmp_path, monkeypatch):
    frame_type = type(spark.range(1))
    collected, collect = [], frame_type.collect

    def measured(data):
        rows = collect(data)
        collected.append(sum(len(row.content) for row in rows))
        return rows

    monkeypatch.setattr(frame_type, "collect", measured)
    ss.rank(
        spark.range(1_000_000).selectExpr("sqrt(id) AS x", "concat('id', id) AS s", "id % 3 = 0 OR id > 5e5 AS y"), "y"
    )
    assert 0 < sum(collected) < 50_000


def test_a_wide_frame_is_read_in_slabs_within_the_same_jobs(spark, jobs, tmp_path, monkeypatch):
    table, rankings = wide_table(10), []
    frame = spark.read.parquet(write_parquet(table, tmp_path, 2)).where("y >= 0")
    whole = jobs(lambda: ss.rank(frame, "y", tolerance=0))
    monkeypatch.setattr(spark_engine, "_SLAB_FEATURES", 3)
    assert jobs(lambda: rankings.append(ss.rank(frame, "y", tolerance=0))) == whole
    assert_same(rankings[0], ss.rank(table, "y", tolerance=0))


def test_names_that_differ_only_in_case(spark):
    frame = spark.createDataFrame([(1, 5, 5, 0), (2, 5, 5, 1)], ["x", "X", "z", "y"])
    assert [(feature.name, feature.gain) for feature in ss.rank(frame, "y")] == [("x", 1), ("X", 0), ("z", 0)]


def test_merging_in_levels_changes_nothing(spark, tmp_path, monkeypatch):
    table = mixed_table(20_000)
    monkeypatch.setattr(spark_engine.SparkEngine, "tasks", 12)
    frame = spark.read.parquet(write_parquet(table, tmp_path)).repartition(35)
    assert_same(ss.rank(frame, "y", features=["age", "plan"]), ss.rank(table, "y", features=["age", "plan"]))


@pytest.mark.parametrize(("sizes", "tasks"), [([10**6], 8), ([10**6] * 3, 2), ([1000] * 2000, 4), ([10**7, 10, 10], 4)])
def test_every_core_gets_an_even_share(sizes, tasks):
    class Part:
        def __init__(self, size):
            self.size = size

    source = open_data(wide_table(20, 10), Options(), False).source
    source.parts = list(map(Part, sizes))
    work = shares(source, Request(ClassTarget(None), tuple(source.columns[:40])), tasks)
    cells = [sum(part.size for part in share.parts) * len(range(share.offset, 40, share.stride)) for share in work]
    assert sum(cells) == 40 * sum(sizes)
    assert len(work) >= tasks and max(cells) <= 1.25 * sum(cells) / tasks


def test_tasks_take_whole_columns_unless_long_text_would_hold_one_up(tmp_path):
    table = wide_table(30)
    notes = pa.array([f"{row:08}" * 100 for row in range(len(table))])
    strides = []
    for own in (table, table.append_column("notes", notes)):
        source = open_data(write_parquet(own, tmp_path, 4), Options(), False).source
        strides.append({share.stride for share in shares(source, Request(ClassTarget(None), tuple(source.columns)), 2)})
    assert strides == [{2}, {1}]


@pytest.mark.parametrize("options", [{}, {"by": "s0", "weight": "w"}])
def test_whole_columns_are_scored_without_a_shuffle(spark, jobs, tmp_path, options):
    table = wide_table(30).append_column("w", pa.array(np.arange(20_000) % 3 + 0.5))
    path, found = write_parquet(table, tmp_path, 4), []
    assert jobs(lambda: found.append(ss.rank(path, "y", **options))) == 1  # a shuffle would be a job of its own
    expected = ss.rank(table, "y", **options)
    for one, other in zip([*found, *found[0].segments.values()], [expected, *expected.segments.values()], strict=True):
        assert_same(one, other)


def test_a_mistake_met_in_whole_columns_is_named(spark, tmp_path):
    table = wide_table(30).append_column("w", pa.array([1.0] * 19_999 + [-1.0]))
    with pytest.raises(ss.SparksplitError, match="weight column 'w' holds -1"):
        ss.rank(write_parquet(table, tmp_path, 4), "y", weight="w")


@pytest.mark.parametrize("seconds", [0.05, 2])
def test_ctrl_c_cancels_the_running_jobs(spark, seconds):
    tracker = spark.sparkContext.statusTracker()
    endless = spark.range(0, 10**12, 1, 2).selectExpr("id % 7 AS x", "id % 2 AS y")
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT)).start()
        ss.rank(endless, "y")
    for _ in range(300):
        if not tracker.getActiveJobsIds():
            break
        time.sleep(0.1)
    assert not tracker.getActiveJobsIds()


def test_shipped_code_leaves_the_workers_own_sparksplit_alone(spark):
    frame = spark.range(200).selectExpr("id % 2 AS y", "id % 4 AS x", "id % 3 AS g")
    ss.rank(frame, "y")

    def best(rows):
        return pd.DataFrame({"best": __import__("sparksplit").rank(rows, "y").top(1)})

    assert [row.best for row in frame.groupBy("g").applyInPandas(best, "best string").collect()] == ["x"] * 3


def test_calls_from_several_threads(spark, tmp_path):
    frame, before = spark.read.parquet(write_parquet(mixed_table(300_000), tmp_path, 2)), sys.stdout
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda _: ss.rank(frame, "y", features=["plan", "age"]).to_html(), range(4)))
    assert len(set(pages)) == 1 and sys.stdout is before


def test_names_that_spark_would_substitute(spark):
    frame = (
        spark.range(40)
        .selectExpr("0", "id % 2", "named_struct('k', id % 2)", "id % 2")
        .toDF("p", "p${x}", "s${x}", "y")
    )
    ranking = ss.rank(frame, "y")
    assert (ranking["p${x}"].gain, ranking["s${x}.k"].gain) == (1, 1)
    assert_conditions_select(frame, "y", ranking["p${x}"].split.branches)


def test_sparks_own_failure_exits_1_with_its_cause(spark, cli):
    spark.sql(
        "CREATE OR REPLACE TEMP VIEW broken AS SELECT id % 2 AS y, assert_true(id < 0, 'on fire') AS n, id AS x FROM "
        "range(9)"
    )
    status, _, errors = cli("rank", "--table", "broken", "--label", "y", "--where", "n IS NULL")
    assert (status, "on fire" in errors, errors.count("\n")) == (1, True, 1)
    assert cli("rank", "--table", "broken", "--label", "y", "--where", "nope(x)")[0] == 2


def test_text_that_is_not_utf_8_gets_a_message(rank):
    with pytest.raises(ss.SparksplitError, match="'x' holds bytes that are not UTF-8"):
        rank(pa.table({"x": pa.array([b"\xff", b"a", b"b"] * 2).view(pa.string()), "y": [0, 1] * 3}))


@pytest.mark.parametrize("weights", [[1e308, 1], [1e-320, 1e-320], [1e60, 1e-60]])
def test_extreme_weights_get_a_message(weights):
    with pytest.raises(ss.SparksplitError, match="'w'"):
        ss.rank(pa.table({"x": range(8), "y": [0, 1] * 4, "w": weights * 4}), "y", weight="w")
