"""Translates the plain part of Spark SQL into a `Condition`. Anything else is left to Spark itself."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.types as types
import sqlglot
from sqlglot import exp

from sparksplit.model.columns import Column, is_number
from sparksplit.model.errors import SparksplitError, nearest
from sparksplit.sources.conditions import Call, Condition
from sparksplit.sources.partitions import as_instants
from sparksplit.sources.source import NeedsSpark

_COMPARISONS: dict[type, tuple[str, str]] = {  # and the same with its sides swapped
    exp.EQ: ("equal", "equal"),
    exp.NEQ: ("not_equal", "not_equal"),
    exp.LT: ("less", "greater"),
    exp.LTE: ("less_equal", "greater_equal"),
    exp.GT: ("greater", "less"),
    exp.GTE: ("greater_equal", "less_equal"),
}


def condition_of(sql: str, columns: Sequence[Column], time_zone: str, lenient: bool = False) -> Condition:
    """With `lenient`, the parts of a top-level AND that name other columns are left out of the condition."""
    try:
        tree = sqlglot.parse_one(sql, into=exp.Condition, read="spark")
    except sqlglot.errors.SqlglotError:
        raise SparksplitError(
            f"where is not a SQL condition: {sql}. Write it like \"age > 30 AND plan = 'a'\"."
        ) from None
    translator = _Translator(columns, time_zone)
    return Condition(translator.conjunction(tree, lenient), tuple(translator.used))


class _Translator:
    def __init__(self, columns: Sequence[Column], time_zone: str) -> None:
        self._columns, self._time_zone = columns, time_zone
        self.used: dict[Column, None] = {}

    def conjunction(self, node: Any, lenient: bool) -> Any:
        node = node.unnest()
        if isinstance(node, exp.And):
            return Call("all_of", (self.conjunction(node.left, lenient), self.conjunction(node.right, lenient)))
        try:
            return self._test(node)
        except (SparksplitError, NeedsSpark):
            if lenient:
                return None
            raise

    def _test(self, node: Any) -> Any:
        node = node.unnest()
        test = self._unnegated(node)
        return Call("invert", (test,)) if node.args.get("negate") else test

    def _unnegated(self, node: Any) -> Any:
        if isinstance(node, exp.And | exp.Or):
            return Call(f"{node.key}_kleene", (self._test(node.left), self._test(node.right)))
        if isinstance(node, exp.Not):
            return Call("invert", (self._test(node.this),))
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return Call("is_null", (self._column(node.this),))
        if isinstance(node, exp.IsNan) and types.is_floating((column := self._column(node.this)).stored):
            return Call("fill_null", (Call("is_nan", (column,)), False))
        if isinstance(node, exp.Between):
            low = self._compared("greater_equal", node.this, node.args["low"])
            return Call("and_kleene", (low, self._compared("less_equal", node.this, node.args["high"])))
        if isinstance(node, exp.In) and node.expressions:
            return _any_of([self._compared("equal", node.this, value) for value in node.expressions])
        if isinstance(node, exp.Like) and node.expression.is_string and self._column(node.this).stored == pa.string():
            return Call("match_like", (self._column(node.this), node.expression.name))
        if type(node) in _COMPARISONS:
            straight, swapped = _COMPARISONS[type(node)]
            if isinstance(node.left.unnest(), exp.Column):
                return self._compared(straight, node.left, node.right)
            return self._compared(swapped, node.right, node.left)
        if isinstance(node, exp.Column) and self._column(node).stored == pa.bool_():
            return self._column(node)
        raise _left_to_spark(node)

    def _column(self, node: Any) -> Column:
        node = node.unnest()
        if not isinstance(node, exp.Column):
            raise _left_to_spark(node)
        path = tuple(part.name for part in node.parts)
        matches = [c for c in self._columns if c.path == path] or [
            c for c in self._columns if [name.lower() for name in c.path] == [name.lower() for name in path]
        ]
        if not matches:
            name, known = ".".join(path), [column.name for column in self._columns]
            raise SparksplitError(f"where names {name!r}, which is not a column. {nearest(name, known)}")
        if matches[0].skipped:
            raise _left_to_spark(node)
        self.used[matches[0]] = None
        return matches[0]

    def _compared(self, function: str, left: Any, right: Any) -> Call:
        column = self._column(left)
        try:
            constant = self._constant(right.unnest(), column.stored)
        except (ValueError, ArithmeticError):
            raise _left_to_spark(right) from None
        operand = Call("cast", (column, constant.type, False)) if constant.type == pa.float64() else column
        test = Call(function, (operand, constant))
        if types.is_floating(column.stored) and function.startswith("greater"):
            return Call("or_kleene", (test, Call("is_nan", (column,))))  # to Spark, NaN is the largest number
        return test

    def _constant(self, node: Any, stored: pa.DataType) -> pa.Scalar:
        if isinstance(node, exp.Boolean) and stored == pa.bool_():
            return pa.scalar(node.this)
        if node.is_string and stored == pa.string():
            return pa.scalar(node.name)
        if isinstance(node, exp.Cast) and node.this.is_string and node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
            node = node.this
        if node.is_string and types.is_date(stored):
            return pa.scalar(date.fromisoformat(node.name))
        if node.is_string and types.is_timestamp(stored):
            moment = datetime.fromisoformat(node.name)
            if stored.tz and moment.tzinfo:
                return pa.scalar(moment.astimezone(UTC), stored)
            clock_time = pa.array([moment.replace(tzinfo=None)], pa.timestamp("us"))
            return (as_instants(clock_time, self._time_zone) if stored.tz else clock_time)[0]
        if isinstance(node, exp.Cast) and node.this.is_number and node.to.is_type("double", "bigint"):
            node = node.this
        if (node.this if isinstance(node, exp.Neg) else node).is_number and is_number(stored):
            number = Decimal(node.sql())
            if types.is_decimal(stored):
                return pa.scalar(number, stored)
            return pa.scalar(int(number) if types.is_integer(stored) and number == int(number) else float(number))
        raise _left_to_spark(node)


def _any_of(tests: Sequence[Call]) -> Call:
    half = len(tests) // 2
    return Call("or_kleene", (_any_of(tests[:half]), _any_of(tests[half:]))) if half else tests[0]


def _left_to_spark(node: Any) -> NeedsSpark:
    return NeedsSpark(f"only Spark can evaluate {node.sql('spark')} in where")
