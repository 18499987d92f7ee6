"""Reports and saved models. A path without a scheme is a file on this machine."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from sparksplit.errors import SparksplitError
from sparksplit.schema.values import Json
from sparksplit.sources.locations import Location, PathLike, check_outlives_driver, is_uri, locate
from sparksplit.sources.spark.sessions import session_for
from sparksplit.storage.writer import check_outside, not_ours, read_file, replace_file

_HEAD_BYTES = 4096


@dataclass(frozen=True)
class Document:
    signature: bytes  # a pattern for the start of every such file

    def check(self, path: PathLike, inputs: Iterable[str] = ()) -> Location:
        location = document_location(path)
        check_outlives_driver(path, session_for(None))
        check_outside(location, inputs)
        if location.is_local and not os.path.isdir(folder := os.path.dirname(location.path)):
            raise SparksplitError(f"{path} lies in {folder}, which does not exist. Create that folder.")
        head = read_file(location, _HEAD_BYTES)
        if head and not re.match(self.signature, head, re.DOTALL):
            raise not_ours(location)
        return location

    def saved(self, text: str, path: PathLike | None, inputs: Iterable[str] = ()) -> str:
        """The text, also written if there is a path."""
        if path is not None:
            replace_file(self.check(path, inputs), text.encode("utf-8", "backslashreplace"))
        return text


@dataclass(frozen=True)
class Model(Document):
    """A JSON file whose first key gives its format."""

    key: str
    name: str

    def read(self, path: PathLike) -> str:
        if (content := read_file(document_location(path))) is None:
            raise SparksplitError(f"There is no file at {path}.")
        return content.decode("utf-8-sig", "replace")

    @contextmanager
    def opening(self, text: str, newest_format: int) -> Iterator[Json]:
        """Whatever turns out to be absent or misshapen inside is reported as damage."""
        try:
            plain = json.loads(text)
            if plain[self.key] > newest_format:
                raise SparksplitError(f"This {self.name} has format {plain[self.key]}. Upgrade sparksplit to open it.")
            yield plain
        except (ValueError, KeyError, TypeError, pa.ArrowException) as error:
            raise SparksplitError(
                f"This is not a whole saved {self.name} ({error!r}). Save it again with {self.name}.save."
            ) from None


def document_location(path: PathLike) -> Location:
    is_remote = is_uri(os.fspath(path)) and not os.fspath(path).startswith("file:")
    return locate(path, session_for(None) if is_remote else None)


REPORT = Document(rb'<!doctype html>.*<div class="sparksplit">')
TREE = Model(rb'\{\s*"sparksplit_tree"', "sparksplit_tree", "tree")
BINS = Model(rb'\{\s*"sparksplit_bins"', "sparksplit_bins", "binning")
BIN_TABLES = Document(rb"feature,bin,rows,")
