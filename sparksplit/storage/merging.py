"""How the counts of different days are brought together: one name, one spelling and one type for each column."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.types as types

from sparksplit.counting.distributions import merged_finely
from sparksplit.counting.histograms import CategoricalHistogram, Histogram, NumericHistogram, Totals
from sparksplit.counting.request import DETAIL, Group, Key
from sparksplit.counting.statistic import Target
from sparksplit.counting.tables import CountTables
from sparksplit.errors import SparksplitError, raise_together
from sparksplit.schema.arrays import key_array, keys_of
from sparksplit.schema.columns import Column, is_number, usual_spellings, wider_type
from sparksplit.schema.values import Value, from_key, to_key
from sparksplit.statistics.classes.statistic import class_counts
from sparksplit.statistics.means.from_classes import as_moments
from sparksplit.statistics.means.target import MeanTarget


class TypeChange(SparksplitError):
    def __init__(self, column: str, message: str) -> None:
        super().__init__(message)
        self.column = column


class _Version(NamedTuple):
    """A column as one set of counts has it."""

    column: Column
    origin: str


def merged_tables(parts: Sequence[CountTables]) -> CountTables:
    parts = harmonised(parts)
    totals: defaultdict[Group, list[Totals]] = defaultdict(list)
    histograms: defaultdict[Key, list[Histogram]] = defaultdict(list)
    for part in parts:
        for group, own in part.totals.items():
            totals[group].append(own)
        for key, histogram in part.histograms.items():
            histograms[key].append(histogram)
    merged = {key: type(own[0]).merged(own) for key, own in histograms.items() if key.group != DETAIL}
    for key in histograms.keys() - merged.keys():
        distributions = (part.distribution(key.feature) for part in parts)
        merged[key] = merged_finely([own for own in distributions if own is not None])
    first, last = parts[0], parts[-1]
    return replace(
        first,
        time_zone=next((part.time_zone for part in parts if part.time_zone), None),
        has_ended=all(part.has_ended for part in parts),
        columns=tuple({column.name: column for part in parts for column in part.columns}.values()),
        totals={group: Totals.merged(own) for group, own in totals.items()},
        histograms=merged,
        origin=first.origin if len(parts) == 1 else f"{first.origin.partition(' to ')[0]} to {last.origin}",
        left_out=frozenset().union(*(part.left_out for part in parts)),
    )


def without_changed_types(parts: Sequence[CountTables]) -> tuple[list[CountTables], dict[str, tuple[Column, Column]]]:
    """Harmonised, with a column taken out of the parts where it cannot have the type that it has in the last.

    Also gives such columns, as they were and as they are.
    """
    changed: dict[str, tuple[Column, Column]] = {}
    while True:
        try:
            return harmonised(parts), changed
        except TypeChange as change:
            folded = change.column.casefold()
            versions = [
                next((c for c in part.columns if c.name.casefold() == folded and part.has_values(c.name)), None)
                for part in parts
            ]
            seen = list(filter(None, versions))
            others = [column for column in seen if described(column) != described(seen[-1])]
            if not others:  # it is the label, or the segment
                raise
            changed[seen[-1].name] = others[-1], seen[-1]
            parts = [
                part.without([own.name]) if own and own in others else part
                for part, own in zip(parts, versions, strict=True)
            ]


def check_roles(roles: Mapping[str, str | None], origin: str, other: CountTables) -> None:
    raise_together(
        [
            f"Counts cannot be merged: {role} is {name!r} in {origin}, but {other.roles[role]!r} in {other.origin}. "
            "Count them with the same options, or keep them in different stores."
            for role, name in roles.items()
            if str(name).casefold() != str(other.roles[role]).casefold()
            and (role != "label" or (name and other.roles[role]))  # counts without a label go with any
        ]
    )


def check_zone(zone: str | None, origin: str, other: CountTables) -> None:
    if zone and other.time_zone and zone != other.time_zone:
        raise SparksplitError(
            f"Days are cut in {zone} in {origin}, but in {other.time_zone} in {other.origin}, so some hours would "
            f"count twice or not at all. Give time_zone {other.time_zone}, or start another store."
        )


def check_options(tables: CountTables, other: CountTables) -> None:
    """That the two were counted alike. A column's type may still differ, since that is the data's doing."""
    check_roles(tables.roles, tables.origin, other)
    check_zone(tables.time_zone, tables.origin, other)
    new, old = tables.target.label, other.target.label
    has_classes = not any(isinstance(part.target, MeanTarget) for part in (tables, other))
    if new and old and has_classes and tables.labelled_rows and wider_type(new.type, old.type) is None:
        raise SparksplitError(
            f"The label {new.name!r} is {described(new)} in {tables.origin}, but {described(old)} in the store. Cast "
            "it to that, or correct the cell that changed its type. Nothing was saved."
        )
    theirs = {column.name: column for column in other.typed_columns}
    for column in tables.typed_columns:
        twin = theirs.get(column.name)
        if twin and twin.stored == column.stored:
            _common([_Version(twin, other.origin), _Version(column, tables.origin)])


def harmonised(parts: Sequence[CountTables]) -> list[CountTables]:
    """The same counts with one type per column, or an error where they cannot mean the same thing."""
    lead = max(parts, key=lambda part: (part.labelled_rows > 0, part.target.label is not None))
    for other in parts:
        check_roles(lead.roles, lead.origin, other)
    # A part without any labels says nothing about their type.
    labelled = [part for part in parts if part.labelled_rows]
    if any(isinstance(part.target, MeanTarget) for part in labelled):
        labelled = _as_numbers(labelled)
    labelled = list(_with_one_spelling(labelled)) if labelled else [lead]
    target, segment = replace(labelled[0].target, label=_common_role(labelled, "label")), _common_role(parts, "by")
    parts = _with_one_case([labelled.pop(0) if part.labelled_rows else part for part in parts])

    first_seen: dict[str, Column] = {}
    with_values: defaultdict[str, list[_Version]] = defaultdict(list)
    for part in parts:
        for column in part.columns:
            first_seen.setdefault(column.name, column)
            if part.has_values(column.name):  # a day on which it is wholly missing says nothing about its type
                with_values[column.name].append(_Version(column, part.origin))
    common = first_seen | {name: _common(versions) for name, versions in with_values.items()}
    return [_converted(part, common, target, segment) for part in parts]


def _as_numbers(parts: Sequence[CountTables]) -> list[CountTables]:
    """A day may have had too few rows to show that the label is continuous. Moments are doubles, whatever its type."""
    labels = [part.target.label for part in parts if part.target.label]
    has_one_type = len({label.type for label in labels}) == 1
    converted = []
    for part, label in zip(parts, labels, strict=True):
        if label.categorical or not (is_number(label.type) or label.type == pa.bool_()):
            raise SparksplitError(
                f"The label {label.name!r} is classes ({described(label)}) in {part.origin}, but a number elsewhere. "
                "Count them with the same options, or keep them in different stores."
            )
        part = as_moments(part)
        if label.type != pa.float64() and not has_one_type:
            label = replace(label, stored=pa.float64(), missing_values=tuple(map(float, label.missing_values)))
        converted.append(replace(part, target=replace(part.target, label=label)))
    return converted


def _with_one_case(parts: Sequence[CountTables]) -> list[CountTables]:
    """Names match whatever their case, unless one part needs case to tell two columns apart."""
    usual: dict[str, str] = {}
    renamed = []
    for part in parts:
        uses = Counter(column.name.casefold() for column in part.columns)
        names = {}
        for name in (column.name for column in part.columns):
            names[name] = usual.setdefault(name.casefold(), name) if uses[name.casefold()] == 1 else name
        if any(old != new for old, new in names.items()):
            columns = tuple(replace(column, name=names[column.name]) for column in part.columns)
            histograms = {key._replace(feature=names[key.feature]): one for key, one in part.histograms.items()}
            part = replace(part, columns=columns, histograms=histograms)
        renamed.append(part)
    return renamed


def _with_one_spelling(parts: Sequence[CountTables]) -> Sequence[CountTables]:
    """Each text file calls a class by its own commonest spelling. Together they take the commonest of all."""
    labels = [part.target.label for part in parts if part.target.label]
    readings = [label.reading for label in labels if label.reading and label.reading.spellings]
    if len(readings) < len(parts) or isinstance(parts[0].target, MeanTarget):
        return parts
    spellings = sum((Counter(dict(reading.spellings)) for reading in readings), Counter())
    usual, reading = usual_spellings(spellings), replace(readings[0], spellings=tuple(sorted(spellings.items())))

    def usual_name(name: str) -> str:
        return usual.get(name.casefold(), name)

    def respelled_totals(totals: Totals) -> Totals:
        in_place, in_order = class_counts(totals.statistic).renamed(usual_name)
        return Totals(in_order, in_place.aligned(totals.cells, in_order), totals.unlabelled)

    def respelled(histogram: Histogram) -> Histogram:
        in_place, in_order = class_counts(histogram.statistic).renamed(usual_name)
        return replace(histogram, statistic=in_place).under(in_order)

    return [
        replace(
            part,
            target=replace(part.target, label=replace(label, reading=reading)),
            totals=part.totals | {g: respelled_totals(own) for g, own in part.totals.items() if g.part == "labelled"},
            histograms=part.histograms
            | {key: respelled(own) for key, own in part.histograms.items() if key.group.part == "labelled"},
        )
        for part, label in zip(parts, labels, strict=True)
    ]


def _common_role(parts: Sequence[CountTables], role: str) -> Column | None:
    """Its values are not converted, so text and whole numbers cannot stand for each other as a feature's can."""
    versions = [_Version(column, part.origin) for part in parts if (column := part.role_columns[role])]
    if not versions:
        return None
    common = _common([_Version(replace(column, reading=None), origin) for column, origin in versions])
    return replace(common, reading=versions[0].column.reading)


