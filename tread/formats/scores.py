"""Score tables in every form, read as chunks of pair rows in memory that does not grow."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.manifest import COLUMNS
from tread.formats.table_files import name_key
from tread.formats.tables import iter_table, table_columns, table_name, write_table

FORMAT, VERSION = "tread-scores", 1
KNOWN = ("item_a", "item_b", "score", "status", "reason", "matcher")
_NUMBERS = ("gap_days", "overlap_cm2", "sampling_weight")
_OTHER_SIDE = {"a": "b", "b": "a", "query": "item", "item": "query"}
_SIDED = re.compile(r"(?i)(.*?)[\s_]+(a|b|query|item)")

_MATCHER = re.compile(r"tread:([^:]+):([^:]+):(\d+)(?::(\w+))?")

Rows = Callable[[Collection[str] | None, Collection[str]], Iterator[pd.DataFrame]]


@dataclass(frozen=True)
class ScoreTable:
    """`attrs` is empty for other software's tables. Ours have `matcher`, `provenance`, `design`,
    `features` (name: meaning), `problems` (file: why) and `duplicates` (lists of files)."""

    name: str
    columns: list[str]
    attrs: dict[str, Any]
    rows: Rows
    sha256: Callable[[], str]
    allow_pending: bool = False

    def chunks(
        self, columns: Collection[str] | None = None, numbers: Collection[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """The rows, afresh on each call, with those of `columns` that the table has.

        Text is categorical. `numbers` names columns to read as floats, besides our own.
        """
        if not self.allow_pending and self.attrs.get("finished") is False:
            raise self._unfinished()
        asked = None if columns is None else [*columns, *numbers, "status"]
        for chunk in self.rows(asked, numbers):
            if not self.allow_pending and "status" in chunk and chunk["status"].eq("pending").any():
                raise self._unfinished()
            chunk.attrs = {
                key: self.attrs[key] for key in ("matcher", "design") if key in self.attrs
            }
            yield chunk

    def _unfinished(self) -> TreadError:
        return TreadError(
            f"{self.name}: the table is unfinished, and its pairs so far are no fair sample. Run "
            "the same `tread score` again to finish it, or give --allow-pending for a first look."
        )


def is_zarr(location: Location) -> bool:
    return str(location).rstrip("/\\").lower().endswith(".zarr")


def open_scores(source: Any, *, allow_pending: bool = False) -> ScoreTable:
    """Open a CSV, Parquet or Zarr table, a frame or a Dataset."""
    if isinstance(source, ScoreTable):
        return source
    if isinstance(source, pd.DataFrame) or not (hasattr(source, "data_vars") or is_zarr(source)):
        table = _flat(source, allow_pending)
    else:
        from tread.formats.score_grids import dataset_table

        table = dataset_table(source, allow_pending)
    if table.attrs.get("format") == FORMAT and table.attrs.get("version", 0) > VERSION:
        raise TreadError(f"{table.name}: a newer release of tread wrote it. Upgrade tread.")
    return table


def read_scores(
    source: Any,
    *,
    columns: Collection[str] | None = None,
    numbers: Collection[str] = (),
    allow_pending: bool = False,
) -> pd.DataFrame:
    """A whole score table as one frame, with a row per pair."""
    table = open_scores(source, allow_pending=allow_pending)
    frame = pd.concat(table.chunks(columns, numbers), ignore_index=True)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
    frame.attrs = table.attrs
    return frame


def write_scores(chunks: Iterable[pd.DataFrame], out: Location, attrs: Mapping[str, Any]) -> None:
    """Write rows as CSV or Parquet. Parquet holds `attrs` itself; CSV has them in a file beside it.

    A last column names the matcher, so that this survives any tool that filters or joins rows.
    """
    attrs = {"format": FORMAT, "version": VERSION, **attrs}
    label = _matcher_label(attrs.get("matcher"))

    def blocks() -> Iterator[pd.DataFrame]:
        for chunk in chunks:
            named = pd.Categorical.from_codes(np.zeros(len(chunk), np.int8), [label])
            block = chunk.assign(matcher=named) if label else chunk.copy(deep=False)
            block.attrs = attrs if _is_parquet(out) else {}
            yield block

    write_table(blocks(), out)
    if not _is_parquet(out):
        locations.write_bytes(sidecar(out), json.dumps(attrs, indent=1).encode())


def sidecar(table: Location) -> str:
    return f"{table}.provenance.json"


def _is_parquet(location: Location) -> bool:
    return str(location).lower().endswith(".parquet")


def _matcher_label(matcher: Mapping[str, Any] | None) -> str:
    if not matcher:
        return ""
    parts = map(matcher.get, ("kind", "method", "version", "model"))
    return ":".join(["tread", *(str(part) for part in parts if part is not None)])


def _one_spelling(names: Collection[str]) -> dict[str, str]:
    """Our names for columns, by `name_key`.

    ``DATE A`` is ``date_a``, or a check on the dates would pass for want of them.
    """
    keys = Counter(map(name_key, names))
    labels, spelled = {name: name for name in COLUMNS}, {name: name for name in _NUMBERS}
    for name in names:
        if sided := _SIDED.fullmatch(name):
            label, side = name_key(sided[1]), sided[2].lower()
            if label in labels or f"{label}_{_OTHER_SIDE[side]}" in keys:
                spelled[name_key(name)] = f"{labels.setdefault(label, sided[1])}_{side}"
    return {key: name for key, name in spelled.items() if keys[key] == 1}


def _flat(source: Location | pd.DataFrame, allow_pending: bool) -> ScoreTable:
    known = [*KNOWN, "query", "item"]  # a search is opened here too
    name, names = table_name(source), table_columns(source, known=known)
    spelled = _one_spelling(names)
    names = [spelled.get(name_key(own), own) for own in names]
    attrs = _stored_attrs(source)
    label = ""
    if "matcher" in names:
        first = next(iter_table(source, columns=["matcher"], categorical=True))["matcher"].dropna()
        if len(first) and (found := _MATCHER.fullmatch(first.iloc[0])):
            label, (kind, method, version, model) = found[0], found.groups()
            if _matcher_label(attrs.get("matcher")) != label:
                matcher = {"kind": kind, "method": method, "version": int(version), "model": model}
                attrs = {"matcher": matcher}
    elif not isinstance(source, pd.DataFrame) and not _is_parquet(source):
        attrs = {} if attrs.get("matcher") else attrs  # they describe a file that was here before

    def rows(columns: Collection[str] | None, numbers: Collection[str]) -> Iterator[pd.DataFrame]:
        ours = ["score", "sampling_weight", *attrs.get("features", ())]
        for chunk in iter_table(
            source,
            optional=known if columns is None else ["matcher"] * bool(label),
            numbers=[*numbers, *(own for own in ours if columns is None or own in columns)],
            columns=columns,
            categorical=True,
        ):
            if label and (other := chunk["matcher"][chunk["matcher"] != label]).size:
                raise TreadError(
                    f"{name}: it mixes scores of {label} and {other.iloc[0]}, which are on "
                    "different scales. Score all pairs with one method."
                )
            if columns is None:
                chunk.columns = [
                    own if own in numbers else spelled.get(name_key(own), own) for own in chunk
                ]
            yield chunk

    def digest() -> str:
        if isinstance(source, pd.DataFrame):
            return hash_frames([source])
        with locations.reading(source) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]

    return ScoreTable(name, names, attrs, rows, digest, allow_pending)


def hash_frames(frames: Iterable[pd.DataFrame]) -> str:
    total = hashlib.sha256()
    for frame in frames:
        total.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return total.hexdigest()


def _stored_attrs(source: Location | pd.DataFrame) -> dict[str, Any]:
    if isinstance(source, pd.DataFrame):
        return {str(key): value for key, value in source.attrs.items()}
    try:
        if _is_parquet(source):
            from pyarrow.parquet import read_schema

            with locations.reading(source) as file:
                return dict((read_schema(file).pandas_metadata or {}).get("attributes", {}))
        return dict(json.loads(locations.read_bytes(sidecar(source))))
    except locations.StorageError:
        raise
    except (ValueError, TypeError):
        return {}  # the rows and their `matcher` column stand without them
