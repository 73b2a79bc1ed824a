"""An SLR model: fit it to pairs, keep it as JSON, and apply it to a table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from tread.formats.errors import TreadError
from tread.stats import pairs as columns
from tread.stats.conditions import condition_levels, is_gap
from tread.stats.pairs import Pairs
from tread.stats.slr.background import Background, Histogram, describe_gaps
from tread.stats.slr.gaps import bands_around, changes_with_time, split_by_gap, weaker
from tread.stats.slr.ratio import Ratio, Ratios, UnsupportedError, fit_ratio
from tread.stats.slr.stored import Stored

EVERY_PAIR = "all"
MAX_KERNEL_FEATURES = 3
MAX_LEVELS = 100
FEW_UNITS = 20

_FLAGS = (
    "the score is outside the range seen in training, and was moved to its edge",
    "at the cap: the data cannot support a stronger ratio",
    "logistic calibration gives a much weaker ratio here",
    "the time gap lies between those of two bands of mates, so this is the weaker of their ratios, "
    "or 1 if they point opposite ways",
    "the time gap is unknown, so the interval spans those of all bands of gaps",
)
_BETWEEN, _ANY_GAP = 8, 16
_NOTES = ["; ".join(f for bit, f in enumerate(_FLAGS) if code >> bit & 1) for code in range(32)]


class Stratum(Stored):
    background: Background
    ratio: Ratio
    histograms: dict[str, Histogram]  # of each feature, to draw a case among the background

    def ratios(self, table: pd.DataFrame, rows: np.ndarray) -> Ratios:
        return self.ratio(columns.feature_values(table, self.ratio.features)[rows])


class SlrModel(Stored):
    """Where the data cannot support a ratio, `usable` is false and `reason` says why."""

    format: Literal["tread-slr"] = "tread-slr"
    version: Literal[1] = 1
    usable: bool
    reason: str = ""
    method: str = "kernel"
    features: list[str] = ["score"]  # noqa: RUF012 (pydantic copies defaults)
    given: str | None = None  # the covariate that picks the stratum
    notes: list[str] = []  # noqa: RUF012
    background: Background | None = None
    provenance: dict[str, Any] = {}  # noqa: RUF012
    strata: dict[str, Stratum] = {}  # noqa: RUF012
    # Where scores change with time: for pairs whose gap is known, the shortest gaps first.
    gap_bands: dict[str, Stratum] = {}  # noqa: RUF012

    @classmethod
    def from_json(cls, data: bytes) -> "SlrModel":
        """A stored model that gives ratios."""
        try:
            model = cls.model_validate_json(data)
            spans = np.array(model._spans, float).ravel()
            if len(spans) != 2 * len(model.gap_bands) or (np.diff(spans) < 0).any():
                raise ValueError("its bands of time gaps are out of order")
            for stratum in (*model.strata.values(), *model.gap_bands.values()):
                ratio = stratum.ratio  # arrays of the wrong shape fail on any score
                tried = ratio(np.array([[fit.lowest for fit in ratio.transforms]]))
                sound = tried.low <= tried.high and 0 <= ratio.cap < 12
                if not sound or {*ratio.features} - {*model.features}:
                    raise ValueError("its parts do not agree")
        except (ValueError, IndexError, TypeError) as error:
            raise TreadError(
                "This is not an SLR model of this release, or it is damaged. Make one with "
                "`tread slr fit`, or update Tread."
            ) from error
        model.check_usable()
        return model

    def summary(self) -> dict[str, Any]:
        """All but the fitted arrays."""
        caps = {name: stratum.ratio.cap for name, stratum in self.curves.items()}
        return self.model_dump(exclude={"strata", "gap_bands"}) | {"log10_caps": caps}

    @property
    def curves(self) -> dict[str, Stratum]:
        """Every fitted ratio, by the name of its stratum or its band of time gaps."""
        return self.strata | self.gap_bands

    @property
    def _spans(self) -> list[tuple[float, float]]:
        return [span for band in self.gap_bands.values() if (span := band.background.gap_days)]

    @property
    def banded_days(self) -> tuple[float, float]:
        """The shortest and longest gap that get a ratio from a model with `gap_bands`."""
        return self._spans[0][0], self._spans[-1][1]

    def ratios(self, curve: str, table: pd.DataFrame, rows: np.ndarray) -> Ratios:
        """What one of the `curves` gives. That for unknown gaps spans every band's interval."""
        own = self.curves[curve].ratios(table, rows)
        for band in self.gap_bands.values() if curve in self.strata and rows.any() else ():
            _, low, high, *_ = band.ratios(table, rows)
            own = own._replace(low=np.minimum(own.low, low), high=np.maximum(own.high, high))
        return own

    def bands_for(self, gap_days: float | None) -> list[str]:
        """The band that gives the ratio at this gap, or the two that it lies between."""
        if not self.gap_bands or gap_days is None:
            return []
        (before,), (after,) = bands_around(self._spans, np.array([gap_days], np.float32))
        return list(self.gap_bands)[before : after + 1] if before >= 0 else []

    def check_usable(self) -> None:
        if not self.usable or not self.strata or not self.background:
            raise TreadError(f"This model gives no ratios. {self.reason}")

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """The same rows with `log10_lr`, `low`, `high` and `note`, or with a `reason` for none."""
        self.check_usable()
        if missing := [name for name in self.features if name not in table]:
            raise TreadError(f"The table has no column {missing[0]!r}, which the model needs.")
        reasons, reason = {"": 0}, np.zeros(len(table), np.intp)

        def refuse(text: str, rows: np.ndarray) -> None:
            reason[rows & (reason == 0)] = reasons.setdefault(text, len(reasons))

        refuse("an item against itself or a copy", columns.is_copy(table))
        refuse("not computed yet", columns.has_status(table, "pending"))
        refuse("no score", np.isnan(columns.feature_values(table, self.features)).any(axis=1))
        level = condition_levels(table, self.given) if self.given else None
        if level is not None:
            refuse(f"the pair's {self.given} is unknown, and the model needs it", level.isna())
            fitted = "; ".join(self.strata)
            refuse(f"the model covers only: {fitted}", ~level.isin(list(self.strata)))
        results, note = np.full((3, len(table)), np.nan), np.zeros(len(table), np.intp)

        def keep(rows: np.ndarray, ratios: Ratios) -> None:
            for result, values in zip(results, ratios, strict=False):
                result[rows] = values
            note[rows] = ratios.clamped + 2 * ratios.capped + 4 * ratios.disputed

        days = columns.gap_days(table) if self.gap_bands else np.full(len(table), np.nan)
        for name, stratum in self.strata.items():
            rows = np.ones(len(table), bool) if level is None else np.asarray(level == name)
            for text, outside in stratum.background.refusals(table):
                refuse(f"outside the background: {text}", rows & outside)
            rows &= (reason == 0) & np.isnan(days)
            keep(rows, self.ratios(name, table, rows))
        if bands := list(self.gap_bands.values()):
            note[(reason == 0) & np.isnan(days)] += _ANY_GAP
            before, after = bands_around(self._spans, days)
            refuse(
                "outside the background: scores change with the time gap, and the model has enough "
                f"mates only for gaps of {describe_gaps(self.banded_days)}",
                (before < 0) & ~np.isnan(days),
            )
            for place, band in enumerate(bands):
                if (rows := (reason == 0) & ((before == place) | (after == place))).any():
                    for text, outside in band.background.capture_refusals(table):
                        refuse(f"outside the background: at this time gap, {text}", rows & outside)
            for place, band in enumerate(bands):
                if (rows := (reason == 0) & (before == place) & (after == place)).any():
                    keep(rows, band.ratios(table, rows))
                if (rows := (reason == 0) & (before == place) & (after > place)).any():
                    keep(rows, weaker(*(b.ratios(table, rows) for b in bands[place : place + 2])))
                    note[rows] += _BETWEEN
        return table.assign(
            log10_lr=results[0],
            low=results[1],
            high=results[2],
            reason=_with_own_reasons(table, reason, list(reasons), has_score=reason > 3),
            **{"slr_note" if "note" in table else "note": _texts(note, _NOTES)},
        )


