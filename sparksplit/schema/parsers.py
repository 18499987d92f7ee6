"""From trimmed text to numbers, dates, times and booleans. Nothing else decides whether text is one of those."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.errors import SparksplitError
from sparksplit.schema.cell_bytes import CellBytes
from sparksplit.schema.columns import INSTANT, TIME_OF_DAY, Column
from sparksplit.schema.masks import how_many, null_where


@dataclass(frozen=True)
class Parser:
    type: pa.DataType
    fits: Callable[[pa.Array], pa.Array]
    convert: Callable[[pa.Array], pa.Array]  # of cells that fit
    style: str = ""  # the decimal mark or the order of a date's parts
    implies: tuple[str, ...] = ()
    start: str = ""  # a pattern that rules out most other text without compiling the full one


GLANCE = 32  # cells that rule out most parsers, before all are tried
_WHOLE = r"(0|[1-9]\d*)"  # leading zeros make a code
_SHORT_WHOLE = r"(0|[1-9]\d{0,17})"
_EXPONENT = r"([eE][+-]?\d+)?"
_SPACES = " \u00a0\u202f"
_CURRENCY = "[$€£¥₹]"
_UNIT_AFTER = rf"[{_SPACES}]?({_CURRENCY}|%)|[{_SPACES}][a-z]{{1,3}}"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # decimal mark, thousands mark


def _matches(pattern: str) -> Callable[[pa.Array], pa.Array]:
    return partial(pc.match_substring_regex, pattern=f"^({pattern})$")


def _formatted_pattern(style: str, whole: bool) -> str:
    """Numbers as spreadsheets show them: grouped, with a unit, or negative in the accountant's way."""
    mark, thousands = _MARKS[style]
    digits = rf"({_SHORT_WHOLE}|[1-9]\d{{0,2}}([{thousands}'{_SPACES}]\d{{3}}){{1,5}})"
    if not whole:
        digits = rf"({digits}({mark}\d*)?|{mark}\d+){_EXPONENT}"
    amount = rf"({_CURRENCY}[{_SPACES}]?)?{digits}"
    signed = f"[+\\-\u2212]?{amount}|{_CURRENCY}-{digits}|{amount}-"
    return rf"({signed})({_UNIT_AFTER})?|\({amount}({_UNIT_AFTER})?\)"


def _unformatted(text: pa.Array, style: str, arrow_type: pa.DataType) -> pa.Array:
    text = pc.replace_substring_regex(text, f"({_UNIT_AFTER})\\)?$", "")
    negative = pc.match_substring_regex(text, f"^{_CURRENCY}?[(\\-\u2212]|-$")
    clutter = f"^{_CURRENCY}?[(+\\-\u2212]|[)\\-]$|{_CURRENCY}|[{_MARKS[style][1]}'{_SPACES}]"
    numbers = pc.replace_substring(pc.replace_substring_regex(text, clutter, ""), ",", ".").cast(arrow_type)
    return pc.if_else(negative, pc.negate(numbers), numbers)


def units(text: pa.Array) -> set[str]:
    """The currency signs and units beside formatted numbers; "" for a number with none."""
    bare = pc.replace_substring_regex(text, f"[eE][+-]?\\d+|[\\d.,'()+\\-\u2212{_SPACES}]", "")
    return set(bare.unique().to_pylist())


def _cast(text: pa.Array, arrow_type: pa.DataType) -> pa.Array:
    return pc.ascii_ltrim(text, "+").cast(arrow_type)


def _fits_int64(text: pa.Array) -> pa.Array:
    fits = _matches(f"[+-]?{_WHOLE}")(text)
    if (pc.max(pc.binary_length(text)).as_py() or 0) <= 18:
        return fits
    digits = pc.ascii_lpad(pc.ascii_ltrim(text, "+-"), 20, "0")
    return pc.and_(fits, pc.and_(pc.equal(pc.binary_length(digits), 20), pc.less(digits, f"{2**63:020}")))


