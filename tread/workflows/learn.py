"""`tread learn`: what a method learns from labelled items, as a model file for `--model`."""

import json
import logging
from typing import Any

from tread.analysis.engine.cache import Cache
from tread.analysis.engine.matcher import Matcher
from tread.analysis.engine.preparing import prepare_items
from tread.analysis.kinds.vectors import MODEL_FORMAT, MODEL_VERSION
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.provenance import provenance
from tread.formats.tables import Table, table_name
from tread.workflows.items import read_items

log = logging.getLogger(__name__)


def learn(
    manifest: Table,
    *,
    out: Location,
    kind: str,
    method: str | None = None,
    ppi: float | None = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> dict[str, Any]:
    """Write the model, and return its card. Evaluations leave out the sources that it names."""
    matcher = Matcher.of(kind, method)
    name = f"{kind}/{matcher.record['method']}"
    if not (matcher.method.learning and matcher.method.with_model):
        raise TreadError(f"The method {name} has nothing to learn. Use it without a model.")
    listed, cache = read_items(manifest, matcher.kind, ppi), Cache(matcher)
    entries = prepare_items(listed.items, cache, workers=workers, scheduler=scheduler)
    for entry in entries:
        if entry.problem:
            log.warning("%s: %s", entry.item.file, entry.problem)
    usable = sorted({e.content: k for k, e in enumerate(entries) if not e.problem}.values())
    labels = listed.table.reindex(columns=["source", "group"]).iloc[usable].astype(object)
    sources = labels["source"].where(labels["source"].notna(), None).tolist()
    items = cache.load_all([entries[k] for k in usable])
    arrays = dict(matcher.method.learning.fit(items, sources)) if items else {}
    if not arrays:
        raise TreadError(
            f"{table_name(manifest)}: {labels['source'].nunique()} sources with usable items are "
            f"too few for {name} to learn from. Add sources, and label each item with its own."
        )
    card = {
        "format": MODEL_FORMAT,
        "version": MODEL_VERSION,
        "method": name,
        "method_version": matcher.method.version,
        "items": len(usable),
        "trained_on": {f"{label}s": sorted(labels[label].dropna().unique()) for label in labels},
        "provenance": provenance({entries[k].item.file: entries[k].sha256 for k in usable}, {}, 0),
    }
    stored = {key: array.tolist() for key, array in arrays.items() if key != "sketches"}
    locations.write_bytes(out, json.dumps(card | {"arrays": stored}).encode())
    return card
