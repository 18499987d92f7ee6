"""Small inputs of the kinds that break such tools, through every engine and reader."""

import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

import sparksplit as ss
from tests.support import assert_conditions_select, assert_same, mixed_table, write_parquet

nan = math.nan
THRESHOLDS = {
    "two zeros": ([-0.0, -0.0, 0.0, 0.0, 1, 1], [0, 0, 1, 1, 1, 1], "x <= 0", 0.251629),
    "labels that are not 0..k": ([1, 2, 3, 4, 5], [-1, -1, 1, 1, 1], "x <= 2", 0.970951),
    "missing goes left": ([1, 2, 3, 4, nan, None], [0, 0, 1, 1, 0, 0], "x <= 2 or missing", 0.918296),
    "missing goes right": ([1, 2, 3, 4, 5, 6, nan, nan], [0, 0, 1, 0, 1, 1, 1, 1], "x <= 4", 0.548795),
    "huge values": ([1.2e308, 1.2e308, 1.6e308, 1.6e308], [0, 0, 1, 1], "x <= 1.2e308", 1),
    "one value and NaN": ([3, nan, 3, nan, 3, 3], list("ababaa"), "x is present", 0.918296),
    "64-bit integers": ([2**53, 2**53, 2**53 + 1, 2**53 + 1, None], [0, 0, 1, 1, 1], f"x <= {2**53}", 0.970951),
    "equal values": ([1, 1, 2, 2, 2, 2, 3, 3], [0, 0, 0, 0, 1, 1, 1, 1], "x <= 1", 0.311278),
    "infinities": ([-math.inf, -math.inf, 0.0, math.inf], [0, 0, 1, 1], "x <= -inf", 1),
    "large counts": (
        [0] * 80_000 + [1] * 80_000,
        [0] * 60_000 + [1] * 20_000 + [0] * 20_000 + [1] * 60_000,
        "x <= 0",
        0.188722,
    ),
}


@pytest.mark.parametrize("case", THRESHOLDS)
def test_threshold(rank, case):
    x, y, text, gain = THRESHOLDS[case]
    ranking = rank(pa.table({"x": x, "y": y}), split="binary")
    assert (ranking.best.text, ranking.best.gain) == (text, pytest.approx(gain, abs=1e-6))
    assert ranking.classes == sorted(set(y))
    assert ranking["x"].exact


def test_constant_feature_and_odd_names(rank):
    ranking = rank(
        pa.table({"c": [7] * 4, "a.b": [1, 2, 3, 4], "qty.": [1, 2, 1, 2], "t`k": list("ppqp"), "y": [0, 0, 1, 1]})
    )
    assert [(feature.name, round(feature.gain, 3)) for feature in ranking] == [
        ("a.b", 1),
        ("t`k", 0.311),
        ("c", 0),
        ("qty.", 0),
    ]
    assert (ranking["c"].split, ranking["c"].flags, ranking["c"].reason) == (
        None,
        ["constant"],
        "it has only one value",
    )


def test_categories_are_sorted_by_rate_not_count(rank):
    counts = {"A": (90, 10), "B": (0, 20), "C": (900, 100)}
    rows = [(x, y) for x, pair in counts.items() for y, count in enumerate(pair) for _ in range(count)]
    best = rank(pa.table(list(zip(*rows, strict=True)), names=["x", "y"]), split="binary", criterion="gini").best
    assert (best.text, best.gain) == ("x = B", pytest.approx(0.02841, abs=1e-5))


def test_missing_labels_are_left_out_and_shown(rank):
    ranking = rank(pa.table({"x": [1, 2, 3, 4, 5, 6], "y": [0, 0, None, 1, 1, nan]}))
    assert (ranking.rows, ranking.unlabelled_rows, ranking.best.threshold, ranking.best.gain) == (4, 2, 2, 1)
    assert "2 left out" in str(ranking)


def test_one_class(rank):
    ranking = rank(pa.table({"x": [1, 2, 3, 4, 5], "s": list("aabbc"), "y": ["k"] * 5}), split="binary")
    assert (ranking.best, ranking["x"].gain, ranking["s"].score) == (None, 0, 0)
    assert "one class" in str(ranking)


@pytest.mark.parametrize("split", ["auto", "binary"])
def test_an_id_has_all_the_gain_and_no_score(rank, split):
    ranking = rank(pa.table({"id": list("abcdefgh"), "s": list("pppqqqqq"), "y": [0] * 4 + [1] * 4}), split=split)
    assert (ranking["id"].gain, ranking["id"].score) == (1, 0)
    assert (ranking.best.feature, ranking.best.gain) == ("s", pytest.approx(0.548795, abs=1e-6))


def test_zero_weight_leaves_the_row_out(rank):
    ranking = rank(pa.table({"x": [1, 2, 3, 9, 10], "y": [0, 0, 1, 1, 1], "w": [1, 2, 0, 1, 1]}), weight="w")
    assert (ranking.rows, ranking.best.threshold, ranking.best.gain) == (4, 2, pytest.approx(0.970951, abs=1e-6))


@pytest.mark.parametrize(
    ("role", "bad"), [("weight", -2.0), ("weight", None), ("weight", math.inf), ("frequency", 0.5)]
)
def test_a_bad_weight_names_its_column(rank, role, bad):
    with pytest.raises(ss.SparksplitError, match=f"{role} column 'w'"):
        rank(pa.table({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1], "w": [1.0, bad, 1.0, 1.0]}), **{role: "w"})