def _common(versions: Sequence[_Version]) -> Column:
    common, first_origin = versions[0]
    for column, origin in versions[1:]:
        if column == common:
            continue
        if common.stored != column.stored and (text := _text_of_either(common, column)):
            common = text
            continue
        wider = wider_type(common.type, column.type)
        if wider is None or common.ordered != column.ordered:
            raise _type_change(column, origin, f"{described(common)} in {first_origin}")
        if set(column.missing_values) != set(common.missing_values):
            raise SparksplitError(
                f"Column {column.name!r} has other missing_values in {origin} than in {first_origin}. "
                "Count them with the same options."
            )
        common = replace(common, levels=_common_order(common.levels, column.levels))
        if wider != common.type:
            common = replace(common, stored=wider, from_text=False)
    return common


def _text_of_either(first: Column, second: Column) -> Column | None:
    """Codes such as 007 and 12 are text in one file, and whole numbers in another that has only the second."""
    for text, whole in ((first, second), (second, first)):
        is_text = text.reading and text.type == pa.string() and not text.missing_values
        if is_text and whole.reading and whole.reading.reversible and not whole.missing_values:
            return text
    return None


def _common_order(first: tuple[Value, ...], second: tuple[Value, ...]) -> tuple[Value, ...]:
    """The declared order that covers both, or none."""
    shorter, longer = sorted((first, second), key=len)
    shared = set(shorter)
    return longer if shorter and tuple(level for level in longer if level in shared) == shorter else ()


