"""Results in one fixed schema, at a path or in a catalog table. Writing a run date replaces that date's rows alone."""

from __future__ import annotations

import csv
import io
import os
import posixpath
import re
import uuid
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileType

from sparksplit.errors import RunFailure, SparksplitError
from sparksplit.reports.spreadsheets import csv_cells, rows_text
from sparksplit.schema.sql import quoted
from sparksplit.sources.files import children, is_hidden
from sparksplit.sources.locations import Location, check_outlives_driver, locate, locate_output
from sparksplit.sources.paths import format_by_name
from sparksplit.sources.spark.failures import explained_failures
from sparksplit.sources.spark.sessions import setting
from sparksplit.statistics.metrics import RANKING_COLUMNS
from sparksplit.storage.locks import locked
from sparksplit.storage.records import Record, arrow_schema, data_frame_of, spark_types
from sparksplit.storage.writer import not_ours, read_file, replace_file

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

DRIFT_MEASURES = [
    *("psi_p_value", "jensen_shannon", "kolmogorov_smirnov", "missing_share", "missing_change", "rate_change"),
    *("score_change", "rank_change", "drifted"),
]
_ADDED = [*DRIFT_MEASURES, "drift_description", "failed_checks"]
# The run date comes last because Spark puts a table's partition column there.
COLUMNS = [
    *("window_start", "window_end", "label", "segment", "rows"),
    *RANKING_COLUMNS,
    *("psi", "drift", "options", "version"),
    *_ADDED,
    "run_date",
]
_FIRST_COLUMNS = [name for name in COLUMNS if name not in _ADDED]  # results that have just these gain the others


def _check_label(place: object, found: set[str | None], label: str | None) -> None:
    if others := {one for one in found if one and label and one.casefold() != label.casefold()}:
        raise not_ours(place, f"results for another label ({min(others)!r})")


@dataclass(frozen=True)
class FolderOutput:
    """A Parquet file per run date."""

    location: Location

    def check(self, label: str | None) -> None:
        if self.location.filesystem.get_file_info(self.location.path).type == FileType.File:
            raise not_ours(self.location, "a file, where a folder of results is needed")
        names = sorted(info.base_name for info in children(self.location) if not is_hidden(info.base_name))
        for name in names:
            if not re.fullmatch(r"ranking-\d{4}-\d\d-\d\d\.parquet", name):
                raise not_ours(self.location, f"something other than sparksplit's results ({name})")
        if names:
            self._read(self.location / names[-1], label)

    def _read(self, file: Location, label: str | None) -> pa.Table | None:
        if (content := read_file(file)) is None:
            return None
        try:
            table = pq.ParquetFile(pa.BufferReader(content)).read()
            labels = set(table["label"].to_pylist()) if table.column_names in (COLUMNS, _FIRST_COLUMNS) else None
        except (pa.ArrowException, OSError, UnicodeError):
            raise SparksplitError(f"{file} is damaged. Delete it, and run its date again.") from None
        if labels is None:
            raise not_ours(file, "something other than sparksplit's results")
        _check_label(file, labels, label)
        return table

    def write(self, records: list[Record], run_date: date) -> None:
        file, label = self.location / f"ranking-{run_date}.parquet", records[0]["label"]
        with locked(self.location):
            self.check(label)
            self._read(file, label)
            self._add_columns(label)
            _write_parquet(file, records)

    def _add_columns(self, label: str | None) -> None:
        """Readers take a folder's columns from one file, so all must agree. The first is done last, as the sign."""
        names = sorted(info.base_name for info in children(self.location) if not is_hidden(info.base_name))
        if names and (first := self._read(self.location / names[0], label)) and first.column_names != COLUMNS:
            for name in reversed(names):
                if table := self._read(self.location / name, label):
                    _write_parquet(self.location / name, table.to_pylist())


def _write_parquet(file: Location, records: list[Record]) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(records, arrow_schema(COLUMNS)), sink)
    replace_file(file, sink.getvalue().to_pybytes())


@dataclass(frozen=True)
class CsvOutput:
    """One file for all run dates."""

    location: Location

    def _rows(self, label: str | None) -> list[list[str]]:
        headers = {rows_text([names]).encode(): names for names in (COLUMNS, _FIRST_COLUMNS)}
        if not (start := read_file(self.location, max(map(len, headers)))):
            return []
        if (header := next((one for one in headers if start.startswith(one)), None)) is None:
            raise not_ours(self.location, "something other than sparksplit's results")
        try:
            text = (read_file(self.location) or b"")[len(header) :].decode()
            lines = (line for line in csv.reader(io.StringIO(text), strict=True) if line)
            records = [dict(zip(headers[header], line, strict=True)) for line in lines]
            rows = [[one.get(name, "") for name in COLUMNS] for one in records if date.fromisoformat(one["run_date"])]
        except (ValueError, csv.Error):
            raise SparksplitError(
                f"{self.location} is damaged, and was left as it is. Mend it, or move it away."
            ) from None
        labels: set[str | None] = {row[COLUMNS.index("label")] for row in rows}
        _check_label(self.location, labels, csv_cells({"label": label}, ["label"])[0])
        return rows

    def check(self, label: str | None) -> None:
        self._rows(label)

    def write(self, records: list[Record], run_date: date) -> None:
        path = os.path.realpath(self.location.path) if self.location.is_local else self.location.path
        with locked(self.location.at(posixpath.dirname(path))):
            rows = [row for row in self._rows(records[0]["label"]) if row[-1] != str(run_date)]
            rows = sorted(rows + [csv_cells(one, COLUMNS) for one in records], key=lambda row: str(row[-1]))
            replace_file(self.location, rows_text([COLUMNS, *rows]).encode())


