"""The result of `grow_tree`."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Never

import pandas as pd
import pyarrow as pa

from sparksplit.algorithms.prediction import Predictor
from sparksplit.engines.opening import Data
from sparksplit.errors import LISTED, SparksplitError, counted
from sparksplit.options.table import Markers, documented, options_among
from sparksplit.reports import pages, terminal, words
from sparksplit.reports.progress import progress_in_notebook
from sparksplit.reports.summaries import LabelSummary, NodeLine, Provenance, TreeSummary
from sparksplit.results.labels import Branch, Outcomes, label_summary
from sparksplit.schema.arrays import array_of
from sparksplit.schema.columns import Column
from sparksplit.schema.sql import literal
from sparksplit.schema.values import Value, from_plain, to_plain, value_text
from sparksplit.sources.locations import PathLike
from sparksplit.splitting.rule import Predicate, Rule
from sparksplit.splitting.tree import ROOT, Node, NodePath, nested_case_sql
from sparksplit.statistics.classes.statistic import ClassCounts, class_named
from sparksplit.storage.documents import REPORT, TREE

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

FORMAT = 2


@dataclass(eq=False, repr=False, kw_only=True)
class Tree:
    """A decision tree, to read, to apply, or to save."""

    label_column: Column  # its type is that of the predictions
    outcomes: Outcomes
    criterion: str
    nodes: dict[NodePath, Node]
    unlabelled_rows: int
    notes: list[str]
    left_out: dict[str, str] = field(default_factory=dict)  # columns that no node could use, with the reason
    positive: Value = None  # the class whose rate the leaves show, if one was asked for
    about: Provenance | None = None
    inputs: tuple[str, ...] = ()  # the paths that it was grown from

    @property
    def label(self) -> str:
        return self.label_column.name

    @property
    def classes(self) -> tuple[Value, ...]:
        """Empty for a numeric label."""
        return self.outcomes.classes

    @property
    def depth(self) -> int:
        return max(map(len, self.nodes))

    @property
    def features(self) -> list[str]:
        """Those that it splits on."""
        return list(dict.fromkeys(rule.column.name for rule in self._rules.values()))

    @property
    def leaves(self) -> list[Branch]:
        """Their conditions divide the training rows exactly."""
        return [self._branch(path) for path in self._leaf_paths]

    def rules(self) -> list[str]:
        """One readable line per leaf."""
        return [f"if {leaf.text} then {self._verdict(leaf)}" for leaf in self.leaves]

    def to_sql(self, probability_of: Value = None) -> str:
        """One Spark SQL `CASE` expression that gives the predicted class or mean, or else the rate of that class."""
        if probability_of is not None and not self.classes:
            raise SparksplitError(f"probability_of names a class, and this tree predicts the mean of {self.label!r}.")
        wanted = None if probability_of is None else class_named(self.classes, probability_of, "probability_of")

        def leaf_sql(path: NodePath) -> str:
            leaf = self._counted(path)
            if wanted is None:
                return literal(leaf.prediction, self.label_column.type)
            return literal(leaf.shares[wanted], pa.float64())

        sql = nested_case_sql(self._rules, leaf_sql)
        return sql if self._rules else f"CASE WHEN TRUE THEN {sql} END"

    @documented
    @progress_in_notebook()
    def predict(
        self,
        data: Data,
        *,
        missing_values: Markers | None = None,
        input_format: str | None = None,
        header: bool = True,
        delimiter: str | None = None,
        encoding: str | None = None,
        skip_rows: int | None = None,
        header_rows: int | None = None,
        skip_footer: int | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        skip_ragged: bool = False,
        rename_duplicates: bool = False,
        sheet: str | None = None,
        **unknown: Never,
    ) -> DataFrame | pd.DataFrame | pa.Table:
        """The data with `prediction`: the leaf's mean, or its class beside a `probability_<class>` for each.

        A Spark DataFrame, pandas DataFrame or Arrow table comes back as the same; a path comes back as pandas.
        Values that a node never saw, missing ones too, follow its largest branch.
        """
        given = options_among(locals(), unknown)
        leaves = [self._counted(path) for path in self._leaf_paths]
        shares = [leaf.shares for leaf in leaves]
        outcomes = {"prediction": array_of([leaf.prediction for leaf in leaves], self.label_column.type)}
        outcomes |= {
            f"probability_{value_text(name)}": pa.array([own[name] for own in shares]) for name in self.classes
        }
        return Predictor(self._rules, self._leaf_paths, pa.table(outcomes)).apply(data, given)

    def to_json(self) -> str:
        """The whole tree, as `save` writes it."""
        columns = {rule.column.name: rule.column.to_plain() for rule in self._rules.values()}
        plain = {
            "sparksplit_tree": FORMAT,
            "label": self.label_column.to_plain(),
            "classes": [to_plain(name) for name in self.classes],
            "centre": self.outcomes.centre,
            "criterion": self.criterion,
            "unlabelled_rows": self.unlabelled_rows,
            "notes": self.notes,
            "left_out": self.left_out,
            "positive": to_plain(self.positive),
            "about": self.about and asdict(self.about),
            "columns": list(columns.values()),
            "nodes": [{"place": list(path)} | self.nodes[path].to_plain() for path in sorted(self.nodes)],
        }
        return json.dumps(plain, indent=2, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Tree:
        """The tree that `to_json` gave, in this or any earlier version."""
        with TREE.opening(text, FORMAT) as plain:
            label = Column.from_plain(plain["label"])
            columns = {column["name"]: Column.from_plain(column) for column in plain["columns"]}
            return cls(
                label_column=label,
                outcomes=Outcomes(
                    tuple(from_plain(name, label.type) for name in plain["classes"]), plain.get("centre")
                ),
                criterion=plain["criterion"],
                nodes={tuple(node["place"]): Node.from_plain(node, columns) for node in plain["nodes"]},
                unlabelled_rows=plain["unlabelled_rows"],
                notes=plain["notes"],
                left_out=plain.get("left_out", {}),  # format 1 has neither of these
                positive=from_plain(plain.get("positive"), label.type),
                about=plain.get("about") and Provenance(**plain["about"]),
            )

    def save(self, path: PathLike) -> None:
        """Write the tree as JSON. Only another saved tree is overwritten."""
        TREE.saved(self.to_json(), path, self.inputs)

    @classmethod
    def load(cls, path: PathLike) -> Tree:
        """The tree that `save` wrote."""
        return cls.from_json(TREE.read(path))

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page, also written to `path` if given."""
        return REPORT.saved(pages.tree_html(self._for_reports(), whole_page=True), path, self.inputs)

    def __repr__(self) -> str:
        return terminal.tree_text(self._for_reports())

    def _repr_html_(self) -> str:
        return pages.tree_html(self._for_reports(), whole_page=False)

    @cached_property
    def _rules(self) -> dict[NodePath, Rule]:
        return {path: node.rule for path, node in self.nodes.items() if node.rule}

    @cached_property
    def _leaf_paths(self) -> list[NodePath]:
        return sorted(self.nodes.keys() - self._rules.keys())

    @cached_property
    def _predicates(self) -> dict[NodePath, Predicate]:
        """Of the branch that leads to each node."""
        return {(*path, at): one for path, rule in self._rules.items() for at, one in enumerate(rule.predicates())}

    def _counted(self, path: NodePath, text: str = "", condition: str | None = None) -> Branch:
        return self.outcomes.branch(self.nodes[path].totals, text, condition)

    def _branch(self, path: NodePath) -> Branch:
        way = [self._predicates[path[:depth]] for depth in range(1, len(path) + 1)]
        texts = []
        for predicate in way:
            text = f"{predicate.column.name} {predicate.text}"
            has_or = predicate.missing and not predicate.is_only_missing
            texts.append(f"({text})" if has_or and len(way) > 1 else text)
        return self._counted(path, " and ".join(texts) or "all rows", " AND ".join(one.sql for one in way) or "TRUE")

    def _verdict(self, leaf: Branch) -> str:
        if leaf.mean is not None:
            return f"mean {self.label} = {words.label_amount(leaf.mean, self._label)} ({counted(leaf.rows, 'row')})"
        return f"{self.label} = {value_text(leaf.prediction)} ({self._figures(leaf)})"

    def _figures(self, node: Branch) -> str:
        """Every node has the rate of the same class, unless there are many and none was asked for."""
        label, rows = self._label, counted(node.rows, "row")
        if node.mean is not None:
            return f"{rows}, mean {words.label_amount(node.mean, label)}"
        name = node.prediction if label.positive is None else label.positive
        rate = f"{value_text(name)} in {words.share(node.shares[name])}"
        return f"{rate} by weight; {rows}" if label.is_weighted else f"{rate} of {rows}"

    @cached_property
    def _label(self) -> LabelSummary:
        positive = self.positive
        if positive is None and len(self.classes) == 2:
            positive = ClassCounts(self.classes).positive(self.nodes[ROOT].totals, None)
        return label_summary(self.label_column, self._counted(ROOT), self.unlabelled_rows, positive)

    def _for_reports(self) -> TreeSummary:
        lines = []
        for path in sorted(self.nodes):
            node, predicate = self._counted(path), self._predicates.get(path)
            values = [value_text(one, predicate.column.type) for one in predicate.values or ()] if predicate else []
            line = NodeLine(
                path=path,
                text=f"{predicate.column.name} {predicate.text}" if predicate else "All rows",
                rows=node.rows,
                weights=node.weights,
                mean=node.mean,
                figures=self._figures(node),
                verdict=None if path in self._rules else self._verdict(node),
                values=values if len(values) > LISTED else [],
                takes_the_rest=bool(path) and self._rules[path[:-1]].fallback == path[-1],
            )
            lines.append(line)
        notes = [*words.left_out_lines(self.left_out), *self.notes]
        return TreeSummary(about=self.about, label=self._label, nodes=lines, notes=notes)
