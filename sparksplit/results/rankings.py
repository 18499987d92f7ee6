"""The result of `rank`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Never

import pandas as pd

from sparksplit.algorithms.history import history_table
from sparksplit.algorithms.holdout import holdout_gains
from sparksplit.algorithms.plans import make_plan, options_for_other_data
from sparksplit.algorithms.scores import Scores
from sparksplit.algorithms.targets import with_target
from sparksplit.counting.request import ALL_ROWS, Group
from sparksplit.counting.statistic import Target
from sparksplit.counting.tables import CountTables
from sparksplit.engines.opening import Data
from sparksplit.errors import SparksplitError, nearest
from sparksplit.options.table import FOR_COUNT, NEED_CLASSES, Markers, Options, documented, options_among
from sparksplit.reports import pages, terminal
from sparksplit.reports.progress import progress_in_notebook
from sparksplit.reports.summaries import Provenance, RankingSummary, SegmentLine, SegmentsSummary
from sparksplit.results.features import Feature, feature_line, feature_summary
from sparksplit.results.labels import Context
from sparksplit.results.provenance import provenance
from sparksplit.results.segments import disagreements, flips
from sparksplit.results.splits import Split
from sparksplit.schema.columns import Column, Note, note_texts
from sparksplit.schema.values import Json, Value, to_plain
from sparksplit.sources.locations import PathLike
from sparksplit.sources.spark.sessions import Spark, needed_session
from sparksplit.statistics.metrics import RANKING_COLUMNS, Metrics, is_passed_over, ranked_metrics
from sparksplit.storage.documents import REPORT
from sparksplit.storage.records import Record, data_frame_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pyspark.sql import DataFrame, SparkSession


@dataclass(eq=False, repr=False, kw_only=True)
class Ranking:
    """Features, best first. Index it by a feature's name, or by its place from 0."""

    features: list[Feature]
    context: Context
    target: Target
    about: Provenance
    reader: str  # which reader ran, and why
    inputs: tuple[str, ...]  # the paths that were read
    notes: list[str] = field(default_factory=list)  # what was left out or converted
    segments: dict[Value, Ranking] = field(default_factory=dict)
    small_segments: dict[Value, int] = field(default_factory=dict)  # with their rows
    days: Sequence[CountTables] = ()  # of a window of saved counts: those of the leading features

    @property
    def label(self) -> str:
        return self.context.label

    @property
    def options(self) -> Options:
        return self.context.options

    @property
    def criterion(self) -> str:
        """The one that was used: "variance" for a numeric label."""
        return self.options.criterion

    @property
    def rows(self) -> int:
        return self.context.totals.rows

    @property
    def unlabelled_rows(self) -> int:
        """Rows that were left out because their label is missing."""
        return self.context.totals.unlabelled

    @property
    def classes(self) -> list[Value]:
        """Empty for a numeric label."""
        return self.context.label_summary.classes

    @property
    def class_counts(self) -> dict[Value, int]:
        return dict(self.context.label_summary.class_rows)

    @property
    def mean(self) -> float | None:
        """Of a numeric label."""
        return self.context.label_summary.mean

    @property
    def positive(self) -> Value:
        """The class that rates refer to."""
        return self.context.positive

    @property
    def impurity(self) -> float:
        """Of the label, before any split."""
        criterion = self.context.statistic.criterion(self.criterion)
        return criterion.impurity(self.context.totals.cells) * criterion.unit

    @cached_property
    def history(self) -> pd.DataFrame | None:
        """For a window of saved counts: the leading features' scores on each of its days."""
        return history_table(self.days, self.options) if self.days else None

    @property
    def best(self) -> Split | None:
        """The top feature's split, or None when nothing splits."""
        return self._contenders[0].split if self._contenders else None

    @property
    def close_runner_up(self) -> str | None:
        """The second feature, if the intervals of the first two gains overlap."""
        if len(self._contenders) < 2:
            return None
        first, second = self._contenders[:2]
        return second.name if first.gain_low <= second.gain_high and second.gain_low <= first.gain_high else None

    def top(self, count: int = 10) -> list[str]:
        """The names of the best features."""
        return [feature.name for feature in self.features[: max(count, 0)] if feature.statistics]

    def __getitem__(self, key: str | int) -> Feature:
        if isinstance(key, int) and -len(self) <= key < len(self):
            return self.features[key]
        if key not in self._by_name:
            raise SparksplitError(f"The ranking has no feature {key!r}. {nearest(key, self._by_name)}")
        return self._by_name[str(key)]

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def disagreements(self) -> pd.DataFrame:
        """With `by`: per feature, the segments where it scores highest and lowest, and whether that is beyond noise."""
        if not self.options.by:
            raise SparksplitError("This ranking has no segments. Rank with by= (--by).")
        return disagreements(self.features, {value: segment._by_name for value, segment in self.segments.items()})

    @documented
    @progress_in_notebook()
    def evaluate(
        self,
        holdout: Data | None = None,
        *,
        missing_values: Markers | None = None,
        table: str | None = None,
        where: str | None = None,
        input_format: str | None = None,
        header: bool | None = None,
        delimiter: str | None = None,
        encoding: str | None = None,
        skip_rows: int | None = None,
        header_rows: int | None = None,
        skip_footer: int | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        skip_ragged: bool | None = None,
        rename_duplicates: bool | None = None,
        sheet: str | None = None,
        spark: Spark = None,
        **unknown: Never,
    ) -> pd.DataFrame:
        """What each split's rates or means gain on other rows, beside its gain on the first ones. Takes one scan.

        `holdout` is any data that `rank` takes. It is read as the first rows were, but for the options given here.
        """
        given = options_among(locals(), unknown)
        splits = [feature.split for feature in self if feature.split]
        listed = {split.feature: split for split in splits if not split.truncated}
        gains: dict[str, float] = {}
        rows = 0
        if listed:
            inherited = options_for_other_data(self.options, list(listed))
            like = [*self.target.columns, *(split.rule.column for split in listed.values())]
            plan = with_target(make_plan(holdout, given, FOR_COUNT, spark, inherited=inherited, like=like))
            trained = {name: split.statistics for name, split in listed.items()}
            gains, rows = holdout_gains(
                plan, trained, self.context.totals, self.target.intervals, self.options.criterion
            )
        gained = pd.DataFrame(
            [(split.feature, split.text, split.score, split.gain, gains.get(split.feature), rows) for split in splits],
            columns=["feature", "split", "score", "gain", "holdout_gain", "holdout_rows"],
        )
        return gained.astype({"holdout_gain": float})

    def records(self) -> list[Record]:
        """The rows of `to_pandas()`, as dictionaries."""
        return [feature.record() for feature in self.features]

    def to_pandas(self) -> pd.DataFrame:
        """A row per feature, with every measure. docs/measures.md defines them."""
        return pd.DataFrame(self.records(), columns=RANKING_COLUMNS).astype(
            dict.fromkeys(("gain_bound", *NEED_CLASSES), float)
        )

    def to_spark(self, spark: SparkSession | None = None) -> DataFrame:
        """The table of `to_pandas()`, in this session or the active one."""
        return data_frame_of(needed_session(spark), self.records(), RANKING_COLUMNS)

    def to_dict(self) -> Json:
        """What `to_json()` holds."""
        plain = {"label": self.label, "rows": self.rows, "classes": [to_plain(name) for name in self.classes]}
        if self.mean is not None:
            plain |= {"criterion": self.criterion, "mean": self.mean, "variance": self.impurity}
        extras = {
            "unlabelled_rows": self.unlabelled_rows,
            "notes": self.notes,
            "segments": [{"segment": to_plain(name), **one.to_dict()} for name, one in self.segments.items()],
            "small_segments": [{"segment": to_plain(name), "rows": rows} for name, rows in self.small_segments.items()],
        }
        return plain | {"features": self.records()} | {name: extra for name, extra in extras.items() if extra}

    def to_json(self) -> str:
        """What `--format json` prints."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_text(self, top: int = terminal.TOP, blocks: bool = False) -> str:
        """What `print` shows, with this many features. `blocks` draws finer bars, which are not ASCII."""
        splitting = [feature for feature in self if feature.reason is None]
        return terminal.ranking_text(self._for_reports(splitting[:top], self._contenders[:1], top), blocks)

    def to_html(self, path: PathLike | None = None, failures: Sequence[str] = ()) -> str:
        """One offline page, also written to `path` if given. It opens with any `failures` of checks."""
        return REPORT.saved(pages.ranking_html(self.for_page(True), True, failures), path, self.inputs)

    def plot(self, top: int = 20) -> Figure:
        """A bar per feature, as a matplotlib figure."""
        from sparksplit.reports.charts import ranking_figure  # matplotlib is slow to import

        return ranking_figure(self.label, [feature_line(self[name]) for name in self.top(top)], self.options)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return pages.ranking_html(self.for_page(False), whole_page=False)

    @cached_property
    def _by_name(self) -> Mapping[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @cached_property
    def _contenders(self) -> list[Feature]:
        return [
            f for f in self if f.statistics and f.statistics.split and not is_passed_over(f.statistics, self.options)
        ]

    def for_page(self, whole_page: bool) -> RankingSummary:
        """What a page, or a notebook's cell, is drawn from."""
        listed, details = self.features[: pages.CELL_ROWS], pages.CELL_DETAILS
        splitting = [feature for feature in listed if feature.split]
        if whole_page:
            listed, splitting = self.features, [feature for feature in self if feature.split]
            details = len(splitting) if len(splitting) <= pages.PAGE_DETAILS else pages.DETAILS_OF_MORE
            if len(splitting) > details:  # the first few, and then those with flags
                splitting.sort(key=lambda feature: feature.rank > pages.PAGE_CHARTS and not feature.flags)
        detailed = sorted(splitting[:details], key=lambda feature: feature.rank)
        summary = self._for_reports(listed, detailed, pages.PAGE_DETAILS if whole_page else pages.CELL_ROWS)
        return replace(summary, history=self.history)

    def _for_reports(self, listed: Sequence[Feature], detailed: Sequence[Feature], segments: int) -> RankingSummary:
        contenders = set(self._contenders)
        weakest = min((feature.score for feature in contenders), default=math.inf)
        return RankingSummary(
            label=self.context.label_summary,
            options=self.options,
            impurity=self.impurity,
            features=len(self),
            lines=[feature_line(feature) for feature in listed],
            details=[feature_summary(feature) for feature in detailed],
            without_split={feature.name: reason for feature in self if (reason := feature.reason)},
            best=self.best.feature if self.best else None,
            sentence=self.best.sentence if self.best else None,
            leak=self._contenders[0].reasons.get("leak") if self._contenders else None,
            moved_ids=[f.name for f in self if f.split and f not in contenders and f.score > weakest and f.score > 0],
            about=self.about,
            close_runner_up=self.close_runner_up,
            least_q_value=min(feature.q_value for feature in self),
            segments=self._segments_summary(segments) if self.options.by else None,
            notes=self.notes,
            reader=self.reader,
        )

    def _segments_summary(self, most: int) -> SegmentsSummary:
        lines = []
        for value, segment in sorted(self.segments.items(), key=lambda item: -item[1].rows)[:most]:
            best = segment.best
            contrast = best.contrast if best else None
            lines.append(
                SegmentLine(
                    value=value,
                    rows=segment.rows,
                    score=best.score if best else None,
                    split=f"{best.feature} {contrast.branch}" if best and contrast else None,
                    rates=(contrast.inside, contrast.outside) if contrast else ("", ""),
                )
            )
        return SegmentsSummary(
            largest=lines,
            ranked=len(self.segments),
            small=self.small_segments,
            disagreements=self.disagreements(),
            flips=flips({value: segment._by_name for value, segment in self.segments.items()}),
        )


