"""Proves, with public calls alone, that a DataFrame is nothing but a scan of Parquet files."""

from __future__ import annotations

import os
import posixpath
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from sparksplit.engines.sessions import explained_failures
from sparksplit.model.options import Options
from sparksplit.sources.paths import format_by_name, list_paths

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_FEW_FILES = 64
_LEAST_BYTES = 2**22  # below this, the proof costs more than it saves


def scanned_paths(data: DataFrame) -> list[str]:
    """The paths that give exactly this DataFrame's rows, or none."""
    with explained_failures():
        uris = [] if data.isStreaming else data.inputFiles()
        if not uris or format_by_name(uris[0]) != "parquet":
            return []
        files = {unquote(parts.netloc + parts.path) for parts in map(urlsplit, uris)}
        if (
            len(files) < _FEW_FILES
            and all(map(os.path.isfile, files))
            and sum(map(os.path.getsize, files)) < _LEAST_BYTES
        ):
            return []
        if data.storageLevel.useMemory or data.storageLevel.useDisk:
            return []  # the cached rows may be older than the files
        folder = posixpath.dirname(uris[0])
        while "=" in posixpath.basename(folder):
            folder = posixpath.dirname(folder)
        for candidate in [[folder], *([uris] if len(uris) < _FEW_FILES else [])]:
            paths = [unquote(uri) for uri in candidate]
            if data.sameSemantics(data.sparkSession.read.schema(data.schema).parquet(*paths)):
                # The DataFrame keeps the listing that it was made with; files may have come or gone since.
                listed = list_paths(paths, Options(), "UTC").files
                return paths if {file.path for file in listed} == files else []
    return []
