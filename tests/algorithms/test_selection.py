import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparksplit as ss
from sparksplit.options.table import METHODS
from tests.support import shared, write_parquet


@pytest.fixture(scope="module")
def copies():
    random, rows = np.random.default_rng(0), 20_000
    best, second, kind = random.normal(size=rows), random.normal(size=rows), random.integers(0, 60, rows)
    columns = {
        "best": best,
        "exact copy": best * 2,
        "noisy copy": best + random.normal(0, 0.2, rows),
        "second": np.where(random.random(rows) < 0.1, np.nan, second),
        "kind": kind.astype(str),
        "kind again": np.char.add("k", kind.astype(str)),
        "noise": random.random(rows),
        "id": np.char.add("c", np.arange(rows).astype(str)),
    }
    return pd.DataFrame(columns | {"y": 2.5 * best + second + (kind % 3 == 0) * 1.3 + random.logistic(size=rows) > 0})


@pytest.mark.parametrize("method", METHODS)
def test_picks_one_copy_and_moves_on(copies, method, scans):
    selection = ss.select(copies, "y", k=3, method=method)
    assert selection.features == ["best", "second", "kind"]
    passed = dict(selection.passed_over[["feature", "redundant_with"]].to_numpy())
    assert passed == {"exact copy": "best", "noisy copy": "best", "kind again": "kind"}
    assert list(selection.left_out) == ["id"]
    assert (selection.to_pandas()["adds"] > 0.01).all()
    assert sum(not request.inside_only for request in scans) == 2
    assert "exact copy" in str(selection) and "exact copy" in selection._repr_html_()


def test_finds_what_only_a_pair_says():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((8000, 6)) < [0.5, 0.5, 0.5, 0.5, 0.5, 0.3], columns=list("abcdef"))
    assert set(ss.select(frame.assign(y=frame.e ^ frame.f), "y", k=2).features) == {"e", "f"}


def test_spark_picks_the_same(spark, copies, tmp_path):
    expected, path = ss.select(copies, "y", k=3).to_pandas(), write_parquet(pa.Table.from_pandas(copies), tmp_path, 2)
    for data in (path, spark.read.parquet(path)):
        pd.testing.assert_frame_equal(ss.select(data, "y", k=3).to_pandas(), expected)


def test_selector_in_a_pipeline(spark, copies, tmp_path):
    from pyspark.ml import Pipeline, PipelineModel
    from pyspark.ml.classification import LogisticRegression

    from sparksplit.ml import SplitSelector

    numbers = copies.drop(columns=["kind", "kind again", "id"]).fillna(0).astype(float)
    frame = spark.read.parquet(write_parquet(pa.Table.from_pandas(numbers), tmp_path))
    by_rank = SplitSelector(labelCol="y", k=2, options={"criterion": "gini"}).fit(frame)
    assert by_rank.transform(frame).columns == ["best", "exact copy", "y"]
    selector = SplitSelector(labelCol="y", k=2, method="jmi", outputCol="features")
    Pipeline(stages=[selector, LogisticRegression(labelCol="y", maxIter=5)]).save(str(tmp_path / "unfitted"))
    Pipeline.load(str(tmp_path / "unfitted")).fit(frame).save(str(tmp_path / "fitted"))
    model = PipelineModel.load(str(tmp_path / "fitted"))
    assert model.stages[0].selectedFeatures == ["best", "second"]
    assert model.transform(frame).where("prediction = y").count() > 0.75 * len(numbers)


@pytest.mark.parametrize("method", METHODS)
def test_a_near_copy_that_adds_something_comes_before_noise(method):
    random = np.random.default_rng(1)
    a = random.normal(size=20_000)
    b, c = (a + 0.5 * random.normal(size=20_000) for _ in range(2))
    noise = pd.DataFrame(random.normal(size=(20_000, 8))).assign(zip=random.integers(0, 500, 20_000).astype(str))
    frame = noise.assign(a=a, b=b, c=c, y=random.logistic(size=20_000) < a + 0.4 * b + 0.4 * c)
    assert set(ss.select(frame, "y", k=3, method=method).features) == {"a", "b", "c"}


@pytest.mark.parametrize("method", METHODS)
def test_gender_is_the_last_pick_for_telco_churn(method):
    assert ss.select(shared("Telco-Customer-Churn.csv"), "Churn", k=19, method=method).features[-1] == "gender"


