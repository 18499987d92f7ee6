"""The exceptions that users see, and helpers that word it."""

import difflib
import re
from collections.abc import Iterable, Sequence

LISTED = 5  # items that a sentence names
_URI_LOGIN = re.compile(r"(?<=://)[^\s/@:]+:[^\s@]*@")
_URI_PARAMETERS = re.compile(r"(\w://[^\s?;]*)[?;][^\s'\"=]*=[^\s'\"]*")


class SparksplitError(Exception):
    """A mistake in the input or the options. The message names the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


class RunFailure(SparksplitError):
    """Spark or the machine failed, through no mistake in the input."""


class ChecksFailed(SparksplitError):
    """A nightly run wrote its results, and some of its checks failed."""


class NoRows(SparksplitError):
    """The data, or the part of it that was asked for, is empty."""


class NeedsSpark(SparksplitError):
    """Only Spark can do this, and the caller ruled Spark out."""


def without_credentials(text: str) -> str:
    """Drop the login and the parameters, where tokens travel, from every URI in the text."""
    return _URI_PARAMETERS.sub(r"\1", _URI_LOGIN.sub("", text))


def together(problems: Sequence[str]) -> SparksplitError:
    return SparksplitError("\n  - ".join([f"{len(problems)} problems:", *problems]) if problems[1:] else problems[0])


def raise_together(problems: Sequence[str]) -> None:
    if problems:
        raise together(problems)


def nearest(name: object, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or else lists some."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    folded = str(name).casefold()
    if close := difflib.get_close_matches(folded, by_folded):
        same_letters = [candidate for candidate in close if sorted(candidate) == sorted(folded)]
        return f"Did you mean {by_folded[(same_letters or close)[0]]!r}?"
    return f"Choose from {listing([repr(candidate) for candidate in by_folded.values()], 12)}."


def listing(items: Sequence[str], most: int = LISTED) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
