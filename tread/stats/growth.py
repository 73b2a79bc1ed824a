"""A mixed model for a measure that grows with use, and its predictions for a new wearer's shoe.

Wearers differ in level and in rate, and a wearer's shoes differ in rate (Laird & Ware 1982). The
fit is by REML. Prediction intervals use Student's t on the number of wearers, because the
variances are no better known than that (Higgins, Thompson & Spiegelhalter 2009).
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tread.formats.errors import TreadError

LEAST_WEARERS = 4
_PARTS = {"wearer_rate": "0 + x0", "shoe_rate": "0 + C(shoe):x0"}


@dataclass(frozen=True)
class Growth:
    by: tuple[str, ...]
    counts: bool  # if so, all below is for the square root of the measure plus 3/8 (Anscombe 1948)
    coefficients: np.ndarray  # the intercept, then one for each unit of `by`
    covariance: np.ndarray
    variances: dict[str, float]  # wearer, residual, and the rates' for each unit of by[0], squared
    wearers: int
    seen: pd.DataFrame  # the least and the most of each predictor

    def slopes(self) -> pd.DataFrame:
        value, error = self.coefficients[1:], np.sqrt(np.diag(self.covariance))[1:]
        reach = stdtrit(self.wearers - len(self.by), 0.975) * error
        return pd.DataFrame(
            {"by": self.by, "slope": value, "low": value - reach, "high": value + reach}
        )

    def predict(self, at: pd.DataFrame) -> pd.DataFrame:
        """The 95% range of one visit of a new wearer's shoe; none beyond the data."""
        x = np.column_stack([np.ones(len(at)), at[list(self.by)].to_numpy(float)])
        rates = sum(self.variances[part] for part in _PARTS) * x[:, 1] ** 2
        variance = np.einsum("ij,jk,ik->i", x, self.covariance, x) + rates
        variance += self.variances["wearer"] + self.variances["residual"]
        reach = stdtrit(self.wearers - len(self.by), 0.975) * np.sqrt(variance)
        values = (x @ self.coefficients)[:, None] + np.outer(reach, [0, -1, 1])
        if self.counts:
            values = np.maximum(np.maximum(values, 0) ** 2 - 3 / 8, 0)
        within = (
            (x[:, 1:] >= self.seen.loc["min"].to_numpy())
            & (x[:, 1:] <= self.seen.loc["max"].to_numpy())
        ).all(axis=1)
        values[~within] = np.nan
        return at.assign(predicted=values[:, 0], low=values[:, 1], high=values[:, 2])


def fit_growth(
    visits: pd.DataFrame, measure: str, by: Sequence[str], *, counts: bool = False
) -> Growth:
    """`visits` has a row for each shoe's visit, with `source`, `group`, `measure` and `by`."""
    rows = visits.dropna(subset=[measure, *by])
    wearers, x = rows["group"].nunique(), rows[list(by)].to_numpy(float)
    if wearers < LEAST_WEARERS + len(by) - 1 or len(rows) < wearers + len(by) + 2:
        raise TreadError(
            f"{len(rows)} later visits of {wearers} wearers are too few. The model needs at least "
            f"{LEAST_WEARERS + len(by) - 1} wearers, and three visits of most shoes."
        )
    y = np.sqrt(rows[measure] + 3 / 8) if counts else rows[measure]
    if np.linalg.matrix_rank(x - x.mean(axis=0)) < len(by) or np.ptp(y) == 0:
        raise TreadError(
            f"{measure} or {', '.join(by)} does not vary, or one predictor fixes another."
        )
    from statsmodels.regression.mixed_linear_model import MixedLM

    units = np.r_[1, abs(x).max(axis=0)]  # the optimiser needs numbers near 1
    table = pd.DataFrame(x / units[1:]).add_prefix("x")
    formula = "y ~ " + " + ".join(table.columns)
    table = table.assign(y=y.to_numpy(), shoe=rows["source"].to_numpy(object))
    model = MixedLM.from_formula(
        formula, table, groups=rows["group"].to_numpy(object), re_formula="1", vc_formula=_PARTS
    )
    with warnings.catch_warnings(action="ignore"):  # a variance of zero is a result here
        try:
            fit = model.fit(method="powell")
        except np.linalg.LinAlgError:
            raise TreadError(f"The model cannot be fitted to these values of {measure}.") from None
    variances = dict(zip(model.exog_vc.names, (fit.vcomp / units[1] ** 2).tolist(), strict=True))
    variances |= {"wearer": float(fit.cov_re.iloc[0, 0]), "residual": float(fit.scale)}
    covariance = _covariance(x, rows, variances)
    seen = rows[list(by)].agg(["min", "max"])
    return Growth(
        tuple(by), counts, fit.fe_params.to_numpy() / units, covariance, variances, wearers, seen
    )


def _covariance(x: np.ndarray, rows: pd.DataFrame, variances: dict[str, float]) -> np.ndarray:
    """Of the coefficients. The library's comes from a Hessian that fails where a variance is 0."""
    information = 0
    for own in rows.groupby("group").indices.values():
        design, shoe = np.column_stack([np.ones(len(own)), x[own]]), rows["source"].to_numpy()[own]
        rate = variances["wearer_rate"] + variances["shoe_rate"] * (shoe[:, None] == shoe)
        among = rate * np.outer(x[own, 0], x[own, 0]) + variances["wearer"]
        information += design.T @ np.linalg.solve(
            among + variances["residual"] * np.eye(len(own)), design
        )
    return np.linalg.inv(information)
