"""Stature and sex from foot measurements.

A model holds each sex's means and covariances, from which follows the regression on whichever of
its measures a case has.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy import special

from tread.formats.errors import TreadError
from tread.stats.slr.stored import Array, Stored

STATURE, AGE, PRINT, FOOT = "stature_mm", "age_years", "print_length_mm", "foot_length_mm"
# A print is shorter than its foot. This is an assumption; a model fitted to prints needs none.
PRINT_RATIO, PRINT_RATIO_SD = 0.94, 0.02
SEXES = {
    "male": "male",
    "m": "male",
    "man": "male",
    "female": "female",
    "f": "female",
    "woman": "female",
}
UNREAD_SEX = "is not understood. Write male or female, or leave it empty."
LEAST_PEOPLE, FOLDS = 10, 10
RESULT = ["stature_estimate_mm", "low_mm", "high_mm", "probability_male", "log10_lr_male"]
RESULT += ["low_within_mm", "high_within_mm"]


class Stratum(Stored):
    people: int = Field(ge=5)
    mean: Array  # of stature, then of each measure
    covariance: Array


class StatureModel(Stored):
    format: Literal["tread-stature"] = "tread-stature"
    version: Literal[1] = 1
    population: str
    measures: list[str] = Field(min_length=1, max_length=30)
    ranges: dict[str, tuple[float, float]]
    strata: dict[str, Stratum]  # male and female, or all
    # Its mean errors in other populations, for a model that will meet people unlike its own.
    biases_mm: list[Annotated[float, Field(ge=-1000, le=1000)]] = Field(default_factory=list)
    validation: list[dict[str, Any]] = Field(default_factory=list)
    provenance: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        size = len(self.measures) + 1
        if set(self.strata) not in ({"all"}, {"male", "female"}) or {*self.measures} - {
            *self.ranges
        }:
            raise ValueError("it lacks a sex or a range")
        for each in self.strata.values():
            if each.mean.shape != (size,) or each.covariance.shape != (size, size):
                raise ValueError("its means do not fit its measures")
            if each.people < size + 3 or np.linalg.eigvalsh(each.covariance).min() < 1e-6:
                raise ValueError("its measures do not vary, or repeat each other")
        return self


def sexes_of(table: pd.DataFrame) -> pd.Series:
    """male, female or NA."""
    given = table["sex"] if "sex" in table else pd.Series(None, table.index, dtype="str")
    return given.astype("str").str.strip().str.lower().map(SEXES)


def _unread_sex(table: pd.DataFrame) -> pd.Series:
    stated = table.reindex(columns=["sex"])["sex"].astype("str").str.strip().str.lower()
    return stated.notna() & ~stated.isin([*SEXES, "", "unknown", "?", "na", "n/a"])


def fit_model(people: pd.DataFrame, measures: Sequence[str], population: str) -> StatureModel:
    """Fit on the complete rows, and cross-validate with the first measure and with all."""
    if (unread := _unread_sex(people)).any():
        raise TreadError(f"the sex {people['sex'][unread].iloc[0]!r} {UNREAD_SEX}")
    people = people[(people[[STATURE, *measures]] > 0).all(axis="columns")]
    if len(people) < (least := LEAST_PEOPLE + 2 * len(measures)):
        raise TreadError(f"only {len(people)} rows are complete. A model needs {least} people.")
    if not people[STATURE].between(300, 2800).all():
        raise TreadError(f"some values of {STATURE} are impossible. Give them in millimetres.")
    # Both feet of one person stay in one fold.
    person = (
        people["person"].fillna(people.index.to_series().astype(str))
        if "person" in people
        else people.index
    )
    number = pd.factorize(person)[0]
    fold = np.random.default_rng(0).permutation(number.max() + 1)[number] % FOLDS
    enough = sexes_of(people).value_counts().reindex(["male", "female"]).min(skipna=False) >= least
    sex = sexes_of(people) if enough else pd.Series("all", people.index)

    def fitted(rows: np.ndarray) -> StatureModel:
        strata = {
            name: {
                "people": len({*number[part]}),
                "mean": values.mean(),
                "covariance": values.cov(),
            }
            for name in sex.dropna().unique()
            if (part := rows & (sex == name).to_numpy()).any()
            for values in [people.loc[part, [STATURE, *measures]]]
        }
        known = people[rows].reindex(columns=[*measures, AGE]).dropna(axis="columns", how="all")
        low, high = (
            known.quantile(0.001, interpolation="lower"),
            known.quantile(0.999, interpolation="higher"),
        )
        ranges = {name: (low[name], high[name]) for name in known}
        if AGE in known:
            ranges[AGE] = known[AGE].min(), known[AGE].max()
        try:
            parts = {"measures": measures, "ranges": ranges, "strata": strata}
            return StatureModel.model_validate(parts | {"population": population})
        except ValueError as error:
            raise TreadError(
                "the people are too few, or the measures do not vary or repeat each other. Use "
                "fewer measures."
            ) from error

    models, validation = [fitted(fold != k) for k in range(FOLDS)], []
    for used in dict.fromkeys([tuple(measures[:1]), tuple(measures[:2]), tuple(measures)]):
        found = np.empty((len(people), len(RESULT) + 1))
        for k, model in enumerate(models):
            found[fold == k] = _predict(model, people.loc[fold == k, list(used)], None, 0)
        estimate, low, high, male = found.T[:4]
        right = ((male > 0.5) == (sex == "male"))[sex.notna()].groupby(sex).mean().mean()
        validation.append(
            {
                "measures": list(used),
                "rmse_mm": math.sqrt(((estimate - people[STATURE]) ** 2).mean()),
                "coverage": float(people[STATURE].between(low, high).mean()),
                "sex_correct": float(right) if enough else None,
            }
        )
    return fitted(fold >= 0).model_copy(update={"validation": validation})


def _predict(
    model: StatureModel, cases: pd.DataFrame, sex: str | None, length_error_mm: float
) -> np.ndarray:
    """The columns of `RESULT`, then the chance of a foot at least as unusual."""
    at = [1 + model.measures.index(name) for name in cases]
    values, noise = cases.to_numpy(float), np.diag((cases.columns == FOOT) * length_error_mm**2)
    strata = [model.strata[name] for name in ([sex] if sex else sorted(model.strata))]
    people = np.array([each.people for each in strata])
    pooled = np.average([each.covariance[np.ix_(at, at)] for each in strata], 0, people) + noise

    def distance(each: Stratum, covariance: np.ndarray) -> np.ndarray:
        gap = values - each.mean[at]
        return (gap * np.linalg.solve(covariance, gap.T).T).sum(axis=1)

    means, variances = [], []
    for each in strata:
        n, covariance = each.people, each.covariance[np.ix_(at, at)] + noise
        slopes = np.linalg.solve(covariance, each.covariance[0, at])
        residual = (
            (each.covariance[0, 0] - slopes @ each.covariance[0, at]) * (n - 1) / (n - 1 - len(at))
        )
        means.append(each.mean[0] + (values - each.mean[at]) @ slopes)
        variances.append(residual * (1 + 1 / n + distance(each, covariance) / (n - 1)))
    distances = np.array([distance(each, pooled) for each in strata])
    share = special.softmax(np.log(people)[:, None] - distances / 2, axis=0)
    mean = (share * means).sum(axis=0)
    spread = np.sqrt((share * (variances + (means - mean) ** 2)).sum(axis=0))
    freedom = people.sum() - len(strata) * (len(at) + 1)
    half = within = special.stdtrit(freedom, 0.975) * spread
    if model.biases_mm:  # a variance between populations, known from few: Satterthwaite's t
        between = np.mean(np.square(model.biases_mm))
        total = spread**2 + between
        freedom = total**2 / (spread**4 / freedom + between**2 / len(model.biases_mm))
        half = special.stdtrit(freedom, 0.975) * np.sqrt(total)
    ratio = np.full(len(values), np.nan)
    if len(strata) == 2:  # no stronger than the number of people behind it
        bound = math.log10(people.min())
        ratio = np.clip((distances[0] - distances[1]) / 2 / math.log(10), -bound, bound)
    usual = special.chdtrc(len(at), distances.min(axis=0))
    male = 1 / (1 + 10**-ratio)
    return np.c_[mean, mean - half, mean + half, male, ratio, mean - within, mean + within, usual]


def estimate(model: StatureModel, cases: pd.DataFrame) -> pd.DataFrame:
    """For each case the columns of `RESULT`, or a `reason` why there are none, and a `note`.

    The intervals are 95% prediction intervals. The one named `within` is for a member of the
    model's own population. `probability_male` starts from even odds.
    """
    cases = cases.reset_index(drop=True)
    values = cases.reindex(columns=[*model.measures, AGE]).astype(float)
    converted = pd.Series(False, cases.index)
    if PRINT in cases and FOOT in model.measures and PRINT not in model.measures:
        converted = values[FOOT].isna() & cases[PRINT].notna()
        values.loc[converted, FOOT] = cases[PRINT] / PRINT_RATIO

    reason = pd.Series(None, cases.index, dtype="str")
    for name, (low, high) in ({AGE: (18, math.inf)} | model.ranges).items():
        outside = (values[name] < low) | (values[name] > high)
        reason[outside] = [
            f"Its {name} of {value:.4g} lies outside the model's range, {low:g} to {high:g}. The "
            "model does not hold for children or other populations: fit one to people like these."
            for value in values[name][outside]
        ]
    given = values[model.measures].notna()
    reason[~given.any(axis="columns")] = f"It has none of {', '.join(model.measures)}."

    sex = sexes_of(cases).where(pd.Series("all" not in model.strata, cases.index)).fillna("")
    found = np.full((len(cases), len(RESULT) + 1), np.nan)
    keys = given.assign(**{" sex": sex, " print": converted})[reason.isna()]
    for (*used, known, from_print), rows in keys.groupby(list(keys)):
        error_mm = from_print * PRINT_RATIO_SD / PRINT_RATIO * np.mean(model.ranges.get(FOOT, 0))
        part = values.loc[rows.index, np.array(model.measures)[np.array(used, bool)]]
        found[rows.index] = _predict(model, part, str(known) or None, error_mm)
    reason[found[:, -1] < 1e-5] = (
        "Hardly anyone in the model's population has such a foot. Check the measurements and sex."
    )
    reason[_unread_sex(cases)] = f"Its sex {UNREAD_SEX}"
    result = pd.DataFrame(found[:, :-1], columns=RESULT).mask(reason.notna(), axis="index")
    adult = values[AGE].isna() & (model.ranges.get(AGE, (18,))[0] > 15)
    note = np.where(adult, "Assumes an adult: a teenager's foot can be as long. ", "")
    assumed = f"Assumes that the print is {PRINT_RATIO:.0%} ± {PRINT_RATIO_SD:.0%} of the foot."
    notes = pd.Series(np.char.strip(np.char.add(note, np.where(converted, assumed, ""))))
    return result.assign(reason=reason, note=notes.where(reason.isna() & (notes != "")))
