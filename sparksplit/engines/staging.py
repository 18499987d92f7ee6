"""A copy of a DataFrame's rows, computed and converted to Arrow once, for work that scans them many times.

Where tasks run beside the driver, it is in files that they map into memory. On a cluster it is in Spark's cache, on
disk, so that it evicts nothing of the caller's. It is only a speed-up: where it is refused, scans read the DataFrame.
"""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from pyspark import SparkFiles, StorageLevel
from pyspark.errors import PySparkException

from sparksplit.engines.interrupts import cancelled_on_interrupt
from sparksplit.engines.shipping import shipped
from sparksplit.engines.staged_rows import CachedRows, NoRoom, ToCache, WriteFiles
from sparksplit.engines.transfer import Transfer, minding_long_rows
from sparksplit.engines.udfs import PACKED, contents
from sparksplit.progress import announce
from sparksplit.schema.columns import Column
from sparksplit.sources.source import ArrowSource, Source
from sparksplit.sources.spark.failures import explained_failures
from sparksplit.sources.spark.frames import Frame

_MOST_COLUMNS = 1600  # Spark 3 sends 10,000 rows at a time however wide they are, which is then 128 MB
_DISK_SHARE = 0.5  # of the free space, that files may take


@contextmanager
def staged_copy(frame: Frame, columns: Sequence[Column], tasks: int, in_files: bool) -> Iterator[Source]:
    """The copy of these columns, or else the frame itself. Nothing of it is left afterwards, whatever happens."""
    with ExitStack() as cleanup:

        def attempt() -> Source:
            cleanup.close()  # of an earlier attempt
            with explained_failures(), cancelled_on_interrupt(frame.data.sparkSession):
                return (_in_files if in_files else _in_cache)(frame, columns, tasks, cleanup)

        source: Source = frame
        if len(columns) <= _MOST_COLUMNS:
            announce("Copying the rows")
            try:
                source = minding_long_rows(frame, attempt)
            except NoRoom:
                cleanup.close()
        yield source


def _in_files(frame: Frame, columns: Sequence[Column], tasks: int, cleanup: ExitStack) -> Source:
    # Spark removes its own folder when it stops, so even a driver that is killed leaves nothing.
    folder = tempfile.mkdtemp(prefix="sparksplit-", dir=SparkFiles.getRootDirectory())
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    transfer = Transfer.of(frame, [columns])
    rows, unpack = transfer.prepared(frame.projected(columns), columns)
    write = WriteFiles(unpack, folder, int(shutil.disk_usage(folder).free * (1 - _DISK_SHARE)))
    with transfer.running():
        written = rows.coalesce(tasks).mapInArrow(shipped(write), PACKED).collect()
    parts = list(contents(row.content for row in written))
    cell_bytes = sum(len(part.place) for part in parts) / max(sum(part.size for part in parts) * len(columns), 1)
    return ArrowSource(columns=frame.columns, description=frame.description, parts=parts, cell_bytes=cell_bytes)


def _in_cache(frame: Frame, columns: Sequence[Column], tasks: int, cleanup: ExitStack) -> Source:
    transfer = Transfer.of(frame, [columns])
    rows, unpack = transfer.prepared(frame.projected(columns), columns)
    to_cache = ToCache.of(unpack, columns)
    cached = rows.coalesce(tasks).mapInArrow(shipped(to_cache), to_cache.schema)
    try:
        cached.persist(StorageLevel.DISK_ONLY)
    except PySparkException:
        return frame  # as on serverless compute

    @cleanup.callback
    def uncache() -> None:
        with suppress(Exception):  # a session that has failed takes its cache with it, and its error matters more
            cached.unpersist(blocking=True)

    copy = CachedRows(columns=frame.columns, description=frame.description, data=cached, groups=to_cache.groups)
    with transfer.running():
        copy.check()
    return copy
