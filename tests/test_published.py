"""Figures that others have published for public data."""

import pandas as pd
import pytest

import sparksplit as ss
from tests.support import arff, published, shared


def measured(ranking, names, measure="gain"):
    return {name: getattr(ranking[name], measure) for name in names}


@pytest.mark.parametrize(
    ("figure", "file", "label", "options", "measure"),
    [
        ("weather-gain", "weather.nominal.arff", "play", {}, "gain"),
        ("weather-gini", "weather.nominal.arff", "play", {"criterion": "gini"}, "gain"),
        ("weather-gain-ratio", "weather.nominal.arff", "play", {}, "gain_ratio"),
        ("lenses-orange", "contact-lenses.arff", "contact-lenses", {}, "gain"),
        ("iris-weka-mdl", "iris.arff", "class", {"split": "multiway"}, "gain"),
        ("credit-iv-pdtoolkit", "credit-g.arff", "class", {}, "information_value"),
    ],
)
def test_figure(figure, file, label, options, measure):
    expected = published(figure)
    assert measured(ss.rank(arff(file), label, **options), expected, measure) == expected


def test_mushroom():
    ranking = ss.rank(shared("agaricus-lepiota.data"), "_c0", header=False)
    expected = published("mushroom-gain")
    in_file_order = [f"_c{place}" for place in range(1, 23) if place != 11]  # stalk-root has no published figure
    assert list(measured(ranking, in_file_order).values()) == list(expected.values())


def test_iris_thresholds_divide_the_rows_as_the_published_midpoints_do():
    iris = arff("iris.arff")
    for rows, expected in zip(
        (iris, iris[iris.petalwidth > 0.8]), published("iris-sklearn-split").values(), strict=True
    ):
        threshold = ss.rank(rows, "class", criterion="gini")["petalwidth"].split.threshold
        assert (threshold + rows.petalwidth[rows.petalwidth > threshold].min()) / 2 == expected
    assert ss.rank(iris, "class", rank_by="gain").top(2) == ["petallength", "petalwidth"]  # a tie


def test_titanic_matches_rpart():
    titanic = pd.read_csv(shared("titanic.csv"))
    for name, expected in published("titanic-rpart").items():
        ranking = ss.rank(titanic.dropna(subset=[name]), "Survived", criterion="gini", split="binary")
        assert ranking.rows * ranking[name].gain == expected
    assert (ranking["Age"].split.threshold, ss.rank(titanic, "Survived")["Pclass"].split.threshold) == (6, 2)


def test_titanic_is_led_by_sex_and_its_ids_come_last():
    ranking = ss.rank(shared("titanic.parquet"), "Survived")
    assert (ranking.best.feature, round(ranking.best.gain, 4)) == ("Sex", 0.2177)
    assert (
        {f.name for f in ranking if "id_like" in f.flags}
        == set(ranking.top(11)[-4:])
        >= {"Name", "Ticket", "PassengerId"}
    )


def test_a_repeating_customer_id_does_not_lead():
    ranking = ss.rank(pd.concat([pd.read_csv(shared("Telco-Customer-Churn.csv"))] * 30), "Churn")
    assert ranking.best.feature == "Contract"
    assert "id_like" in ranking["customerID"].flags
    assert "numeric_text" in ranking["TotalCharges"].flags


def test_bank_pdays_with_its_marker_as_missing():
    cuts = [
        ss.rank(shared("bank.csv"), "y", missing_values=m)["pdays"].split.threshold for m in (None, {"pdays": [-1]})
    ]
    assert cuts == [28, 209]
