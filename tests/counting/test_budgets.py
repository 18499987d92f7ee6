"""Budgets of bytes change what is held at once, and never the result. benchmarks/scaling.py measures the memory."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparksplit as ss
from sparksplit.algorithms.plans import make_plan
from sparksplit.counting import counter
from sparksplit.counting.packing import Packed
from sparksplit.engines import local, shuffle
from sparksplit.engines.opening import open_data
from sparksplit.limits import MAX_LISTED_BYTES
from sparksplit.options.table import FOR_RANK, Options
from sparksplit.sources.source import read_parts
from tests.support import assert_same, mixed_table


@pytest.mark.parametrize("options", [{}, {"by": "plan", "weight": "noise"}])
def test_handing_over_early_and_spilling_change_nothing(monkeypatch, options):
    table = mixed_table(30_000)
    expected = ss.rank(table, "y", **options)
    spilled, spill = [], shuffle.LocalShuffle._spilled
    monkeypatch.setattr(shuffle.LocalShuffle, "_spilled", lambda *given: spilled.append(1) or spill(*given))
    monkeypatch.setattr("sparksplit.engines.local._WAITING_BYTES", 50_000)
    monkeypatch.setattr(local, "HELD_BYTES", 1000)
    monkeypatch.setattr(counter, "CHUNK_ROWS", 1000)
    monkeypatch.setattr(counter, "GROUPED_CHUNK_ROWS", 1000)
    found = ss.rank(pa.Table.from_batches(table.to_batches(1500)), "y", **options)
    for one, other in zip([found, *found.segments.values()], [expected, *expected.segments.values()], strict=True):
        assert_same(one, other)
    assert len(spilled) > 10


def notes(rows, distinct):
    codes = np.arange(rows) % distinct
    return pa.table({"note": [f"{code:08}" * 500 for code in codes], "y": codes % 2})


def test_a_task_gives_up_on_text_by_its_bytes():
    table = notes(9000, 9000)
    request = make_plan(table, {"label": "y"}, FOR_RANK, spark=False).request()
    parts = list(counter.count_batches(table.to_batches(), request, request.features))
    assert table.nbytes > 2 * MAX_LISTED_BYTES and not any(part.features for part in parts)
    assert [round(size, -2) for part in parts for size in part.too_large.values()] == [4000]


def test_long_text_is_scored_in_buckets_of_bounded_bytes(rank, scans):
    feature = rank(notes(18_000, 6000))["note"]
    assert (feature.gain, feature.exact) == (pytest.approx(1), True) and "16 MB" in feature.reasons["truncated"]
    assert scans[-1].buckets >= 8


def test_counts_refuse_more_text_than_they_keep(monkeypatch):
    monkeypatch.setattr("sparksplit.counting.keeping.MAX_KEPT_BYTES", 20 * 2**20)
    with pytest.raises(ss.SparksplitError, match="'note' has about .* of its text: leave it out with exclude"):
        ss.count(notes(9000, 9000), "y")


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_histogram_of_many_classes_packs_small(weight):
    random = np.random.default_rng(0)
    table = pa.table({"x": random.random(3000), "w": random.random(3000), "y": random.integers(0, 300, 3000)})
    histogram = ss.count(table, "y", weight=weight, categorical=["y"]).tables.overall("x")
    packed = Packed.of(histogram)
    assert packed.nbytes < histogram.nbytes / 50 and np.array_equal(packed.unpacked().cells, histogram.cells)


def test_parquet_batches_go_by_the_size_of_the_text_once_read(tmp_path):
    codes = np.random.default_rng(0).integers(0, 400, 30_000)
    notes = pa.DictionaryArray.from_arrays(codes, [f"{number} {'x' * 4000}" for number in range(400)])
    pq.write_table(pa.table({"note": notes, "y": codes % 2}), tmp_path / "a.parquet", store_schema=False)
    source = open_data(tmp_path / "a.parquet", Options(), False).source
    assert max(batch.nbytes for batch in read_parts(source.parts, source.columns, None, 2**18)) < 2**23
