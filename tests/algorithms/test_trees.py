from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

import sparksplit as ss
from sparksplit.results.trees import FORMAT
from tests.support import arff, assert_conditions_select, mixed_table, write_parquet
from tests.test_cases import every_type


@pytest.mark.parametrize("rank_by", ["score", "gain"])
def test_id3_on_the_weather_table(rank_by):
    tree = ss.grow_tree(arff("weather.nominal.arff"), "play", split="auto", rank_by=rank_by)
    assert [(leaf.text, leaf.prediction, leaf.rows) for leaf in tree.leaves] == [
        ("outlook = overcast", "yes", 4),
        ("outlook = rainy and windy = FALSE", "yes", 3),
        ("outlook = rainy and windy = TRUE", "no", 2),
        ("outlook = sunny and humidity = high", "no", 3),
        ("outlook = sunny and humidity = normal", "yes", 2),
    ]


@pytest.mark.parametrize(("criterion", "min_leaf"), [("entropy", 1), ("gini", 500)])
def test_leaves_match_scikit_learn(criterion, min_leaf, scans):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60_000, 4)).astype(np.float32), columns=list("abcd"))
    y = np.digitize(frame.a + frame.b * frame.c + random.normal(size=60_000), [0, 1])
    tree = ss.grow_tree(frame.assign(y=y), "y", max_depth=4, rank_by="gain", criterion=criterion, min_leaf=min_leaf)
    theirs = DecisionTreeClassifier(max_depth=4, criterion=criterion, min_samples_leaf=min_leaf).fit(frame, y)
    assert tree.predict(frame).filter(like="probability").to_numpy() == pytest.approx(theirs.predict_proba(frame))
    assert sum(not request.windows for request in scans) == 4


def test_stopping():
    random = np.random.default_rng(1)
    noise = pd.DataFrame(random.normal(size=(5000, 20))).assign(y=random.random(5000) < 0.3)
    assert ss.grow_tree(noise, "y").depth == 0
    assert ss.grow_tree(noise, "y", rank_by="gain").depth == 3
    assert ss.grow_tree(noise, "y", rank_by="gain", min_gain=0.05).to_sql() == "CASE WHEN TRUE THEN FALSE END"
    rates = noise.assign(y=random.random(5000) < np.where(noise[0] > 0, 0.3, 0.05))
    assert [leaf.prediction for leaf in ss.grow_tree(rates, "y").leaves] == [False, False]


def test_spark_grows_the_same_tree_and_its_sql_agrees(spark, tmp_path):
    table = mixed_table(20_000, classes=3)
    path = write_parquet(table, tmp_path, 3)
    frame, tree = spark.read.parquet(path), ss.grow_tree(table, "y", max_depth=4)
    assert {"x", "plan"} <= set(tree.features)
    for data in (path, frame):
        assert ss.grow_tree(data, "y", max_depth=4).rules() == tree.rules()
    assert_conditions_select(frame, "y", tree.leaves)

    unseen = table.to_pandas().assign(plan=lambda rows: rows["plan"].replace("pro", "new"), row=range(20_000))
    unseen["age"] = unseen["age"].astype("Int64").mask(unseen["row"] % 7 == 0)
    frame = spark.read.parquet(write_parquet(pa.Table.from_pandas(unseen), tmp_path))
    predicted = tree.predict(frame).selectExpr("*", f"{tree.to_sql()} AS from_sql")
    assert "Python" not in predicted._jdf.queryExecution().executedPlan().toString()
    on_spark, here = predicted.orderBy("row").toPandas(), tree.predict(unseen)
    assert on_spark["prediction"].tolist() == on_spark["from_sql"].tolist() == here["prediction"].tolist()
    assert on_spark["probability_2"].tolist() == here["probability_2"].tolist()


def test_unseen_values_follow_the_largest_branch():
    tree = ss.grow_tree(pd.DataFrame({"x": list("aabbbcc") * 5, "y": list("ppqqqrr") * 5}), "y", split="auto")
    assert tree.predict(pd.DataFrame({"x": ["a", "z", None]}))["prediction"].tolist() == ["p", "q", "q"]
    with pytest.raises(ss.SparksplitError, match="needs a column 'x'"):
        tree.predict(pd.DataFrame({"z": [1]}))
    with pytest.raises(ss.SparksplitError, match="holds int64 here"):
        tree.predict(pd.DataFrame({"x": [1]}))


@pytest.mark.parametrize("name", [*every_type().column_names[:-3], "a"])
def test_save_and_load(name, tmp_path):
    table = every_type()
    tree = ss.grow_tree(table, "y", features=[name], rank_by="gain")
    tree.save(tmp_path / "tree.json")
    loaded = ss.Tree.load(tmp_path / "tree.json")
    assert (loaded.leaves, loaded.to_sql()) == (tree.leaves, tree.to_sql())
    assert loaded.predict(table)["prediction"].to_pylist() == table["y"].to_pylist()