def test_far_dates_written_by_spark(spark, tmp_path):
    days = ["2020-01-01", "2021-01-01", "2022-01-01", "9999-12-31"]
    rows = ", ".join(f"(TIMESTAMP '{day} 00:00:00Z', {at // 2})" for at, day in enumerate(days))
    frame = spark.sql(f"SELECT * FROM VALUES {rows} AS t(x, y)")
    frame.write.parquet(path := str(tmp_path / "far"))
    for ranking in (ss.rank(frame, "y"), ss.rank(path, "y"), ss.rank(path, "y", spark=False)):
        assert (ranking.best.threshold, ranking.best.gain) == (datetime(2021, 1, 1, tzinfo=UTC), 1)


def every_type():
    wide = [Decimal(10**30 + step) for step in range(4)]
    columns = {
        "int8": pa.array([-3, -1, 4, 9], pa.int8()),
        "uint64": pa.array([1, 2**63 + 1, 2**63 + 2, 2**64 - 1], pa.uint64()),
        "float32": pa.array([0.05, 0.1, 0.2, 0.3], pa.float32()),
        "decimal": pa.array(map(Decimal, ["-1.25", "0.10", "0.11", "7.00"]), pa.decimal128(9, 2)),
        "wide": pa.array(wide, pa.decimal128(38, 0)),
        "date": pa.array([date(1, 1, 1), date(1969, 12, 31), date(1970, 1, 1), date(9999, 12, 31)]),
        "instant": pa.array([0, 1, 2, 3], pa.timestamp("us", "America/New_York")),
        "local": pa.array([0, 1_500_000, 1_500_001, 2**50], pa.timestamp("us")),
        "text": pa.array(["it's ${spark.master}", "a\\'\n%", "", "é"]),
        "binary": pa.array([b"\x00", b"\xff'", b"", b"a"]),
        "boolean": pa.array([False, False, True, True]),
    }
    columns = {name: pa.concat_arrays([array, pa.nulls(1, array.type)]) for name, array in columns.items()}
    nested = pa.array([{"b": {"c.d": value}} for value in (1, 2, 3, 4)] + [None])
    return pa.table(columns | {"a": nested, "list": [[1]] * 5, "y": [0, 0, 1, 1, 1]})


def test_every_type_splits_in_its_own_values(rank):
    table = every_type()
    ranking = rank(table, split="binary")
    for name in ("int8", "uint64", "float32", "decimal", "wide", "date"):
        assert ranking[name].split.threshold == table[name][1].as_py()
    assert ranking["local"].split.threshold == datetime(1970, 1, 1, 0, 0, 1, 500_000)
    assert (ranking["float32"].split.text, ranking["a.b.c.d"].split.threshold) == ("float32 <= 0.1", 2)
    assert {round(feature.gain, 6) for feature in ranking if feature.name != "list"} == {0.970951}
    assert (ranking["list"].kind, ranking["list"].flags) == ("skipped", ["skipped"])


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_conditions_select_exactly_the_rows_counted(spark, tmp_path, ansi):
    frame = spark.read.parquet(write_parquet(every_type(), tmp_path))
    frame = frame.selectExpr(
        "*", "IF(int8 > 5, DOUBLE('NaN'), int8) AS nan", "INTERVAL 1.5 SECOND * int8 AS span", "STRING(int8) AS digits"
    )
    before = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", ansi)
    try:
        for options in (
            {"split": "binary"},
            {"categorical": ["float32", "wide", "instant"], "numeric": ["digits"], "missing_values": [-3]},
        ):
            ranking = ss.rank(frame, "y", exclude=["list"], **options)
            for feature in ranking:
                assert_conditions_select(frame, "y", feature.split.branches)
    finally:
        spark.conf.set("spark.sql.ansi.enabled", before)
    assert ranking["span"].split.threshold == timedelta(seconds=-1.5)


@pytest.mark.parametrize("label", ["decimal", "date", "instant", "text", "binary", "boolean", "float32"])
def test_labels_of_any_type(rank, label):
    ranking = rank(every_type(), label, features=["y"])
    assert (ranking.rows, ranking.unlabelled_rows, ranking.best.gain) == (4, 1, pytest.approx(1))
    assert ranking.to_json()


@pytest.mark.parametrize("options", [{}, {"split": "binary", "criterion": "gini"}, {"split": "multiway", "by": "flag"}])
def test_engine_reader_and_partitioning_change_nothing(spark, tmp_path, options):
    table = mixed_table(40_000, classes=3)
    expected, path = ss.rank(table, "y", **options), write_parquet(table, tmp_path, files=5)
    frames = [spark.read.parquet(path).repartition(parts) for parts in (1, 3, 16)]
    for data in (path, table.to_pandas().iloc[::-1], *frames):
        ranking = ss.rank(data, "y", **options)
        assert_same(ranking, expected)
        for name, segment in expected.segments.items():
            assert_same(ranking.segments[name], segment)


def test_partitioning_of_a_tiny_table(spark):
    rows = list(zip([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, nan, nan], [0, 0, 1, 0, 1, 1, 1, 1], strict=True))
    for parts in (1, 3, 16):
        assert ss.rank(spark.createDataFrame(rows, "x double, y int").repartition(parts), "y").best.text == "x <= 4"


def test_counts_beyond_32_bits_stay_exact(rank):
    rows = [3 * 2**31 + 1, 2**31 + 1, 2**31 + 3, 3 * 2**31 + 5]
    ranking = rank(
        pa.table({"x": [0.5, 0.5, 1.5, 1.5], "s": list("aabc"), "y": [0, 1, 0, 1], "n": rows}),
        frequency="n",
        split="binary",
        criterion="gini",
    )
    assert [list(branch.counts.values()) for branch in ranking["x"].split.branches] == [rows[:2], rows[2:]]
    assert ranking.rows == sum(rows)
    assert 0 < ranking["s"].luck < 1e-9
