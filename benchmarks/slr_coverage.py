"""Coverage of the 95% SLR interval on simulated dependent scores whose true ratio is known.

python -m benchmarks.slr_coverage [--runs 400] [--method kernel] [--gaps]
"""

import argparse
import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import norm

from benchmarks.common import print_table
from tread.stats.population import collect_pairs
from tread.stats.slr.model import fit_model
from tread.stats.slr.ratio import WIDENING, fit_ratio
from tread.stats.slr.simulation import SHAPES, SimulatedStudy
from tread.stats.slr.study import TRUE_LOG10_LRS as TRUE


def setting(study: SimulatedStudy, method: str, runs: int, seed: int) -> list[object]:
    design, rng, ends = collect_pairs(study.table()), np.random.default_rng(seed), []
    at = np.array([[study.score_at(true)] for true in TRUE])
    for _ in range(runs):
        ours = fit_ratio(replace(design, values=study.scores(rng)[:, None]), method=method)
        plain = ours.model_copy(update={"t": ours.t / WIDENING})
        ends.append([ours(at)[1:3], plain(at)[1:3]])
    low, high = np.moveaxis(ends, 2, 0)
    covered, width = ((low <= TRUE) & (high >= TRUE)).mean(axis=0), (high - low).mean(axis=(0, 2))
    shares = [f"{share:.1%}" for share in (*covered[0], covered[1].min())]
    return [study.shape, 2 * study.wearers, *shares, f"{width[0] / width[1]:.2f}"]


def with_gaps(fall: float, runs: int, seed: int) -> list[object]:
    """Two visits 100 days apart, across which the mates' mean score of 3 falls by `fall`."""
    study, rng, hits = SimulatedStudy(20), np.random.default_rng(seed), []
    table = study.table()
    visit_a, visit_b = (table[f"item_{side}"].cat.codes % 2 for side in "ab")
    design = collect_pairs(table.assign(gap_days=100.0 * (visit_a != visit_b)))
    cases = []
    for days, mean in ((0, 3), (100, 3 - fall)):
        scores = np.linspace(-1.5, 4, 5000)
        true = (norm(mean, 1.2).logpdf(scores) - norm.logpdf(scores)) / np.log(10)
        rising = slice(true.argmin(), None)
        cases += [(days, np.interp(at, true[rising], scores[rising]), at) for at in TRUE]
    case = pd.DataFrame(cases, columns=["gap_days", "score", "true"])
    for _ in range(runs):
        scores = study.scores(rng) - fall * (design.mated & (design.gap_days > 0))
        model = fit_model(replace(design, values=scores[:, None]))
        found = model.apply(case), model.apply(case.drop(columns="gap_days"))
        hits.append([case["true"].between(each["low"], each["high"]) for each in found])
    worst = np.mean(hits, axis=0).reshape(4, -1).min(axis=1)
    return [fall, *(f"{share:.1%}" for share in worst)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--method", default="kernel")
    parser.add_argument("--gaps", action="store_true", help="mates' scores fall with the time gap")
    asked = parser.parse_args()
    if asked.gaps:
        print("Simulated. The worst coverage of the three ratios, at each gap.\n")
        print_table(
            ["fall", "0 days", "100 days", "0 days, withheld", "100 days, withheld"],
            (with_gaps(fall, asked.runs, 3000 + k) for k, fall in enumerate((0, 0.25, 0.5, 1))),
        )
        raise SystemExit
    print("Simulated. Target: at least 92%, at most 1.25 times as wide as the plain jackknife.\n")
    print_table(
        ["scores", "sources", "SLR 1/10", "SLR 1", "SLR 10", "plain jackknife, worst", "width"],
        (
            setting(SimulatedStudy(wearers, shape=shape), asked.method, asked.runs, 1000 + seed)
            for seed, (shape, wearers) in enumerate(itertools.product(SHAPES, (10, 20, 40)))
        ),
    )