_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = rf"(?P<month>(?i:{'|'.join(_MONTHS)}))(?i:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d{4}|\d\d)"
_DATES = {
    "iso": rf"(?P<year>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}",
    "dmy": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    "mdy": rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
    "ymd": rf"(?P<year>\d\d)[-/.]{_MONTH}[-/.]{_DAY}",
    "day first": rf"{_DAY}\.?[- /]{_MONTH_NAME}[- /]{_YEAR}",
    "month first": rf"{_MONTH_NAME} {_DAY},? (?P<year>\d{{4}})",
}
_SECONDS = r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
_CLOCK = rf"(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d){_SECONDS}(?: ?(?P<half>[AaPp])[Mm])?"
_ZONE = r" ?(?:Z|UTC|(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)"
_DATE_START = r"\d+\W+\w+\W+\d|\w+\.? \d+,? \d"
_CLOCKS = {
    "date": ("", pa.date32()),
    "time": (f"(?:{_CLOCK})?", pa.timestamp("us")),
    "instant": (_CLOCK + _ZONE, INSTANT),
}


def _moments(text: pa.Array, pattern: str, arrow_type: pa.DataType) -> pa.Array:
    distinct = pc.dictionary_encode(text)
    found = pc.extract_regex(distinct.dictionary, f"^{pattern}$")
    parts = {field.name: pc.fill_null(part, "") for field, part in zip(found.type, found.flatten(), strict=True)}

    def part(name: str) -> pa.Array:
        return parts.get(name, pa.repeat("", len(found)))

    def number(digits: pa.Array) -> np.ndarray:
        return pc.ascii_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()

    year, day, hour, minute, second = (number(part(name)) for name in ("year", "day", "hour", "minute", "second"))
    if _MONTH_NAME in pattern:
        month = pc.fill_null(pc.index_in(pc.ascii_lower(part("month")), pa.array(_MONTHS)), -1).to_numpy() + 1
    else:
        month = number(part("month"))
    year = np.where(pc.binary_length(part("year")).to_numpy() == 2, year + np.where(year < 69, 2000, 1900), year)
    first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = first.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == first)
    valid &= (hour < 24) & (minute < 60) & (second < 60)
    if arrow_type == pa.date32():
        return pa.array(days, arrow_type, mask=~valid).take(distinct.indices)
    half = pc.ascii_lower(part("half")).to_numpy(zero_copy_only=False)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    offset = number(part("zone_hours")) * 60 + number(part("zone_minutes"))
    minute = minute - np.where(part("sign").to_numpy(zero_copy_only=False) == "-", -offset, offset)
    micros = ((days.astype(np.int64) * 24 + hour) * 60 + minute) * 60_000_000 + second * 1_000_000
    micros -= -number(pc.ascii_rpad(part("fraction"), 9, "0")) // 1000
    return pa.array(micros, mask=~valid).view(arrow_type).take(distinct.indices)


def _date_parser(style: str, clock: str) -> Parser:
    pattern, arrow_type = _CLOCKS[clock]
    convert = partial(_moments, pattern=_DATES[style] + pattern, arrow_type=arrow_type)
    implies = (f"{style} time",) if clock == "date" else ()
    return Parser(arrow_type, lambda text: convert(text).is_valid(), convert, style, implies, _DATE_START)


def _times_of_day(text: pa.Array) -> pa.Array:
    on_the_first_day = pc.binary_join_element_wise("1970-01-01", text, " ")
    return _moments(on_the_first_day, _DATES["iso"] + _CLOCK, pa.timestamp("us")).view(pa.int64()).view(TIME_OF_DAY)


def _formatted_parser(style: str, whole: bool) -> Parser:
    arrow_type = pa.int64() if whole else pa.float64()
    convert = partial(_unformatted, style=style, arrow_type=arrow_type)
    return Parser(
        arrow_type, _matches(_formatted_pattern(style, whole)), convert, style, (style,) if whole else (), r"\W*\d"
    )


_WIDE = pa.decimal128(38, 0)
_FLOAT = rf"[+-]?(({_WHOLE}(\.\d*)?|\.\d+){_EXPONENT}|(?i:inf|infinity))"
FORMATTED = {
    f"whole {style}" if whole else style: _formatted_parser(style, whole) for whole in (True, False) for style in _MARKS
}

