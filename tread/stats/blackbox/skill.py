"""Examiner skill and item difficulty: Rasch models with normal effects of examiners and items."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.special import expit

from tread.stats.blackbox.responses import TRUTHS, Responses

MIN_MEMBERS = 3
INTERCEPT_SD = 5.0  # a loose prior, which keeps the fit finite where one truth has no errors


def skill_and_difficulty(responses: Responses) -> dict[str, Any] | None:
    """Each examiner's and item's effect, in log odds from the average, on two outcomes.

    `skill` and `difficulty` concern reaching the right end of the scale. An examiner can gain
    skill by mere boldness, so `error_proneness` stands beside it, for reaching the wrong end.
    Effects are shrunk towards 0. They describe the study: the fit supports no intervals.
    """
    rows = responses.trials
    examiner, examiners = pd.factorize(rows["examiner"], sort=True)
    item, items = pd.factorize(rows["item"], sort=True)
    # With one response each, an item's effect cannot be told from chance.
    if min(len(examiners), len(items)) < MIN_MEMBERS or len(rows) in (len(examiners), len(items)):
        return None
    mated = (rows["truth"] == "same").to_numpy(int)
    right, wrong = (
        (
            rows["conclusion"] == rows["truth"].map({truth: end(truth) for truth in TRUTHS})
        ).to_numpy()
        for end in (responses.right, responses.wrong)
    )
    (skill, ease), sds = crossed_logit(right, mated, examiner, item)
    (examiner_errs, item_errs), _ = crossed_logit(wrong, mated, examiner, item)

    def tally(codes: np.ndarray) -> dict[str, np.ndarray]:
        counts = {"right": np.bincount(codes, right), "wrong": np.bincount(codes, wrong)}
        return {"trials": np.bincount(codes)} | {k: v.astype(int) for k, v in counts.items()}

    truths = rows["truth"].groupby(item).first().to_numpy()
    return {
        "skill_sd": sds[0],
        "difficulty_sd": sds[1],
        "examiners": pd.DataFrame(
            {"examiner": list(examiners), **tally(examiner)}
            | {"skill": skill, "error_proneness": examiner_errs}
        ),
        "items": pd.DataFrame(
            {"item": list(items), "truth": truths, **tally(item)}
            | {"difficulty": -ease, "error_proneness": item_errs}
        ),
    }


def crossed_logit(
    y: np.ndarray, stratum: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[list[np.ndarray], list[float]]:
    """Fit logit P(y) = intercept[stratum] + a[first] + b[second]: the effects, and their SDs.

    Newton steps to the posterior mode alternate with Laplace updates of the two variances. The
    Hessian stays sparse: steps are by conjugate gradients, and the diagonal of its inverse is
    taken to second order in the correlations, which are weak between an examiner and an item.
    """
    parts = [_indicators(codes) for codes in (stratum, first, second)]
    design = sparse.hstack(parts, format="csr")
    part = np.repeat(range(3), [each.shape[1] for each in parts])
    effects, variances = np.zeros(len(part)), np.array([INTERCEPT_SD**2, 1, 1])
    for _ in range(200):
        p, prior = expit(design @ effects), 1 / variances[part]
        hessian = design.T @ sparse.diags_array(p * (1 - p)) @ design + sparse.diags_array(prior)
        alone = 1 / hessian.diagonal()
        slope = design.T @ (y - p) - prior * effects
        step = cg(hessian, slope, rtol=1e-3, M=sparse.diags_array(alone))[0]
        longest = abs(step).max()
        effects += step / max(longest, 1)
        if longest > 0.5:
            continue
        doubt = alone**2 * (hessian.power(2) @ alone)
        freedom = np.bincount(part, 1 - prior * doubt)[1:].clip(0)
        # One imagined effect of size 1 keeps a variance off 0 where the data say little.
        updated = (np.bincount(part, effects**2)[1:] + 1) / (freedom + 1)
        change = abs(np.log(updated / variances[1:])).max()
        variances[1:] = updated
        if max(longest, change) < 1e-3:
            break
    return [effects[part == 1], effects[part == 2]], np.sqrt(variances[1:]).tolist()


def _indicators(codes: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
