"""The first pass: every feature counted in every group of rows, with one more scan for any large categories."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from sparksplit.counting.counter import check_size
from sparksplit.counting.histograms import CategoricalHistogram, Histogram, Totals
from sparksplit.counting.packing import Mergeable
from sparksplit.counting.request import ALL_ROWS, Group, Key, Request, Result, ScanResult
from sparksplit.engines.datasets import Dataset
from sparksplit.errors import NoRows, SparksplitError, counted
from sparksplit.limits import MAX_ROWS
from sparksplit.options.table import Options
from sparksplit.schema.cells import ROWS, rows_in
from sparksplit.statistics.folds import LEAST_FOLDS

# A bucket fits a worker many times over, even if no value repeats.
_BUCKET_CELLS = 2**20
_BUCKET_BYTES = 8 * 2**20
_LEAST_CELLS_PER_VALUE = 4  # a value's hash and its place take room too
_MOST_BUCKETS = 2**16

Finished = TypeVar("Finished", covariant=True)
Reduced = TypeVar("Reduced", bound=Mergeable)


class Finisher(Protocol[Reduced, Finished]):
    """What becomes of each merged histogram, where it is merged."""

    def whole(self, key: Key, histogram: Histogram) -> Finished: ...

    def bucket(
        self, totals: Mapping[Group, Totals], buckets: int, key: Key, histogram: CategoricalHistogram
    ) -> Reduced:
        """Of one of a large category's hash buckets."""

    def buckets(self, key: Key, merged: Reduced, /) -> Finished:
        """Of the sum of those."""


def first_pass(
    dataset: Dataset, request: Request, options: Options, finisher: Finisher[Reduced, Result]
) -> ScanResult[Result]:
    result = dataset.scan(f"Counting {counted(len(request.features), 'feature')}", request, finisher.whole)
    check_totals(result.totals, request, options)
    if large := {key: size for key, size in result.too_large.items() if key.group in result.totals}:
        again = replace(request.narrowed_to(large), buckets=_buckets_needed(request, large, result.totals))
        per_bucket = partial(finisher.bucket, result.totals, again.buckets)
        purpose = f"Counting the many values of {counted(len(again.features), 'feature')}"
        result.features |= dataset.scan_in_buckets(purpose, again, per_bucket, finisher.buckets).features
    return result


def _buckets_needed(request: Request, value_bytes: Mapping[Key, float], totals: Mapping[Group, Totals]) -> int:
    needed = 1.0
    for key, size in value_bytes.items():
        own = totals[key.group]
        cells = own.records * max(request.width(own.statistic), _LEAST_CELLS_PER_VALUE)
        needed = max(needed, cells / _BUCKET_CELLS, own.records * size / _BUCKET_BYTES)
    return min(math.ceil(needed), _MOST_BUCKETS)


def has_same_rows(cells: np.ndarray, totals: Totals) -> bool:
    """A feature that was read apart from the label's totals may have met other rows."""
    return np.array_equal(cells[ROWS], totals.cells[ROWS])


def check_totals(totals: Mapping[Group, Totals], request: Request, options: Options) -> None:
    """Tasks have checked the limits on the rows that each saw. This checks the whole."""
    label, has_rows = request.target.label, any(own.rows for own in totals.values())
    totals = {group: own for group, own in totals.items() if group.part == "labelled"}
    if not has_rows:
        if label and any(own.unlabelled for own in totals.values()):
            raise SparksplitError(f"There are no rows to rank: the label {label.name!r} is missing in every one.")
        condition = f" where {options.where}" if options.where else ""
        raise NoRows(f"The data has no rows{condition}.")
    whole = totals.get(ALL_ROWS) or Totals.merged([own for group, own in totals.items() if not group.segment])
    check_size(request, totals, whole.statistic)
    if whole.rows >= MAX_ROWS:
        raise SparksplitError(
            f"The frequencies add up to {whole.rows:.3g} rows; counts are exact only below 2^53. Scale them."
        )
    if request.entity and whole.by_fold is not None and np.count_nonzero(rows_in(whole.by_fold)) < LEAST_FOLDS:
        raise SparksplitError(
            f"The entity {request.entity.name!r} has too few distinct values to tell what holds for new ones. Choose a "
            "column with dozens or more, such as a customer's ID; to rank within a few groups, use by."
        )
    request.target.check_whole(whole.statistic, [own.statistic for own in totals.values() if own.rows], whole.rows)
