"""Bare feet: every matcher on simulated prints, and the shape matchers on real pressure images.

python -m benchmarks.barefoot [--people 1000] [--others 100] [--ridges 20]
python -m benchmarks.barefoot --fit     rebuilds the default method's model.json
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.common import data, print_table
from benchmarks.feet import error_rates, score_all
from tread.analysis.kinds.barefoot import KIND, fused
from tread.analysis.kinds.barefoot.reading import Page
from tread.analysis.kinds.barefoot.simulator import draw_print
from tread.analysis.kinds.contract import Evidence
from tread.analysis.kinds.vectors import stacked
from tread.analysis.steps.learners import discriminants, source_means
from tread.formats.tables import read_table

FIT_SEED, TEST_SEED = 1, 0  # different people
HEADER = ["method", "EER %", "FNMR % at 0.1% FMR"]


def pages(people, seed, ppi=75):
    for person, repeat in np.ndindex(people, 3):
        yield Page(draw_print(person, "right", repeat, seed=seed, ppi=ppi), ppi)


def edge_axes(items):
    """Fisher's axes of three prints a person, each weighted by how well it tells people apart."""
    sources, centre = np.arange(len(items)) // 3, np.nanmean(stacked(items, "edges"), axis=0)
    edges = fused.centred_edges(stacked(items, "edges"), centre)
    means = source_means(edges, sources)
    residuals = edges - means[sources]
    axes = discriminants(residuals.T @ residuals / (2 * len(means)), means, ridge=0.02, most=40)
    between = np.maximum((means @ axes).var(axis=0) - 1 / 3, 0.05)
    axes *= np.sqrt(between / (1 + 2 * between)) / (1 + between) ** 0.25
    return {
        "usual_distance": round(float(np.quantile(np.linalg.norm(edges @ axes, axis=1), 0.95)), 1),
        "centre": centre.round(2).tolist(),
        "axes": axes.round(4).tolist(),
    }


def fit(people=400):
    """The weights come from each half of the people, scored with the other half's axes."""
    from sklearn.linear_model import LogisticRegression

    items = [fused.prepare(page) for page in pages(people, FIT_SEED)]
    halves = items[: len(items) // 2], items[len(items) // 2 :]
    a, b = np.triu_indices(len(halves[0]), 1)
    found = [fused.matchers(one, one, edge_axes(other)) for one, other in (halves, halves[::-1])]
    scores = {name: np.concatenate([half[name][a, b] for half in found]) for name in found[0]}
    table, mated = np.stack(list(scores.values()), axis=1), np.tile(a // 3 == b // 3, 2)
    neutral = (np.nanmean(table[mated], axis=0) + np.nanmean(table[~mated], axis=0)) / 2
    spread = np.nanstd(table, axis=0)
    weights = LogisticRegression(C=0.001, class_weight="balanced")
    weights.fit(np.nan_to_num(table - neutral) / spread, mated)
    card = {
        "version": 1,
        "training_data": f"{people} people from this package's simulator (seed {FIT_SEED}), three "
        "prints each. No real data. MIT licence.",
        "rebuild": "python -m benchmarks.barefoot --fit",
        "weights": dict(zip(scores, np.float64(weights.coef_[0] / spread).round(3), strict=True)),
        "neutral": dict(zip(scores, np.float64(neutral).round(3), strict=True)),
    }
    Path(fused.__file__).with_name("model.json").write_text(json.dumps(card | edge_axes(items)))


def table(title, names, read_pages, sources):
    print(f"\n{title}\n")
    rows = []
    for name in names:
        method = KIND.method(name)
        tile, kept = score_all(method, read_pages(), sources)
        rows.append([name, *error_rates(tile.score, kept)])
        parts = tile.features.items()
        rows += [[f"its {n}", *error_rates(s, kept)] for n, s in parts if len(np.unique(s)) > 3]
    print_table(HEADER, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--others", type=int, default=100, help="people for the other methods")
    parser.add_argument("--ridges", type=int, default=20, help="people at 300 ppi")
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    if options.fit:
        return fit()

    if n := options.people:
        title = f"Simulated, {n} people, 75 ppi. Target: FNMR of 0.1%; no matcher's EER under 1%"
        table(title, ["fused"], lambda: pages(n, TEST_SEED), np.arange(3 * n) // 3)
    if n := options.others:
        drawn = list(pages(n, TEST_SEED))
        names = [name for name in KIND.methods if name not in ("minutiae", *fused.FEATURES)]
        title = f"Simulated, {n} people, 75 ppi. Condition: the widths' EER is 3% or more"
        table(title, names, lambda: drawn, np.arange(3 * n) // 3)
    if n := options.ridges:
        title = f"Simulated, {n} people, 300 ppi"
        table(title, ["fused"], lambda: pages(n, TEST_SEED, 300), np.arange(3 * n) // 3)

    folder = data("pressure-steps")
    steps = read_table(folder / "manifest.csv")
    names = ["fused", "widths", "geometry", "silhouette", "fourier"]
    for which, half in (("even", steps.iloc[::2]), ("odd", steps.iloc[1::2])):
        real = [KIND.read(Evidence((folder / file).read_bytes(), ppi=5)) for file in half["file"]]
        title = f"Real pressure images, 6 people, the {which} steps"
        table(title, names, real.copy, half["source"].to_numpy())


if __name__ == "__main__":
    main()
