"""From paths to a source: find the files, tell their format, and choose the reader."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pyarrow.fs import FileType

from sparksplit.model.columns import Column
from sparksplit.model.errors import SparksplitError
from sparksplit.model.options import Options, flag
from sparksplit.sources.delimited import COMPRESSIONS, DelimitedFile
from sparksplit.sources.delta import live_files
from sparksplit.sources.files import TABLE_MARKERS, File, files_under, roots, table_around
from sparksplit.sources.parquet import parquet_source
from sparksplit.sources.partitions import partitioned
from sparksplit.sources.source import Mapper, NeedsSpark, Source
from sparksplit.sources.text import text_source
from sparksplit.sources.workbook import Worksheet

_FORMATS = {
    "parquet": (".parquet", ".parq", ".pq"),
    "csv": (".csv", ".tsv", ".tab", ".txt", ".data", ".psv"),
    "xlsx": (".xlsx", ".xlsm", ".xls", ".ods"),
    "orc": (".orc",),
    "json": (".json", ".jsonl", ".ndjson"),
}
_MAGIC = {b"PAR1": "parquet", b"ORC": "orc", b"PK\x03\x04": "xlsx"}


@dataclass
class Listing:
    format: str
    files: list[File]
    partition_columns: list[Column]
    table_columns: list[Column] | None = None  # where a table's log, not its files, has the schema
    notes: list[str] = field(default_factory=list)


def format_by_name(path: str) -> str | None:
    stem, suffix = posixpath.splitext(path.lower().rstrip("/"))
    suffix = posixpath.splitext(stem)[1] if suffix in COMPRESSIONS else suffix
    return next((name for name, suffixes in _FORMATS.items() if suffix in suffixes), None)


def list_paths(paths: Sequence[str], options: Options, time_zone: str) -> Listing:
    found = roots(paths)
    places = {
        info.path if info.type == FileType.Directory else posixpath.dirname(info.path): (fs, info) for fs, info in found
    }
    for filesystem, info in places.values():
        folder, marker = table_around(filesystem, info) or ("", "")
        if marker == "_delta_log" and folder == info.path and len(found) == 1:
            return Listing("delta", *live_files(paths[0], filesystem, folder))
        if marker == "_delta_log":
            raise SparksplitError(
                f"{info.path} is part of the Delta table {folder}, whose files include deleted rows. "
                "Give that one folder alone, and choose rows with --where (where=)."
            )
        if marker:
            raise NeedsSpark(f"its {marker} folder says which files are live", TABLE_MARKERS[marker])
    if options.input_format == "delta":
        raise SparksplitError(f"{paths[0]} is not a Delta table: it has no _delta_log folder.")

    files = [file for filesystem, info in found for file in files_under(filesystem, info) if file.size]
    if len(found) > 1 and any("=" in folder for file in files for folder in file.folders):
        raise NeedsSpark("several of its folders are partitioned", options.input_format or _format(files))
    files, partition_columns, passed_over = partitioned(files, time_zone)
    hint = (
        f" Files in other folders, such as {passed_over[0].path}, need a path or a glob of their own."
        if passed_over
        else ""
    )
    if not files:
        raise SparksplitError(f"{', '.join(paths)} has no rows: there is no file with data in it.{hint}")
    notes = [f"{len(passed_over):,} files were not read, as Spark would not read them.{hint}"] if passed_over else []
    return Listing(options.input_format or _format(files), files, partition_columns, notes=notes)


def _format(files: Sequence[File]) -> str:
    examples = {format_by_name(file.path): file for file in files}
    named = Counter(filter(None, (format_by_name(file.path) for file in files)))
    if len(named) > 1:
        (usual, _), (other, _) = named.most_common(2)
        raise SparksplitError(
            f"{examples[other].path} lies among {usual} files. Choose the files with a glob, such as folder/*.{usual}, "
            f"or read them all alike with {flag('input_format', usual)}."
        )
    if named:
        return next(iter(named))
    with files[0].filesystem.open_input_file(files[0].path) as stream:
        start = stream.read(4)
    return next((name for magic, name in _MAGIC.items() if start.startswith(magic)), "csv")


def listed_source(listing: Listing, options: Options, time_zone: str, mapper: Mapper) -> Source:
    if listing.format in ("orc", "json"):
        raise NeedsSpark(f"it is {listing.format.upper()}", listing.format)
    files, keys = listing.files, listing.partition_columns
    if options.where and keys:
        from sparksplit.sources.sql import condition_of  # sqlglot is slow to import

        files = condition_of(options.where, keys, time_zone, lenient=True).surviving(files, keys)
        if not files:
            raise SparksplitError(f"There are no rows where {options.where}: no partition meets that condition.")
    if listing.format in ("parquet", "delta"):
        source = parquet_source(files, keys, mapper)
    else:
        source = text_source(Worksheet if listing.format == "xlsx" else DelimitedFile, files, keys, options, mapper)
    if listing.table_columns:
        source = replace(
            source, columns=listing.table_columns, description=f"a Delta table's live rows ({source.description})"
        )
    source.notes += [(None, note) for note in listing.notes]
    return source
