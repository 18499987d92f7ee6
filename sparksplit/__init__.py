"""Which features say most about the label, and where is each one's best split?"""

from importlib import import_module
from typing import TYPE_CHECKING

from sparksplit.errors import SparksplitError
from sparksplit.version import __version__

if TYPE_CHECKING:
    from sparksplit.api import compare, count, fit_bins, grow_tree, interactions, load, rank, score_history, select
    from sparksplit.nightly.run import scheduled
    from sparksplit.results.binnings import Binning
    from sparksplit.results.comparisons import Comparison
    from sparksplit.results.counts import Counts
    from sparksplit.results.curves import impurity_curves
    from sparksplit.results.feature_bins import FeatureBins
    from sparksplit.results.features import Feature
    from sparksplit.results.interactions import Interactions
    from sparksplit.results.labels import Branch
    from sparksplit.results.nights import Night
    from sparksplit.results.rankings import Ranking
    from sparksplit.results.selections import Selection
    from sparksplit.results.splits import Split
    from sparksplit.results.trees import Tree
    from sparksplit.statistics.classes.formulas import classification_error, entropy, gini, information_gain

__all__ = [
    "Binning",
    "Branch",
    "Comparison",
    "Counts",
    "Feature",
    "FeatureBins",
    "Interactions",
    "Night",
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
    "fit_bins",
    "gini",
    "grow_tree",
    "impurity_curves",
    "information_gain",
    "interactions",
    "load",
    "rank",
    "scheduled",
    "score_history",
    "select",
]

_HOMES = (
    "statistics.classes.formulas",
    "api",
    "results.splits",
    "results.features",
    "results.curves",
    "results.binnings",
    "nightly.run",
)


def __getattr__(name: str) -> object:
    # Imported on first use, so that `sparksplit --help` does not wait for pandas.
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := import_module(f"sparksplit.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'sparksplit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
