"""The one table reader and writer."""

import itertools
import logging
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pandas.api.types import union_categoricals

from tread.formats import locations
from tread.formats.cells import as_dates, as_numbers, as_paths, as_text, cell_text, escaped
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.table_files import DAMAGE, MAX_COLUMNS, Grid, name_key, open_grid

__all__ = [
    "as_dates",
    "as_numbers",
    "as_paths",
    "as_text",
    "check_table_suffix",
    "find_column",
    "iter_table",
    "read_table",
    "respell_paths",
    "table_columns",
    "table_name",
    "write_table",
]

log = logging.getLogger(__name__)

Table: TypeAlias = Location | pd.DataFrame

WRITTEN_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
# Paths keep their exact spelling, and a name such as 1,2 is no number.
_PATHS = re.compile(r"query|(file|mask|item)(_a|_b|_query|_item)?")
_NAMES = re.compile(r"(source|group|person|examiner)(_a|_b|_query|_item)?")


def read_table(
    source: Table,
    *,
    required: Collection[str] = (),
    optional: Collection[str] = (),
    numbers: Collection[str] = (),
    dates: Collection[str] = (),
    columns: Collection[str] | None = None,
    categorical: bool = False,
    max_rows: float = math.inf,
) -> pd.DataFrame:
    """Read CSV or TSV (gzipped too), a workbook, Parquet or a frame into a new frame.

    Columns named in any option are found in any letter case and take the name given here; only
    `required` ones must be there. `numbers` become floats and `dates` days. Other named columns
    are text, so ``036`` and ``NA`` stay as they are, and an empty cell is NA. The rest are text
    too, unless Parquet or the frame gave them a type. With `columns`, only named columns are
    read. `categorical` stores text as categories, which suits large tables. Empty rows are dropped.
    """
    blocks = []
    for block in iter_table(
        source,
        required=required,
        optional=[*optional, *dates],
        numbers=numbers,
        columns=columns,
        categorical=categorical,
    ):
        blocks.append(block)
        if sum(map(len, blocks)) > max_rows:
            raise TreadError(f"{table_name(source)}: it has over {max_rows:,} rows. Split it.")
    joined = {}
    for name in list(blocks[0]):
        parts = [block.pop(name) for block in blocks]  # frees each column once it is joined
        if isinstance(parts[0].dtype, pd.CategoricalDtype):
            joined[name] = pd.Series(union_categoricals(parts, sort_categories=True), name=name)
        else:
            joined[name] = pd.concat(parts, ignore_index=True)
        if name in dates:
            joined[name] = as_dates(joined[name], table_name(source))
    return pd.DataFrame(joined, copy=False)


def iter_table(
    source: Table,
    *,
    required: Collection[str] = (),
    optional: Collection[str] = (),
    numbers: Collection[str] = (),
    columns: Collection[str] | None = None,
    categorical: bool = False,
) -> Iterator[pd.DataFrame]:
    """`read_table` in one or more blocks, in memory that does not grow with the file.

    Dates stay text, because only the whole column tells whether the day comes first.
    """
    known = [*(columns or ()), *optional, *numbers, *required]
    with _opened(source, known) as grid:
        names = _names(grid, known, required)
        wanted = [i for i, name in enumerate(names) if name and (columns is None or name in known)]
        start = 0
        for raw in grid.blocks(wanted, {i for i in wanted if names[i] in numbers}):
            block = raw.set_axis([names[i] for i in wanted], axis="columns")
            if not grid.typed and len(wanted) > 1:
                block = _without_headers(block, [grid.header[i] for i in wanted])
            if _ends_in_total(block):
                log.warning("%s: the row of totals at the end is left out.", table_name(source))
                block = _rows(block, slice(-1))
            block.index = pd.RangeIndex(start, start + len(block))
            start += len(block)
            empty = np.ones(len(block), bool)
            for name, cells in block.items():
                if name in numbers:
                    block[name] = as_numbers(
                        cells, table_name(source), semicolons=grid.delimiter == ";"
                    )
                elif name in known or cells.dtype.kind == "O":
                    key = name_key(name)
                    label = not _PATHS.fullmatch(key)
                    block[name] = as_text(
                        cells,
                        categorical=categorical,
                        unescape=not grid.typed,
                        label=label,
                        commas=grid.decimal_commas and label and not _NAMES.fullmatch(key),
                        semicolons=grid.delimiter == ";",
                    )
                empty &= block[name].isna().to_numpy()
            # Where columns were left out, a row that is empty here may hold something there.
            drop = empty.any() and len(wanted) == sum(map(bool, names))
            yield block[~empty] if drop else block


def _without_headers(block: pd.DataFrame, header: Sequence[str]) -> pd.DataFrame:
    """Tables that are pasted below each other repeat their header."""
    again = np.ones(len(block), bool)
    for (_, cells), name in zip(block.items(), header, strict=True):
        again &= (cells == name).to_numpy(bool, na_value=False)
        if not again.any():
            return block
    return _rows(block, ~again)


def _ends_in_total(block: pd.DataFrame) -> bool:
    first, *others = map(cell_text, block.iloc[-1]) if block.size else [""]
    if not re.fullmatch(r"(?i)\s*(grand )?totals?:?\s*", first):
        return False
    if "" in others or len(block) < 3:
        return "" in others
    try:  # a full row is one of totals only if it adds up
        values = [as_numbers(cells, "").to_numpy() for _, cells in block.iloc[:, 1:].items()]
    except TreadError:
        return False
    return any(v[-1] and np.isclose(np.nansum(v[:-1]), v[-1], rtol=1e-3) for v in values)


