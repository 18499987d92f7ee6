"""Every result under a numeric label."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

import sparksplit as ss
from tests.support import assert_same, mixed_table, priced_table, shared


@pytest.fixture
def frame():
    rows = priced_table().to_pandas().dropna(subset="y")
    return rows.assign(w=np.random.default_rng(0).lognormal(size=len(rows)))


def weighted_mean(rows):
    return np.average(rows["y"], weights=rows["w"])


def test_branches_and_bins_have_rows_and_means(frame):
    ranking = ss.rank(frame, "y", weight="w", by="flag")
    for own, rows in ((ranking, frame), (ranking.segments[True], frame[frame["flag"]])):
        sides = [rows[(rows["age"] > own["age"].split.threshold) == is_right] for is_right in (False, True)]
        found = [(branch.rows, branch.mean) for branch in own["age"].split.branches]
        assert found == [(len(side), pytest.approx(weighted_mean(side))) for side in sides]
    bins = ranking["plan"].bins().set_index("bin")
    assert list(bins) == ["rows", "weight", "mean", "std"]
    assert bins["mean"]["trial"] == pytest.approx(weighted_mean(frame[frame["plan"] == "trial"]))
    assert ranking["x"].bins(monotonic=True)["mean"][:-1].is_monotonic_increasing
    assert ranking["x"].gain_curve()["gain"].max() == pytest.approx(ranking["x"].gain)


def test_words_and_charts_speak_of_means():
    ranking = ss.rank(pd.DataFrame({"rooms": [1, 2, 3, 4], "y": [1000, 3000, 9000, 11_000]}), "y", criterion="variance")
    assert (
        ranking.best.sentence == "Where rooms is above 2, the mean of y is higher: 10,000, against 2,000 for the rest."
    )
    text = " ".join(ranking.best.explain().split())
    for step in ("mean 2,000 (4,000 lower)", "2/4 x 1,000,000 + 2/4 x 1,000,000", "R2 = gain / variance = 0.9412"):
        assert step in text
    assert json.loads(ranking.to_json())["mean"] == 6000
    page = ranking.to_html()
    chart = ElementTree.fromstring(page[page.index("<svg") : page.index("</svg>") + 6])
    assert {"mean y", "higher", "1,000", "6,000", "11,000"} <= set(chart.itertext())
    assert [tick.get_text() for tick in ranking[0].plot().axes[0].get_xticklabels()] == ["1,000", "6,000", "11,000"]


def test_evaluate_scores_the_original_means(frame):
    trained, held_out = frame[:3000], frame[3000:].assign(y=frame["y"][3000:] + 20)
    gains = ss.rank(trained, "y", weight="w").evaluate(held_out).set_index("feature")["holdout_gain"]
    predicted = held_out["flag"].map({flag: weighted_mean(rows) for flag, rows in trained.groupby("flag")})
    saved = (held_out["y"] - weighted_mean(trained)) ** 2 - (held_out["y"] - predicted) ** 2
    assert gains["flag"] == pytest.approx(np.average(saved, weights=held_out["w"]))


@pytest.mark.parametrize("method", ["jmi", "cmim", "mrmr"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_select_passes_over_a_copy(frame, method, weight):
    picks = ss.select(frame.assign(twin=frame["x"] * 2), "y", k=3, method=method, weight=weight).features
    assert picks == ["x", "plan", "age"]


@pytest.mark.parametrize("weighted", [False, True])
def test_a_tree_is_scikit_learns(frame, weighted):
    rows = frame.dropna()[["x", "noise", "age", "y", "w"]].astype({"x": "float32", "noise": "float32"})
    weights, features = rows["w"] if weighted else None, rows[["x", "noise", "age"]]
    tree = ss.grow_tree(
        rows, "y", features=list(features), weight="w" if weighted else None, rank_by="gain", max_depth=5, min_leaf=5
    )
    theirs = DecisionTreeRegressor(max_depth=5, min_samples_leaf=5).fit(features, rows["y"], weights)
    assert tree.predict(rows)["prediction"].to_numpy() == pytest.approx(theirs.predict(features))


def test_a_node_far_from_the_others_is_split_as_finely():
    rows = np.arange(400)
    tree = ss.grow_tree(
        pd.DataFrame({"a": rows % 2, "b": rows % 4 > 1, "y": rows % 2 * 1e12 + (rows % 4 > 1)}),
        "y",
        criterion="variance",
    )
    assert sorted(leaf.mean for leaf in tree.leaves) == [0, 1, 1e12, 1e12 + 1]


def test_a_saved_tree_predicts_alike_in_python_spark_and_sql(spark, tmp_path):
    pq.write_table(table := priced_table(), path := str(tmp_path / "rows.parquet"))
    ss.grow_tree(spark.read.parquet(path).where("age > 0"), "y").save(tmp_path / "tree.json")
    tree = ss.Tree.load(tmp_path / "tree.json")
    assert tree.rules() == ss.grow_tree(table, "y", spark=False).rules() and "mean y = " in tree.to_html()
    rows = tree.predict(spark.read.parquet(path)).selectExpr("prediction", f"{tree.to_sql()} AS sql").toPandas()
    assert list(rows["prediction"]) == list(rows["sql"]) == tree.predict(table)["prediction"].to_pylist()
    with pytest.raises(ss.SparksplitError, match="predicts the mean"):
        tree.to_sql(probability_of=1)


def test_sql_gives_a_class_rate(spark, tmp_path, cli):
    pq.write_table(mixed_table(), path := str(tmp_path / "rows.parquet"))
    tree = ss.grow_tree(path, "y", spark=False)
    rows = tree.predict(spark.read.parquet(path)).selectExpr("probability_0", tree.to_sql(probability_of=0)).collect()
    assert all(theirs == ours for theirs, ours in rows) and len(set(rows)) > 2
    assert cli("tree", path, "--label", "y", "--format", "sql", "--probability-of", "0")[1].strip() == tree.to_sql(0)
    with pytest.raises(ss.SparksplitError, match="not a class"):
        tree.to_sql(probability_of="yes")


@pytest.mark.parametrize(
    ("name", "label"), [("AmesHousing2.csv", "SalePrice"), ("SeoulBikeData.csv", "Rented Bike Count")]
)
def test_a_tree_predicts_public_data_as_well_as_scikit_learns(name, label):
    rows = pd.read_csv(shared(name), encoding="cp1252").drop(columns="Date", errors="ignore")
    features, ours, theirs = pd.get_dummies(rows.drop(columns=label)), [], []
    for fold in range(5):
        is_held_out = np.random.default_rng(0).permutation(len(rows)) % 5 == fold
        truth = rows[label][is_held_out]
        ours.append(r2_score(truth, ss.grow_tree(rows[~is_held_out], label).predict(rows[is_held_out])["prediction"]))
        peer = DecisionTreeRegressor(max_depth=3, random_state=0).fit(features[~is_held_out], rows[label][~is_held_out])
        theirs.append(r2_score(truth, peer.predict(features[is_held_out])))
    assert np.mean(ours) >= np.mean(theirs) - 0.01


@pytest.mark.parametrize("options", [{"exclude": ["w"]}, {"weight": "w", "by": "flag"}])
def test_saved_days_add_up_to_one_scan(frame, options, tmp_path):
    frame = frame.assign(y=frame["y"] + 1e12 + 500 * (np.arange(len(frame)) > 4000))
    # The first day has too few rows to show that its label is continuous.
    for day, rows in enumerate((frame[:15], frame[15:4000], frame[4000:]), 1):
        ss.count(rows, "y", **options).save(tmp_path, f"2027-01-0{day}")
    assert len(ss.load(tmp_path, 1, "2027-01-01").classes) == 15
    window, whole = ss.load(tmp_path), ss.rank(frame, "y", **options)
    assert_same(window.rank(refine=frame), whole, ["feature", "split", "gain", "impurity_removed"])
    assert_same(window.rank(), ss.count(frame, "y", **options).rank(), ["feature", "split", "gain", "gain_bound"])
    history = ss.score_history(tmp_path).query("feature == 'x'")
    assert (history["gain"] > 100).all() and len(history) == 3 and window.rank().history["gain"].max() > 100
    with pytest.raises(ss.SparksplitError, match="needs its classes"):
        window.rank(criterion="gini")


def test_the_count_tables_have_means(frame):
    table = ss.count(frame, "y", features=["plan"]).to_pandas().dropna(subset="value").set_index("value")
    by_plan = frame.groupby("plan")["y"]
    assert table["mean"].to_dict() == pytest.approx(by_plan.mean().to_dict()) and "class" not in table
    assert table["std"].to_dict() == pytest.approx(by_plan.std(ddof=0).to_dict())


def test_counts_of_classes_stay_so_and_can_be_ranked_by_variance():
    rows = pd.DataFrame({"x": np.arange(2000) % 10, "y": np.arange(2000) % 25})
    month = ss.count(rows, "y")
    assert len(ss.count(rows[:100], "y", like=month).classes) == 25 and ss.count(rows[:100], "y").classes == []
    assert_same(month.rank(criterion="variance"), ss.rank(rows, "y", criterion="variance"))
    with pytest.raises(ss.SparksplitError, match="is classes"):
        ss.count(rows, "y", categorical=["y"]) + ss.count(rows[:100], "y")


def test_drift_in_the_means(frame):
    baseline, today = ss.count(priced_table(20_000, seed=1), "y"), priced_table(seed=2).to_pandas()
    assert ss.compare(ss.count(today, "y"), baseline).drifted == []
    swapped = ss.compare(ss.count(today.replace({"plan": {"trial": "pro", "pro": "trial"}}), "y"), baseline)
    assert swapped.drifted == ["plan"] and 20 < swapped.to_pandas()["rate_change"][0] < 60
    assert "The mean of y rose from 94.85" in str(ss.compare(ss.count(today.assign(y=today["y"] * 1.2), "y"), baseline))


def test_the_nightly_job(frame, tmp_path, cli):
    days = pd.Timestamp("2027-01-01") + pd.to_timedelta(np.arange(len(frame)) % 4, "D")
    frame.assign(day=days.date).to_parquet(path := tmp_path / "rows.parquet")
    status, output, _ = cli(
        *("scheduled", "--path", path, "--label", "y", "--date-column", "day", "--store", tmp_path / "store"),
        *("--run-date", "2027-01-01..2027-01-04", "--window", 2, "--output", tmp_path / "out", "--fail-on", "drift"),
    )
    assert status == 0 and "a continuous number" in output and "No feature has changed" in output
    assert pd.read_parquet(tmp_path / "out")["chi_square"].isna().all()
