"""Paths and URIs as Arrow file systems, and the files under them, listed as Spark lists them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem

from sparksplit.model.errors import SparksplitError, nearest

_URI = re.compile(r"(?P<scheme>[a-z][a-z0-9]+):(//(?P<host>[^/?]*))?(?P<path>/.*?|)(?P<query>\?\w+=.*)?", re.DOTALL)
_GLOB = re.compile(r"[*?\[{]")
# Folders whose data files are not all live. Only a reader of that format knows which are.
TABLE_MARKERS = {"_delta_log": "delta", ".hoodie": "hudi", "_spark_metadata": "parquet"}


class Unreachable(SparksplitError):
    """Arrow cannot see this path from here, though Spark might."""


@dataclass(frozen=True)
class File:
    filesystem: FileSystem
    path: str
    size: int
    folders: tuple[str, ...] = ()  # between the path that the user gave and the file
    partition: dict[str, Any] = field(default_factory=dict)

    @contextmanager
    def named_in_errors(self, kind: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, UnicodeError) as error:
            raise SparksplitError(f"{self.path} is damaged or is not {kind}. Replace or remove it. ({error})") from None
        except OSError as error:  # may pass, so it stays an error that Spark retries
            raise OSError(f"{self.path} could not be read as {kind}: {error}") from None


def is_uri(path: str) -> bool:
    return bool(_URI.fullmatch(path)) or "://" in path


def locate(path: str | os.PathLike[str]) -> tuple[FileSystem, str]:
    path = os.fspath(path)
    if not is_uri(path):
        return LocalFileSystem(), os.path.abspath(os.path.expanduser(path)).replace(os.sep, "/")
    uri = _URI.fullmatch(path)
    if uri and uri["scheme"] == "file":
        return locate(uri["path"] if os.path.exists(uri["path"]) else unquote(uri["path"]))
    if uri:
        scheme = "s3" if uri["scheme"] in ("s3a", "s3n") else uri["scheme"]
        try:
            filesystem, inner = FileSystem.from_uri(
                f"{scheme}://{uri['host'] or ''}{quote(uri['path'])}{uri['query'] or ''}"
            )
            return filesystem, inner.rstrip("/")
        except OSError as error:
            raise Unreachable(f"{path} cannot be reached: {error}") from None
        except pa.ArrowException:
            pass  # its message may quote parts of a secret
    raise Unreachable(f"Arrow cannot open {path}. Check its scheme, and percent-encode any credentials in it.")


def roots(paths: Sequence[str]) -> list[tuple[FileSystem, FileInfo]]:
    """What the paths name, with globs expanded."""
    found = []
    for path in paths:
        filesystem, inner = locate(path)
        try:
            info = filesystem.get_file_info(inner)
            matches = [info] if info.type != FileType.NotFound else _expanded(filesystem, inner)
        except OSError as error:
            raise Unreachable(f"{path} cannot be listed. Check the path and your access to it. ({error})") from None
        if not matches:
            raise Unreachable(f"There is no file or folder at {path}. {_near_miss(filesystem, inner)}".strip())
        found += [(filesystem, match) for match in matches]
    return found


def table_around(filesystem: FileSystem, info: FileInfo) -> tuple[str, str] | None:
    """The folder and marker of the table format that this path is, or lies inside."""
    names = (info.path if info.type == FileType.Directory else info.path.rpartition("/")[0]).split("/")
    for depth in range(len(names), 0, -1):
        folder = "/".join(names[:depth])
        markers = filesystem.get_file_info([f"{folder}/{marker}" for marker in TABLE_MARKERS])
        if marker := next((marker for marker in markers if marker.type == FileType.Directory), None):
            return folder, marker.base_name
        if "=" not in names[depth - 1]:
            break
    return None


def files_under(filesystem: FileSystem, root: FileInfo) -> list[File]:
    if root.type == FileType.File:
        return [File(filesystem, root.path, root.size)]
    files = []
    for info in filesystem.get_file_info(FileSelector(root.path, recursive=True)):
        names = info.path[len(root.path) :].strip("/").split("/")
        if "_delta_log" in names or info.path.endswith(".metadata.json"):
            raise SparksplitError(
                f"{root.path} holds a Delta or Iceberg table ({'/'.join(names[:2])}), whose files include deleted "
                "rows. Give a Delta table's own folder, or read the table from its catalog with --table (table=)."
            )
        if info.type == FileType.File and not any(map(is_hidden, names)):
            files.append(File(filesystem, info.path, info.size, tuple(names[:-1])))
    return sorted(files, key=lambda file: file.path)


def is_hidden(name: str) -> bool:
    return (name.startswith("_") and "=" not in name) or name.startswith(".") or name.endswith("._COPYING_")


def children(filesystem: FileSystem, folder: str) -> list[FileInfo]:
    return filesystem.get_file_info(FileSelector(folder or "/", allow_not_found=True))


def _expanded(filesystem: FileSystem, pattern: str) -> list[FileInfo]:
    if not (wildcard := _GLOB.search(pattern)):
        return []
    base = pattern[: wildcard.start()].rpartition("/")[0]
    matches = [filesystem.get_file_info(base or "/")]
    for step in pattern[len(base) + 1 :].split("/"):
        matches = [
            child
            for match in matches
            if match.type == FileType.Directory
            for child in children(filesystem, match.path)
            if not is_hidden(child.base_name) and any(fnmatchcase(child.base_name, one) for one in _unbraced(step))
        ]
    return sorted(matches, key=lambda match: match.path)


def _unbraced(pattern: str) -> list[str]:
    if not (braces := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern.replace("[^", "[!")]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [one for choice in braces[1].split(",") for one in _unbraced(before + choice + after)]


def _near_miss(filesystem: FileSystem, path: str) -> str:
    folder, _, name = path.rpartition("/")
    if not isinstance(filesystem, LocalFileSystem) or not os.access(folder, os.R_OK) or not os.path.isdir(folder):
        return ""
    suggestion = nearest(name, os.listdir(folder))
    return suggestion if suggestion.endswith("?") else ""
