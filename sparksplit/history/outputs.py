"""Results in one fixed schema, at a path or in a catalog table. Writing a run date replaces that date's rows alone."""

from __future__ import annotations

import csv
import io
import json
import re
import uuid
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileType

from sparksplit.engines.sessions import explained_failures
from sparksplit.history.atomic import replace_file
from sparksplit.history.drift import Comparison
from sparksplit.model.errors import SparksplitError
from sparksplit.model.rules import identifier
from sparksplit.model.values import value_text
from sparksplit.results import features
from sparksplit.results.rankings import Ranking
from sparksplit.results.records import arrow_schema, data_frame_of, spark_types
from sparksplit.sources.files import children, is_hidden, locate
from sparksplit.sources.paths import format_by_name
from sparksplit.version import __version__
from sparksplit.views.spreadsheets import csv_cells, rows_text

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# The run date comes last because Spark puts a table's partition column there.
COLUMNS = [
    "window_start",
    "window_end",
    "label",
    "segment",
    "rows",
    *features.COLUMNS,
    "psi",
    "drift",
    "options",
    "version",
    "run_date",
]
Records = list[dict[str, Any]]


def result_records(
    ranking: Ranking, run_date: date, window: tuple[date, date] | None = None, comparison: Comparison | None = None
) -> Records:
    options = ranking.options.changed(["columns", "target", "segments", "scoring", "reading"])
    shared = {
        "run_date": run_date,
        "window_start": window and window[0],
        "window_end": window and window[1],
        "label": ranking.label,
        "options": json.dumps(options, default=str, sort_keys=True),
        "version": __version__,
    }
    drift = {row["feature"]: row for row in comparison.records()} if comparison else {}
    records = []
    for segment, one in [(None, ranking), *((value_text(name), one) for name, one in ranking.segments.items())]:
        for record in one.records():
            changes = drift.get(record["feature"]) if segment is None else None
            changed = {"psi": changes and changes["psi"], "drift": changes and " ".join(changes["changes"])}
            records.append(shared | {"segment": segment, "rows": one.rows} | record | changed)
    return records


def _refusal(place: str, what: str) -> SparksplitError:
    return SparksplitError(f"{place} holds {what}, and will not be overwritten. Choose a new output location.")


def _check_label(place: str, found: set[str], label: str) -> None:
    if others := found - {label}:
        raise _refusal(place, f"results for another label ({min(others)!r})")


class FolderOutput:
    """A Parquet file per run date."""

    def __init__(self, location: str) -> None:
        self._filesystem, self._folder = locate(location)

    def check(self, label: str) -> None:
        if self._filesystem.get_file_info(self._folder).type == FileType.File:
            raise _refusal(self._folder, "a file, where a folder of results is needed")
        found = sorted(
            (info for info in children(self._filesystem, self._folder) if not is_hidden(info.base_name)),
            key=lambda info: info.path,
        )
        for info in found:
            if not re.fullmatch(r"ranking-\d{4}-\d\d-\d\d\.parquet", info.base_name):
                raise _refusal(self._folder, f"something other than sparksplit's results ({info.base_name})")
        for info in found[-1:]:
            try:
                with self._filesystem.open_input_file(info.path) as stream:
                    table = pq.ParquetFile(stream).read()
            except pa.ArrowException:
                raise _refusal(self._folder, f"a damaged file ({info.base_name})") from None
            if table.column_names != COLUMNS:
                raise _refusal(self._folder, f"something other than sparksplit's results ({info.base_name})")
            _check_label(self._folder, set(table["label"].to_pylist()), label)

    def write(self, records: Records, run_date: date) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(records, arrow_schema(COLUMNS)), sink)
        replace_file(self._filesystem, f"{self._folder}/ranking-{run_date}.parquet", sink.getvalue())


class CsvOutput:
    """One file for all run dates."""

    def __init__(self, location: str) -> None:
        self._filesystem, self._path = locate(location)

    def _rows(self) -> list[list[str]]:
        info = self._filesystem.get_file_info(self._path)
        if info.type == FileType.NotFound or info.size == 0:
            return []
        if info.type == FileType.File:
            with self._filesystem.open_input_stream(self._path) as stream:
                header = stream.read(len(expected := rows_text([COLUMNS]).encode()))
                if header == expected:
                    return [row for row in csv.reader(io.StringIO(stream.read().decode())) if row]
        raise _refusal(self._path, "something other than sparksplit's results")

    def check(self, label: str) -> None:
        labels = {row[COLUMNS.index("label")] for row in self._rows()}
        _check_label(self._path, labels, csv_cells({"label": label}, ["label"])[0])

    def write(self, records: Records, run_date: date) -> None:
        rows = [row for row in self._rows() if row[-1] != str(run_date)] + [csv_cells(one, COLUMNS) for one in records]
        replace_file(
            self._filesystem, self._path, rows_text([COLUMNS, *sorted(rows, key=lambda row: str(row[-1]))]).encode()
        )


@dataclass(frozen=True)
class TableOutput:
    """A catalog table partitioned by run date, in the catalog's default format."""

    spark: SparkSession
    name: str

    def check(self, label: str) -> None:
        with explained_failures():
            if self.spark.catalog.tableExists(self._quoted):
                table = self.spark.table(self._quoted)
                if table.dtypes != spark_types(COLUMNS):
                    raise _refusal(f"The table {self.name}", "something other than sparksplit's results")
                _check_label(
                    f"The table {self.name}", {row.label for row in table.select("label").distinct().collect()}, label
                )

    def write(self, records: Records, run_date: date) -> None:
        view = f"sparksplit_{uuid.uuid4().hex}"
        with explained_failures():
            rows = data_frame_of(self.spark, records, COLUMNS).coalesce(1)
            if not self.spark.catalog.tableExists(self._quoted):
                rows.write.partitionBy("run_date").saveAsTable(self._quoted)
                return
            rows.drop("run_date").createTempView(view)
            try:
                # A named partition is replaced alone whatever the session's overwrite mode.
                self.spark.sql(
                    f"INSERT OVERWRITE TABLE {self._quoted} PARTITION (run_date = '{run_date}') SELECT * FROM {view}"
                )
            finally:
                self.spark.catalog.dropTempView(view)

    @property
    def _quoted(self) -> str:
        return identifier([quoted or plain for quoted, plain in re.findall(r"`([^`]+)`|([^.`]+)", self.name)])


Output = FolderOutput | CsvOutput | TableOutput


def path_output(location: str) -> Output:
    name = location.partition("?")[0].lower()
    if name.endswith(".csv"):
        return CsvOutput(location)
    if format_by_name(name) not in (None, "parquet") or name.endswith((".html", ".htm")):
        raise SparksplitError(
            "output is a folder, for Parquet, or a .csv file. For JSON use --format json; for HTML, --report."
        )
    return FolderOutput(location)
