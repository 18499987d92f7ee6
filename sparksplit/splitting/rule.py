"""A rule sends each value of a column to a branch. It alone knows how: in Arrow, in words, in SQL and in JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.errors import listing
from sparksplit.schema.arrays import array_of, dictionary_codes, key_array, keys_of, raw_numbers
from sparksplit.schema.columns import Column
from sparksplit.schema.sql import missing_sql, operand, value_sql
from sparksplit.schema.values import Json, Value, from_plain, python_values, short_edge, to_key, to_plain, value_text

_FEW_THRESHOLDS = 64  # up to here, comparing with each is many times faster than a binary search of unsorted keys


@dataclass(frozen=True, eq=False)
class Rule:
    """Numbers go by `thresholds`, and other values by `categories`. A category with a declared order has both."""

    column: Column
    branches: int
    thresholds: tuple[Value, ...] = ()  # the largest value of each branch that has one
    categories: pa.Array | None = None
    category_branches: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    missing_branch: int | None = None  # none if no row was missing
    fallback: int = 0  # for values unlike any that were counted
    shown: tuple[Value, ...] = ()  # in words, the thresholds may have fewer digits, if they keep the same rows
    specials: tuple[tuple[Value, int], ...] = ()  # numbers that leave their ranges, each with its branch

    @classmethod
    def at_keys(cls, column: Column, keys: Sequence[int] | np.ndarray) -> Rule:
        """A branch up to each key, and one after."""
        rule = cls(column, len(keys) + 1, tuple(map(column.value_at, keys)))
        if not column.levels:
            return rule
        branches = np.searchsorted(keys, np.arange(len(column.levels)))
        return replace(rule, categories=array_of(column.levels, column.type), category_branches=branches)

    @classmethod
    def between(cls, column: Column, keys: np.ndarray, following: np.ndarray) -> Rule:
        """The same, given the lowest key that was counted above each."""
        rule = cls.at_keys(column, keys)
        edges = zip(rule.thresholds, map(column.value_at, following), strict=True)
        return replace(rule, shown=tuple(short_edge(last, after, column.type) for last, after in edges))

    @classmethod
    def by_category(cls, column: Column, categories: pa.Array, branches: np.ndarray) -> Rule:
        return cls(column, int(branches.max(initial=-1)) + 1, categories=categories, category_branches=branches)

    def with_missing_in(self, branch: int | None) -> Rule:
        """That may be a branch of their own, after the others."""
        return self if branch is None else replace(self, branches=max(self.branches, branch + 1), missing_branch=branch)

    def with_special(self, value: Value) -> Rule:
        """That gets a branch of its own, after the others."""
        if self.categories is None:
            return replace(self, branches=self.branches + 1, specials=(*self.specials, (value, self.branches)))
        special = array_of([value], self.column.type)
        is_other = ~pc.is_in(self.categories, value_set=special).to_numpy(zero_copy_only=False)
        return replace(
            self,
            branches=self.branches + 1,
            categories=pa.concat_arrays([self.categories.filter(pa.array(is_other)), special]),
            category_branches=np.append(self.category_branches[is_other], self.branches),
        )

    def merged(self, kept: int, gone: int) -> Rule:
        """With a branch of values added to an earlier one; of numbers, to the one just before."""
        moved = np.arange(self.branches) - (np.arange(self.branches) > gone)
        moved[gone] = kept
        return replace(
            self,
            branches=self.branches - 1,
            thresholds=self.thresholds[:kept] + self.thresholds[kept + 1 :],
            shown=self.shown[:kept] + self.shown[kept + 1 :],
            category_branches=moved[self.category_branches],
            missing_branch=None if self.missing_branch is None else int(moved[self.missing_branch]),
            fallback=int(moved[self.fallback]),
        )

    @property
    def if_missing(self) -> int:
        return self.fallback if self.missing_branch is None else self.missing_branch

    def threshold_keys(self) -> list[int]:
        return list(map(self.column.key_of, self.thresholds))

    # In Arrow.

    def route(self, array: pa.Array) -> np.ndarray:
        """The branch of each row of a prepared array."""
        if array.null_count == len(array):
            return np.full(len(array), self.if_missing)
        if self.categories is not None:
            codes, values = dictionary_codes(array, self.column)
            return np.append(self.route_categories(values), self.if_missing)[codes]
        numbers, present = raw_numbers(array)
        branches = self.route_keys(keys_of(numbers))
        return branches if present is None else np.where(present, branches, np.int16(self.if_missing))

    def route_keys(self, keys: np.ndarray) -> np.ndarray:
        if self.categories is not None:  # a key is a place in the declared order
            return self.route_categories(array_of(self.column.levels, self.column.type))[keys]
        thresholds = key_array(self.threshold_keys())
        if self.branches > _FEW_THRESHOLDS:
            branches = np.searchsorted(thresholds, keys)
        else:
            branches = np.zeros(len(keys), np.uint8)
            for threshold in thresholds:
                branches += (keys > threshold).view(np.uint8)
        for value, branch in self.specials:
            branches[keys == to_key(value, self.column.type)] = branch
        return branches

    def route_categories(self, values: pa.Array) -> np.ndarray:
        if self.categories is None or not len(self.categories) or not len(values):
            return np.full(len(values), self.fallback)
        places = pc.fill_null(pc.index_in(values, value_set=self.categories), len(self.categories))
        return np.append(self.category_branches, self.fallback)[places.to_numpy()]

    # In words, SQL and JSON.

    def predicates(self) -> list[Predicate]:
        """One per branch."""
        listed: list[list[Value]] = [[] for _ in range(self.branches)]
        if self.categories is not None:
            for value, branch in zip(python_values(self.categories), self.category_branches.tolist(), strict=True):
                listed[branch].append(value)
        for value, branch in self.specials:
            listed[branch].append(value)
        edges, shown = [None, *self.thresholds, None], [None, *(self.shown or self.thresholds), None]
        predicates = []
        for branch, values in enumerate(listed):
            has_range = branch <= len(self.thresholds)
            predicates.append(
                Predicate(
                    self.column,
                    values=None if has_range and self.categories is None else tuple(values),
                    above=edges[branch] if has_range else None,
                    up_to=edges[branch + 1] if has_range else None,
                    missing=branch == self.missing_branch,
                    shown=(shown[branch], shown[branch + 1]) if has_range else (None, None),
                    apart=tuple(value for value, _ in self.specials) if has_range else (),
                )
            )
        return predicates

    def case_sql(self, outcomes: Sequence[str], indent: str = "") -> str:
        """A `CASE` expression that gives each branch's outcome."""
        cases = enumerate(zip(self.predicates(), outcomes, strict=True))
        lines = [f"WHEN {predicate.sql} THEN {outcome}" for at, (predicate, outcome) in cases if at != self.fallback]
        lines.append(f"ELSE {outcomes[self.fallback]}")
        return "CASE" + "".join(f"\n{indent}  {line}" for line in lines) + f"\n{indent}END"

    def flat_case_sql(self, outcomes: Sequence[str]) -> str:
        """The same on one line, for short outcomes. The last may be for a fallback past the branches."""
        value, kind = value_sql(self.column), self.column.type
        cases, otherwise = [(missing_sql(self.column), self.if_missing)], self.fallback
        if self.categories is None:
            cases += [(f"{value} = {operand(special, kind)}", branch) for special, branch in self.specials]
            cases += [(f"{value} <= {operand(edge, kind)}", branch) for branch, edge in enumerate(self.thresholds)]
            otherwise = len(self.thresholds)
        else:
            lists = (", ".join(operand(one, kind) for one in own.values or ()) for own in self.predicates())
            cases += [(f"{value} IN ({values})", branch) for branch, values in enumerate(lists) if values]
        whens = " ".join(f"WHEN {test} THEN {outcomes[branch]}" for test, branch in cases)
        return f"CASE {whens} ELSE {outcomes[otherwise]} END"

    def to_plain(self) -> Json:
        return {
            "feature": self.column.name,
            "fallback": self.fallback,
            "shown": list(map(to_plain, self.shown)),
            "rules": [p.to_plain() for p in self.predicates()],
        }

    @classmethod
    def from_plain(cls, plain: Json, column: Column) -> Rule:
        branches = plain["rules"]
        thresholds = tuple(from_plain(one["up_to"], column.type) for one in branches if one["up_to"] is not None)
        missing_branch = next((at for at, one in enumerate(branches) if one["missing"]), None)
        rule = cls(column, len(branches), thresholds, missing_branch=missing_branch, fallback=plain["fallback"])
        rule = replace(rule, shown=tuple(from_plain(edge, column.type) for edge in plain.get("shown", ())))
        values = [from_plain(value, column.type) for one in branches for value in one["values"] or ()]
        value_branches = np.repeat(np.arange(len(branches)), [len(one["values"] or ()) for one in branches])
        if column.ordered:
            return replace(rule, specials=tuple(zip(values, value_branches.tolist(), strict=True)))
        return replace(rule, categories=array_of(values, column.type), category_branches=value_branches)