# In order of preference.
PARSERS: dict[str, Parser] = {
    "integer": Parser(
        pa.int64(), _fits_int64, partial(_cast, arrow_type=pa.int64()), "", ("wide", "float", *FORMATTED)
    ),
    "wide": Parser(_WIDE, _matches(r"[+-]?(0|[1-9]\d{0,37})"), partial(_cast, arrow_type=_WIDE)),
    "float": Parser(pa.float64(), _matches(_FLOAT), partial(_cast, arrow_type=pa.float64()), "point", ("point",)),
    **FORMATTED,
    "boolean": Parser(pa.bool_(), _matches("(?i:true|false)"), lambda text: pc.equal(pc.ascii_lower(text), "true")),
    **{f"{style} {clock}": _date_parser(style, clock) for clock in _CLOCKS for style in _DATES},
    "clock": Parser(TIME_OF_DAY, lambda text: _times_of_day(text).is_valid(), _times_of_day, start=r"\d\d?:\d\d"),
}


def plain_numbers(text: CellBytes, skipped: np.ndarray) -> pa.Array | None:
    """A shortcut for cells like 12, -0.5 and 1e-07: their values, null where `skipped`, if all others are like that.

    Arrow's casts take more than `PARSERS` do, such as 007, 0x1F and nan. A cell's ends rule those out.
    """
    is_negative = text.first == ord("-")
    digits_start = text.starts + is_negative
    leading = text.at(digits_start)
    is_plain = _is_digit(leading) & _is_digit(text.last) & ~text.is_empty
    if not (is_plain | skipped).all():
        return None
    after_zeros = digits_start + 1
    has_leading_zero = (leading == ord("0")) & (after_zeros < text.stops) & ~skipped
    if has_leading_zero.any() and (has_leading_zero & (text.at(after_zeros) != ord("."))).any():
        return None
    cells = text.nulled(skipped)
    for arrow_type in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            cells[:GLANCE].cast(arrow_type)  # a cast that fails is slow
            return cells.cast(arrow_type)
    return None


def _is_digit(codes: np.ndarray) -> np.ndarray:
    return (codes >= ord("0")) & (codes <= ord("9"))


def parsers_of_plain(arrow_type: pa.DataType) -> set[str]:
    """Those that give the same values as `plain_numbers` did, where it gave this type."""
    name = "integer" if arrow_type == pa.int64() else "float"
    return {name, *PARSERS[name].implies}


def without(text: pa.Array, markers: pa.Array) -> pa.Array:
    """The text with these cells made null."""
    marked = pc.is_in(text, value_set=markers)
    return null_where(marked, text) if how_many(marked) else text


# What Spark's cast to a double takes, which `numeric` must agree with: leading zeros and NaN too.
_CASTABLE = r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity|nan))"
_ANY_NUMBER = re.compile(
    "|".join(f"(?:{one})" for one in (r"[+-]?\d+", *(_formatted_pattern(style, False) for style in _MARKS)))
)


def looks_like_number(cell: str) -> bool:
    """In any of the ways that a text file may write one."""
    return bool(_ANY_NUMBER.fullmatch(cell))


def parse_numbers(text: pa.Array, column: Column) -> pa.Array:
    """For `numeric`: doubles, with blank as missing."""
    text = pc.ascii_trim_whitespace(text)
    text = null_where(pc.equal(text, ""), text)
    if len(words := text.filter(pc.invert(_matches(_CASTABLE)(text)))):
        raise SparksplitError(
            f"Column {column.name!r} should hold numbers, but holds {words[0].as_py()!r}. "
            "If that means missing, add it to missing_values."
        )
    numbers = text.cast(pa.float64())
    for digits in text.filter(pc.greater_equal(pc.abs(numbers), 2.0**53)).unique().to_pylist():
        if digits.lstrip("+-").isdigit() and int(digits) != float(digits):
            raise SparksplitError(
                f"Column {column.name!r} is read as doubles, but {digits} is too long for a double. "
                "Cast the column to an integer or decimal type first."
            )
    return numbers


def parse_times(text: pa.Array, column: Column) -> pa.Array:
    return _parsed(text, PARSERS["clock"], column, "times like 09:30")


def parse_days(text: pa.Array, column: Column) -> pa.Array:
    """The ISO dates that the cells start with."""
    return _parsed(pc.utf8_slice_codeunits(text, 0, 10), PARSERS["iso date"], column, "dates like 2027-01-31")


def _parsed(text: pa.Array, parser: Parser, column: Column, expected: str) -> pa.Array:
    values = parser.convert(text)
    if values.null_count > text.null_count:
        misfit = text.filter(pc.and_(text.is_valid(), values.is_null()))[0].as_py()
        raise SparksplitError(f"Column {column.name!r} must hold {expected}, not {misfit!r}.")
    return values
