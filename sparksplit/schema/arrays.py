"""Whole columns of values: brought to their standard type, and turned into order-keeping keys."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.types as types

from sparksplit.errors import SparksplitError
from sparksplit.schema.columns import Column, standard_type
from sparksplit.schema.masks import null_where
from sparksplit.schema.parsers import parse_numbers, parse_times
from sparksplit.schema.values import MAGNITUDE_BITS, Value, from_key, to_key

BLANKS = " \t\r\n\u00a0"
_SMALL_RANGE = 256  # whole numbers within it are their own codes, with no hashing


def as_stored(array: pa.Array | pa.ChunkedArray, column: Column) -> pa.Array:
    """One array of the column's stored type. Text may stay a dictionary, which counts fastest."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays(array.chunks)
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if array.type == column.stored:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), column.stored)
    if types.is_dictionary(array.type):
        if column.stored in (pa.string(), pa.binary()) and not array.dictionary.null_count:
            return pa.DictionaryArray.from_arrays(array.indices, as_stored(array.dictionary, column), safe=False)
        return as_stored(array.dictionary_decode(), column)
    if types.is_float16(array.type):
        array = pa.array(array.to_numpy(zero_copy_only=False).astype(np.float32))
    elif getattr(array.type, "unit", None) == "ns" and types.is_temporal(column.stored):
        # Rounding up keeps `x <= threshold` true of the nanoseconds as well.
        nanoseconds = array.view(pa.int64())
        micros = -(-pc.fill_null(nanoseconds, 0).to_numpy() // 1000)
        return pa.array(micros, mask=nanoseconds.is_null().to_numpy(zero_copy_only=False)).view(column.stored)
    try:
        if types.is_time(column.stored) and standard_type(array.type) == pa.string():
            return parse_times(array.cast(pa.string()), column)
        return array.cast(column.stored)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise SparksplitError(
            f"Column {column.name!r} cannot be read as {column.stored}: {error}. Give it one type, or exclude it."
        ) from None


def prepared(array: pa.Array | pa.ChunkedArray, column: Column) -> pa.Array:
    """The values to count: `missing_values` made null, and `numeric` text made numbers."""
    array = as_stored(array, column)
    if types.is_null(array.type):
        return pa.nulls(len(array), pa.string())
    if types.is_dictionary(array.type) and (column.missing_values or column.from_text or column.trimmed):
        if column.from_text:  # only the values in use need be numbers
            return prepared(decoded(array), column)
        return with_dictionary(array, prepared(array.dictionary, column))
    if column.trimmed:
        array = pc.utf8_trim(array, BLANKS)
    if column.missing_values:
        markers = pa.array(column.missing_values, column.stored)
        array = null_where(pc.is_in(without_float_twins(array), value_set=markers), array)
    return parse_numbers(array, column) if column.from_text else array


def _check_text(values: pa.Array, column: Column) -> None:
    """Neither Spark nor Parquet makes sure that text is UTF-8."""
    try:
        if types.is_string(values.type):
            values.validate(full=True)
    except pa.ArrowInvalid:
        raise SparksplitError(
            f"Column {column.name!r} holds bytes that are not UTF-8 text. Decode it, cast it to binary, or exclude it."
        ) from None


def with_dictionary(array: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """With each value of its dictionary replaced. Some may now be null, or the same."""
    distinct = pc.dictionary_encode(values)
    return pa.DictionaryArray.from_arrays(distinct.indices.take(array.indices), distinct.dictionary, safe=False)


def decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if types.is_dictionary(array.type) else array


def without_float_twins(array: pa.Array) -> pa.Array:
    """NaN as null and -0.0 as 0.0, so that equal values hash alike."""
    if not types.is_floating(array.type):
        return array
    return pa.array(array.to_numpy(zero_copy_only=False) + 0.0, array.type, from_pandas=True)


def dictionary_codes(array: pa.Array, column: Column) -> tuple[np.ndarray, pa.Array]:
    """A code for each row and the value for each code. Missing rows take the code after the last."""
    if array.type in (pa.int64(), pa.bool_()) and len(array) and not array.null_count:
        numbers = array.to_numpy(zero_copy_only=False)
        lowest, highest = int(numbers.min()), int(numbers.max())
        if highest - lowest < _SMALL_RANGE:
            return numbers - lowest, pa.array(range(lowest, highest + 1), pa.int64()).cast(array.type)
    if not types.is_dictionary(array.type):
        array = pc.dictionary_encode(without_float_twins(array))
    _check_text(array.dictionary, column)
    codes = array.indices
    if codes.null_count:
        codes = pc.fill_null(codes.cast(pa.int32()), len(array.dictionary))
    return codes.to_numpy(), array.dictionary


def hashes_of(values: pa.Array) -> np.ndarray:
    """Of values without nulls. They are the same in every process."""
    return pd.util.hash_array(values.to_numpy(zero_copy_only=False), categorize=False)


def raw_numbers(array: pa.Array) -> tuple[np.ndarray, np.ndarray | None]:
    """An ordered column as floats or integers that sort as it does, and which rows are present (None: all)."""
    present = array.is_valid().to_numpy(zero_copy_only=False) if array.null_count else None
    if types.is_decimal(array.type):
        return _unscaled(array, present), present
    # Straight from the buffer: `to_numpy` would copy, and would make floats of integers with nulls.
    dtype = np.dtype(f"{'f' if types.is_floating(array.type) else 'i'}{array.type.bit_width // 8}")
    numbers = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    if dtype.kind == "f" and np.isnan(numbers.min(initial=0)):
        present = ~np.isnan(numbers) if present is None else present & ~np.isnan(numbers)
    return numbers, present


def doubles(array: pa.Array) -> np.ndarray:
    """Of any numbers, with NaN for null."""
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def keys_of(numbers: np.ndarray) -> np.ndarray:
    """Integers in the order of `raw_numbers`: floats by their bits, sign folded."""
    if numbers.dtype.kind != "f":
        return numbers if numbers.dtype == object else numbers.astype(np.int64, copy=False)
    keys = np.add(numbers, 0.0, dtype=np.float64).view(np.int64)  # adding zero turns -0.0 into 0.0
    fold = keys >> 63
    fold &= MAGNITUDE_BITS
    keys ^= fold
    return keys


def floats_of(keys: np.ndarray) -> np.ndarray:
    return (keys ^ ((keys >> 63) & MAGNITUDE_BITS)).view(np.float64)


def key_array(keys: list[int]) -> np.ndarray:
    """Keys as int64 where they fit, and otherwise as Python integers."""
    return np.array(keys, np.int64 if all(-(2**63) <= key < 2**63 for key in keys) else object)


def array_from_keys(keys: np.ndarray, arrow_type: pa.DataType) -> pa.Array:
    if types.is_floating(arrow_type):
        return pa.array(floats_of(keys)).cast(arrow_type)
    if types.is_decimal(arrow_type):
        return pa.array([from_key(key, arrow_type) for key in keys], arrow_type)
    return pa.array(keys, pa.int32() if types.is_date(arrow_type) else pa.int64()).view(arrow_type)


def keys_from_array(array: pa.Array) -> np.ndarray:
    """Of an array without nulls."""
    return keys_of(raw_numbers(array)[0]) if len(array) else key_array([])


def array_of(values: Sequence[Value], arrow_type: pa.DataType) -> pa.Array:
    """The inverse of `python_values`."""
    if types.is_temporal(arrow_type):
        keys = [None if value is None else to_key(value, arrow_type) for value in values]
        return pa.array(keys, pa.int32() if types.is_date(arrow_type) else pa.int64()).view(arrow_type)
    return pa.array(values, pa.string() if types.is_null(arrow_type) else arrow_type)


def to_ipc(batch: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write(batch)
    return sink.getvalue()


def from_ipc(stream: pa.Buffer | bytes) -> pa.RecordBatch:
    """Without copying."""
    return pa.ipc.open_stream(stream).read_next_batch()


def _unscaled(array: pa.Array, present: np.ndarray | None) -> np.ndarray:
    words = np.frombuffer(array.buffers()[1], np.int64, 2 * len(array), 16 * array.offset)
    low, high = words[0::2], words[1::2]
    fits = high == low >> 63
    if (fits if present is None else fits[present]).all():
        return np.ascontiguousarray(low)
    return (high.astype(object) << 64) + low.astype(np.uint64).astype(object)
