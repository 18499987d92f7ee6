"""Proves, with public calls alone, that a DataFrame is nothing but a scan of Parquet files."""

from __future__ import annotations

import io
import os
import posixpath
import re
from contextlib import redirect_stdout
from typing import TYPE_CHECKING
from urllib.parse import unquote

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
        uris = [] if data.isStreaming else [unquote(uri) for uri in data.inputFiles()]
        if not uris or format_by_name(uris[0]) != "parquet":
            return []
        files = {re.sub(r"^\w+:(//)?", "", uri) for uri in uris}
        few = len(files) < _FEW_FILES
        if few and all(map(os.path.isfile, files)) and sum(map(os.path.getsize, files)) < _LEAST_BYTES:
            return []
        if not _looks_like_a_scan(data):
            return []
        folder = posixpath.dirname(uris[0])
        while "=" in posixpath.basename(folder):
            folder = posixpath.dirname(folder)
        for paths in [[folder], *([sorted(uris)] if few else [])]:
            # Spark compares paths as they were typed.
            for typed in zip(*map(_spellings, paths), strict=False):
                if data.sameSemantics(data.sparkSession.read.schema(data.schema).parquet(*typed)):
                    # The DataFrame keeps the listing that it was made with; files may have come or gone since.
                    listed = list_paths(paths, Options(), "UTC").files
                    return paths if {file.path for file in listed} == files else []
    return []


def _looks_like_a_scan(data: DataFrame) -> bool:
    """Spares other DataFrames the proof, which lists the files. A cached one does not pass: its rows may be older."""
    with redirect_stdout(io.StringIO()) as plans:
        data.explain(extended=True)
    return bool(re.search(r"== Optimized Logical Plan ==\nRelation .*\n\n", plans.getvalue()))


def _spellings(uri: str) -> list[str]:
    path = uri.removeprefix("file://")
    spellings = [path, uri, os.path.relpath(path)] if path != uri else [uri, uri.removeprefix("dbfs:")]
    return [*spellings, *(f"{spelling}/" for spelling in spellings)]
