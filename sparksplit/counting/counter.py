"""A task's counting: batches in, partial results out, within a budget of bytes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sparksplit.counting.accumulator import Accumulator, Partial
from sparksplit.counting.allocator import reuse_freed_memory
from sparksplit.counting.categorical import CategoricalKernel, bytes_per_value, is_too_large
from sparksplit.counting.chunks import CHUNK_ROWS, GROUPED_CHUNK_ROWS, chunks
from sparksplit.counting.groups import too_many_segments
from sparksplit.counting.numeric import NumericKernel
from sparksplit.counting.pairs import PairKernel
from sparksplit.counting.request import BySegment, Group, Key, Request, ScanResult
from sparksplit.counting.rows import LabelledChunk, Rows
from sparksplit.counting.statistic import TargetStatistic
from sparksplit.errors import SparksplitError
from sparksplit.limits import MAX_ENTITY_CLASSES, MAX_HISTOGRAM_CLASSES, MAX_HISTOGRAMS, MAX_SEGMENTS
from sparksplit.schema.arrays import dictionary_codes, prepared
from sparksplit.schema.columns import Column

HELD_BYTES = 144 * 2**20  # with a chunk and the libraries, a worker stays under 500 MB
_BULKY_WIDTH = 256  # from here one histogram may take 8 MB or more
_MOST_PREFILTERED = 16  # with more windows, nearly every row is near one

Part = ScanResult[Partial]


def count_batches(
    batches: Iterable[pa.RecordBatch],
    request: Request,
    features: Sequence[Column],
    with_totals: bool = True,
    held_bytes: int = HELD_BYTES,
) -> Iterator[Part]:
    """Count `features`, which may be some of the request's. Only one such call for these rows is `with_totals`."""
    reuse_freed_memory()
    parts = _counted(batches, request, features, with_totals, held_bytes)
    if not request.segment or request.only is not None:
        yield from parts
        return
    # Segments add up to all their rows, which is cheaper than counting the rows twice.
    together = Accumulator(request)
    for part in parts:
        together.add(_across_segments(part))
        for group, totals in part.totals.items():
            together.add(ScanResult(totals={group.across_segments: totals}))
        yield part
        if together.nbytes > held_bytes // 4:
            yield from together.drain()
    yield from together.drain()


def _across_segments(part: Part) -> Part:
    """Of a part with at most one histogram."""
    return ScanResult(
        features={Key(key.group.across_segments, key.feature): one for key, one in part.features.items()},
        too_large={Key(key.group.across_segments, key.feature): size for key, size in part.too_large.items()},
    )


