"""The entry points' signatures, against the one table of options."""

import inspect

import pytest

import sparksplit as ss
from sparksplit.options.table import (
    FOR_BINS,
    FOR_COUNT,
    FOR_INTERACTIONS,
    FOR_RANK,
    FOR_SCORING,
    FOR_SELECT,
    FOR_TREE,
    READING,
    SPECS,
    names_in,
)
from tests.support import mixed_table

CHOOSING = {"features", "exclude"}
SCORING = {*names_in(FOR_SCORING)} - {"min_rows"}
OPTIONS = {
    ss.rank: {*names_in(FOR_RANK)},
    ss.grow_tree: {*names_in(FOR_TREE)} - {"min_rows"},
    ss.select: {*names_in(FOR_SELECT)},
    ss.interactions: {*names_in(FOR_INTERACTIONS)},
    ss.fit_bins: {*names_in(FOR_BINS)},
    ss.Counts.fit_bins: CHOOSING | {*names_in(["criterion", "rates", "bins"])},
    ss.Binning.transform: {"missing_values", *names_in(READING)} - {"table", "where"},
    ss.Binning.stability: {*names_in(READING)},
    ss.scheduled: {*names_in([*FOR_COUNT, *FOR_SCORING])},
    ss.count: {*names_in(FOR_COUNT)},
    ss.compare: CHOOSING | SCORING,
    ss.score_history: CHOOSING | SCORING,
    ss.Counts.rank: CHOOSING | {*names_in([*FOR_SCORING, *READING])},
    ss.Ranking.evaluate: {"missing_values", *names_in(READING)},
    ss.Tree.predict: {"missing_values", *names_in(READING)} - {"table", "where"},
}


@pytest.mark.parametrize("function", OPTIONS, ids=lambda function: function.__qualname__)
def test_signature_and_docstring_show_every_option(function):
    defaults = {name: one.default for name, one in inspect.signature(function).parameters.items() if name in SPECS}
    assert set(defaults) == OPTIONS[function]
    assert [name for name in defaults if f"\n    {name}: " not in function.__doc__] == []
    unusual = {name: default for name, default in defaults.items() if default not in (None, SPECS[name].default)}
    assert unusual == ({"split": "binary"} if function is ss.grow_tree else {})


def test_everything_public_has_a_docstring():
    public = [getattr(ss, name) for name in ss.__all__ if name != "__version__"]
    members = [(name, member) for one in public if inspect.isclass(one) for name, member in vars(one).items()]
    methods = [member for name, member in members if not name.startswith("_") and inspect.isroutine(member)]
    assert [one for one in public + methods if not one.__doc__] == []


def test_a_misspelled_option_is_reported_with_the_other_mistakes():
    with pytest.raises(ss.SparksplitError, match="(?s)2 problems.*Did you mean 'max_depth'.*Did you mean 'plan'"):
        ss.grow_tree(mixed_table(50), "y", maxdepth=2, exclude=["plans"])
