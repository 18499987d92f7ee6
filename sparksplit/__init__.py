"""Which features say most about the label, and where is each one's best split?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sparksplit.model.errors import SparksplitError
from sparksplit.version import __version__

if TYPE_CHECKING:
    from sparksplit.api import grow_tree, rank, select
    from sparksplit.history.counts import Counts, count
    from sparksplit.history.drift import Comparison, compare
    from sparksplit.history.windows import load, score_history
    from sparksplit.results.curves import impurity_curves
    from sparksplit.results.features import Feature
    from sparksplit.results.rankings import Ranking
    from sparksplit.results.selections import Selection
    from sparksplit.results.splits import Branch, Split
    from sparksplit.results.trees import Tree
    from sparksplit.scoring.impurity import classification_error, entropy, gini, information_gain

__all__ = [
    "Branch",
    "Comparison",
    "Counts",
    "Feature",
    "Ranking",
    "Selection",
    "SparksplitError",
    "Split",
    "Tree",
    "__version__",
    "classification_error",
    "compare",
    "count",
    "entropy",
    "gini",
    "grow_tree",
    "impurity_curves",
    "information_gain",
    "load",
    "rank",
    "score_history",
    "select",
]

_HOMES = (
    "scoring.impurity",
    "api",
    "results.splits",
    "results.features",
    "results.curves",
    "history.counts",
    "history.drift",
    "history.windows",
)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `sparksplit --help` does not wait for pandas.
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := import_module(f"sparksplit.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'sparksplit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
