"""What an option accepts."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TypeGuard


@dataclass(frozen=True)
class Expected:
    """What an option accepts. `form` tells the command line how to read it."""

    description: str
    accepts: Callable[[object], bool]
    form: str = "text"


DIRECTIONS = {"auto": (1, -1), "ascending": (1,), "descending": (-1,), "none": (0,)}  # that a rate may take


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_rows_or_share(value: object) -> bool:
    return _is_number(value) and (0 < value <= 0.5 or (value >= 1 and value == int(value)))


def _is_encoding(value: object) -> bool:
    try:
        return isinstance(value, str) and isinstance("a".encode(value), bytes)  # codecs such as hex are not for text
    except (LookupError, ValueError):
        return False


def one_of(*choices: str) -> Expected:
    return Expected("one of " + ", ".join(choices), lambda value: isinstance(value, str) and value in choices)


def whole(least: int, most: float = math.inf) -> Expected:
    span = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
    return Expected(
        f"a whole number {span}",
        lambda value: _is_number(value) and isinstance(value, Integral) and least <= int(value) <= most,
        "number",
    )


TEXT = Expected("text", lambda value: isinstance(value, str) and value != "")
NAMES = Expected("a list of column names", lambda value: isinstance(value, tuple), "list")
SWITCH = Expected("true or false", lambda value: isinstance(value, bool), "switch")
NOT_NEGATIVE = Expected("a number of 0 or more", lambda value: _is_number(value) and value >= 0, "number")
ROWS_OR_SHARE = Expected(
    "a whole number of rows, a share above 0 and up to 0.5, or auto",
    lambda value: (isinstance(value, str) and value == "auto") or _is_rows_or_share(value),
    "number",
)
MARKERS = Expected("a list, or a list per column", lambda value: isinstance(value, tuple | dict), "markers")
ROWS_SHARE_OR_NONE = Expected(
    "a share from 0 to 0.5, or a whole number of rows",
    lambda value: (_is_number(value) and value == 0) or _is_rows_or_share(value),
    "number",
)
PER_COLUMN = Expected("a list per column", lambda value: isinstance(value, dict), "markers")
TRENDS = Expected(
    "auto, ascending, descending or none, or one of those per column",
    lambda value: all(
        isinstance(one, str) and one in DIRECTIONS for one in (value.values() if isinstance(value, dict) else [value])
    ),
    "choices",
)
ANYTHING = Expected("a value", lambda value: True)
DELIMITER = Expected(
    "one ASCII character, other than a quote or a line break",
    lambda value: isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n\0',
    "character",
)
ENCODING = Expected("an encoding such as utf-8 or cp1252", _is_encoding)
