"""Small integer codes for rows: by value, by day, or by the leaf that they reach."""

from __future__ import annotations

from datetime import UTC, timezone, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.types as types

from sparksplit.counting.request import ALL_ROWS, ByNode, BySegment, Group, Segment
from sparksplit.errors import SparksplitError
from sparksplit.limits import MAX_SEGMENTS
from sparksplit.schema.arrays import decoded, dictionary_codes, prepared
from sparksplit.schema.columns import Column
from sparksplit.schema.parsers import parse_days
from sparksplit.schema.values import Value, python_values
from sparksplit.splitting.tree import ROOT, NodePath

_FEW_CODES = 6  # up to here, a pass per code is faster than a sort


def codes_and_values(array: pa.Array, column: Column, most: int) -> tuple[np.ndarray, list[Value]]:
    """Like `dictionary_codes`, with only the values in use, sorted. Past `most`, just enough values to show that."""
    codes, dictionary = dictionary_codes(array, column)
    used = _used_codes(codes, len(dictionary))[: most + 1]
    found = python_values(dictionary.take(used))
    values = sorted(set(found))
    if len(values) == len(dictionary) and found == values:
        return codes, values
    place_of = {value: place for place, value in enumerate(values)}
    new_codes = np.full(len(dictionary) + 1, len(values), np.int32)
    new_codes[used] = [place_of[value] for value in found]
    return new_codes.take(codes), values


def _used_codes(codes: np.ndarray, count: int) -> np.ndarray:
    if count <= _FEW_CODES:
        return np.flatnonzero([code in codes for code in range(count)])
    return np.flatnonzero(np.bincount(codes, minlength=count + 1)[:-1])


def sorted_places(codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The places of the rows, code after code; and where each code below `count` starts and the last one ends."""
    codes = codes.astype(np.min_scalar_type(count))  # narrow integers compare fast, and sort by radix
    if count <= _FEW_CODES:
        parts = [np.flatnonzero(codes == code) for code in range(count)]
        return np.concatenate(parts), np.cumsum([0, *map(len, parts)])
    order = np.argsort(codes, kind="stable")
    return order, np.searchsorted(codes.take(order), np.arange(count + 1, dtype=codes.dtype))


def group_codes(chunk: pa.Table, grouping: BySegment | ByNode) -> tuple[np.ndarray, list[Group]]:
    """Each row's place in the list of groups."""
    return _node_codes(chunk, grouping) if isinstance(grouping, ByNode) else _segment_codes(chunk, grouping)


def too_many_segments(column: Column) -> SparksplitError:
    return SparksplitError(
        f"Column {column.name!r} has more than {MAX_SEGMENTS:,} distinct values, too many to group by. "
        "Choose a coarser column, or fewer of its values with where."
    )


def _segment_codes(chunk: pa.Table, grouping: BySegment) -> tuple[np.ndarray, list[Group]]:
    codes, groups = np.zeros(len(chunk), np.intp), [ALL_ROWS]
    if column := grouping.day:
        days = _days(decoded(prepared(chunk[column.name], column)), column, grouping.zone)
        day_codes, values = _few_values(days, column)
        codes, groups = codes + day_codes, [Group(day=day) for day in values]
    if column := grouping.segment:
        segment_codes, values = _few_values(prepared(chunk[column.name], column), column)
        codes = codes * len(values) + segment_codes
        groups = [group._replace(segment=Segment(value)) for group in groups for value in values]
    return codes, groups


def _few_values(array: pa.Array, column: Column) -> tuple[np.ndarray, list[Value]]:
    """With None as the last value."""
    codes, values = codes_and_values(array, column, MAX_SEGMENTS)
    if len(values) > MAX_SEGMENTS:
        raise too_many_segments(column)
    return codes, [*values, None]


def _days(array: pa.Array, column: Column, zone: tzinfo) -> pa.Array:
    if types.is_string(array.type):
        if zone != UTC and pc.any(pc.match_substring_regex(pc.unique(array), r":\d\d(\.\d*)?(Z|\+00:?00)$")).as_py():
            raise SparksplitError(
                f"Column {column.name!r} holds times in UTC as text, which cannot be cut into days in {zone}. Cast it "
                "to a timestamp, or give time_zone UTC."
            )
        return parse_days(array, column)
    if types.is_timestamp(array.type) and array.type.tz:
        if isinstance(zone, timezone):  # a fixed offset, which Arrow may not know by any name
            array = pc.add(array.view(pa.timestamp("us")), zone.utcoffset(None))
        else:
            array = pc.local_timestamp(array.cast(pa.timestamp("us", str(zone))))
    return array.cast(pa.date32(), safe=False)


def _node_codes(chunk: pa.Table, grouping: ByNode) -> tuple[np.ndarray, list[Group]]:
    codes = np.zeros(len(chunk), np.intp)
    groups: list[Group] = []
    arrays = {column.name: prepared(chunk[column.name], column) for column in set(grouping.columns)}
    waiting: list[tuple[NodePath, np.ndarray]] = [(ROOT, np.arange(len(chunk)))]
    while waiting:
        node, places = waiting.pop()
        if rule := grouping.rules.get(node):
            array = arrays[rule.column.name]
            order, bounds = sorted_places(rule.route(array.take(places) if node else array), rule.branches)
            parts = np.split(places.take(order), bounds[1:-1])
            waiting += [((*node, branch), part) for branch, part in enumerate(parts) if len(part)]
        else:
            codes[places] = len(groups)
            groups.append(Group(node=node))
    return codes, groups