def _counted(
    batches: Iterable[pa.RecordBatch], request: Request, features: Sequence[Column], with_totals: bool, held_bytes: int
) -> Iterator[Part]:
    accumulator = Accumulator(request)
    groups: set[Group] = set()
    statistics: list[TargetStatistic] = []
    budget = held_bytes // 3 if request.buckets else held_bytes  # adding large categories takes room of its own
    for chunk in chunks((_prefiltered(batch, request, features) for batch in batches), chunk_rows(request)):
        labelled = LabelledChunk(chunk, request.target, request.entity)
        grouped = labelled.grouped(request.grouping, request.with_unlabelled)
        # A later pass has windows of its own for the segments' rows together.
        if isinstance(request.grouping, BySegment) and request.segment and request.only is not None:
            grouped |= labelled.grouped(replace(request.grouping, segment=None), request.with_unlabelled)
        if not grouped:
            continue
        groups.update(grouped)
        statistics += [rows.statistic for group, (rows, _) in grouped.items() if group.part == "labelled"]
        statistics = [statistics[0].combined(statistics[1:])]
        check_size(request, groups, statistics[0])
        if with_totals:
            accumulator.add(ScanResult(totals={group: totals for group, (_, totals) in grouped.items()}))

        is_bulky = request.width(statistics[0]) >= _BULKY_WIDTH
        if is_bulky:
            pa.default_memory_pool().release_unused()
        rows_by_group = {group: rows for group, (rows, _) in grouped.items() if len(rows.order)}
        for part in _count_chunk(chunk, features, rows_by_group, request, accumulator.too_large):
            accumulator.add(part)
            # Adding up histograms takes room for two of them unpacked, which with many classes and folds is much.
            room = max(budget - 2 * sum(one.nbytes for one in part.features.values()), budget // 8)
            del part  # or it would stay while the next is counted
            if accumulator.nbytes > room:
                accumulator.compact()
                if accumulator.nbytes > room * 3 // 4:  # or compacting again would soon be due
                    yield from accumulator.drain()
        del chunk, labelled  # before the next is read
        if request.buckets or is_bulky:
            pa.default_memory_pool().release_unused()  # what the pool keeps idle is no use to numpy
    yield from accumulator.drain()


def _count_chunk(
    chunk: pa.Table, features: Sequence[Column], grouped: dict[Group, Rows], request: Request, given_up: Collection[Key]
) -> Iterator[Part]:
    if request.pairs is None:
        for column in features:
            yield from _count_column(chunk, column, grouped, request, given_up)
        return
    for group, rows in grouped.items():
        kernel = PairKernel(chunk, rows, request.pairs)
        for column in features:
            yield ScanResult(features={Key(group, column.name): kernel.count(column.name)})


def _count_column(
    chunk: pa.Table, column: Column, grouped: dict[Group, Rows], request: Request, given_up: Collection[Key]
) -> Iterator[Part]:
    keyed = {Key(group, column.name): rows for group, rows in grouped.items()}
    wanted = {key: rows for key, rows in keyed.items() if key not in given_up}
    if request.only is not None:
        wanted = {key: rows for key, rows in wanted.items() if key in request.only}
    if not wanted:
        return
    array = prepared(chunk[column.name], column)
    if rule := request.rules.get(column.name):
        branches = pa.array(range(max(rule.branches, rule.fallback + 1)))
        array = pa.DictionaryArray.from_arrays(rule.route(array).astype(np.int32), branches, safe=False)
    elif column.ordered:
        numbers = NumericKernel(array)
        for key, rows in wanted.items():
            yield ScanResult(features={key: numbers.count(rows, request.windows.get(key), request.inside_only)})
        return
    codes, values = dictionary_codes(array, column)
    for key, rows in wanted.items():
        kernel = CategoricalKernel(codes, values, rows)
        if request.buckets:
            for bucket, histogram in kernel.count_in_buckets(request.buckets):
                yield ScanResult(features={key._replace(bucket=bucket): histogram})
        elif is_too_large(kernel.values, request.width(rows.statistic)):
            yield ScanResult(too_large={key: bytes_per_value(kernel.values)})
        else:
            yield ScanResult(features={key: kernel.count()})


def histograms_per_scan(request: Request, statistic: TargetStatistic) -> int:
    return min(MAX_HISTOGRAMS, MAX_HISTOGRAM_CLASSES // request.width(statistic))


def check_size(request: Request, groups: Collection[Group], statistic: TargetStatistic) -> None:
    """Refuse work past the stated limits. Tasks check what they have seen, and the driver checks the whole."""
    request.target.check_size(statistic)
    if request.entity and statistic.width > MAX_ENTITY_CLASSES:
        raise SparksplitError(
            f"With entity, the label may have at most {MAX_ENTITY_CLASSES} classes, and it has {statistic.width:,} or "
            "more. Group its rarer classes, or leave entity out."
        )
    segments = {group.segment.value for group in groups if group.segment} - {None}
    if request.segment and len(segments) > MAX_SEGMENTS:
        raise too_many_segments(request.segment)
    histograms = len(request.features) * len(groups) if request.only is None else len(request.only)
    width = request.width(statistic)
    if histograms > MAX_HISTOGRAMS or histograms * width > request.most_histogram_classes:
        held = ("classes" if statistic.strata else "moments") + (" in folds" if request.entity else "")
        raise SparksplitError(
            f"This needs at least {histograms:,} count tables (features x segments or days) of {width:,} {held}. "
            f"The limits are {MAX_HISTOGRAMS:,} tables and {request.most_histogram_classes:,} tables x {held}. "
            "Take fewer features at a time with features or exclude, or fewer groups."
        )


def _prefiltered(batch: pa.RecordBatch, request: Request, features: Sequence[Column]) -> pa.RecordBatch:
    """For a pass over a few features: only the rows near a window, so that the rest are never arranged."""
    if not request.inside_only or len(request.windows) > _MOST_PREFILTERED or not batch.num_rows:
        return batch
    near = np.zeros(batch.num_rows, bool)
    for column in features:
        numbers = NumericKernel(prepared(batch[column.name], column))
        for key, windows in request.windows.items():
            if key.feature == column.name:
                near |= numbers.near(windows)
    return batch if 2 * np.count_nonzero(near) > len(near) else batch.take(np.flatnonzero(near))


def chunk_rows(request: Request) -> int:
    return GROUPED_CHUNK_ROWS if request.grouping else CHUNK_ROWS
