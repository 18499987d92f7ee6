"""`fit_bins` against optbinning, under the same constraints: its information value, its scorecards and its time."""

from __future__ import annotations

from importlib.util import find_spec
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

import sparksplit as ss
from benchmarks.harness import Run, report, seconds, times
from benchmarks.real_tables import real_tables


def _theirs(rows: pd.DataFrame, labels: pd.Series) -> Any:
    """At most six bins of at least 5%, with a rate that only rises or only falls."""
    from optbinning import BinningProcess

    text = [name for name in rows.columns if rows[name].dtype == object]
    trends = {name: {"monotonic_trend": "auto_asc_desc"} for name in rows.columns if name not in text}
    process = BinningProcess(
        list(rows.columns), max_n_bins=6, min_bin_size=0.05, categorical_variables=text, binning_fit_params=trends
    )
    return process.fit(rows, labels)


def _ours(rows: pd.DataFrame, labels: pd.Series) -> ss.Binning:
    return ss.fit_bins(rows.assign(y=labels), "y", max_bins=6, min_bin=0.05, monotonic="auto", spark=False)


def against_optbinning(run: Run) -> None:
    if not find_spec("optbinning"):
        print("\nThe suite scorecards was not run: optbinning needs Python 3.14 or earlier.")
        return
    lines = []
    for name, rows, labels in real_tables():
        if labels.nunique() == 2:
            rows = rows.astype(dict.fromkeys(rows.select_dtypes("category").columns, object))
            lines.append((name, *_information_values(rows, labels), *_held_out(rows, labels, run.seed)))
    headings = ["table", "mean IV", "optbinning's", "lowest ratio", "held-out AUC", "optbinning's"]
    report("Bins on real tables", headings, lines)

    rows = pd.read_parquet(run.table("million", 1_000_000, floats=20, integers=10, strings=10))
    rows = rows.astype({name: object for name in rows.columns if name.startswith("s")})
    labels = rows.pop("label")
    theirs, ours = seconds(lambda: _theirs(rows, labels), 1, warm=False), seconds(lambda: _ours(rows, labels))
    report(
        "Fitting 1M x 40 in pandas",
        ["sparksplit s", "BinningProcess s", "ratio"],
        [(ours, theirs, times(theirs / ours))],
    )


def _information_values(rows: pd.DataFrame, labels: pd.Series) -> list[str]:
    theirs = _theirs(rows, labels).summary().set_index("name")["iv"].astype(float)
    ours = _ours(rows, labels).to_pandas().set_index("feature")["information_value"]
    return [f"{value:.4f}" for value in (ours.mean(), theirs.mean(), (ours / theirs)[theirs > 0].min())]


def _held_out(rows: pd.DataFrame, labels: pd.Series, seed: int) -> list[str]:
    ours, theirs = [], []
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=seed).split(rows, labels):
        fitted_on = rows.iloc[train], labels.iloc[train]
        ours.append(_auc(_ours(*fitted_on).transform(rows).filter(like="_woe"), labels, train, test))
        theirs.append(_auc(_theirs(*fitted_on).transform(rows, metric_missing="empirical"), labels, train, test))
    return [f"{fmean(aucs):.4f}" for aucs in (ours, theirs)]


def _auc(encoded: pd.DataFrame, labels: pd.Series, train: np.ndarray, test: np.ndarray) -> float:
    model = LogisticRegression(max_iter=1000).fit(encoded.iloc[train], labels.iloc[train])
    return float(roc_auc_score(labels.iloc[test], model.decision_function(encoded.iloc[test])))
