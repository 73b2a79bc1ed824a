"""Score every pair of a manifest, or every item against a second manifest."""

import logging
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tread.analysis.engine import withdrawal
from tread.analysis.engine.cache import Cache, cache_location
from tread.analysis.engine.design import Design
from tread.analysis.engine.layout import Job
from tread.analysis.engine.ledger import Ledger, table_of
from tread.analysis.engine.matcher import Matcher
from tread.analysis.engine.runner import Runner
from tread.analysis.engine.scoring import score_table
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.provenance import provenance
from tread.formats.score_grids import open_dataset
from tread.formats.scores import is_zarr, write_scores
from tread.formats.tables import WRITTEN_SUFFIXES, Table, table_name
from tread.workflows.items import read_items
from tread.workflows.outputs import made_from

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

MAX_LISTED = 50


def score(
    manifest: Table,
    *,
    out: Location | None = None,
    against: Table | None = None,
    kind: str = "shoe",
    method: str | None = None,
    model: Location | None = None,
    ppi: float | None = None,
    pairs: Table = "all",
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    cache: Location | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> "xr.Dataset":
    """Score each unordered pair once, or every item against every item of `against`.

    A manifest is a table, a frame, a folder or a study. `out` ends in .zarr, .csv or .parquet;
    the same call goes on after an interruption, and after a change computes only what is new.
    The result opens the stored table lazily, or without `out` holds it in memory. For a frame with
    a row per pair, pass it to `read_scores`.

    `pairs` is ``all``, ``close[:COLUMNS]``, ``sample:N[:COLUMNS]`` or a table of `item_a` and
    `item_b`. `scheduler` is an address, a Dask client or a cluster. `progress` is told the pairs
    done and their total.
    """
    options: dict[str, Any] = {"against": against, "kind": kind, "method": method, "model": model}
    options |= {"ppi": ppi, "pairs": pairs, "seed": seed, "scheduler": scheduler, "cache": cache}
    with planned(manifest, out=out, published=True, **options) as job:
        try:
            _run(job, out, workers, scheduler, progress)
            if out is None:
                return open_dataset(job.table).load()
        finally:
            if out is None:
                locations.delete_folder(job.table)
    return open_dataset(job.table)


def score_to_file(
    manifest: Table, *, out: Location, workers: int | None, scheduler: Any, **options: Any
) -> dict[str, Any]:
    """`score` for the command, which returns the table's attributes and so spares it xarray."""
    with planned(manifest, out=out, published=is_zarr(out), scheduler=scheduler, **options) as job:
        return _run(job, out, workers, scheduler)


def dry_run(
    manifest: Table, *, out: Location | None = None, workers: int | None = None, **options: Any
) -> dict[str, Any]:
    """What `score` would take, from a short measured trial. It takes the same options."""
    from tread.analysis.engine.estimate import estimate

    with planned(manifest, out=out, register=False, **options) as job:
        return estimate(job, Runner(workers).slots, as_rows=out is not None and not is_zarr(out))


@contextmanager
def planned(
    manifest: Table,
    *,
    out: Location | None,
    against: Table | None = None,
    kind: str = "shoe",
    method: str | None = None,
    model: Location | None = None,
    ppi: float | None = None,
    pairs: Table = "all",
    seed: int = 0,
    scheduler: Any = None,
    cache: Location | None = None,
    published: bool = False,
    register: bool = True,
) -> Iterator[Job]:
    """Check everything that can be checked before the work. A study learns of the outputs."""
    sources = [manifest] if against is None else [manifest, against]
    if out is not None:
        _check_out(out, [*sources, pairs])
    matcher = Matcher.of(kind, method, model)
    prepared = Cache(matcher, cache or _shared_cache(scheduler, out))
    outputs = {"scores": out, "cache": prepared.location} if register else {}
    with made_from(manifest, **outputs) as first, made_from(against, **outputs) as second:
        manifests = [read_items(first, matcher.kind, ppi)]
        if against is not None:
            manifests.append(read_items(second, matcher.kind, ppi, list(manifests[0].table)))
        if against is None and len(manifests[0].items) < 2:
            raise TreadError(
                f"{table_name(manifest)}: it has one item, and so no pair. Add more, or give "
                "--against."
            )
        design = Design.of(pairs, [each.table for each in manifests], seed)
        inputs = dict(zip(("manifest", "against"), (m.sha256 for m in manifests), strict=False))
        settings = {key: matcher.record[key] for key in ("kind", "method", "version", "model")}
        record = provenance(inputs, settings | {"ppi": ppi, "pairs": design.record}, seed)
        table = table_of(out or secrets.token_hex(), prepared.location)
        yield Job(manifests, design, prepared, table, str(out or "The table"), published, record)


def _check_out(out: Location, inputs: list[Table]) -> None:
    if not is_zarr(out) and not str(out).lower().endswith(WRITTEN_SUFFIXES):
        raise TreadError(f"{out}: the suffix picks the table's form. Use .zarr, .csv or .parquet.")
    if os.path.realpath(out) in (os.path.realpath(table_name(each)) for each in inputs):
        raise TreadError(
            f"{out}: this is an input, and would be overwritten. Choose another --out."
        )
    if not is_zarr(out) and locations.is_folder(out):
        raise TreadError(f"{out}: this is a folder. Name a file.")


def _shared_cache(scheduler: Any, out: Location | None) -> str | None:
    """Workers that write scores to S3 need their cache there too."""
    if scheduler is None or out is None or locations.is_remote(cache_location()):
        return None
    return (
        locations.join(locations.parent(out), "tread-cache") if locations.is_remote(out) else None
    )


def _run(
    job: Job,
    out: Location | None,
    workers: int | None,
    scheduler: Any,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    attrs: dict[str, Any] = {}

    def finish(ledger: Ledger) -> None:
        attrs.update(ledger.description(), items=sum(map(len, ledger.sides)))
        if out is not None and not is_zarr(out):
            write_scores(ledger.grid().rows(), out, ledger.description())

    with Runner(workers, scheduler) as runner:
        marks = score_table(job, runner, finish, progress)
    if out is not None and withdrawal.withdrawn(job.table) != marks:  # made at the last moment
        withdrawal.drop_items(out, [], cache=job.cache.location)
    _report(attrs)
    return attrs


def _report(attrs: dict[str, Any]) -> None:
    problems = [f"{file}: {why}" for file, why in attrs["problems"].items()]
    if problems and attrs["seconds"]["prepare"] is None:
        raise TreadError("\n  ".join(["No item could be used.", *problems[:5]]))
    copies = [" = ".join(files) for files in attrs["duplicates"]]
    for lines, heading in (
        (problems, "Could not be used, so their pairs have no score"),
        (copies, "Duplicates, which have the same content and never count as mates"),
    ):
        if lines:
            more = [f"and {len(lines) - MAX_LISTED:,} more"] * (len(lines) > MAX_LISTED)
            log.warning("%s", "\n  ".join([f"{heading}:", *lines[:MAX_LISTED], *more]))
