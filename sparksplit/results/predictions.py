"""A tree applied to rows: in native expressions on Spark, and with the counting code's own routing in-process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparksplit.counting.groups import group_codes
from sparksplit.engines.opening import open_data
from sparksplit.engines.sessions import is_data_frame
from sparksplit.model.arrays import as_stored, decoded
from sparksplit.model.columns import Column
from sparksplit.model.errors import SparksplitError, nearest, raise_together
from sparksplit.model.options import READING, read_options
from sparksplit.model.requests import ByNode, Group
from sparksplit.model.rules import Fork, literal
from sparksplit.model.values import python_values, value_text
from sparksplit.search.plans import typed_markers
from sparksplit.sources.frames import Frame
from sparksplit.sources.source import read_parts

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from sparksplit.results.trees import Tree


def predict(tree: Tree, data: Any, reading: Mapping[str, Any]) -> Any:
    options, problems = read_options(reading, READING)
    if options.where or options.table:
        problems.append("predict takes no where or table: filter or read the data first.")
    raise_together(problems)
    if is_data_frame(data):
        return _on_spark(tree, Frame.of(data, ""))
    source = open_data(data, options, spark=False).source
    if isinstance(source, Frame):
        return _on_spark(tree, source)
    raise_together([doubt for name, doubt in source.doubts.items() if name in tree.features])
    forks = _forks_on(tree, source.columns)
    in_memory = isinstance(data, pd.DataFrame | pa.Table)
    columns = list(dict.fromkeys(fork.column for fork in forks.values())) if in_memory else []
    columns = columns or [column for column in source.columns if not column.skipped]
    schema = pa.schema({column.name: column.stored for column in columns})
    batches = [
        pa.RecordBatch.from_arrays([decoded(as_stored(batch[c.name], c)) for c in columns], schema=schema)
        for batch in read_parts(source.parts, columns, None, 2**18)
    ]
    rows = pa.Table.from_batches(batches, schema)
    added = _outcomes(tree).take(_leaf_numbers(tree, batches, forks))
    if isinstance(data, pa.Table):
        return pa.table([*data.columns, *added.columns], names=[*data.column_names, *added.column_names])
    frame = data if in_memory else rows.to_pandas()
    return pd.concat([frame, added.to_pandas().set_index(frame.index)], axis=1)


def _added_names(tree: Tree) -> list[str]:
    return ["prediction", *(f"probability_{value_text(name)}" for name in tree.classes)]


def _forks_on(tree: Tree, columns: Sequence[Column]) -> dict[Group, Fork]:
    found = {column.name: column for column in columns}
    problems = [f"The tree needs a column {n!r}. {nearest(n, found)}" for n in tree.features if n not in found]
    problems += [f"The data already has a column {n!r}. Rename or drop it." for n in _added_names(tree) if n in found]
    raise_together(problems)

    def like(trained: Column) -> Column:
        column = found[trained.name]
        if column.skipped:
            raise SparksplitError(f"The tree needs {column.name!r}, but {column.skipped}.")
        return replace(
            column,
            categorical=trained.categorical,
            from_text=trained.from_text and column.stored == pa.string(),
            missing_values=typed_markers(trained.missing_values, column.stored),
        )

    return {place: fork.on(like(fork.column)) for place, fork in tree.forks.items()}


def _outcomes(tree: Tree) -> pa.Table:
    """A row per leaf."""
    leaves = tree.leaves
    shares = [[leaf.shares[name] for leaf in leaves] for name in tree.classes]
    predictions = pa.array([leaf.prediction for leaf in leaves], tree.label_column.type)
    return pa.table([predictions, *map(pa.array, shares)], names=_added_names(tree))


def _leaf_numbers(tree: Tree, batches: Sequence[pa.RecordBatch], forks: dict[Group, Fork]) -> np.ndarray:
    number_of = {place: number for number, place in enumerate(tree.leaf_places)}
    numbers = [np.zeros(0, np.intp)]
    for batch in batches:
        codes, places = group_codes(pa.Table.from_batches([batch]), ByNode(forks))
        numbers.append(np.array([number_of[place] for place in places], np.intp)[codes])
    return np.concatenate(numbers)


def _on_spark(tree: Tree, frame: Frame) -> DataFrame:
    from pyspark.sql.functions import expr

    forks = _forks_on(tree, frame.columns)
    slots = list(dict.fromkeys(fork.column for fork in forks.values() if fork.column.slot is not None))
    number_of = {place: number for number, place in enumerate(tree.leaf_places, 1)}
    leaf = "sparksplit_leaf"
    data = frame.with_slots(slots).withColumn(leaf, expr(tree.case(lambda place: str(number_of[place]), forks)))
    outcomes = _outcomes(tree)
    arrays = {
        name: ", ".join(literal(value, column.type) for value in python_values(column.combine_chunks()))
        for name, column in zip(outcomes.column_names, outcomes.columns, strict=True)
    }
    data = data.withColumns({name: expr(f"element_at(array({values}), {leaf})") for name, values in arrays.items()})
    return data.drop(leaf, *(column.name for column in slots))
