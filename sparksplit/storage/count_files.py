"""Count tables as one Parquet file, and back. docs/store.md describes the format."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.types as types

from sparksplit.counting.histograms import Histogram, NumericHistogram, Totals, histogram_from_arrow
from sparksplit.counting.request import Group, Key, Segment
from sparksplit.counting.tables import CountTables
from sparksplit.errors import SparksplitError
from sparksplit.schema.arrays import array_of
from sparksplit.schema.cells import ROWS
from sparksplit.schema.columns import Column
from sparksplit.schema.values import Json, from_plain, python_values, to_plain
from sparksplit.statistics.classes.target import ClassTarget
from sparksplit.statistics.means.target import MeanTarget
from sparksplit.version import __version__

FORMAT = 3
_HEADER, _CHECKSUM = b"sparksplit", b"sparksplit.crc32"
_KEYS = ["group", "feature", "shift"]
_FORMS = {"int": pa.int64(), "float": pa.float64(), "text": pa.string()}
_LISTS = {
    **{f"{end}_{form}": kind for form, kind in _FORMS.items() for end in ("low", "high")},
    "rows": pa.int64(),
    "weights": pa.float64(),
}
_TEXT_AS_JSON = (pa.int64(), pa.bool_(), pa.duration("us"))  # categories whose plain form is not text already


def file_content(tables: CountTables) -> bytes:
    header, table = json.dumps(_header(tables)).encode(), _encoded(tables)
    table = table.replace_schema_metadata({_HEADER: header, _CHECKSUM: _checksum(header, table)})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="snappy", use_dictionary=False, write_statistics=False)
    return sink.getvalue().to_pybytes()


def verified(content: pa.Buffer, name: str) -> tuple[Json, pa.Table]:
    """A file's header and rows. A damaged one raises whatever its reading meets."""
    parquet = pq.ParquetFile(pa.BufferReader(content))
    properties, header = parquet.metadata.metadata, header_of(parquet.metadata, name)
    table = parquet.read(use_threads=False).combine_chunks()
    if _checksum(properties[_HEADER], table) != properties[_CHECKSUM]:
        raise ValueError("its checksum does not match")
    return header, table


def header_of(footer: pq.FileMetaData, name: str) -> Json:
    header = json.loads(footer.metadata[_HEADER])
    if header["format"] > FORMAT:
        raise SparksplitError(
            f"{name} has format {header['format']}, from sparksplit {header['version']}; this version reads "
            f"formats up to {FORMAT}. Upgrade sparksplit."
        )
    return header


def is_other_parquet(content: bytes | None) -> bool:
    """A damaged file is not: it may be replaced, since counting again is its cure."""
    try:
        return bool(content) and _HEADER not in (pq.read_metadata(pa.BufferReader(content)).metadata or {})
    except (OSError, pa.ArrowException):
        return False


def _checksum(header: bytes, table: pa.Table) -> bytes:
    """CRC-32 of the header and of every value."""
    crc = zlib.crc32(header + json.dumps(table.select(_KEYS).to_pydict()).encode())
    for name in _LISTS:
        lists = table[name].combine_chunks()
        values = lists.flatten()
        content = "\0".join(values.to_pylist()).encode() if types.is_string(values.type) else values.to_numpy()
        crc = zlib.crc32(content, zlib.crc32(lists.value_lengths().to_numpy(), crc))
    return str(crc).encode()


def _form(column: Column) -> str:
    if not column.ordered or types.is_decimal(column.type):
        return "text"
    return "float" if types.is_floating(column.type) else "int"


def _list_names(column: Column) -> dict[str, str]:
    """Where each of `Histogram.to_arrow`'s arrays is kept."""
    form = _form(column)
    return {"low": f"low_{form}", "high": f"high_{form}"} if column.ordered else {"value": "low_text"}


# Writing.


def _header(tables: CountTables) -> Json:
    groups = [
        {
            "segment": [to_plain(group.segment.value)] if group.segment else [],
            **totals.statistic.to_plain(totals.cells),
            "part": group.part,
            "unlabelled": totals.unlabelled,
        }
        for group, totals in tables.totals.items()
    ]
    return {
        "format": FORMAT,
        "version": __version__,
        **{role: column and column.to_plain() for role, column in tables.role_columns.items()},
        "statistic": "moments" if isinstance(tables.target, MeanTarget) else "classes",
        "columns": [column.to_plain() for column in tables.columns],
        "groups": groups,
        "left_out": sorted(tables.left_out),
        "time_zone": tables.time_zone,
        "has_ended": tables.has_ended,
    }


