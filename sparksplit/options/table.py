"""Every option, once: its default, its check and its help. The library, the commands and config files share them."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, TypeVar

from sparksplit.errors import nearest
from sparksplit.limits import MAX_CLASSES, MAX_FITTED_BINS
from sparksplit.options.expected import (
    ANYTHING,
    DELIMITER,
    ENCODING,
    MARKERS,
    NAMES,
    NOT_NEGATIVE,
    PER_COLUMN,
    ROWS_OR_SHARE,
    ROWS_SHARE_OR_NONE,
    SWITCH,
    TEXT,
    TRENDS,
    Expected,
    one_of,
    whole,
)

CRITERIA = ("auto", "entropy", "gini", "error", "variance")
METHODS = ("joint", "jmi", "mrmr", "cmim")
MEASURES = (
    "score",
    "gain",
    "gain_ratio",
    "p_value",
    "q_value",
    "information",
    "symmetrical_uncertainty",
    "impurity_removed",
    "chi_square",
    "cramers_v",
    "information_value",
)

NEED_CLASSES = ("gain_ratio", "information", "symmetrical_uncertainty", "chi_square", "cramers_v", "information_value")

_LEAST_AUTO_LEAF, _MOST_AUTO_LEAF, _AUTO_LEAF_SHARE = 2, 5, 0.01

_PER_COLUMN = ("missing_values", "monotonic", "special_values", "cuts")

Documented = TypeVar("Documented", bound=Callable[..., object])
Markers = Sequence[object] | Mapping[str, Sequence[object]]
Given = Mapping[str, object]  # options by name, as yet unchecked


def _option(default: object, group: str, expected: Expected, help: str) -> Any:
    return field(default=default, metadata={"group": group, "expected": expected, "help": help})


@dataclass(frozen=True)
class Options:
    label: str = _option(None, "columns", TEXT, "the column to explain")
    features: tuple[str, ...] | None = _option(None, "columns", NAMES, "columns to use (default: all the others)")
    exclude: tuple[str, ...] = _option((), "columns", NAMES, "columns to leave out")
    categorical: tuple[str, ...] = _option((), "columns", NAMES, "numbers that are really codes")
    numeric: tuple[str, ...] = _option((), "columns", NAMES, "text that is really numbers")
    missing_values: tuple[object, ...] | dict[str, tuple[object, ...]] | None = _option(
        None,
        "columns",
        MARKERS,
        "values that mean missing, everywhere or in one column: ['?', 'unknown'] or {'pdays': [-1]} in Python, and "
        "'?,unknown' or 'pdays=-1' in a command",
    )
    weight: str | None = _option(None, "columns", TEXT, "a column of sampling weights")
    frequency: str | None = _option(None, "columns", TEXT, "a column saying how many rows each row stands for")
    label_bins: int | None = _option(
        None, "target", whole(2, MAX_CLASSES), "cut a numeric label into this many quantile classes"
    )
    entity: str | None = _option(
        None, "entity", TEXT, "the column that says whose row it is, so that scores hold for new customers"
    )
    by: str | None = _option(None, "segments", TEXT, "also rank within each value of this column")

    criterion: str = _option(
        "auto",
        "criterion",
        one_of(*CRITERIA),
        "the impurity: auto is variance for a continuous label, and else entropy",
    )
    split: str = _option("auto", "scoring", one_of("auto", "binary", "multiway"), "the kind of split")
    rank_by: str = _option("score", "scoring", one_of(*MEASURES), "the measure that orders features")
    min_leaf: float | str = _option(
        1, "scoring", ROWS_OR_SHARE, "the smallest branch, in rows or as a share; auto, in trees, is 2 to 5 rows"
    )
    tolerance: float = _option(1e-3, "scoring", NOT_NEGATIVE, "how far a gain may lie below its bound; 0 is exact")
    positive: object = _option(
        None, "rates", ANYTHING, "the class that rates refer to (default: 1, true or the rarest)"
    )
    min_rows: int = _option(30, "scoring", whole(1), "segments with fewer rows are reported, not ranked")

    max_depth: int = _option(3, "tree", whole(1, 30), "the most splits from root to leaf")
    min_gain: float = _option(0.0, "tree", NOT_NEGATIVE, "a node splits only if it gains this much")

    k: int | None = _option(None, "selection", whole(1), "how many features to pick (default: while any adds more)")
    method: str = _option("joint", "selection", one_of(*METHODS), "how to weigh a candidate against picks")

    max_bins: int = _option(6, "bins", whole(2, MAX_FITTED_BINS), "the most bins, beside special and missing values")
    min_bin: float = _option(0.05, "bins", ROWS_SHARE_OR_NONE, "the smallest bin, as a share or in rows")
    monotonic: str | dict[str, str] = _option(
        "auto", "bins", TRENDS, "how a number's rate must run: auto, ascending, descending or none; or 'age=none'"
    )
    special_values: tuple[object, ...] | dict[str, tuple[object, ...]] | None = _option(
        None, "bins", MARKERS, "values that get a bin each, written like missing_values"
    )
    cuts: dict[str, tuple[object, ...]] | None = _option(
        None, "bins", PER_COLUMN, "edges fixed by hand: {'age': [25, 40]} in Python, and 'age=25,40' in a command"
    )

    table: str | None = _option(None, "reading", TEXT, "a catalog table to read instead of a path")
    where: str | None = _option(None, "reading", TEXT, "a Spark SQL condition that rows must meet")
    input_format: str | None = _option(
        None, "reading", one_of("parquet", "delta", "csv", "xlsx", "orc", "json"), "default: from the files"
    )

    header: bool = _option(True, "text files", SWITCH, "without one, columns are named _c0, _c1, ...")
    delimiter: str | None = _option(
        None, "text files", DELIMITER, "the separator, 'tab' or 'space' (default: detected)"
    )
    encoding: str | None = _option(None, "text files", ENCODING, "default: detected")
    skip_rows: int | None = _option(None, "text files", whole(0), "lines above the header (default: detected)")
    header_rows: int | None = _option(None, "text files", whole(1), "lines in the header; the first has the names")
    skip_footer: int | None = _option(None, "text files", whole(0, 100), "rows to drop at the end, such as totals")
    decimal: str | None = _option(None, "text files", one_of("point", "comma"), "the decimal mark (default: detected)")
    date_order: str | None = _option(None, "text files", one_of("dmy", "mdy", "ymd"), "how to read 01/02/03")
    skip_ragged: bool = _option(False, "text files", SWITCH, "drop and count rows with too few or too many cells")
    rename_duplicates: bool = _option(False, "text files", SWITCH, "name repeated columns a, a_2, a_3")
    sheet: str | None = _option(None, "text files", TEXT, "the worksheet (default: the one that has the label)")

    def leaf_rows(self, rows: float) -> int:
        """`min_leaf` in rows, for a table of this many."""
        if isinstance(self.min_leaf, str):
            return min(max(int(rows * _AUTO_LEAF_SHARE), _LEAST_AUTO_LEAF), _MOST_AUTO_LEAF)
        return max(1, math.ceil(self.min_leaf * rows - 1e-9)) if self.min_leaf < 1 else int(self.min_leaf)

    def markers(self, column: str) -> tuple[object, ...]:
        if isinstance(self.missing_values, dict):
            return self.missing_values.get(column, ())
        if column in (self.weight, self.frequency):
            return ()
        # A list for all columns is meant for the features: its -1 or 0 must not remove a class.
        is_label = column == self.label
        return tuple(one for one in self.missing_values or () if not (is_label and re.match(r"-?\d", str(one))))

    def spelled_as(self, columns: Collection[str]) -> Options:
        """With each column's name in the data's own case, where just one column matches. Spark ignores case too."""
        spellings: dict[str, list[str]] = {}
        for column in columns:
            spellings.setdefault(column.casefold(), []).append(column)

        def spelled(names: Any) -> Any:
            if isinstance(names, dict):
                return {spelled(name): markers for name, markers in names.items()}
            if isinstance(names, tuple):
                return tuple(map(spelled, names))
            found = spellings.get(names.casefold(), []) if names else []
            return found[0] if len(found) == 1 else names

        naming = ["label", "features", "exclude", "categorical", "numeric", "weight", "frequency", "entity", "by"]
        naming += [name for name in _PER_COLUMN if isinstance(getattr(self, name), dict)]
        return replace(self, **{name: spelled(getattr(self, name)) for name in naming})

    def without_columns(self, gone: Collection[str]) -> Options:
        """With no mention of these, whatever their case."""
        folded = {name.casefold() for name in gone}

        def kept(names: Any) -> Any:
            if isinstance(names, dict):
                return {name: markers for name, markers in names.items() if name.casefold() not in folded}
            return names and tuple(name for name in names if name.casefold() not in folded)

        naming = ["features", "exclude", "categorical", "numeric"]
        naming += ["missing_values"] if isinstance(self.missing_values, dict) else []
        return replace(self, **{name: kept(getattr(self, name)) for name in naming})

    def names_label(self, cells: Iterable[str]) -> bool:
        return self.label is not None and self.label.casefold() in map(str.casefold, cells)

    def changed(self, groups: Collection[str]) -> dict[str, object]:
        """The options of these groups that are not at their defaults."""
        chosen = {spec.name: getattr(self, spec.name) for spec in fields(self) if spec.metadata["group"] in groups}
        return {name: value for name, value in chosen.items() if value != SPECS[name].default}


SPECS = {spec.name: spec for spec in fields(Options)}

READING = ("reading", "text files")
FOR_SCORING = ("criterion", "scoring", "rates")
FOR_COUNT = ("columns", "segments", "criterion", *READING)
FOR_RANK = ("columns", "target", "entity", "segments", *FOR_SCORING, *READING)
FOR_TREE = ("columns", "target", "entity", *FOR_SCORING, "tree", *READING)
FOR_INTERACTIONS = ("columns", "target", "entity", "criterion", "rates", *READING)
FOR_BINS = ("columns", "criterion", "rates", "bins", *READING)
FOR_SELECT = ("columns", "target", "entity", "criterion", "selection", *READING)


def names_in(groups: Collection[str]) -> list[str]:
    return [name for name, spec in SPECS.items() if spec.metadata["group"] in groups]


def read_options(given: Given, groups: Collection[str]) -> tuple[Options, list[str]]:
    """The valid options, and a sentence for each mistake, so that all of them can be reported together."""
    allowed = names_in(groups)
    valid: dict[str, Any] = {}
    problems = []
    for name, value in given.items():
        if name not in allowed:
            problems.append(f"There is no option {name!r} here. {nearest(name, allowed)}")
        elif value is not None:
            expected = SPECS[name].metadata["expected"]
            tidied = _tidied(value, expected)
            if expected.accepts(tidied):
                valid[name] = tidied
            else:
                problems.append(f"{name} must be {expected.description}, not {value!r}.")
    if given.get("label") is None and not {"target", "bins"}.isdisjoint(groups) and "label" in allowed:
        problems.append("Name the column to explain with label= (--label).")
    return Options(**valid), problems


def _tidied(value: object, expected: Expected) -> object:
    if expected is TRENDS and isinstance(value, Mapping):
        return {str(column): _tidied(own, TRENDS) for column, own in value.items()}
    if expected is TRENDS and (value is None or isinstance(value, bool)):
        return "auto" if value else "none"
    if expected in (MARKERS, PER_COLUMN) and isinstance(value, Mapping):
        return {str(column): _as_tuple(markers) for column, markers in value.items()}
    if expected is MARKERS:
        return _as_tuple(value)
    if expected is NAMES:
        return tuple(str(name) for name in _as_tuple(value))
    if expected is TEXT and isinstance(value, Integral) and not isinstance(value, bool):
        return str(value)  # pandas allows numbers as column names
    if expected is DELIMITER and value in ("tab", "\\t", "space"):
        return " " if value == "space" else "\t"
    return value


def _as_tuple(value: object) -> tuple[object, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else (value,)


def flag(name: str, value: object) -> str:
    """How a message spells an option, for the command line and for Python."""
    if isinstance(value, bool):
        return f"--{'' if value else 'no-'}{name.replace('_', '-')} ({name}={value})"
    return f"--{name.replace('_', '-')} {value} ({name}={value!r})"


def documented(function: Documented) -> Documented:
    """Adds a line to the docstring for each option among the parameters, so that `help` shows them."""
    names = [name for name in inspect.signature(function).parameters if name in SPECS]
    lines = "".join(f"\n    {name}: {help_of(name, with_default=False)}" for name in names)
    function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOptions (see docs/options.md):{lines}"
    return function


def help_of(name: str, with_default: bool = True) -> str:
    spec = SPECS[name]
    expected = spec.metadata["expected"]
    text = spec.metadata["help"]
    if expected.description.startswith("one of"):
        text += f"; {expected.description}"
    if with_default and spec.default not in (None, ()) and expected.form != "switch":
        text += f" (default: {spec.default})"
    return text


def options_among(arguments: Given, unknown: Given) -> dict[str, object]:
    """Of a function's `locals()`. Unknown names stay in, to be reported with the other mistakes."""
    given = {name: value for name, value in arguments.items() if name in SPECS and value is not None}
    if arguments.get("monotonic", "") is None:  # the one option whose None is not its default
        given["monotonic"] = "none"
    return given | dict(unknown)
