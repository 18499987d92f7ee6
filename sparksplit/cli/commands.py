"""The commands. Each checks its settings, calls the library, prints, and returns the checks that failed."""

from __future__ import annotations

import sys
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import sparksplit as ss
from sparksplit.cli.invocations import Invocation
from sparksplit.errors import SparksplitError
from sparksplit.nightly.schedule import DEFAULT_WINDOW, schedule_problems
from sparksplit.options.table import (
    FOR_BINS,
    FOR_COUNT,
    FOR_INTERACTIONS,
    FOR_RANK,
    FOR_SCORING,
    FOR_SELECT,
    FOR_TREE,
    READING,
    names_in,
    read_options,
)
from sparksplit.progress import announce
from sparksplit.publishing import Days, publish, segment_records
from sparksplit.reports.layout import wrapped
from sparksplit.reports.terminal import TOP, history_text
from sparksplit.reports.words import left_out_lines, printable, rows_line
from sparksplit.results.checks import Check, failures, read_checks
from sparksplit.schema.sql import identifier
from sparksplit.schema.values import value_text
from sparksplit.storage.periods import as_day
from sparksplit.storage.records import Record
from sparksplit.storage.store import Store, partition_name

_SCHEDULE = {"window": DEFAULT_WINDOW, "baseline": None, "label_delay": 0, "time_zone": None}
_COUNTING = [name for name in names_in(FOR_COUNT) if name not in ("features", "exclude", "label", "criterion")]


def rank(run: Invocation) -> list[str]:
    checks, run_date = _checks(run, can_compare=False), None
    if run.get("run_date"):
        with run.collecting():
            run_date = as_day(run.get("run_date"), "run_date")
    if not run.get("store"):
        run.forbid(("last", "end"), "without --store")
        run.check(FOR_RANK)
        outputs = run.outputs(run.get("label"))
        ranking, window = ss.rank(run.data, spark=run.spark, **run.options()), None
    else:
        reading = names_in(READING) if run.paths or run.get("table") else []
        run.forbid([name for name in (*_COUNTING, "label_bins", "entity") if name not in reading], "to saved counts")
        run.check(FOR_SCORING)
        counts = _loaded(run, run.get("last"), run.get("end"))
        outputs = run.outputs(counts.label)
        options = {name: value for name, value in run.options().items() if name not in ("label", "exclude")}
        ranking, window = counts.rank(run.data, spark=run.spark if reading else None, **options), _days(counts)
    if run_date:
        ranking.about = replace(ranking.about, run_date=str(run_date))
    failed = failures(checks, ranking, None)
    publish(outputs, run_date or (window[1] if window else date.today()), window, ranking, None, failed)
    findings = list(map(str, failed))
    _show_ranking(run, ranking, findings)
    return findings


def _checks(run: Invocation, can_compare: bool, can_rank: bool = True) -> list[Check]:
    checks, problems = read_checks(run.get("fail_on", ()), can_compare, can_rank)
    run.problems += problems
    return checks


def _loaded(run: Invocation, last: int | None, end: str | date | None) -> ss.Counts:
    counts = ss.load(run.get("store"), last, end, exclude=run.get("exclude", ()), spark=run.spark)
    if counts.label and run.get("label", counts.label).casefold() != counts.label.casefold():
        raise SparksplitError(f"The store was counted for the label {counts.label!r}, not {run.get('label')!r}.")
    return counts


def _days(counts: ss.Counts) -> Days | None:
    try:
        days = [date.fromisoformat(name) for name in counts.partitions + counts.missing_days]
    except ValueError:
        return None
    return min(days), max(days)


def _show_ranking(run: Invocation, ranking: ss.Ranking, failed: list[str]) -> None:
    if run.get("report"):
        announce("Writing the report")
        ranking.to_html(run.get("report"), failed)
    left_out = [f"Counted {rows_line(ranking.context.label_summary)}."] if ranking.unlabelled_rows else []
    text = partial(ranking.to_text, run.get("top", TOP), _draws_blocks())
    run.show(text, ranking.to_json, partial(_records, ranking), [*left_out, *ranking.notes])


