"""The cells of a delimited text file, streamed."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.csv

from sparksplit.errors import SparksplitError
from sparksplit.options.table import Options, flag
from sparksplit.sources.files import File
from sparksplit.sources.text.arff import arff_header, arff_rows, is_arff
from sparksplit.sources.text.cells import HEAD_ROWS, Header, Row, batches_of, data_rows, find_header

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_DELIMITERS = ",;\t|"
_BLOCK_BYTES = 2**20
_BATCH_BYTES = 8 * 2**20  # blocks are joined up to here, so that the work per cell outweighs that per column
STRETCH_BYTES = 16 * 2**20
_LONGEST_LINE = 2**18  # of those that a stretch may end in
_SPLITTABLE_ENCODINGS = re.compile(r"utf-8|ascii|cp125\d|iso8859-\d+")  # in which a line feed's byte is one


@dataclass(frozen=True)
class DelimitedFile:
    file: File
    options: Options
    encoding: str
    delimiter: str
    header: Header
    padded_quotes: bool  # `a, "b, c"`, whose quotes Arrow would take as text
    is_arff: bool = False
    stretch: range | None = None  # only the lines that start within these bytes

    @classmethod
    def open(cls, file: File, options: Options, usual_encoding: str | None) -> DelimitedFile:
        """`usual_encoding` is the one that was named for earlier files. It is taken for text that is not Unicode."""
        with file.named_in_errors("delimited text"):
            encoding = options.encoding or _encoding(file, usual_encoding)
            lines = _first_lines(file, encoding, HEAD_ROWS + (options.skip_rows or 0))
            if (".arff" in file.path.lower()[-9:] or is_arff(lines)) and options.skip_rows is None:
                with _text(file, encoding, errors="replace") as text:
                    return cls(file, options, encoding, ",", arff_header(text, file.path), True, is_arff=True)
        if not options.delimiter:
            _refuse_spaces(lines, options, file.path)
        delimiter = options.delimiter or max(_DELIMITERS, key=partial(_regularity, lines, options))
        header = find_header(_rows(lines, delimiter), options, file.path)
        if options.encoding and any("\ufffd" in name for name in header.names):
            _first_lines(file, encoding, header.last_line, errors="strict")  # the parse of the rows skips the header
        padded = delimiter == " " or any(re.search(f'{re.escape(delimiter)} +"[^"]', line) for line in lines)
        return cls(file, options, encoding, delimiter, header, padded)

    def stretches(self) -> list[DelimitedFile]:
        """Parts to read apart, if there can be any. They are right only if none of them raises an error.

        A line break inside quotes looks like any other. But the first stretch starts outside quotes, and each refuses
        to end inside them, so all start outside.
        """
        options = self.options
        is_plain = _SPLITTABLE_ENCODINGS.fullmatch(codecs.lookup(self.encoding).name) and not self.padded_quotes
        if not is_plain or options.skip_ragged or options.skip_footer:
            return []
        count = -(-self.file.size // STRETCH_BYTES)
        edges = [self.file.size * number // count for number in range(count + 1)]
        return [replace(self, stretch=range(start, stop)) for start, stop in pairwise(edges)]

    @property
    def has_start(self) -> bool:
        return self.stretch is None or self.stretch.start == 0

    @property
    def _has_end(self) -> bool:
        return self.stretch is None or self.stretch.stop == self.file.size

    @property
    def usual_decimal(self) -> str | None:
        return {",": "point", ";": "comma"}.get(self.delimiter)

    @property
    def note(self) -> str:
        if self.options.encoding or self.encoding != "cp1252":
            return ""
        return (
            "The text is not UTF-8, so its encoding was guessed to be Windows-1252. If letters look wrong, name it, as "
            f"in {flag('encoding', 'cp1250')}."
        )

    def cells(self, dropped: Counter[str]) -> Iterator[pa.RecordBatch]:
        with self.file.named_in_errors("delimited text"):
            try:
                batches = self._parsed_by_python(dropped) if self.padded_quotes else self._parsed_by_arrow(dropped)
                options = self.options if self._has_end else replace(self.options, skip_footer=0)
                yield from data_rows(self._quotes_closed(batches), self.header, options, self.file.path, dropped)
            except (pa.ArrowInvalid, UnicodeError, csv.Error) as error:
                raise _unreadable(self.file, self.encoding, error) from None

    def _parsed_by_arrow(self, dropped: Counter[str]) -> Iterator[pa.RecordBatch]:
        ragged: list[SparksplitError] = []

        def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
            if problem := self._ragged(row.text, row.actual_columns, dropped):
                ragged.append(problem)
            return "error" if problem else "skip"

        names = self.header.names
        # Arrow reads dozens of blocks ahead, so their size sets the memory that a stream takes.
        block = max(_BLOCK_BYTES, 1024 * len(names)) if self.stretch is None else 2 * STRETCH_BYTES
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=block,
            skip_rows=self.header.last_line if self.has_start else 0,
            column_names=names,
            encoding=self.encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
        )
        converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            with _bytes(self.file) if self.stretch is None else self._lines_of(self.stretch) as stream:
                yield from _joined(pyarrow.csv.open_csv(stream, reading, parsing, converting))
        except pa.ArrowInvalid as error:
            if ragged:
                raise ragged[0] from None
            has_no_rows = re.search("Empty CSV file|Could not skip initial", str(error))
            if self.stretch or not has_no_rows:
                raise

    def _lines_of(self, stretch: range) -> pa.NativeFile:
        with self.file.filesystem.open_input_file(self.file.path) as stream:

            def line_start(place: int) -> int:
                """The first at or after this place."""
                if place in (0, self.file.size):
                    return place
                stream.seek(place - 1)
                ahead = stream.read(_LONGEST_LINE)
                line_end = ahead.find(b"\n")
                # Arrow would drop a byte order mark there, as if it started a file.
                if line_end < 0 or ahead.startswith(codecs.BOM_UTF8, line_end + 1):
                    raise self._unsplittable()
                return place + line_end

            start, stop = line_start(stretch.start), line_start(stretch.stop)
            stream.seek(start)
            return pa.BufferReader(stream.read_buffer(stop - start))

    def _unsplittable(self) -> SparksplitError:
        """The survey answers this by reading the file from its start, so only a later scan can pass it on."""
        return SparksplitError(f"{self.file.path} changed while it was read. Run again once it is whole.")

    def _parsed_by_python(self, dropped: Counter[str]) -> Iterator[pa.RecordBatch]:
        def whole_rows() -> Iterator[list[str]]:
            for _, cells in self._all_rows():
                if len(cells) == len(self.header.names):
                    yield cells
                elif problem := self._ragged(self.delimiter.join(cells), len(cells), dropped):
                    raise problem

        return batches_of(whole_rows(), self.header.names)

    def _all_rows(self) -> Iterator[Row]:
        with _text(self.file, self.encoding) as text:
            if self.is_arff:
                yield from arff_rows(text, self.header, self.file.path)
                return
            reader = _reader(text, self.delimiter, self.padded_quotes)
            yield from (
                (reader.line_num, cells) for cells in reader if cells and reader.line_num > self.header.last_line
            )

    def _ragged(self, text: str, cells: int, dropped: Counter[str]) -> SparksplitError | None:
        if not text.replace(self.delimiter, "").strip():
            dropped["empty"] += 1
            return None
        if self.options.skip_ragged:
            dropped["ragged"] += 1
            return None
        if self.stretch:
            return self._unsplittable()
        # Arrow numbers rows, not lines, so the line is found by reading again.
        width, line = len(self.header.names), "A line"
        with suppress(csv.Error, StopIteration):
            line = next(f"Line {at}" for at, row in self._all_rows() if len(row) != width and "".join(row).strip())
        return SparksplitError(
            f"{line} of {self.file.path} has {cells} cell{'s' * (cells != 1)}, not {width}. "
            f"Correct it, or drop such rows with {flag('skip_ragged', True)}."
        )

    def _quotes_closed(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """A quote left open in the last column swallows the rest of the file without making any row ragged."""
        last = ""
        for batch in batches:
            last = batch.columns[-1][-1].as_py() if batch.num_rows else last
            yield batch
        if not self._has_end and last.endswith("\n"):
            raise self._unsplittable()
        first, *swallowed = last.splitlines() or [""]
        if swallowed and swallowed[-1].count(self.delimiter) == len(self.header.names) - 1 > 0:
            with _text(self.file, self.encoding) as text:
                try:
                    for _ in csv.reader(text, delimiter=self.delimiter, strict=True):
                        pass
                except csv.Error:
                    raise SparksplitError(
                        f"In {self.file.path}, the quote before {first[:40]!r} is never closed. Close or remove it."
                    ) from None


def is_large(file: File) -> bool:
    """Enough to be read in stretches, which must be within Arrow's own reach."""
    return file.size > STRETCH_BYTES and not _compression(file) and not file.location.through_spark


