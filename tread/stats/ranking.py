"""How well a search ranks: cumulative matches (CMC), mean average precision, open-set errors.

A query whose mate is not listed, or that failed, is a miss. Queries of one source or group are
not independent, and the intervals allow for that.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tread.formats.errors import TreadError
from tread.stats.accuracy import Accuracy, accuracy
from tread.stats.pairs import label_ids
from tread.stats.population import collect_pairs
from tread.stats.resampling import Estimate
from tread.stats.shares import clustered_share

TOP = (5, 10, 20)
DEFAULT_FPIR = 0.01
MATES_COLUMN = {"source": "gallery_mates", "class": "gallery_class_mates"}


@dataclass(frozen=True)
class SearchAccuracy:
    truth: str
    rank1: Estimate
    top1pct: Estimate
    top: dict[int, Estimate]
    map: Estimate
    open_set: Accuracy | None  # its `fnmr` is the false negative identification rate
    counts: dict[str, int]
    notes: list[str]
    cmc: pd.DataFrame = field(repr=False)  # rank, value, low, high

    def as_dict(self) -> dict[str, Any]:
        errors = self.open_set and {
            "fnir": self.open_set.fnmr.as_dict(),
            "fpir": self.open_set.fmr,
            "threshold": self.open_set.threshold,
            "fpir_shown": self.open_set.fmr_shown,
        }
        return {
            "truth": self.truth,
            "rank1": self.rank1.as_dict(),
            "top1pct": self.top1pct.as_dict() | {"rank": one_percent(self.counts["gallery_size"])},
            "map": self.map.as_dict(),
            "top": {str(rank): share.as_dict() for rank, share in self.top.items()},
            "open_set": errors,
            **self.counts,
            "cmc": self.cmc,
            "notes": self.notes,
        }


def one_percent(gallery_size: int) -> int:
    return math.ceil(gallery_size / 100)


def search_accuracy(
    table: pd.DataFrame,
    *,
    truth: str = "source",
    top: Sequence[int] = TOP,
    gallery_size: int | None = None,
    fpir: float = DEFAULT_FPIR,
    seed: int = 0,
) -> SearchAccuracy:
    """`table` has `query`, `rank`, `item`, `score`, and the truth as X_query and X_item.

    `fpir` is the share of searches without a mate that may still return a candidate.
    """
    rows, notes = _listed(table, truth)
    queries, size = _queries(rows, gallery_size, notes)
    mated = queries[queries["mates"] > 0]
    if mated.empty:
        raise TreadError(f"No query has its {truth} in the gallery. Check the two sets of labels.")
    clusters = [pd.factorize(mated["cluster"])[0]]

    def share(outcomes: pd.Series) -> Estimate:
        found = clustered_share(outcomes, clusters)
        if not clusters[0].any():  # one source says nothing about the next
            return Estimate(found.rate)
        return Estimate(found.rate, found.low, found.high)

    def within(rank: float) -> Estimate:
        return share(mated["first"] <= rank)

    depth = int(queries["depth"].max())
    if depth < size:
        notes.append(
            f"Only the first {depth:,} of {size:,} candidates are listed. A mate beyond them "
            "counts as never found, which lowers mAP and the shares at later ranks."
        )
    if tied := int(mated["tied"].sum()):
        notes.append(f"For {tied:,} queries the mate ties in score with a wrong candidate.")
    ranks = np.unique(np.r_[1:21, np.geomspace(1, max(depth, 1), 60).round().astype(int)])
    counts = {
        "queries": len(mated),
        "sources": mated["label"].nunique(),
        "failed": int((mated["depth"] == 0).sum()),
        "queries_without_mate": len(queries) - len(mated),
        "gallery_size": size,
    }
    return SearchAccuracy(
        truth,
        within(1),
        within(one_percent(size)),
        {rank: within(rank) for rank in top},
        share(mated["precisions"] / mated["mates"]),
        _open_set(queries, fpir, seed, notes, learned="learned" in table),
        counts,
        notes,
        pd.DataFrame([{"rank": k} | within(k).as_dict() for k in ranks[ranks <= max(depth, 1)]]),
    )


def _listed(table: pd.DataFrame, truth: str) -> tuple[pd.DataFrame, list[str]]:
    """The candidates in the order of query and rank, with labels as hashes."""
    if f"{truth}_query" not in table or f"{truth}_item" not in table:
        raise TreadError(
            f"The table needs the columns {truth}_query and {truth}_item to tell which candidates "
            f"are right. Add a column {truth!r} to both manifests, and search again."
        )
    named = {"label": f"{truth}_query", "found": f"{truth}_item", "group": "group_query"}
    counted = {"mates": MATES_COLUMN.get(truth), "size": "gallery_size"}
    rows = pd.DataFrame(
        {
            key: label_ids(table[name]) if name in table else np.zeros(len(table), np.uint64)
            for key, name in ({"query": "query", "item": "item"} | named).items()
        }
        | {
            key: table[name].to_numpy(float, na_value=np.nan) if name in table else np.nan
            for key, name in ({"rank": "rank", "score": "score"} | counted).items()
        }
    )
    marks = table.reindex(columns=["duplicate"])["duplicate"].astype("str").str.lower()
    rows["copy"] = marks.isin(["true", "yes", "1"]).to_numpy()
    rows = rows.sort_values(["query", "rank"], kind="stable")
    ranked = rows[rows["rank"].notna()]
    if ((ranked["rank"] < 1) | (ranked["rank"] % 1 != 0)).any():
        raise TreadError("Ranks must be whole numbers from 1. If yours start at 0, add 1.")
    if ranked.duplicated(["query", "rank"]).any():
        raise TreadError("A query has two candidates at one rank. Give each candidate its own.")
    notes = []
    if unlabelled := rows.loc[rows["label"] == 0, "query"].nunique():
        notes.append(f"{unlabelled:,} queries have no {truth} and are left out.")
    rows = rows.assign(right=(rows["label"] == rows["found"]) & rows["rank"].notna())
    # Tread's own search marks copies by their content. Other tables have only the names to go by.
    itself = rows["copy"] | (rows["right"] & (rows["query"] == rows["item"]) & rows["size"].isna())
    if itself.any():
        notes.append(f"{itself.sum():,} candidates are the query itself, and are struck out.")
        rows["rank"] -= itself.groupby(rows["query"]).cumsum()
        rows["rank"], rows["right"] = rows["rank"].mask(itself), rows["right"] & ~itself
    return rows.assign(itself=itself, score=rows["score"].mask(itself)), notes


def _queries(
    rows: pd.DataFrame, gallery_size: int | None, notes: list[str]
) -> tuple[pd.DataFrame, int]:
    """A row per labelled query, and the size of the gallery."""
    right, wrong = rows["right"], ~rows["right"] & rows["rank"].notna()
    ties = (rows["score"] == rows["score"].shift(-1)) & (rows["query"] == rows["query"].shift(-1))
    queries = (
        rows.assign(
            first=rows["rank"].where(right),
            precision=(right.groupby(rows["query"]).cumsum() / rows["rank"]).where(right),
            hit=rows["score"].where(right & (rows["rank"] == 1)),
            alarm=rows["score"].where(wrong),
            tied=right & ties & wrong.shift(-1, fill_value=False),
        )
        .groupby("query")
        .agg(
            **{name: (name, "first") for name in ("label", "group", "mates", "first")},
            **{name: (name, "max") for name in ("hit", "alarm", "tied", "itself")},
            depth=("rank", "max"),
            listed=("right", "sum"),
            precisions=("precision", "sum"),
            lowest=("score", "min"),
        )
        .fillna({"depth": 0})
    )
    gallery = rows[rows["item"] != 0].drop_duplicates("item")
    stated = gallery_size or rows["size"].max()
    size = int(np.nanmax([stated, queries["depth"].max(), 0 if stated > 0 else len(gallery)]))
    if not stated > 0:
        notes.append(f"The gallery's size is taken as the {size:,} items seen (--gallery-size).")
    # Where the table does not say, a query lacks a mate only if the whole gallery shows none.
    seen = queries["label"].map(gallery["found"].value_counts()).fillna(0) - queries["itself"]
    complete = queries["depth"] + queries["itself"] >= size
    if queries["mates"].isna().any() and not complete.all():
        notes.append(
            "The table has no `gallery_mates`, so mAP overlooks mates that it never lists."
        )
    mates = queries["mates"].fillna(seen.where(complete, seen.clip(lower=1)))
    queries["mates"] = np.maximum(mates, queries["listed"])
    queries["cluster"] = queries["group"].where(queries["group"] != 0, queries["label"])
    return queries[queries["label"] != 0], size


def _open_set(
    queries: pd.DataFrame, fpir: float, seed: int, notes: list[str], *, learned: bool
) -> Accuracy | None:
    """A search succeeds if its first candidate is right and passes the threshold (ISO 19795-1)."""
    searched = queries[queries["lowest"].notna()]
    if searched.empty:
        return None
    mated, strangers = queries[queries["mates"] > 0], searched[searched["mates"] == 0]
    if strangers.empty and learned:
        notes.append(
            "There is no rate of false identifications: the index has learned to tell apart the "
            "very sources of all queries. Add queries from sources that are not in the gallery."
        )
        return None
    if strangers.empty:
        strangers = searched
        notes.append(
            "Every query has a mate, so a search without one is mimicked by striking the mates "
            "from its list. That is fair only if the method learned nothing from the gallery."
        )
    both = pd.concat([mated, strangers]).astype({"label": "str", "cluster": "str"})
    trials = {
        "source_a": both["label"].to_numpy(),
        "source_b": both["label"].to_numpy() + np.repeat(["", "*"], [len(mated), len(strangers)]),
        **{f"group_{side}": both["cluster"].to_numpy() for side in "ab"},
        "score": np.append(mated["hit"], strangers["alarm"].fillna(strangers["lowest"])),
    }
    result = accuracy(collect_pairs(pd.DataFrame(trials)), fmr=fpir, seed=seed)
    if not result.fmr_shown:
        notes.append(
            f"Searches without a mate from {strangers['label'].nunique():,} sources are too few "
            f"to show a false positive identification rate of {100 * fpir:g}%."
        )
    return result
