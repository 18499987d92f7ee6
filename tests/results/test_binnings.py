import io
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparksplit as ss
from sparksplit.results.binnings import FORMAT
from tests.support import mixed_table, priced_table, shared, write_parquet
from tests.test_cases import every_type

SPECIALS = {"months": [-7, -8, -9], "grade": ["A0"]}


@pytest.fixture(scope="module")
def loans():
    random, rows = np.random.default_rng(0), 40_000
    months, grade, age = random.integers(0, 10**6, rows), random.integers(0, 35, rows), random.integers(18, 80, rows)
    code = random.choice([0, -7, -8, -9], rows, p=[0.94, 0.02, 0.02, 0.02])
    rate = 1 / (1 + np.exp(2.5 - grade / 12 - months / 10**6 + (age - 40) / 50))
    rate = np.select([code == -7, code == -8, code == -9], [0.62, 0.15, 0.6], rate)
    return pd.DataFrame(
        {
            "loan_id": np.arange(rows),
            "months": np.where(code < 0, code, months),
            "grade": [f"{'ABCDEFG'[one // 5]}{one % 5}" for one in grade],
            "age": np.where(random.random(rows) < 0.05, np.nan, age),
            "size": pd.cut(age, [0, 25, 35, 50, 65, 99], labels=["XS", "S", "M", "L", "XL"]),
            "zip": random.integers(0, 3000, rows).astype(str),
            "bad": (random.random(rows) < rate).astype(int),
        }
    )


@pytest.fixture(scope="module")
def binning(loans):
    return ss.fit_bins(loans, "bad", special_values=SPECIALS, cuts={"age": [25, 40.5, 200]})


def test_special_values_cuts_and_categories(loans, binning):
    months = binning["months"].table().set_index("bin")
    assert list(months.index[-3:]) == ["-7", "-8", "-9"] and binning["months"].trend == "ascending"
    assert months["rate"][-3:].tolist() == pytest.approx(
        [loans["bad"][loans["months"] == v].mean() for v in (-7, -8, -9)]
    )
    assert set(binning["months"].cuts) < set(loans["months"]) and months["rows"][:-3].min() >= 0.05 * len(loans)
    age = binning["age"].table()
    assert age["bin"].tolist() == ["<= 25", "(25, 40.5]", "(40.5, 200]", "> 200", "(missing)"]
    assert age["rows"].tolist()[::3] == [(loans["age"] <= 25).sum(), 0]
    every_grade = ss.fit_bins(loans, "bad", max_bins=40, min_bin=0)["grade"].information_value
    assert binning["grade"].information_value > 0.95 * every_grade and binning["grade"].table()["bin"].iloc[-1] == "A0"
    assert binning["zip"].information_value < 0.003 and list(binning.left_out) == ["loan_id"]
    assert binning["size"].cuts == ["XS", "S", "M", "L"] and binning.features[0] == "grade"


def test_tables_reconcile_with_the_encoded_rows(loans, binning):
    encoded = binning.transform(binning.transform(loans), to="bin")
    tables = pd.read_csv(io.StringIO(binning.to_csv()))
    for name, table in tables.groupby("feature"):
        bins, total = table[:-1], table.iloc[-1]
        assert bins[["rows", "rows_1", "iv"]].sum().tolist() == pytest.approx(total[["rows", "rows_1", "iv"]].tolist())
        assert (total["rows"], total["iv"]) == pytest.approx((len(loans), binning[name].information_value))
        found = encoded.groupby(f"{name}_bin").agg(bad=("bad", "sum"), rows=("bad", "size"), woe=(f"{name}_woe", "max"))
        expected = binning[name].table().query("rows > 0").set_index("bin").loc[found.index]
        assert found.to_numpy().tolist() == expected[["rows_1", "rows", "woe"]].to_numpy().tolist()
        odds = found["bad"] / (found["rows"] - found["bad"]) / (loans["bad"].mean() / (1 - loans["bad"].mean()))
        assert found["woe"].tolist() == pytest.approx(np.log(odds).tolist())


def later_loans(loans):
    later = loans[:3000].astype({"size": str, "months": float}).assign(row=range(3000))
    return later.assign(grade=later["grade"].replace("B1", "new"), months=later["months"].mask(later["row"] % 9 == 0))