def ranking_of(
    scores: Scores,
    *,
    target: Target,
    columns: Sequence[Column],
    options: Options,
    reader: str,
    notes: Sequence[Note],
    inputs: tuple[str, ...],
    description: str,
) -> Ranking:
    assert target.label
    about = provenance(options, inputs, description)
    label, by_name = target.label, {column.name: column for column in columns}
    ids = (name for name, feature in scores.features[ALL_ROWS].items() if "id_like" in feature.flags)
    withheld = frozenset(name for name in ids if not by_name[name].listed)
    overall = scores.totals[ALL_ROWS]
    positive = overall.statistic.positive(overall.cells, options.positive)

    def ranked(group: Group) -> Ranking:
        totals, statistics = scores.totals[group], scores.features[group]
        context = Context(
            label, totals, options, totals.statistic.positive_or_default(totals.cells, positive), withheld
        )
        metrics = ranked_metrics(statistics, totals, options, context.positive)
        metrics |= {column.name: Metrics(_criterion=options.criterion) for column in columns if column.skipped}
        features = [
            Feature(**own.as_fields(), rank=rank, column=by_name[name], context=context)
            for rank, (name, own) in enumerate(metrics.items(), 1)
        ]
        return Ranking(features=features, context=context, target=target, about=about, reader=reader, inputs=inputs)

    ranking = ranked(ALL_ROWS)
    ranking.notes += [*target.notes(overall.statistic, overall.cells), *note_texts(notes, withheld)]
    for group in sorted(scores.totals.keys() - {ALL_ROWS}, key=lambda group: group.sort_key):
        assert group.segment
        if group in scores.features:
            ranking.segments[group.segment.value] = ranked(group)
        else:
            ranking.small_segments[group.segment.value] = scores.totals[group].rows
    return ranking
