import shutil
from datetime import UTC, date, datetime, timedelta
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparksplit as ss
from benchmarks.days import FAULTS, FIRST, day_of_rows
from sparksplit.storage.sinks import _FIRST_COLUMNS, COLUMNS
from tests.support import assert_same, write_parquet


def on(number):
    return FIRST + timedelta(number)


def days(numbers, rows=3000):
    return pd.concat([day_of_rows(number, rows) for number in numbers], ignore_index=True)


def night(store, rows, run_date, label="churned", **settings):
    settings = {"date_column": "day", "window": 7, "fail_on": ["drift", "psi>0.25"], "spark": False} | settings
    return ss.scheduled(
        rows, label, store=store, run_date=on(run_date) if type(run_date) is int else run_date, **settings
    )


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    store = tmp_path_factory.mktemp("week")
    night(store, days(range(7)), f"{on(0)}..{on(6)}")
    return store


@pytest.fixture
def store(week, tmp_path):
    return shutil.copytree(week, tmp_path / "store")


SAID = {
    "fee x 100": r"fee: its median rose from 5\d.\d+ to 5\d\d\d",
    "1% of the rows": "rows of a day fell to 1.0% of the usual",
    "half the label's rate": r"rate of churned = 1 fell from 2\d.\d% to 1\d.\d%",
    "the top column gone": "contract is gone",
    "a number turned to text": "calls changed its type from int64 to string",
    "a fifth of fees missing": "fee: its missing share rose from 0.0% to 20.0%",
    "mostly-zero amounts x 100": r"refund: its .* rose from \d\d.\d+ to \d{4}",
    "a shift inside a crowded band": r"latitude: its .* rose from 51\.\d* to 51\.500",
    "rare codes replaced": "code: the share of .*rose from 0.0% to 100.0%",
    "two codes swapped": "contract: where it is (month|year), the rate of churned = 1",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_day_is_caught_on_that_day(store, tmp_path, fault):
    result = night(store, FAULTS[fault](day_of_rows(7, 3000)), 7, output=tmp_path / "out")
    with pytest.raises(ss.SparksplitError, match=SAID[fault]):
        result.raise_if_failed()
    written = pd.read_parquet(tmp_path / "out")
    assert written["failed_checks"].str.contains(SAID[fault].replace("(", "(?:")).any() and len(result.ranking) >= 9
    assert len(result.comparison.drifted) <= 1 or "label" in fault


@pytest.mark.parametrize("rows", [200, 2000])
def test_stable_nights_are_quiet(tmp_path, rows):
    night(tmp_path, days(range(7), rows), f"{on(0)}..{on(6)}")
    result = night(tmp_path, days(range(7, 37), rows), f"{on(7)}..{on(36)}")
    assert len({failure[:10] for failure in result.failures}) <= 1
    table = result.comparison.to_pandas().set_index("feature")
    assert set(table.index[table["moves_with_time"]]) == {"event_time", "sequence", "weekday"}
    assert table["psi"]["event_time"] > 1 and "by its nature" in table["description"]["event_time"]


def test_a_fixed_baseline_alerts_until_the_data_is_mended(store):
    rows = pd.concat([FAULTS["fee x 100"](days(range(7, 17))), days([17])])
    failures = night(store, rows, f"{on(7)}..{on(17)}", baseline=f"{on(0)}..{on(6)}").failures
    assert {failure[:10] for failure in failures} == {str(on(number)) for number in range(7, 17)}
    assert all("fee" in failure for failure in failures)


def test_a_column_that_options_name_may_go(store):
    result = night(store, day_of_rows(7, 3000).drop(columns="fee"), 7, features=["fee", "calls"])
    assert f"{on(7)}: Check drift failed: fee is gone." in result.failures


@pytest.mark.parametrize("immature", [None, 0])
def test_late_labels_are_counted_once_they_have_matured(tmp_path, immature):
    rows, run = days(range(12), 500), partial(night, tmp_path / "store", label_delay=3, window=4)
    for number in [*range(6), *range(8, 12)]:  # two nights are missed
        known = rows[rows["day"] <= on(number)]
        result = run(known.assign(churned=known["churned"].where(known["day"] <= on(number - 3), immature)), number)
        assert (result.ranking is None) == (number < 3)
    window = rows[rows["day"].between(on(5), on(8))]
    assert_same(result.ranking, ss.count(window.drop(columns="day"), "churned").rank(), ["feature", "gain"])
    counts = ss.load(tmp_path / "store")
    assert (counts.rows, counts.tables.rows) == ((rows["day"] <= on(8)).sum(), len(rows))
    run(rows, 7)  # an old date, whose labels have come since
    assert ss.load(tmp_path / "store").rows == counts.rows


def test_a_late_label_is_checked_when_it_matures(tmp_path):
    rows = pd.concat([days(range(7)), FAULTS["half the label's rate"](days([7])), days(range(8, 11))])
    failures = night(tmp_path, rows, f"{on(0)}..{on(10)}", label_delay=2).failures
    assert {failure[:10] for failure in failures if "rate of churned" in failure} == {str(on(9))}


def test_drift_needs_no_label(cli, tmp_path):
    rows = pd.concat([days(range(3)), FAULTS["fee x 100"](days([3]))]).drop(columns=["churned", "weekday", "sequence"])
    words = [
        "--path",
        write_parquet(pa.Table.from_pandas(rows), tmp_path),
        "--date-column",
        "day",
        "--fail-on",
        "drift",
    ]
    places = ["--store", tmp_path / "store", "--output", tmp_path / "out.csv", "--report", tmp_path / "night.html"]
    status, out, errors = cli("scheduled", *words, *places, "--run-date", f"{on(0)}..{on(3)}")
    assert status == 3 and errors.count("failed") == 1 and "fee: its median rose" in out
    assert pd.read_csv(tmp_path / "out.csv").query("drifted")["feature"].tolist() == ["fee"]
    with pytest.raises(ss.SparksplitError, match="counted without a label"):
        ss.load(tmp_path / "store").rank()


def instants():
    hours = pd.date_range("2026-03-01", periods=96, freq="h", tz="UTC")
    return pa.table(
        {"at": pa.array(hours, pa.timestamp("us", "UTC")), "hour": np.arange(96), "churned": np.arange(96) % 2}
    )


def test_a_store_keeps_its_time_zone_under_any_engine(spark, tmp_path):
    path, store = write_parquet(instants(), tmp_path), tmp_path / "store"
    run = partial(night, store, date_column="at", fail_on=[])
    run(path, 0, time_zone="Asia/Tokyo")
    run(path, 1, spark=spark)  # whose own zone is Kolkata's
    run(spark.read.parquet(path).coalesce(1), 2, spark=spark)
    run(path, 3)
    assert ss.load(store).to_pandas().groupby("low")["rows"].sum().to_dict() == dict.fromkeys(range(96 - 9), 1)
    with pytest.raises(ss.SparksplitError, match="UTC in this run, but in Asia/Tokyo"):
        run(path, 3, time_zone="UTC")


def test_a_day_that_has_not_ended_is_counted_again(tmp_path):
    tomorrow = datetime.now(UTC).date() + timedelta(1)
    rows = days([0, 1], 400)
    rows["day"] = rows["day"].map({on(0): tomorrow + timedelta(1), on(1): tomorrow + timedelta(2)})
    night(tmp_path, rows[:50], tomorrow + timedelta(1))
    assert "had not ended" in ss.load(tmp_path).notes[0]
    night(tmp_path, rows, tomorrow + timedelta(2))
    assert ss.load(tmp_path).rows == len(rows)


@pytest.mark.parametrize("kind", ["folder", "csv", "table"])
def test_results_with_the_first_columns_gain_the_others(request, store, tmp_path, kind):
    night(store, days([7]), 7, output=tmp_path / "new")
    old = pq.read_table(tmp_path / "new" / f"ranking-{on(7)}.parquet", columns=_FIRST_COLUMNS)
    pq.write_table(old, (tmp_path / "old").mkdir() or tmp_path / "old" / f"ranking-{on(7)}.parquet")
    if kind == "table":
        spark = request.getfixturevalue("spark")
        spark.read.parquet(str(tmp_path / "old")).write.partitionBy("run_date").saveAsTable("first_columns")
        night(store, days([8]), 8, output_table="first_columns", spark=spark)
        written = spark.table("first_columns").selectExpr("*").toPandas()
    elif kind == "csv":
        old.to_pandas().to_csv(tmp_path / "old.csv", index=False)
        night(store, days([8]), 8, output=tmp_path / "old.csv")
        written = pd.read_csv(tmp_path / "old.csv")
    else:
        night(store, days([8]), 8, output=tmp_path / "old")
        written = pd.read_parquet(tmp_path / "old")
    assert list(written.columns) == COLUMNS
    first, second = (rows for _, rows in written.groupby("run_date"))
    assert sorted(first["gain"]) == pytest.approx(sorted(old["gain"].to_pylist()))
    assert first["drifted"].isna().all() and second["drifted"].notna().all()


def failed_days(result):
    return sorted({(date.fromisoformat(failure[:10]) - FIRST).days for failure in result.failures})


def test_repeated_customers_are_no_drift(tmp_path):
    rows = days(range(30), 600).drop(columns=["weekday", "sequence"])
    rows = rows.loc[rows.index.repeat(np.random.default_rng(0).integers(1, 8, len(rows)))]
    rows.loc[rows["day"] == on(29), "fee"] *= 2
    alarms = [day for day in failed_days(night(tmp_path, rows, f"{on(0)}..{on(29)}")) if day >= 7]
    assert alarms[-1] == 29 and len(alarms) <= 3


def test_bad_days_neither_echo_nor_hide_the_next(store):
    rows = days(range(7, 14))
    rows.loc[rows["day"] == on(7), "calls"] = None
    rows.loc[rows["day"].isin([on(8), on(10)]), "fee"] = 0
    rows.loc[rows["day"] == on(13), "fee"] *= 3
    assert failed_days(night(store, rows, f"{on(7)}..{on(13)}")) == [7, 8, 10, 13]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"fee": lambda rows: (rows["fee"] + rows.index / 1e6).astype(str)}, "fee changed its type"),
        ({"contract": lambda rows: rows.index.astype(str)}, "contract changed its type from string to values that"),
        ({"event_time": pd.Timestamp(2099, 12, 31)}, "event_time: its"),
    ],
)
def test_a_column_overwritten_by_ids_or_a_sentinel(store, change, said):
    assert said in " ".join(night(store, day_of_rows(7, 3000).assign(**change), 7).failures)


