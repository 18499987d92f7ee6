"""Feature selection as a stage of a Spark ML pipeline."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from pyspark.ml import Estimator, Model
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasLabelCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from sparksplit.api import rank, select
from sparksplit.errors import SparksplitError, nearest
from sparksplit.options.table import METHODS, Given
from sparksplit.schema.columns import Column, is_number
from sparksplit.schema.sql import identifier
from sparksplit.sources.spark.frames import Frame


def _param(name: str, doc: str, converter: Callable[[object], object]) -> Param:
    return Param(Params._dummy(), name, doc, converter)


class _SelectorParams(HasLabelCol, DefaultParamsReadable, DefaultParamsWritable):
    outputCol = _param("outputCol", "if set, a vector column of the kept features", TypeConverters.toString)

    def _set_given(self, **params: object) -> None:
        self._set(**{name: value for name, value in params.items() if value is not None})

    def _optional(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None


class SplitSelector(Estimator["SplitSelectorModel"], _SelectorParams):
    """Keeps the `k` best of `inputCols` (default: all but the label) and drops the others.

    `method` is "rank", or one of `select`'s, such as "joint", to pass over redundant features. `options` go to
    `rank` or `select`. With `outputCol`, the kept features, which must then be numbers, also form one vector.
    """

    k = _param("k", "how many features to keep", TypeConverters.toInt)
    method = _param("method", "rank, joint, jmi, mrmr or cmim", TypeConverters.toString)
    inputCols = _param("inputCols", "the candidates", TypeConverters.toListString)
    options = _param("options", "further options of rank or select, as JSON", TypeConverters.toString)

    def __init__(
        self,
        *,
        labelCol: str | None = None,
        k: int | None = None,
        method: str | None = None,
        inputCols: list[str] | None = None,
        outputCol: str | None = None,
        options: Given | None = None,
    ) -> None:
        super().__init__()
        self._setDefault(k=10, method="rank", options="{}")
        self._set_given(labelCol=labelCol, k=k, method=method, inputCols=inputCols, outputCol=outputCol)
        self._set_given(options=options and json.dumps(options))

    def _fit(self, dataset: DataFrame) -> SplitSelectorModel:
        k, method = self.getOrDefault(self.k), self.getOrDefault(self.method)
        if k < 1 or method not in ("rank", *METHODS):
            raise SparksplitError(f"k must be 1 or more and method rank or one of {METHODS}, not {k} and {method!r}.")
        given = {"features": self._optional("inputCols")} | json.loads(self.getOrDefault(self.options))
        if method == "rank":
            ranking = rank(dataset, self.getLabelCol(), **given)
            kept, candidates = ranking.top(k), [feature.name for feature in ranking]
        else:
            selection = select(dataset, self.getLabelCol(), k=k, method=method, **given)
            kept, candidates = selection.features, [*(one.name for one in selection.others), *selection.left_out]
        model = SplitSelectorModel()
        model._set_given(labelCol=self.getLabelCol(), outputCol=self._optional("outputCol"))
        model._set_given(keptCols=kept, droppedCols=[name for name in candidates if name not in kept])
        model.kept_columns(Frame.of(dataset, ""))
        return model


class SplitSelectorModel(Model, _SelectorParams):
    keptCols = _param("keptCols", "the features that were kept, best first", TypeConverters.toListString)
    droppedCols = _param("droppedCols", "the candidates that were not", TypeConverters.toListString)

    @property
    def selectedFeatures(self) -> list[str]:
        return self.getOrDefault(self.keptCols)

    def kept_columns(self, frame: Frame) -> list[Column]:
        found = {column.name: column for column in frame.columns}
        for name in self.selectedFeatures:
            if name not in found:
                raise SparksplitError(f"The selector needs a column {name!r}. {nearest(name, found)}")
            if self._optional("outputCol") and not is_number(found[name].type):
                raise SparksplitError(
                    f"outputCol takes numbers, and {name!r} is not one. Index it first, with StringIndexer."
                )
        return [found[name] for name in self.selectedFeatures]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        frame = Frame.of(dataset, "")
        kept, dropped = self.kept_columns(frame), set(self.getOrDefault(self.droppedCols))
        slots = [column for column in kept if column.slot is not None]
        # A struct stays while any of its fields does; a vector gives way to its kept slots.
        staying = {c.path[0] for c in frame.columns if c.name not in dropped and c not in slots}
        names = [name for name in dataset.columns if name in staying] + [column.name for column in slots]
        data = frame.with_slots(slots).selectExpr(*(identifier([name]) for name in names))
        if not (output := self._optional("outputCol")):
            return data
        inputs = {f"sparksplit_{at}": identifier(c.path if c.slot is None else [c.name]) for at, c in enumerate(kept)}
        data = data.selectExpr("*", *(f"CAST({value} AS DOUBLE) AS {name}" for name, value in inputs.items()))
        return (
            VectorAssembler(inputCols=list(inputs), outputCol=output, handleInvalid="keep")
            .transform(data)
            .drop(*inputs)
        )
