"""Seeded fuzzing: whatever the table and the options, every result is consistent and every view renders."""

import json
import math
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparksplit as ss

VALUES = {
    pa.int64(): st.sampled_from([-(2**63), -1, 0, 1, 2, 2**63 - 1]),
    pa.float64(): st.sampled_from(
        [-math.inf, -1.7e308, -0.0, 0.0, 5e-324, 0.1, 1.7976931348623157e308, math.inf, math.nan]
    ),
    pa.float32(): st.sampled_from([-0.5, 0.0, 0.25, math.nan]),
    pa.string(): st.sampled_from(["", "a", "b", "c", "(missing)", "1"]),
    pa.bool_(): st.booleans(),
    pa.date32(): st.sampled_from([date.min, date(2020, 1, 1), date.max]),
    pa.decimal128(38, 2): st.sampled_from([Decimal("-1e30"), Decimal("0.00"), Decimal("0.01"), Decimal("1e30")]),
    pa.null(): st.none(),
}


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 25))

    def column(values, kind=None):
        return pa.array(draw(st.lists(values, min_size=rows, max_size=rows)), kind)

    kinds = {name: draw(st.sampled_from(list(VALUES))) for name in ("a", "b", "g", "y")}
    columns = {
        name: column(st.one_of(VALUES[kind], VALUES[kind], VALUES[kind], st.none()), kind)
        for name, kind in kinds.items()
    }
    return pa.table(columns | {"w": column(st.integers(0, 3))})


SCORING = st.fixed_dictionaries(
    {},
    optional={
        "criterion": st.sampled_from(["gini", "error"]),
        "split": st.sampled_from(["binary", "multiway"]),
        "min_leaf": st.sampled_from([2, 0.3]),
        "rank_by": st.sampled_from(["gain", "p_value", "information_value"]),
    },
)
COUNTING = st.sampled_from(
    [{}, {"weight": "w"}, {"frequency": "w"}, {"categorical": ["a", "y"]}, {"missing_values": [0, "a"]}]
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=150)
@given(tables(), SCORING, COUNTING)
def test_everything_holds(tmp_path_factory, table, scoring, counting):
    try:
        ranking = ss.rank(table, "y", by="g", min_rows=1, **scoring, **counting)
    except ss.SparksplitError as error:
        has_idle_marker = "missing_values" in counting and pa.string() not in table.schema.types
        assert "no rows" in str(error) or (has_idle_marker and "cannot occur" in str(error))
        return
    assert json.loads(ranking.to_json())["rows"] == ranking.rows == sum(one.rows for one in ranking.segments.values())
    for feature in ranking:
        assert feature.gain_low <= feature.gain <= feature.gain_high <= ranking.impurity + 1e-9
        assert feature.bins(2, monotonic=True)["rows"].sum() == ranking.rows
        if split := feature.split:
            weights = [list(branch.weights.values()) for branch in split.branches]
            assert split.gain == pytest.approx(ss.information_gain(weights, ranking.options.criterion))
            assert split.explain() and split._repr_html_()
    again = ranking.evaluate(table)
    assert again["holdout_gain"].tolist() == pytest.approx(again["gain"].tolist())
    assert str(ranking) and str(ranking[0])

    listed = [feature.name for feature in ranking]  # or a store would leave out any that look like IDs
    store, counts = tmp_path_factory.mktemp("store"), ss.count(table, "y", by="g", features=listed, **counting)
    counts.save(store, "all")
    assert ss.load(store).rank(min_rows=1, **scoring).records() == ranking.records()
    assert not ss.compare(counts, counts + counts).to_pandas()["psi_p_value"].lt(0.01).any()

    tree = ss.Tree.from_json(ss.grow_tree(table, "y", **scoring, **counting).to_json())
    assert sum(leaf.rows for leaf in tree.leaves) == ranking.rows
    assert len(tree.predict(table)) == len(table) and str(tree) and tree.to_html() and tree.to_sql()
    assert str(ss.select(table, "y", k=2, method="mrmr", **counting))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=80)
@given(
    tables(),
    st.data(),
    st.sampled_from(["auto", "binary", "multiway"]),
    st.sampled_from([{}, {"weight": "w"}, {"frequency": "w"}]),
)
def test_everything_holds_for_a_numeric_label(tmp_path_factory, table, data, split, counting):
    numbers = st.sampled_from([0.0, 0.0, 0.1, -3.0, 1e12, 1e12 + 1, 1e-30, 1e50, math.nan])
    table = table.set_column(3, "y", [data.draw(st.lists(numbers, min_size=len(table), max_size=len(table)))])
    counting = counting | {"criterion": "variance"}
    try:
        ranking = ss.rank(table, "y", by="g", min_rows=1, split=split, **counting)
    except ss.SparksplitError as error:
        assert "no rows" in str(error)
        return
    assert json.loads(ranking.to_json())["rows"] == ranking.rows == sum(one.rows for one in ranking.segments.values())
    for feature in ranking:
        assert feature.gain_low <= feature.gain <= feature.gain_high <= ranking.impurity * (1 + 1e-9)
        assert feature.bins(2, monotonic=True)["rows"].sum() == ranking.rows
        if own := feature.split:
            between = sum(branch.weight * (branch.mean - ranking.mean) ** 2 for branch in own.branches)
            assert own.gain == pytest.approx(between / sum(branch.weight for branch in own.branches), rel=0.02)
            assert own.explain() and own._repr_html_() and str(own)
    again = ranking.evaluate(table)
    assert again["holdout_gain"].tolist() == pytest.approx(again["gain"].tolist())
    assert str(ranking) and ranking.to_html()

    listed = [feature.name for feature in ranking]
    store, counts = tmp_path_factory.mktemp("store"), ss.count(table, "y", by="g", features=listed, **counting)
    counts.save(store, "all")
    assert ss.load(store).rank(min_rows=1, split=split).records() == ranking.records()
    assert not ss.compare(counts, counts + counts).drifted and len(counts.to_pandas())

    tree = ss.Tree.from_json(ss.grow_tree(table, "y", split=split, rank_by="gain", **counting).to_json())
    assert len(tree.predict(table)) == len(table) and str(tree) and tree.to_html() and tree.to_sql()
    assert str(ss.select(table, "y", k=2, method="mrmr", **counting))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=25)
@given(tables(), SCORING)
def test_every_page_renders(table, scoring):
    if table["y"].type != pa.null() and any(value is not None and value == value for value in table["y"].to_pylist()):
        ranking = ss.rank(table, "y", **scoring)
        assert ranking.to_html().endswith("</html>\n") and ranking["a"]._repr_html_() and ranking.plot().axes
