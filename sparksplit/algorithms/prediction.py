"""A tree applied to rows: each row's leaf, and what that leaf predicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sparksplit.algorithms.applying import Applier
from sparksplit.counting.groups import group_codes
from sparksplit.counting.request import ByNode
from sparksplit.schema.sql import literal
from sparksplit.schema.values import python_values
from sparksplit.splitting.rule import Rule
from sparksplit.splitting.tree import NodePath, nested_case_sql

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_LEAF = "sparksplit_leaf"


@dataclass(frozen=True)
class Predictor(Applier[NodePath]):
    leaves: Sequence[NodePath]
    outcomes: pa.Table  # the columns to add, with a row per leaf
    subject = "The tree"

    @property
    def added_names(self) -> list[str]:
        return self.outcomes.column_names

    def added_to_table(self, rows: pa.Table, rules: Mapping[NodePath, Rule]) -> pa.Table:
        number_of = {path: number for number, path in enumerate(self.leaves)}
        numbers = [np.zeros(0, np.intp)]
        for batch in rows.to_batches():
            codes, groups = group_codes(pa.Table.from_batches([batch]), ByNode(rules))
            numbers.append(np.array([number_of[group.node] for group in groups], np.intp)[codes])
        return self.outcomes.take(np.concatenate(numbers))

    def added_to_frame(self, data: DataFrame, rules: Mapping[NodePath, Rule]) -> DataFrame:
        from pyspark.sql.functions import expr

        number_of = {path: number for number, path in enumerate(self.leaves, 1)}
        data = data.withColumn(_LEAF, expr(nested_case_sql(rules, lambda path: str(number_of[path]))))
        added = {}
        for name, outcomes in zip(self.added_names, self.outcomes.columns, strict=True):
            values = ", ".join(literal(value, outcomes.type) for value in python_values(outcomes.combine_chunks()))
            added[name] = expr(f"element_at(array({values}), {_LEAF})")
        return data.withColumns(added).drop(_LEAF)
