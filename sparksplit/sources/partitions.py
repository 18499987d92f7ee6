"""Columns that live in folder names such as `day=2027-01-02`, typed as Spark types them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.model.arrays import NUMBER_PATTERN
from sparksplit.model.columns import INSTANT, Column
from sparksplit.model.errors import SparksplitError
from sparksplit.model.values import python_values
from sparksplit.sources.files import File
from sparksplit.sources.source import NeedsSpark

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TYPES = (
    (r"[+-]?\d+", pa.int64()),
    (NUMBER_PATTERN, pa.float64()),
    (r"\d{4}-\d\d-\d\d", pa.date32()),
    (r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d)?)?", pa.timestamp("us")),
)


def partitioned(files: Sequence[File], time_zone: str) -> tuple[list[File], list[Column], list[File]]:
    """The files that Spark would read, with their partition values; those columns; and the files it passes over."""
    keyed = [file for file in files if any("=" in folder for folder in file.folders)]
    if not keyed:
        return [file for file in files if not file.folders], [], [file for file in files if file.folders]
    pairs = [[folder.partition("=") for folder in file.folders if "=" in folder] for file in keyed]
    names = [unquote(name) for name, _, _ in pairs[0]]
    for file, own in zip(keyed, pairs, strict=True):
        if [unquote(name).lower() for name, _, _ in own] != [name.lower() for name in names] or (
            len(own) != len(file.folders)
        ):
            raise SparksplitError(
                f"{file.path} does not lie in partition folders of the form {'/'.join(f'{n}=...' for n in names)} "
                "directly below the path. Give the folder of one table."
            )
    arrays = [_typed([own[place][2] for own in pairs], time_zone) for place in range(len(names))]
    rows = zip(*map(python_values, arrays), strict=True)
    return (
        [replace(file, partition=dict(zip(names, row, strict=True))) for file, row in zip(keyed, rows, strict=True)],
        [Column(name, (name,), array.type) for name, array in zip(names, arrays, strict=True)],
        [file for file in files if not any("=" in folder for folder in file.folders)],
    )


def _typed(folder_values: list[str], time_zone: str) -> pa.Array:
    values = [None if value == _NULL else unquote(value) for value in folder_values]
    if not (distinct := set(filter(None, values))):
        return pa.nulls(len(values))
    for pattern, arrow_type in _TYPES:
        if all(re.fullmatch(pattern, value) for value in distinct):
            if arrow_type == pa.float64() and any(re.fullmatch(r"[+-]?\d{10,}|.*[eE].*", value) for value in distinct):
                raise NeedsSpark("its partition values are numbers whose type varies between Spark versions")
            try:
                array = pa.array([value and value.removeprefix("+") for value in values], pa.string()).cast(arrow_type)
            except pa.ArrowInvalid:
                continue
            return as_instants(array, time_zone) if pa.types.is_timestamp(arrow_type) else array
    return pa.array(values, pa.string())


def as_instants(clock_times: pa.Array, time_zone: str) -> pa.Array:
    return pc.assume_timezone(clock_times, time_zone, ambiguous="earliest", nonexistent="latest").cast(INSTANT)


def constant_array(file: File, column: Column, rows: int) -> pa.Array:
    """A column that the file's data lacks: its partition value, or nulls."""
    value = file.partition.get(column.name)
    return pa.nulls(rows, column.stored) if value is None else pa.repeat(pa.scalar(value, column.stored), rows)


def with_partition_columns(columns: Sequence[Column], partition_columns: Sequence[Column]) -> list[Column]:
    """A folder's value wins over a column of the same name inside the files."""
    waiting = {column.name.lower(): column for column in partition_columns}
    return [waiting.pop(column.name.lower(), column) for column in columns] + list(waiting.values())
