"""What a kind of evidence brings to the shared road, and all that the road knows of it."""

import difflib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tread.formats.errors import TreadError

Prepared = Mapping[str, np.ndarray]
"""One item, ready to compare: plain arrays, so that the cache needs no pickles."""


@dataclass(frozen=True)
class Evidence:
    """All that a score may depend on. It holds no name and no label, so no method can use one."""

    data: bytes
    ppi: float | None = None
    mirrored: bool = False
    mask: bytes | None = None


@dataclass(frozen=True)
class Tile:
    """The results for a block of pairs. Every array has the shape (items a, items b)."""

    score: np.ndarray  # float32, higher is more alike, NaN where there is none
    features: Mapping[str, np.ndarray] = field(default_factory=dict)  # float32, NaN if unmeasured
    reasons: Mapping[tuple[int, int], str] = field(default_factory=dict)  # why a score is NaN


Compare = Callable[[Sequence[Prepared], Sequence[Prepared], np.ndarray], Tile]
"""Scores at least the pairs that a boolean array marks as wanted.

A score is the same with its two items swapped, and whatever else is in the tile.
"""


Scan = Callable[[np.ndarray], np.ndarray]
"""Scores a stack of sketches against one query, on any thread."""


@dataclass(frozen=True)
class FirstPass:
    """A cheap look at a whole gallery, after which a search compares only the best items."""

    sketch: Callable[[Prepared], np.ndarray]  # of one shape and type for every gallery item
    scan: Callable[[Prepared], Scan]  # takes a query
    shortlist: int = 100  # items that `compare` ranks again; 0 if the scan's scores are final
    skim: Callable[[Prepared], Scan] | None = None  # cheaper still; thins a large gallery first
    # Stands in for `compare`: takes a query, and scores one gallery item a call, on any thread.
    rerank: Callable[[Prepared], Callable[[Prepared], float]] | None = None


@dataclass(frozen=True)
class Learning:
    """What an index learns from its own gallery, afresh after every addition or removal."""

    # Takes the items and their sources (None if unknown). An array named "sketches" in the
    # result, with a row for each item, stands in for `FirstPass.sketch`.
    fit: Callable[[Sequence[Prepared], Sequence[str | None]], Prepared]
    bind: Callable[[Prepared], "Method"]  # the method that searches with what `fit` returned


@dataclass(frozen=True)
class Method:
    """One way to score pairs. `prepare` raises `TreadError` for an item that it cannot use."""

    version: int  # raised with every change of a score, which outdates caches and SLR models
    prepare: Callable[[Any], Prepared]  # takes what the kind's `read` returns
    compare: Compare
    features: Mapping[str, str] = field(default_factory=dict)  # name: meaning
    max_tile_items: int = 64  # a worker holds twice this many prepared items
    with_model: Callable[[bytes], "Method"] | None = None  # binds the file that `--model` names
    first_pass: FirstPass | None = None  # without one, a search compares every gallery item
    learning: Learning | None = None
    prepared_as: str = ""  # methods that give one name here prepare alike, and share a cache
    indexes_since: int | None = None  # the oldest version whose items and sketches are the same
    # For one pair, as read, and its score: why the score may mislead, and if that bars a ratio.
    doubt: Callable[[Any, Any, float], tuple[str, bool]] = lambda *_: ("", False)


@dataclass(frozen=True)
class Kind:
    """A kind of evidence. `read` raises `TreadError` with the cause and the cure."""

    question: str  # what a comparison answers, in plain words
    suffixes: frozenset[str]  # which files of a folder are items; contents decide how to read them
    read: Callable[[Evidence], Any]
    content: Callable[[Any], np.ndarray]  # the decoded values: equal for copies of one item
    # name: "module:attribute" of a `Method`, or a function that makes one; the first is the default
    methods: Mapping[str, str | Callable[[], Method]]
    picture: Callable[[Any, Any], np.ndarray]  # two read items, aligned, as one RGB image
    picture_legend: str
    simulate: Callable[..., Path]  # (folder, *, groups, seed) writes a study, returns its manifest
    # Methods put together from parts, too many to list: only a name or a pattern picks one.
    combinations: Mapping[str, Callable[[], Method]] = field(default_factory=dict)

    @property
    def default_method(self) -> str:
        return next(iter(self.methods))

    def method(self, name: str | None = None) -> Method:
        name = name or self.default_method
        if (found := self.methods.get(name) or self.combinations.get(name)) is None:
            nearest = difflib.get_close_matches(name, self.combinations, 1, 0)
            names = [*self.methods, *(f"or a combination such as {near}" for near in nearest)]
            raise TreadError(f"This kind has no method {name!r}. Choose from: {', '.join(names)}.")
        return pkgutil.resolve_name(found) if isinstance(found, str) else found()


class Comparison(NamedTuple):
    """The result for one pair: a score, or NaN and the reason."""

    score: float
    features: Mapping[str, float] = {}
    reason: str = ""


def pair_by_pair(compare_pair: Callable[[Prepared, Prepared], Comparison]) -> Compare:
    """Make a `Compare` of a function that is vectorised within one pair."""

    def compare(a: Sequence[Prepared], b: Sequence[Prepared], wanted: np.ndarray) -> Tile:
        def empty() -> np.ndarray:
            return np.full(wanted.shape, np.nan, np.float32)

        score, features, reasons = empty(), {}, {}
        for i, j in np.argwhere(wanted).tolist():
            result = compare_pair(a[i], b[j])
            score[i, j] = result.score
            if result.reason:
                reasons[i, j] = result.reason
            for name, value in result.features.items():
                if name not in features:
                    features[name] = empty()
                features[name][i, j] = value
        return Tile(score, features, reasons)

    return compare