@dataclass(frozen=True)
class Predicate:
    """The rows of one branch: the listed `values` (perhaps none) or those in a range; and perhaps missing ones."""

    column: Column
    values: tuple[Value, ...] | None = None
    above: Value = None
    up_to: Value = None
    missing: bool = False
    shown: tuple[Value, Value] = (None, None)  # `above` and `up_to`, in words
    apart: tuple[Value, ...] = ()  # values that its range does not take

    @property
    def is_only_missing(self) -> bool:
        return self.values == ()

    @property
    def text(self) -> str:
        """Reads on from the column's name: `<= 12 or missing`."""
        if self.is_only_missing:
            return "is missing"
        return self._present_text() + (" or missing" if self.missing else "")

    def _present_text(self) -> str:
        kind = self.column.type
        if self.values is not None:
            names = [value_text(value, kind) for value in self.values]
            return f"= {names[0]}" if len(names) == 1 else f"in {{{listing(names)}}}"
        above, up_to = (value_text(end, kind) for end in self.shown)
        if self.above is None:
            return "is present" if self.up_to is None else f"<= {up_to}"
        return f"> {above}" if self.up_to is None else f"in ({above}, {up_to}]"

    @property
    def sql(self) -> str:
        """A condition that is true or false, never null."""
        value, is_missing, kind = value_sql(self.column), missing_sql(self.column), self.column.type
        if self.is_only_missing:
            return is_missing if self.missing else "FALSE"
        if self.values is not None:
            tests = [f"{value} IN ({', '.join(operand(one, kind) for one in self.values)})"]
        else:
            ends = ((">", self.above), ("<=", self.up_to))
            tests = [f"{value} {sign} {operand(end, kind)}" for sign, end in ends if end is not None]
            tests += [f"{value} <> {operand(one, kind)}" for one in self.apart]
        if self.missing:
            return f"({is_missing} OR {' AND '.join(tests) or 'TRUE'})"
        return f"({' AND '.join([f'NOT {is_missing}', *tests])})"

    def to_plain(self) -> Json:
        values = None if self.values is None else [to_plain(value) for value in self.values]
        return {"values": values, "above": to_plain(self.above), "up_to": to_plain(self.up_to), "missing": self.missing}
