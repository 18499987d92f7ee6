"""pandas DataFrames and Arrow tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.model.columns import Column, leaf_columns, named_apart
from sparksplit.sources.source import Source

_PART_ROWS = 2**19


@dataclass(frozen=True)
class MemoryPart:
    table: pa.Table

    @property
    def size(self) -> int:
        return self.table.num_rows

    def batches(self, columns: Sequence[Column], rows: int) -> Iterator[pa.RecordBatch]:
        chosen = pa.table({column.name: leaf_array(self.table, column.path) for column in columns})
        yield from chosen.to_batches(rows)


def leaf_array(data: pa.Table | pa.RecordBatch, path: Sequence[str]) -> pa.Array | pa.ChunkedArray:
    array = data.column(path[0])
    for name in path[1:]:
        array = pc.struct_field(array, [array.type.get_field_index(name)])
    return array


def arrow_source(table: pa.Table, description: str = "an Arrow table") -> Source:
    parts = [MemoryPart(table.slice(start, _PART_ROWS)) for start in range(0, table.num_rows, _PART_ROWS)]
    return Source(named_apart(leaf_columns(table.schema)), parts, description)


def pandas_source(frame: pd.DataFrame) -> Source:
    arrays, notes = [], []
    for name, series in frame.items():
        try:
            arrays.append(pa.array(_plain(series), from_pandas=True))
        except (pa.ArrowException, TypeError, OverflowError):
            arrays.append(pa.array(series.astype(str).to_numpy(object), pa.string(), mask=series.isna().to_numpy()))
            notes.append((str(name), f"Column {name!r} mixes types that Arrow cannot hold, so it was read as text."))
    source = arrow_source(pa.table(arrays, names=[str(name) for name in frame.columns]), "a pandas DataFrame")
    source.notes.extend(notes)
    return source


def _plain(series: pd.Series) -> pd.Series:
    """pandas' own value types, as `pd.cut` and `to_period` make them, become ones that Arrow knows."""
    if isinstance(series.dtype, pd.CategoricalDtype) and isinstance(series.cat.categories, pd.IntervalIndex):
        return series.cat.rename_categories(str)
    if isinstance(series.dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    return series.dt.start_time if isinstance(series.dtype, pd.PeriodDtype) else series
