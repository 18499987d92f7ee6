"""The work of a scan, free of where it runs: share out the parts, count each share, merge and finish each histogram."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import pyarrow as pa

from sparksplit.counting.accumulator import Accumulator, unpacked
from sparksplit.counting.counter import HELD_BYTES, Part, chunk_rows, count_batches
from sparksplit.counting.request import Key, Request, ScanResult
from sparksplit.schema.columns import Column
from sparksplit.sources.source import ArrowSource, SourcePart, read_parts
from sparksplit.sources.where.conditions import Condition

Item = TypeVar("Item")
Step = Callable[[Key, Any], Any]  # engines only pass values on; `Dataset` says what each step takes and gives

_SLAB_CELLS = 2**23  # 64 MB of doubles are read at a time, however wide the table is
_SMALL_SLAB_CELLS = 2**22  # fewer new pages to fault in, where one more slab costs little
_MOST_CHUNK_ROWS = 2**19
_MOST_SLAB_COLUMNS = 512  # whose histograms a task can hold to the end
_MOST_SLAB_TEXTS = 20  # a reader holds several megabytes of pages for each column of text
_WIDE_SHARE_COLUMNS = 128  # fewer would not repay reading the label again
_LEAST_SHARE_CELLS = 2**18  # less work than this does not repay a task
_LABEL_COST = 4  # arranging the rows by label costs about as much as counting this many features
_MOST_IMBALANCE = 1.2
_MOST_SHARED_PARTS = 4096  # that every task holds the list of
_MOST_EVEN_CELL_BYTES = 12  # past this, one column of long text may outweigh a task's other columns


@dataclass(frozen=True)
class Share:
    """One task's work: some parts, and every `stride`-th feature of them from `offset`."""

    parts: Iterable[SourcePart]
    offset: int
    stride: int
    columnar: bool
    condition: Condition | None

    def count(self, request: Request, held_bytes: int = HELD_BYTES) -> Iterator[Part]:
        return chain.from_iterable(self.by_slab(request, held_bytes))

    def by_slab(self, request: Request, held_bytes: int = HELD_BYTES) -> Iterator[Iterator[Part]]:
        """The counts of a few features at a time."""
        # Columns of one type cost about the same, so taking turns in this order evens out the shares and the slabs.
        features = sorted(request.features, key=lambda column: column.type.id)[self.offset :: self.stride]
        parts = list(self.parts)
        rows = min(_chunk_rows(request, self.columnar), sum(part.size for part in parts) + 1)
        slabs = _slab_count(request, features, rows) if self.columnar else 1
        for index in range(slabs):
            slab = features[index::slabs]
            batches = read_parts(parts, request.columns_for(slab), self.condition, rows)
            is_first = index == 0 and self.offset == 0
            yield count_batches(batches, request, slab, with_totals=is_first, held_bytes=held_bytes)


def _chunk_rows(request: Request, columnar: bool) -> int:
    rows, columns = chunk_rows(request), max(len(request.columns), 1)
    if request.pairs:  # every slab has all the firsts
        return min(rows, _SLAB_CELLS // min(columns, _MOST_SLAB_COLUMNS))
    # A few columns leave room for longer chunks, and so for fewer histograms to merge.
    return max(rows, min(_SMALL_SLAB_CELLS // columns, _MOST_CHUNK_ROWS)) if columnar else rows


def _slab_cells(request: Request, features: Sequence[Column]) -> int:
    """Each slab reads the footers, and arranges the rows, again."""
    if request.entity and not request.pairs:  # histograms in folds need the room, and twice that with weights
        return _SMALL_SLAB_CELLS // (2 if request.target.weight else 1)
    is_cheap = not (request.pairs or request.grouping) and len(features) < _WIDE_SHARE_COLUMNS
    return _SMALL_SLAB_CELLS if is_cheap else _SLAB_CELLS


def _slab_count(request: Request, features: Sequence[Column], rows: int) -> int:
    slab_columns = min(_slab_cells(request, features) // rows, _MOST_SLAB_COLUMNS)
    for_cells = math.ceil(len(features) / slab_columns - 0.25)  # a slab may be a quarter over
    for_texts = math.ceil(sum(column.type == pa.string() for column in features) / _MOST_SLAB_TEXTS)
    return max(for_cells, for_texts, 1)


def shares(source: ArrowSource, request: Request, tasks: int) -> list[Share]:
    """Even shares for about this many tasks: by rows where there are parts enough, and otherwise by columns too."""
    features, rows = max(len(request.features), 1), sum(part.size for part in source.parts)
    if not rows:
        return []
    tasks = max(1, min(tasks, rows * (features + _LABEL_COST) // _LEAST_SHARE_CELLS))
    # Sharing out columns also spares the shuffle, since each feature then comes from fewer tasks.
    stride = max(1, min(tasks, features // _WIDE_SHARE_COLUMNS)) if source.columnar else 1
    if _suits_whole_columns(source, request, tasks):
        stride = tasks
    row_shares = _balanced(source.parts, max(1, tasks // stride))
    largest = max(sum(part.size for part in share) for share in row_shares)
    if source.columnar and largest / stride > _MOST_IMBALANCE * rows / tasks:
        fewer = math.gcd(tasks, len(row_shares)) if len(row_shares) < tasks else tasks // 2
        row_shares = _balanced(source.parts, fewer)
        stride = min(features, math.ceil(tasks / len(row_shares)))
    return [Share(parts, at, stride, source.columnar, source.condition) for parts in row_shares for at in range(stride)]


def _suits_whole_columns(source: ArrowSource, request: Request, tasks: int) -> bool:
    """Each slab reads the label again in any case, so a task may as well take its slabs over all the rows.

    A short table needs fewer slabs, but then its label costs little.
    """
    if not source.columnar or len(source.parts) > _MOST_SHARED_PARTS or source.cell_bytes > _MOST_EVEN_CELL_BYTES:
        return False
    return _slab_count(request, request.features, _chunk_rows(request, columnar=True)) >= tasks


def _balanced(parts: Sequence[SourcePart], count: int) -> list[list[SourcePart]]:
    """Each part, largest first, goes to the lightest share."""
    lightest: list[tuple[int, int, list[SourcePart]]] = [(0, index, []) for index in range(min(count, len(parts)))]
    for part in sorted(parts, key=lambda part: -part.size):
        size, index, share = lightest[0]
        share.append(part)
        heapq.heapreplace(lightest, (size + part.size, index, share))
    return [share for _, _, share in sorted(lightest, key=lambda entry: entry[1])]


def merged(parts: Iterable[Part], request: Request, step: Step | None) -> Iterator[Part]:
    """Add up the parts of each key and apply the step, after which a feature's buckets have one key."""
    accumulator = Accumulator(request)
    for part in parts:
        accumulator.add(part)
    for total in accumulator.drain():
        if step:
            finished = {key._replace(bucket=0): step(key, unpacked(one)) for key, one in total.features.items()}
            total = ScanResult(total.totals, finished, total.too_large)
        yield total


def slices(items: Sequence[Item], count: int) -> list[Sequence[Item]]:
    count = min(count, len(items))
    return [items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)]