def test_damaged_and_newer_trees():
    with pytest.raises(ss.SparksplitError, match="not a whole saved tree"):
        ss.Tree.from_json('{"sparksplit_tree": 1')
    with pytest.raises(ss.SparksplitError, match="Upgrade"):
        ss.Tree.from_json('{"sparksplit_tree": 99}')


def test_a_tree_says_what_it_left_out_and_what_may_leak(cli, tmp_path):
    frame = (
        mixed_table(2000).to_pandas().assign(order_id=range(2000), one=1, tags=[[1]] * 2000, refund=lambda rows: rows.y)
    )
    tree = ss.Tree.from_json(ss.grow_tree(frame, "y").to_json())
    assert list(tree.left_out) == ["order_id", "one", "tags"]
    frame.to_parquet(tmp_path / "t.parquet")
    printed = cli("tree", tmp_path / "t.parquet", "--label", "y", "--format", "sql")[2]
    for text in (str(tree), tree.to_html(), printed, str(ss.select(frame, "y"))):
        assert "Left out: order_id (its whole numbers" in text and "refund may be a leak" in text


def test_leaves_give_the_rate_of_the_positive_class():
    frame = pd.DataFrame({"x": [0] * 100 + [1] * 100, "y": ["no"] * 170 + ["yes"] * 30})
    tree = ss.Tree.from_json(ss.grow_tree(frame, "y", positive="yes").to_json())
    assert tree.rules()[1] == "if x > 0 then y = no (yes in 30.0% of 100 rows)"
    with pytest.raises(ss.SparksplitError, match="not a class"):
        ss.grow_tree(frame, "y", positive="maybe")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_the_sample_of_each_format_opens(number):
    """Each was saved from `mixed_table()` by the code that first wrote its format. Never rewrite one."""
    tree = ss.Tree.load(Path(__file__).with_name(f"tree-format-{number}.json"))
    assert (
        tree.predict(mixed_table())["prediction"]
        == ss.grow_tree(mixed_table(), "y", max_depth=2).predict(mixed_table())["prediction"]
    )
    assert sum(leaf.rows for leaf in tree.leaves) == 6000 and len(tree.leaves) == 4


@pytest.mark.parametrize("seed", range(8))
def test_one_off_values_under_a_rare_label_are_not_split(seed):
    random = np.random.default_rng(seed)
    assert (
        ss.grow_tree(pa.table({"c": random.zipf(1.3, 4000).astype(str), "y": random.random(4000) < 0.003}), "y").depth
        == 0
    )


def test_a_level_too_wide_for_one_scan_takes_several(monkeypatch, scans):
    expected, at_first = ss.grow_tree(mixed_table(), "y", max_depth=4).rules(), len(scans)
    monkeypatch.setattr("sparksplit.counting.counter.MAX_HISTOGRAMS", 10)
    assert ss.grow_tree(mixed_table(), "y", max_depth=4).rules() == expected
    assert len(scans) > 2 * at_first


def with_a_large_category(seed, rows, effects, numeric):
    random = np.random.default_rng(seed)
    code, (a, b) = random.integers(0, 3000, rows), random.normal(size=(2, rows))
    signal = 0.7 * a + 0.3 * b + effects[code]
    y = np.exp(signal / 2 + random.normal(0, 0.8, rows)) if numeric else random.logistic(size=rows) < signal - 1
    return pd.DataFrame({"a": a, "b": b, "c": code.astype(str), "y": y})


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("spread", [0, 0.25, 0.5, "hot spots"])
def test_a_column_of_many_small_values_does_no_harm(spread, numeric):
    is_hot = spread == "hot spots"
    effects = 5.0 * (np.arange(3000) % 50 == 0) if is_hot else np.random.default_rng(0).normal(0, spread, 3000)
    train, test = (with_a_large_category(seed, 60_000, effects, numeric) for seed in (1, 2))

    def loss(**options):
        predicted = ss.grow_tree(train, "y", **options).predict(test)
        if numeric:
            return ((predicted["prediction"] - test["y"]) ** 2).mean()
        return log_loss(test["y"], predicted["probability_true"])

    assert loss() <= loss(exclude=["c"]) * (0.99 if is_hot else 1)
    assert is_hot or loss(rank_by="gain") > loss()


def test_a_default_tree_has_no_tiny_leaves():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.arange(5000), "y": random.normal(size=5000)})
    frame.loc[4998:, "y"] += 30
    assert min(leaf.rows for leaf in ss.grow_tree(frame.assign(x=frame["x"] / 7), "y").leaves) >= 5
    assert min(leaf.rows for leaf in ss.grow_tree(frame.assign(x=frame["x"] / 7), "y", min_leaf=1).leaves) <= 2
