"""Single values of a column: as order-keeping integer keys, as JSON, and as text."""

from __future__ import annotations

import math
import struct
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_CEILING, Context, Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.types as types

Value = Any  # of a column, whose type the data decides
Json = dict[str, Any]  # as it is saved

MAGNITUDE_BITS = 2**63 - 1
_ALL_DIGITS = Context(prec=80)
_SHORT_TEXT = 7
_LAST_MICROSECOND = 86_400 * 10**6 - 1


def from_key(key: int, arrow_type: pa.DataType) -> Value:
    key = int(key)
    if types.is_floating(arrow_type):
        return struct.unpack("d", struct.pack("q", key if key >= 0 else key ^ MAGNITUDE_BITS))[0]
    if types.is_decimal(arrow_type):
        return Decimal(key).scaleb(-arrow_type.scale, _ALL_DIGITS)
    if types.is_duration(arrow_type):
        return timedelta(microseconds=key)
    if types.is_time(arrow_type):
        return (datetime.min + timedelta(microseconds=min(key, _LAST_MICROSECOND))).time()
    if types.is_temporal(arrow_type):
        moment = np.datetime64(key, "D" if types.is_date(arrow_type) else "us")
        native = moment.item()
        if isinstance(native, datetime) and arrow_type.tz:
            return native.replace(tzinfo=UTC)
        return native if isinstance(native, date) else moment  # Python's dates end at the year 9999
    return key


def to_key(value: Value, arrow_type: pa.DataType) -> int:
    """The key of the largest value of this type that is not above `value`."""
    if types.is_floating(arrow_type):
        bits = struct.unpack("q", struct.pack("d", float(value) + 0.0))[0]
        return bits if bits >= 0 else bits ^ MAGNITUDE_BITS
    if types.is_duration(arrow_type):
        return value // timedelta(microseconds=1)
    if types.is_time(arrow_type):
        clock = time.fromisoformat(value) if isinstance(value, str) else value
        return (datetime.combine(date.min, clock, None) - datetime.min) // timedelta(microseconds=1)
    if types.is_temporal(arrow_type):
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(UTC).replace(tzinfo=None)
        return int(np.datetime64(value, "D" if types.is_date(arrow_type) else "us").astype(np.int64))
    scaled = Decimal(value).scaleb(arrow_type.scale if types.is_decimal(arrow_type) else 0, _ALL_DIGITS)
    return math.floor(max(min(scaled, Decimal(2**127)), Decimal(-(2**127))))


def short_edge(last: Value, following: Value, arrow_type: pa.DataType) -> Value:
    """For a long float, the shortest number that divides the rows just as it does."""
    if not (types.is_floating(arrow_type) and math.isfinite(last)) or len(value_text(last, arrow_type)) <= _SHORT_TEXT:
        return last
    rounded_up = (float(Context(digits, ROUND_CEILING).create_decimal(repr(last))) for digits in range(2, 17))
    return next((edge for edge in rounded_up if edge < following), last)


def python_values(array: pa.Array) -> list[Value]:
    """Like `to_pylist`, but the same objects under every pyarrow, pandas and time zone."""
    if not types.is_temporal(array.type):
        return array.to_pylist()
    keys = array.view(pa.int32() if types.is_date(array.type) else pa.int64())
    return [None if key is None else from_key(key, array.type) for key in keys.to_pylist()]


def to_plain(value: Value) -> Value:
    """A value that JSON holds without loss."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1)
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def from_plain(plain: Value, arrow_type: pa.DataType) -> Value:
    if plain is None:
        return None
    if types.is_floating(arrow_type):
        return float(plain)
    if types.is_decimal(arrow_type):
        return Decimal(plain)
    if types.is_binary(arrow_type):
        return bytes.fromhex(plain)
    if types.is_duration(arrow_type):
        return from_key(plain, arrow_type)
    if types.is_temporal(arrow_type):
        return from_key(to_key(plain.removesuffix("+00:00"), arrow_type), arrow_type)
    return plain


def value_text(value: Value, arrow_type: pa.DataType | None = None) -> str:
    """The shortest text that names the value."""
    if value is None:
        return "(missing)"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        shortest = str(np.float32(value)) if arrow_type == pa.float32() else repr(value)
        return shortest.removesuffix(".0").replace("e+", "e")
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00") + (" UTC" if value.tzinfo else "")
    if isinstance(value, bytes):
        return value.decode("ascii", "backslashreplace")
    if isinstance(value, timedelta):
        return str(value)
    return str(to_plain(value)) or '""'
