"""What every reader hands to an engine."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import pyarrow as pa

from sparksplit.schema.columns import Column, Note
from sparksplit.sources.where.conditions import Condition

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Mapper(Protocol):
    def __call__(self, function: Callable[[Sequence[Item]], list[Outcome]], items: Sequence[Item]) -> list[Outcome]:
        """Apply the function to slices of the list, wherever the engine works, and join the resulting lists."""


@dataclass(frozen=True)
class BySpark:
    """The verdict that only Spark can read this as Spark would."""

    reason: str  # reads on from "because"
    spark_format: str = "parquet"


class SourcePart(Protocol):
    @property
    def size(self) -> int:
        """About how many rows, to share work evenly."""

    def batches(self, columns: Sequence[Column], rows: int) -> Iterator[pa.RecordBatch]:
        """These columns under their names, about `rows` at a time."""


@dataclass(kw_only=True)
class Source:
    """Rows with known columns: an `ArrowSource`, or a Spark DataFrame as a `Frame`."""

    columns: list[Column]
    description: str
    text_format: str | None = None  # "csv" or "xlsx", whose cells are text until they are typed
    notes: list[Note] = field(default_factory=list)
    deferred_errors: dict[str, str] = field(default_factory=dict)  # errors to raise if the column is used


@dataclass(kw_only=True)
class ArrowSource(Source):
    """In parts that Arrow can read anywhere."""

    parts: Sequence[SourcePart]
    condition: Condition | None = None
    on_driver: bool = False  # its parts are in this process, or within its reach alone
    cell_bytes: float = math.inf  # on average, where that is known: long text makes it large

    def on_executors(self, columns: Sequence[Column]) -> Sequence[SourcePart]:
        """Parts with these columns that an executor can read."""
        if self.on_driver:
            return [ReadPart(batch) for batch in read_parts(self.parts, columns, None, 2**19)]
        return self.parts

    @property
    def columnar(self) -> bool:
        """Reading some columns costs less than reading all."""
        return self.text_format is None


@dataclass(frozen=True)
class ReadPart:
    """A part's rows, read already, to be sent where the part itself cannot go."""

    batch: pa.RecordBatch

    @property
    def size(self) -> int:
        return self.batch.num_rows

    def batches(self, columns: Sequence[Column], rows: int) -> Iterator[pa.RecordBatch]:
        yield self.batch


def read_parts(
    parts: Iterable[SourcePart], columns: Sequence[Column], condition: Condition | None, rows: int
) -> Iterator[pa.RecordBatch]:
    needed = {column.name: column for column in [*columns, *(condition.columns if condition else ())]}
    for part in parts:
        for batch in part.batches(list(needed.values()), rows):
            yield batch.filter(condition.mask(batch)) if condition else batch
