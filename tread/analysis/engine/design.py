"""Which pairs to score: all, the close ones, a stratified sample, or a list."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.provenance import sha256
from tread.formats.tables import Table, find_column, read_table, respell_paths, table_name
from tread.stats.pairs import label_ids

_FORMS = "all, close, close:COLUMNS, sample:N, sample:N:COLUMNS or a table of item_a and item_b"


@dataclass(frozen=True)
class Design:
    name: str = "all"
    shared: tuple[str, ...] = ()  # the columns that close non-mates share
    size: int = 0  # of the sample of each stratum
    seed: int = 0
    listed: pd.DataFrame | None = field(default=None, repr=False)

    @classmethod
    def of(cls, pairs: Table, sides: Sequence[pd.DataFrame], seed: int = 0) -> "Design":
        """Read `--pairs`, and check it against the one or two manifests."""
        text = "" if isinstance(pairs, pd.DataFrame) else str(pairs)
        if text == "all":
            return cls()
        form = re.fullmatch(r"(close|sample:([1-9]\d{0,17}))(?::(.+))?", text)
        if not form:
            if text and not locations.exists(text):
                raise TreadError(f"--pairs {text}: this is no design and no file. Give {_FORMS}.")
            return cls("list", listed=_read_list(pairs, sides))
        asked = [word.strip() for word in (form[3] or "class").split(",") if word.strip()]
        if form[2] and not form[3] and not all("class" in side for side in sides):
            asked = []
        for name in ("source", *asked):
            own = find_column(sides[0], name)
            if not all(own in side and side[own].notna().any() for side in sides):
                raise TreadError(
                    f"--pairs {text} needs the label {name!r} in the manifest. Add it, or name "
                    "the columns that close non-mates share, as in --pairs close:model,foot."
                )
        shared = tuple(find_column(sides[0], name) or name for name in asked)
        return cls("sample", shared, int(form[2]), seed) if form[2] else cls("close", shared)

    @property
    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"name": self.name, "shared": list(self.shared)}
        if self.listed is not None:
            record["sha256"] = sha256(self.listed.to_csv(index=False).encode())
        return record | ({"size": self.size, "seed": self.seed} if self.size else {})

    def involves(self, sides: Sequence[pd.DataFrame]) -> list[np.ndarray]:
        """Which items are in any pair. Only a list leaves some out."""
        if self.listed is None:
            return [np.ones(len(side), bool) for side in sides]
        named = [self.listed["item_a"], self.listed["item_b"]]
        named = named if len(sides) == 2 else [pd.concat(named)]
        return [side["file"].isin(n).to_numpy() for side, n in zip(sides, named, strict=True)]


def _read_list(source: Table, sides: Sequence[pd.DataFrame]) -> pd.DataFrame:
    where = table_name(source)
    listed = read_table(source, required=["item_a", "item_b"], columns=[]).dropna(how="all")
    for column, side in (("item_a", sides[0]), ("item_b", sides[-1])):
        listed[column] = respell_paths(listed[column], side["file"])
        if (unknown := listed[column][~listed[column].isin(side["file"])]).size:
            raise TreadError(
                f"{where}: {unknown.size:,} values of {column}, such as {unknown.iloc[0]!r}, are "
                "not in the manifest. Spell them as its `file` column does."
            )
    if len(sides) == 1:
        listed = listed[listed["item_a"] != listed["item_b"]]
    if listed.empty:
        raise TreadError(f"{where}: it lists no pair of two items. Add some.")
    return listed


class Chosen:
    """A design laid over the items of a table. Its memory grows with the items alone.

    A sample keeps every mate, and draws each non-mate on its own by a hash of the seed and the two
    names. So it does not depend on order, and after new items it reuses the old scores.
    """

    def __init__(self, design: Design, sides: Sequence[pd.DataFrame]) -> None:
        self.design, self._square = design, len(sides) == 1
        self._width = len(sides[-1])
        self._source, self._close = _ids(sides, ["source"]), _ids(sides, design.shared or ["class"])
        every = len(sides[0]) * self._width
        every = (every - self._width) // 2 if self._square else every
        mates = self._matches(self._source)
        both = _ids(sides, ["source", *(design.shared or ["class"])])
        close = self._matches(self._close) - self._matches(both)
        self.strata = {"mates": mates, "close": close, "other": every - mates - close}
        self.chance = {"mates": 1.0, "close": 1.0, "other": float(design.name != "close")}
        if design.size:
            self.chance |= {
                k: min(design.size / max(self.strata[k], 1), 1) for k in ("close", "other")
            }
            salt = np.uint64(int(sha256(str(design.seed).encode())[:16], 16))
            self._luck = [pd.util.hash_array(ids ^ salt) for ids in _ids(sides, ["file"])]
        self.count = round(sum(n * self.chance[name] for name, n in self.strata.items()))
        if design.listed is not None:
            a = pd.Index(sides[0]["file"]).get_indexer(design.listed["item_a"])
            b = pd.Index(sides[-1]["file"]).get_indexer(design.listed["item_b"])
            known = (a >= 0) & (b >= 0)
            a, b = np.sort([a, b], axis=0) if self._square else (a, b)
            self.listed = np.unique((a * self._width + b)[known])
            self.count = len(self.listed)

    def stratum(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each cell, 0 for mates, 1 for close non-mates and 2 for the others."""
        mates, close = (
            (ids[0][rows, None] == ids[-1][columns]) & (ids[-1][columns] != 0)
            for ids in (self._source, self._close)
        )
        return np.where(mates, 0, 2 - close.view(np.int8))

    def weights(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray | None:
        """How many pairs each cell stands for, and 0 if it is left out. None for all pairs."""
        if self.design.name == "all":
            return None
        if self.design.listed is not None:
            chosen = np.zeros((len(rows), len(columns)), np.float32)
            starts = rows * self._width + columns[0]
            ends = np.searchsorted(self.listed, [starts, starts + len(columns)]).T
            for row in np.flatnonzero(ends[:, 0] < ends[:, 1]):
                chosen[row, self.listed[slice(*ends[row])] - starts[row]] = 1
            return chosen
        chance = np.array(list(self.chance.values()))[self.stratum(rows, columns)]
        if not self.design.size:
            return chance.astype(np.float32)
        pair = self._luck[0][rows, None] + self._luck[-1][columns]
        draw = pd.util.hash_array(pair.ravel()).reshape(pair.shape) / 2.0**64
        return np.where(draw <= chance, 1 / chance, 0).astype(np.float32)

    def _matches(self, ids: list[np.ndarray]) -> int:
        a, b = (pd.Series(side[side != 0]).value_counts() for side in (ids[0], ids[-1]))
        return int((a * (a - 1) // 2).sum() if self._square else (a * b).sum())


def _ids(sides: Sequence[pd.DataFrame], labels: Sequence[str]) -> list[np.ndarray]:
    """A number for each item's values of these labels, and 0 if any is empty."""
    found = []
    for side in sides:
        total, known = np.zeros(len(side), np.uint64), np.ones(len(side), bool)
        for _, column in side.reindex(columns=list(dict.fromkeys(labels))).items():
            ids = label_ids(column)
            total, known = pd.util.hash_array(total) + ids, known & (ids != 0)
        found.append(total * known)
    return found
