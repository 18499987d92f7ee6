"""On shuffled labels, luck should equal the mean gain and 5% of p-values should lie below 0.05."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

import sparksplit as ss
from benchmarks.harness import Run, report

_ROWS, _SHUFFLES, _SEARCHED_SHUFFLES = 10_000, 1000, 150
_COLUMNS = {
    "continuous": lambda random: random.normal(size=_ROWS),
    "continuous, 20% missing": lambda random: np.where(random.random(_ROWS) < 0.2, np.nan, random.normal(size=_ROWS)),
    "two-valued": lambda random: random.random(_ROWS) < 0.4,
    "300-valued": lambda random: random.integers(0, 300, _ROWS).astype(str),
    "Zipf": lambda random: random.zipf(1.5, _ROWS).astype(str),
}
_LABELS = {"balanced": [0.5, 0.5], "3%": [0.97, 0.03], "4 classes": [0.4, 0.3, 0.2, 0.1], "20 classes": [0.05] * 20}
_OTHERS = {
    "binary": {"split": "binary"},
    "Gini": {"criterion": "gini"},
    "Gini, binary": {"criterion": "gini", "split": "binary"},
    "error": {"criterion": "error"},
    "weighted": {"weight": "w"},
}


def shuffled_labels(run: Run) -> None:
    report("Mean luck / mean gain", ["column", "label", "p < 0.05", "entropy", *_OTHERS], _rows(run))


def _rows(run: Run) -> Iterator[tuple[Any, ...]]:
    random = np.random.default_rng(run.seed)
    for kind, make in _COLUMNS.items():
        column = pa.array(make(random))
        shuffles = {f"x{at}": column.take(random.permutation(_ROWS)) for at in range(_SHUFFLES)}
        for label, shares in _LABELS.items():
            table = pa.table(
                shuffles | {"y": random.choice(len(shares), _ROWS, p=shares), "w": random.lognormal(0, 0.5, _ROWS)}
            )
            plain = ss.rank(table, "y", exclude=["w"])
            # Luck by simulation is slower, so the other options get fewer shuffles.
            few = list(shuffles)[: _SEARCHED_SHUFFLES if kind != "two-valued" else _SHUFFLES // 2]
            others = [ss.rank(table, "y", features=few, **options) for options in _OTHERS.values()]
            yield kind, label, f"{np.mean([one.p_value < 0.05 for one in plain]):.1%}", *map(_ratio, [plain, *others])


def _ratio(ranking: ss.Ranking) -> float | str:
    gain, luck = (float(np.mean([getattr(one, name) for one in ranking])) for name in ("gain", "luck"))
    return luck / gain if gain else "no gain"
