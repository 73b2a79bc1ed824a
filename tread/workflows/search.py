"""Search an index."""

import functools
import logging
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tread.analysis.engine.cache import Cache, Entry
from tread.analysis.engine.matcher import explain
from tread.analysis.engine.preparing import prepare_on
from tread.analysis.engine.progress import Progress
from tread.analysis.engine.runner import Runner, Task
from tread.analysis.kinds.contract import Method
from tread.analysis.search.index import Index, local_folder
from tread.analysis.search.ranking import Ranking, rank, search_method, template_numbers
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.provenance import provenance
from tread.formats.tables import Table, check_table_suffix, find_column, table_name, write_table
from tread.workflows.index import report_problems
from tread.workflows.items import is_item, read_items
from tread.workflows.outputs import made_from

log = logging.getLogger(__name__)

TOP = 100
FEW_QUERIES = 8  # these share out each query over threads; more share out the queries over Dask


def search(
    index: Location,
    queries: Table,
    *,
    out: Location | None = None,
    top: int | None = None,
    template: str | None = None,
    ppi: float | None = None,
    mask: Location | None = None,
    crop: Sequence[int] | None = None,
    report: Location | None = None,
    workers: int | None = None,
    scheduler: Any = None,
) -> pd.DataFrame:
    """The best `top` items of the index for each query: a row each, from rank 1.

    Items that share the column `template`, among the queries or in the gallery, are pooled by
    their mean score. A query without a result has one row, with a `reason` and no rank.
    `crop` is left, top, width and height in pixels; it and `mask` are for a single file.
    """
    gallery = Index(local_folder(index))
    cache = Cache(gallery.matcher())
    top = max(TOP, math.ceil(len(gallery.items) / 100)) if top is None else top
    if top < 1 or gallery.items.empty:
        raise TreadError(f"{index}: nothing to list. Add items to it, and ask for a top from 1.")
    if out:
        check_table_suffix(out)
    with (
        made_from(queries, table=out, report=report, cache=cache.location) as source,
        made_from(index, table=out, report=report),
        tempfile.TemporaryDirectory() as scratch,
    ):
        kind = cache.matcher.kind
        if is_item(source, kind.suffixes):
            mask = _cropping_mask(source, crop, mask, Path(scratch)) if crop else mask
            source = pd.DataFrame({"file": [str(source)], "mask": [mask and str(mask)]})
        elif mask or crop:
            raise TreadError("--mask and --crop are for one file. A manifest has a mask column.")
        manifest = read_items(source, kind, ppi, list(gallery.items))
        if template:
            template = find_column([*gallery.items, *manifest.table], template) or template
        if template and template not in manifest.table and template not in gallery.items:
            raise TreadError(
                f"Neither {table_name(queries)} nor the gallery has a column {template!r} for "
                f"--template. The queries have: {', '.join(manifest.table)}."
            )
        numbers = template_numbers(manifest.table, template)
        members = [rows.to_numpy() for _, rows in pd.Series(range(len(numbers))).groupby(numbers)]
        found: dict[int, Ranking] = {}
        cache.create()
        with Runner(workers, scheduler) as runner:
            with Progress(items=len(numbers)) as progress:
                entries = prepare_on(runner, progress, cache, manifest.items)
            report_problems(entries, table_name(queries))
            threads = runner.slots if len(members) <= FEW_QUERIES and not workers else 1
            job = (gallery.folder, gallery.header["id"], template), cache, top, threads
            with Progress(queries=len(members)) as progress:

                def keep(number: int, ranking: Ranking) -> None:
                    found[number] = ranking
                    progress.add("queries", 1, 1)  # all take about as long

                for number, rows in enumerate(members):
                    call = functools.partial(_rank, *job, [entries[row] for row in rows])
                    runner.submit(Task(call, functools.partial(keep, number)))
                runner.wait()
        _opened.cache_clear()  # or this process would hold on to items that are removed later

        asked = manifest.table.assign(**{".content": [entry.content for entry in entries]})
        ranks = _table(asked, gallery.items, members, found, template)
        if gallery.learned:
            ranks["learned"] = True
        inputs = {"queries": manifest.sha256, **gallery.header["provenance"]["inputs"]}
        inputs |= {f"query {entry.item.file}": entry.sha256 for entry in entries}
        settings = {**cache.matcher.record, "top": top, "template": template, "ppi": ppi}
        ranks.attrs = {
            "matcher": cache.matcher.record,
            "provenance": provenance(inputs, settings | {"crop": crop}),
        }
        if out:
            write_table(ranks, out)
        if report:
            from tread.report.search import write_search_report

            write_search_report(report, ranks, kind, manifest.items, gallery)
    return ranks


