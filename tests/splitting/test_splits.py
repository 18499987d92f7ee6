"""Gains, thresholds and bounds against brute force and scikit-learn."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import sparksplit as ss
from sparksplit.splitting.thresholds import Cuts
from tests import brute_force

criteria = st.sampled_from(["entropy", "gini", "error"])


def rows_of(values, most_class=3):
    return st.lists(
        st.tuples(values | st.none(), st.integers(0, most_class), st.integers(1, 5)), min_size=1, max_size=30
    )


@given(rows_of(st.integers(-4, 4).map(lambda half: half / 2)), criteria, st.integers(1, 4), st.booleans())
def test_threshold(rows, criterion, min_leaf, weighted):
    x, y, w = map(list, zip(*rows, strict=True))
    table = pa.table({"x": pa.array(x, pa.float64()), "y": y, "w": w})
    feature = ss.rank(table, "y", criterion=criterion, min_leaf=min_leaf, weight="w" if weighted else None)["x"]
    gain, threshold, missing_left = brute_force.best_threshold(x, y, criterion, min_leaf, w if weighted else None)
    assert (feature.gain, feature.gain_bound, feature.exact) == (pytest.approx(gain), pytest.approx(gain), True)
    if gain:
        assert (feature.split.threshold, feature.split.rule.missing_branch == 0) == (threshold, missing_left)
        assert min(branch.rows for branch in feature.split.branches) >= min_leaf


@given(st.integers(1, 3).flatmap(lambda most: rows_of(st.sampled_from("abcdef"), most)), criteria, st.integers(1, 6))
def test_categories(rows, criterion, min_leaf):
    x, y, _ = map(list, zip(*rows, strict=True))
    table = pa.table({"x": pa.array(x, pa.string()), "y": y})
    assert ss.rank(table, "y", criterion=criterion)["x"].gain == pytest.approx(
        brute_force.gain(x, y, criterion), abs=1e-12
    )
    two_sets = ss.rank(table, "y", criterion=criterion, split="binary", min_leaf=min_leaf)["x"]
    assert (two_sets.gain, two_sets.exact) == (
        pytest.approx(brute_force.best_two_sets(x, y, criterion, min_leaf), abs=1e-12),
        True,
    )
    if pooled := ss.rank(table, "y", criterion=criterion, min_leaf=min_leaf)["x"].split:
        assert min(branch.rows for branch in pooled.branches) >= min_leaf
        counts = [list(branch.counts.values()) for branch in pooled.branches]
        assert pooled.gain == pytest.approx(ss.information_gain(counts, criterion))


@given(
    st.sampled_from([1, 2, 6]).flatmap(lambda most: rows_of(st.integers(0, 20), most)),
    criteria,
    st.integers(1, 4),
    st.integers(2, 6),
)
def test_no_cut_inside_a_bin_beats_the_bound(rows, criterion, min_leaf, width):
    x, y, w = map(list, zip(*rows, strict=True))
    table = pa.table({"x": pa.array(x, pa.int64()), "y": y, "w": w})
    whole = ss.count(table, "y", weight="w").tables.overall("x")
    if len(whole):
        coarse = whole.joined(np.arange(width - 1, len(whole), width))
        cuts = Cuts(coarse.cells, coarse.missing, coarse.statistic.criterion(criterion), min_leaf)
        bound = max(cuts.gains.max(), cuts.upper_bounds(~coarse.single_valued).max())
        assert bound >= brute_force.best_threshold(x, y, criterion, min_leaf, w)[0] - 1e-12


def test_two_sets_of_many_values_and_classes_admit_that_they_are_not_proven():
    random = np.random.default_rng(0)
    x = random.integers(0, 40, 5000)
    table = pa.table({"x": x.astype(str), "y": (x + random.integers(0, 2, 5000)) % 4})
    feature = ss.rank(table, "y", split="binary")["x"]
    assert not feature.exact
    assert 0.4 < feature.gain < feature.gain_bound == pytest.approx(ss.rank(table, "y")["x"].gain)


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("classes", [2, 6])
def test_same_gain_and_partition_as_scikit_learn(criterion, missing, classes):
    random = np.random.default_rng(classes)
    x = random.normal(size=(20_000, 3)).astype(np.float32)
    y = np.digitize(x[:, 1] + random.normal(size=20_000), np.linspace(-1, 1, classes - 1))
    x[(random.random(x.shape) < missing) & (y < 2)[:, None]] = np.nan
    stump = DecisionTreeClassifier(max_depth=1, criterion=criterion).fit(x, y)
    sizes, impurities = stump.tree_.n_node_samples, stump.tree_.impurity
    table = pa.table({"0": x[:, 0], "1": x[:, 1], "2": x[:, 2], "y": y})
    best = ss.rank(table, "y", criterion=criterion, rank_by="gain").best
    assert best.gain == pytest.approx(impurities[0] - sizes[1:] @ impurities[1:] / sizes[0], abs=1e-10)
    column = x[:, int(best.feature)]
    left = np.where(np.isnan(column), best.rule.missing_branch == 0, column <= best.threshold)
    assert np.array_equal(left, stump.apply(x) == 1)


def test_frequencies_add_no_buckets(scans):
    frame = pd.DataFrame({"x": np.arange(300_000).astype(str), "y": np.arange(300_000) % 2, "n": 1000})
    for frequency in (None, "n"):
        ss.rank(frame, "y", features=["x"], frequency=frequency)
    assert [request.buckets for request in scans] == [0, 2, 0, 2]


@pytest.mark.parametrize("values", [12_000, 400_000], ids=["whole", "in buckets"])
def test_many_values_keep_the_exact_gain(rank, values, scans):
    random = np.random.default_rng(1)
    codes = random.integers(0, values, 2 * values)
    y = (random.random(len(codes)) < 0.2 + 0.5 * (codes % 2)).astype(int)
    missing = random.random(len(codes)) < 0.01
    table = pa.table({"x": pa.array(codes, mask=missing).cast(pa.string()), "y": y})
    counts = np.zeros((values + 1, 2))
    np.add.at(counts, (np.where(missing, values, codes), y), 1)
    counts = counts[counts.any(1)]
    feature = rank(table)["x"]
    assert [request.buckets > 1 for request in scans] == ([False] if values < 10**5 else [False, True])
    assert (feature.gain, feature.exact, feature.missing) == (
        pytest.approx(ss.information_gain(counts), abs=1e-10),
        True,
        missing.sum(),
    )
    assert "truncated" in feature.flags
    assert len(feature.split.branches) <= 101
    assert feature.split.branches[0].condition is None
    assert feature.bins()["rows"].sum() == len(y)

    rates = counts[:, 1] / counts.sum(1)
    best = max(ss.information_gain([counts[rates <= r].sum(0), counts[rates > r].sum(0)]) for r in np.unique(rates))
    two_sets = rank(table, split="binary")["x"]
    assert two_sets.gain == pytest.approx(best, abs=1e-10)
    assert sum(branch.rows for branch in two_sets.split.branches) == len(y)
