"""Whether a label is taken as classes or as a number. Under `criterion="auto"` its values decide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sparksplit.algorithms.label_bins import label_histogram, label_request, with_label_classes
from sparksplit.algorithms.plans import Plan, criterion_problems, may_be_continuous
from sparksplit.counting.histograms import Totals
from sparksplit.counting.request import ALL_ROWS
from sparksplit.counting.statistic import Target
from sparksplit.counting.tables import CountTables
from sparksplit.engines.variety import has_many_values, has_narrow_range
from sparksplit.errors import SparksplitError, raise_together
from sparksplit.limits import MAX_CLASSES
from sparksplit.options.table import Options
from sparksplit.sources.spark.frames import Frame
from sparksplit.statistics.classes.target import MOST_PLAIN_CLASSES, is_continuous
from sparksplit.statistics.ids import whole_numbers
from sparksplit.statistics.means.from_classes import as_moments
from sparksplit.statistics.means.target import MeanTarget


def with_target(plan: Plan, like: Target | None = None) -> Plan:
    """The plan with its criterion settled, after at most one scan of the label. `like` is that of earlier counts."""
    options, target = plan.options, plan.target
    if target.label is None:
        return plan
    if options.criterion == "auto":
        is_number = plan.needs_label_scan and (isinstance(like, MeanTarget) or _is_continuous(plan, like is not None))
        options = replace(options, criterion="variance" if is_number else "entropy")
        raise_together(criterion_problems(target.label, options))
    if options.criterion == "variance":
        target = MeanTarget(target.label, target.weight, target.frequency)
    return with_label_classes(replace(plan, options=options, target=target))


def _is_continuous(plan: Plan, had_classes: bool) -> bool:
    assert plan.target.label
    if isinstance(source := plan.dataset.source, Frame) and not source.is_costly:
        has_many = has_many_values(source, plan.target.label, MOST_PLAIN_CLASSES, MAX_CLASSES)
        may_drop_rows = plan.target.weight or plan.target.frequency
        if has_many is False or (has_many and not may_drop_rows):
            return has_many
    if has_narrow_range(plan.dataset.for_narrow(label_request(plan)), plan.target.label, MOST_PLAIN_CLASSES):
        return False
    if (histogram := label_histogram(plan)) is None:
        return False
    if len(histogram) > MAX_CLASSES or not histogram.single_valued.all():
        return True
    if had_classes and whole_numbers(histogram, plan.target.label) is not None:
        return False  # one small day must not turn a store of classes into one of means
    return is_continuous(len(histogram), histogram.sizes.sum())


def settled_criterion(parts: Sequence[CountTables], options: Options) -> Options:
    """For counts that are harmonised, by the rule that would apply to all their rows."""
    parts = [part for part in parts if part.labelled_rows] or [parts[0].labelled()]
    target = parts[0].target
    assert target.label
    if isinstance(target, MeanTarget):
        if options.criterion not in ("auto", "variance"):
            raise SparksplitError(
                f"These counts hold the mean of {target.label.name!r}, and criterion {options.criterion!r} needs its "
                "classes. Leave criterion out, or count again with the label in categorical."
            )
        options = replace(options, criterion="variance")
    elif options.criterion == "auto":
        totals = Totals.merged([part.totals[ALL_ROWS] for part in parts])
        is_number = may_be_continuous(target.label) and is_continuous(len(totals.statistic.strata), totals.rows)
        options = replace(options, criterion="variance" if is_number else "entropy")
    raise_together(criterion_problems(target.label, options))
    return options


def suited_to(tables: CountTables, options: Options) -> CountTables:
    """What can be scored of them, under a settled criterion."""
    tables = tables.labelled()
    return as_moments(tables) if options.criterion == "variance" else tables