def _texts(codes: np.ndarray, texts: list[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes - 1, texts[1:])


def _with_own_reasons(
    table: pd.DataFrame, codes: np.ndarray, texts: list[str], has_score: np.ndarray
) -> pd.Categorical:
    """Where a pair has no usable score, the table's own reason says more than ours."""
    if "reason" not in table:
        return _texts(codes, texts)
    own = table["reason"].astype("category").array
    names = list(dict.fromkeys([*texts, *map(str, own.categories)]))
    theirs = np.append(pd.Index(names).get_indexer(own.categories.astype(str)), 0)[own.codes]
    return _texts(np.where((codes > 0) & ~has_score & (theirs > 0), theirs, codes), names)


def default_method(pairs: Pairs) -> str:
    return "kernel" if len(pairs.features) <= MAX_KERNEL_FEATURES else "logistic"


def strata(pairs: Pairs) -> Iterator[tuple[str, Pairs]]:
    """The pairs of each level of the covariate that they were collected with."""
    if not pairs.given:
        yield EVERY_PAIR, pairs
        return
    levels = columns.distinct(pairs.condition[pairs.mated & (pairs.condition >= 0)])
    if len(levels) > MAX_LEVELS:
        raise TreadError(
            f"The mates have {len(levels):,} levels of {pairs.given}, and the limit is "
            f"{MAX_LEVELS}. Group its values into a few levels."
        )
    everywhere = ~pairs.mated & is_gap(pairs.given)
    for level in levels:
        own = pairs.take((pairs.condition == level) | everywhere)
        yield pairs.names[level], replace(own, given=None)


def fit_model(
    pairs: Pairs,
    *,
    method: str | None = None,
    seed: int = 0,
    provenance: Mapping[str, Any] | None = None,
) -> SlrModel:
    """The default method is `kernel`, or `logistic` for more than three features."""
    method = method or default_method(pairs)
    fitted, failed = _fit_strata(pairs, method, seed)
    by_gap = split_by_gap(pairs) if fitted else None
    bands = _fit_strata(by_gap, method, seed)[0] if by_gap else {}
    reason = " ".join(failed.values()) or f"No mates have a known {pairs.given}. Fill it in."
    used = {feature for stratum in (fitted | bands).values() for feature in stratum.ratio.features}
    notes = [*_notes(pairs, method, used, fitted, bands)]
    notes += [f"No ratio for {why}" for why in failed.values()]
    return SlrModel(
        usable=bool(fitted),
        reason="" if fitted else reason,
        method=method,
        features=[name for name in pairs.features if name in used or not fitted],
        given=pairs.given,
        notes=notes if fitted else [],
        background=fitted[EVERY_PAIR].background
        if fitted and not pairs.given
        else Background.of(pairs),
        provenance=dict(provenance or {}),
        strata=fitted,
        gap_bands=bands,
    )


def _fit_strata(pairs: Pairs, method: str, seed: int) -> tuple[dict[str, Stratum], dict[str, str]]:
    """The levels that support a ratio, and for the others the reason why not."""
    fitted, failed = {}, {}
    for name, own in strata(pairs):
        try:
            ratio = fit_ratio(own, method=method, seed=seed)
            histograms = {feature: Histogram.of(own, feature) for feature in ratio.features}
            fitted[name] = Stratum(
                background=Background.of(own), ratio=ratio, histograms=histograms
            )
        except UnsupportedError as error:
            failed[name] = f"{name}: {error}" if pairs.given else str(error)
    return fitted, failed


def _has_several_bands(pairs: Pairs) -> bool:
    levels = pairs.condition[pairs.mated & (pairs.condition >= 0)]
    return is_gap(pairs.given) and len(columns.distinct(levels)) > 1


def _notes(
    pairs: Pairs, method: str, used: set[str], fitted: dict[str, Stratum], bands: dict[str, Stratum]
) -> Iterator[str]:
    yield from pairs.cautions
    thinner = {
        name: band
        for name, band in bands.items()
        if band.background.mates["units"] < fitted[EVERY_PAIR].background.mates["units"]
    }
    for name, stratum in (fitted | thinner).items():
        background, cap = stratum.background, 10**stratum.ratio.cap
        units = min(background.mates["units"], background.non_mates["units"])
        if units < FEW_UNITS:
            level = f"{name}: " if pairs.given or name in bands else ""
            yield (
                f"{level}Only {units} independent units stand behind "
                f"this model. They support no ratio beyond {cap:.0f} or 1/{cap:.0f}, and its "
                "interval is rough. Treat it as a pilot, not as a basis for casework."
            )
    if not pairs.shared:
        yield (
            "The non-mates are all pairs of different sources. If look-alikes (one model and size) "
            "are the real alternative, these easier non-mates overstate the evidence."
        )
    elif "class" not in pairs.shared:
        yield (
            f"The non-mates share only {' and '.join(pairs.shared)}. If closer look-alikes are "
            "the real alternative, these easier non-mates overstate the evidence."
        )
    if spans := [span for band in bands.values() if (span := band.background.gap_days)]:
        yield (
            "The mates' scores change with the time gap, so a pair is weighed against mates of a "
            f"like gap ({'; '.join(map(describe_gaps, spans))}). If its gap is unknown, all gaps "
            "are pooled."
        )
    elif not _has_several_bands(pairs) and changes_with_time(pairs):
        middle = int(np.nanmedian(np.unique(pairs.gap_days[pairs.mated])))
        yield (
            "The mates' scores change with the time gap, and this model pools all gaps. For a case "
            "whose gap is known, fit with --given gap_days and bands that suit the study, such as "
            f"gap_days:{middle}."
        )
    matcher = pairs.matcher or {}
    if matcher.get("model") and not {"trained_on", "out_of_fold"} & matcher.keys():
        yield (
            "The matcher's model does not say which sources it learned from. If they include "
            "these, the ratios are too strong."
        )
    if dropped := [name for name in pairs.features if name not in used]:
        yield f"Left out, as constant or a copy of other features: {', '.join(dropped)}."
    if len(pairs.features) > MAX_KERNEL_FEATURES:
        yield f"Kernels are unreliable beyond {MAX_KERNEL_FEATURES} features" + (
            ", so the method is logistic." if method == "logistic" else ". Use --method logistic."
        )
    if unscored := round(pairs.count @ (pairs.weight == 0)):
        yield f"{unscored:,} pairs have no score and are not in the fit."
