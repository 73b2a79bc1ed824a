"""Compare one pair, with no cluster and no cache."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tread.analysis.engine.matcher import Matcher, explain, read_evidence
from tread.analysis.engine.runner import one_thread
from tread.analysis.kinds.contract import Evidence, Kind
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.manifest import Item
from tread.formats.provenance import provenance, sha256

if TYPE_CHECKING:
    from tread.stats.slr.model import SlrModel


@dataclass(frozen=True)
class PairResult:
    """`status` is ok, failed (NaN and a `reason`) or duplicate (a score, but never a ratio)."""

    score: float
    status: str
    reason: str
    features: Mapping[str, float]
    files: tuple[str, str]
    sha256: tuple[str, str]
    matcher: Mapping[str, Any]  # kind, method, version and model
    provenance: Mapping[str, Any]
    meanings: Mapping[str, str] = field(repr=False)  # of the features
    kind: Kind = field(repr=False)
    items: tuple[Any, Any] = field(repr=False)  # as the kind read them, for `Kind.picture`
    slr: "SlrModel | None" = field(default=None, repr=False)
    ratio: Mapping[str, Any] | None = None  # with a model, what `ratio_for_pair` gave
    doubt: str = ""  # why the score may mislead

    @property
    def log10_lr(self) -> float:
        return self.ratio["log10_lr"] if self.ratio else math.nan

    @property
    def low(self) -> float:
        return self.ratio["low"] if self.ratio else math.nan

    @property
    def high(self) -> float:
        return self.ratio["high"] if self.ratio else math.nan

    def as_dict(self) -> dict[str, Any]:
        names = ("score", "status", "reason", "features", "files", "matcher", "provenance")
        doubt = {"doubt": self.doubt} if self.doubt else {}
        return {name: getattr(self, name) for name in names} | doubt | dict(self.ratio or {})


def compare(
    a: Location,
    b: Location,
    *,
    kind: str = "shoe",
    method: str | None = None,
    model: Location | None = None,
    ppi: float | None = None,
    ppi_b: float | None = None,
    mirrored: str = "",
    masks: tuple[Location | None, Location | None] = (None, None),
    slr: "Location | SlrModel | None" = None,
    gap_days: float | None = None,
    capture: tuple[str | None, str | None] = (None, None),
    report: Location | None = None,
) -> PairResult:
    """Score two files, and with an SLR model weigh the score.

    `ppi` is for both, unless `ppi_b` is given. `mirrored` is "a", "b" or "both". `gap_days` and
    `capture` (the two capture methods) are checked against the model's background.
    """
    if not all(value is None or 0 < value < math.inf for value in (ppi, ppi_b)):
        raise TreadError("That resolution is impossible. Give --ppi a positive number.")
    if gap_days is not None and not 0 <= gap_days < math.inf:
        raise TreadError(f"A gap of {gap_days} days is impossible. Give --gap-days 0 or more.")
    if mirrored not in ("", "a", "b", "both"):
        raise TreadError(f"mirrored is {mirrored!r}. Give 'a', 'b' or 'both'.")
    if slr is not None:
        from tread.workflows.slr import load_model, ratio_for_pair

        slr = load_model(slr)
    matcher = Matcher.of(kind, method, model)
    files = str(a), str(b)
    evidence = [
        read_evidence(
            Item(
                file,
                locations.absolute(file),
                own,
                mirrored in (side, "both"),
                str(mask) if mask else None,
            )
        )
        for side, file, own, mask in zip("ab", files, (ppi, ppi_b or ppi), masks, strict=True)
    ]
    hashes = sha256(evidence[0].data), sha256(evidence[1].data)
    inputs = dict(zip(files, hashes, strict=True))
    inputs |= {str(m): sha256(e.mask) for m, e in zip(masks, evidence, strict=True) if e.mask}
    settings = {"ppi": [each.ppi for each in evidence], "mirrored": mirrored, "gap_days": gap_days}
    if slr is not None:
        inputs["SLR model"] = sha256(slr.model_dump_json().encode())
    with one_thread():
        items = _read(matcher, files[0], evidence[0]), _read(matcher, files[1], evidence[1])
        score, features, reason = _score(matcher, files, items)
        doubt, barred = ("", False) if reason else matcher.method.doubt(*items, score)
    status = "failed" if reason else "ok"
    if not reason and matcher.content(items[0]) == matcher.content(items[1]):
        status, reason = "duplicate", "The two files hold the same content, so they are one item."
    result = PairResult(
        *(score, status, reason, features, files, hashes, matcher.record),
        provenance(inputs, {**matcher.record, **settings}),
        *(matcher.method.features, matcher.kind, items),
        doubt=doubt,
    )
    if slr is not None:
        # A copy is no second impression: it gets no ratio, as a pair without a score gets none.
        values = dict.fromkeys(matcher.method.features, math.nan) | features
        values["score"] = score
        values = values if status == "ok" and not barred else dict.fromkeys(values, math.nan)
        ratio = ratio_for_pair(
            slr, values, matcher=matcher.record, gap_days=gap_days, capture=capture
        )
        why = "the score is in doubt" if barred else reason or ratio["reason"]
        result = replace(result, slr=slr, ratio=ratio | {"reason": why})
    if report:
        from tread.workflows.pair_report import write_pair_report

        write_pair_report(result, report)
    return result


def _read(matcher: Matcher, file: str, evidence: Evidence) -> Any:
    try:
        return matcher.kind.read(evidence)
    except TreadError as error:
        raise TreadError(f"{file}: {error}") from error


def _score(
    matcher: Matcher, files: tuple[str, str], items: tuple[Any, Any]
) -> tuple[float, dict[str, float], str]:
    prepared = []
    for file, item in zip(files, items, strict=True):
        try:
            prepared.append(matcher.method.prepare(item))
        except TreadError as error:
            if "--ppi" in str(error):  # the user can cure this one, unlike a blank page
                raise TreadError(f"{file}: {error}") from error
            return math.nan, {}, f"{file}: {explain(error)}"
    tile = matcher.method.compare(prepared[:1], prepared[1:], np.ones((1, 1), bool))
    if not np.isfinite(tile.score[0, 0]):
        return math.nan, {}, tile.reasons.get((0, 0)) or "The method found nothing to compare."
    measured = {name: float(values[0, 0]) for name, values in tile.features.items()}
    return float(tile.score[0, 0]), {k: v for k, v in measured.items() if not math.isnan(v)}, ""
