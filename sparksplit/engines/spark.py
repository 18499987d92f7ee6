"""The Spark engine. It uses the DataFrame API alone, changes no setting, and does without a cache where it must."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pyarrow as pa

from sparksplit.counting.accumulator import unpacked
from sparksplit.counting.request import Request, ScanResult
from sparksplit.engines.interrupts import cancelled_on_interrupt
from sparksplit.engines.local import Outcome
from sparksplit.engines.shipping import shipped
from sparksplit.engines.staged_rows import CachedRows
from sparksplit.engines.stages import Item, Step, shares, slices
from sparksplit.engines.staging import staged_copy
from sparksplit.engines.transfer import Transfer, minding_long_rows
from sparksplit.engines.udfs import FAN_IN, PACKED, Apply, Count, CountAndFinish, Merge, Read, Sealed, contents, sealed
from sparksplit.schema.columns import Column
from sparksplit.sources.source import ArrowSource, Source, SourcePart
from sparksplit.sources.spark.failures import explained_failures
from sparksplit.sources.spark.frames import Frame
from sparksplit.sources.spark.sessions import is_classic, setting

if TYPE_CHECKING:
    from pyspark.sql import Column as SparkColumn
    from pyspark.sql import DataFrame, Row, SparkSession

_LEAST_ELASTIC_TASKS = 200  # Spark's own default for a shuffle
_FRAME_TASKS_PER_CORE = 3  # a DataFrame's partitions may be uneven
_SLAB_FEATURES = 512  # whose histograms a task can hold to the end
_SHARDS_PER_SLOT = 4  # keys are hashed to shards, so several for each task or bucket even out the collisions
_FOLDED_COST = 8  # a packed histogram in folds takes about as much room as this many plain ones
_ASSUMED_GROUPS = 16  # segments or days are not known before the scan
_probed_cores: WeakKeyDictionary[SparkSession, int] = WeakKeyDictionary()


class SparkEngine:
    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark

    @property
    def name(self) -> str:
        return "Spark" if is_classic(self.spark) else "Spark Connect"

    @cached_property
    def on_one_machine(self) -> bool:
        return setting(self.spark, "spark.master").startswith("local") and not setting(
            self.spark, "spark.databricks.clusterUsageTags.clusterId"
        )

    @cached_property
    def is_local(self) -> bool:
        """Its tasks run in the driver's own JVM, beside this process."""
        master = setting(self.spark, "spark.master")
        return is_classic(self.spark) and (master == "local" or master.startswith("local["))

    @cached_property
    def tasks(self) -> int:
        """One per core where the cores are known. A cluster may yet grow, and too few tasks would starve it."""
        if is_classic(self.spark):
            cores = self.spark.sparkContext.defaultParallelism
        elif (cores := _probed_cores.get(self.spark, 0)) == 0:
            # A range has one partition per core unless told otherwise.
            last = self.spark.range(2**17).selectExpr("spark_partition_id() AS part").groupBy().max("part")
            cores = _probed_cores[self.spark] = self._collect(last)[0][0] + 1
        return cores if self.on_one_machine else max(2 * cores, _LEAST_ELASTIC_TASKS)

    def map(self, function: Callable[[Sequence[Item]], list[Outcome]], items: Sequence[Item]) -> list[Outcome]:
        sliced = [Sealed(part) for part in slices(items, self.tasks)]
        rows = self._collect(self._numbered(len(sliced)).mapInArrow(shipped(Apply(function, sliced)), PACKED))
        return list(contents(row.content for row in sorted(rows, key=lambda row: row.shard)))

    def scan(self, source: Source, request: Request, steps: Sequence[Step]) -> ScanResult[Any]:
        """Count, then merge and finish each histogram in a pandas UDF: one action."""
        return minding_long_rows(source, lambda: self._scan(source, request, steps))

    def staged(self, source: Source, columns: Sequence[Column], many_scans: bool) -> AbstractContextManager[Source]:
        # Spark's own files can be encrypted, and sparksplit's cannot.
        in_files = self.is_local and setting(self.spark, "spark.io.encryption.enabled").lower() != "true"
        with explained_failures():
            # Files cost so little that even a ranking's few narrow passes over a join repay them.
            if not (isinstance(source, Frame) and (many_scans or (in_files and source.is_costly))):
                return nullcontext(source)
        return staged_copy(source, columns, self._frame_tasks(1), in_files)

    def _scan(self, source: Source, request: Request, steps: Sequence[Step]) -> ScanResult[Any]:
        with explained_failures(), cancelled_on_interrupt(self.spark):
            transfer = Transfer(self.spark)
            if isinstance(source, ArrowSource):
                finished = self._from_parts(source, request, steps)
            else:
                slabs = [request.of_features(slab) for slab in _slabs(request.features)]
                if isinstance(source, Frame):
                    transfer = Transfer.of(source, [slab.columns for slab in slabs])
                finished = self._shuffled(*self._count_frame(source, request, slabs, transfer), request, steps)
            with transfer.running():
                rows = finished.collect()
        result: ScanResult[Any] = ScanResult()
        while rows:  # each row is let go once it is unpacked
            for part in contents([rows.pop().content]):
                result.update(part)
        result.features = {key: unpacked(one) for key, one in result.features.items()}
        return result

    def _from_parts(self, source: ArrowSource, request: Request, steps: Sequence[Step]) -> DataFrame:
        work = sealed(shares(source, request, self.tasks))
        numbers = self._numbered(len(work))
        tasks_per_feature = len(work) // work[0].stride if work else 1
        if tasks_per_feature == 1 and not request.buckets:  # nothing to add up across tasks, so no shuffle
            return numbers.mapInPandas(shipped(CountAndFinish(request, work, steps)), PACKED)
        count = Count(request, self._shards(request, tasks_per_feature), work)
        return self._shuffled(numbers.mapInArrow(shipped(count), PACKED), tasks_per_feature, request, steps)

    def _shuffled(self, partials: DataFrame, tasks: int, request: Request, steps: Sequence[Step]) -> DataFrame:
        """Merged and finished, where so many `tasks` counted each feature."""
        shards = self._shards(request, tasks)
        while tasks > FAN_IN:
            partials = self._merged(partials, Merge(request, shards, None), "shard", "lane")
            tasks = math.ceil(tasks / FAN_IN)
        for step in steps:
            partials = self._merged(partials, Merge(request, shards, step), "shard")
        return partials

    def _count_frame(
        self, source: Source, request: Request, slabs: Sequence[Request], transfer: Transfer
    ) -> tuple[DataFrame, int]:
        tasks, counted = self._frame_tasks(len(slabs)), []
        for number, slab in enumerate(slabs):
            if isinstance(source, Frame):
                rows, unpack = transfer.prepared(source.rows_for(slab), slab.columns)
            else:
                assert isinstance(source, CachedRows)
                rows, unpack = source.rows_with(slab.columns)
            count = Count(slab, self._shards(request, tasks), unpack, with_totals=number == 0)
            counted.append(rows.coalesce(tasks).mapInArrow(shipped(count), PACKED))
        return reduce(lambda first, second: first.union(second), counted), tasks

    def _frame_tasks(self, slabs: int) -> int:
        """Each task emits whole partials, so the shuffle follows the number of tasks, not of partitions."""
        return self.tasks * (max(_FRAME_TASKS_PER_CORE // slabs, 1) if self.on_one_machine else 1)

    def as_data_frame(self, parts: Sequence[SourcePart], columns: Sequence[Column]) -> DataFrame:
        """Rows that Spark has no reader for, with each column at its path."""
        from pyspark.sql.functions import col, struct
        from pyspark.sql.pandas.types import from_arrow_schema

        def nested(leaves: dict[tuple[str, ...], SparkColumn]) -> list[SparkColumn]:
            fields = []
            for name in dict.fromkeys(path[0] for path in leaves):
                inside = {path[1:]: leaf for path, leaf in leaves.items() if path[0] == name}
                fields.append((inside[()] if () in inside else struct(*nested(inside))).alias(name))
            return fields

        schema = pa.schema({f"c{place}": Read.spark_type(column) for place, column in enumerate(columns)})
        with explained_failures():
            read = shipped(Read([Sealed([part]) for part in parts], columns))
            rows = self._numbered(len(parts)).mapInArrow(read, from_arrow_schema(schema, prefer_timestamp_ntz=True))
            return rows.select(*nested({column.path: col(f"c{place}") for place, column in enumerate(columns)}))

    def _shards(self, request: Request, tasks: int) -> int:
        """How many pandas groups to make. Each costs a millisecond or so, but must fit a worker's memory."""
        groups = _ASSUMED_GROUPS if request.grouping else 1
        histograms = len(request.only) if request.only is not None else len(request.features) * groups
        if request.buckets:
            return _SHARDS_PER_SLOT * histograms * request.buckets
        partials_per_shard = FAN_IN // _FOLDED_COST if request.entity else FAN_IN
        histograms_per_shard = max(partials_per_shard // tasks, 1)
        to_fit_memory = math.ceil(histograms / histograms_per_shard)
        to_use_every_core = min(histograms, _SHARDS_PER_SLOT * self.tasks)
        return max(to_fit_memory, to_use_every_core, 1)

    def _numbered(self, count: int) -> DataFrame:
        return self.spark.range(0, count, 1, max(count, 1))

    def _merged(self, partials: DataFrame, merge: Merge, *keys: str) -> DataFrame:
        spread = partials.repartition(self.tasks if len(keys) > 1 else min(self.tasks, merge.shards), *keys)
        return spread.groupBy(*keys).applyInPandas(shipped(merge), PACKED)

    def _collect(self, data: DataFrame) -> list[Row]:
        with explained_failures(), cancelled_on_interrupt(self.spark):
            return data.collect()


def _slabs(features: Sequence[Column]) -> list[Sequence[Column]]:
    """A very wide DataFrame is read some columns at a time, so that a task can hold all its histograms to the end."""
    return slices(features, math.ceil(len(features) / _SLAB_FEATURES)) or [()]
