"""Where a run's results go, and in what rows: for `rank` and the nightly run alike."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import permutations
from typing import TYPE_CHECKING

from sparksplit.errors import SparksplitError, raise_together
from sparksplit.progress import announce
from sparksplit.results.checks import Failure
from sparksplit.results.comparisons import Comparison
from sparksplit.results.rankings import Ranking
from sparksplit.schema.values import value_text
from sparksplit.sources.locations import PathLike, locate
from sparksplit.sources.spark.sessions import needed_session
from sparksplit.storage.documents import document_location
from sparksplit.storage.records import Record
from sparksplit.storage.sinks import COLUMNS, DRIFT_MEASURES, Output, TableOutput, path_output
from sparksplit.storage.writer import check_outside
from sparksplit.version import __version__

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_RECORDED = ("columns", "target", "entity", "segments", "scoring", "rates", "reading")  # groups of options
Days = tuple[date, date]  # the first and the last


def check_apart(places: Mapping[str, PathLike | None], session: SparkSession | None) -> None:
    """Of `store`, `output` and `report`. The first two may hold nothing else, or the next run would refuse them."""
    paths = {
        name: str(document_location(place) if name == "report" else locate(place, session))
        for name, place in places.items()
        if place
    }
    for inner, outer in permutations(paths, 2):
        if f"{paths[inner]}/".startswith(f"{paths[outer]}/"):
            raise SparksplitError(
                f"--{inner} lies inside --{outer}, which must hold nothing else. Choose another location."
            )


def checked_outputs(
    output: PathLike | None, table: str | None, label: str | None, inputs: Sequence[str], session: SparkSession | None
) -> list[Output]:
    """Refuses, before any scan, a location that holds something else."""
    outputs: list[Output] = []
    if output:
        at_path = path_output(str(output), session)
        check_outside(at_path.location, inputs)
        outputs.append(at_path)
    if table:
        outputs.append(TableOutput(needed_session(session), table))
    problems = []
    for own in outputs:
        try:
            own.check(label)
        except (SparksplitError, OSError) as error:
            problems.append(str(error))
    raise_together(problems)
    return outputs


def publish(
    outputs: Sequence[Output],
    run_date: date,
    window: Days | None,
    ranking: Ranking | None,
    comparison: Comparison | None,
    failures: Sequence[Failure],
) -> None:
    records = _result_records(run_date, window, ranking, comparison, failures) if outputs else []
    for output in outputs if records else ():
        announce("Writing the results")
        output.write(records, run_date)


def segment_records(ranking: Ranking) -> list[tuple[Ranking, Record]]:
    """The features of all rows and then of each segment, each with the ranking that it is from."""
    named = [(None, ranking), *((value_text(value), segment) for value, segment in ranking.segments.items())]
    return [(own, {"segment": name} | record) for name, own in named for record in own.records()]


def _result_records(
    run_date: date,
    window: Days | None,
    ranking: Ranking | None,
    comparison: Comparison | None,
    failures: Sequence[Failure],
) -> list[Record]:
    options = ranking.options.changed(_RECORDED) if ranking else {}
    if ranking and ranking.criterion != "entropy":
        options["criterion"] = ranking.criterion
    start, end = window or (None, None)
    shared = dict.fromkeys(COLUMNS) | {
        "run_date": run_date,
        "window_start": start,
        "window_end": end,
        "label": ranking.label if ranking else comparison and comparison.label,
        "options": json.dumps(options, default=str, sort_keys=True),
        "version": __version__,
    }
    ranked = [shared | {"rows": own.rows} | record for own, record in segment_records(ranking)] if ranking else []
    overall = {record["feature"]: record for record in ranked if record["segment"] is None}
    unranked = []  # such as a column that is gone
    for change in comparison.records() if comparison else ():
        if (record := overall.get(change["feature"])) is None:
            unranked.append(record := shared | {"feature": change["feature"]})
        record |= {name: change[name] for name in ("psi", *DRIFT_MEASURES)}
        record |= {"drift": " ".join(change["changes"]), "drift_description": change["description"]}
    for record in (*overall.values(), *unranked):
        own = [failure for failure in failures if failure.feature in (None, record["feature"])]
        record["failed_checks"] = " ".join(map(str, own)) or None
    return ranked + unranked
