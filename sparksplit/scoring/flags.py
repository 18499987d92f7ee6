"""Signs, read from a feature's counts, that its score should not be taken at face value."""

from __future__ import annotations

import math
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.model.arrays import NUMBER_PATTERN, floats_of
from sparksplit.model.columns import Column
from sparksplit.model.findings import Finding
from sparksplit.model.tables import MASS, ROWS, Bins, Categories
from sparksplit.scoring.category_luck import Margins, log_p_of_table, multiway_luck
from sparksplit.scoring.impurity import ENTROPY
from sparksplit.scoring.sums import Sums

FLAGS = (
    "constant",
    "mostly_missing",
    "id_like",
    "leak",
    "numeric_text",
    "maybe_code",
    "truncated",
    "approximate",
    "input_changed",
    "partial",
    "skipped",
)
CHANGED = {"input_changed": "its rows differed between two scans, so the result is that of one scan alone"}

_MOST, _NEARLY_ALL = 0.75, 0.95
_SIGNIFICANT = math.log(1e-3)
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|index|row|rownum|serial)$|^unnamed)|[a-z](Id|ID|Key)$")
_CODE_NAME = re.compile(r"(?i)(code|zip|postal)$")


def category_flags(table: Categories, values: int, sums: Sums, column: Column) -> dict[str, str]:
    flags = {}
    present = sums.totals[ROWS].sum() - table.missing[ROWS].sum()
    present_spread = ENTROPY.spread((sums.totals - table.missing)[MASS, :, None])[0]
    left_over = sums.entropy_spread - ENTROPY.spread(table.missing[MASS, :, None])[0]
    if (values >= 20 and values > present / 2) or values == present >= 6:
        flags["id_like"] = (
            f"{values:,} distinct values in {present:,.0f} rows: it names rows rather than describes them"
        )
    elif (
        values >= max(100, 10 * len(table.classes))
        and left_over < (1 - _MOST) * present_spread
        and sums.pure_rows > _MOST * present
    ):
        flags["id_like"] = f"most of its {values:,} values have one class only, like an ID that repeats"
    if column.type == pa.string() and not column.categorical and values > 5:
        text = pc.utf8_trim_whitespace(table.values)
        is_number = pc.and_not(pc.match_substring_regex(text, NUMBER_PATTERN), pc.match_substring_regex(text, r"^0\d"))
        others = table.values.filter(pc.invert(is_number))
        if len(others) <= max(1, len(table) // 10):
            but = f", but not {others[0].as_py()!r}" if len(others) else ""
            flags["numeric_text"] = f"its values look like numbers{but}; list it in numeric to cut it at a threshold"
    return flags


def number_flags(table: Bins, column: Column, cut_gain: float, log_p: float) -> dict[str, str]:
    if column.type == pa.float64():  # pandas makes floats of whole numbers that have a null among them
        low, high = floats_of(table.low), floats_of(table.high)
        if max(-low[0], high[-1]) > 2**53 or not (
            np.array_equal(low, np.rint(low)) and np.array_equal(high, np.rint(high))
        ):
            return {}
        table = replace(table, low=low.astype(np.int64), high=high.astype(np.int64))
    elif column.type != pa.int64() and getattr(column.type, "scale", None) != 0:
        return {}
    rows = table.sizes.sum()
    if rows >= 20 and (table.most_values == table.sizes).all():
        consecutive = int(table.high[-1]) - int(table.low[0]) + 1 == rows
        if _ID_NAME.search(column.name) or (consecutive and rows >= 500 and log_p > _SIGNIFICANT):
            return {"id_like": "its whole numbers do not repeat: it numbers rows rather than describes them"}
    if len(table) >= 3 and (_CODE_NAME.search(column.name) or _order_means_nothing(table, cut_gain)):
        return {"maybe_code": "its numbers look like codes, whose order means nothing; try listing it in categorical"}
    return {}


def _order_means_nothing(table: Bins, cut_gain: float) -> bool:
    """Values differ far more than one cut shows, and neighbours differ about as much as strangers."""
    common_values = table.sizes.sum() ** 2 / (table.sizes**2).sum()  # one heavy value, such as 0, is not a code
    if common_values < 4 or not table.single_valued.all():
        return False
    cells = table.cells[ROWS]
    each = _information(cells)
    if each < 1.5 * cut_gain or log_p_of_table(cells) > _SIGNIFICANT:
        return False
    in_pairs = [np.add.reduceat(cells, np.append(0, np.arange(first, len(table), 2)), -1) for first in (1, 2)]
    return bool(np.mean([_information(pairs) for pairs in in_pairs]) < 0.7 * each)


def _information(cells: np.ndarray) -> float:
    return ENTROPY.gain(cells) - multiway_luck(Margins.of(cells), ENTROPY)


def general_flags(finding: Finding) -> dict[str, str]:
    flags = {}
    table = finding.table
    missing_share = table.missing[ROWS].sum() / finding.totals[ROWS].sum()
    if finding.values + table.has_missing < 2:
        flags["constant"] = "it has only one value" if finding.values else "all its values are missing"
    if missing_share > 0.5:
        flags["mostly_missing"] = f"{missing_share:.1%} of its values are missing"
    entropy, luck = ENTROPY.impurity(finding.totals[MASS]), finding.information_luck
    explains_all = finding.information - luck >= _NEARLY_ALL * (entropy - luck) > 0
    if explains_all and finding.log_p < _SIGNIFICANT and "id_like" not in finding.flags:
        flags["leak"] = (
            f"it removes {finding.information / entropy:.1%} of the label's entropy; "
            "check that it is known before the label is"
        )
    return flags