def test_the_column_of_segments_is_checked(tmp_path):
    rows = days(range(5)).drop(columns=["weekday", "sequence"])
    (failure,) = night(
        tmp_path, rows[(rows["day"] < on(4)) | (rows["calls"] != 2)], f"{on(0)}..{on(4)}", by="calls", fail_on="drift"
    ).failures
    assert "calls: the share of '2' fell" in failure


def test_labels_that_matured_on_a_missed_night_are_checked(tmp_path):
    rows = pd.concat([days(range(7)), FAULTS["half the label's rate"](days([7])), days(range(8, 11))])
    night(tmp_path, rows, f"{on(0)}..{on(8)}", label_delay=2)
    failures = night(tmp_path, rows, 10, label_delay=2).failures
    assert failures and all(f"In {on(7)}, whose labels came" in failure for failure in failures)


def test_what_would_lose_rows_or_spoil_the_store_is_refused(store, tmp_path):
    day = day_of_rows(7, 300)
    with pytest.raises(ss.SparksplitError, match="is bool in the new counts, but int64"):
        night(store, day.astype({"churned": bool}), 7)
    with pytest.raises(ss.SparksplitError, match="No day of the baseline"):
        night(store, day, 7, baseline="2025-03-01..2025-03-07")
    day.assign(day=np.where(day.index % 3, str(on(7)), "8 March")).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ss.SparksplitError, match="not dates"):
        night(tmp_path / "other", tmp_path / "t.csv", 7)
    with pytest.raises(ss.SparksplitError, match="times in UTC as text"):
        night(tmp_path / "other", day.assign(day=f"{on(7)}T02:00:00Z"), 7, time_zone="America/New_York")
