"""Parquet files read with pyarrow, to the same rows and types that Spark would give."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sparksplit.errors import SparksplitError, counted
from sparksplit.schema.columns import INSTANT, Column, named_apart, wider_type
from sparksplit.sources.files import File
from sparksplit.sources.memory import leaf_array
from sparksplit.sources.parquet_types import SPARK_SCHEMA, columns_of, has_julian_dates, why_only_spark
from sparksplit.sources.partitions import constant_array, with_partition_columns
from sparksplit.sources.source import ArrowSource, BySpark, Mapper

_PART_ROWS = 2**18  # a chunk of the kernel
_MOST_PARTS_PER_FILE = 64  # each part parses the file's footer again
_BUFFER_BYTES = 2**20  # or Arrow would read each column of a row group whole
_BATCH_TEXT_BYTES = 32 * 2**20
_MOST_SKEW = 8  # a stretch of long values may have this many times the mean length
_MOST_CODE_BYTES = 4  # per row, its share of the dictionary included
_SAMPLED_ROWS = 64
_DAY = 86_400_000_000
_FIRST_JULIAN_DAY = -2_440_588 * _DAY
_INT96_OVERFLOW = (2**32 * _DAY + 2**64 // 1000) % 2**64

Path = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of a file. Files with the same schema share one."""

    columns: dict[Path, Column]  # by path, in lower case unless that would make two alike

    def find(self, path: Path) -> Column | None:
        return self.columns.get(path) or self.columns.get(_folded(path))


@dataclass(frozen=True)
class ParquetPart:
    file: File
    layout: Layout
    row_groups: range
    size: int

    def batches(self, columns: Sequence[Column], rows: int) -> Iterator[pa.RecordBatch]:
        found = {
            c.name: own for c in columns if c.name not in self.file.partition and (own := self.layout.find(c.path))
        }
        text = {".".join(own.path) for own in found.values() if own.stored in (pa.string(), pa.binary())}
        with self.file.named_in_errors("Parquet"), self.file.filesystem.open_input_file(self.file.path) as stream:
            metadata = pq.read_metadata(stream) if text else None
            coded = None
            if metadata:
                coded, row_bytes = _text_layout(stream, metadata, self.row_groups, text)
                if row_bytes * self.size > _BATCH_TEXT_BYTES:
                    rows = min(rows, int(_BATCH_TEXT_BYTES / _MOST_SKEW / row_bytes) + 1)
            parquet = _opened(stream, metadata, coded)
            names = [".".join(own.path) for own in found.values()]
            for batch in parquet.iter_batches(rows, list(self.row_groups), names, use_threads=False):
                arrays = [
                    _as_spark_reads(leaf_array(batch, found[column.name].path), found[column.name])
                    if column.name in found
                    else constant_array(self.file, column, batch.num_rows)
                    for column in columns
                ]
                yield pa.RecordBatch.from_arrays(arrays, [column.name for column in columns])


def stated_ranges(column: Column, parts: Sequence[ParquetPart]) -> list[tuple[int, int] | None]:
    """The lowest and highest value of a column of integers in each row group; None where the footer does not say."""
    ranges: list[tuple[int, int] | None] = []
    for _, of_one_file in groupby(parts, lambda part: part.file.path):
        first, *others = of_one_file
        file, own = first.file, first.layout.find(column.path)
        if own is None or own.stored != pa.int64() or column.name in file.partition:
            return [None]
        with file.named_in_errors("Parquet"), file.filesystem.open_input_file(file.path) as stream:
            metadata = pq.read_metadata(stream)
        places = [at for at in range(metadata.num_columns) if metadata.schema.column(at).path == ".".join(own.path)]
        if len(places) != 1:
            return [None]
        for index in (index for part in (first, *others) for index in part.row_groups):
            stated = metadata.row_group(index).column(places[0]).statistics
            ranges.append((stated.min, stated.max) if stated is not None and stated.has_min_max else None)
    return ranges


def _opened(stream: pa.NativeFile, metadata: pq.FileMetaData | None, coded: list[str] | None) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=coded,
        coerce_int96_timestamp_unit="us",  # nanoseconds wrap around after the year 2262
        buffer_size=_BUFFER_BYTES,
        pre_buffer=False,
    )


def _text_layout(
    stream: pa.NativeFile, metadata: pq.FileMetaData, row_groups: range, paths: set[str]
) -> tuple[list[str], float]:
    """The text that is stored as short codes, and about how many bytes the other text takes per row.

    Reading that other text as a dictionary would mean hashing it twice.
    """
    coded, row_bytes = [], 0.0
    groups = [metadata.row_group(index) for index in row_groups]
    for place in range(metadata.num_columns):
        if (path := metadata.schema.column(place).path) in paths:
            chunks = [group.column(place) for group in groups]
            value_bytes = max(chunk.total_uncompressed_size / max(chunk.num_values, 1) for chunk in chunks)
            is_delta = any(encoding.startswith("DELTA") for chunk in chunks for encoding in chunk.encodings)
            if value_bytes < _MOST_CODE_BYTES and not is_delta:
                coded.append(path)
            else:
                # Text that repeats is stored in far fewer bytes than it is read into.
                batches = _opened(stream, metadata, None).iter_batches(_SAMPLED_ROWS, list(row_groups), [path], False)
                sample = next(batches)
                row_bytes += max(value_bytes, sample.nbytes / sample.num_rows)
    return coded, row_bytes


