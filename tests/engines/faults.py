"""Run by spark-submit: ranks rows whose reading fails once, and then kills its own executor once."""

import sys
from pathlib import Path

import psutil
from pyspark.sql import SparkSession

import sparksplit as ss

spark = SparkSession.builder.config("spark.log.level", "OFF").getOrCreate()
rows = spark.range(0, 400_000, 1, 4).selectExpr("sin(id) AS x", "string(id % 5) AS s", "sin(id) + id % 5 / 3 > 1 AS y")


def with_fault(kind):
    marker = Path(sys.argv[1]) / f"{kind}.done"

    def pass_on(batches):
        for number, batch in enumerate(batches):
            if number == 5:
                try:
                    marker.touch(exist_ok=False)
                except FileExistsError:
                    pass
                else:
                    if kind == "kill":
                        executor = next(parent for parent in psutil.Process().parents() if parent.name() == "java")
                        assert "CoarseGrainedExecutorBackend" in " ".join(executor.cmdline())
                        executor.kill()
                    raise RuntimeError("a fault on purpose")
            yield batch

    return rows.mapInArrow(pass_on, rows.schema)


expected = ss.rank(rows, "y").to_json()
for fault in ("fail", "kill"):
    assert ss.rank(with_fault(fault), "y").to_json() == expected
