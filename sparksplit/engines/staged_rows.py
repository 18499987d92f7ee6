"""The two forms of a staged copy of a DataFrame, and how workers write and read each: files, and a cache."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.counting.chunks import CHUNK_ROWS, chunks
from sparksplit.engines import wire
from sparksplit.engines.stages import slices
from sparksplit.engines.udfs import Unpack, after_all_input, contents, packed_result
from sparksplit.errors import SparksplitError
from sparksplit.schema.arrays import from_ipc, to_ipc
from sparksplit.schema.columns import Column
from sparksplit.sources.source import Source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_CACHED_COLUMNS = 8  # each holds some of the DataFrame's, so that a narrow scan sends only part of the copy
_CACHED_CHUNK_BYTES = 16 * 2**20
_CACHED_ROW_BYTES = 4096  # Spark 3 sends 10,000 rows at a time, however long they are


class NoRoom(SparksplitError):
    """The copy does not fit the disk."""


def _compacted(chunk: pa.Table) -> pa.RecordBatch:
    """In one piece, with text that repeats as a dictionary, which is smaller and quicker to count."""
    arrays = []
    for column in chunk.columns:
        array = column.combine_chunks()
        if pa.types.is_string(array.type):
            coded = pc.dictionary_encode(array)
            array = coded if 2 * len(coded.dictionary) <= len(array) else array
        arrays.append(array)
    return pa.RecordBatch.from_arrays(arrays, chunk.column_names)


def _narrowed(array: pa.Array) -> pa.Array:
    """Integers and codes in as few bytes as hold them, since every scan reads all of a cache from disk."""
    if pa.types.is_dictionary(array.type):
        return pa.DictionaryArray.from_arrays(_narrowed(array.indices), array.dictionary, safe=False)
    if not pa.types.is_integer(array.type) or array.null_count == len(array):
        return array
    lowest, highest = (end.as_py() for end in pc.min_max(array).values())
    return array.cast(pa.from_numpy_dtype(np.min_scalar_type(min(lowest, -highest - 1))))


@dataclass(frozen=True)
class StagedPart:
    """One chunk of a staged file."""

    path: str
    place: range  # of its bytes
    size: int

    def batches(self, columns: Sequence[Column], rows: int) -> Iterator[pa.RecordBatch]:
        with pa.memory_map(self.path) as file:
            file.seek(self.place.start)
            batch = from_ipc(file.read_buffer(len(self.place)))
        yield batch.select([column.name for column in columns])


@dataclass(frozen=True)
class WriteFiles:
    """For `mapInArrow`: each task writes a file, and gives the parts in it."""

    unpack: Unpack
    folder: str
    reserved_bytes: int  # that stay free on the disk

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        result: list[StagedPart] | SparksplitError
        try:
            result = list(self._written(self.unpack(batches)))
        except SparksplitError as mistake:
            result = mistake
        except OSError as error:
            result = NoRoom(str(error))
        yield packed_result(0, result)

    def _written(self, batches: Iterable[pa.RecordBatch]) -> Iterator[StagedPart]:
        path = os.path.join(self.folder, f"{uuid.uuid4().hex}.arrows")  # a retried task has a file of its own
        with open(path, "wb") as file:
            for chunk in chunks(batches, CHUNK_ROWS):
                if shutil.disk_usage(self.folder).free < self.reserved_bytes:
                    raise NoRoom("The disk is too full for a copy of the rows.")
                start = file.tell()
                file.write(to_ipc(_compacted(chunk)))
                yield StagedPart(path, range(start, file.tell()), len(chunk))


@dataclass(frozen=True)
class ToCache:
    """For `mapInArrow`: each chunk as Arrow streams, cut into short rows. A mistake is a row of its own."""

    unpack: Unpack
    groups: tuple[Sequence[str], ...]  # the columns in each stream
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # Spark shares a cache between plans that are alike

    @classmethod
    def of(cls, unpack: Unpack, columns: Sequence[Column]) -> ToCache:
        return cls(unpack, tuple(slices([column.name for column in columns], _CACHED_COLUMNS)))

    @property
    def schema(self) -> str:
        return "mistake binary, ends_chunk boolean, " + ", ".join(f"s{at} binary" for at in range(len(self.groups)))

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            yield from after_all_input(self._converted, batches)
        except (SparksplitError, OSError) as error:
            mistake = error if isinstance(error, SparksplitError) else NoRoom(str(error))
            yield self._rows(wire.dumps(mistake), [pa.py_buffer(b"") for _ in self.groups])

    def _converted(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for chunk in chunks(self.unpack(batches), CHUNK_ROWS, _CACHED_CHUNK_BYTES):
            batch = pa.RecordBatch.from_arrays(list(map(_narrowed, _compacted(chunk).columns)), chunk.column_names)
            yield self._rows(None, [to_ipc(batch.select(list(names))) for names in self.groups])

    def _rows(self, mistake: bytes | None, streams: Sequence[pa.Buffer]) -> pa.RecordBatch:
        rows = sum(stream.size for stream in streams) // _CACHED_ROW_BYTES + 1
        arrays = [pa.repeat(pa.scalar(mistake, pa.binary()), rows), pa.array(np.arange(rows) == rows - 1)]
        for stream in streams:
            offsets = (np.arange(rows + 1) * stream.size // rows).astype(np.int32)
            arrays.append(pa.Array.from_buffers(pa.binary(), rows, [None, pa.py_buffer(offsets), stream]))
        return pa.RecordBatch.from_arrays(arrays, ["mistake", "ends_chunk", *(f"s{at}" for at in range(len(streams)))])


def from_cache(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The way back, from `ends_chunk` and any of the streams."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        start = 0
        for last in np.flatnonzero(batch.column(0).to_numpy(zero_copy_only=False)).tolist():
            rows = pa.Table.from_batches([*held, batch.slice(start, last + 1 - start)])
            parts = [from_ipc(_joined(stream)) for stream in rows.columns[1:]]
            names = [name for part in parts for name in part.schema.names]
            yield pa.RecordBatch.from_arrays([array for part in parts for array in part.columns], names)
            held, start = [], last + 1
        held.append(batch.slice(start))


def _joined(pieces: pa.ChunkedArray) -> pa.Buffer:
    return pa.concat_arrays(pieces.chunks).buffers()[2]


@dataclass(kw_only=True)
class CachedRows(Source):
    data: DataFrame  # of `ToCache`
    groups: tuple[Sequence[str], ...]

    def rows_with(self, columns: Sequence[Column]) -> tuple[DataFrame, Unpack]:
        names = {column.name for column in columns}
        streams = [f"s{at}" for at, group in enumerate(self.groups) if names.intersection(group)]
        return self.data.select("ends_chunk", *streams), from_cache

    def check(self) -> None:
        """Fill the cache, and raise any mistake that was met."""
        list(contents(row.mistake for row in self.data.where("mistake IS NOT NULL").select("mistake").collect()))
