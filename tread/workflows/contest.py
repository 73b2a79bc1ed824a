"""Several methods on one manifest: accuracy and time, by stratum, with paired intervals."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.manifest import Manifest
from tread.formats.provenance import provenance
from tread.formats.scores import ScoreTable, open_scores, read_scores
from tread.formats.tables import Table, respell_paths, write_table
from tread.stats.conditions import is_gap
from tread.stats.contest import OVERALL, Course, Outcomes, cells_of, judge, standings
from tread.stats.pairs import both_ids, feature_values, has_status
from tread.workflows.degraded import degraded_manifest, levels_of
from tread.workflows.entrants import Entrant, judged_pairs, read_entrants, table_for
from tread.workflows.inputs import blaming
from tread.workflows.items import read_items
from tread.workflows.outputs import made_from
from tread.workflows.pairs import Names, listed
from tread.workflows.score import score

log = logging.getLogger(__name__)

MAX_PAIRS = 5_000_000
TABLES = {"table": "contest.csv", "roc": "roc.csv", "cmc": "cmc.csv"}

Run = tuple[Outcomes, Mapping[str, float | None]]  # with the seconds to prepare and to compare


def contest(
    manifest: Table,
    *,
    out: Location | None = None,
    against: Table | None = None,
    kind: str = "shoe",
    methods: Names = None,
    truth: str = "source",
    non_mates: Names = None,
    by: Names = None,
    degrade: Sequence[int | str] | None = None,
    pairs: str = "all",
    ppi: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
) -> dict[str, Any]:
    """Score one manifest with each method, and judge all on the same pairs and queries.

    `methods` holds names, patterns such as ``sift-*``, and ``NAME=FILE`` for a model or for a
    score table from elsewhere. Gains are over the first. `degrade` lists levels such as 5, "half"
    and "5+half", at which worse copies of the items meet the clean ones. The result has the frames
    `table`, `roc` and `cmc`, which go into the folder `out` with a report and the scores.
    """
    entrants, by = read_entrants(kind, listed(methods) or ["all"]), listed(by)
    places = {name: out and locations.join(out, file) for name, file in TABLES.items()}
    report = out and locations.join(out, "report.html")
    options: dict[str, Any] = {"kind": kind, "pairs": pairs, "ppi": ppi, "seed": seed}
    options |= {"workers": workers, "scheduler": scheduler}
    outputs = {"table": places["table"], "report": report}
    with made_from(manifest, **outputs) as first, made_from(against, **outputs) as second:
        sides = [read_items(side, kind, ppi) for side in (first, second) if side is not None]
        with blaming(manifest):
            _check(sides, truth, by, pairs)
            levels = levels_of(degrade or (), sides[0])
        files = pd.Index(sides[0].table["file"]), pd.Index(sides[-1].table["file"])
        notes: list[str] = []
        kept = out and locations.join(out, "scores")
        course, runs = None, {"none": dict[str, Run]()}
        for name, table in _scored(entrants, manifest, against, kept, options, notes):
            if course is None:
                with blaming(manifest):
                    rows = _unseen(read_scores(table), entrants, notes)
                    course = _course(rows, files, against is None, truth, non_mates, by)
            runs["none"][name] = _run(course, table, files, seed)
        if course is None:
            raise TreadError(" ".join(["No method could be run. Check --methods.", *notes]))
        for name, entrant in entrants.items():
            if entrant.table is not None:
                runs["none"][name] = _run(course, entrant.table, files, seed)[0], {}
        entrants = {name: entrants[name] for name in entrants if name in runs["none"]}
        for level in levels:
            # Degraded copies and their cache must not outlive a volunteer's withdrawal.
            near = None if out is None or locations.is_remote(out) else out
            with tempfile.TemporaryDirectory(prefix=".degraded-", dir=near) as folder:
                log.info("Degrading to level %s", level)
                worse = degraded_manifest(sides[0], level, Path(folder).absolute(), seed)
                gallery, own = first if against is None else second, options | {"cache": folder}
                for name, table in _scored(entrants, worse, gallery, None, own, notes):
                    run = _run(course, table, (pd.Index(worse["file"]), files[1]), seed)
                    runs.setdefault(level, {})[name] = run

        asked = {"methods": {name: entrant.record for name, entrant in entrants.items()}}
        settings = {"truth": truth, "non_mates": non_mates, "by": by, "degrade": levels}
        hashes = dict(zip(("manifest", "against"), (side.sha256 for side in sides), strict=False))
        gallery_size = int(course.wrong.sum(axis=1).max()) + 1
        result = _tables(runs, list(entrants), gallery_size) | {
            "kind": kind,
            "methods": list(entrants),
            "truth": truth,
            "population": course.pairs.population,
            "gallery_size": gallery_size,
            "notes": [*notes, *course.pairs.cautions],
            "provenance": provenance(hashes, asked | settings | {"pairs": pairs, "ppi": ppi}, seed),
        }
        if report is not None:
            from tread.report.contest import write_contest_report

            for name, place in places.items():
                write_table(result[name], str(place))
            write_contest_report(report, result)
    return result


def _scored(
    entrants: dict[str, Entrant],
    manifest: Table,
    against: Table | None,
    folder: Location | None,
    options: dict[str, Any],
    notes: list[str],
) -> Iterator[tuple[str, ScoreTable]]:
    for name, entrant in entrants.items():
        if entrant.table is None:
            log.info("Scoring with %s", name)
            own: dict[str, Any] = {"method": entrant.method, "model": entrant.model} | options
            kept = folder and table_for(folder, name)
            try:
                scores = score(manifest, out=kept, against=against, **own)
            except TreadError as error:
                if not str(error).startswith("No item could be used"):
                    raise
                notes.append(f"{name} has no result. {' '.join(str(error).splitlines()[:2])}")
            else:
                yield name, open_scores(scores)


def _check(sides: list[Manifest], truth: str, by: list[str], pairs: str) -> None:
    """What would otherwise come to light only after the scoring."""
    if pairs.partition(":")[0] not in ("all", "close"):
        raise TreadError(f"ranks need whole galleries. Give --pairs all or close, not {pairs}.")
    if not all(truth in side.table and side.table[truth].notna().any() for side in sides):
        raise TreadError(f"a contest needs the label {truth!r} in each manifest. Add it.")
    for name in by:
        if not any(("date" if is_gap(name) else name) in side.table for side in sides):
            raise TreadError(f"--by {name} needs its column; the manifest has {[*sides[0].table]}.")
    if len(sides[0].items) * len(sides[-1].items) * len(sides) > 2 * MAX_PAIRS:
        raise TreadError(f"a contest takes up to {MAX_PAIRS:,} pairs. Use a part of the items.")


def _unseen(rows: pd.DataFrame, entrants: dict[str, Entrant], notes: list[str]) -> pd.DataFrame:
    """What one model was trained on is left out for all, so that all meet the same pairs."""
    seen = np.zeros(len(rows), bool)
    for entrant in entrants.values():
        for label, names in entrant.trained_on.items():
            both = rows.reindex(columns=[f"{label.removesuffix('s')}_{side}" for side in "ab"])
            seen |= both.isin(names).any(axis="columns").to_numpy()
    if seen.all():
        raise TreadError(
            "a model was trained on these very sources. Enter its out-of-fold scores, as "
            "NAME=FILE.csv, or use other sources."
        )
    if seen.any():
        notes.append(f"{seen.sum():,} pairs touch a model's training sources, and are left out.")
    return rows[~seen]


def _course(
    rows: pd.DataFrame,
    files: tuple[pd.Index, pd.Index],
    one_manifest: bool,
    truth: str,
    non_mates: Names,
    by: list[str],
) -> Course:
    cells = {
        "row": files[0].get_indexer(rows["item_a"]),
        "column": files[1].get_indexer(rows["item_b"]),
    }
    for name in by:  # a label of the queries alone, or of the gallery, is the pair's
        both = [f"{name}_a", f"{name}_b"]
        if len(own := [c for c in both if c in rows and rows[c].notna().any()]) == 1:
            rows = rows.assign(**dict.fromkeys(both, rows[own[0]]))
    # A huge table is sampled by its first feature, which must favour no method.
    rows, features = rows.assign(score=0.0, **cells), ["score", *cells]
    pairs = judged_pairs(rows, truth=truth, non_mates=non_mates, features=features, by=by)
    a, b = both_ids(rows, truth)
    wrong = np.zeros((len(files[0]), len(files[1])), bool)
    wrong[cells["row"], cells["column"]] = (a != b) & ~has_status(rows, "duplicate")
    return Course(pairs, wrong | wrong.T if one_manifest else wrong, one_manifest)


def _run(course: Course, table: ScoreTable, files: tuple[pd.Index, pd.Index], seed: int) -> Run:
    scores, given = np.full(course.wrong.shape, np.nan), np.zeros(course.wrong.shape, bool)
    for chunk in table.chunks(["item_a", "item_b", "score"]):
        values = feature_values(chunk, ["score"])[:, 0]
        for sides in ("ba", "ab") if course.one_manifest else ("ab",):
            a, b = (
                own.get_indexer(respell_paths(chunk[f"item_{x}"], own))
                for own, x in zip(files, sides, strict=True)
            )
            known = (a >= 0) & (b >= 0)
            scores[a[known], b[known]], given[a[known], b[known]] = values[known], True
    if not (given[course.wrong].all() and given[*cells_of(course.pairs).T].all()):
        raise TreadError(
            f"{table.name}: it lacks some of the contest's pairs, which could flatter it. Name "
            "items as the manifest does, give a failed pair an empty score, or try --pairs close."
        )
    return judge(course, scores, seed=seed), table.attrs.get("seconds") or {}


def _tables(runs: dict[str, dict[str, Run]], order: list[str], gallery_size: int) -> dict[str, Any]:
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES}
    for level, run in runs.items():
        outcomes = {name: run[name][0] for name in order if name in run}
        table = standings(outcomes, order[0])
        for step in ("prepare", "compare"):
            times = {name: seconds.get(step) for name, (_, seconds) in run.items()}
            table[f"{step}_ms"] = 1000 * table["method"].map(times).astype(float)
        table.insert(1, "degradation", level)
        parts["table"].append(table)
        for name, strata in outcomes.items():
            whole, labels = strata[OVERALL], {"method": name, "degradation": level}
            parts["roc"].append(whole.roc().assign(**labels))
            parts["cmc"].append(whole.cmc(gallery_size).assign(**labels))
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