@dataclass(frozen=True)
class TableOutput:
    """A catalog table partitioned by run date, in the catalog's default format."""

    spark: SparkSession
    name: str

    def check(self, label: str | None) -> None:
        with explained_failures():
            if self.spark.catalog.tableExists(self._quoted):
                self._check_rows(self.spark.table(self._quoted), f"The table {self.name}", label)
            elif folder := self._forgotten_folder():
                rows = self.spark.read.parquet(folder, mergeSchema=True)
                self._check_rows(rows, folder, label)
                self.spark.catalog.createTable(self._quoted, folder, "parquet", mergeSchema="true")
                self.spark.catalog.recoverPartitions(self._quoted)

    @staticmethod
    def _check_rows(rows: DataFrame, place: str, label: str | None) -> None:
        if set(rows.dtypes) not in (set(spark_types(COLUMNS)), set(spark_types(_FIRST_COLUMNS))):
            raise not_ours(place, "something other than sparksplit's results")
        _check_label(place, {row.label for row in rows.select("label").distinct().collect()}, label)

    def _forgotten_folder(self) -> str | None:
        """Spark's stock catalog lives in memory, so each run finds the table's files and not the table."""
        if setting(self.spark, "spark.sql.catalogImplementation") != "in-memory":
            return None
        *namespace, table = self._parts
        database = self.spark.catalog.getDatabase(quoted(namespace or [self.spark.catalog.currentDatabase()]))
        if not database.locationUri or database.catalog != "spark_catalog":
            return None
        folder = f"{database.locationUri}/{table.lower()}"
        check_outlives_driver(folder.removeprefix("file:"), self.spark)
        return folder if any(not is_hidden(info.base_name) for info in children(locate(folder, self.spark))) else None

    def write(self, records: list[Record], run_date: date) -> None:
        with explained_failures():
            rows = data_frame_of(self.spark, records, COLUMNS).coalesce(1)
            if self.spark.catalog.tableExists(self._quoted):
                if _ADDED[0] not in self.spark.table(self._quoted).columns:
                    added = ", ".join(f"`{name}` {kind}" for name, kind in spark_types(_ADDED))
                    self.spark.sql(f"ALTER TABLE {self._quoted} ADD COLUMNS ({added})")
                self._replace_partition(rows, run_date)
            else:
                rows.write.partitionBy("run_date").saveAsTable(self._quoted)
            # Spark's file formats stage all writes to a table in one folder, which the first to finish clears.
            if self.spark.table(self._quoted).where(f"run_date = '{run_date}'").count() != len(records):
                raise RunFailure(f"Another run wrote to the table {self.name} meanwhile. Run {run_date} again.")

    def _replace_partition(self, rows: DataFrame, run_date: date) -> None:
        view = f"sparksplit_{uuid.uuid4().hex}"
        rows.select(*self.spark.table(self._quoted).columns).drop("run_date").createTempView(view)
        try:
            # A named partition is replaced alone whatever the session's overwrite mode.
            self.spark.sql(
                f"INSERT OVERWRITE TABLE {self._quoted} PARTITION (run_date = '{run_date}') SELECT * FROM {view}"
            )
        finally:
            self.spark.catalog.dropTempView(view)

    @property
    def _parts(self) -> list[str]:
        return [in_quotes or plain for in_quotes, plain in re.findall(r"`([^`]+)`|([^.`]+)", self.name)]

    @property
    def _quoted(self) -> str:
        return quoted(self._parts)


Output = FolderOutput | CsvOutput | TableOutput


def path_output(location: str, session: SparkSession | None) -> FolderOutput | CsvOutput:
    name = location.partition("?")[0].lower()
    if name.endswith(".csv"):
        return CsvOutput(locate_output(location, session))
    if format_by_name(name) not in (None, "parquet") or name.endswith((".html", ".htm")):
        raise SparksplitError(
            "output is a folder, for Parquet, or a .csv file. For JSON use --format json; for HTML, --report."
        )
    return FolderOutput(locate_output(location, session))
