import csv
import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import sparksplit as ss
from sparksplit.storage.sinks import COLUMNS
from tests.support import PROJECT, mixed_table, shared, write_parquet


@pytest.fixture
def path(tmp_path_factory):
    return write_parquet(mixed_table(3000), tmp_path_factory.mktemp("rows"))


def test_formats(cli, path):
    flags = [
        "--label",
        "y",
        "--exclude",
        "noise,flag",
        "--min-leaf",
        "0.05",
        "--missing-values",
        "age=18,19",
        "--split",
        "binary",
    ]
    expected = ss.rank(
        path, "y", exclude=["noise", "flag"], min_leaf=0.05, missing_values={"age": [18, 19]}, split="binary"
    )
    assert cli("rank", path, *flags) == (0, f"{expected}\n", "")
    assert json.loads(cli("rank", path, *flags, "--format", "json")[1]) == expected.to_dict()
    assert [
        float(row["gain"]) for row in csv.DictReader(io.StringIO(cli("rank", path, *flags, "--format", "csv")[1]))
    ] == [f.gain for f in expected]


def test_every_mistake_in_one_message(cli, path):
    status, out, errors = cli(
        "rank",
        path,
        "--label",
        "yy",
        "--criterion",
        "x",
        "--min-leaf",
        "few",
        "--format",
        "xml",
        "--exlude",
        "a",
        "--fail-on",
        "psi>1",
    )
    assert (status, out) == (2, "")
    assert all(part in errors for part in ("6 problems", "Did you mean 'y'", "'few'", "'xml'", "--exclude", "baseline"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rank", "nowhere.csv", "--label", "y"], "no file or folder"),
        (["rank"], "--label"),
        (["rnak"], "rank"),
        (["count", "x"], "--store is needed"),
    ],
)
def test_bad_input_exits_with_2(cli, words, message):
    status, out, errors = cli(*words)
    assert (status, out, message in errors) == (2, "", True)


def test_no_java(path):
    command = [sys.executable, "-m", "sparksplit", "rank", path, "--label", "y", "--master", "local[1]"]
    done = subprocess.run(command, env={"PATH": ""}, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "openjdk" in done.stderr) == (2, 1, True)


def test_help_imports_nothing_heavy():
    program = "import sys; from sparksplit.cli.main import main\n"
    program += "try: main(['rank', '--help'])\nfinally: print('numpy' in sys.modules)"
    out = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "--rank-by" in out and out.endswith("False\n")


def test_the_command_on_its_own_spark_is_quiet(path):
    done = subprocess.run(
        ["sparksplit", "rank", path, "--label", "y", "--master", "local[2]", "--format", "json"],
        capture_output=True,
        text=True,
    )
    assert json.loads(done.stdout)["rows"] == 3000
    assert [line for line in done.stderr.splitlines() if not line.endswith(" s)")] == []  # progress alone


def test_the_job_ranks_titanic():
    command = ["spark-submit", PROJECT / "jobs" / "rank_features.py", shared("titanic.parquet"), "--label", "Survived"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split("best split\n")[1].split()[:5] == ["1", "Sex", "0.2168", "########", "0.2177"]
    assert "directly" in done.stdout and " INFO " not in done.stderr


def test_explain_tree_and_select(cli, path, tmp_path):
    assert "score = gain - luck" in cli("explain", path, "--label", "y", "--feature", "plan")[1]
    status, sql, _ = cli(
        "tree",
        path,
        "--label",
        "y",
        "--max-depth",
        2,
        "--format",
        "sql",
        "--save",
        tmp_path / "t.json",
        "--report",
        tmp_path / "t.html",
    )
    assert (status, sql) == (0, ss.Tree.load(tmp_path / "t.json").to_sql() + "\n")
    assert "ss-leaf" in (tmp_path / "t.html").read_text()
    assert len(cli("tree", path, "--label", "y", "--max-depth", 1, "--format", "csv")[1].splitlines()) == 3
    assert json.loads(cli("select", path, "--label", "y", "-k", 2, "--format", "json")[1])["features"] == ["x", "plan"]


def test_count_rank_compare_and_history(cli, tmp_path):
    store = ["--store", tmp_path / "store"]
    for day in (1, 2, 3):
        frame = mixed_table(3000, day).to_pandas()
        frame.assign(age=frame["age"] + 40 * (day == 3)).to_csv(tmp_path / f"{day}.csv", index=False)
        assert cli("count", tmp_path / f"{day}.csv", "--label", "y", *store, "--partition", f"2027-01-0{day}")[0] == 0
    assert json.loads(cli("rank", *store, "--last", 2, "--format", "json")[1])["rows"] == 6000
    refined = cli("rank", tmp_path / "2.csv", tmp_path / "3.csv", *store, "--last", 2, "--format", "json")
    assert json.loads(refined[1])["features"][0]["exact"]
    assert cli("compare", *store, "--end", "2027-01-02", "--fail-on", "psi>0.25,drift")[0] == 0
    for arguments in ([*store, "--baseline-last", 2], [tmp_path / "3.csv", tmp_path / "1.csv", "--label", "y"]):
        status, out, errors = cli("compare", *arguments, "--fail-on", "psi>0.25")
        assert (status, "Changed beyond noise: age" in out) == (3, True)
        assert errors.startswith("Check psi>0.25 failed: age has psi")
    assert len(json.loads(cli("history", *store, "--format", "json")[1])) == 15
    assert "2027-01-03" in cli("history", *store, "--features", "x")[1]


@pytest.mark.parametrize("name", ["results", "results.csv"])
def test_a_rerun_replaces_its_date_alone(cli, path, tmp_path, name):
    for day, exclude in (("2027-01-01", "x"), ("2027-01-02", "x"), ("2027-01-01", "x,age")):
        assert (
            cli("rank", path, "--label", "y", "--exclude", exclude, "--output", tmp_path / name, "--run-date", day)[0]
            == 0
        )
    results = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(tmp_path / name)
    assert list(results.columns) == COLUMNS
    assert results["run_date"].astype(str).value_counts().to_dict() == {"2027-01-02": 4, "2027-01-01": 3}
    assert "another label" in cli("rank", path, "--label", "flag", "--output", tmp_path / name)[2]


def test_a_location_that_holds_something_else_is_refused(cli, path, tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    for flag, place in (("--output", path), ("--output", tmp_path / "mine.csv"), ("--report", tmp_path / "mine.csv")):
        assert cli("rank", path, "--label", "y", flag, place)[0] == 2
    assert ((tmp_path / "mine.csv").read_text(), len(os.listdir(path))) == ("a,b\n1,2\n", 1)


def test_output_table(spark, cli, path):
    for day, exclude in (("2027-01-01", "x"), ("2027-01-02", "x"), ("2027-01-01", "x,age")):
        assert (
            cli(
                "rank",
                path,
                "--label",
                "y",
                "--exclude",
                exclude,
                "--output-table",
                "default.ranked",
                "--run-date",
                day,
            )[0]
            == 0
        )
    assert {str(day): rows for day, rows in spark.table("ranked").groupBy("run_date").count().collect()} == {
        "2027-01-01": 3,
        "2027-01-02": 4,
    }
    spark.range(3).write.saveAsTable("theirs")
    assert (cli("rank", path, "--label", "y", "--output-table", "theirs")[0], spark.table("theirs").count()) == (2, 3)


def test_the_scheduled_job_says_how_to_give_a_path(cli):
    status, _, errors = cli("scheduled", "rows.csv", "--label", "y")
    assert status == 2 and "Give a path with --path" in errors
