"""The grid of cells in a table file, known by content: delimited text, a workbook or Parquet."""

import csv
import gzip
import io
import itertools
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tread.formats.cells import as_numbers, cell_text, unescaped
from tread.formats.errors import TreadError

MAX_TITLE_ROWS = 50
MAX_COLUMNS = 2_000
MAX_LINE_CHARACTERS = 1 << 20
MAX_WORKBOOK_BYTES = 256 << 20  # unpacked
MAX_WORKBOOK_CELLS = 20_000_000
BLOCK_CHARACTERS = 32 << 20
BLOCK_ROWS = 500_000

_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]  # the last fits almost any bytes


@dataclass(frozen=True)
class Grid:
    """`blocks(wanted, plain)` yields those columns, by position; `plain` ones are no categories."""

    header: list[str]
    blocks: Callable[[Sequence[int], Collection[int]], Iterator[pd.DataFrame]]
    delimiter: str = ""
    typed: bool = True  # no spreadsheet made it, so its cells mean just what they say
    decimal_commas: bool = False  # a text cell such as 7,5 is a number


def name_key(name: object) -> str:
    """What all spellings of one column's name share: ``Item A`` is ``item_a``."""
    return re.sub(r"[\s_]+", "_", str(name).strip(" \t\r\n\u00a0\ufeff").casefold())


def open_grid(file: IO[bytes], known: Collection[str]) -> Grid:
    """`known` holds the `name_key` of columns by which the header can be told from a title."""
    start = file.read(4)
    file.seek(0)
    if start == b"PAR1":
        return _parquet(file)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return _workbook(file, known)
    return _delimited(gzip.GzipFile(fileobj=file) if start[:2] == b"\x1f\x8b" else file, known)


def read_numbers(
    data: bytes, known: Collection[str], is_wanted: Callable[[str], bool], where: str
) -> dict[str, np.ndarray]:
    """The wanted columns of a table of measurements. If it has none, all names, without values."""
    try:
        grid = open_grid(io.BytesIO(data), known)
        wanted = [i for i, name in enumerate(grid.header) if is_wanted(name)]
        if not wanted:
            return dict.fromkeys(grid.header, np.empty(0))
        table = pd.concat(grid.blocks(wanted, wanted), ignore_index=True)
    except (*DAMAGE, UnicodeError) as error:
        raise TreadError(f"{where} is damaged or cut short. Save it again as CSV.") from error
    table.columns = [grid.header[i] for i in wanted]
    return {
        name: as_numbers(cells, where, semicolons=grid.delimiter == ";").to_numpy(float)
        for name, cells in table.items()
    }


DAMAGE = (pa.ArrowException, OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error)
"""What the parsers raise for a damaged file."""


def _find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> tuple[int, int]:
    """How many known names the header has, and its row."""
    top = rows[: MAX_TITLE_ROWS + 1]
    hits = [len({name_key(cell) for cell in row}.intersection(known)) for row in top]
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    if not any(filled):
        return 0, -1
    first = hits.index(max(hits))
    if hits[first] == 1 and 1 < filled[first] <= max(filled[:first], default=0):
        hits = [0] * len(top)  # one known word below a row as wide is a value, and no header
    best = [row for row, count in enumerate(hits) if count == max(hits)]
    widest = max(filled[row] for row in best)
    return max(hits), next(row for row in best if 2 * filled[row] > widest)