def _draws_blocks() -> bool:
    return bool(sys.stdout) and sys.stdout.isatty() and "utf" in (sys.stdout.encoding or "").lower()


def _records(ranking: ss.Ranking) -> list[Record]:
    return [record for _, record in segment_records(ranking)] if ranking.options.by else ranking.records()


def explain(run: Invocation) -> list[str]:
    run.check(FOR_RANK)
    name = run.get("feature")
    options = run.options()
    if name:
        options["features"] = [name]  # alone it leads, so its threshold is exact
    ranking = ss.rank(run.data, spark=run.spark, **options)
    feature = ranking[0]
    run.print(
        feature.split.explain() if feature.split else printable(f"{feature.name} has no split: {feature.reason}.")
    )
    return []


def tree(run: Invocation) -> list[str]:
    if run.get("format") != "sql":
        run.forbid(("probability_of",), "without --format sql")
    run.check(FOR_TREE, formats=("table", "json", "csv", "sql"))
    grown = ss.grow_tree(run.data, spark=run.spark, **run.options())
    if run.get("save"):
        grown.save(run.get("save"))
    if run.get("report"):
        grown.to_html(run.get("report"))

    def leaves() -> list[Record]:
        return [
            {
                "leaf": leaf.text,
                "condition": leaf.condition,
                "rows": leaf.rows,
                "prediction": value_text(leaf.prediction) if leaf.mean is None else leaf.mean,
            }
            | {f"rows_{value_text(name)}": rows for name, rows in leaf.counts.items()}
            for leaf in grown.leaves
        ]

    run.show(
        partial(grown.to_sql, run.get("probability_of")) if run.get("format") == "sql" else grown.__repr__,
        grown.to_json,
        leaves,
        [*left_out_lines(grown.left_out), *grown.notes],
    )
    return []


def select(run: Invocation) -> list[str]:
    run.check(FOR_SELECT)
    selection = ss.select(run.data, spark=run.spark, **run.options())
    if run.get("report"):
        selection.to_html(run.get("report"))
    run.show(
        selection.__repr__,
        selection.to_json,
        lambda: selection.to_pandas().to_dict("records"),
        [*left_out_lines(selection.left_out), *selection.notes],
    )
    return []


def interactions(run: Invocation) -> list[str]:
    run.check(FOR_INTERACTIONS)
    found = ss.interactions(run.data, spark=run.spark, **run.options())
    if run.get("report"):
        found.to_html(run.get("report"))
    notes = [*left_out_lines(found.left_out), *found.notes]
    run.show(lambda: found.to_text(run.get("top", TOP)), found.to_json, found.records, notes)
    return []


def bins(run: Invocation) -> list[str]:
    formats = ("table", "json", "csv", "sql")
    if run.get("store"):
        run.forbid(_COUNTING, "to saved counts")
        if run.paths:
            run.problems.append("Give a path or --store, not both.")
        run.check(("criterion", "rates", "bins"), formats)
        options = {name: value for name, value in run.options().items() if name not in ("label", "exclude")}
        binning = _loaded(run, run.get("last"), run.get("end")).fit_bins(**options)
    else:
        run.forbid(("last", "end"), "without --store")
        run.check(FOR_BINS, formats)
        binning = ss.fit_bins(run.data, spark=run.spark, **run.options())
    if run.get("save"):
        binning.save(run.get("save"))
    if run.get("report"):
        binning.to_html(run.get("report"))

    def text() -> str:
        if run.get("format") != "sql":
            return binning.to_text(run.get("top", TOP))
        return ",\n".join(f"{sql} AS {identifier([name + '_woe'])}" for name, sql in binning.to_sql().items())

    run.show(text, binning.to_json, binning.records, [*left_out_lines(binning.left_out), *binning.notes])
    return []


