"""What workflows do with any table that they are given."""

import fnmatch
import hashlib
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.provenance import sha256
from tread.formats.tables import Table, find_column, table_name

NO_FEATURES = ("status", "reason", "matcher", "sampling_weight", "gap_days")


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the table's name in front of a mistake that the statistics find in it."""
    try:
        yield
    except TreadError as error:
        if str(error).startswith(f"{table_name(source)}: "):
            raise
        raise TreadError(f"{table_name(source)}: {error}") from error


def fingerprint(source: Table) -> dict[str, str]:
    """The table's name and SHA-256, for `provenance`."""
    if isinstance(source, pd.DataFrame):
        rows = pd.util.hash_pandas_object(source, index=False)
        return {"data frame": sha256(rows.to_numpy().tobytes())}
    with locations.reading(source) as file:
        return {str(source): hashlib.file_digest(file, "sha256").hexdigest()}  # type: ignore[call-overload]


def label_name(table: Any, name: str) -> str:
    """How a score table spells the label or covariate that a user calls `name`."""
    labels = [c[:-2] for c in table.columns if c.endswith("_a") and f"{c[:-2]}_b" in table.columns]
    if (found := find_column(labels, name)) is None:
        raise TreadError(
            f"there are no columns {name}_a and {name}_b. Choose among {', '.join(labels)}, or "
            "add the column to the manifest."
        )
    return found


def choices(names: Iterable[str]) -> str:
    """Names for a message. A list that is cut short says so."""
    return textwrap.shorten(", ".join(names), 1000, placeholder=" and more", break_on_hyphens=False)


def feature_names(columns: Sequence[str], asked: Sequence[str]) -> list[str]:
    """The features among a score table's columns that match `asked`, where * is any text."""
    names = [c for c in columns if c not in NO_FEATURES and not c.endswith(("_a", "_b"))]
    chosen = []
    for pattern in asked:
        exact = find_column(names, pattern)
        if not (found := [exact] if exact else fnmatch.filter(names, pattern)):
            raise TreadError(
                f"there is no feature {pattern!r}. Name some with --features: {choices(names)}."
            )
        chosen += found
    return list(dict.fromkeys(chosen))
