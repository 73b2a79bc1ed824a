"""Make an index of a gallery, add to it, and remove from it."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from tread.analysis.engine.cache import Cache, Entry
from tread.analysis.engine.matcher import Matcher
from tread.analysis.engine.preparing import prepare_items
from tread.analysis.kinds.contract import Prepared
from tread.analysis.search.index import STORED, Index, local_folder, read_header, write_index
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.manifest import Manifest
from tread.formats.provenance import provenance, sha256
from tread.formats.tables import Table, table_name
from tread.workflows.items import read_items
from tread.workflows.outputs import made_from

log = logging.getLogger(__name__)

LOCK_SECONDS = 60


def index(
    gallery: Table | None = None,
    *,
    out: Location,
    kind: str | None = None,
    method: str | None = None,
    model: Location | None = None,
    ppi: float | None = None,
    add: bool = False,
    remove: Collection[str] = (),
    workers: int | None = None,
    scheduler: Any = None,
) -> dict[str, Any]:
    """Make the index `out` match `gallery`, or with `add` take its items in beside the others.

    `remove` erases items by their `file`. An existing index keeps its kind, method and model
    unless others are named. Returns the counts, and the `problems` of items that were left out.
    """
    folder = local_folder(out)
    if (gallery is None) != bool(remove):
        raise TreadError("Name either a gallery, or the items to --remove.")
    if gallery is None:
        if unknown := set(remove) - set(Index(folder).items["file"]):
            raise TreadError(f"{out}: it has no item {min(unknown)!r}. Spell it as a search does.")
        return remove_items(folder, set(remove).__contains__)

    old = Index(folder) if add or (folder / "index.json").exists() else None
    was: dict[str, Any] = old.header["matcher"] if old else {"kind": "shoe", "method": None}
    if old and kind in (None, was["kind"]) and not method and not model:
        method = None if was["method"] == "trained" else was["method"]
        matcher = Matcher.of(was["kind"], method, old.model)
    else:
        matcher = Matcher.of(kind or was["kind"], method, model)
    if add and old and not old.suits(matcher):
        raise TreadError(
            f"{out}: it was made by another method, model or version. Leave out those options, "
            "or index the whole gallery again without --add."
        )
    cache = Cache(matcher)
    with made_from(gallery, index=out, cache=cache.location) as source:
        manifest = read_items(source, matcher.kind, ppi)
        entries = prepare_items(manifest.items, cache, workers=workers, scheduler=scheduler)
        problems = report_problems(entries, table_name(gallery))
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with _writing(folder):
            old = Index(folder) if (folder / "index.json").exists() else None
            before = old.items if old else pd.DataFrame(columns=["file", ".key", *STORED])
            new = _rows(manifest, entries)
            items = _joined(new, before, out) if add else new
            # A part stays only if all of its items do, unchanged.
            items = items.drop(columns=STORED, errors="ignore").merge(
                before[["file", ".key", *STORED]], how="left", on=["file", ".key"]
            )
            stored = {file: row for row, file in enumerate(before["file"])}
            fresh = {entry.item.file: entry for entry in entries}
            files, changed = items["file"].tolist(), items[".part"].isna().tolist()

            def load(row: int) -> Prepared:
                if old and not changed[row]:
                    return old.prepared(stored[files[row]])
                return cache.load(fresh[files[row]])

            write_index(folder, items, load, matcher, _header(items, matcher.record))
    removed = len(set(stored) - set(files))
    return _summary(folder, added=sum(changed), removed=removed) | {"problems": problems}


def remove_items(out: Location, drop: Callable[[str], bool]) -> dict[str, Any]:
    """Erase the items whose `file` matches, and all that the index has learned from them."""
    folder = local_folder(out)
    with _writing(folder):
        old = Index(folder)
        items = old.items[[not drop(file) for file in old.items["file"]]]
        header = _header(items, old.header["matcher"])
        try:
            write_index(folder, items, old.prepared, old.matcher(), header)
        except TreadError as error:  # erasing must never wait for a method that cannot run
            log.warning("The items are erased, but the index must be made again. %s", error)
            write_index(folder, items, old.prepared, None, header)
    return _summary(folder, added=0, removed=len(old.items) - len(items))


def report_problems(entries: Sequence[Entry], where: str) -> dict[str, str]:
    problems = {entry.item.file: entry.problem for entry in entries if entry.problem}
    lines = [f"{file}: {problem}" for file, problem in problems.items()]
    if len(problems) == len(entries):
        raise TreadError(lines[0] if len(lines) == 1 else f"{where}: no item is usable. {lines[0]}")
    for line in lines:
        log.warning("Left out %s", line)
    return problems


def _rows(manifest: Manifest, entries: Sequence[Entry]) -> pd.DataFrame:
    own = pd.DataFrame([entry.item for entry in entries]).join(
        pd.DataFrame(entries)[["sha256", "key", "content"]]
    )
    own = own.drop(columns=["file", "problem"]).astype({"ppi": float, "mask_location": "str"})
    theirs = manifest.table.loc[:, ~manifest.table.columns.str.startswith(".")]
    return theirs.join(own.add_prefix("."))[[not entry.problem for entry in entries]]


def _joined(new: pd.DataFrame, before: pd.DataFrame, out: Location) -> pd.DataFrame:
    both = new.merge(before, on="file")
    other = (both[".location_x"] != both[".location_y"]) & (both[".sha256_x"] != both[".sha256_y"])
    if other.any():
        raise TreadError(
            f"{out}: it holds another file by the name {both['file'][other].iloc[0]!r}. Rename "
            "the new one, or --remove the old one first."
        )
    return pd.concat([before[~before["file"].isin(new["file"])], new], ignore_index=True)


def _header(items: pd.DataFrame, matcher: dict[str, Any]) -> dict[str, Any]:
    listed = items.reindex(columns=["file", "source", ".key"]).sort_values("file")
    digest = sha256(listed.to_csv(index=False, lineterminator="\n").encode())
    return {"matcher": matcher, "provenance": provenance({"gallery": digest}, matcher)}


def _summary(folder: Path, **counts: int) -> dict[str, Any]:
    header = read_header(folder)
    size = {"items": header["items"], "megabytes": sum(header["bytes"].values()) / 1e6}
    return {"out": str(folder), **size, **counts, "matcher": header["matcher"]}


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        with filelock.FileLock(folder / ".lock", timeout=LOCK_SECONDS):
            yield
    except filelock.Timeout as error:
        raise TreadError(f"{folder}: another run is changing it. Try again later.") from error
