"""The files under a path or glob, listed as Spark lists them."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

from sparksplit.errors import SparksplitError, nearest
from sparksplit.schema.values import Value
from sparksplit.sources.locations import Location

_GLOB = re.compile(r"[*?\[{]")


@dataclass(frozen=True)
class File:
    location: Location
    size: int
    folders: tuple[str, ...] = ()  # between the path that the user gave and the file
    partition: dict[str, Value] = field(default_factory=dict)

    @property
    def filesystem(self) -> FileSystem:
        return self.location.filesystem

    @property
    def path(self) -> str:
        return self.location.path

    @contextmanager
    def named_in_errors(self, kind: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, UnicodeError) as error:
            raise SparksplitError(
                f"{self.location} is damaged or is not {kind}. Replace or remove it. ({error})"
            ) from None
        except FileNotFoundError:
            raise FileNotFoundError(f"{self.location} is not there") from None
        except OSError as error:  # may pass, so it stays an error that Spark retries
            raise OSError(f"{self.location} could not be read as {kind}: {error}") from None


@dataclass(frozen=True)
class Root:
    """A file or folder that a path names."""

    location: Location
    info: FileInfo

    @property
    def folder(self) -> str:
        return self.info.path if self.info.type == FileType.Directory else posixpath.dirname(self.info.path)


def roots(location: Location) -> list[Root]:
    """With globs expanded."""
    try:
        info = location.filesystem.get_file_info(location.path)
        matches = [info] if info.type != FileType.NotFound else _expanded(location)
    except OSError as error:
        raise SparksplitError(f"{location} cannot be listed. Check the path and your access to it. ({error})") from None
    if not matches:
        raise SparksplitError(f"There is no file or folder at {location}. {_near_miss(location)}".strip())
    return [Root(location.at(match.path), match) for match in matches]


def listed_under(root: Root) -> list[FileInfo]:
    if root.info.type == FileType.File:
        return [root.info]
    if root.info.type != FileType.Directory:
        raise SparksplitError(f"{root.location} is a pipe or a device, which cannot be read twice. Save it to a file.")
    return root.location.filesystem.get_file_info(FileSelector(root.info.path, recursive=True))


def data_files(root: Root, listed: Sequence[FileInfo]) -> list[File]:
    files = []
    for info in sorted(listed, key=lambda info: info.path):
        names = info.path[len(root.info.path) :].strip("/").split("/")
        if info.type == FileType.File and info.size and not any(map(is_hidden, names)):
            files.append(File(root.location.at(info.path), info.size, tuple(names[:-1])))
    return files


def is_hidden(name: str) -> bool:
    return (name.startswith("_") and "=" not in name) or name.startswith(".") or name.endswith("._COPYING_")


def children(folder: Location) -> list[FileInfo]:
    return folder.filesystem.get_file_info(FileSelector(folder.path or "/", allow_not_found=True))


def is_read_with(path: str, pattern: str) -> bool:
    """Whether the path is, or lies inside, what a path or glob names."""
    steps, names = pattern.split("/"), path.split("/")
    return len(names) >= len(steps) and all(
        name == step or _matches(name, step) for name, step in zip(names, steps, strict=False)
    )


def _matches(name: str, step: str) -> bool:
    return any(fnmatchcase(name, one) for one in _unbraced(step))


def _expanded(location: Location) -> list[FileInfo]:
    pattern = location.path
    if not (wildcard := _GLOB.search(pattern)):
        return []
    base = pattern[: wildcard.start()].rpartition("/")[0]
    matches = [location.filesystem.get_file_info(base or "/")]
    for step in pattern[len(base) + 1 :].split("/"):
        matches = [
            child
            for match in matches
            if match.type == FileType.Directory
            for child in children(location.at(match.path))
            if _matches(child.base_name, step) and (child.type == FileType.Directory or not is_hidden(child.base_name))
        ]
    return sorted(matches, key=lambda match: match.path)


def _unbraced(pattern: str) -> list[str]:
    if not (braces := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern.replace("[^", "[!")]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [one for choice in braces[1].split(",") for one in _unbraced(before + choice + after)]


def _near_miss(location: Location) -> str:
    folder, _, name = location.path.rpartition("/")
    if location.through_spark:
        return "With a session a path means what it means to Spark; for this machine's files, give spark=False."
    if not location.is_local or not os.access(folder, os.R_OK) or not os.path.isdir(folder):
        return ""
    suggestion = nearest(name, os.listdir(folder))
    return suggestion if suggestion.endswith("?") else ""
