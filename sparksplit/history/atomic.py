"""Replacing a file so that a reader, or a crash, finds the whole old one or the whole new one."""

from __future__ import annotations

import os
import posixpath
import uuid
from contextlib import suppress

import pyarrow as pa
from pyarrow.fs import FileSystem, LocalFileSystem

from sparksplit.model.errors import SparksplitError

_WHOLE_UPLOADS = ("s3", "gcs")  # an object appears only once its upload is complete


def replace_file(filesystem: FileSystem, path: str, content: bytes | pa.Buffer) -> None:
    folder, name = posixpath.split(path)
    draft = path if filesystem.type_name in _WHOLE_UPLOADS else f"{folder}/.{name}.{uuid.uuid4().hex}"
    try:
        if draft != path:
            filesystem.create_dir(folder)
        with filesystem.open_output_stream(draft, compression=None) as stream:
            stream.write(content)
        if isinstance(filesystem, LocalFileSystem):
            with open(draft, "rb") as written:
                os.fsync(written.fileno())
        if draft != path:
            filesystem.move(draft, path)
    except OSError as error:
        if draft != path:
            with suppress(OSError):
                filesystem.delete_file(draft)
        raise SparksplitError(f"{path} cannot be written. Check the path and your access to it. ({error})") from None
