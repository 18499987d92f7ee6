"""The work of a scan, free of where it runs: share out the parts, count each share, merge and finish each table."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sparksplit.counting.counter import Piles, Record, chunk_rows, count_batches
from sparksplit.model.requests import Key, Request
from sparksplit.sources.conditions import Condition
from sparksplit.sources.source import Part, Source, read_parts

Step = Callable[[Key, Any], Any]

_SLAB_CELLS = 2**23
_MOST_SLAB_COLUMNS = 512
_WIDE_SHARE_COLUMNS = 128
_LEAST_SHARE_CELLS = 2**18


@dataclass(frozen=True)
class Share:
    """One task's work: some parts, and every `stride`-th feature of them from `offset`."""

    parts: Iterable[Part]
    offset: int
    stride: int
    columnar: bool
    condition: Condition | None

    def count(self, request: Request) -> Iterator[Record]:
        parts, features = list(self.parts), request.features[self.offset :: self.stride]
        # Columns are read in slabs, so that memory stays level however wide the table is.
        rows = min(chunk_rows(request), sum(part.size for part in parts) + 1)
        width = min(_SLAB_CELLS // rows, _MOST_SLAB_COLUMNS) if self.columnar else len(features) + 1
        slabs = max(1, round(len(features) / width + 0.25))
        for index in range(slabs):
            slab = features[index::slabs]
            batches = read_parts(parts, request.columns_for(slab), self.condition, rows)
            yield from count_batches(batches, request, slab, with_totals=index == self.offset == 0)


def shares(source: Source, request: Request, tasks: int) -> list[Share]:
    """Even shares for about this many tasks: by rows where there are parts enough, and otherwise by columns too."""
    features, rows = max(len(request.features), 1), sum(part.size for part in source.parts)
    if not rows:
        return []
    tasks = max(1, min(tasks, rows * (features + 4) // _LEAST_SHARE_CELLS))
    # Sharing out columns also spares the shuffle, since each feature then comes from fewer tasks.
    stride = max(1, min(tasks, features // _WIDE_SHARE_COLUMNS)) if source.columnar else 1
    row_shares = _balanced(source.parts, max(1, tasks // stride))
    largest = max(sum(part.size for part in share) for share in row_shares)
    if source.columnar and largest / stride > 1.2 * rows / tasks:
        row_shares = _balanced(
            source.parts, math.gcd(tasks, len(row_shares)) if len(row_shares) < tasks else tasks // 2
        )
        stride = min(features, math.ceil(tasks / len(row_shares)))
    return [Share(parts, at, stride, source.columnar, source.condition) for parts in row_shares for at in range(stride)]


def _balanced(parts: Sequence[Part], count: int) -> list[list[Part]]:
    lightest: list[tuple[int, int, list[Part]]] = [(0, index, []) for index in range(min(count, len(parts)))]
    for part in sorted(parts, key=lambda part: -part.size):
        size, index, share = lightest[0]
        share.append(part)
        heapq.heapreplace(lightest, (size + part.size, index, share))
    return [share for _, _, share in sorted(lightest, key=lambda entry: entry[1])]


def count_frame(batches: Iterable[pa.RecordBatch], request: Request, with_totals: bool) -> Iterator[Record]:
    names = [column.name for column in request.columns]
    renamed = (pa.RecordBatch.from_arrays(batch.columns, names) for batch in batches)
    return count_batches(renamed, request, request.features, with_totals)


def merged(records: Iterable[Record], request: Request, step: Step | None) -> Iterator[Record]:
    """Add up the records of each slot and apply the step, after which a feature's buckets are one slot."""
    piles = Piles(request)
    for slot, table in records:
        piles.add(slot, table)
    for (key, bucket), table in piles.drain():
        yield ((key, 0), step(key, table)) if step else ((key, bucket), table)


def unchanged(key: Key, table: Any) -> Any:
    return table


def slices(items: Sequence[Any], count: int) -> list[Sequence[Any]]:
    count = min(count, len(items))
    return [items[len(items) * index // count : len(items) * (index + 1) // count] for index in range(count)]
