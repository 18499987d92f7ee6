"""Public tables for the benchmarks of quality: those in ../shared/data where it is present, and scikit-learn's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn import datasets

from benchmarks.harness import PROJECT

_DATA = PROJECT.parent / "shared" / "data"
# Each file's label, the columns that name or date its rows, and how pandas reads it.
_FILES: dict[str, tuple[str, str, list[str], dict[str, Any]]] = {
    "adult": ("adult.data", "14", [], {"header": None, "skipinitialspace": True, "na_values": "?"}),
    "bank": ("bank.csv", "y", [], {"sep": ";"}),
    "card defaults": ("UCI_Credit_Card.csv", "default.payment.next.month", ["ID"], {}),
    "Telco churn": ("Telco-Customer-Churn.csv", "Churn", ["customerID"], {"na_values": " "}),
    "German credit": ("credit-g.arff", "class", [], {}),
    "Ames prices": ("AmesHousing2.csv", "SalePrice", ["Order", "PID"], {}),
    "Seoul bikes": ("SeoulBikeData.csv", "Rented Bike Count", ["Date"], {"encoding": "latin-1"}),
}


def real_tables() -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    """Text comes as categories, and two classes as 0 and 1."""
    for name, (file, label, dropped, reading) in _FILES.items() if _DATA.exists() else ():
        if file.endswith(".arff"):
            frame = pd.DataFrame(arff.loadarff(_DATA / file)[0]).map(lambda v: v.decode() if type(v) is bytes else v)
        else:
            frame = pd.read_csv(_DATA / file, **reading).rename(columns=str)
        labels = frame.pop(label)
        if labels.nunique() == 2:
            labels = (labels == labels.value_counts().idxmin()).astype(int)
        yield name, _plainly_named(frame.drop(columns=dropped)), labels
    for name, load in (("breast cancer", datasets.load_breast_cancer), ("digits", datasets.load_digits)):
        frame, labels = load(return_X_y=True, as_frame=True)
        yield name, _plainly_named(frame), labels


def madelon(seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """As Guyon made hers: 32 clusters on the corners of a cube in five dimensions, 15 mixtures of those, and noise."""
    rows, labels = datasets.make_classification(
        2600, 500, n_informative=5, n_redundant=15, n_clusters_per_class=16, class_sep=2, random_state=seed
    )
    return _plainly_named(pd.DataFrame(rows)), pd.Series(labels)


def _plainly_named(frame: pd.DataFrame) -> pd.DataFrame:
    """LightGBM refuses some characters in names."""
    text = frame.columns.difference(frame.select_dtypes(np.number).columns)
    return frame.astype(dict.fromkeys(text, "category")).set_axis([f"x{at}" for at in range(frame.shape[1])], axis=1)
