import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
import yaml

import sparksplit as ss
from sparksplit.cli.parser import build_parser
from tests.support import PROJECT, assert_same, mixed_table


@pytest.fixture
def config(tmp_path):
    frames = [mixed_table(2000, day).to_pandas().assign(at=pd.Timestamp(2027, 1, day, 23)) for day in (1, 2, 3, 5, 6)]
    frames[-1]["age"] += 200
    pd.concat(frames).to_parquet(tmp_path / "rows.parquet", index=False)
    settings = {
        "path": tmp_path / "rows.parquet",
        "label": "y",
        "date_column": "at",
        "store": tmp_path / "store",
        "window": 2,
    }
    settings |= {"output": tmp_path / "out", "by": "flag", "fail_on": "[leak, psi>0.25]"}
    (tmp_path / "job.yml").write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))
    return tmp_path / "job.yml"


def test_a_backfill_takes_one_scan_and_equals_day_by_day_runs(cli, config, tmp_path, scans):
    status, out, _ = cli("scheduled", "--config", config, "--run-date", "2027-01-01..2027-01-05")
    assert (status, len(scans), "2027-01-04" in out) == (0, 1, True)
    for day in (1, 2, 3, 5):
        cli(
            "scheduled",
            "--config",
            config,
            "--run-date",
            f"2027-01-0{day}",
            "--store",
            tmp_path / "s2",
            "--output",
            tmp_path / "o2",
        )
    results = pd.read_parquet(tmp_path / "out")
    pd.testing.assert_frame_equal(results, pd.read_parquet(tmp_path / "o2"))
    third = results[(results["run_date"] == date(2027, 1, 3)) & results["segment"].isna() & results["rank"].notna()]
    assert (set(third["rows"]), set(third["window_start"]), third["psi"].notna().all()) == (
        {4000},
        {date(2027, 1, 2)},
        True,
    )
    assert set(results["segment"].dropna()) == {"true", "false"}
    assert_same(
        ss.load(tmp_path / "store", 1, "2027-01-02").rank(), ss.count(mixed_table(2000, 2), "y", by="flag").rank()
    )


def test_a_failed_check_exits_3_after_writing(cli, config, tmp_path):
    status, _, errors = cli("scheduled", "--config", config, "--run-date", "2027-01-03..2027-01-06")
    assert status == 3 and errors.startswith("2027-01-06: Check psi>0.25 failed: age") and "median rose" in errors
    assert (tmp_path / "out" / "ranking-2027-01-06.parquet").exists()


def test_a_page_names_the_missing_days_of_the_window_and_of_the_baseline(cli, config, tmp_path):
    page = tmp_path / "night.html"
    cli("scheduled", "--config", config, "--run-date", "2027-01-01..2027-01-05", "--report", page)
    notes = re.findall(r">([^<>]*) of the window.{1,5}s 2 days are missing: 2027-01-04", page.read_text())
    assert sorted(notes) == ["1", "Baseline: 1"]


def test_config_mistakes_come_together_before_any_work(cli, config, tmp_path):
    config.write_text(
        config.read_text().replace("window: 2", "window: soon\nwindwo: 3\ncriterion: [a]").replace("leak", "leek")
    )
    status, _, errors = cli("scheduled", "--config", config, "--run-date", "2027-13-01")
    assert status == 2 and all(
        part in errors for part in ("5 problems", "'windwo'", "'soon'", "'leak'", "2027-13-01", "criterion")
    )
    assert not (tmp_path / "store").exists()


def test_the_example_config_under_spark_submit(tmp_path):
    subprocess.run([sys.executable, PROJECT / "examples" / "make_churn.py", "--rows", "6000"], cwd=tmp_path, check=True)
    job = [PROJECT / "jobs" / "scheduled_ranking.py", "--config", PROJECT / "conf" / "example.yml"]
    done = subprocess.run(
        ["spark-submit", *job, "--run-date", "2027-01-01..2027-01-09", "--fail-on", "score>0.01"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "failed: contract has score" in done.stdout) == (3, True), done.stdout
    assert pd.read_parquet(tmp_path / "build" / "rankings")["run_date"].nunique() == 9


def test_the_databricks_bundle():
    jobs = pytest.importorskip("databricks.bundles.jobs")
    declared = yaml.safe_load((PROJECT / "conf" / "databricks.yml").read_text())["resources"]["jobs"][
        "sparksplit_nightly"
    ]
    job = jobs.Job.from_dict(declared)
    assert job.as_dict() == declared  # so no key is unknown
    task = job.tasks[0].python_wheel_task
    assert job.schedule.quartz_cron_expression and task.package_name == task.entry_point == "sparksplit"
    assert build_parser().parse_args(declared["tasks"][0]["python_wheel_task"]["parameters"]).command == "scheduled"


def test_the_cron_line_in_a_bare_environment(tmp_path):
    (line,) = re.findall(r"(?m)^30 2 \* \* \*  (.*)$", (PROJECT / "docs" / "nightly.md").read_text("utf-8"))
    for name in ("jobs", "conf"):
        (tmp_path / name).symlink_to(PROJECT / name)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    today = datetime.now(UTC).date()
    rows = mixed_table(900).to_pandas().rename(columns={"y": "churned"}).assign(customer_id=1)
    rows["day"] = [str(today - timedelta(at % 4 - 1)) for at in range(900)]  # whichever zone this machine is in
    rows.to_parquet(tmp_path / "build" / "churn", partition_cols=["day"])
    # Spark needs an address for this machine's name, which a container may lack; and Java may not be in /usr/bin.
    bare = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", "SPARK_LOCAL_IP": "127.0.0.1"}
    bare["JAVA_HOME"] = os.environ.get("JAVA_HOME") or str(Path(shutil.which("java")).resolve().parents[1])
    command = ["/bin/sh", "-c", line.replace("/srv/sparksplit", str(tmp_path))]
    done = subprocess.run(command, env=bare, cwd="/", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ss.load(tmp_path / "build" / "counts").rows == 225
