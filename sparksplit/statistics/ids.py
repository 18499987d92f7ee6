"""`id_like`: whether a column names rows, or those whom the rows belong to, instead of describing them."""

from __future__ import annotations

import math
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sparksplit.counting.histograms import CategoricalHistogram, Histogram, NumericHistogram
from sparksplit.counting.statistic import BranchSums
from sparksplit.schema.arrays import floats_of
from sparksplit.schema.cells import rows_in
from sparksplit.schema.columns import Column
from sparksplit.statistics.features import FeatureStatistics

# Names are matched as lower-case words, so `CustomerID`, `customer-id` and `Customer Id` are all "customer id".
_PEOPLE = (
    "(cust|customer|client|user|member|subscriber|patient|account|acct|employee|emp|person|student|visitor|borrower"
    "|applicant|household|passenger|player)"
)
_RECORDS = "(order|invoice|transaction|txn|policy|loan|claim|ticket|session|record|row|case|serial|phone|card)"
_NUMBERED = " ?(id|no|nr|nbr|num|number|key|code|ref)"
_ID_OF_A_PERSON = re.compile(rf"(^| )({_PEOPLE}{_NUMBERED}|ssn)$|^id {_PEOPLE}$")
_A_PERSON = re.compile(
    rf"^{_PEOPLE}$|(^| )({_PEOPLE} ?name|e ?mail( address)?)$"
)  # as text; numbers count or time them
_ID = re.compile(rf"(^| )(id|uuid|guid|{_RECORDS}{_NUMBERED})$|^id ")
_SAVED_INDEX = re.compile(r"^(index level \d+|unnamed \d+( \d+)?|level 0)$")
# These are also the names of measurements, so only numbers that never repeat count as IDs under them.
_ID_IF_UNIQUE = re.compile(rf"(^| )(key|no|nr|number|serial|row|idx|[a-z]id)$|^(index|c 0|{_PEOPLE}|{_RECORDS})$")

_LEAST_UNIQUE_ROWS = 20  # fewer may be distinct by chance
_LEAST_REPEATING_VALUES = 100  # fewer are stores or regions, whatever they are called
_MOST_ROWS_PER_PERSON = 200  # new rows belong to new people, however much is known of the old
_MOST_ROWS_PER_ID = 40  # past that, `merchant_id` has a rate of its own to learn
# The share of Gini impurity that an ID removes, by the most rows per value. With 5% of labels flipped it is about 0.8.
_LEAST_PURITY = {_MOST_ROWS_PER_ID: 0.75, _MOST_ROWS_PER_PERSON: 0.85, math.inf: 0.95}
_LEAST_MINORITY_VALUES = 30  # fewer are hot spots
_SAMPLED_ROWS = 2000  # enough to show whether values repeat
PURE_VALUES = "each have nearly one label only, like an ID that repeats"
_REPEATING_NUMBERS = "it is named like an ID, and has few rows for each of its many whole numbers"
_LEAST_ROWS_PER_ENTITY = 1.5
_NO_SIGNAL = math.log(1e-3)


def _words(column: Column) -> str:
    name = column.name.rpartition(".")[2] if len(column.path) > 1 else column.name
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", " ", name).replace("#", " no")
    return " ".join(re.findall(r"[^\W\d_]+|\d+", name.lower()))


def _most_rows_per_value(column: Column) -> float:
    """Up to how many rows a value may have for the column's name to make it an ID. 0 if the name says nothing."""
    words = _words(column)
    if column.row_names or _SAVED_INDEX.search(words):
        return math.inf
    if _ID_OF_A_PERSON.search(words) or (not column.ordered and _A_PERSON.search(words)):
        return _MOST_ROWS_PER_PERSON
    return _MOST_ROWS_PER_ID if _ID.search(words) else 1 if _ID_IF_UNIQUE.search(words) else 0


def category_id_reason(histogram: CategoricalHistogram, values: int, sums: BranchSums, column: Column) -> str | None:
    """`sums` are over all the `values` and the missing rows, of which the histogram may list only some."""
    missing_rows = rows_in(histogram.missing)
    rows = rows_in(sums.totals) - missing_rows
    if (values >= _LEAST_UNIQUE_ROWS and values > rows / 2) or values == rows >= 6:
        return f"{values:,} distinct values in {rows:,.0f} rows: it names rows rather than describes them"
    # One filler, such as "none", may stand in all the rows that have no name of their own.
    if values >= _LEAST_REPEATING_VALUES and values > 0.9 * (rows - histogram.sizes.max()):
        return f"but for one common value, its {values:,} values hardly repeat: it names rows"
    allowed = _most_rows_per_value(column)
    if values < (_LEAST_UNIQUE_ROWS if allowed >= _MOST_ROWS_PER_PERSON else _LEAST_REPEATING_VALUES):
        return None
    sizes, repeats = sums.sizes
    typical = _median_size(sizes, np.where(sizes == missing_rows, repeats - 1, repeats))
    if typical <= allowed:
        return f"it is named like an ID, and has {values:,} values of about {typical:,.0f} rows each"
    # Under a rare label most values are pure by chance, and a few real hot spots can hold all of the rare class.
    purity, varying_rows = sums.purity(histogram.missing)
    strata = histogram.statistic.shape[1]
    if values < max(10 * strata, _LEAST_REPEATING_VALUES) or varying_rows / typical < _LEAST_MINORITY_VALUES:
        return None
    if purity >= min(least for most, least in _LEAST_PURITY.items() if typical <= most):
        return f"its {values:,} values {PURE_VALUES}"
    return None