@functools.lru_cache(maxsize=1)
def _opened(folder: Path, state: str, template: str | None) -> tuple[Index, Method, np.ndarray]:
    index = Index(folder)
    if index.header["id"] != state:
        raise TreadError(f"{folder}: the index changed during the search. Search again.")
    return index, search_method(index), template_numbers(index.items, template)


def _rank(where: tuple, cache: Cache, top: int, threads: int, entries: list[Entry]) -> Ranking:
    index, method, templates = _opened(*where)
    query, reason = cache.load_all([e for e in entries if not e.problem]), entries[0].problem
    try:
        if query:
            return rank(index, method, query, templates, top=top, threads=threads)
    except Exception as error:
        log.debug("%s", entries[0].item.file, exc_info=True)
        reason = explain(error)
    return Ranking(np.zeros(0, int), np.zeros(0, np.float32), reason)


def _table(
    asked: pd.DataFrame,
    gallery: pd.DataFrame,
    members: list[np.ndarray],
    found: dict[int, Ranking],
    template: str | None,
) -> pd.DataFrame:
    rankings = [found[number] for number in range(len(members))]
    counts = [max(len(ranking.rows), 1) for ranking in rankings]
    first = np.repeat([rows[0] for rows in members], counts)
    hit = np.concatenate([r.rows if len(r.rows) else [-1] for r in rankings])
    asked, gallery = _as_templates(asked, template), _as_templates(gallery, template)
    query, item = (t.reindex(r).reset_index(drop=True) for t, r in ((asked, first), (gallery, hit)))
    ranks = pd.DataFrame(
        {
            "query": query["file"],
            "rank": pd.Series(np.concatenate([np.arange(n) + 1 for n in counts]), dtype="Int64"),
            "item": item["file"],
            "score": np.concatenate([r.scores if len(r.rows) else [np.nan] for r in rankings]),
        }
    ).astype({"score": np.float32})
    ranks["rank"] = ranks["rank"].mask(hit < 0)
    for label in dict.fromkeys(["source", "group", "class", template]):
        for side, rows in (("query", query), ("item", item)):
            if label in rows:
                ranks[f"{label}_{side}"] = rows[label]

    # A query that is in the gallery finds itself. It is listed, and is no evidence of accuracy.
    copies = asked[[".template", ".content"]].merge(gallery, on=".content", suffixes=(".q", ""))
    copies = copies.drop_duplicates([".template.q", ".template"])
    pairs = pd.MultiIndex.from_arrays([query[".template"], item[".template"]])
    ranks["duplicate"] = pairs.isin(pd.MultiIndex.from_frame(copies[[".template.q", ".template"]]))
    entries = gallery.drop_duplicates(".template")

    def among(values: pd.Series, counted: pd.Series) -> pd.Series:
        return values.map(counted.value_counts()).fillna(0).astype(int)

    ranks["gallery_size"] = len(entries) - among(query[".template"], copies[".template.q"])
    for label, name in (("source", "gallery_mates"), ("class", "gallery_class_mates")):
        if label in asked and label in gallery:
            own = copies[".template.q"].map(asked.groupby(".template")[label].first())
            itself = copies[".template.q"][copies[label] == own]
            ranks[name] = among(query[label], entries[label]) - among(query[".template"], itself)
    ranks["reason"] = pd.Series(
        np.repeat([r.reason or None for r in rankings], counts), dtype="str"
    )
    return ranks


def _as_templates(items: pd.DataFrame, template: str | None) -> pd.DataFrame:
    """Number the templates, and blank a label on which a template's items disagree."""
    items = items.assign(**{".template": template_numbers(items, template)})
    for label in items.columns.intersection(["source", "group", "class"]) if template else ():
        values = items.groupby(".template")[label]
        items[label] = values.transform("first").where(values.transform("nunique") == 1)
    return items


def _cropping_mask(file: Location, crop: Sequence[int], mask: Any, folder: Path) -> Path:
    from PIL import Image

    from tread.analysis.steps.images import decode_image

    if mask:
        raise TreadError("Give --mask or --crop, but not both.")
    try:
        keep = np.zeros_like(decode_image(locations.read_bytes(file), restored=True).pixels)
    except TreadError as error:
        raise TreadError(f"{file}: {str(error).removeprefix(f'{file}: ')}") from error
    left, top, width, height = crop
    keep[top : top + height, left : left + width] = 255
    if min(crop) < 0 or not keep.any():
        raise TreadError(f"{file}: the crop lies outside its {keep.shape[::-1]} pixels. Check it.")
    Image.fromarray(keep).save(folder / "crop.png")
    return folder / "crop.png"
