"""What a model was fitted to, and which pairs are known to lie outside that."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator

from tread.stats import pairs as columns
from tread.stats.pairs import OVERLAP, Pairs
from tread.stats.slr.stored import Array, Stored

MATCHER = ("kind", "method", "version", "model")
OVERLAP_TOLERANCE = 0.8  # of the least overlap among the mates; below it a pair is refused


def _counts(size: dict[str, int]) -> dict[str, int]:
    if not size.keys() >= {"pairs", "sources", "units"}:
        raise ValueError("a count is missing")
    return size


Size = Annotated[dict[str, int], AfterValidator(_counts)]


class Histogram(Stored):
    edges: Array
    mates: Array  # the share in each bin, with each pair of sources counted once
    non_mates: Array

    @classmethod
    def of(cls, pairs: Pairs, feature: str, bins: int = 60) -> "Histogram":
        """Needs at least one score."""
        scores = pairs.values[:, pairs.features.index(feature)]
        edges = np.histogram_bin_edges([np.nanmin(scores), np.nanmax(scores)], bins)
        place = (np.nan_to_num(scores - edges[0]) / (edges[1] - edges[0])).clip(0, bins - 1)
        sums = np.bincount(place.astype(np.intp) + bins * ~pairs.mated, pairs.weight, 2 * bins)
        mates, non_mates = (row / (row.sum() or 1) for row in sums.reshape(2, bins))
        return cls(edges=edges, mates=mates, non_mates=non_mates)


class Background(Stored):
    matcher: dict[str, Any] | None  # kind, method, version and model, where the table says
    non_mates_share: list[str]  # empty for all non-mates
    anchor: str | None
    mates: Size
    non_mates: Size
    gap_days: tuple[float, float] | None  # the shortest and longest among the mates
    capture_methods: list[str]  # of the mates' two items
    least_overlap_cm2: float | None

    @classmethod
    def of(cls, pairs: Pairs) -> "Background":
        pairs = pairs.scored()
        gaps, overlaps = (
            x[pairs.mated & ~np.isnan(x)] for x in (pairs.gap_days, pairs.overlap_cm2)
        )
        captures = columns.distinct(pairs.capture[pairs.mated & (pairs.capture >= 0)])
        return cls(
            matcher={key: pairs.matcher.get(key) for key in MATCHER} if pairs.matcher else None,
            non_mates_share=list(pairs.shared),
            anchor=pairs.anchor,
            mates=pairs.size(True),
            non_mates=pairs.size(False),
            gap_days=(gaps.min(), gaps.max()) if len(gaps) else None,
            capture_methods=sorted(pairs.names[place] for place in captures),
            least_overlap_cm2=overlaps.min() if len(overlaps) else None,
        )

    @property
    def population(self) -> str:
        return columns.describe_population(self.non_mates_share)

    def refusals(self, table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
        """Each way to lie outside the background, and the rows known to do so."""
        theirs = table.attrs.get("matcher")
        if self.matcher and theirs and _differ(self.matcher, theirs):
            reason = (
                f"the model is for scores of {describe_matcher(self.matcher)}, and this score is "
                f"of {describe_matcher(theirs)}"
            )
            yield reason, np.ones(len(table), bool)
        if self.anchor:
            anchor = columns.label_ids(pd.Series([self.anchor]))[0]
            a, b = columns.both_ids(table, "source")
            other = (a != 0) & (b != 0) & (a != anchor) & (b != anchor)
            yield f"the model is anchored on the source {self.anchor}", other
        for label in self.non_mates_share:
            a, b = columns.both_ids(table, label)
            reason = f"the items differ in {label}, and the model is for items that share it"
            yield reason, (a != b) & (a != 0) & (b != 0)
        if self.gap_days:
            gaps, (shortest, longest) = columns.gap_days(table), self.gap_days
            span = describe_gaps(self.gap_days)
            reason = f"the time gap is outside the {span} of the model's mates"
            yield reason, (gaps < shortest) | (gaps > longest)
        yield from self.capture_refusals(table)

    def capture_refusals(self, table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
        """Those of the `refusals` that can differ from one band of time gaps to the next."""
        if self.capture_methods:
            reason = f"the model's mates were captured only by: {'; '.join(self.capture_methods)}"
            yield reason, self._other_capture(table)
        if self.least_overlap_cm2 is not None:
            least = self.least_overlap_cm2
            reason = (
                f"the overlap is well below the model's mates', which is {least:.0f} cm² or more"
            )
            yield reason, columns.numbers(table, OVERLAP) < OVERLAP_TOLERANCE * least

    def unchecked(self, gap_days: float | None, capture: Sequence[str | None]) -> Iterator[str]:
        """The limits that a pair may lie outside, for all that is known of it."""
        if self.gap_days and gap_days is None:
            yield (
                "The time gap was not given (--gap-days). The ratio holds only for gaps of "
                f"{describe_gaps(self.gap_days)}."
            )
        if not self.gap_days:
            yield "The time gaps of the model's mates are unknown, and may not be like this pair's."
        if self.capture_methods and not all(capture):
            yield f"The ratio holds only for capture by: {'; '.join(self.capture_methods)}."
        if not self.capture_methods and any(capture):
            yield "The model does not record how its mates were captured, so that was not checked."
        if not self.matcher:
            yield "The model does not record its matcher. It holds only for scores of that one."
        if self.anchor:
            yield f"The ratio holds only if one of the items is from the source {self.anchor}."

    def _other_capture(self, table: pd.DataFrame) -> np.ndarray:
        both = columns.pair_labels(table, "method")
        other = ~both.isna() & ~both.isin(self.capture_methods)
        seen = {*self.capture_methods, *" / ".join(self.capture_methods).split(" / ")}
        for name in table.columns.intersection(["method_a", "method_b"]):
            other |= both.isna() & (table[name].notna() & ~table[name].isin(seen)).to_numpy()
        return other


def _differ(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> bool:
    return any(ours.get(key) != theirs.get(key) for key in MATCHER)


def describe_gaps(span: tuple[float, float]) -> str:
    shortest, longest = span
    return f"{shortest:g} to {longest:g} days" if shortest < longest else f"{longest:g} days"


def describe_matcher(matcher: Mapping[str, Any]) -> str:
    model = f", model {str(matcher['model'])[:12]}" if matcher.get("model") else ""
    kind, method, version = map(matcher.get, ("kind", "method", "version"))
    return f"the {kind} method {method} (version {version}{model})"
