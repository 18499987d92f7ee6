"""Rules applied to new rows: in native expressions on Spark, and with the counting code's own routing in-process."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

import pandas as pd
import pyarrow as pa

from sparksplit.counting.counter import CHUNK_ROWS
from sparksplit.engines.opening import Data, open_data
from sparksplit.errors import nearest, raise_together
from sparksplit.options.table import READING, Given, Options, read_options
from sparksplit.schema.arrays import as_stored, decoded
from sparksplit.schema.columns import Column, TextReading
from sparksplit.sources.source import ArrowSource, Source, read_parts
from sparksplit.sources.spark.frames import Frame
from sparksplit.sources.spark.sessions import is_data_frame
from sparksplit.sources.spark.settings import Settings
from sparksplit.sources.text import MARKERS
from sparksplit.splitting.conversions import rule_on
from sparksplit.splitting.rule import Rule

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Place = TypeVar("Place")


@dataclass(frozen=True)
class Applier(ABC, Generic[Place]):
    """Adds columns that follow from some rules. Data in memory comes back as its own kind, and a path as pandas."""

    rules: Mapping[Place, Rule]
    subject: ClassVar[str]  # of its messages

    @property
    @abstractmethod
    def added_names(self) -> list[str]: ...

    @abstractmethod
    def added_to_table(self, rows: pa.Table, rules: Mapping[Place, Rule]) -> pa.Table:
        """The new columns alone."""

    @abstractmethod
    def added_to_frame(self, data: DataFrame, rules: Mapping[Place, Rule]) -> DataFrame: ...

    def apply(self, data: Data, given: Given) -> DataFrame | pd.DataFrame | pa.Table:
        options = _reading_options(data, given)
        if is_data_frame(data):
            return self._on_spark(Frame.of(data, ""))
        in_memory = isinstance(data, pd.DataFrame | pa.Table)
        source = self._opened(data, options, in_memory)
        if isinstance(source, Frame):
            return self._on_spark(source)
        assert isinstance(source, ArrowSource)

        rules = self.rules_on(source.columns, source if in_memory else None)
        columns = [column for column in source.columns if not column.skipped]
        if in_memory:  # which needs no copy of the columns that only ride along
            columns = list(dict.fromkeys(rule.column for rule in rules.values())) or columns
        rows = _whole_table(source, columns)
        added = self.added_to_table(rows, rules)
        if isinstance(data, pa.Table):
            return pa.table([*data.columns, *added.columns], names=[*data.column_names, *added.column_names])
        frame: pd.DataFrame = data if in_memory else _as_pandas(rows)
        return pd.concat([frame, added.to_pandas().set_index(frame.index)], axis=1) if added.num_columns else frame

    def _on_spark(self, frame: Frame) -> DataFrame:
        rules = self.rules_on(frame.columns, zone=Settings.zone_of(frame.data.sparkSession))
        slots = list(dict.fromkeys(rule.column for rule in rules.values() if rule.column.slot is not None))
        data = self.added_to_frame(frame.with_slots(slots), rules)
        return data.drop(*(column.name for column in slots)) if slots else data

    def _opened(self, data: Data, options: Options, in_memory: bool) -> Source:
        trained = self.trained_columns()
        source = open_data(data, options, False if in_memory else None, like=trained, in_process=True).source
        needed = {column.name.casefold() for column in trained}
        raise_together([error for name, error in source.deferred_errors.items() if name.casefold() in needed])
        if source.deferred_errors:  # columns that only ride along stay text, rather than be guessed at
            as_text = [Column(name, (name,), pa.string()) for name in source.deferred_errors]
            return open_data(data, options, None, like=[*trained, *as_text], in_process=True).source
        return source

    def trained_columns(self) -> list[Column]:
        """For text to be read like. No value that a rule knows, such as NA, may be taken for a marker."""
        markers: dict[Column, set[str]] = {}
        for rule in self.rules.values():
            unknown = markers.setdefault(rule.column, set(MARKERS))
            unknown.difference_update(() if rule.categories is None else rule.categories.to_pylist())
        return [
            replace(column, reading=TextReading(None, tuple(unknown)))
            if column.stored == pa.string() and not column.reading
            else column
            for column, unknown in markers.items()
        ]

    def rules_on(
        self, columns: Sequence[Column], in_memory: ArrowSource | None = None, zone: tzinfo | None = None
    ) -> dict[Place, Rule]:
        exact = {column.name: column for column in columns}
        in_any_case = {column.name.casefold(): column for column in columns}
        problems = [
            f"The data already has a column {name!r}. Rename or drop it." for name in self.added_names if name in exact
        ]
        found = {}
        for name in dict.fromkeys(rule.column.name for rule in self.rules.values()):
            column = exact.get(name) or in_any_case.get(name.casefold())
            if column is None:
                problems.append(f"{self.subject} needs a column {name!r}. {nearest(name, exact)}")
            elif column.skipped:
                problems.append(f"{self.subject} needs {name!r}, but {column.skipped}.")
            else:
                found[name] = _typeless_if_empty(column, in_memory) if in_memory else column
        raise_together(problems)
        return {path: rule_on(rule, found[rule.column.name], zone) for path, rule in self.rules.items()}


def _reading_options(data: Data, given: Given) -> Options:
    """`missing_values` are further markers, for the cells of a text file."""
    options, problems = read_options(
        {name: value for name, value in given.items() if name != "missing_values"}, READING
    )
    if "missing_values" in given:
        markers, _ = read_options({"missing_values": given["missing_values"]}, ["columns"])
        options = replace(options, missing_values=markers.missing_values)
        if not isinstance(data, str | os.PathLike | list):
            problems.append("missing_values is for text files only here. Make those cells null first.")
    if options.where or options.table:
        problems.append("This takes no where or table: filter or read the data first.")
    raise_together(problems)
    return options


def _whole_table(source: ArrowSource, columns: Sequence[Column]) -> pa.Table:
    schema = pa.schema({column.name: column.stored for column in columns})
    batches = [
        pa.RecordBatch.from_arrays(
            [decoded(as_stored(batch[column.name], column)) for column in columns], schema=schema
        )
        for batch in read_parts(source.parts, columns, None, CHUNK_ROWS)
    ]
    return pa.Table.from_batches(batches, schema)


def _as_pandas(rows: pa.Table) -> pd.DataFrame:
    """Whole numbers with a null among them would become floats, which round long IDs."""
    frame = rows.to_pandas()
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if column.type == pa.int64() and column.null_count:
            frame[name] = column.to_pandas(types_mapper=lambda _: pd.Int64Dtype())
    return frame


def _typeless_if_empty(column: Column, source: ArrowSource) -> Column:
    """pandas makes floats of a column with nothing in it."""
    if not pa.types.is_floating(column.stored):
        return column
    batches = read_parts(source.parts, [column], None, CHUNK_ROWS)
    return replace(column, stored=pa.null()) if all(b.column(0).null_count == b.num_rows for b in batches) else column
