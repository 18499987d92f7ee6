import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import normalized_mutual_info_score

import sparksplit as ss
from sparksplit.options.table import MEASURES
from tests.support import mixed_table


@pytest.fixture(scope="module")
def frame():
    return mixed_table(classes=3).to_pandas()


def test_measures_match_other_libraries(frame):
    plan = frame["plan"].fillna("none")
    feature, table = ss.rank(frame, "y")["plan"], pd.crosstab(plan, frame["y"])
    assert feature.chi_square == pytest.approx(stats.chi2_contingency(table)[0])
    assert feature.cramers_v == pytest.approx(stats.contingency.association(table))
    assert feature.symmetrical_uncertainty == pytest.approx(normalized_mutual_info_score(plan, frame["y"]))
    assert feature.impurity_removed == pytest.approx(feature.gain / ss.entropy(table.sum()))


@pytest.mark.parametrize("measure", MEASURES)
def test_rank_by(frame, measure):
    table = ss.rank(frame, "y", rank_by=measure).to_pandas()
    assert (table[measure] * (1 if measure.endswith(("p_value", "q_value")) else -1)).is_monotonic_increasing


def test_information_lets_a_u_shape_compete():
    random = np.random.default_rng(0)
    x = random.normal(size=20_000)
    y = random.random(20_000) < np.where(np.abs(x) > 0.7, 0.9, 0.1)
    frame = pd.DataFrame({"u": x, "kind": y ^ (random.random(20_000) < 0.2), "y": y})
    assert (ss.rank(frame, "y").top(1), ss.rank(frame, "y", rank_by="information").top(1)) == (["kind"], ["u"])
    multiway = ss.rank(frame, "y", split="multiway")["u"]
    assert {round(cut, 1) for cut in multiway.split.thresholds} == {-0.7, 0.7}
    assert multiway.gain_bound is None


def test_flags():
    random, rows = np.random.default_rng(0), 40_000
    postcode, product = random.integers(0, 2000, rows), random.integers(0, 30, rows)
    y = (
        random.random(rows)
        < 0.01 * random.random(2000)[postcode] ** 4 * 2.5 + 0.01 * (random.random(30) < 0.3)[product]
    )
    unique = np.arange(rows)
    columns = {
        "leak": y * 3.5 + random.random(rows),
        "uuid": unique.astype(str),
        "sparse uuid": np.where(unique % 3 == 0, None, unique.astype(str).astype(object)),
        "customer_id": unique * 7,
        "OrderId": np.where(unique % 9 == 0, np.nan, unique),
        "postcode": np.char.add("N", postcode.astype(str)),
        "product": product,
        "price": np.round(random.random(rows), 2).astype(str),
        "rare": np.where(random.random(rows) < 0.9, np.nan, random.random(rows)),
        "one": "a",
        "age": random.integers(18, 80, rows),
    }
    ranking = ss.rank(pd.DataFrame(columns | {"y": y}), "y")
    assert {feature.name: feature.flags for feature in ranking} == {
        "leak": ["leak"],
        "uuid": ["id_like", "numeric_text", "truncated"],
        "sparse uuid": ["id_like", "numeric_text", "truncated"],
        "customer_id": ["id_like"],
        "OrderId": ["id_like"],
        "postcode": [],
        "product": ["maybe_code"],
        "price": ["numeric_text"],
        "rare": ["mostly_missing"],
        "one": ["constant"],
        "age": [],
    }
    assert ranking["leak"].gain < 0.08
    assert all(reason for feature in ranking for reason in feature.reasons.values())


def test_a_close_runner_up_is_named(frame):
    assert ss.rank(frame, "y").close_runner_up is None
    twins = ss.rank(frame.assign(twin=frame["x"].round(1)), "y")
    assert {twins.best.feature, twins.close_runner_up} == {"x", "twin"}
    assert "not clearly ahead" in str(twins)


def test_bin_table(frame):
    feature = ss.rank(frame, "y", positive=2)["x"]
    bins = feature.bins()
    assert (len(bins), bins["bin"].iloc[-1], bins.attrs["positive"]) == (11, "(missing)", 2)
    assert bins[["rows_0", "rows_1", "rows_2"]].sum().tolist() == frame["y"].value_counts().sort_index().tolist()
    assert bins["iv"].sum() == pytest.approx(feature.information_value)
    first = frame[frame["x"] <= float(bins["bin"][0].removeprefix("<= "))]["y"] == 2
    odds, all_odds = first.mean() / (1 - first.mean()), (frame["y"] == 2).sum() / (frame["y"] != 2).sum()
    expected = (len(first), first.mean(), first.mean() / (frame["y"] == 2).mean(), np.log(odds / all_odds))
    assert tuple(bins.loc[0, ["rows", "rate", "lift", "woe"]]) == pytest.approx(expected)
    assert len(feature.bins(3)) == 4
    steps = np.diff(ss.rank(frame, "y")["age"].bins(30, monotonic=True, positive=2)["rate"])
    assert len(steps) > 1 and (steps > 0).all()


