import csv
import io
import os
import re
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparksplit as ss
from sparksplit.publishing import publish
from sparksplit.sources.locations import locate
from sparksplit.storage.sinks import path_output
from sparksplit.storage.writer import read_file
from tests.support import mixed_table, write_parquet


@pytest.fixture
def rows(tmp_path_factory):
    return write_parquet(mixed_table(500), tmp_path_factory.mktemp("rows"))


def command(*words, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, "-m", "sparksplit", *map(str, words)], **options)


@pytest.mark.parametrize(
    "job", ["rank --output o.csv", "rank --output out", "tree --save t.json", "count --store s --partition all"]
)
def test_a_full_disk_leaves_the_old_file(rows, tmp_path, cli, monkeypatch, job):
    monkeypatch.chdir(tmp_path)
    words = [*job.split()[:1], rows, "--label", "y", *job.split()[1:]]
    assert cli(*words)[0] == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    done = command(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert (done.returncode, "is as it was" in done.stderr) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


UPLOADER = """
import sys
from sparksplit.sources.locations import locate
from sparksplit.storage.writer import replace_file
while True:
    replace_file(locate(sys.argv[1]), b"x" * 12_000_000)
    print(flush=True)
"""


@pytest.mark.parametrize("delay", [0.01, 0.06, 0.15])
def test_ctrl_c_during_an_upload_leaves_a_whole_object(s3, delay):
    uploader = subprocess.Popen(
        [sys.executable, "-c", UPLOADER, s3("object")], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    assert uploader.stdout.readline()
    time.sleep(delay)
    uploader.send_signal(signal.SIGINT)
    assert b"KeyboardInterrupt" in uploader.communicate()[1]
    assert len(read_file(locate(s3("object")))) == 12_000_000


def test_only_sparksplits_own_files_are_replaced(rows, tmp_path):
    ranking, tree = ss.rank(rows, "y"), ss.grow_tree(rows, "y", max_depth=1)
    for write in (ranking.to_html, tree.to_html, tree.save):
        (tmp_path / "mine").write_text("<!doctype html>{}")
        with pytest.raises(ss.SparksplitError, match="will not be overwritten"):
            write(tmp_path / "mine")
        assert (tmp_path / "mine").read_text() == "<!doctype html>{}"
        (tmp_path / "mine").unlink()
        write(tmp_path / "mine")
        (tmp_path / "mine").chmod(0o600)
        write(tmp_path / "mine")
        assert (tmp_path / "mine").stat().st_mode & 0o777 == 0o600


def test_nothing_is_written_inside_the_input(rows, tmp_path, cli, scans):
    (tmp_path / "link").symlink_to(rows)
    for folder in (rows, tmp_path / "link"):
        for job in (
            ["rank", "--report", f"{folder}/r.html"],
            ["rank", "--output", f"{folder}/out"],
            ["tree", "--save", f"{folder}/t.json"],
        ):
            assert "inside the input" in cli(job[0], rows, "--label", "y", *job[1:])[2]
    assert "inside the input" in cli("rank", f"{rows}/*", "--label", "y", "--output", f"{rows}/o.csv")[2]
    assert not scans
    with pytest.raises(ss.SparksplitError, match="inside the input"):
        ss.count(rows, "y").save(f"{rows}/store", "all")
    assert cli("rank", f"{rows}/*.parquet", "--label", "y", "--output", f"{rows}/o.csv")[0] == 0


@pytest.mark.parametrize("place", ["local", "s3"])
def test_writers_at_once_lose_no_date(tmp_path, request, place):
    path = str(tmp_path / "o.csv") if place == "local" else request.getfixturevalue("s3")("shared/o.csv")
    ranking, days = ss.rank(mixed_table(100), "y"), list(pd.date_range("2027-01-01", periods=4).date)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda day: publish([path_output(path, None)], day, None, ranking, None, []), days))
    assert pd.read_csv(io.BytesIO(read_file(locate(path))))["run_date"].nunique() == 4


@pytest.mark.parametrize(("name", "damage"), [("o.csv", b"\xff\xfe,1\n"), ("o.csv", b"1,2\n"), ("out", b"junk")])
def test_damaged_results_get_a_message(rows, tmp_path, cli, name, damage):
    job = ["rank", rows, "--label", "y", "--output", tmp_path / name]
    cli(*job)
    with open(next(path for path in tmp_path.rglob("*") if path.is_file()), "ab") as file:
        file.write(damage)
    status, _, errors = cli(*job)
    assert (status, "is damaged" in errors) == (2, True)


@pytest.mark.parametrize(
    "other", [{"label": "flag"}, {"weight": "noise"}, {"categorical": ["age"]}, {"missing_values": [18]}]
)
def test_a_store_refuses_counts_that_would_not_merge(tmp_path, other):
    ss.count(mixed_table(300), "y").save(tmp_path, "2027-01-01")
    with pytest.raises(ss.SparksplitError, match="the new counts"):
        ss.count(mixed_table(300), **{"label": "y"} | other).save(tmp_path, "2027-01-02")
    assert ss.load(tmp_path).partitions == ("2027-01-01",)