def described(column: Column) -> str:
    return f"{column.type} (categorical)" if column.categorical else str(column.type)


def _type_change(column: Column, origin: str, other: str) -> TypeChange:
    return TypeChange(
        column.name,
        f"Column {column.name!r} is {described(column)} in {origin}, but {other}, and its counts cannot be "
        "converted without loss. Count those rows again with one type (text: with like=), or leave the column out "
        "with exclude.",
    )


def _converted(part: CountTables, common: Mapping[str, Column], target: Target, segment: Column | None) -> CountTables:
    own = {column.name: column for column in part.columns}
    histograms = {}
    for key, histogram in part.histograms.items():
        old, new = own[key.feature], common[key.feature]
        is_same = old == new or (old.type, old.ordered) == (new.type, new.ordered)
        try:
            histograms[key] = histogram if is_same else _widened(histogram, old, new)
        except (ValueError, ArithmeticError):
            raise _type_change(old, part.origin, f"{described(new)} elsewhere") from None
    columns = tuple(common[name] for name in own)
    return replace(part, target=target, segment=segment, columns=columns, histograms=histograms)


def _widened(histogram: Histogram, old: Column, new: Column) -> Histogram:
    """Raises ValueError where that would lose something."""
    counts = (histogram.statistic, histogram.cells, histogram.missing)
    if not len(histogram):
        if new.ordered:
            return NumericHistogram(*counts, key_array([]), key_array([]))
        return CategoricalHistogram(*counts, pa.array([], new.type))
    if isinstance(histogram, CategoricalHistogram):
        return replace(histogram, values=histogram.values.cast(new.type))
    assert isinstance(histogram, NumericHistogram)
    if new.ordered and _have_same_keys(old.type, new.type):
        return histogram
    is_exact_in_doubles = old.type == pa.int64() and max(-int(histogram.low[0]), int(histogram.high[-1])) <= 2**53
    if is_exact_in_doubles and new.type == pa.float64():  # a merge will join any bins that then overlap
        low, high = (keys_of(keys.astype(np.float64)) for keys in (histogram.low, histogram.high))
        return replace(histogram, low=low, high=high, shift=0)
    # Other types have other bins, so only a histogram that still has every value can move.
    if not histogram.single_valued.all():
        raise ValueError
    if new.type == pa.string():
        return CategoricalHistogram(*counts, pa.array([str(key) for key in histogram.low]))
    values = [from_key(key, old.type) for key in histogram.low]
    keys = key_array([to_key(value, new.type) for value in values])
    if not types.is_temporal(old.type) and [from_key(key, new.type) for key in keys] != values:
        raise ValueError
    return replace(histogram, low=keys, high=keys)


def _have_same_keys(old: pa.DataType, new: pa.DataType) -> bool:
    return types.is_floating(old) or (not types.is_temporal(old) and _scale(old) == _scale(new))


def _scale(arrow_type: pa.DataType) -> int | None:
    if types.is_decimal(arrow_type):
        return arrow_type.scale
    return 0 if types.is_integer(arrow_type) else None
