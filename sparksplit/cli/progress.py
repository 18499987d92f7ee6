"""Shows what a long run is doing: one moving line on a terminal, and an occasional plain line in a log."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sparksplit.views.words import shortened

_QUIET_SECONDS = 1.5
_LOG_SECONDS = 15
_SPINNER = "|/-\\"


class _Progress(logging.Handler):
    """The library logs each stage; this remembers the latest. An empty message means that there is none."""

    def __init__(self) -> None:
        super().__init__()
        self.done = threading.Event()
        self._stage, self._drawn = "", False
        self._started = self._logged = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        self._stage = shortened(record.getMessage(), 60)
        self.erase()

    def erase(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = False

    def draw_until_done(self) -> None:
        while not self.done.wait(0.2):
            now = time.monotonic()
            elapsed = now - self._started
            with self.lock:  # type: ignore[union-attr]
                if not self._stage or elapsed < _QUIET_SECONDS:
                    continue
                if sys.stderr.isatty():
                    print(
                        f"\r{_SPINNER[int(elapsed * 5) % 4]} {self._stage} ({elapsed:.0f} s)\x1b[K",
                        end="",
                        file=sys.stderr,
                        flush=True,
                    )
                    self._drawn = True
                elif now - self._logged >= max(_LOG_SECONDS, elapsed / 10):
                    print(f"{self._stage} ({elapsed:.0f} s)", file=sys.stderr, flush=True)
                    self._logged = now


@contextmanager
def progress_shown(wanted: bool) -> Iterator[None]:
    log, progress = logging.getLogger("sparksplit"), _Progress()
    before = log.level, log.propagate
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(progress)
    drawing = threading.Thread(target=progress.draw_until_done if wanted else None, daemon=True)
    drawing.start()
    try:
        yield
    finally:
        progress.done.set()
        drawing.join()
        progress.erase()
        log.removeHandler(progress)
        log.setLevel(before[0])
        log.propagate = before[1]


def stage(name: str) -> None:
    logging.getLogger("sparksplit").info(name)
