"""What runs inside Spark's Python workers. Histograms cross the shuffle packed, several features to a row."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

import pandas as pd
import pyarrow as pa
from pyspark import TaskContext

from sparksplit.counting.accumulator import packed
from sparksplit.counting.counter import Part, count_batches
from sparksplit.counting.request import Request
from sparksplit.engines import wire
from sparksplit.engines.shuffle import LocalShuffle
from sparksplit.engines.stages import Item, Share, Step, merged
from sparksplit.errors import SparksplitError
from sparksplit.schema.arrays import as_stored, decoded, from_ipc, to_ipc
from sparksplit.schema.columns import TIME_OF_DAY, Column
from sparksplit.sources.source import SourcePart, read_parts
from sparksplit.sources.spill import SpillFile

# Rows meet in one pandas group by `shard`. While tasks are merged in levels, `lane` keeps each `FAN_IN` of them apart.
PACKED = "shard long, lane long, content binary"
FAN_IN = 32  # partial histograms of one feature in a pandas group
_SCHEMA = pa.schema({"shard": pa.int64(), "lane": pa.int64(), "content": pa.binary()})
_PACKED_BYTES = 16 * 2**20  # handed to the JVM at a time
# A task that finishes its own histograms can hand them over early at little cost, and needs room to score them.
_OWN_HELD_BYTES, _WAITING_BYTES = 56 * 2**20, 32 * 2**20
_READ_ROWS = 2**16

PackedRow = tuple[int, int, bytes]
Unpack = Callable[[Iterable[pa.RecordBatch]], Iterable[pa.RecordBatch]]  # from what Spark sends, to named columns


def _packed(parts: Iterable[Part], shards: int, lane: int) -> Iterator[list[PackedRow]]:
    """Rows by shard, a bounded amount at a time. A user's mistake travels as a row, so that Spark does not retry it."""
    held: defaultdict[int, list[Part]] = defaultdict(list)
    size = 0
    try:
        for part in parts:
            for key, piece in part.by_key():
                piece.features = {key: packed(partial) for key, partial in piece.features.items()}
                held[zlib.crc32(repr(key).encode()) % shards].append(piece)
                size += sum(getattr(partial, "nbytes", 0) for partial in piece.features.values())
            if size > _PACKED_BYTES:
                yield [(shard, lane, wire.dumps(held.pop(shard))) for shard in list(held)]
                size = 0
    except SparksplitError as mistake:
        yield [(0, lane, wire.dumps(mistake))]
    else:
        yield [(shard, lane, wire.dumps(pieces)) for shard, pieces in held.items()]


def contents(blobs: Iterable[bytes]) -> Iterator[Any]:
    """The items of packed rows, or the mistake among them."""
    for blob in blobs:
        content = wire.loads(blob)
        if isinstance(content, SparksplitError):
            raise content
        yield from content


def _batch(rows: list[PackedRow]) -> pa.RecordBatch:
    arrays = [pa.array([row[place] for row in rows], field.type) for place, field in enumerate(_SCHEMA)]
    return pa.RecordBatch.from_arrays(arrays, schema=_SCHEMA)


def _frame(rows: list[PackedRow]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=_SCHEMA.names)


def packed_result(number: int, result: object) -> pa.RecordBatch:
    """A list or a mistake, for `contents`."""
    return _batch([(number, 0, wire.dumps(result))])