@pytest.mark.parametrize(("to", "unseen"), [("woe", 0.0), ("woe", None), ("bin", 0.0)])
def test_spark_sql_pandas_and_arrow_give_the_same(spark, loans, binning, tmp_path, to, unseen):
    later = later_loans(loans)
    table, names = pa.Table.from_pandas(later), [f"{name}_{to}" for name in binning.features]
    here, frame = binning.transform(later, to, unseen)[names], spark.read.parquet(write_parquet(table, tmp_path, 2))
    binning.save(tmp_path / "bins.json")
    loaded = ss.Binning.load(tmp_path / "bins.json")
    on_spark = loaded.transform(frame, to, unseen)
    assert "Python" not in on_spark._jdf.queryExecution().executedPlan().toString()
    by_sql = frame.selectExpr("row", *(f"{sql} AS {name}_{to}" for name, sql in loaded.to_sql(to, unseen).items()))
    for other in (
        on_spark.orderBy("row").toPandas(),
        by_sql.orderBy("row").toPandas(),
        loaded.transform(table, to, unseen).to_pandas(),
    ):
        pd.testing.assert_frame_equal(other[names], here, check_dtype=False, check_exact=True)
    new = [here[f"grade_{to}"][later["grade"] == "new"].iloc[0], here[f"months_{to}"][0]]
    assert new == (
        ["(unseen)", "(missing)"] if to == "bin" else pytest.approx([np.nan if unseen is None else 0] * 2, nan_ok=True)
    )


def test_spark_fits_the_same_and_conditions_select_the_rows(spark, loans, tmp_path):
    table = pa.Table.from_pandas(loans.drop(columns="size"))
    options, path = {"special_values": SPECIALS, "cuts": {"age": [30]}}, write_parquet(table, tmp_path, 3)
    expected, frame = ss.fit_bins(table, "bad", **options), spark.read.parquet(path).coalesce(2)
    for data in (path, frame):
        assert ss.fit_bins(data, "bad", **options).to_csv() == expected.to_csv()
    bins = pd.concat([own.table() for own in expected])
    assert list(frame.selectExpr(*(f"count_if({one})" for one in bins["condition"])).first()) == bins["rows"].tolist()
    pd.testing.assert_frame_equal(expected.stability(frame), expected.stability(table))


@pytest.mark.parametrize("name", [*every_type().column_names[:-3], "a"])
def test_every_type_is_saved_and_applied(name):
    table = every_type()
    binning = ss.fit_bins(table, "y", features=[name], min_bin=0, monotonic=None)
    loaded = ss.Binning.from_json(binning.to_json())
    assert (loaded.to_sql(), loaded.to_csv(), str(loaded)) == (binning.to_sql(), binning.to_csv(), str(binning))
    for own in loaded:
        counts = loaded.transform(table, to="bin")[f"{own.name}_bin"].to_pandas().value_counts()
        assert counts.to_dict() == dict(own.table()[["bin", "rows"]].to_numpy())


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_the_sample_of_each_format_opens(number):
    """Each was saved from `mixed_table()` by the code that first wrote its format. Never rewrite one."""
    binning = ss.Binning.load(Path(__file__).with_name(f"bins-format-{number}.json"))
    encoded = binning.transform(mixed_table().to_pandas())
    for own in binning:
        assert encoded[f"{own.name}_woe"].value_counts().to_dict() == dict(own.table()[["woe", "rows"]].to_numpy())


def test_stability(loans, binning):
    assert binning.stability(loans.drop(columns="bad"))["psi"].max() == pytest.approx(0, abs=1e-12)
    later = later_loans(loans).assign(age=lambda rows: rows["age"] + 3)
    table, bins = binning.stability(later).set_index("feature"), binning.stability(later, per_bin=True)
    before, after = (
        binning.transform(rows, to="bin")["age_bin"].value_counts(normalize=True) for rows in (loans, later)
    )
    assert table["psi"]["age"] == pytest.approx(((after - before) * np.log(after / before)).sum())
    assert table["p_value"]["age"] < 1e-6 < table["p_value"]["size"]
    assert table["unseen_share"]["grade"] == pytest.approx((later["grade"] == "new").mean())
    assert bins.groupby("feature")["psi"].sum().to_dict() == pytest.approx(table["psi"].to_dict())


def test_saved_counts_give_the_same_bins_or_say_why_not(loans, tmp_path):
    for day, rows in enumerate((loans[:9000], loans[9000:]), 1):
        ss.count(rows, "bad").save(tmp_path, date(2027, 1, day))
    from_counts, from_rows = ss.load(tmp_path).fit_bins(max_bins=4), ss.fit_bins(loans, "bad", max_bins=4)
    assert from_counts.only(["age", "grade", "zip"]).to_csv() == from_rows.only(["age", "grade", "zip"]).to_csv()
    assert from_counts["months"].information_value == pytest.approx(from_rows["months"].information_value, rel=0.01)
    with pytest.raises(ss.SparksplitError, match="'months' lies inside a bin"):
        ss.load(tmp_path).fit_bins(special_values=SPECIALS)


def test_a_ranking_has_the_same_bins(loans):
    ranking, binning = ss.rank(loans, "bad"), ss.fit_bins(loans, "bad")
    for name in ("age", "grade", "size", "zip"):
        bins = ranking[name].bins(6, "auto", min_bin=0.05)
        assert bins["woe"].tolist() == binning[name].table()["woe"].tolist()


