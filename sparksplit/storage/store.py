"""The store: a folder with a file of counts per partition."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector, FileType

from sparksplit.counting.tables import CountTables
from sparksplit.errors import SparksplitError
from sparksplit.options.table import Options
from sparksplit.sources.files import children, is_hidden
from sparksplit.sources.locations import Location, PathLike, locate_output
from sparksplit.sources.spark.sessions import Spark, session_for
from sparksplit.storage.count_files import decoded, file_content, header_of, is_other_parquet, verified
from sparksplit.storage.locks import locked
from sparksplit.storage.merging import check_options, check_roles
from sparksplit.storage.writer import READ_ATTEMPTS, check_outside, not_ours, read_file, replace_file

SET_ASIDE = ".emptied.parquet"
_FILE = "counts.parquet"
_PREFIX = "partition="


class _Damaged(SparksplitError):
    pass


def partition_name(partition: str | date) -> str:
    name = str(partition.date() if isinstance(partition, datetime) else partition)
    if not isinstance(partition, str | date | int) or not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise SparksplitError(
            f"A partition is a date such as 2027-01-31, or letters, digits, '.', '-' and '_'; not {partition!r}."
        )
    return name


class Store:
    def __init__(self, location: PathLike, spark: Spark = None) -> None:
        self.folder = locate_output(location, session_for(spark))

    def partitions(self) -> list[str]:
        selector = FileSelector(self.folder.path, allow_not_found=True, recursive=True)
        try:
            found = self.folder.filesystem.get_file_info(selector)
        except OSError as error:
            raise SparksplitError(f"The store {self.folder} cannot be listed. Check the path. ({error})") from None
        paths = (re.fullmatch(f"/{_PREFIX}([^/]+)/{_FILE}", info.path[len(self.folder.path) :]) for info in found)
        return sorted(path[1] for path in paths if path)

    def file(self, partition: str) -> Location:
        return self.folder / f"{_PREFIX}{partition}" / _FILE

    def check_writable(self, inputs: Iterable[str]) -> None:
        check_outside(self.folder, inputs)
        try:
            is_file = self.folder.filesystem.get_file_info(self.folder.path).type == FileType.File
            names = [] if is_file else [info.base_name for info in children(self.folder)]
        except OSError as error:
            raise SparksplitError(f"The store {self.folder} cannot be reached. Check the path. ({error})") from None
        if is_file or any(not (name.startswith(_PREFIX) or is_hidden(name)) for name in names):
            raise not_ours(self.folder, "something other than saved counts")

    def newest(self, but_for: Collection[str] = ()) -> CountTables | None:
        """The last partition that opens, with the last label and zone of any: how the whole store was counted."""
        found: CountTables | None = None
        for name in [name for name in reversed(self.partitions()) if name not in but_for]:
            with suppress(_Damaged):
                tables = self.outline(name) if found else self.read(name)
                found = replace(found or tables, time_zone=(found and found.time_zone) or tables.time_zone)
                if tables.labelled_rows:
                    return replace(found, target=tables.target)
        return found

    def prepare(self, options: Options, inputs: Iterable[str], replaced: Collection[str]) -> CountTables | None:
        """Before any scan, refuse counts that could not be saved. Gives earlier ones, for text to be read like."""
        self.check_writable(inputs)
        other = self.newest(but_for=replaced)
        if saved := other or self.newest():
            options = options.spelled_as([name for name in saved.roles.values() if name])
            check_roles({role: getattr(options, role) for role in saved.roles}, "this run", saved)
        return other

    def save(self, tables: CountTables, partition: str, inputs: Iterable[str]) -> None:
        self.check_writable(inputs)
        # The first save settles the store's label and options, so two first saves take turns.
        with nullcontext() if self.partitions() else locked(self.folder):
            other = self.newest(but_for=[partition])
            self._check_fits(replace(tables, origin="the new counts"), partition, other)
            if other:  # a day of a few rows is too small to show that a column names them
                tables = tables.without_ids(other.left_out & _never_repeating(tables))
            replace_file(self.file(partition), file_content(tables))

    def _check_fits(self, tables: CountTables, partition: str, other: CountTables | None) -> None:
        file = self.file(partition)
        names = [info.base_name for info in children(file.at(posixpath.dirname(file.path)))]
        if any(name != _FILE and not is_hidden(name) for name in names) or is_other_parquet(read_file(file)):
            raise not_ours(posixpath.dirname(str(file)), "something other than saved counts")
        if other:
            check_options(tables, other)
        elif replaced := self.newest():
            check_roles(tables.roles, tables.origin, replaced)

    def set_aside(self, partition: str) -> None:
        """Take a partition out of the store. Its file stays, hidden, in case its rows were only late."""
        file = self.file(partition)
        if content := read_file(file):
            replace_file(file.at(f"{posixpath.dirname(file.path)}/{SET_ASIDE}"), content)
            file.filesystem.delete_file(file.path)

    def outline(self, partition: str) -> CountTables:
        """Without any feature. Only the file's footer is read."""
        path = self.file(partition)
        with suppress(OSError, ValueError, LookupError, TypeError, pa.ArrowException):
            with path.filesystem.open_input_file(path.path) as file:
                header = header_of(pq.read_metadata(file), str(path))
            return replace(decoded(header, None, lambda _: False), origin=partition)
        return self.read(partition, lambda _: False)  # which tries again, and names any damage

    def read(self, partition: str, is_wanted: Callable[[str], bool] = lambda feature: True) -> CountTables:
        path = self.file(partition)
        # An object store tells a file's size and then its bytes; a save in between spoils that one read.
        for _ in range(READ_ATTEMPTS):
            try:
                with path.filesystem.open_input_file(path.path) as file:
                    header, table = verified(file.read_buffer(), str(path))
            except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
                cause = error
            else:
                return replace(decoded(header, table, is_wanted), origin=partition)
        raise _Damaged(f"{path} is damaged or is not saved counts. Count {partition} again. ({cause})")


def _never_repeating(tables: CountTables) -> set[str]:
    unlisted = {column.name: tables.distribution(column.name) for column in tables.columns if not column.listed}
    return {name for name, histogram in unlisted.items() if histogram is not None and (histogram.sizes == 1).all()}
