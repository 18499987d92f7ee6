"""Work of many scans computes a DataFrame once, and leaves nothing behind."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyspark import SparkFiles

import sparksplit as ss
from sparksplit.engines.transfer import BYTE_LIMIT
from tests.support import assert_same, mixed_table, write_parquet

ROWS = 30_000


@pytest.fixture(params=["files", "cache"])
def place(request, spark, monkeypatch):
    """Runs a test with each kind of copy, and then checks that the session is as it was."""
    monkeypatch.setattr("sparksplit.engines.spark.SparkEngine.is_local", request.param == "files")
    own = spark.range(5).cache()
    own.count()

    def state():
        cached = sorted(spark.sparkContext._jsc.getPersistentRDDs())
        lifted = spark.sparkContext.getLocalProperty(BYTE_LIMIT)
        return cached, lifted, os.listdir(SparkFiles.getRootDirectory()), spark.sql("SET").collect()

    before = state()
    yield request.param
    assert state() == before
    own.unpersist()


@pytest.fixture
def joined(spark, tmp_path):
    """A join, the same rows in pandas, and an accumulator of the rows that it has computed."""
    rows = spark.read.parquet(write_parquet(mixed_table(ROWS), tmp_path, 3))
    data = rows.join(
        spark.range(100).selectExpr("id AS age", "string(id % 7) AS band", "id / 3 AS third"), "age", "left"
    )
    computed = spark.sparkContext.accumulator(0)

    def counted(batches):
        for batch in batches:
            computed.add(batch.num_rows)
            yield batch

    return data.mapInArrow(counted, data.schema), data.toPandas(), computed


def test_trees_and_selection_compute_a_join_once(place, joined):
    data, here, computed = joined
    assert ss.grow_tree(data, "y", max_depth=3).rules() == ss.grow_tree(here, "y", max_depth=3).rules()
    assert computed.value == ROWS
    assert ss.select(data, "y", k=3).features == ss.select(here, "y", k=3).features
    assert computed.value == 2 * ROWS


def test_a_ranking_on_one_machine_does_too(joined):
    data, here, computed = joined
    ranking = ss.rank(data, "y", tolerance=0)
    assert_same(ranking, ss.rank(here, "y", tolerance=0))
    assert computed.value == ROWS and ranking.reader == "Spark read a DataFrame"


def test_rows_that_differ_each_time_give_one_consistent_tree(place, spark):
    data = spark.range(0, 20_000, 1, 2).selectExpr("id % 2 AS y", "double(reflect('java.lang.Math', 'random')) AS r")
    tree = ss.grow_tree(data.selectExpr("y", "r + y / 2 AS x"), "y", rank_by="gain")
    assert sum(leaf.rows for leaf in tree.leaves) == 20_000 and not tree.notes


@pytest.mark.parametrize(
    ("column", "message"), [("-1 AS w", "The weight column"), ("double(raise_error('broken')) AS w", "broken")]
)
def test_errors_leave_nothing(place, spark, column, message):
    with pytest.raises(ss.SparksplitError, match=message):
        ss.grow_tree(spark.range(100).selectExpr("id AS x", "id % 2 AS y", column), "y", weight="w")


def test_a_copy_keeps_integers_at_the_ends_of_each_width(place, spark):
    ends = {"a": 2**7, "b": -(2**15) - 1, "c": 2**31, "d": 2**63 - 1, "e": -(2**63)}
    columns = [f"IF(id % 2 = 1, bigint({end}), 0L) AS {name}" for name, end in ends.items()]
    data = spark.range(200).selectExpr("id % 2 AS y", "bigint(NULL) AS empty", *columns)
    for name in ends:
        trees = (ss.grow_tree(rows, "y", features=[name, "empty"]).rules() for rows in (data, data.toPandas()))
        assert next(trees) == next(trees)


def test_no_rows(place, spark):
    with pytest.raises(ss.SparksplitError, match="no rows"):
        ss.select(spark.range(100).selectExpr("id AS x", "id % 2 AS y").where("x < 0"), "y")


def test_threads_share_a_data_frame(place, joined):
    data, here, _ = joined
    with ThreadPoolExecutor(3) as pool:
        trees = list(pool.map(lambda _: ss.grow_tree(data, "y", max_depth=2).rules(), range(3)))
    assert trees == [ss.grow_tree(here, "y", max_depth=2).rules()] * 3


def test_without_room_on_the_disk_the_answer_is_the_same(joined, monkeypatch):
    monkeypatch.setattr("sparksplit.engines.staging._DISK_SHARE", -1)
    data, here, computed = joined
    assert ss.grow_tree(data, "y", max_depth=2).rules() == ss.grow_tree(here, "y", max_depth=2).rules()
    assert computed.value > ROWS
