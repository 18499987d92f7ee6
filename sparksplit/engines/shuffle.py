"""Where one process's partial results wait until all of them are counted: in memory, and then on disk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from threading import Lock

from sparksplit.counting.accumulator import packed
from sparksplit.counting.counter import Part
from sparksplit.counting.request import Group, Key, Request, ScanResult
from sparksplit.engines import wire
from sparksplit.engines.stages import Step, merged
from sparksplit.sources.spill import SpillFile

_PACKED_FROM_BYTES = 2**19  # smaller parts wait as they are, since packing takes time too


class LocalShuffle:
    def __init__(self, memory_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._held: defaultdict[Key | Group, list[Part | slice]] = defaultdict(list)  # a slice is of the file
        self._held_bytes = 0
        self._file: SpillFile | None = None
        self._lock = Lock()

    def __enter__(self) -> LocalShuffle:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def add(self, part: Part) -> None:
        with self._lock:
            for key, piece in part.by_key():
                size = sum(partial.nbytes for partial in piece.features.values())
                if size >= _PACKED_FROM_BYTES or self._held_bytes > self._memory_bytes // 2:
                    piece.features = {key: packed(partial) for key, partial in piece.features.items()}
                    size = sum(partial.nbytes for partial in piece.features.values())
                if size and self._held_bytes + size > self._memory_bytes:
                    self._held[key].append(self._spilled(piece))
                else:
                    self._held[key].append(piece)
                    self._held_bytes += size

    def _spilled(self, piece: Part) -> slice:
        self._file = self._file or SpillFile()
        return self._file.append(wire.dumps(piece))

    def finished(self, request: Request, steps: Sequence[Step]) -> Iterator[Part]:
        """For each step in turn, merge by key and apply it. Each key's parts are let go once they are merged."""
        first, *later = steps
        by_key = (map(self._read, self._held.pop(key)) for key in list(self._held))
        parts: Iterator[Part] = (total for own in by_key for total in merged(own, request, first))
        for step in later:
            parts = merged(parts, request, step)
        return parts

    def _read(self, piece: Part | slice) -> Part:
        if isinstance(piece, ScanResult):
            return piece
        assert self._file
        return wire.loads(self._file.read(piece))
