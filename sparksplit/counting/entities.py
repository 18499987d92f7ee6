"""The fold that each entity falls in. It depends on the entity's value alone."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.types as types

from sparksplit.limits import FOLDS
from sparksplit.schema.arrays import hashes_of, keys_of, raw_numbers

_BYTE_HASHES = (hashes_of(pa.array(range(256))) % np.uint64(FOLDS)).astype(np.uint8)


def entity_folds(array: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fold, and whether it lacks an entity. Those that do share the first fold."""
    is_missing = array.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if is_missing.all():
        return np.zeros(len(array), np.uint8), is_missing
    if types.is_dictionary(array.type):
        folds, is_empty = (own.take(array.indices.fill_null(0).to_numpy()) for own in entity_folds(array.dictionary))
        is_missing |= is_empty
    elif array.type in (pa.string(), pa.binary()):
        folds = _of_text(array)
        is_missing |= pc.binary_length(array).fill_null(0).to_numpy() == 0
    else:
        folds = _of_numbers(raw_numbers(array.cast(pa.int64()) if array.type == pa.bool_() else array)[0])
    folds[is_missing] = 0
    return folds, is_missing


def _of_text(array: pa.Array) -> np.ndarray:
    """A sum over the bytes: too weak a hash for a table, but even enough for folds, and ten times as fast."""
    offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
    text = np.frombuffer(array.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    running = np.zeros(len(text) + 1, np.uint8)
    np.cumsum(_BYTE_HASHES[text], dtype=np.uint8, out=running[1:])
    return np.diff(running.take(offsets - offsets[0])) % FOLDS


def _of_numbers(numbers: np.ndarray) -> np.ndarray:
    if numbers.dtype == object:
        numbers = (numbers % 2**64).astype(np.uint64).view(np.int64)
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(np.int64, copy=False)
    if numbers.dtype.kind == "f":  # pandas makes floats of whole numbers that have a null among them
        whole = np.where(whole == numbers, whole, keys_of(numbers))
    return (hashes_of(pa.array(whole)) % np.uint64(FOLDS)).astype(np.uint8)