def test_too_many_features_are_refused_before_any_scan(scans):
    table = pa.table({f"x{number}": [0.5, 1.5] for number in range(6500)} | {"y": [0.0, 1.0]})
    with pytest.raises(ss.SparksplitError, match="select takes at most 6,000 features, and there are 6,500"):
        ss.select(table, "y", label_bins=2)
    assert scans == []


def test_scans_do_not_grow_with_k_past_the_limit_on_pairs(monkeypatch, scans):
    """The strongest features are all copies of one, so the second cause starts outside the pool."""
    monkeypatch.setattr("sparksplit.algorithms.pairs.MAX_PAIR_FEATURES", 12)
    random, rows = np.random.default_rng(0), 8000
    first, second = random.normal(size=(2, rows))
    frame = pd.DataFrame(first[:, None] + random.normal(0, 0.05, (rows, 30))).add_prefix("copy ")
    frame = frame.assign(second=second, y=random.logistic(size=rows) < 2 * first + 0.7 * second)
    counts = []
    for k in (2, 20):
        scans.clear()
        selection = ss.select(frame, "y", k=k)
        assert selection.features[1] == "second" and len(selection.features) == k
        counts.append(len(scans))
    assert counts == [4, 4] and "room for all the pairs of 12" in selection.notes[0]


@pytest.mark.parametrize("method", METHODS)
def test_finds_a_pure_xor_among_noise(method):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 42))).add_prefix("x")
    frame["y"] = random.logistic(size=3000) < 3 * ((frame["x7"] > 0) ^ (frame["x30"] > 0)) + frame["x2"] - 1.5
    assert set(ss.select(frame, "y", method=method).features) == {"x2", "x7", "x30"}
    assert ss.select(frame, "y", method=method, k=1).features == ["x2"]


def test_without_k_it_stops_where_nothing_is_added(copies):
    assert ss.select(copies, "y").features == ["best", "second", "kind"]
    nothing = ss.select(copies, "y", features=["noise"])
    assert nothing.features == [] and "No feature" in str(nothing)


def test_a_sum_of_two_picks_adds_nothing_to_both():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 2, (5000, 3)), columns=list("abc"))
    frame["sum"] = frame["a"] + frame["b"]
    frame["y"] = 3 * frame["a"] + frame["b"] + 0.3 * frame["c"] + random.normal(size=5000)
    picks = ss.select(frame, "y").features
    assert len(picks) == 3 and picks[-1] == "c"


def test_weights_that_follow_a_pick_do_not_hide_what_another_adds():
    random, rows = np.random.default_rng(0), 5000
    frame = pd.DataFrame({"stratum": random.random(rows) < 0.04, "real": random.integers(0, 20, rows)})
    frame["y"] = random.random(rows) < np.where(frame["stratum"], 0.6, 0.05) + 0.3 * (frame["real"] % 2)
    frame["w"] = np.where(frame["stratum"], 50.0, 1.0)
    assert (ss.select(frame, "y", k=2, weight="w", categorical=["real"]).to_pandas()["adds"] > 0.03).all()


def test_many_values_under_many_classes_count_in_full(spark):
    random, rows = np.random.default_rng(0), 30_000
    sku = random.integers(0, 1500, rows)
    y = np.where(random.random(rows) < 0.5, sku % 50, random.integers(0, 50, rows))
    hint = np.where(random.random(rows) < 0.7, y, random.integers(0, 50, rows))
    frame = pd.DataFrame({"y": y, "kind": sku, "hint": hint}).astype(str)
    picks = ss.select(spark.createDataFrame(frame), "y", k=2).to_pandas().set_index("feature")
    assert picks["information"]["kind"] == pytest.approx(ss.rank(frame, "y")["kind"].score)
    assert picks["adds"]["kind"] > 0.05


def test_a_skewed_label_does_not_make_noise_worth_picking():
    picked = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        y = random.lognormal(0, 1.5, 5000) * (random.random(5000) < 0.1)
        frame = pd.DataFrame({"city": random.zipf(1.5, 5000).clip(0, 300).astype(str), "y": y})
        picked += len(ss.select(frame, "y").features)
    assert picked <= 2
