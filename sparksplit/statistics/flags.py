"""Signs, read from a feature's counts, that its score should not be taken at face value."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from sparksplit.counting.histograms import CategoricalHistogram, NumericHistogram, Totals
from sparksplit.counting.statistic import BranchSums
from sparksplit.errors import counted
from sparksplit.options.table import flag
from sparksplit.schema.columns import Column
from sparksplit.schema.parsers import PARSERS
from sparksplit.statistics.features import FeatureStatistics
from sparksplit.statistics.ids import category_id_reason, may_be_entity, names_people, number_id_reason, whole_numbers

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
CHANGED = "its rows differed between two scans, so the result is that of one scan alone"

_CODE_NAME = re.compile(r"(?i)(code|zip|postal)$")
_LEAST_COMMON_CODES = 4  # one heavy value, such as 0, among rare ones is not a code
_FEW_VALUES = 5  # text with no more than this loses little by being a category
_LEAK_SIGNIFICANCE = math.log(1e-3)
_LEAKED_SHARE = 0.95  # of the label's entropy, or variance
_MOST_LUCK = 0.5  # of the same
_MOST_INTERVALS = 20


def category_flags(histogram: CategoricalHistogram, values: int, sums: BranchSums, column: Column) -> dict[str, str]:
    flags = {}
    if reason := category_id_reason(histogram, values, sums, column):
        flags["id_like"] = reason
    if column.type == pa.string() and not column.categorical and values > _FEW_VALUES:
        words = histogram.values.filter(pc.invert(PARSERS["float"].fits(pc.utf8_trim_whitespace(histogram.values))))
        if len(words) <= max(1, len(histogram) // 10):
            but = f", but not {words[0].as_py()!r}" if len(words) and not flags else ""  # an ID's values stay unsaid
            flags["numeric_text"] = f"its values look like numbers{but}; list it in numeric to cut it at a threshold"
    return flags


def number_flags(histogram: NumericHistogram, column: Column, log_p: float) -> dict[str, str]:
    if reason := number_id_reason(histogram, column, log_p):
        return {"id_like": reason}
    is_named_so = bool(_CODE_NAME.search(column.name))
    may_be_codes = len(histogram) >= 3 and (is_named_so or histogram.single_valued.all())
    if may_be_codes and whole_numbers(histogram, column) and (is_named_so or _acts_like_codes(histogram)):
        return {"maybe_code": "its numbers look like codes, whose order means nothing; try listing it in categorical"}
    return {}


def _acts_like_codes(histogram: NumericHistogram) -> bool:
    sizes = histogram.sizes
    common_values = sizes.sum() ** 2 / (sizes**2).sum()
    return common_values >= _LEAST_COMMON_CODES and histogram.statistic.order_means_nothing(histogram.cells)


def general_flags(feature: FeatureStatistics) -> dict[str, str]:
    flags = {}
    if feature.is_constant:
        flags["constant"] = "it has only one value" if feature.values else "all its values are missing"
    if (missing_share := feature.missing_rows / feature.rows) > 0.5:
        flags["mostly_missing"] = f"{missing_share:.1%} of its values are missing"
    if reason := _leak_reason(feature):
        flags["leak"] = reason
    return flags


def _leak_reason(feature: FeatureStatistics) -> str | None:
    if feature.log_p > _LEAK_SIGNIFICANCE:
        return None
    entropy = feature.statistic.information.impurity(feature.totals)
    reason: str | None
    if _gives_the_label_away(feature, entropy):
        reason = f"it removes {feature.information / entropy:.1%} of the label's {feature.statistic.information.name}"
    else:
        histogram = feature.histogram
        single_valued = histogram.single_valued if isinstance(histogram, NumericHistogram) else None
        reason = feature.statistic.leak_reason(histogram.cells, histogram.missing, feature.totals, single_valued)
    return reason and f"{reason}; check that it is known before the label is"


def _gives_the_label_away(feature: FeatureStatistics, entropy: float) -> bool:
    luck = feature.information_luck
    if luck > _MOST_LUCK * entropy:
        return False  # its values are too small for their purity to mean much
    if feature.intervals > max(_MOST_INTERVALS, 2 * feature.statistic.shape[1]):
        return False  # any number that a customer's rows share is pure in enough intervals
    return feature.information - luck >= _LEAKED_SHARE * (entropy - luck) > 0


def leak_notes(features: Mapping[str, FeatureStatistics]) -> list[str]:
    """For results that use these features and have no flags to show."""
    reasons = {name: _leak_reason(feature) for name, feature in features.items()}
    return [f"{name} may be a leak: {reason}." for name, reason in reasons.items() if reason]


def entity_notes(entity: Column | None, totals: Totals, features: Mapping[str, FeatureStatistics]) -> list[str]:
    """What became of rows without an entity; or, if none was given, that one may be needed."""
    if entity:
        kept_together = (
            f"{entity.name!r} is missing in {counted(totals.without_entity, 'row')}, which count as one entity. If "
            "they belong to different people, give each an ID of its own."
        )
        return [kept_together] if totals.without_entity else []
    ids = [feature.column for feature in features.values() if may_be_entity(feature)]
    if not ids:
        return []
    name = max(ids, key=names_people).name
    return [
        f"{name!r} looks like an ID that repeats. Rows that share one are not independent, so a feature may score well "
        f"just by telling them apart. For results that hold for new ones, give {flag('entity', name)}."
    ]


def why_unusable(feature: FeatureStatistics, with_ids: bool) -> str | None:
    """Why trees and selection leave a feature out, if they do. `with_ids` lets them use what is like an ID."""
    if feature.is_constant:
        return "it has only one value"
    if not with_ids and "id_like" in feature.flags:
        amounts = "; if they are amounts, listing it in numeric names any cell that is no number"
        return feature.flags["id_like"] + (amounts if "numeric_text" in feature.flags else "")
    return feature.flags.get("truncated")
