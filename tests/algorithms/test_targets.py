"""Which labels are taken as numbers."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparksplit as ss
from tests.support import priced_table, shared


def cycling(values, rows):
    return pd.DataFrame({"x": np.arange(rows) % 7, "y": np.arange(rows) % values})


@pytest.mark.parametrize(
    ("values", "rows", "criterion"),
    [
        (20, 40, "entropy"),
        (21, 40, "variance"),
        (30, 900, "entropy"),
        (31, 900, "variance"),
        (1000, 1_100_000, "entropy"),
        (1001, 1_100_000, "variance"),
    ],
)
def test_many_numbers_are_continuous(values, rows, criterion, scans, label_scans):
    assert ss.rank(cycling(values, rows), "y").criterion == criterion
    assert [[column.name for column in request.columns] for request in label_scans + scans] == [["y"], ["y", "x"]]


@pytest.mark.parametrize(
    ("label", "criterion", "looks"),
    [
        ("id % 2", "entropy", 0),
        ("IF(id % 7 = 0, double('nan'), id % 2)", "entropy", 0),
        ("CAST(id % 3 / 2 AS FLOAT)", "entropy", 0),
        ("CAST(id % 3 / 2 AS DECIMAL(5, 1))", "entropy", 0),
        ("id / 7", "variance", 0),
        ("id % 30", "entropy", 1),
        ("IF(id < 5000, id % 2, id)", "variance", 1),
    ],
)
def test_the_jvm_settles_a_label_where_it_can(spark, label, criterion, looks, label_scans):
    frame = spark.range(0, 9000, 1, 2).selectExpr("id % 5 AS x", f"{label} AS y")
    assert (ss.rank(frame, "y").criterion, len(label_scans)) == (criterion, looks)


@pytest.mark.parametrize(
    ("last_file", "has_statistics", "criterion", "looks"),
    [
        ([0, 19] * 50, True, "entropy", 0),
        ([0, 19] * 50, False, "entropy", 1),
        ([0, 500] * 50, True, "entropy", 1),
        ([None] * 100, True, "entropy", 1),
        (range(100), True, "variance", 1),
    ],
)
def test_footers_settle_a_label_where_they_can(tmp_path, last_file, has_statistics, criterion, looks, label_scans):
    for name, labels, statistics in (("a", [0, 1] * 50, True), ("b", last_file, has_statistics)):
        table = pa.table({"x": range(100), "y": pa.array(labels, pa.int32())})
        pq.write_table(table, tmp_path / f"{name}.parquet", row_group_size=30, write_statistics=statistics)
    assert (ss.rank(tmp_path, "y", spark=False).criterion, len(label_scans)) == (criterion, looks)


def test_only_a_number_under_auto_needs_a_look(label_scans):
    frame = cycling(50, 100)
    assert len(ss.rank(frame, "y", categorical=["y"]).classes) == 50
    assert len(ss.rank(frame, "y", criterion="gini").classes) == 50
    assert len(ss.rank(frame.astype({"y": str}), "y").classes) == 50
    assert ss.rank(cycling(3, 99), "y", criterion="variance").mean == 1
    assert ss.rank(frame.assign(y=frame["y"] < 10), "y", criterion="variance").mean == pytest.approx(0.2)
    assert not label_scans
    assert len(ss.rank(frame, "y", label_bins=5).classes) == 5


@pytest.mark.parametrize("options", [{}, {"label_bins": 4}])
def test_a_row_without_a_label_needs_no_weight(options):
    frame = priced_table(500).to_pandas()
    assert ss.rank(frame.assign(w=frame["y"] * 0 + 2), "y", weight="w", **options).rows == frame["y"].count()


def test_decimals_and_text_can_be_numbers(rank):
    amounts = [Decimal(cents).scaleb(-2) for cents in range(100)]
    table = pa.table({"x": np.arange(100) % 50, "y": amounts, "text": list(map(str, amounts))})
    assert rank(table, features=["x"]).mean == pytest.approx(0.495)
    assert rank(table, "text", features=["x"], numeric=["text"]).mean == pytest.approx(0.495)


@pytest.mark.parametrize("rows", [300, 5000])
def test_a_typo_does_not_turn_amounts_into_classes(tmp_path, rows):
    (path := tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{at % 7},{at}.5\n" for at in range(rows)) + "1,12O.5\n")
    with pytest.raises(ss.SparksplitError, match=r"holds amounts.*'12O\.5'"):
        ss.rank(path, "y")
    assert ss.rank(path, "y", missing_values={"y": ["12O.5"]}).mean == rows / 2


def test_many_numbers_as_classes_get_a_note():
    assert "criterion='variance'" in ss.rank(cycling(30, 900), "y").notes[0]
    assert ss.rank(cycling(30, 900), "y", categorical=["y"]).notes == ss.rank(cycling(20, 900), "y").notes == []


def test_a_label_may_change_its_type_from_day_to_day():
    days = [pa.table({"x": np.arange(100) % 3, "y": list(map(kind, range(100)))}) for kind in (Decimal, float, int)]
    assert sum(ss.count(day, "y") for day in days).rank().mean == 49.5


def test_an_infinite_label_is_refused(rank):
    table = pa.table({"x": np.arange(100), "y": np.append(np.arange(99.0), np.inf)})
    with pytest.raises(ss.SparksplitError, match=r"'y' holds inf.*missing_values"):
        rank(table)
    assert rank(table, missing_values={"y": [np.inf]}).unlabelled_rows == 1


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("y", {"rank_by": "chi_square"}, "rank_by chi_square needs classes"),
        ("y", {"positive": 1}, "positive needs classes"),
        ("y", {"criterion": "gini"}, "Rank it as a number"),
        ("y", {"criterion": "variance", "label_bins": 3}, "Choose one"),
        ("y", {"criterion": "variance", "categorical": ["y"]}, "Choose one"),
        ("plan", {"criterion": "variance"}, "needs a numeric label"),
    ],
)
def test_options_that_need_the_other_kind_are_refused(label, options, message):
    with pytest.raises(ss.SparksplitError, match=message):
        ss.rank(priced_table(), label, **options)


def test_the_price_of_a_house_is_a_number():
    ranking = ss.rank(shared("AmesHousing2.csv"), "SalePrice")
    assert "a continuous number" in str(ranking).split("\n")[0]
    assert ranking.top(1)[0].replace(" ", "") in ("Neighborhood", "OverallQual")
    assert not [feature.name for feature in ranking if "leak" in feature.flags]


def test_the_driver_of_rare_claims_leads():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(100_000, 8)), columns=list("abcdefgh"))
    cost = random.lognormal(7 + 0.6 * frame["f"], 1) * (random.random(len(frame)) < 0.05)
    first, *others = ss.rank(frame.assign(cost=cost), "cost")
    assert first.name == "f" and first.q_value < 1e-9 and all(other.q_value > 0.05 for other in others)
