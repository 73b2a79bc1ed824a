"""A gallery's prepared items in a folder, memory-mapped.

Items lie in parts that never change. An update writes only the parts that it touches, switches to
them by replacing `index.json`, and then deletes the old ones. So a crash leaves the old index or
the new one, and a removed item's bytes are gone.
"""

import json
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tread.analysis.engine.matcher import Matcher
from tread.analysis.kinds.contract import Prepared
from tread.formats import locations
from tread.formats.errors import TreadError

FORMAT, VERSION = "tread-index", 1
PART_ITEMS = 512
# An item's own columns begin with a dot, apart from those of its manifest.
STORED = [".part", ".layout"]


def local_folder(location: locations.Location) -> Path:
    if locations.is_remote(location):
        raise TreadError(f"{location}: an index is memory-mapped. Name a folder on a disk.")
    return Path(locations.absolute(location))


def read_header(folder: Path) -> dict[str, Any]:
    try:
        header = json.loads((folder / "index.json").read_bytes())
        known = header["format"] == FORMAT and header["version"] <= VERSION
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise TreadError(f"{folder}: this is not an index. Make one with tread index.") from error
    if not known:
        raise TreadError(f"{folder}: the index is of another format, or newer. Update Tread.")
    return header


class Index:
    """`items` has a row for each item, in the order of the blocks of `sketches`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.header = folder, read_header(folder)
        own = f"part-{self.header['id']}"
        try:
            self.model = (folder / f"{own}.model").read_bytes() or None
            self.items = pd.read_parquet(folder / f"{own}.parquet")
            self._parts = {
                part: _mapped(folder / f"part-{part}.arrays")
                for part in self.items[".part"].unique()
            }
            self._places = self.items[STORED].to_numpy()
            self.learned = _unpack(_mapped(folder / f"{own}.learned"), self.header["learned"])
            self.sketches = [np.load(folder / n, mmap_mode="c") for n in self.header["sketches"]]
            sizes = {name: (folder / name).stat().st_size for name in self.header["bytes"]}
            if sizes != self.header["bytes"]:
                raise ValueError("a part has the wrong size")
        except (OSError, ValueError, LookupError, EOFError) as error:
            raise TreadError(
                f"{folder}: the index is damaged, or was being updated ({error}). Try again, or "
                "delete the folder and run tread index."
            ) from error

    def prepared(self, row: int) -> Prepared:
        part, layout = self._places[row]
        return _unpack(self._parts[part], layout)

    def sketches_of(self, rows: np.ndarray) -> list[np.ndarray]:
        """The sketches of ascending rows, in blocks. Whole blocks are not copied."""
        starts = np.arange(len(self.sketches)) * PART_ITEMS
        picks = np.split(rows % PART_ITEMS, np.searchsorted(rows, starts[1:]))
        return [
            np.asarray(block) if len(pick) == len(block) else block[pick]
            for block, pick in zip(self.sketches, picks, strict=True)
            if len(pick)
        ]

    def suits(self, matcher: Matcher) -> bool:
        """A new version that only compares differently can search an older index."""
        stored, now = self.header["matcher"], matcher.record
        method = matcher.method
        older = range(method.indexes_since or method.version, method.version)
        return stored == now or any(stored == {**now, "version": version} for version in older)

    def matcher(self) -> Matcher:
        record = self.header["matcher"]
        method = None if record["method"] == "trained" else record["method"]
        matcher = Matcher.of(record["kind"], method, self.model)
        if not self.suits(matcher):
            raise TreadError(
                f"{self.folder}: the index is out of date for the method {record['method']}. "
                "Run tread index on the whole gallery again."
            )
        return matcher


def write_index(
    folder: Path,
    items: pd.DataFrame,
    load: Callable[[Any], Prepared],
    matcher: Matcher | None,
    header: Mapping[str, Any],
) -> None:
    """Store `items`. `load` takes a label of their index. Rows with a `.part` may stay in it.

    Without a matcher, the index cannot be searched until it is made again.
    """
    method, own = matcher and matcher.method, secrets.token_hex(8)
    learning, first_pass = method and method.learning, method and method.first_pass
    items = items.reindex(columns=items.columns.union(STORED, sort=False)).astype(
        dict.fromkeys(STORED, "str")
    )
    whole = items.groupby(".part")["file"].transform("size") == PART_ITEMS
    stay, move = items[whole].sort_values(".part", kind="stable"), items[~whole].copy()
    for start in range(0, len(move), PART_ITEMS):
        rows, part = move.index[start : start + PART_ITEMS], secrets.token_hex(8)
        move.loc[rows, ".layout"] = _pack(folder / f"part-{part}.arrays", [load(r) for r in rows])
        move.loc[rows, ".part"] = part
    items = pd.concat([stay, move])

    learned: dict[str, np.ndarray] = {}
    if learning and len(items):
        sources = items.reindex(columns=["source"])["source"]
        labels = [None if pd.isna(source) else source for source in sources]
        learned = dict(learning.fit([load(row) for row in items.index], labels))
        first_pass = learning.bind(learned).first_pass
    sketches = []
    for part, rows in items.groupby(".part", sort=False).groups.items() if first_pass else ():
        assert first_pass
        path = folder / f"part-{part}{f'-{own}' if learning else ''}.npy"
        if "sketches" in learned:
            np.save(path, learned["sketches"][items.index.get_indexer(rows)])
        elif not path.exists():
            np.save(path, np.stack([first_pass.sketch(load(row)) for row in rows]))
        sketches.append(path.name)

    items.to_parquet(folder / f"part-{own}.parquet", index=False)
    learned.pop("sketches", None)
    [layout] = _pack(folder / f"part-{own}.learned", [learned])
    (folder / f"part-{own}.model").write_bytes((matcher and matcher.model) or b"")
    used = [*sketches, *(f"part-{part}.arrays" for part in items[".part"].unique())]
    used += [path.name for path in folder.glob(f"part-{own}.*")]
    header = {**header, "format": FORMAT, "version": VERSION, "id": own, "items": len(items)}
    header["matcher"] = matcher.record if matcher else header["matcher"] | {"version": None}
    header |= {"learned": layout, "sketches": sketches}
    header["bytes"] = {name: (folder / name).stat().st_size for name in used}
    locations.write_bytes(folder / "index.json", json.dumps(header, indent=1).encode())
    for path in folder.glob(f"part-{'[0-9a-f]' * 16}[-.]*"):
        if path.name not in header["bytes"]:
            path.unlink()


def _mapped(path: Path) -> np.ndarray:
    """Copy on write, because Numba would compile afresh for read-only arrays."""
    return np.asarray(np.memmap(path, mode="c"))


def _pack(path: Path, items: Sequence[Prepared]) -> list[str]:
    """Write arrays end to end, each aligned. Returns where each item's arrays lie."""
    layouts = []
    with path.open("wb") as file:
        file.write(FORMAT.encode())
        for item in items:
            layout = {}
            for name, array in item.items():
                file.write(bytes(-file.tell() % 64))
                layout[name] = array.dtype.str, array.shape, file.tell()
                file.write(array.tobytes())
            layouts.append(json.dumps(layout))
    return layouts


def _unpack(data: np.ndarray, layout: str) -> dict[str, np.ndarray]:
    return {
        name: np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
        for name, (dtype, shape, offset) in json.loads(layout).items()
    }
