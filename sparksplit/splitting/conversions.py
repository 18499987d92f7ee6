"""A rule, fitted to a column of other data that holds the same values in another type."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime, time, tzinfo
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.types as types

from sparksplit.errors import SparksplitError
from sparksplit.schema.arrays import array_of
from sparksplit.schema.columns import Column, is_number
from sparksplit.schema.values import Value, from_key, python_values, to_key
from sparksplit.splitting.rule import Rule


def read_like(column: Column, trained: Column) -> Column:
    """The column of other data, to be read as `trained` was."""
    is_text = column.stored == pa.string()
    if column.stored == pa.null() or (is_text and types.is_time(trained.stored)):
        column = replace(column, stored=trained.stored)
    missing = [
        value for marker in trained.missing_values for value in _equals(marker, trained.stored, column.stored, UTC)
    ]
    if column.stored == pa.string() and trained.reading:  # the same cells, read by something else
        missing += trained.reading.markers
    return replace(
        column,
        categorical=not trained.ordered,
        from_text=is_number(trained.type) and column.stored == pa.string(),
        trimmed=is_text and bool(trained.reading) and not column.reading and column.stored == pa.string(),
        missing_values=tuple(missing),
        levels=(),
    )


def rule_on(rule: Rule, column: Column, zone: tzinfo | None = None) -> Rule:
    """`zone` turns times without one into instants and back, where it is known."""
    trained = rule.column
    column = read_like(column, trained)
    old, new = trained.type, column.type
    if old == new:
        return replace(rule, column=column)
    if _comparable(old, new, trained.ordered, zone):
        if rule.categories is not None:
            converted = _with_categories(rule, column, zone or UTC)
            if len(converted.category_branches) or not len(rule.category_branches):
                return converted
        elif new == pa.bool_():
            branches = np.searchsorted(rule.thresholds, [0, 1])
            for value, branch in rule.specials:
                branches[np.equal([0, 1], value)] = branch
            return replace(
                rule,
                column=column,
                thresholds=(),
                specials=(),
                categories=pa.array([False, True]),
                category_branches=branches,
            )
        else:
            thresholds = tuple(_threshold(one, old, new, zone or UTC) for one in rule.thresholds)
            specials = [(same, at) for one, at in rule.specials for same in _equals(one, old, new, zone or UTC)]
            return replace(rule, column=column, thresholds=thresholds, shown=(), specials=tuple(specials))
    raise SparksplitError(
        f"Column {column.name!r} holds {new} here, but held {old} when it was fitted. Give it the same type."
    )


def _with_categories(rule: Rule, column: Column, zone: tzinfo) -> Rule:
    listed = zip(python_values(rule.categories), rule.category_branches.tolist(), strict=True)
    branch_of = {
        same: branch for value, branch in listed for same in _equals(value, rule.column.type, column.type, zone)
    }
    categories, branches = array_of(list(branch_of), column.type), np.array(list(branch_of.values()), np.intp)
    return replace(rule, column=column, thresholds=(), shown=(), categories=categories, category_branches=branches)


def _comparable(old: pa.DataType, new: pa.DataType, ordered: bool, zone: tzinfo | None) -> bool:
    pair = (old, new)
    if old == new or all(is_number(one) or one == pa.bool_() for one in pair):
        return True
    if all(types.is_date(one) or types.is_timestamp(one) for one in pair):
        return zone is not None or not any(getattr(one, "tz", None) for one in pair)
    return not ordered and pa.string() in pair and any(map(is_number, pair))  # codes, as text or as numbers


def _threshold(value: Value, old: pa.DataType, new: pa.DataType, zone: tzinfo) -> Value:
    """The largest value of the new type that stands for one up to `value`."""
    if types.is_temporal(old):
        return _moment(datetime.combine(value, time.max) if types.is_date(old) else value, new, zone)
    numbers = _exact_values(value, old)
    if types.is_floating(new):
        return max(_float(number, new) for number in numbers)
    reach = 10**new.precision if types.is_decimal(new) else 2**63
    return from_key(min(max(max(to_key(number, new) for number in numbers), 1 - reach), reach - 1), new)


def _equals(value: Value, old: pa.DataType, new: pa.DataType, zone: tzinfo) -> list[Value]:
    """The values of the new type that stand for this one."""
    if old == new:
        return [value]
    try:
        if types.is_temporal(old):
            moment = _moment(datetime.combine(value, time()) if types.is_date(old) else value, new, zone)
            return (
                [moment] if not types.is_date(new) or _moment(value, pa.timestamp("us"), zone).time() == time() else []
            )
        numbers = _exact_values(value, old)
        if new == pa.string():
            return [format(numbers[0].normalize(), "f")]
        if new == pa.bool_():
            return [bool(number) for number in numbers if number in (0, 1)]
        if types.is_floating(new):
            return [_float(number, new) for number in numbers]
        found = [from_key(to_key(number, new), new) for number in numbers]
        return [pa.scalar(one, new).as_py() for one in found if one in numbers]
    except (ValueError, TypeError, AttributeError, ArithmeticError):
        return []


def _exact_values(value: Value, old: pa.DataType) -> list[Decimal]:
    """A float stands both for its shortest digits and for its exact value."""
    if not isinstance(value, float):
        return [Decimal(value)]
    return [Decimal(str(np.float32(value)) if old == pa.float32() else repr(value)), Decimal(value)]


def _float(number: Decimal, new: pa.DataType) -> float:
    return pa.scalar(float(number) + 0.0, new).as_py()


def _moment(moment: datetime, new: pa.DataType, zone: tzinfo) -> Value:
    if getattr(new, "tz", None):
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    clock = moment.astimezone(zone).replace(tzinfo=None) if moment.tzinfo else moment
    return clock.date() if types.is_date(new) else clock