def count(run: Invocation) -> list[str]:
    run.require("store", "partition")
    with run.collecting():
        partition_name(run.get("partition", "none"))
    run.check(FOR_COUNT)
    options, _ = read_options(run.options(), FOR_COUNT)
    earlier = Store(run.get("store"), run.spark).prepare(options, run.inputs, replaced=[run.get("partition")])
    counts = ss.count(run.data, spark=run.spark, like=ss.Counts(earlier) if earlier else None, **run.options())
    counts.save(run.get("store"), run.get("partition"), spark=run.spark)
    saved = f"Saved {run.get('partition')}: {counts.tables.rows:,} rows, {len(counts.features):,} features."
    run.print("\n".join(wrapped([saved, *counts.notes])))
    return []


def compare(run: Invocation) -> list[str]:
    checks = _checks(run, can_compare=True, can_rank=False)
    if run.get("store"):
        run.forbid(_COUNTING, "to saved counts")
        if run.paths:
            run.problems.append("Give two paths or --store, not both.")
        run.check(FOR_SCORING)
        today = _loaded(run, run.get("last", 1), run.get("end"))
        window = _days(today)
        start = window[0] if window else date.today()
        baseline = _loaded(run, run.get("baseline_last", run.get("last", 1)), start - timedelta(1))
        options = run.options(FOR_SCORING) | {"features": run.get("features")}
    else:
        run.forbid(("last", "end", "baseline_last"), "without --store")
        if len(run.paths) != 2:
            run.problems.append("Give two paths, today's and the baseline's, or --store.")
        run.check((*FOR_COUNT, *FOR_SCORING))
        baseline = ss.count(run.paths[1], spark=run.spark, **run.options(FOR_COUNT))
        today = ss.count(run.paths[0], spark=run.spark, like=baseline, **run.options(FOR_COUNT))
        options = run.options(FOR_SCORING)
    comparison = ss.compare(today, baseline, **options)
    failed = list(map(str, failures(checks, None, comparison)))
    if run.get("report"):
        comparison.to_html(run.get("report"), failed)
    run.show(lambda: comparison.to_text(run.get("top", TOP)), comparison.to_json, comparison.records, comparison.notes)
    return failed


def history(run: Invocation) -> list[str]:
    run.require("store")
    run.check(FOR_SCORING)
    scores = ss.score_history(run.get("store"), run.get("last"), run.get("end"), spark=run.spark, **run.options())

    run.show(
        lambda: history_text(scores, run.get("top")),
        lambda: scores.to_json(orient="records", indent=2, double_precision=15),
        lambda: scores.to_dict("records"),
    )
    return []


def scheduled(run: Invocation) -> list[str]:
    if run.get("config"):
        from sparksplit.cli.config import read_config  # no other command needs YAML

        from_file = read_config(run.get("config"), run.problems)
        if run.get("path") or run.get("table"):  # either flag replaces the file's choice of data
            from_file = {name: value for name, value in from_file.items() if name not in ("path", "table")}
        run.values = from_file | run.values
    run.require("date_column", "store", "run_date")
    if bool(run.get("path")) == bool(run.get("table")):
        run.problems.append("Give the data as either path (--path) or table (--table).")
    own = {name: run.get(name, default) for name, default in _SCHEDULE.items()}
    run.problems += schedule_problems(run.get("date_column", "day"), run.get("run_date", "yesterday"), *own.values())
    _checks(run, can_compare=True)
    run.check((*FOR_COUNT, *FOR_SCORING))

    passed_on = ("date_column", "store", "run_date", "fail_on", "output", "output_table", "report")
    settings = own | {name: run.get(name) for name in passed_on if name in run.values}
    night = ss.scheduled(run.get("path") or None, spark=run.spark, **settings, **run.options())

    def records() -> list[Record]:
        return _records(night.ranking) if night.ranking else night.comparison.records() if night.comparison else []

    notes = [*night.notes, *(night.ranking.notes if night.ranking else ())]
    run.show(lambda: night.to_text(run.get("top", TOP), _draws_blocks()), night.to_json, records, notes)
    return night.failures
