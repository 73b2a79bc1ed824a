"""Give each item of a job its row in the table, keeping the rows that an earlier run filled."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from tread.analysis.engine import withdrawal
from tread.analysis.engine.cache import Cache
from tread.analysis.engine.design import Design
from tread.analysis.engine.ledger import Ledger, Slot, label_name
from tread.analysis.kinds.contract import Method
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.manifest import Item, Manifest
from tread.formats.score_tiles import Tiles
from tread.formats.tables import as_text

log = logging.getLogger(__name__)

SMALLEST_TILE, LARGEST_TILE = 16, 1024
TILES_ALONG = 4  # at least, if the tiles may be that small, so that all workers have one
# From this many new items on, look-alikes get neighbouring rows. Their costly pairs then fall in
# few tiles, and the others never load an item's large arrays.
SORTED_FROM = 256
PRECIOUS_SECONDS = 600  # of CPU
PAIR_SECONDS = 0.001  # assumed for a run that was killed before it noted its own


@dataclass(frozen=True)
class Job:
    manifests: Sequence[Manifest]  # one, or two to set against each other
    design: Design
    cache: Cache
    table: str  # where the tiles go
    name: str  # what the user calls the output
    published: bool
    provenance: dict[str, Any]

    def samples(self) -> list[str]:
        """Places that this process can see, and workers must."""
        firsts = (item.location for manifest in self.manifests for item in manifest.items[:3])
        found = [*filter(locations.exists, firsts)]
        return found + [self.cache.location] * (not locations.is_remote(self.cache.location))


def tile_size(method: Method, count: int) -> int:
    largest = min(4 * method.max_tile_items, LARGEST_TILE)
    # A method that takes large blocks is fast, and small tiles would cost more than their pairs.
    smallest = max(min(SMALLEST_TILE, method.max_tile_items), method.max_tile_items // 4)
    return min(max(1 << max(count // TILES_ALONG, 1).bit_length() - 1, smallest), largest)


def lay_out(job: Job, marks: Collection[str]) -> tuple[Ledger, list[list[Item]]]:
    """The table's ledger, saved, and the items of each side in its order."""
    matcher, frames = job.cache.matcher, [manifest.table for manifest in job.manifests]
    wanted = [
        {
            item.file: (item, {label_name(k): v for k, v in row.items() if v and k != "file"})
            for item, row, involved in zip(manifest.items, _rows(manifest), mask, strict=True)
            if involved and not withdrawal.is_marked(item.file, marks)
        }
        for manifest, mask in zip(job.manifests, job.design.involves(frames), strict=True)
    ]
    if left_out := sum(withdrawal.is_marked(i.file, marks) for m in job.manifests for i in m.items):
        log.warning("%d items were withdrawn from %s, and stay out.", left_out, job.name)
    size = tile_size(matcher.method, max(map(len, wanted)))
    names = dict.fromkeys(label_name(name) for frame in frames for name in frame if name != "file")
    attrs = {
        "finished": False,
        "matcher": matcher.record,
        "features": dict(matcher.method.features),
        "labels": list(names),
        "design": job.design.record,
        "provenance": job.provenance,
        "seconds": {"prepare": None, "compare": None},
    }

    ledger = Ledger.load(job.table)
    if ledger:
        withdrawal.purge(ledger, marks)
    if ledger and not is_reusable(ledger, job):
        _guard(ledger, job)
        log.warning("%s: its scores are of another method or layout. Starting anew.", job.name)
        ledger = None
    if ledger is None:
        withdrawal.wipe(job.table)
        tiles = Tiles(job.table, size, tuple(matcher.method.features), len(wanted) == 1)
        ledger = Ledger(tiles, [[] for _ in wanted], attrs, [], job.published)
    ledger.attrs = attrs | {"seconds": ledger.attrs["seconds"]}
    ledger.caches = list(dict.fromkeys([*ledger.caches, job.cache.location]))
    ledger.published |= job.published
    pairs = list(zip(ledger.sides, wanted, strict=True))
    ledger.remove([{slot.file for slot in side} - own.keys() for side, own in pairs])
    if size >= 4 * ledger.tiles.size:
        ledger.retile(size)
    for side, own in pairs:
        old = {slot.file for slot in side}
        new = [file for file in own if file not in old]
        if len(new) >= SORTED_FROM:
            new.sort(key=lambda file: own[file][1].get("class", ""))
        side += [Slot(file) for file in new]
        for slot in side:
            slot.labels = own[slot.file][1]
    ledger.save(publish=True)
    return ledger, [[own[slot.file][0] for slot in side] for side, own in pairs]


def is_reusable(ledger: Ledger, job: Job) -> bool:
    matcher = job.cache.matcher
    stored = ledger.attrs["matcher"], ledger.tiles.features, len(ledger.sides)
    return stored == (matcher.record, tuple(matcher.method.features), len(job.manifests))


def _guard(ledger: Ledger, job: Job) -> None:
    """A forgotten option must not cost hours of scores. A new version or model is no slip."""
    old, new, sides = ledger.attrs["matcher"], job.cache.matcher.record, ledger.sides
    slip = any(old[key] != new[key] for key in ("kind", "method"))
    slip |= len(sides) != len(job.manifests) or bool(old["model"] and not new["model"])
    pairs = ledger.attrs.get("pairs", {}).get("all") or len(sides[0]) * len(sides[-1]) / 2
    if slip and pairs * (ledger.attrs["seconds"]["compare"] or PAIR_SECONDS) > PRECIOUS_SECONDS:
        options = f"--kind {old['kind']} --method {old['method']}"
        options += " --model" * bool(old["model"]) + " --against" * (len(sides) > 1)
        raise TreadError(
            f"{job.name}: it holds a long run's scores, made with {options}, which this run would "
            f"delete. Give those options to go on, or another --out, or delete {job.table}."
        )


def _rows(manifest: Manifest) -> list[dict[str, str]]:
    columns = {name: as_text(column).fillna("").tolist() for name, column in manifest.table.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
