"""The kernels on one chunk, against counting row by row."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparksplit as ss
from sparksplit.counting import slots
from sparksplit.counting.bins import Windows
from sparksplit.counting.categorical import CategoricalKernel
from sparksplit.counting.histograms import CategoricalHistogram
from sparksplit.counting.numeric import NumericKernel
from sparksplit.counting.request import ALL_ROWS
from sparksplit.counting.rows import LabelledChunk
from sparksplit.limits import MAX_BINS
from sparksplit.schema.arrays import dictionary_codes
from sparksplit.schema.columns import column_at
from sparksplit.schema.values import to_key
from sparksplit.statistics.classes.target import ClassTarget

FLOATS = st.floats(width=32) | st.none()
WHOLE = st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3) | st.none()


def rows_of(values):
    return st.lists(st.tuples(values, st.sampled_from("abc"), st.integers(1, 4)), min_size=1, max_size=40)


def arranged(labels, weights):
    chunk = pa.table({"y": labels, "w": weights or [1] * len(labels)})
    target = ClassTarget(column_at(("y",), pa.string()), column_at(("w",), pa.int64()) if weights else None)
    rows, _ = LabelledChunk(chunk, target).grouped(None)[ALL_ROWS]
    return rows


def held(histogram, names):
    """The weight of each (bin's name, class), with None for missing rows."""
    cells = np.concatenate([histogram.cells, histogram.missing[..., None]], -1)[-1]
    classes = histogram.statistic.classes
    return {
        ([*names, None][at], classes[label]): cells[label, at] for label, at in zip(*np.nonzero(cells), strict=True)
    }


def by_hand(names, labels, weights):
    counted = Counter()
    for name, label, weight in zip(names, labels, weights or [1] * len(labels), strict=True):
        counted[name, label] += weight
    return counted


def keys_of(values, kind):
    return [None if value is None or value != value else to_key(value, kind) for value in values]


@pytest.mark.parametrize(("values", "kind"), [(FLOATS, pa.float32()), (FLOATS, pa.float64()), (WHOLE, pa.int64())])
@given(data=st.data(), weighted=st.booleans())
def test_few_numbers_get_a_bin_each(values, kind, data, weighted):
    x, y, w = map(list, zip(*data.draw(rows_of(values)), strict=True))
    w = w if weighted else None
    histogram = NumericKernel(pa.array(x, kind)).count(arranged(y, w))
    assert histogram.single_valued.all() and histogram.low.tolist() == sorted(histogram.low.tolist())
    assert held(histogram, histogram.low.tolist()) == by_hand(keys_of(x, kind), y, w)


@given(rows_of(st.integers(-40, 40) | st.none()), st.integers(0, 3))
def test_a_later_pass_counts_only_inside_its_windows(rows, shift):
    x, y, w = map(list, zip(*rows, strict=True))
    windows = Windows(np.array([-32, 8]), np.array([-9, 23]), np.array([0, shift]))
    histogram = NumericKernel(pa.array(x, pa.int64())).count(arranged(y, w), windows, inside_only=True)

    def floor(value):
        return value if value < 0 else value >> shift << shift

    inside = [(floor(v), label, weight) for v, label, weight in rows if v in range(-32, -8) or v in range(8, 24)]
    expected = by_hand(*map(list, zip(*inside, strict=True))) if inside else {}
    assert held(histogram, list(map(floor, histogram.low.tolist()))) == expected


def test_many_numbers_share_bins_that_know_their_ends():
    random = np.random.default_rng(0)
    x, y = random.normal(size=30_000), random.choice(["a", "b"], 30_000).tolist()
    histogram = NumericKernel(pa.array(x)).count(arranged(y, None))
    keys = np.array(keys_of(x, pa.float64()))
    bins = np.searchsorted(histogram.high, keys)
    assert MAX_BINS / 4 < len(histogram) <= MAX_BINS and (keys >= histogram.low[bins]).all()
    assert set(histogram.low) | set(histogram.high) <= set(keys)
    assert held(histogram, range(len(histogram))) == by_hand(bins.tolist(), y, None)


@given(rows_of(st.text(max_size=2) | st.none()), st.integers(1, 5))
def test_categories_whole_and_in_buckets(rows, buckets):
    x, y, w = map(list, zip(*rows, strict=True))
    codes, values = dictionary_codes(pa.array(x, pa.string()), column_at(("x",), pa.string()))
    kernel = CategoricalKernel(codes, values, arranged(y, w))
    parts = [histogram for _, histogram in kernel.count_in_buckets(buckets)]
    for histogram in (kernel.count(), CategoricalHistogram.merged(parts)):
        assert held(histogram, histogram.values.to_pylist()) == by_hand(x, y, w)
    assert sum(map(len, parts)) == len(set(x) - {None})  # no value is in two buckets


@pytest.mark.parametrize("spread", [1, 10**12])
def test_slots_and_their_extremes_by_either_way(monkeypatch, spread):
    numbers = np.random.default_rng(0).integers(-500, 500, 3000)
    codes, count = slots.slots_of(numbers // 10 * spread)
    expected = [[end(numbers[codes == code]) for code in range(count)] for end in (min, max)]
    assert count == 100 and all(low // 10 == high // 10 for low, high in zip(*expected, strict=True))
    for has_fast_at in (True, False):
        monkeypatch.setattr(slots, "_HAS_FAST_AT", has_fast_at)
        assert np.array(slots.extremes(numbers, codes, count)).tolist() == expected


@pytest.mark.parametrize("classes", [2, 12])
def test_sorting_and_adding_in_place_give_the_same_counts(monkeypatch, classes):
    random = np.random.default_rng(classes)
    x = random.standard_t(2, 50_000) * (random.random(50_000) < 0.7)  # with both zeros
    columns = {"x": x, "single": x.astype(np.float32), "wide": (x * 1e9).astype(np.int64)}
    columns["exact"] = pa.array(columns["wide"], mask=x > 3).cast(pa.decimal128(30, 2))
    table, counted = pa.table(columns | {"y": random.integers(0, classes, 50_000)}), []
    for sorts in (False, True):
        monkeypatch.setattr("sparksplit.counting.numeric._sorts_fast", lambda sorts=sorts: sorts)
        counted.append(ss.count(table, "y").to_pandas())
    assert counted[0].equals(counted[1]) and counted[0]["rows"].sum() == 4 * 50_000
