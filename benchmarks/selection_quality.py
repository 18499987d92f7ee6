"""How well LightGBM predicts new rows from the features that each method chooses inside each fold."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold

import sparksplit as ss
from benchmarks.harness import Run, report
from benchmarks.real_tables import madelon, real_tables
from sparksplit.options.table import METHODS

SIZES = (10, 5)
_FOLDS = 5
_PEER = "LightGBM's importance"
Chooser = Callable[[pd.DataFrame, pd.Series, int], list[str]]


def _is_number(labels: pd.Series) -> bool:
    return labels.nunique() > 20


def _fitted(rows: pd.DataFrame, labels: pd.Series) -> Any:
    model = LGBMRegressor if _is_number(labels) else LGBMClassifier
    return model(importance_type="gain", verbose=-1, n_jobs=1).fit(rows, labels)


def quality(rows: pd.DataFrame, labels: pd.Series, train: np.ndarray, test: np.ndarray) -> float:
    model, truth = _fitted(rows.iloc[train], labels.iloc[train]), labels.iloc[test]
    if _is_number(labels):
        return float(r2_score(truth, model.predict(rows.iloc[test])))
    rates = model.predict_proba(rows.iloc[test])
    return float(roc_auc_score(truth, rates[:, 1] if rates.shape[1] == 2 else rates, multi_class="ovr"))


def _labelled(rows: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    return pd.concat([rows, labels.rename("y")], axis=1)


def by_select(method: str, rows: pd.DataFrame, labels: pd.Series, k: int) -> list[str]:
    return ss.select(_labelled(rows, labels), "y", k=k, method=method, spark=False).features


def by_rank(rows: pd.DataFrame, labels: pd.Series, k: int) -> list[str]:
    return ss.rank(_labelled(rows, labels), "y", spark=False).top(k)


def by_mutual_information(rows: pd.DataFrame, labels: pd.Series, k: int) -> list[str]:
    coded = rows.apply(lambda column: column.cat.codes if column.dtype == "category" else column.fillna(-1))
    measure = mutual_info_regression if _is_number(labels) else mutual_info_classif
    scores = measure(coded, labels, discrete_features=(rows.dtypes == "category").to_numpy(), random_state=0)
    return list(rows.columns[np.argsort(-scores)[:k]])


def by_importance(rows: pd.DataFrame, labels: pd.Series, k: int) -> list[str]:
    return list(rows.columns[np.argsort(-_fitted(rows, labels).feature_importances_)[:k]])


def held_out(run: Run) -> None:
    choosers: dict[str, Chooser] = {method: partial(by_select, method) for method in METHODS}
    choosers |= {"rank": by_rank, "scikit-learn": by_mutual_information, _PEER: by_importance}
    results: dict[str, dict[str, float]] = {}
    for name, rows, labels in [*real_tables(), ("like Madelon", *madelon(run.seed))]:
        folds = [
            _one_fold(choosers, rows, labels, *parts)
            for parts in KFold(_FOLDS, shuffle=True, random_state=run.seed).split(rows)
        ]
        ways = [*choosers, "all features"]
        for k in sorted(SIZES):
            results[f"{name}, top {k}"] = {way: fmean(fold[way, k] for fold in folds) for way in ways}
    table = pd.DataFrame(results).T
    ahead = table.sub(table[_PEER], axis=0)
    lines = [(name, *(f"{value:.3f}" for value in row)) for name, row in table.iterrows()]
    for name, row in (("mean lead", ahead.mean()), ("worst", ahead.min())):
        lines.append((f"{name}, against importance", *(f"{value:+.3f}" for value in row)))
    report("LightGBM's held-out AUC or R2", ["table", *table.columns], lines)


def _one_fold(
    choosers: dict[str, Chooser], rows: pd.DataFrame, labels: pd.Series, train: np.ndarray, test: np.ndarray
) -> dict[tuple[str, int], float]:
    of_set: dict[frozenset[str], float] = {}
    scores = {}
    for way, choose in choosers.items():
        for k in SIZES:
            if k == max(SIZES) or way in METHODS:  # select looks ahead, so its first picks may depend on k
                best_first = choose(rows.iloc[train], labels.iloc[train], k)
            if (chosen := frozenset(best_first[:k])) not in of_set:
                of_set[chosen] = quality(rows[sorted(chosen)], labels, train, test)
            scores[way, k] = of_set[chosen]
    with_all = quality(rows, labels, train, test)
    return scores | {("all features", k): with_all for k in SIZES}
