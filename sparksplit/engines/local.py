"""The in-process engine: the same stages as on Spark, on threads. It needs neither Java nor pyspark."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from threading import Event
from typing import Any, TypeVar

import pyarrow as pa

from sparksplit.counting.counter import HELD_BYTES
from sparksplit.counting.request import Request, ScanResult
from sparksplit.engines.shuffle import LocalShuffle
from sparksplit.engines.stages import Item, Share, Step, shares, slices
from sparksplit.errors import SparksplitError
from sparksplit.schema.columns import Column
from sparksplit.sources.source import ArrowSource, Source, SourcePart

Outcome = TypeVar("Outcome")

_MOST_THREADS = 16  # beyond this, Python's lock is the limit
_COUNTING_BYTES = 2 * HELD_BYTES  # for all threads together
_WAITING_BYTES = 192 * 2**20  # with that and scoring, a run stays under 1 GB


class LocalEngine:
    name = "in-process"
    is_local = True

    def __init__(self) -> None:
        self._threads = min(pa.cpu_count() or os.cpu_count() or 1, _MOST_THREADS)

    def map(self, function: Callable[[Sequence[Item]], list[Outcome]], items: Sequence[Item]) -> list[Outcome]:
        return [result for results in self._each(function, slices(items, self._threads), Event()) for result in results]

    def scan(self, source: Source, request: Request, steps: Sequence[Step]) -> ScanResult[Any]:
        assert isinstance(source, ArrowSource)
        stopping, work = Event(), shares(source, request, self._threads)
        held_bytes = min(HELD_BYTES, _COUNTING_BYTES // max(len(work), 1))
        with LocalShuffle(_WAITING_BYTES) as shuffle:

            def count(share: Share) -> None:
                share = replace(share, parts=[_Stoppable(part, stopping) for part in share.parts])
                for part in share.count(request, held_bytes):
                    shuffle.add(part)

            self._each(count, work, stopping)
            result: ScanResult[Any] = ScanResult()
            for part in shuffle.finished(request, steps):
                result.update(part)
            return result

    def staged(self, source: Source, columns: Sequence[Column], many_scans: bool) -> AbstractContextManager[Source]:
        return nullcontext(source)

    def _each(self, function: Callable[[Item], Outcome], items: Sequence[Item], stopping: Event) -> list[Outcome]:
        try:
            if len(items) < 2:
                return [function(item) for item in items]
            with ThreadPoolExecutor(self._threads) as pool:
                try:
                    return list(pool.map(function, items))
                finally:
                    stopping.set()  # after an error or Ctrl-C, the other threads stop at their next batch
        except OSError as error:
            raise SparksplitError(str(error)) from None


class _Stoppable:
    def __init__(self, part: SourcePart, stopping: Event) -> None:
        self._part, self._stopping, self.size = part, stopping, part.size

    def batches(self, columns: Sequence[Column], rows: int) -> Iterator[pa.RecordBatch]:
        if not self._stopping.is_set():
            for batch in self._part.batches(columns, rows):
                yield batch
                if self._stopping.is_set():
                    return
