"""A column as sparksplit sees it: one of a few Arrow types, whichever reader it came from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace

import pyarrow as pa
import pyarrow.types as types

from sparksplit.schema.values import Json, Value, from_key, from_plain, to_key, to_plain

INSTANT = pa.timestamp("us", "UTC")
TIME_OF_DAY = pa.time64("us")

Note = tuple[str | None, str]  # the column that it is about, if any, and its text


def note_texts(notes: Iterable[Note], withheld: Collection[str] = ()) -> list[str]:
    """Notes quote cells, so those on `withheld` columns are left out."""
    return [text for name, text in notes if name not in withheld]


@dataclass(frozen=True)
class TextReading:
    """How a text file's cells became a column's values, so that new text can be read alike."""

    parser: str | None  # None: they stayed text
    markers: tuple[str, ...]  # cells that meant missing
    spellings: tuple[tuple[str, int], ...] = ()  # of a label whose spellings were merged, with their rows
    reversible: bool = False  # whole numbers whose text is known from their values
    encoding: str | None = None  # if one was named

    @classmethod
    def from_plain(cls, plain: Json) -> TextReading:
        markers, spellings = tuple(plain["markers"]), tuple(map(tuple, plain["spellings"]))
        return cls(plain["parser"], markers, spellings, plain["reversible"], plain["encoding"])


def usual_spellings(spellings: Mapping[str, int]) -> dict[str, str]:
    """Of spellings that differ only in case, the most frequent, by their case-folded form."""
    return {one.casefold(): one for one in sorted(spellings, key=lambda one: (-spellings[one], one), reverse=True)}


@dataclass(frozen=True)
class Column:
    name: str
    path: tuple[str, ...]  # through structs
    stored: pa.DataType  # the standard type that readers deliver
    skipped: str = ""  # why it cannot be split, if so
    categorical: bool = False
    from_text: bool = False
    missing_values: tuple[Value, ...] = ()
    collated: bool = False  # Spark would compare its text loosely
    slot: int | None = None  # its place in an MLlib vector
    levels: tuple[Value, ...] = ()  # a category's values in their declared order, if it has one
    row_names: bool = False  # saved as the table's index
    reading: TextReading | None = field(default=None, compare=False)
    trimmed: bool = False  # its text is compared without the blanks around it, as a text file's cells are
    listed: bool = field(default=False, compare=False)  # in `features` or `categorical`, so its values may be kept

    @property
    def type(self) -> pa.DataType:
        return pa.float64() if self.from_text else self.stored

    @property
    def ordered(self) -> bool:
        return not self.categorical and (is_number(self.type) or types.is_temporal(self.type))

    @property
    def kind(self) -> str:
        if self.skipped:
            return "skipped"
        if not self.ordered:
            return "categorical"
        if types.is_time(self.type):
            return "time"
        return "date" if types.is_date(self.type) else "timestamp" if types.is_timestamp(self.type) else "numeric"

    def value_at(self, key: int) -> Value:
        """The value behind a bin's key."""
        return self.levels[key] if self.levels else from_key(key, self.type)

    def key_of(self, value: Value) -> int:
        return self.levels.index(value) if self.levels else to_key(value, self.type)

    def to_plain(self) -> Json:
        return {
            "name": self.name,
            "path": list(self.path),
            "type": str(self.stored),
            "skipped": self.skipped,
            "categorical": self.categorical,
            "from_text": self.from_text,
            "missing_values": [to_plain(value) for value in self.missing_values],
            "collated": self.collated,
            "slot": self.slot,
            "levels": [to_plain(value) for value in self.levels],
            "row_names": self.row_names,
            "reading": self.reading and asdict(self.reading),
            "listed": self.listed,
        }

    @classmethod
    def from_plain(cls, plain: Json) -> Column:
        stored = _type_named(plain["type"])
        rest = {key: plain[key] for key in ("name", "skipped", "categorical", "from_text", "collated", "slot")}
        markers = tuple(from_plain(value, stored) for value in plain["missing_values"])
        rest["levels"] = tuple(
            from_plain(value, stored) for value in plain.get("levels", ())
        )  # format 1 has none of these
        rest |= {"row_names": plain.get("row_names", False), "listed": plain.get("listed", False)}
        rest["reading"] = plain.get("reading") and TextReading.from_plain(plain["reading"])
        return cls(path=tuple(plain["path"]), stored=stored, missing_values=markers, **rest)