def test_a_crowded_band_and_a_category_too_large_to_list():
    random, rows = np.random.default_rng(0), 120_000
    band = np.where(random.random(rows) < 0.9, random.normal(51.5, 1e-7, rows), random.normal(0, 1e3, rows))
    shop = np.where(random.random(rows) < 0.5, random.integers(0, 20, rows), random.integers(0, 20_000, rows))
    frame = pd.DataFrame({"band": band, "shop": shop.astype(str)})
    frame["y"] = random.logistic(size=rows) < 2 * (band > 51.5) + 2 * (shop < 5) - 3
    binning = ss.fit_bins(frame, "y")
    assert binning["band"].information_value > 0.5 and binning["shop"].information_value > 0.3
    counts = binning.transform(frame, to="bin")["shop_bin"].value_counts()
    assert counts.to_dict() == dict(binning["shop"].table()[["bin", "rows"]].to_numpy())
    assert binning.stability(frame)["psi"].max() == pytest.approx(0, abs=1e-12)
    assert "approximate" in ss.count(frame, "y").fit_bins()["band"].reasons


def test_a_numeric_label_is_encoded_by_its_means():
    frame = priced_table().to_pandas().dropna(subset="y")
    binning = ss.fit_bins(frame, "y")
    encoded = binning.transform(frame)
    assert binning["x"].gain == pytest.approx(encoded["x_woe"].var(ddof=0)) and binning["x"].information_value is None
    assert (encoded.groupby("x_woe")["y"].mean() - frame["y"].mean()).to_numpy() == pytest.approx(
        np.unique(encoded["x_woe"])
    )
    assert "less that of all rows" in ss.Binning.from_json(binning.to_json()).to_html()


def test_mistakes_are_reported_together_before_any_scan(loans, scans):
    with pytest.raises(
        ss.SparksplitError, match="(?s)4 problems.*Did you mean 'age'.*cannot occur.*no order.*no value"
    ):
        ss.fit_bins(
            loans, "bad", monotonic={"ages": None}, special_values={"months": ["x"]}, cuts={"grade": [1], "age": ["x"]}
        )
    assert not scans


def test_the_command(cli, loans, tmp_path):
    loans.to_csv(path := tmp_path / "t.csv", index=False)
    words = ["bins", path, "--label", "bad", "--special-values", "months=-7,-8", "--cuts", "age=25,40"]
    status, text, _ = cli(
        *words, "--monotonic", "months=none", "--save", tmp_path / "b.json", "--report", tmp_path / "b.html"
    )
    assert status == 0 and "(total)" in text and max(map(len, text.split("\n"))) <= 80
    saved = ss.Binning.load(tmp_path / "b.json")
    assert saved["age"].cuts == [25, 40] and (tmp_path / "b.html").read_text().count(">(total)<") == len(saved)
    assert cli(*words, "--monotonic", "months=none", "--format", "csv")[1] == saved.to_csv()
    assert "\n-7 " in cli(*words[:4], "--features", "months", "--special-values", "-7,-8")[1]
    assert "END AS `age_woe`" in cli(*words, "--format", "sql")[1]


def test_encoder_in_a_pipeline(spark, loans, tmp_path):
    from pyspark.ml import Pipeline, PipelineModel
    from pyspark.ml.classification import LogisticRegression

    from sparksplit.ml import SplitSelector, WoeEncoder

    frame = spark.read.parquet(write_parquet(pa.Table.from_pandas(loans[:8000]), tmp_path))
    selector = SplitSelector().setLabelCol("bad").setK(3).setMethod("joint")
    encoder = WoeEncoder(labelCol="bad").setMaxBins(4).setOutputCol("features").setOptions({"special_values": [-7]})
    Pipeline(stages=[selector, encoder, LogisticRegression(labelCol="bad", maxIter=8)]).save(str(tmp_path / "unfitted"))
    Pipeline.load(str(tmp_path / "unfitted")).fit(frame).save(str(tmp_path / "fitted"))
    model = PipelineModel.load(str(tmp_path / "fitted"))
    assert len(model.stages[1].binning) == selector.getK() and len(model.stages[1].binning["months"].cuts) <= 3
    assert all(0.5 < one < 1.5 for one in model.stages[2].coefficients) and model.transform(frame).count() == 8000


def test_the_card_defaults_table():
    binning = ss.fit_bins(shared("UCI_Credit_Card.csv"), "default.payment.next.month")
    assert binning["PAY_0"].information_value > 0.86 and binning["LIMIT_BAL"].information_value > 0.18


def test_what_the_constraints_hide_is_flagged_and_tiny_categories_make_no_pure_bin():
    random, rows = np.random.default_rng(0), 60_000
    shop, claim = random.integers(0, 3000, rows), random.lognormal(size=rows) * (random.random(rows) < 0.03)
    y = random.logistic(size=rows) < random.normal(0, 1, 3000)[shop] + 2 * (claim > 0) - 2.5
    binning = ss.fit_bins(pd.DataFrame({"shop": shop.astype(str), "claim": claim, "y": y}), "y")
    assert all("constrained" in own.reasons for own in binning) and binning["shop"].table()["woe"].min() > -1