def _encoded(tables: CountTables) -> pa.Table:
    """A row per histogram."""
    columns = {column.name: column for column in tables.columns}
    group_numbers = {group: number for number, group in enumerate(tables.totals)}
    rows = [
        _lists_of(histogram.under(tables.totals[key.group].statistic), columns[key.feature])
        for key, histogram in tables.histograms.items()
    ]
    shifts = [one.shift if isinstance(one, NumericHistogram) else 0 for one in tables.histograms.values()]
    return pa.table(
        {
            "group": pa.array([group_numbers[key.group] for key in tables.histograms], pa.int32()),
            "feature": pa.array([key.feature for key in tables.histograms], pa.string()),
            "shift": pa.array(shifts, pa.int32()),
            **{name: _list_array([row.get(name) for row in rows], kind) for name, kind in _LISTS.items()},
        }
    )


def _lists_of(histogram: Histogram, column: Column) -> dict[str, pa.Array]:
    cells = np.concatenate([histogram.cells, histogram.missing[..., None]], -1)
    lists = {"rows": pa.array(cells[ROWS].ravel().astype(np.int64)), "weights": pa.array(cells[1:].ravel())}
    names = _list_names(column)
    return lists | {names[part]: _in_form(values, _form(column)) for part, values in histogram.to_arrow(column).items()}


def _in_form(values: pa.Array, form: str) -> pa.Array:
    if form != "text":
        return (values.view(pa.int32()) if types.is_date(values.type) else values).cast(_FORMS[form])
    if values.type == pa.string():
        return values
    plains = map(to_plain, python_values(values))
    return pa.array([plain if isinstance(plain, str) else json.dumps(plain) for plain in plains], pa.string())


def _list_array(lists: Sequence[pa.Array | None], kind: pa.DataType) -> pa.Array:
    empty = pa.array([], kind)
    arrays = [empty, *(empty if values is None else values for values in lists)]
    return pa.ListArray.from_arrays(np.cumsum([len(array) for array in arrays]), pa.concat_arrays(arrays))


# Reading.


def decoded(header: Json, table: pa.Table | None, is_wanted: Callable[[str], bool]) -> CountTables:
    label, weight, frequency, segment = (
        header[role] and Column.from_plain(header[role]) for role in ("label", "weight", "frequency", "by")
    )
    target = (MeanTarget if header.get("statistic") == "moments" else ClassTarget)(label, weight, frequency)
    columns = {plain["name"]: Column.from_plain(plain) for plain in header["columns"] if is_wanted(plain["name"])}
    totals = {}
    for plain in header["groups"]:
        value = Segment(from_plain(plain["segment"][0], segment.type)) if plain["segment"] else None
        group = Group(segment=value, part=plain.get("part", "labelled"))
        statistic = (target if group.part == "labelled" else target.without_label).statistic_from_plain(plain)
        totals[group] = Totals(statistic, np.array(plain["totals"]), plain["unlabelled"])

    groups, histograms = list(totals), {}
    for place, row in enumerate(table.select(_KEYS).to_pylist() if table else ()):
        if table and (column := columns.get(row["feature"])):
            lists = {name: table[name][place].values for name in ("rows", "weights", *_list_names(column).values())}
            group = groups[row["group"]]
            histograms[Key(group, column.name)] = _histogram(lists, column, totals[group], row["shift"])
    return CountTables(
        target=target,
        segment=segment,
        columns=tuple(columns.values()),
        totals=totals,
        histograms=histograms,
        left_out=frozenset(header.get("left_out", ())),
        time_zone=header.get("time_zone"),
        has_ended=header.get("has_ended", True),
    )


def _histogram(lists: Mapping[str, pa.Array], column: Column, totals: Totals, shift: int) -> Histogram:
    layers, strata = totals.statistic.shape
    cells = np.append(lists["rows"].to_numpy(), lists["weights"].to_numpy()).reshape(layers, strata, -1)
    arrays = {part: _from_form(lists[name], column) for part, name in _list_names(column).items()}
    return histogram_from_arrow(totals.statistic, cells[..., :-1], cells[..., -1], arrays, shift)


def _from_form(values: pa.Array, column: Column) -> pa.Array:
    """Ints and floats have the keys of the column's own type, so they stay as they are."""
    if _form(column) != "text" or column.type in (pa.string(), pa.null()):
        return values
    plains = [json.loads(text) for text in values.to_pylist()] if column.type in _TEXT_AS_JSON else values.to_pylist()
    return array_of([from_plain(plain, column.type) for plain in plains], column.type)
