"""The items of a manifest, a folder or a frame."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from tread.analysis.engine.matcher import read_evidence
from tread.analysis.kinds import load_kind
from tread.analysis.kinds.contract import Kind
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.manifest import COLUMNS, Item, Manifest, is_item_name, read_manifest
from tread.formats.pressure import device_of
from tread.formats.tables import Table, table_columns


def read_items(
    source: Table, kind: Kind | str, ppi: float | None = None, known: Collection[str] = ()
) -> Manifest:
    """For a study, call it on what `made_from` yields."""
    return read_manifest(source, suffixes=_kind(kind).suffixes, ppi=ppi, known=known)


def is_item(source: Table, suffixes: Collection[str]) -> bool:
    """Whether this is one item and no manifest. Devices, too, write CSV files and workbooks."""
    if ".csv" in suffixes:
        suffixes = {*suffixes, ".xlsx"}
    if isinstance(source, pd.DataFrame) or Path(source).suffix.lower() not in suffixes:
        return False
    if is_item_name(source, suffixes):
        return True
    with locations.reading(source) as file:
        if device_of(file.read(2000)) not in (None, "footscan"):  # any workbook passes for that
            return True
    try:
        return "file" not in table_columns(source, known=COLUMNS)
    except TreadError:
        return True


def read_item(item: Item, kind: Kind | str) -> Any:
    """The item as its kind reads it, ready for `Kind.picture`."""
    return _kind(kind).read(read_evidence(item))


def _kind(kind: Kind | str) -> Kind:
    return load_kind(kind) if isinstance(kind, str) else kind
