"""Hard shapes on two executors of 1 GB each and a 1 GB driver: time, memory, cores in use and bytes shuffled."""

from __future__ import annotations

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import sparksplit as ss
from benchmarks import tables
from benchmarks.harness import Run, local_spark, report

_TEN = {"floats": 5, "integers": 3, "strings": 2}
_WITH_ENTITY = "600k x 40, 60 classes, entity and weights"
_ROLES = {_WITH_ENTITY: {"entity": "customer", "weight": "w"}}
_COMMAND = """
from sparksplit.cli.main import main
main()
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def shapes(run: Run) -> None:
    headings = ["shape", "reader", "s", "worker peak MB", "driver's Python peak MB", "cores busy", "shuffle MB"]
    for title, rows in (("Shapes", _rows), ("Bulky counts", _bulky_rows)):  # each with workers of its own
        with local_spark("local-cluster[2,1,1024]", "1g") as spark:
            for _ in range(3):
                ss.rank(run.table("warm-up", 400_000, **_TEN), "label")
            report(title, headings, rows(run, spark))
    inputs = {f"{rows // 10**6}M x 10 as CSV": _text_file(run, rows) for rows in (10**6, 10**7)} | _bulky(run)
    report(
        "In-process, as a command",
        ["shape", "s", "peak MB"],
        ((name, *_command(path, _ROLES.get(name, {}))) for name, path in inputs.items()),
    )


def _text_file(run: Run, rows: int) -> str:
    path = str(run.folder / f"{rows}.csv")
    pyarrow.csv.write_csv(pq.read_table(run.table("10M", 10_000_000, **_TEN))[: run.rows(rows)], path)
    return path


def _command(path: str, roles: dict[str, str]) -> tuple[float, int]:
    """Its seconds, and its peak memory as the kernel recorded it."""
    flags = [f"--{role}={column}" for role, column in roles.items()]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _COMMAND, "rank", path, "--label", "label", "--categorical", "label", *flags],
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start, int(done.stdout.split()[-2]) >> 10


def _bulky(run: Run) -> dict[str, str]:
    """Shapes whose count tables are large in bytes, though their rows are few."""

    def notes(random: np.random.Generator, rows: int) -> dict[str, pa.Array]:
        return {
            "note": pa.array([random.bytes(1000).hex() for _ in range(rows)]),
            "label": pa.array(random.integers(0, 2, rows)),
        }

    def numbers(random: np.random.Generator, rows: int) -> dict[str, pa.Array]:
        return {f"x{at}": pa.array(random.normal(size=rows)) for at in range(100)} | {
            "label": pa.array(random.integers(0, 1000, rows))
        }

    def ids(random: np.random.Generator, rows: int) -> dict[str, pa.Array]:
        return {
            "id": pa.array([random.bytes(8).hex() for _ in range(rows)]),
            "label": pa.array(random.integers(0, 1000, rows)),
        }

    def customers(random: np.random.Generator, rows: int) -> dict[str, pa.Array]:
        return {f"x{at}": pa.array(random.normal(size=rows)) for at in range(40)} | {
            "customer": pa.array(random.integers(0, 50_000, rows)),
            "w": pa.array(random.random(rows)),
            "label": pa.array(random.integers(0, 60, rows)),
        }

    shapes = {
        "300k notes of 2 kB": (notes, 300_000),
        "20k x 100, 1,000 classes": (numbers, 20_000),
        "200k IDs, 1,000 classes": (ids, 200_000),
        _WITH_ENTITY: (customers, 600_000),
    }
    return {
        name: tables.write(run.folder / make.__name__, make, run.rows(rows), run.seed)
        for name, (make, rows) in shapes.items()
    }


def _by_both_readers(
    spark: SparkSession, name: str, path: str, check: Callable[[ss.Ranking], None] | None = None
) -> Iterator[tuple[Any, ...]]:
    options = {"categorical": ["label"]} | _ROLES.get(name, {})
    for reader, data in (("path", lambda: path), ("DataFrame", lambda: spark.read.parquet(path).where("label >= 0"))):
        try:
            ranking, measured = _measured(spark, lambda data=data: ss.rank(data(), "label", **options))
        except ss.SparksplitError as error:
            yield name, reader, f"failed: {str(error)[:120]}", "", "", "", ""
            continue
        if check:
            check(ranking)
        yield name, reader, *measured


def _bulky_rows(run: Run, spark: SparkSession) -> Iterator[tuple[Any, ...]]:
    for name, path in _bulky(run).items():
        yield from _by_both_readers(spark, name, path)


def _rows(run: Run, spark: SparkSession) -> Iterator[tuple[Any, ...]]:
    both = partial(_by_both_readers, spark)
    yield from both("10M x 10", run.table("10M", 10_000_000, **_TEN))
    yield from both("100M x 10", run.table("100M", 100_000_000, files=40, **_TEN))
    yield from both("20M distinct strings", *_distinct_strings(run))
    yield from both(
        "100 classes, 4M x 40", run.table("classes", 4_000_000, floats=20, integers=10, strings=10, classes=100)
    )
    yield from both("10M x 10 in 2,000 files", run.table("files", 10_000_000, files=2000, **_TEN))
    one_piece = tables.write(
        run.folder / "one", tables.shape(run.seed, **_TEN), run.rows(10_000_000), run.seed, 1, 2**21
    )
    yield from both("10M x 10 in one file", one_piece)
    yield from both(
        "10M x 10, one value in 99%", tables.write(run.folder / "skew", _skewed, run.rows(10_000_000), run.seed)
    )
    for columns in (1000, 10_000):
        yield from both(f"20k x {columns:,}", run.table(f"{columns} columns", 20_000, files=10, floats=columns))


def _skewed(random: np.random.Generator, rows: int) -> dict[str, pa.Array]:
    columns = {f"x{at}": pa.array(random.normal(size=rows) * (random.random(rows) < 0.01)) for at in range(10)}
    columns |= {f"x{at}": pc.round(columns[f"x{at}"], 2).cast(pa.string()) for at in (8, 9)}
    return columns | {"label": pa.array((columns["x0"].to_numpy() * 5 + random.normal(size=rows) > 1).astype(int))}


def _distinct_strings(run: Run) -> tuple[str, Callable[[ss.Ranking], None]]:
    """Every fourth value comes twice, with both classes; so 40% of the rows lie in values of one bit."""
    values, made = run.rows(20_000_000) // 1600 * 1600, [0]

    def make(_: np.random.Generator, rows: int) -> dict[str, pa.Array]:
        place = np.arange(made[0], made[0] + rows)
        made[0] += rows
        code = np.where(place < values, place, (place - values) * 4)
        label = np.where(place < values, place % 2, 1)
        return {
            "key": pc.binary_join_element_wise("customer-", pa.array(code).cast(pa.string()), ""),
            "label": pa.array(label),
        }

    def check(ranking: ss.Ranking) -> None:
        assert abs(ranking["key"].gain - (ss.entropy([2, 3]) - 0.4)) < 1e-10, ranking["key"].gain

    return tables.write(run.folder / "strings", make, values * 5 // 4, run.seed, files=10), check


def _measured(spark: SparkSession, work: Callable[[], ss.Ranking]) -> tuple[ss.Ranking, tuple[Any, ...]]:
    driver, peaks, done = psutil.Process(), {"worker": 0, "driver": 0}, threading.Event()

    def watch() -> None:
        while not done.is_set():
            with suppress(psutil.Error):
                workers = [child for child in driver.children(recursive=True) if child.name().startswith("python")]
                for _ in range(25):
                    peaks["worker"] = max([peaks["worker"], *(worker.memory_info().rss for worker in workers)])
                    peaks["driver"] = max(peaks["driver"], driver.memory_info().rss)
                    done.wait(0.02)

    shuffled, watcher = _shuffled_bytes(spark), threading.Thread(target=watch)
    watcher.start()
    psutil.cpu_percent()
    start = time.perf_counter()
    try:
        ranking = work()
        took, busy = time.perf_counter() - start, psutil.cpu_percent() * psutil.cpu_count() / 100
    finally:
        done.set()
        watcher.join()
    return ranking, (
        took,
        peaks["worker"] >> 20,
        peaks["driver"] >> 20,
        f"{busy:.1f}",
        f"{(_shuffled_bytes(spark) - shuffled) / 2**20:.1f}",
    )


def _shuffled_bytes(spark: SparkSession) -> int:
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    executors = context.statusStore().executorList(False)
    return sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))