def _joined(blocks: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held: list[pa.RecordBatch] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += block.get_total_buffer_size()
        if size >= _BATCH_BYTES:
            yield from pa.Table.from_batches(held).combine_chunks().to_batches()
            held, size = [], 0
    if held:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()


def _compression(file: File) -> str | None:
    return next((name for suffix, name in COMPRESSIONS.items() if file.path.lower().endswith(suffix)), None)


def _bytes(file: File) -> pa.NativeFile:
    return file.filesystem.open_input_stream(file.path, compression=_compression(file))


def _text(file: File, encoding: str, errors: str = "strict") -> io.TextIOWrapper:
    without_mark = "utf-8-sig" if encoding.lower().replace("_", "-") in ("utf-8", "utf8") else encoding
    return io.TextIOWrapper(_bytes(file), without_mark, errors, newline="")


def _first_lines(file: File, encoding: str, count: int, errors: str = "replace") -> list[str]:
    try:
        with _text(file, encoding, errors) as text:
            return list(islice(text, count))
    except UnicodeError as error:
        raise _unreadable(file, encoding, error) from None


def _unreadable(file: File, encoding: str, error: Exception) -> SparksplitError:
    quotes = "Name" if isinstance(error, UnicodeError) else "Check that its quotes are closed, or name"
    return SparksplitError(
        f"{file.path} cannot be read as {encoding} text ({error}). {quotes} its encoding, as in "
        f"{flag('encoding', 'cp1252')}."
    )


def _encoding(file: File, usual: str | None) -> str:
    """Judged on the first stretch of the file that is not plain ASCII."""
    with io.BufferedReader(_bytes(file)) as stream:
        blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
        sample = next((block + stream.readline(_BLOCK_BYTES) for block in blocks if not block.isascii()), None)
    if sample is None:
        return "utf8"
    from charset_normalizer import from_bytes  # slow to import, and most files never need it

    if sample.startswith(b"\xff\xfe") and len(sample) % 2:
        sample += b"\0"  # the other half of the line's end
    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if usual and not usual.lower().startswith("utf") and (match is None or match.encoding == "cp1252"):
        return usual
    if match is None:
        raise SparksplitError(
            f"{file.path} is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding, as in "
            f"{flag('encoding', 'shift_jis')}, or its format, as in {flag('input_format', 'parquet')}."
        )
    return match.encoding.replace("utf_8", "utf8")


def _reader(lines: Iterable[str], delimiter: str, padded: bool) -> Any:
    """A run of spaces that lines up columns is one delimiter."""
    if delimiter == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=padded)


def _refuse_spaces(lines: list[str], options: Options, place: str) -> None:
    """Spaces are never taken for the delimiter unasked, since they also stand inside names and values."""
    by_spaces = _regularity(lines, options, " ")
    best = max(_regularity(lines, options, delimiter) for delimiter in _DELIMITERS)
    if by_spaces[1] > 2 * best[1] and not best[0]:
        raise SparksplitError(
            f"{place} seems to have spaces between its columns. If so, give {flag('delimiter', 'space')}."
        )


def _rows(lines: list[str], delimiter: str) -> list[Row]:
    reader = _reader(lines, delimiter, padded=True)
    rows: list[Row] = []
    with suppress(csv.Error):  # the real parse reports it
        rows.extend((reader.line_num, cells) for cells in reader)
    return rows


def _regularity(lines: list[str], options: Options, delimiter: str) -> tuple[bool, int, int]:
    """Whether this delimiter sets the label apart, how many rows it gives the same number of cells, and how many."""
    rows = [
        [cell.strip() for cell in cells] for line, cells in _rows(lines, delimiter) if line > (options.skip_rows or 0)
    ]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1)
    width, count = widths[0] if widths else (1, 0)
    return any(options.names_label(cells) and len(cells) == width for cells in rows[:30]), count, width
