"""Manifests: a table with a row per item, or a folder that stands for one."""

import logging
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tread.formats import locations
from tread.formats.cells import as_dates, as_numbers, as_paths, as_text, is_missing
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.provenance import sha256
from tread.formats.tables import Table, read_table, table_name

log = logging.getLogger(__name__)

LABELS = ("source", "group", "class", "date", "method")
SETTINGS = ("ppi", "mirrored", "mask")
USUAL_COVARIATES = ("foot", "model", "size", "visit", "replicate")
COLUMNS = ("file", *LABELS, *SETTINGS, *USUAL_COVARIATES)
MAX_ITEMS = 1_000_000

_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), "yes") | dict.fromkeys(
    ("no", "n", "false", "f", "0", "0.0"), "no"
)


@dataclass(frozen=True)
class Item:
    file: str  # as the manifest spells it, and unique there
    location: str  # an absolute path or a URL
    ppi: float | None = None
    mirrored: bool = False
    mask_location: str | None = None
    problem: str | None = None  # why the row cannot be used, with the cure


@dataclass(frozen=True)
class Manifest:
    """`table` and `items` are in the same order.

    In `table`, `ppi` is a float and all else is text, NA where empty; `date` is spelled
    2024-03-31 and `mirrored` yes or no. `sha256` is of that table, however its file was saved.
    """

    table: pd.DataFrame
    items: list[Item]
    sha256: str


def read_manifest(
    source: Table,
    *,
    suffixes: Collection[str],
    ppi: float | None = None,
    known: Collection[str] = (),
) -> Manifest:
    """Read a manifest, a frame (paths start at the working folder) or a folder.

    `suffixes` picks a folder's files, and `ppi` stands in where a row has none. A bad row becomes
    an item with a `problem`. No item's file is opened. Covariates take their spelling in `known`,
    such as the columns of another manifest.
    """
    where = table_name(source)
    if ppi is not None and not 0 < ppi < math.inf:
        raise TreadError(f"A resolution of {ppi} ppi is impossible. Give a positive number.")
    if not isinstance(source, pd.DataFrame) and locations.is_folder(source):
        folder, table = source, pd.DataFrame({"file": _files(source, suffixes)}, dtype="str")
    else:
        if not isinstance(source, pd.DataFrame) and is_item_name(source, suffixes):
            raise TreadError(f"{where}: this is one item. Name a manifest, or a folder of items.")
        folder = "." if isinstance(source, pd.DataFrame) else locations.parent(source)
        known = [*known, *COLUMNS]
        table = read_table(source, required=["file"], optional=known, max_rows=MAX_ITEMS)
        table = table.apply(as_text)
    if not 0 < len(table) <= MAX_ITEMS:
        raise TreadError(f"{where}: it lists {len(table):,} items. List from 1 to {MAX_ITEMS:,}.")

    table, problems = _one_row_per_file(*_tidy(table, where), where)
    folder = locations.absolute(folder)

    def locate(name: str) -> str:
        return locations.join(folder, name.replace("\\", "/"))

    settings = table.reindex(columns=["file", *SETTINGS]).assign(problem=problems).astype(object)
    items = [
        Item(file, locate(file), own or ppi, mirrored == "yes", mask and locate(mask), problem)
        for file, own, mirrored, mask, problem in settings.where(settings.notna(), None).to_numpy()
    ]
    return Manifest(table, items, sha256(table.to_csv(index=False, lineterminator="\n").encode()))


def is_item_name(source: Location, suffixes: Collection[str]) -> bool:
    suffix = Path(source).suffix.lower()
    return suffix in suffixes and suffix not in (".csv", ".tsv", ".txt", ".gz", ".xls", ".xlsx")


def _files(folder: Location, suffixes: Collection[str]) -> list[str]:
    """The folder's own files, or those of its subfolders if it has none."""
    names = [
        name
        for name in locations.list_files(folder)
        if not any(part.startswith((".", "__MACOSX")) for part in name.split("/"))
    ]
    manifests = [name for name in names if name.lower().startswith("manifest.")]
    found = [n for n in names if n.lower().endswith(tuple(suffixes)) and n not in manifests]
    if garbled := {name for name in found if re.search("[\ud800-\udfff]", name)}:
        log.warning("%s: left out until renamed, as these are not UTF-8: %a", folder, garbled)
        found = [name for name in found if name not in garbled]
    if not found:
        raise TreadError(
            f"{folder}: no file here ends in {', '.join(sorted(suffixes))}. Check the folder and "
            "the kind, or list the files in a manifest."
        )
    if manifests:
        log.warning("%s: a folder has no labels. To use them, name %s.", folder, manifests[0])
    own = [name for name in found if "/" not in name] or found
    if len(own) < len(found):
        log.warning("%s: %d files in subfolders are left out.", folder, len(found) - len(own))
    return own


def _tidy(raw: pd.DataFrame, where: str) -> tuple[pd.DataFrame, pd.Series]:
    """The table in one spelling, and what is wrong with each row."""
    table, problems = raw.copy(), pd.Series(None, raw.index, dtype="str")

    def put(name: str, values: pd.Series, cure: str) -> None:
        table[name] = values
        bad = values.isna() & ~is_missing(raw[name])
        problems[bad] = [f"The manifest's {name} is {v[:60]!r}. {cure}" for v in raw[name][bad]]

    if "date" in raw:
        days = as_dates(raw["date"], where, strict=False)
        if days.isna().all():  # the column is at fault, and not its rows
            as_dates(raw["date"], where)
        put(
            "date",
            days.dt.strftime("%Y-%m-%d").astype("str"),
            "Write it as year-month-day: 2024-03-31.",
        )
    if "mirrored" in raw:
        put(
            "mirrored",
            raw["mirrored"].str.lower().map(_YES_OR_NO).astype("str"),
            "Write yes or no.",
        )
    if "ppi" in raw:
        bare = raw["ppi"].str.replace(r"(?i)\s*[dp]pi$", "", regex=True)
        ppi = as_numbers(bare, where, strict=False)
        put("ppi", ppi.where((ppi > 0) & (ppi < math.inf)), "Give a positive number, such as 300.")
    if "mask" in raw:
        table["mask"] = raw["mask"].mask(is_missing(raw["mask"]))
    unnamed = raw["file"].isna()
    table.loc[unnamed, "file"] = [f"(data row {row + 1})" for row in raw.index[unnamed]]
    problems[unnamed] = "The row names no file. Fill it in, or delete the row."
    return table, problems


def _one_row_per_file(
    table: pd.DataFrame, problems: pd.Series, where: str
) -> tuple[pd.DataFrame, pd.Series]:
    """A file counted twice would be its own mate. Rows that disagree cannot both be believed."""
    path = as_paths(table["file"])
    again = path.duplicated()
    if again.any():
        first = table["file"][again].iloc[0]
        log.warning(
            "%s: %d rows repeat a file, such as %s. It counts once.", where, again.sum(), first
        )
        disputed = path[again & ~table.assign(file=path).duplicated()]
        problems = problems.mask(
            path.isin(disputed), "The manifest lists it twice with different values. Keep one row."
        )
    return table[~again].reset_index(drop=True), problems[~again].reset_index(drop=True)