def _median_size(sizes: np.ndarray, repeats: np.ndarray) -> float:
    """Half of the rows lie in values no larger."""
    rows = np.cumsum(sizes * repeats)
    return float(sizes[np.searchsorted(rows, rows[-1] / 2)])


def number_id_reason(histogram: NumericHistogram, column: Column, log_p: float) -> str | None:
    whole = whole_numbers(histogram, column)
    rows = histogram.sizes.sum()
    if whole is None or rows < _LEAST_UNIQUE_ROWS:
        return None
    fewest, most = _rows_per_value(whole)
    consecutive = most == 1 and int(whole.high[-1]) - int(whole.low[0]) + 1 == rows
    allowed = _most_rows_per_value(column)
    if most == 1 and (allowed or (consecutive and rows >= 500 and log_p > _NO_SIGNAL)):
        return "its whole numbers do not repeat: it numbers rows rather than describes them"
    if allowed == math.inf:
        return "it is the index that was saved with the table"
    # Saved counts may leave the rows per value open. A cut in thousands of IDs means nothing either way.
    if allowed > 1 and fewest <= allowed and rows / fewest >= _LEAST_REPEATING_VALUES:
        return _REPEATING_NUMBERS
    return None


def may_be_entity(feature: FeatureStatistics) -> bool:
    """Whether it looks like an ID that repeats."""
    column = feature.column
    reason, rows = feature.flags.get("id_like"), feature.rows - feature.missing_rows
    if not feature.every_value_seen:
        return reason == _REPEATING_NUMBERS or (names_people(column) and column.type == pa.int64() and not reason)
    is_id = bool(reason) or (names_people(column) and feature.values >= _LEAST_REPEATING_VALUES)
    return is_id and rows - feature.histogram.sizes.max() >= _LEAST_ROWS_PER_ENTITY * (feature.values - 1)


def would_repeat(histogram: Histogram, column: Column, rows: int) -> bool:
    """Whether so many new rows of this distribution would surely not look like an ID."""
    if _most_rows_per_value(column) or not len(histogram):
        return False
    if column.ordered:
        return column.type != pa.int64()  # a day's whole numbers may happen to be consecutive
    shares = histogram.sizes / histogram.sizes.sum()
    distinct = (1 - (1 - shares) ** rows).sum() + rows * shares[histogram.sizes == 1].sum()
    return bool(distinct < rows * (1 - shares.max()) / 4)


def names_people(column: Column) -> bool:
    return any(pattern.search(_words(column)) for pattern in (_ID_OF_A_PERSON, _A_PERSON))


def bins_to_sample(histogram: NumericHistogram, column: Column) -> np.ndarray:
    """Some bins to count value by value, where the verdict on a column hangs on how often its values repeat."""
    allowed = _most_rows_per_value(column)
    whole = whole_numbers(histogram, column) if 0 < allowed < math.inf else None
    if whole is not None:
        fewest, most = _rows_per_value(whole)
        if fewest <= allowed < most:
            shared = np.flatnonzero(~histogram.single_valued)
            shared = shared[len(shared) // 2 :]
            return shared[: np.searchsorted(np.cumsum(histogram.sizes[shared]), _SAMPLED_ROWS) + 1]
    return np.zeros(0, np.intp)


def _rows_per_value(histogram: NumericHistogram) -> tuple[float, float]:
    """The least and the most that the mean rows per value can be, going by bins that hold one value if many do."""
    sizes, alone = histogram.sizes, histogram.single_valued
    if alone.all() or alone.sum() >= _LEAST_REPEATING_VALUES:
        return (float(sizes[alone].mean()),) * 2
    if (
        sizes == histogram.spans
    ).all():  # a row for every number of every bin: repeats would have had to fill each gap exactly
        return 1.0, 1.0
    return float(sizes.sum() / histogram.most_values.sum()), float(sizes.sum() / (2 - alone).sum())


def whole_numbers(histogram: NumericHistogram, column: Column) -> NumericHistogram | None:
    """The histogram with the numbers themselves as keys, if they are all whole."""
    if column.levels:
        return None
    if column.type == pa.float64():  # pandas makes floats of whole numbers that have a null among them
        low, high = floats_of(histogram.low), floats_of(histogram.high)
        if max(-low[0], high[-1]) > 2**53 or not (
            np.array_equal(low, np.rint(low)) and np.array_equal(high, np.rint(high))
        ):
            return None
        return replace(histogram, low=low.astype(np.int64), high=high.astype(np.int64))
    return histogram if column.type == pa.int64() or getattr(column.type, "scale", None) == 0 else None