def after_all_input(function: Unpack, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The function's output, of which any that comes early waits on disk.

    A worker's socket can stall for good when it is full in both directions at once.
    """
    has_read_all = False

    def reading() -> Iterator[pa.RecordBatch]:
        nonlocal has_read_all
        yield from batches
        has_read_all = True

    incoming, file, places = reading(), None, []
    for output in function(incoming):
        if has_read_all and not file:
            yield output
        else:
            file = file or SpillFile()
            places.append(file.append(to_ipc(output)))
    for _ in incoming:
        pass  # after a mistake: Spark reuses only a worker that has read all its input
    if file:
        yield from (from_ipc(file.read(place)) for place in places)


def _numbers(batches: Iterable[pa.RecordBatch]) -> Iterator[int]:
    return (number for batch in batches for number in batch.column(0).to_pylist())


class Sealed(Generic[Item]):
    """A list that travels to every task, and that only the task that needs it unpacks."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._packed = zlib.compress(wire.dumps(items), 1)

    def __iter__(self) -> Iterator[Item]:
        return iter(wire.loads(zlib.decompress(self._packed)))


def sealed(shares: Sequence[Share]) -> list[Share]:
    """Shares of the same rows go on sharing one list of parts."""
    lists = {id(share.parts): share.parts for share in shares}
    by_identity = {identity: Sealed(list(parts)) for identity, parts in lists.items()}
    return [replace(share, parts=by_identity[id(share.parts)]) for share in shares]


@dataclass(frozen=True)
class Count:
    """For `mapInArrow`: over a DataFrame's rows, given how to unpack them; or over the numbers of shares to read."""

    request: Request
    shards: int
    rows: Unpack | Sequence[Share]
    with_totals: bool = True

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if callable(self.rows):
            yield from after_all_input(self._counted, batches)
        else:
            yield from self._counted(list(batches))
        pa.default_memory_pool().release_unused()  # the worker lives on, and numpy cannot reuse Arrow's memory

    def _counted(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if callable(self.rows):
            parts = count_batches(self.rows(batches), self.request, self.request.features, self.with_totals)
        else:
            parts = (part for number in _numbers(batches) for part in self.rows[number].count(self.request))
        context = TaskContext.get()
        lane = context.partitionId() // FAN_IN if context else 0
        return map(_batch, _packed(parts, self.shards, lane))


@dataclass(frozen=True)
class Merge:
    """For `applyInPandas`: add up a group's histograms by (feature, value, class), then apply the step, if any."""

    request: Request
    shards: int
    step: Step | None

    def __call__(self, group: pd.DataFrame) -> pd.DataFrame:
        parts = merged(contents(group["content"]), self.request, self.step)
        next_lane = int(group["lane"].iloc[0]) // FAN_IN
        return _frame([row for rows in _packed(parts, self.shards, next_lane) for row in rows])


@dataclass(frozen=True)
class CountAndFinish:
    """For `mapInPandas`, over the numbers of shares that each have all the rows of their features."""

    request: Request
    shares: Sequence[Share]
    steps: Sequence[Step]

    def __call__(self, frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        numbers = [number for frame in frames for number in frame["id"]]
        for rows in _packed(self._finished(numbers), shards=1, lane=0):
            yield _frame(rows)
        pa.default_memory_pool().release_unused()

    def _finished(self, numbers: Sequence[int]) -> Iterator[Part]:
        for number in numbers:
            for slab in self.shares[number].by_slab(self.request, _OWN_HELD_BYTES):
                with LocalShuffle(_WAITING_BYTES) as shuffle:
                    for part in slab:
                        shuffle.add(part)
                        del part  # which the shuffle may have packed
                    yield from shuffle.finished(self.request, self.steps)


@dataclass(frozen=True)
class Apply(Generic[Item]):
    """For `mapInArrow` over the numbers of slices: a function's result on each."""

    function: Callable[[Sequence[Item]], Sequence[object]]
    slices: Sequence[Sealed[Item]]

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in _numbers(batches):
            result: object
            try:
                result = self.function(list(self.slices[number]))
            except SparksplitError as mistake:
                result = mistake
            except FileNotFoundError as error:
                result = SparksplitError(
                    f"The executors cannot open a file that the driver sees: {error}. Put the data where they can, "
                    "or read it in-process with spark=False."
                )
            yield packed_result(number, result)


@dataclass(frozen=True)
class Read:
    """For `mapInArrow` over the numbers of parts: their rows, for a condition that only Spark can evaluate."""

    parts: Sequence[Iterable[SourcePart]]
    columns: Sequence[Column]

    @staticmethod
    def spark_type(column: Column) -> pa.DataType:
        return pa.string() if column.stored in (pa.null(), TIME_OF_DAY) else column.stored

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in _numbers(batches):
            for batch in read_parts(self.parts[number], self.columns, None, _READ_ROWS):
                arrays = [decoded(as_stored(batch[c.name], c)).cast(self.spark_type(c)) for c in self.columns]
                yield pa.RecordBatch.from_arrays(arrays, [f"c{place}" for place in range(len(arrays))])
