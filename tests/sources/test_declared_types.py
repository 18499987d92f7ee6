from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparksplit as ss
from tests.support import assert_conditions_select

SIZES = ["small", "medium", "large", "huge"]


def sizes(categories=SIZES):
    size = pd.Categorical(["huge", "small", None, "medium", "large"] * 40, categories, ordered=True)
    return pd.DataFrame({"size": size, "y": [1, 0, 0, 0, 1] * 40})


@pytest.mark.parametrize("values", [[1, 2, 3, 4], [0.5, 1.5, 2.5, 3.5], [date(2020, 1, day) for day in range(1, 5)]])
def test_a_category_of_numbers_is_a_category(values):
    frame = pd.DataFrame({"x": pd.Categorical(values * 50), "y": [0, 1] * 100})
    for data in (frame, pa.Table.from_pandas(frame)):
        ranking = ss.rank(data, "y")
        assert (ranking["x"].kind, ranking["x"].gain) == ("categorical", pytest.approx(1))
    assert ranking.evaluate(frame.assign(x=values * 50))["holdout_gain"][0] == pytest.approx(1)


def test_an_ordered_category_is_cut_in_its_order(spark, tmp_path):
    ss.count(sizes(), "y").save(tmp_path, "first")
    ss.count(sizes(["tiny", *SIZES]), "y").save(tmp_path, "second")
    for ranking in (ss.load(tmp_path).rank(), ss.rank(sizes(), "y")):
        assert ranking["size"].bins()["bin"].tolist() == [*SIZES, "(missing)"]
        assert (ranking.best.threshold, ranking.best.gain) == ("medium", pytest.approx(ranking.impurity))
    assert ranking.to_html() and ranking.evaluate(sizes())["holdout_gain"][0] == pytest.approx(ranking.impurity)
    plain = spark.createDataFrame([(None if x != x else x, y) for x, y in sizes().to_numpy()], "size string, y long")
    assert_conditions_select(plain, "y", ranking.best.branches)
    tree = ss.Tree.from_json(ss.grow_tree(sizes(), "y").to_json())
    assert tree.predict(plain).where("prediction != y").count() == 0
    twice = sizes().assign(again=lambda rows: rows["size"])
    assert ss.select(twice, "y", k=2, method="mrmr").picks[1].adds <= 0
    assert len(ss.rank(sizes(), "y", categorical=["size"]).best.branches) == 5


def test_orders_that_conflict_give_way_to_none():
    counts = ss.count(sizes(), "y") + ss.count(sizes(SIZES[::-1]), "y")
    assert len(counts.rank().best.branches) == 5


def test_intervals_keep_their_order():
    age = np.arange(5, 120)
    bands = pd.cut(age, [0, 9, 20, 100, 200])
    for x in (bands, pd.Series(bands).astype("interval"), pd.Series(bands).astype(object)):
        assert ss.rank(pd.DataFrame({"x": x, "y": age > 20}), "y").best.threshold == "(9, 20]"


def test_periods_in_every_form_are_times():
    months = pd.Series(pd.period_range("2020-01", periods=24, freq="M"))
    frames = [pd.DataFrame({"x": x, "y": np.arange(24) > 9}) for x in (months, months.astype(object))]
    frames.append(frames[0].astype({"x": pd.CategoricalDtype(months, ordered=True)}))
    for data in (*frames, pa.Table.from_pandas(frames[0])):
        assert ss.rank(data, "y").best.threshold == datetime(2020, 10, 1)
    assert ss.rank(frames[0], "y", missing_values={"x": [months[3]]})["x"].missing == 1


def test_dates_among_datetimes_keep_the_times():
    x = pd.Series(
        [date(2020, 1, 1), None, datetime(2020, 1, 1, 12), pd.Timestamp("2020-01-01 13:00")] * 9, dtype=object
    )
    assert ss.rank(pd.DataFrame({"x": x, "y": [0, 0, 1, 1] * 9}), "y").best.gain == pytest.approx(1)


@pytest.mark.parametrize("written", ["%H:%M:%S", "%H:%M", "%I:%M %p"])
def test_time_of_day(spark, tmp_path, written):
    times = [time(minute // 60, minute % 60) for minute in range(0, 1440, 5)]
    frame = pd.DataFrame({"t": times, "y": [one >= time(13) for one in times]})
    frame.assign(t=[one.strftime(written) for one in times]).to_csv(tmp_path / "t.csv", index=False)
    for data in (frame, tmp_path / "t.csv"):
        ss.count(data, "y", spark=False).save(tmp_path / "store", "all")
        ranking = ss.load(tmp_path / "store").rank()
        assert (ranking["t"].kind, ranking.best.threshold) == ("time", time(12, 55))
    assert_conditions_select(spark.createDataFrame(frame.astype({"t": str})), "y", ranking.best.branches)
    tree = ss.Tree.from_json(ss.grow_tree(frame, "y").to_json())
    assert tree.predict(frame)["prediction"].equals(frame["y"]) and ranking.to_html()


def test_string_indexer_makes_a_category_and_bucketizer_does_not(spark, tmp_path):
    from pyspark.ml.feature import Bucketizer, StringIndexer

    frame = spark.range(400).selectExpr("string(id % 4) AS s", "double(id) AS x", "id % 2 AS y")
    frame = StringIndexer(inputCol="s", outputCol="code").fit(frame).transform(frame)
    frame = Bucketizer(splits=[0, 100, 200, 500], inputCol="x", outputCol="band").transform(frame)
    frame.write.parquet(path := str(tmp_path / "t"))
    for data in (frame, path):
        ranking = ss.rank(data, "y")
        assert (ranking["code"].gain, ranking["band"].kind) == (pytest.approx(1), "numeric")


TABLE = pa.table({"n": [-1, -1, 3, 4], "b": [True, False] * 2, "s": [{"a": -1}] * 4, "y": [0, 0, 1, 1]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing_values": {"n": ["-l"]}}, "'-l', which cannot occur in column 'n'"),
        ({"missing_values": {"n": [1.5]}}, "1.5, which cannot occur"),
        ({"missing_values": ["?"]}, "cannot occur in any column"),
        ({"delimiter": ";"}, "delimiter does not apply to an Arrow table"),
        ({"min_rows": 5}, "needs by"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(options, message):
    with pytest.raises(ss.SparksplitError, match=message):
        ss.rank(TABLE, "y", **options)


def test_missing_values_reach_booleans_and_the_fields_of_a_struct():
    ranking = ss.rank(TABLE, "y", missing_values={"b": [False], "s": [-1], "n": ["-1", None]})
    assert {feature.name: feature.missing for feature in ranking} == {"n": 2, "b": 2, "s.a": 4}