def _delimited(file: Any, known: Collection[str]) -> Grid:
    sample = file.read(MAX_LINE_CHARACTERS)
    if len(sample) == MAX_LINE_CHARACTERS:  # end on a whole character, in UTF-16 too
        sample = sample[: (max(sample.rfind(b"\n"), sample.rfind(b"\r")) + 1) & ~1] or sample
    fits = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    fit = min(fits, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if fit is None or "\0" in str(fit):
        raise TreadError("this is not a table. Save it as CSV (UTF-8), .xlsx or Parquet.")
    file.seek(0)
    encoding = "utf-8-sig" if fit.encoding in ("ascii", "utf_8") else fit.encoding
    text = io.TextIOWrapper(file, encoding)

    def lines() -> Iterator[str]:
        while line := text.readline(MAX_LINE_CHARACTERS):
            yield _short_lines(line)

    head = list(itertools.islice(lines(), MAX_TITLE_ROWS + 20))

    def layout(delimiter: str) -> tuple[Any, ...]:
        rows = [
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in head
        ]
        hits, row = _find_header(rows, known)
        if row < 0:
            return (-1, False, 0), delimiter, row, 0
        widths = Counter(len(cells) for cells in rows[row + 1 :] if "".join(cells).strip())
        width = widths.most_common(1)[0][0] if widths else len(rows[row])
        return (hits, width == len(rows[row]) > 1, len(rows[row])), delimiter, row, width

    _, delimiter, row, width = max(map(layout, ",;\t|"), key=lambda found: found[0])
    if row < 0:
        raise TreadError("the file is empty. A table needs a header row.")
    rest = itertools.chain(head[row:], lines())
    header = next(csv.reader(rest, delimiter=delimiter, skipinitialspace=True))
    while not header[-1].strip() and len(header) > max(width, 1):
        header.pop()
    spare = list(range(len(header), width))  # a delimiter may end each row but the header
    # R quotes all text, so that a bare NA is a missing value there, and nobody's initials.
    quoted = head[row].startswith('"') and head[row].rstrip().endswith('"')
    spaced = _space_before_quotes(head[row:], delimiter)

    def parse(block: str, columns: Iterable[int], plain: Collection[int]) -> pd.DataFrame:
        types = {
            str(i): pa.string() if i in plain else pa.dictionary(pa.int32(), pa.string())
            for i in columns
        }
        return _parse(block, delimiter, len(header) + len(spare), types, quoted and not spaced)

    def blocks(wanted: Sequence[int], plain: Collection[int]) -> Iterator[pd.DataFrame]:
        block = "".join(itertools.islice(rest, len(head))) + text.read(BLOCK_CHARACTERS)
        while True:
            block = _short_lines(_to_end_of_row(block, rest, delimiter))
            block = _without_spaces(block, delimiter) if spaced else block
            frame = parse(block, [*wanted, *spare], plain)
            if any(frame.pop(str(i)).dropna().str.strip().any() for i in spare):
                raise TreadError(
                    f"the rows have {width} cells, but the header names {len(header)}. Name every "
                    f"column, and put quotes around cells that hold {delimiter!r}."
                )
            empty = frame.isna().to_numpy().all(axis=1)
            if empty.any() and len(wanted) < len(header):  # other columns may hold something
                empty = parse(block, range(len(header)), ()).isna().to_numpy().all(axis=1)
            yield frame[~empty] if empty.any() else frame
            if not (block := text.read(BLOCK_CHARACTERS)):
                return

    # In our own files, whose text is all quoted, a label such as 1,2 must come back as it is.
    commas = delimiter == ";" or (delimiter != "," and not quoted)
    return Grid(_names(header), blocks, delimiter, typed=False, decimal_commas=commas)


def _names(header: Sequence[str]) -> list[str]:
    return unescaped(pa.array(header, pa.string())).to_pylist()


def _space_before_quotes(lines: Sequence[str], delimiter: str) -> bool:
    """Arrow would take the quotes of ``a, "b"`` for a part of the cell."""
    kept, skipped = (
        [
            c.strip()
            for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=s)
            for c in row
        ]
        for s in (False, True)
    )
    return kept != skipped


def _without_spaces(block: str, delimiter: str) -> str:
    rows = csv.reader(io.StringIO(block), delimiter=delimiter, skipinitialspace=True)
    csv.writer(tidy := io.StringIO(), delimiter=delimiter).writerows(rows)
    return tidy.getvalue()


def _short_lines(text: str) -> str:
    start = 0
    while len(text) - start >= MAX_LINE_CHARACTERS:
        if not (start := text.rfind("\n", start, start + MAX_LINE_CHARACTERS) + 1):
            raise TreadError(
                f"a line has over {MAX_LINE_CHARACTERS:,} characters. Check that it is a table."
            )
    return text


def _to_end_of_row(block: str, lines: Iterator[str], delimiter: str) -> str:
    block += next(lines, "")
    if '"' not in block or block.count('"') % 2 == 0:
        return block
    for line in itertools.islice(lines, 1000):  # a quoted cell may hold line ends
        block += line
        if line.count('"') % 2:
            return block
    try:  # an inch mark is harmless, but an open quote would swallow the rows below it
        sum(1 for _ in csv.reader(io.StringIO(block), delimiter=delimiter, strict=True))
    except csv.Error as error:
        raise TreadError('a cell opens a quote (") and never closes it. Close it.') from error
    return block


