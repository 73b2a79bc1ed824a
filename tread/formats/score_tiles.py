"""A score table as a Zarr group, in which a tile of pairs is one chunk of each array.

Zarr writes the metadata and the labels. Chunks go straight to storage, whole or not at all, so
that workers share no state and the table can grow or shrink under them between runs.
"""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import numpy as np
from numcodecs import VLenUTF8, Zstd

from tread.formats import locations
from tread.formats.errors import TreadError

STATUSES = ("pending", "ok", "failed", "duplicate", "skipped")
PENDING, OK, FAILED, DUPLICATE, SKIPPED = range(len(STATUSES))
WEIGHT = "sampling_weight"
ORDER = "tread_order"  # without a second manifest, a cell is a pair if its a comes before its b

Cells = dict[str, np.ndarray]
Labels = Mapping[str, Sequence[str]]  # "item" and each label, with "" where there is none

_ZSTD: dict[str, Any] = {"level": 1, "checksum": True}
_FILL = {"status": np.uint8(PENDING), "reason": "", WEIGHT: np.float32(1)}


@dataclass(frozen=True)
class Tiles:
    location: str
    size: int  # items along a tile's side
    features: tuple[str, ...]
    square: bool  # one list of items against itself, in the upper triangle

    @property
    def values(self) -> tuple[str, ...]:
        return ("score", *self.features)

    def places(self, n_a: int, n_b: int) -> Iterator[tuple[int, int]]:
        """The tiles that hold the pairs of the first `n_a` and `n_b` items."""
        for j in range(-(-n_b // self.size)):
            yield from ((i, j) for i in range(j + 1 if self.square else -(-n_a // self.size)))

    def span(self, block: int) -> np.ndarray:
        return np.arange(block * self.size, (block + 1) * self.size)

    def blank(self, shape: tuple[int, int] | None = None) -> Cells:
        fills = dict.fromkeys(self.values, np.float32(np.nan)) | _FILL
        return {
            name: np.full(shape or (self.size,) * 2, fill, object if name == "reason" else None)
            for name, fill in fills.items()
        }

    def clear(self, cells: Cells, where: np.ndarray) -> None:
        for name, values in cells.items():
            values[where] = _FILL.get(name, np.nan)

    def read(self, i: int, j: int) -> Cells:
        """A tile. Whatever is absent, half-written or corrupt in it is pending."""
        cells = self.blank()
        try:
            if not self._load(cells, "status", i, j):
                return cells
            needed = list(self.features) if self._load(cells, "score", i, j) else []
            needed += ["reason"] if (cells["status"] == FAILED).any() else []
            if not all(self._load(cells, name, i, j) for name in needed):
                return self.blank()
            self._load(cells, WEIGHT, i, j)
        except TreadError:
            raise
        except (RuntimeError, ValueError):
            return self.blank()
        status = cells["status"]
        self.clear(cells, (status == PENDING) | ((status == OK) & np.isnan(cells["score"])))
        return cells

    def write(self, i: int, j: int, cells: Cells) -> None:
        """The score goes first and the status last: a cell counts only when the two agree."""
        if self.square and i == j:
            self.clear(cells, np.tri(self.size, dtype=bool))
        worth = dict.fromkeys(self.values, not np.isnan(cells["score"]).all())
        worth |= {"reason": (cells["status"] == FAILED).any(), WEIGHT: (cells[WEIGHT] != 1).any()}
        for name, kept in (worth | {"status": cells["status"].any()}).items():
            if not kept:
                locations.delete(self._chunk(name, i, j))
                continue
            raw = VLenUTF8().encode(cells[name]) if name == "reason" else cells[name]
            locations.write_bytes(self._chunk(name, i, j), Zstd(**_ZSTD).encode(raw))

    def take(self, rows: np.ndarray, columns: np.ndarray) -> Cells:
        """The cells of any items. In a square table, a pair may be asked for either way round."""
        cells = self.blank((len(rows), len(columns)))
        for i in np.unique(rows // self.size):
            for j in np.unique(columns // self.size):
                r, c = rows // self.size == i, columns // self.size == j
                there = np.ix_(rows[r] % self.size, columns[c] % self.size)
                turned = self.square and i > j
                for name, values in (self.read(j, i) if turned else self.read(i, j)).items():
                    if self.square and i == j:
                        values = np.where(np.tri(self.size, dtype=bool), values.T, values)
                    cells[name][np.ix_(r, c)] = (values.T if turned else values)[there]
        return cells

    def wipe(self) -> None:
        for name in ("status", *self.blank((0, 0))):
            locations.delete_folder(locations.join(self.location, name, "c"))

    def _chunk(self, name: str, i: int, j: int) -> str:
        return locations.join(self.location, f"{name}/c/{i}/{j}")

    def _load(self, cells: Cells, name: str, i: int, j: int) -> bool:
        try:
            raw = Zstd().decode(locations.read_bytes(self._chunk(name, i, j)))
        except locations.MissingError:
            return False
        flat = VLenUTF8().decode(raw) if name == "reason" else np.frombuffer(raw, cells[name].dtype)
        cells[name][:] = flat.reshape(self.size, self.size)
        return True

    def describe(self, attrs: Mapping[str, Any]) -> None:
        """Replace the attributes of a published table."""
        path = locations.join(self.location, "zarr.json")
        root = json.loads(locations.read_bytes(path)) | {"attributes": attrs}
        locations.write_bytes(path, json.dumps(root, indent=2).encode())

    def publish(self, labels_a: Labels, labels_b: Labels, attrs: Mapping[str, Any]) -> None:
        """Write all but the tiles. The root goes last, and alone tells readers every shape."""
        import zarr
        from zarr.codecs import ZstdCodec

        objects: dict[str, Any] = {}
        store, coords = zarr.storage.MemoryStore(objects), []
        for side, labels in (("a", labels_a), ("b", labels_b)):
            arrays = {
                name: np.array(text, np.dtypes.StringDType()) for name, text in labels.items()
            }
            if self.square:
                arrays[ORDER] = np.arange(len(labels["item"]))
            for name, values in arrays.items():
                safe = "".join(quote(c, safe="") if c in '/\\%:*?"<>|' else c for c in name)
                coords += [] if name == "item" else [f"{safe}_{side}"]
                zarr.create_array(
                    store,
                    name=f"{safe}_{side}",
                    data=values,
                    chunks=(max(len(values), 1),),
                    dimension_names=(f"item_{side}",),
                    config={"write_empty_chunks": True},
                )
        # From this attribute xarray learns which arrays are labels.
        zarr.open_group(store).attrs.put({**attrs, "coordinates": " ".join(sorted(coords))})
        notes: dict[str, Any] = {name: {"long_name": m} for name, m in attrs["features"].items()}
        notes["status"] = {
            "flag_values": list(range(len(STATUSES))),
            "flag_meanings": " ".join(STATUSES),
        }
        for name, cell in self.blank((1, 1)).items():
            if name != WEIGHT or attrs["design"]["name"] == "sample":
                zarr.create_array(
                    store,
                    name=name,
                    shape=(len(labels_a["item"]), len(labels_b["item"])),
                    chunks=(self.size, self.size),
                    dtype=str if name == "reason" else cell.dtype,
                    fill_value=cell[0, 0],
                    compressors=ZstdCodec(**_ZSTD),
                    dimension_names=("item_a", "item_b"),
                    attributes=notes.get(name),
                )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
            zarr.consolidate_metadata(store)
        for key in sorted(objects, key=lambda key: key == "zarr.json"):
            locations.write_bytes(locations.join(self.location, key), objects[key].to_bytes())
        for name in locations.list_names(self.location):
            if name.endswith(("_a", "_b")) and f"{name}/zarr.json" not in objects:
                locations.delete_folder(locations.join(self.location, name))
