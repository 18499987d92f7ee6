"""However a DataFrame's rows cross to Python, the answer is the same, and the session is as it was."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyspark
import pytest

import sparksplit as ss
from sparksplit.engines.transfer import BYTE_LIMIT, Transfer
from sparksplit.engines.udfs import after_all_input
from sparksplit.sources.spark.frames import Frame
from tests.support import assert_same, configured

has_byte_limit = pytest.mark.skipif(pyspark.__version__ < "4", reason="the limit on a batch's bytes came with Spark 4")


def many_of_each_type(spark):
    values = {
        "double": "IF(id % 11 = {n}, double('NaN'), sin(id * {n}))",
        "float": "cos(id * {n})",
        "bigint": "id * id % (9000 * {n})",
        "tinyint": "id % (3 * {n})",
        "boolean": "id % 7 < {n}",
        "string": "repeat('é', id % (2 + {n}))",
        "decimal(9, 2)": "id % 77 / {n}",
    }
    columns = [
        f"CAST(IF(id % 13 = {n}, NULL, {value.format(n=n)}) AS {kind}) AS `{kind[:7]}.{n}`"
        for n in range(1, 5)
        for kind, value in values.items()
    ]
    return spark.range(0, 25_000, 1, 2).selectExpr("sin(id) + id % 3 > 1 AS y", *columns)


def transfer_of(data):
    frame = Frame.of(data, "")
    return Transfer.of(frame, [frame.columns])


@has_byte_limit
def test_a_limit_that_the_user_set_stands_and_changes_no_answer(spark):
    data = many_of_each_type(spark)
    assert not transfer_of(data).packs
    lifted = ss.rank(data, "y")
    with configured(spark, {BYTE_LIMIT: "100000"}):
        assert transfer_of(data).packs
        assert_same(ss.rank(data, "y"), lifted)
    assert_same(ss.rank(data.toArrow(), "y"), lifted)


@has_byte_limit
def test_the_limit_is_lifted_for_the_running_thread_alone(spark):
    long_rows = spark.range(0, 1000, 1, 1).selectExpr("repeat('x', 100000) AS text")

    def batches():
        def counted(rows):
            yield pa.RecordBatch.from_pydict({"batches": [sum(1 for _ in rows)]})

        return long_rows.mapInArrow(counted, "batches long").collect()[0][0]

    with transfer_of(long_rows).running(), ThreadPoolExecutor(1) as other:
        assert batches() == 1 and other.submit(batches).result() > 1
    assert batches() > 1


@has_byte_limit
def test_the_limit_stays_for_the_users_own_udfs(spark):
    data = spark.range(10).mapInPandas(lambda rows: rows, "id long")
    assert transfer_of(data.where("id > 2")).packs


@pytest.mark.parametrize("call", [ss.rank, ss.grow_tree])
def test_one_very_long_row_loses_nothing(spark, call):
    data = spark.range(0, 3000, 1, 3).selectExpr(
        "id % 2 AS y", "IF(id % 1000 = 999, repeat('x', 50000), string(id % 4)) AS text"
    )
    on_spark, in_process = (json.loads(call(own, "y").to_json()) | {"about": None} for own in (data, data.toPandas()))
    assert on_spark == in_process
    assert spark.sparkContext.getLocalProperty(BYTE_LIMIT) is None


def test_output_waits_until_the_input_is_read():
    read = []
    batches = (read.append(number) or pa.record_batch([[number]], ["n"]) for number in range(5))
    assert [(len(read), batch["n"][0].as_py()) for batch in after_all_input(iter, batches)] == [
        (5, n) for n in range(5)
    ]
