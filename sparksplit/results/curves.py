"""The three criteria side by side."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sparksplit.scoring.impurity import ENTROPY, ERROR, GINI

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class ImpurityCurves:
    table: pd.DataFrame

    def to_pandas(self) -> pd.DataFrame:
        return self.table.copy()

    def plot(self) -> Figure:
        from sparksplit.views.charts import curves_figure  # matplotlib is slow to import

        return curves_figure(self.table)

    def __repr__(self) -> str:
        return self.table.iloc[:: max(len(self.table) // 10, 1)].to_string(index=False, float_format="{:.3f}".format)

    def _repr_html_(self) -> str:
        from sparksplit.views.pages import figure_fragment

        return figure_fragment(self.plot(), "Impurity against the share of one class")


def impurity_curves(points: int = 101) -> ImpurityCurves:
    """Classification error, Gini and entropy (also halved) of two classes, against the share of one."""
    share = np.linspace(0, 1, max(points, 2))
    error, gini, entropy = (criterion.spread(np.stack([share, 1 - share])) for criterion in (ERROR, GINI, ENTROPY))
    columns = {"share": share, "error": error, "gini": gini, "entropy": entropy, "half_entropy": entropy / 2}
    return ImpurityCurves(pd.DataFrame(columns))
