"""Feature selection and weight of evidence as stages of a Spark ML pipeline."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any, Self, cast

from pyspark.ml import Estimator, Model
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasLabelCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from sparksplit.api import fit_bins, rank, select
from sparksplit.errors import SparksplitError, nearest
from sparksplit.options.table import METHODS, Given, Options
from sparksplit.results.binnings import Binning
from sparksplit.schema.columns import Column, is_number
from sparksplit.schema.sql import identifier
from sparksplit.schema.values import Json
from sparksplit.sources.spark.frames import Frame


def _param(name: str, doc: str, converter: Callable[[object], object]) -> Param:
    return Param(Params._dummy(), name, doc, converter)


class _Stage(HasLabelCol, DefaultParamsReadable, DefaultParamsWritable):
    outputCol = _param("outputCol", "if set, a vector column of the features", TypeConverters.toString)

    def setLabelCol(self, value: str) -> Self:
        return self._set(labelCol=value)

    def setOutputCol(self, value: str) -> Self:
        return self._set(outputCol=value)

    def getOutputCol(self) -> str | None:
        return self._optional("outputCol")

    def _set_given(self, **params: object) -> Self:
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def _optional(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _assembled(self, data: DataFrame, values: Sequence[str]) -> DataFrame:
        """With these SQL expressions as the vector `outputCol`, if that is set."""
        if not (output := self.getOutputCol()):
            return data
        inputs = {f"sparksplit_{at}": value for at, value in enumerate(values)}
        data = data.selectExpr("*", *(f"CAST({value} AS DOUBLE) AS {name}" for name, value in inputs.items()))
        assembler = VectorAssembler(inputCols=list(inputs), outputCol=output, handleInvalid="keep")
        return assembler.transform(data).drop(*inputs)


class _FittingStage(_Stage):
    inputCols = _param("inputCols", "the features (default: all but the label)", TypeConverters.toListString)
    options = _param("options", "further options of the function that it calls, as JSON", TypeConverters.toString)

    def setInputCols(self, value: list[str]) -> Self:
        return self._set(inputCols=value)

    def getInputCols(self) -> list[str] | None:
        return self._optional("inputCols")

    def setOptions(self, value: Given) -> Self:
        return self._set(options=json.dumps(value, default=str))

    def getOptions(self) -> Json:
        return json.loads(self._optional("options") or "{}")

    def setParams(self, *, options: Given | None = None, **params: object) -> Self:
        return (self if options is None else self.setOptions(options))._set_given(**params)

    def _given(self) -> Json:
        return {"features": self.getInputCols()} | self.getOptions()


class SplitSelector(Estimator["SplitSelectorModel"], _FittingStage):
    """Keeps the `k` best of `inputCols` (default: all but the label) and drops the others.

    `method` is "rank", or one of `select`'s, such as "joint", to pass over redundant features. `options` go to
    `rank` or `select`. With `outputCol`, the kept features, which must then be numbers, also form one vector.
    """

    k = _param("k", "how many features to keep", TypeConverters.toInt)
    method = _param("method", "rank, joint, jmi, mrmr or cmim", TypeConverters.toString)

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
        self.setParams(labelCol=labelCol, k=k, method=method, inputCols=inputCols, outputCol=outputCol, options=options)

    def setK(self, value: int) -> Self:
        return self._set(k=value)

    def getK(self) -> int:
        return self.getOrDefault(self.k)

    def setMethod(self, value: str) -> Self:
        return self._set(method=value)

    def getMethod(self) -> str:
        return self.getOrDefault(self.method)

    def _fit(self, dataset: DataFrame) -> SplitSelectorModel:
        k, method, given = self.getK(), self.getMethod(), self._given()
        if k < 1 or method not in ("rank", *METHODS):
            raise SparksplitError(f"k must be 1 or more and method rank or one of {METHODS}, not {k} and {method!r}.")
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


class SplitSelectorModel(Model, _Stage):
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
        return self._assembled(data, [identifier(c.path if c.slot is None else [c.name]) for c in kept])


class WoeEncoder(Estimator["WoeEncoderModel"], _FittingStage):
    """Fits bins to `inputCols` (default: all but the label), and adds `<feature>_woe` for each.

    `options` go to `fit_bins`. With `outputCol`, the new columns also form one vector, in the order of `inputCols`
    and of the model's `binning.features`.
    """

    maxBins = _param("maxBins", "the most bins, beside special and missing values", TypeConverters.toInt)
    minBin = _param("minBin", "the smallest bin, as a share or in rows", TypeConverters.toFloat)
    monotonic = _param("monotonic", "auto, ascending, descending or none", TypeConverters.toString)

    def __init__(
        self,
        *,
        labelCol: str | None = None,
        inputCols: list[str] | None = None,
        outputCol: str | None = None,
        maxBins: int | None = None,
        minBin: float | None = None,
        monotonic: str | None = None,
        options: Given | None = None,
    ) -> None:
        super().__init__()
        self._setDefault(maxBins=Options.max_bins, minBin=Options.min_bin, monotonic=Options.monotonic)
        self.setParams(labelCol=labelCol, inputCols=inputCols, outputCol=outputCol, options=options)
        self.setParams(maxBins=maxBins, minBin=minBin, monotonic=monotonic)

    def setMaxBins(self, value: int) -> Self:
        return self._set(maxBins=value)

    def getMaxBins(self) -> int:
        return self.getOrDefault(self.maxBins)

    def setMinBin(self, value: float) -> Self:
        return self._set(minBin=value)

    def getMinBin(self) -> float:
        return self.getOrDefault(self.minBin)

    def setMonotonic(self, value: str | None) -> Self:
        return self._set(monotonic=value or "none")

    def getMonotonic(self) -> str:
        return self.getOrDefault(self.monotonic)

    def _fit(self, dataset: DataFrame) -> WoeEncoderModel:
        own: Json = {"max_bins": self.getMaxBins(), "min_bin": self.getMinBin(), "monotonic": self.getMonotonic()}
        binning = fit_bins(dataset, self.getLabelCol(), **own | self._given())
        in_order = self.getInputCols() or [column.name for column in Frame.of(dataset, "").columns]
        places = {name.casefold(): place for place, name in enumerate(in_order)}
        binning = binning.only(sorted(binning.features, key=lambda name: places.get(name.casefold(), len(places))))
        model = WoeEncoderModel()
        return model._set_given(labelCol=self.getLabelCol(), outputCol=self.getOutputCol(), bins=binning.to_json())


class WoeEncoderModel(Model, _Stage):
    bins = _param("bins", "the fitted binning, as JSON", TypeConverters.toString)

    @property
    def binning(self) -> Binning:
        return Binning.from_json(self.getOrDefault(self.bins))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        binning = self.binning
        encoded = cast(DataFrame, binning.transform(dataset))
        return self._assembled(encoded, [identifier([f"{name}_woe"]) for name in binning.features])