def is_number(arrow_type: pa.DataType) -> bool:
    return types.is_integer(arrow_type) or types.is_floating(arrow_type) or types.is_decimal(arrow_type)


def standard_type(arrow_type: pa.DataType) -> pa.DataType | None:
    """The type that holds these values without loss, or None if they cannot be split."""
    if types.is_dictionary(arrow_type):
        return standard_type(arrow_type.value_type)
    if isinstance(arrow_type, pa.BaseExtensionType):
        return standard_type(arrow_type.storage_type)
    if types.is_uint64(arrow_type):
        return pa.decimal128(20, 0)
    if types.is_integer(arrow_type):
        return pa.int64()
    if types.is_floating(arrow_type):
        return pa.float64() if types.is_float64(arrow_type) else pa.float32()
    if types.is_decimal(arrow_type):
        return pa.decimal128(arrow_type.precision, arrow_type.scale) if arrow_type.precision <= 38 else None
    if types.is_timestamp(arrow_type):
        return INSTANT if arrow_type.tz else pa.timestamp("us")
    if types.is_date(arrow_type):
        return pa.date32()
    if types.is_time(arrow_type):
        return TIME_OF_DAY
    if types.is_duration(arrow_type):
        return pa.duration("us")
    if types.is_boolean(arrow_type) or types.is_null(arrow_type):
        return arrow_type
    if str(arrow_type) in ("string", "large_string", "string_view"):
        return pa.string()
    if str(arrow_type) in ("binary", "large_binary", "binary_view") or types.is_fixed_size_binary(arrow_type):
        return pa.binary()
    return None


def is_nominal(metadata: Json) -> bool:
    """Whether MLlib's description of a column or slot, as `StringIndexer` writes it, says codes without an order."""
    return metadata.get("type") == "nominal" and not metadata.get("ord")


def wider_type(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """The standard type for values of both, if there is one."""
    pair = {first, second} - {pa.null()}
    if len(pair) < 2:
        return pair.pop() if pair else pa.null()
    if pair == {pa.date32(), pa.timestamp("us")}:
        return pa.timestamp("us")
    if not all(map(is_number, pair)):
        return None
    if any(map(types.is_floating, pair)):
        return None if any(map(types.is_decimal, pair)) else pa.float64()
    decimals = [one if types.is_decimal(one) else pa.decimal128(19, 0) for one in pair]
    scale = max(one.scale for one in decimals)
    precision = scale + max(one.precision - one.scale for one in decimals)
    return pa.decimal128(precision, scale) if precision <= 38 else None


def column_at(path: tuple[str, ...], arrow_type: pa.DataType) -> Column:
    stored = standard_type(arrow_type)
    if stored is None:
        return unsplittable(path, re.split(r"[<\[(]", str(arrow_type))[0])
    return Column(".".join(path), path, stored)


def unsplittable(path: tuple[str, ...], type_name: str) -> Column:
    return Column(".".join(path), path, pa.null(), skipped=f"its type, {type_name}, cannot be split")


def leaf_columns(fields: Iterable[pa.Field], parent: tuple[str, ...] = ()) -> Iterator[Column]:
    for child in fields:
        if types.is_struct(child.type):
            yield from leaf_columns(child.type, (*parent, child.name))
        else:
            yield column_at((*parent, child.name), child.type)


def named_apart(columns: Iterable[Column]) -> list[Column]:
    """Where a column called `a.b` meets field b of struct a, the column takes backticks, as in Spark.

    A vector's slot whose name another column has takes the vector's name too, and failing that its place.
    """
    columns = list(columns)
    for spelling in ("{vector}.{name}", "{vector}[{slot}]"):
        uses = Counter(column.name for column in columns)
        columns = [
            replace(c, name=spelling.format(vector=".".join(c.path), name=c.name, slot=c.slot))
            if c.slot is not None and uses[c.name] > 1
            else c
            for c in columns
        ]
    nested = Counter(column.name for column in columns if len(column.path) > 1)
    return [
        replace(column, name=f"`{column.name}`") if len(column.path) == 1 and nested[column.name] else column
        for column in columns
    ]


def _type_named(name: str) -> pa.DataType:
    if decimal := re.fullmatch(r"decimal128\((\d+), (-?\d+)\)", name):
        return pa.decimal128(int(decimal[1]), int(decimal[2]))
    return INSTANT if name == str(INSTANT) else pa.type_for_alias(name)
