"""Fitted bins applied to rows: each feature's value becomes that of its bin, or is counted in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from sparksplit.algorithms.applying import Applier
from sparksplit.algorithms.branches import count_branches
from sparksplit.algorithms.resolver import Resolver
from sparksplit.engines.opening import Data, open_data
from sparksplit.errors import raise_together
from sparksplit.options.table import Options
from sparksplit.schema.arrays import prepared
from sparksplit.schema.sql import identifier, literal
from sparksplit.sources.source import ArrowSource
from sparksplit.sources.spark.sessions import Spark
from sparksplit.splitting.rule import Rule
from sparksplit.statistics.classes.target import ClassTarget

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Encoder(Applier[str]):
    outcomes: Mapping[str, tuple[str, pa.Array]]  # each feature's new column: its value per bin, then for unseen ones
    subject = "The binning"

    @property
    def added_names(self) -> list[str]:
        return [name for name, _ in self.outcomes.values()]

    def sql(self, feature: str, rule: Rule) -> str:
        _, values = self.outcomes[feature]
        null = "CAST(NULL AS DOUBLE)"
        return rule.flat_case_sql([null if one is None else literal(one, values.type) for one in values.to_pylist()])

    def added_to_table(self, rows: pa.Table, rules: Mapping[str, Rule]) -> pa.Table:
        added = {}
        for feature, (name, values) in self.outcomes.items():
            rule = rules[feature]
            chunks = (values.take(rule.route(prepared(chunk, rule.column))) for chunk in rows[rule.column.name].chunks)
            added[name] = pa.chunked_array(chunks, values.type)
        return pa.table(added)

    def added_to_frame(self, data: DataFrame, rules: Mapping[str, Rule]) -> DataFrame:
        added = (f"{self.sql(one, rules[one])} AS {identifier([name])}" for one, (name, _) in self.outcomes.items())
        return data.selectExpr("*", *added)

    def counted(self, data: Data | None, options: Options, spark: Spark) -> dict[str, np.ndarray]:
        """Each feature's (layer, bin), with unseen values last. The options' weights count if the data has them."""
        dataset = open_data(data, options, spark, like=self.trained_columns())
        source = dataset.source
        in_memory = source if isinstance(source, ArrowSource) and source.on_driver else None
        rules = self.rules_on(source.columns, in_memory, dataset.zone)
        names = [column.name for column in source.columns]
        options = options.spelled_as(names)
        used = {rule.column.name for rule in rules.values()}
        problems = [error for name, error in source.deferred_errors.items() if name in used]
        resolver = Resolver(source.columns, options, problems)
        weight, frequency = (
            resolver.single(role, name if name in names else None)
            for role, name in (("weight", options.weight), ("frequency", options.frequency))
        )
        raise_together(problems)
        cells, _ = count_branches(dataset, ClassTarget(None, weight, frequency), rules, options)
        return {name: own[:, 0] for name, own in cells.items()}
