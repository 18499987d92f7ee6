"""What an option accepts."""

from __future__ import annotations

import codecs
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


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_rows_or_share(value: object) -> bool:
    return _is_number(value) and (0 < value <= 0.5 or (value >= 1 and value == int(value)))


def _is_encoding(value: object) -> bool:
    try:
        return bool(isinstance(value, str) and codecs.lookup(value))
    except LookupError:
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
ANYTHING = Expected("a value", lambda value: True)
CHARACTER = Expected("one character", lambda value: isinstance(value, str) and len(value) == 1, "character")
ENCODING = Expected("an encoding such as utf-8 or cp1252", _is_encoding)