def _rows(block: pd.DataFrame, kept: np.ndarray | slice) -> pd.DataFrame:
    """Without the categories of the other rows, which would still be read as dates."""
    block = block.iloc[kept]
    for name in block.select_dtypes("category"):
        block[name] = block[name].cat.remove_unused_categories()
    return block


def table_columns(source: Table, *, known: Collection[str] = ()) -> list[str]:
    """The names of the columns, with `known` ones spelled as given here."""
    with _opened(source, known) as grid:
        return [name for name in _names(grid, known, ()) if name]


def find_column(names: Iterable[str], name: str) -> str | None:
    """How a table spells the column that a user calls `name`, if it has it."""
    matches = [found for found in names if name_key(found) == name_key(name)]
    return name if name in matches else next(iter(matches), None)


def respell_paths(paths: pd.Series, files: pd.Series | pd.Index) -> pd.Series:
    """`paths`, each as `files` spells it if they differ only in slashes."""
    own = dict(zip(as_paths(pd.Series(files)), files, strict=True))
    return as_paths(paths).map(own).astype("str").fillna(paths.astype("str"))


def table_name(source: object) -> str:
    """What a message calls the table."""
    return str(source) if isinstance(source, str | Path) else "The data frame"


@contextmanager
def _opened(source: Table, known: Collection[str]) -> Iterator[Grid]:
    where = table_name(source)
    try:
        if isinstance(source, pd.DataFrame):
            yield Grid(list(map(str, source)), lambda wanted, _: iter([source.iloc[:, wanted]]))
        else:
            with locations.reading(source) as file:
                yield open_grid(file, set(map(name_key, known)))
    except TreadError as error:
        if str(error).startswith(f"{where}: "):
            raise
        raise TreadError(f"{where}: {error}") from error
    except UnicodeError as error:
        raise TreadError(f"{where}: the text mixes encodings. Save it as CSV (UTF-8).") from error
    except DAMAGE as error:
        raise TreadError(
            f"{where}: the table is damaged or cut short ({str(error)[:200]}). Save it again."
        ) from error


def _names(grid: Grid, known: Collection[str], required: Collection[str]) -> list[str]:
    if len(grid.header) > MAX_COLUMNS:
        raise TreadError(f"the table has over {MAX_COLUMNS:,} columns. Keep those that you need.")
    spelling = {name_key(name): name for name in known}
    names = [spelling.get(name_key(name), name.strip()) for name in grid.header]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise TreadError(f"two columns are called {twice[0]!r}. Rename or delete one.")
    if missing := [name for name in required if name not in names]:
        found = ", ".join(filter(None, names))[:300]
        raise TreadError(
            f"there is no column {' or '.join(map(repr, missing))}; the header has: {found}. "
            "Add or rename the column."
        )
    return names


def check_table_suffix(location: Location) -> str:
    """The suffix that picks the form of a table to be written. Call it before long work."""
    for suffix in WRITTEN_SUFFIXES:
        if str(location).lower().endswith(suffix):
            return suffix
    raise TreadError(
        f"{location}: the suffix picks the table's form. Use one of {', '.join(WRITTEN_SUFFIXES)}."
    )


def write_table(frame: pd.DataFrame | Iterable[pd.DataFrame], location: Location) -> None:
    """Write a frame, or one or more blocks of one, in the form that the suffix names.

    The file appears whole or not at all, without the index. In CSV and TSV, text that a
    spreadsheet would run as a formula gets an apostrophe in front, which `read_table` takes off.
    A single frame's `attrs` go into Parquet as pandas stores them; of blocks, the first one's.
    """
    suffix = check_table_suffix(location)
    frames = [frame] if isinstance(frame, pd.DataFrame) else frame
    blocks = (_arrow(block, for_text=suffix != ".parquet") for block in frames)
    first = next(blocks)
    with locations.writing(location) as path, ExitStack() as stack:
        if suffix == ".parquet":
            from pyarrow.parquet import ParquetWriter

            writer = ParquetWriter(path, first.schema, compression="zstd")
        else:
            packing = "gzip" if suffix.endswith(".gz") else None
            sink = stack.enter_context(pa.output_stream(path, compression=packing))
            options = pyarrow.csv.WriteOptions(delimiter="\t" if ".tsv" in suffix else ",")
            writer = pyarrow.csv.CSVWriter(sink, first.schema, write_options=options)
        stack.enter_context(writer)
        for block in itertools.chain([first], blocks):
            writer.write_table(block.cast(first.schema))


def _arrow(frame: pd.DataFrame, *, for_text: bool) -> pa.Table:
    """A table whose types are the same for every block, whatever categories each one has."""
    frame = frame.rename(columns=str)
    for name, cells in frame.items():
        if cells.dtype == object or (for_text and cells.dtype.kind == "M"):
            frame[name] = as_text(cells, categorical=True)
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    arrays = []
    for array in table.columns:
        if pa.types.is_dictionary(array.type):
            array = array.combine_chunks()
            labels = array.dictionary.cast(pa.string())
            array = pa.DictionaryArray.from_arrays(
                array.indices.cast(pa.int32()), escaped(labels) if for_text else labels
            )
        elif for_text and array.type in (pa.string(), pa.large_string()):
            array = escaped(array.cast(pa.string()))
        arrays.append(array)
    names: Sequence[str] = table.column_names
    if for_text:
        names = escaped(pa.array(names, pa.string())).to_pylist()
    return pa.table(arrays, names=names, metadata=table.schema.metadata)