def test_the_command_checks_the_stores_label_before_it_scans(rows, tmp_path, cli, scans):
    ss.count(rows, "y").save(tmp_path, "all")
    assert cli("count", rows, "--label", "flag", "--store", tmp_path, "--partition", "all")[0] == 2
    assert len(scans) == 1


def test_windows_that_overlap_do_not_add(tmp_path):
    for day in ("2027-01-01", "2027-01-02"):
        ss.count(mixed_table(100), "y").save(tmp_path, day)
    assert (ss.load(tmp_path, 1) + ss.load(tmp_path, 1, "2027-01-01")).rows == 200
    with pytest.raises(ss.SparksplitError, match="twice"):
        ss.load(tmp_path, 1) + ss.load(tmp_path)


def test_a_backfill_sets_aside_a_day_that_is_now_empty(cli, tmp_path):
    frame = mixed_table(300).to_pandas().assign(day=["2027-01-01", "2027-01-02", "2027-01-03"] * 100)
    job = ["--path", tmp_path / "t.parquet", "--label", "y", "--date-column", "day", "--store", tmp_path / "store"]
    for kept in (frame, frame[frame.day != "2027-01-02"]):
        kept.to_parquet(tmp_path / "t.parquet", index=False)
        printed = cli("scheduled", *job, "--run-date", "2027-01-01..2027-01-03")[1]
    assert ss.load(tmp_path / "store").rows == 200 and ".emptied.parquet" in printed
    assert os.listdir(tmp_path / "store" / "partition=2027-01-02") == [".emptied.parquet"]


@pytest.mark.parametrize("options", [{}, {"split": "binary", "rank_by": "gain", "by": "flag", "min_rows": 2}])
def test_no_store_or_view_holds_the_values_of_ids(tmp_path, options):
    frame = (
        mixed_table(300)
        .to_pandas()
        .assign(email=[f"secret{at}@x" for at in range(300)], account_no=range(987000, 987300))
    )
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    ss.count(path, "y").save(tmp_path / "store", "all")
    ranking, saved = ss.rank(path, "y", **options), ss.load(tmp_path / "store")
    views = [
        str(ranking),
        ranking.to_html(),
        ranking.to_json(),
        str(ranking["email"]),
        ranking["account_no"].split.explain(),
    ]
    views.append(str(pq.read_table(next(tmp_path.rglob("counts.parquet"))).to_pydict()))
    assert not [view for view in views if re.search(r"secret|(?<![.\d])987\d{3}\b", view)]
    assert "account_no, email" in saved.rank().notes[0] and ss.compare(ss.count(path, "y"), saved).drifted == []
    ss.count(path, "y", categorical=["email"]).save(tmp_path / "kept", "all")
    assert "secret" in ss.load(tmp_path / "kept").rank().to_html()


@pytest.mark.parametrize("value", ["a;-b", 'a; "=1', "\u202eevil\x9b", "it's\\", "${env:HOME}"])
def test_a_condition_survives_csv_and_the_terminal(spark, cli, tmp_path, value):
    pq.write_table(pa.table({"c": [value, "zz"] * 20, "y": [1, 0] * 20}), path := str(tmp_path / "t.parquet"))
    job = ["tree", path, "--label", "y", "--format"]
    tests = [row["condition"] for row in csv.DictReader(io.StringIO(cli(*job, "csv")[1]))]
    found = (
        spark.read.parquet(path)
        .selectExpr(f"y = {cli(*job, 'sql')[1]}", f"{tests[0]} != {tests[1]}")
        .distinct()
        .collect()
    )
    assert [tuple(row) for row in found] == [(True, True)]


@pytest.mark.parametrize("stdout", ["a full disk", "closed"])
def test_a_failed_check_exits_3_whatever_happens_to_standard_output(rows, stdout):
    with open("/dev/full", "w") as full:
        trouble = {"stdout": full} if stdout == "a full disk" else {"preexec_fn": lambda: os.close(1)}
        assert command("rank", rows, "--label", "y", "--fail-on", "score>0", **trouble).returncode == 3
        assert command("rank", rows, "--label", "y", **trouble).returncode == (stdout == "a full disk")


def test_ids_beside_a_filler_or_on_a_tiny_day_stay_out(tmp_path):
    contacts = [f"secret{at}" if at % 3 else "none" for at in range(600)]
    ss.count(pa.table({"contact": contacts, "x": [1] * 600, "y": [0, 1] * 300}), "y").save(tmp_path, "2027-01-01")
    ss.count(pa.table({"contact": ["secret"], "X": [1], "y": [0]}), "y").save(tmp_path, "2027-01-02")
    assert (ss.load(tmp_path).features, ss.load(tmp_path, exclude=["X"]).features) == (["x"], [])


def test_what_would_fail_on_the_second_night_fails_on_the_first(rows, tmp_path, cli):
    assert (
        "inside --output" in cli("rank", rows, "--label", "y", "--output", tmp_path, "--report", tmp_path / "r.html")[2]
    )
    assert [cli("rank", rows, "--label", "Y", "--output", tmp_path / "o.csv")[0] for _ in range(2)] == [0, 0]
