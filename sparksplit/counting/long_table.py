"""Count tables as one table that people can read: a row per (feature, value, class), or with a mean."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.types as types

from sparksplit.counting.histograms import Histogram
from sparksplit.counting.request import ALL_ROWS, DETAIL
from sparksplit.counting.tables import CountTables
from sparksplit.schema.arrays import array_of, keys_from_array
from sparksplit.schema.cells import ROWS, WEIGHT
from sparksplit.schema.columns import Column
from sparksplit.schema.values import python_values, value_text


def long_table(tables: CountTables) -> pa.Table:
    """With segments, each has its own rows, which add up to the whole."""
    label, segment = tables.target.label, tables.segment
    has_means = ALL_ROWS in tables.totals and not tables.totals[ALL_ROWS].statistic.strata
    schema = {"feature": pa.string(), "value": pa.string()}
    schema |= {"rows": pa.int64()} if has_means else {"class": label.type if label else pa.string(), "rows": pa.int64()}
    if tables.target.weight:
        schema["weight"] = pa.float64()
    if has_means:
        schema |= {"mean": pa.float64(), "std": pa.float64()}
    schema |= {"low": pa.float64(), "high": pa.float64()}
    if segment:
        schema = {"segment": array_of([], segment.type).type} | schema

    places = {column.name: (place, column) for place, column in enumerate(tables.columns)}
    keys = [key for key in tables.histograms if bool(key.group.segment) == bool(segment) and key.group != DETAIL]
    pieces = [pa.schema(schema).empty_table()]
    for key in sorted(keys, key=lambda key: (key.group.sort_key, places[key.feature][0], key.group.part)):
        arrays = _arrays(
            tables.histograms[key], places[key.feature][1], label if key.group.part == "labelled" else None
        )
        if segment and key.group.segment:
            arrays["segment"] = array_of([key.group.segment.value], segment.type).take(
                np.zeros(len(arrays["rows"]), np.intp)
            )
        length = len(arrays["rows"])
        pieces.append(pa.table({name: arrays.get(name, pa.nulls(length, kind)) for name, kind in schema.items()}))
    return pa.concat_tables(pieces).combine_chunks()


def _arrays(histogram: Histogram, column: Column, label: Column | None) -> dict[str, pa.Array]:
    histogram = histogram.sorted()
    cells = histogram.with_missing()
    bins, strata = np.nonzero(cells[ROWS].T)
    bins_or_null = pa.array(bins, mask=bins == len(histogram))  # missing rows have no value
    values = histogram.to_arrow(column)
    if "value" in values:
        texts = _texts(values["value"])
        low = high = pa.nulls(len(histogram), pa.float64())
    else:
        lows, highs = _texts(values["low"]), _texts(values["high"])
        texts = pc.if_else(pc.equal(lows, highs), lows, pc.binary_join_element_wise(lows, highs, " to "))
        low, high = _doubles(values["low"]), _doubles(values["high"])
    if label is None:
        about_label = {}
    elif histogram.statistic.strata:
        about_label = {"class": array_of(histogram.statistic.strata, label.type).take(strata)}
    else:
        about_label = {name: pa.array(one[bins]) for name, one in histogram.statistic.bin_columns(cells, None).items()}
    return about_label | {
        "feature": pa.repeat(column.name, len(bins)),
        "value": texts.take(bins_or_null),
        "rows": pa.array(cells[ROWS, strata, bins].astype(np.int64)),
        "weight": pa.array(cells[WEIGHT, strata, bins]),
        "low": low.take(bins_or_null),
        "high": high.take(bins_or_null),
    }


def _texts(values: pa.Array) -> pa.Array:
    if values.type in (pa.string(), pa.int64(), pa.bool_()):
        return values.cast(pa.string())
    return pa.array([value_text(value, values.type) for value in python_values(values)], pa.string())


def _doubles(values: pa.Array) -> pa.Array:
    """Times in seconds: since 1970, or since midnight."""
    if types.is_decimal(values.type):  # Arrow's own cast is not always the nearest double
        return pa.array([float(value) for value in values.to_pylist()], pa.float64())
    if not types.is_temporal(values.type):
        return values.cast(pa.float64(), safe=False)
    keys = keys_from_array(values)
    return pa.array(keys * 86_400.0 if types.is_date(values.type) else keys / 1e6)