def _parse(block: str, delimiter: str, width: int, types: dict, quoted: bool) -> pd.DataFrame:
    uneven = []

    def on_uneven(row: Any) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        uneven.append(row)
        return "error"

    data = (block or "\n").encode()
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(width))),
                use_threads=False,
                block_size=len(data) + 1,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_uneven
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                include_columns=list(types),
                null_values=["", "NA"] if quoted else [""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        ).to_pandas(use_threads=False)
    except pa.ArrowInvalid as error:
        if not uneven:
            raise
        raise TreadError(
            f"the row {uneven[0].text[:80]!r} has {uneven[0].actual_columns} cells where the "
            f"others have {width}. Give it one for each column, empty if need be, and put quotes "
            f"around cells that hold {delimiter!r}."
        ) from error


def _parquet(file: IO[bytes]) -> Grid:
    import pyarrow.parquet

    schema = pyarrow.parquet.read_schema(file)
    text = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    parquet = pyarrow.parquet.ParquetFile(file, read_dictionary=text, pre_buffer=False)

    def blocks(wanted: Sequence[int], plain: Collection[int]) -> Iterator[pd.DataFrame]:
        names = [schema.names[i] for i in wanted]
        if not parquet.metadata.num_rows:
            yield schema.empty_table().select(names).to_pandas(ignore_metadata=True)
        for batch in parquet.iter_batches(BLOCK_ROWS, columns=names, use_threads=False):
            yield batch.select(names).to_pandas(ignore_metadata=True, use_threads=False)

    return Grid(["" if name.startswith("__index_level") else name for name in schema.names], blocks)


def _workbook(file: IO[bytes], known: Collection[str]) -> Grid:
    """The visible sheet with the most known columns; of equals, the first."""
    import python_calamine as calamine

    if zipfile.is_zipfile(file):
        check_workbook_size(zipfile.ZipFile(file))
    file.seek(0)
    best: tuple[int, list] = (-1, [])
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        for sheet in book.sheets_metadata:
            if sheet.visible == calamine.SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python()
                top = [list(map(cell_text, cells)) for cells in rows[: MAX_TITLE_ROWS + 1]]
                hits, row = _find_header(top, known)
                if row >= 0 and hits > best[0]:
                    best = hits, rows[row:]
    except calamine.CalamineError as error:
        raise TreadError(
            f"the workbook cannot be read ({error}). Save it again, as .xlsx or CSV."
        ) from error
    if not best[1]:
        raise TreadError("the workbook is empty. A table needs a header row.")
    header, *body = (cells for cells in best[1] if cells.count("") < len(cells))

    def blocks(wanted: Sequence[int], plain: Collection[int]) -> Iterator[pd.DataFrame]:
        columns = {}
        for i in wanted:
            cells = [row[i] for row in body]
            if i in plain and all(cell == "" or isinstance(cell, float | int) for cell in cells):
                columns[i] = pd.Series(
                    [None if cell == "" else cell for cell in cells], dtype=float
                )
            else:
                columns[i] = pd.Series(map(cell_text, cells), dtype="str")
        yield pd.DataFrame(columns)

    return Grid(_names(list(map(cell_text, header))), blocks, typed=False)


def check_workbook_size(archive: zipfile.ZipFile) -> None:
    """The reader fills the whole rectangle of a sheet, so one far cell could take all memory."""
    cure = "Delete stray cells, or save the table as CSV or Parquet."
    if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise TreadError(f"the workbook unpacks to over {MAX_WORKBOOK_BYTES >> 20} MiB. {cure}")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            rows = columns = 0
            for cell in re.finditer(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', archive.read(name)):
                rows = max(rows, int(cell[2]))
                columns = max(columns, sum((c - 64) * 26**i for i, c in enumerate(cell[1][::-1])))
            if rows * columns > MAX_WORKBOOK_CELLS:
                raise TreadError(f"a sheet spans over {MAX_WORKBOOK_CELLS:,} cells. {cure}")