def test_pure_bins_are_finite():
    bins = ss.rank(pd.DataFrame({"x": list("aaabbc"), "y": [0, 0, 0, 1, 1, 0]}), "y")["x"].bins()
    assert bins["rate"].tolist() == [0, 0, 1]
    # Half a row against the four pure rows of one kind, and the two of the other, on top of the overall odds.
    assert bins["woe"].tolist() == pytest.approx(np.log([1 / 5, 1 / 5, 9]))


@given(
    st.lists(st.tuples(*[st.sampled_from([0, 0, 1, 7, 900])] * 2).filter(any), min_size=2, max_size=30),
    st.sampled_from([1, 0.01, 100]),
)
def test_weight_of_evidence_follows_the_rates_and_adds_up_to_the_information_value(counts, weight):
    rows = pd.DataFrame(
        [(f"v{at}", y, n, weight**y) for at, pair in enumerate(counts) for y, n in enumerate(pair)],
        columns=list("xynw"),
    )
    ranking = ss.rank(rows, "y", frequency="n", weight="w")
    bins = ranking["x"].bins().sort_values("rate")
    assert bins["iv"].sum() == pytest.approx(ranking["x"].information_value) and (bins["iv"] > -1e-12).all()
    assert (np.sign(bins["woe"].round(9)) == np.sign((bins["lift"] - 1).round(9))).all()
    assert (np.diff(bins["woe"]) > -1e-9).all()


@pytest.mark.parametrize("values", [300, 30_000])
def test_information_value_of_many_categories_is_that_of_the_bins_that_matter(values):
    random = np.random.default_rng(0)
    shop = np.where(random.random(200_000) < 0.5, random.integers(0, 80, 200_000), random.integers(0, values, 200_000))
    frame = pd.DataFrame(
        {"shop": shop, "noise": random.permutation(shop), "y": random.random(200_000) < 0.02 + 0.3 * (shop < 3)}
    )
    ranking = ss.rank(frame, "y", categorical=["shop", "noise"], rank_by="information_value")
    assert ranking["shop"].bins()["bin"].iloc[-1] == "0, 1, 2"
    assert all(one.information_value == pytest.approx(one.bins()["iv"].sum()) for one in ranking)
    assert ranking["noise"].information_value < 0.01 < 0.5 < ranking["shop"].information_value


def test_weighted_bin_tables_show_the_weights():
    frame = pd.DataFrame({"x": list("aabb"), "y": [0, 1, 0, 1], "w": [300, 1, 100, 2]})
    feature = ss.rank(frame, "y", weight="w")["x"]
    assert feature.bins()[["rows", "weight", "weight_1"]].to_numpy().tolist() == [[2, 301, 1], [2, 102, 2]]
    assert re.search(r"a +301 +1 +0.3%", str(feature))


@pytest.mark.parametrize(
    ("classes", "positive"),
    [((0, 1), 1), ((False, True), True), ((0.0, 1.0), 1), (("0", "1"), "1"), (("FALSE", "TRUE"), "TRUE"), ((1, 2), 1)],
)
def test_rates_refer_to_1_or_else_to_the_rarest_class(classes, positive):
    ranking = ss.rank(pd.DataFrame({"x": range(10), "y": [classes[0]] * 3 + [classes[1]] * 7}), "y")
    assert ranking.positive == positive
    assert ("the rarest" in str(ranking)) == (classes == (1, 2))


def test_the_rarest_class_is_rare_by_weight():
    frame = pd.DataFrame({"x": range(5), "y": list("aaabb"), "w": [1, 1, 1, 100, 100]})
    assert ss.rank(frame, "y", weight="w").positive == "a"


@pytest.mark.parametrize("name", ["u", "kind"])
def test_monotonic_takes_a_direction(name):
    random = np.random.default_rng(0)
    u = random.normal(size=20_000)
    frame = pd.DataFrame({"u": u, "kind": (u * 5).round().astype(str), "y": random.random(20_000) < 0.1 + 0.1 * u**2})
    feature = ss.rank(frame, "y")[name]
    for direction, sign in (("ascending", 1), ("descending", -1)):
        steps = np.diff(feature.bins(monotonic=direction)["rate"])
        assert len(steps) and (sign * steps > 0).all()
    with pytest.raises(ss.SparksplitError, match="monotonic must be"):
        feature.bins(monotonic="up")
