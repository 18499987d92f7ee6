"""A source together with the engine that will scan it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, Protocol, TypeVar

from sparksplit.counting.histograms import CategoricalHistogram, Histogram
from sparksplit.counting.packing import Mergeable
from sparksplit.counting.pairs import PairHistogram
from sparksplit.counting.request import Key, Request, Result, ScanResult
from sparksplit.engines.local import LocalEngine
from sparksplit.engines.stages import Step
from sparksplit.progress import announce
from sparksplit.schema.columns import Column
from sparksplit.sources.source import ArrowSource, Item, Outcome, Source

BucketResult = TypeVar("BucketResult", bound=Mergeable)

_FEW_PARTS, _FEW_CELLS = 64, 2**24  # which take the driver a few tenths of a second
_FEW_LOCAL_CELLS = 2**28  # where Spark has no more cores than the driver does


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def is_local(self) -> bool:
        """Whether its tasks run on this machine."""

    def map(self, function: Callable[[Sequence[Item]], list[Outcome]], items: Sequence[Item]) -> list[Outcome]:
        """Apply the function to slices of the list, and join the resulting lists."""

    def scan(self, source: Source, request: Request, steps: Sequence[Step]) -> ScanResult[Any]:
        """Count; then, for each step in turn, merge by key and apply it."""

    def staged(self, source: Source, columns: Sequence[Column], many_scans: bool) -> AbstractContextManager[Source]:
        """A copy of these columns that is quicker to scan, if that pays. Otherwise the source itself."""


@dataclass(frozen=True)
class Dataset:
    engine: Engine
    source: Source
    zone: tzinfo  # of times that name none
    inputs: tuple[str, ...] = ()  # the paths that it reads, where nothing may be written

    @property
    def reader(self) -> str:
        """Which reader runs, and why."""
        if not isinstance(self.source, ArrowSource):
            return f"{self.engine.name} read {self.source.description}"
        if isinstance(self.engine, LocalEngine):
            return f"read in-process: {self.source.description}"
        return f"{self.engine.name} executors read {self.source.description} directly, with Arrow"

    def for_narrow(self, request: Request) -> Dataset:
        """In-process, where reading the request's few columns takes less time than starting a job would."""
        source = self.source
        if isinstance(source, ArrowSource) and (
            source.on_driver or (source.columnar and len(source.parts) <= _FEW_PARTS)
        ):
            cells = sum(part.size for part in source.parts) * len(request.columns)
            if cells <= (_FEW_LOCAL_CELLS if self.engine.is_local else _FEW_CELLS):
                return replace(self, engine=LocalEngine())
        return self

    def scan(self, purpose: str, request: Request, finish: Callable[[Key, Histogram], Result]) -> ScanResult[Result]:
        """`finish` runs where each histogram is merged, so only its result comes back."""
        return self._run(purpose, request, [finish])

    def scan_in_buckets(
        self,
        purpose: str,
        request: Request,
        per_bucket: Callable[[Key, CategoricalHistogram], BucketResult],
        finish: Callable[[Key, BucketResult], Result],
    ) -> ScanResult[Result]:
        """For large categories: each hash bucket is reduced alone, and `finish` gets the sum of a feature's buckets."""
        return self._run(purpose, request, [per_bucket, finish])

    def scan_pairs(self, purpose: str, request: Request) -> ScanResult[PairHistogram]:
        return self._run(purpose, request, [_as_merged])

    def _run(self, purpose: str, request: Request, steps: Sequence[Step]) -> ScanResult[Any]:
        announce(purpose)
        return self.engine.scan(self.source, request, steps)


def _as_merged(key: Key, histogram: PairHistogram) -> PairHistogram:
    return histogram
