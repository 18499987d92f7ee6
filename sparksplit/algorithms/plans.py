"""Options checked against the data's columns. Every mistake is reported together, before any scan."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pyarrow as pa

from sparksplit.algorithms.resolver import Resolver
from sparksplit.counting.request import BySegment, Request
from sparksplit.counting.statistic import Target
from sparksplit.engines.datasets import Dataset
from sparksplit.engines.opening import Data, open_data
from sparksplit.errors import NeedsSpark, RunFailure, SparksplitError, raise_together, together
from sparksplit.options.table import (
    FOR_COUNT,
    FOR_SCORING,
    NEED_CLASSES,
    READING,
    Given,
    Options,
    flag,
    names_in,
    read_options,
)
from sparksplit.schema.columns import Column, Note, is_number
from sparksplit.schema.parsers import looks_like_number
from sparksplit.sources.spark.sessions import Spark
from sparksplit.statistics.classes.target import ClassTarget, is_continuous, mostly_numbers


@dataclass(frozen=True)
class Plan:
    dataset: Dataset
    options: Options
    target: Target
    columns: tuple[Column, ...]  # the features, with those that must be skipped
    segment: Column | None
    notes: tuple[Note, ...]
    day: Column | None = None
    entity: Column | None = None

    @property
    def features(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if not column.skipped)

    @property
    def needs_label_scan(self) -> bool:
        """To tell whether the label is continuous."""
        label, options = self.target.label, self.options
        return bool(label and may_be_continuous(label) and options.criterion == "auto" and not options.label_bins)

    def request(self) -> Request:
        grouping = BySegment(self.segment, self.day, self.dataset.zone) if self.segment or self.day else None
        return Request(self.target, self.features, grouping, entity=self.entity)

    @contextmanager
    def staged(self, many_scans: bool) -> Iterator[Plan]:
        """The same plan over a copy of the rows, where computing them for each scan would cost more."""
        dataset, columns = self.dataset, self.request().columns
        scans_label = self.options.label_bins or self.needs_label_scan
        if not (many_scans or scans_label or any(column.ordered for column in self.features)):
            yield self  # categories need no later pass
            return
        with dataset.engine.staged(dataset.source, columns, many_scans) as source:
            yield replace(self, dataset=replace(dataset, source=source))


def make_plan(
    data: Data | None,
    given: Given,
    groups: Collection[str],
    spark: Spark,
    day: str | None = None,
    inherited: Given | None = None,
    like: Sequence[Column] = (),
    may_be_gone: Collection[str] = (),
) -> Plan:
    """`inherited` options were given for other data, and need not apply to this. Text is read `like` its columns."""
    options, problems = read_options({**(inherited or {}), **given}, groups)
    if any(problem.startswith(f"{name} must") for problem in problems for name in names_in(READING)):
        raise_together(problems)  # without these, the data might be misread
    try:
        dataset = open_data(data, options, spark, like)
    except SparksplitError as error:
        if not problems or isinstance(error, NeedsSpark | RunFailure):
            raise
        raise together([*problems, str(error)]) from error.__cause__
    present = {name.casefold() for column in dataset.source.columns for name in (column.name, column.path[0])}
    options = options.without_columns([name for name in may_be_gone if name.casefold() not in present])
    options = options.spelled_as([column.name for column in dataset.source.columns])
    resolver = Resolver(dataset.source.columns, options, problems)
    roles = {role: getattr(options, role) for role in ("label", "weight", "frequency", "by", "entity")}
    roles["date_column"] = day
    label, weight, frequency, segment, entity, day_column = map(resolver.single, roles, roles.values())
    columns = resolver.features(set(roles.values()))
    used = {*roles.values(), *(column.name for column in columns)}
    problems += [error for name, error in dataset.source.deferred_errors.items() if name in used]
    problems += _idle_options(options, set(given), dataset, resolver)
    if label and options.label_bins and not label.ordered:
        problems.append(f"label_bins needs a numeric label, and {label.name!r} is not one.")
    problems += _mistyped_label(label, dataset) or criterion_problems(label, options)
    if label is None and options.label and options.header and _lacks_header(dataset):
        problems.append(f"If the file's first line is data, give {flag('header', False)}.")
    raise_together(problems)
    notes = tuple((name, note) for name, note in dataset.source.notes if name is None or name in used)
    return Plan(dataset, options, ClassTarget(label, weight, frequency), columns, segment, notes, day_column, entity)


def may_be_continuous(label: Column) -> bool:
    return is_number(label.type) and label.ordered


def criterion_problems(label: Column | None, options: Options) -> list[str]:
    if label is None or options.criterion != "variance":
        return []
    if not (is_number(label.type) or label.type == pa.bool_()):
        return [f"criterion variance needs a numeric label, and {label.name!r} holds {label.type}."]
    if label.categorical or options.label_bins:
        option = "label_bins" if options.label_bins else "categorical"
        return [f"criterion variance takes {label.name!r} as a number, and {option} as classes. Choose one."]
    needing = [f"rank_by {options.rank_by}"] if options.rank_by in NEED_CLASSES else []
    needing += [] if options.positive is None else ["positive"]
    return [
        f"{option} needs classes, and the label {label.name!r} is taken as a number. Leave it out, or make classes: "
        f"list the label in categorical, or cut it with {flag('label_bins', 10)}."
        for option in needing
    ]


def _mistyped_label(label: Column | None, dataset: Dataset) -> list[str]:
    """A cell of a text file that is not a number must not turn amounts into classes."""
    rows = dict(label.reading.spellings) if label and label.reading and not label.from_text else {}
    if not (label and is_continuous(len(rows), sum(rows.values())) and mostly_numbers(rows)):
        return []
    causes = [note for name, note in dataset.source.notes if name == label.name and "read as text" in note]
    return [f"The label holds amounts. {cause} Or correct it; or, for classes, use categorical." for cause in causes]


def _idle_options(options: Options, given: set[str], dataset: Dataset, resolver: Resolver) -> list[str]:
    """A problem for each option that would be ignored."""
    changed = given & options.changed(["columns", "scoring", "rates", *READING]).keys()
    source_format = dataset.source.text_format
    idle = {"csv": ["sheet"], "xlsx": ["delimiter", "encoding"], None: names_in(["text files"])}[source_format]
    problems = [
        f"{name} does not apply to {dataset.source.description}. Leave it out." for name in idle if name in changed
    ]
    if "min_rows" in changed and not options.by:
        problems.append("min_rows is the smallest segment, so it needs by. The smallest branch is min_leaf.")
    if "header_rows" in changed and not options.header:
        problems.append("header_rows does not apply without a header. To drop lines at the top, use skip_rows.")
    if "missing_values" in changed and source_format is None:  # any cell of a text file may hold any marker
        problems += resolver.impossible_markers()
    return problems


def _lacks_header(dataset: Dataset) -> bool:
    is_text = dataset.source.text_format is not None
    return is_text and sum(looks_like_number(column.name) for column in dataset.source.columns) > 1


def options_for_other_data(
    options: Options, features: Sequence[str], also: Collection[str | None] = ()
) -> dict[str, object]:
    """The options that read these features, and any columns in `also`, from other data in the same way."""
    needed = {*features, options.label, options.weight, options.frequency, *also}
    given = options.changed(["columns", "criterion", "text files"]) | {"features": features, "exclude": ()}

    def still_needed(names: Sequence[str]) -> list[str]:
        """A struct's name stands for its parts."""
        return [name for name in names if name in needed or any(one.startswith(f"{name}.") for one in features)]

    given |= {"categorical": still_needed(options.categorical), "numeric": still_needed(options.numeric)}
    if isinstance(options.missing_values, dict):
        given["missing_values"] = {name: markers for name, markers in options.missing_values.items() if name in needed}
    return given


def scoring_options(given: Given, groups: Collection[str] = FOR_SCORING) -> tuple[Options, list[str]]:
    """What can still be chosen once rows are counted: the scoring options, `features` and `exclude`."""
    choosing = {name: value for name, value in given.items() if name in ("features", "exclude")}
    scoring, problems = read_options({name: value for name, value in given.items() if name not in choosing}, groups)
    chosen, _ = read_options(choosing, FOR_COUNT)
    return replace(scoring, features=chosen.features, exclude=chosen.exclude), problems