def _as_spark_reads(array: pa.Array, column: Column) -> pa.Array:
    """Spark's last INT96 timestamps, such as the largest of all, overflow into a sign that Arrow ignores."""
    if column.stored != INSTANT or array.type != pa.timestamp("us"):
        return array
    micros = array.view(pa.int64())
    return pc.if_else(pc.less(micros, _FIRST_JULIAN_DAY), pc.subtract(micros, _INT96_OVERFLOW), micros).view(INSTANT)


@dataclass(frozen=True)
class Footer:
    layout: Layout
    row_groups: list[int]  # the rows in each
    nbytes: int  # of their values, before compression
    spark_only: str  # why, if so


def parquet_source(files: Sequence[File], partition_columns: Sequence[Column], mapper: Mapper) -> ArrowSource | BySpark:
    footers: list[Footer] = mapper(_footers, files)
    if reason := next((footer.spark_only for footer in footers if footer.spark_only), None):
        return BySpark(reason)
    first_files: dict[Layout, File] = {}
    parts: list[ParquetPart] = []
    for file, footer in zip(files, footers, strict=True):
        first_files.setdefault(footer.layout, file)
        parts += _parts(file, footer.layout, footer.row_groups)
    columns = named_apart(with_partition_columns(_unified(first_files), partition_columns))
    cells = sum(part.size for part in parts) * len(columns)
    return ArrowSource(
        columns=columns,
        parts=parts,
        description=counted(len(files), "Parquet file"),
        cell_bytes=sum(footer.nbytes for footer in footers) / max(cells, 1),
    )


def _footers(files: Sequence[File]) -> list[Footer]:
    footers, layouts = [], {}
    for file in files:
        with file.named_in_errors("Parquet"), file.filesystem.open_input_file(file.path) as stream:
            parquet = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
            metadata = parquet.metadata
            signature = (repr(parquet.schema).partition("\n")[2], (metadata.metadata or {}).get(SPARK_SCHEMA))
            if signature not in layouts:
                layouts[signature] = _layout(file, columns_of(parquet)), why_only_spark(parquet)
            layout, reason = layouts[signature]
            if not reason and has_julian_dates(parquet, list(layout.columns.values())):
                reason = "its earliest dates are in Spark's legacy calendar"
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            nbytes = sum(group.total_byte_size for group in groups)
            footers.append(Footer(layout, [group.num_rows for group in groups], nbytes, reason))
    return footers


def _layout(file: File, columns: list[Column]) -> Layout:
    # Names match across files whatever their case, unless one file needs case to tell two columns apart.
    spellings = Counter(_folded(column.path) for column in columns)
    keyed = {c.path if spellings[_folded(c.path)] > 1 else _folded(c.path): c for c in columns}
    if len(keyed) < len(columns):
        repeated = Counter(column.path for column in columns).most_common(1)[0][0]
        raise SparksplitError(f"{file.path} has two columns named {'.'.join(repeated)!r}. Rename one of them.")
    return Layout(keyed)


def _folded(path: Path) -> Path:
    return tuple(name.lower() for name in path)


def _unified(first_files: dict[Layout, File]) -> list[Column]:
    """Every column of any file, in a type that holds all of its values."""
    seen: dict[Path, tuple[Column, File]] = {}
    for layout, file in first_files.items():
        for key, column in layout.columns.items():
            earlier, earlier_file = seen.setdefault(key, (column, file))
            if earlier.stored != column.stored or earlier.skipped != column.skipped:
                wider = wider_type(earlier.stored, column.stored)
                clash = f"it is {earlier.stored} in {earlier_file.path} but {column.stored} in {file.path}"
                skipped = earlier.skipped or column.skipped or ("" if wider else f"{clash}; give it one type")
                seen[key] = replace(earlier, stored=pa.null() if skipped else wider, skipped=skipped), earlier_file
    return [column for column, _ in seen.values()]


def _parts(file: File, layout: Layout, sizes: list[int]) -> Iterator[ParquetPart]:
    least = max(_PART_ROWS, sum(sizes) // _MOST_PARTS_PER_FILE)
    start = rows = 0
    for index, size in enumerate(sizes, 1):
        rows += size
        if rows and (rows >= least or index == len(sizes)):
            yield ParquetPart(file, layout, range(start, index), rows)
            start, rows = index, 0
