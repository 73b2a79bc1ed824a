"""Pressure, gait, stature, and the speed of a search among 10,000.

python -m benchmarks.feet [pressure] [gait] [stature] [speed] [--all-methods] [--enrolled 10000]
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.common import cpu_seconds, data, print_table
from tread.analysis.kinds import load_kind
from tread.analysis.kinds.contract import Evidence, Tile
from tread.formats.errors import TreadError
from tread.stats.accuracy import auc_and_eer


def score_all(method, items, sources):
    """All pairs, and their items' sources. An item that is refused scores lowest with all.

    A method that learns does so from every second source, and is tested on the others.
    """
    prepared = []
    for item in items:
        try:
            prepared.append(method.prepare(item))
        except TreadError:
            prepared.append(None)
    usable, tested = np.array([p is not None for p in prepared]), np.ones(len(prepared), bool)
    if method.learning:
        tested = np.unique(sources, return_inverse=True)[1] % 2 == 0
        known = np.flatnonzero(usable & ~tested)
        learned = method.learning.fit(
            [prepared[i] for i in known], [f"s{s}" for s in sources[known]]
        )
        method = method.learning.bind(learned)
    good = [prepared[i] for i in np.flatnonzero(usable & tested)]
    tile = method.compare(good, good, np.triu(np.ones((len(good),) * 2, bool), 1))

    def with_gaps(values):
        whole = np.full((tested.sum(),) * 2, np.nan, np.float32)
        whole[np.ix_(usable[tested], usable[tested])] = values
        return whole

    features = {name: with_gaps(values) for name, values in tile.features.items()}
    return Tile(with_gaps(tile.score), features), sources[tested]


def error_rates(score, sources, pairs=True):
    """The equal error rate, and the false non-match rate at 0.1% false matches, in percent."""
    score, mated = np.nan_to_num(score, nan=-1e9), sources[:, None] == sources
    pairs = np.triu(np.ones_like(mated), 1) & pairs
    mates, others = score[pairs & mated], score[pairs & ~mated]
    missed = np.mean(mates <= np.quantile(others, 0.999, method="higher"))
    return 100 * float(auc_and_eer(mates, others)[1]), 100 * float(missed)


def pressure(options):
    folder, kind, rng = data("pressure-steps"), load_kind("pressure"), np.random.default_rng(7)
    steps = pd.read_csv(folder / "manifest.csv")

    def turned(file):
        peak = np.pad(cv2.imread(str(folder / file), cv2.IMREAD_UNCHANGED), ((6, 6), (21, 21)))
        turn = cv2.getRotationMatrix2D((37, 37), rng.uniform(-30, 30), 1)
        image = cv2.imencode(".png", cv2.warpAffine(peak, turn, (75, 75)))[1].tobytes()
        return kind.read(Evidence(image, ppi=5))

    items, sources, speed = [*map(turned, steps["file"])], *steps[["source", "speed"]].to_numpy().T
    across = np.outer(speed == "slow", speed == "fast")
    rows = [["target", 1.5, 2.0, 0.1]]
    for name in ["detail", "peak", "shape-index"] if options.all_methods else ["detail"]:
        score = score_all(kind.method(name), items, sources)[0].score
        # Templates of five steps at one speed, compared by the mean of their 25 scores.
        fives = np.lexsort((speed, sources)).reshape(-1, 5)
        pooled = score[fives[:, None, :, None], fives[None, :, None]].mean(axis=(2, 3))
        cases = (
            (score, sources),
            (score, sources, across | across.T),
            (pooled, sources[fives[:, 0]]),
        )
        rows.append([name, *(error_rates(*case)[0] for case in cases)])
    print_table(["real, EER %", "all pairs", "slow against fast", "five against five"], rows)


def gait(options):
    from tread.workflows.index import index as build_index
    from tread.workflows.search import search

    folder, names = data("gait-usf"), list(load_kind("gait").methods)
    queries = pd.read_csv(folder / "queries.csv").query("~source.str.startswith('x')")
    needs_more = ("view-transform", "side-view", "height-stride")
    rows = [["target", "cycle", *[""] * 5, 66.0], ["target", "sequence", *[""] * 5, 77.0]]
    for name in [n for n in names if n not in needs_more] if options.all_methods else names[:1]:
        with tempfile.TemporaryDirectory() as index:
            build_index(folder / "gallery.csv", kind="gait", method=name, out=index, workers=1)
            for unit, column in (("cycle", "file"), ("sequence", "sequence")):
                template = None if unit == "cycle" else column
                hits = search(index, folder / "queries.csv", top=1, template=template, workers=1)
                asked = queries.drop_duplicates(column)
                best = hits.set_index("sequence_query" if template else "query")["source_item"]
                right = asked[column].map(best) == asked["source"]
                by_probe = (100 * right.fillna(False).groupby(asked["probe"]).mean()).round(1)
                rows.append([name, unit, *by_probe, round(by_probe.mean(), 1)])
    print_table(["real, rank 1 %", "by", *"abdfg", "mean"], rows)


def stature(options):
    from tread.workflows.stature import estimate_stature, fit_stature

    folder = data("stature")
    model = fit_stature(
        folder / "ansur2.csv",
        population="US Army soldiers aged 17 to 58 (ANSUR II, 2012; public domain)",
        measures=["foot_length_mm", "foot_breadth_mm", "heel_breadth_mm", "ball_length_mm"],
    )
    rows = [["target", "", 48.0, "", "94 to 96", "", ""]]
    for fit in model.validation:
        name = f"ANSUR II, 10 folds, {len(fit['measures'])} measure(s)"
        shares = 100 * fit["coverage"], "", 100 * fit["sex_correct"]
        rows.append([name, "", fit["rmse_mm"], "", *shares])
    others = {
        name: pd.read_csv(folder / f"{name}.csv") for name in ("stepup", "rohren", "children")
    }

    def estimates(name, biases=()):
        """For one sample, from the model that allows for populations with such biases."""
        wide = model.model_copy(update={"biases_mm": list(biases)})
        found = estimate_stature(others[name].drop(columns=["stature_mm", "sex"]), model=wide)
        found = found.join(others[name][["stature_mm", "sex"]]).dropna(subset="low_mm")
        return found.assign(error=found["stature_estimate_mm"] - found["stature_mm"])

    bias = {name: float(estimates(name)["error"].mean().round()) for name in others}
    for name, people in others.items():  # each sample's allowance comes from the other two
        found = estimates(name, (mm for other, mm in bias.items() if other != name))
        shares = [
            found["stature_mm"].between(found[f"low{which}_mm"], found[f"high{which}_mm"]).mean()
            for which in ("_within", "")
        ]
        shares.append(((found["probability_male"] > 0.5) == (found["sex"] == "male")).mean())
        figures = 100 * len(found) / len(people), (found["error"] ** 2).mean() ** 0.5, bias[name]
        rows.append([name, *map(float, (*figures, *np.multiply(100, shares)))])
    covered = ["within limits %", "covered %"]
    print_table(["real", "answered %", "RMSE mm", "bias mm", *covered, "sex correct %"], rows)
    if options.ship:
        shipped = model.model_copy(update={"biases_mm": [*bias.values()]})
        file = Path(__file__).parents[1] / "tread/stats/stature_ansur2.json"
        file.write_text(shipped.model_dump_json() + "\n")


def speed(options):
    """A whole search, from opening the index, for a query that is not in the cache."""
    from tread.workflows.index import index as build_index
    from tread.workflows.search import search

    rows = []
    for name in ("pressure", "gait", "barefoot"):
        if options.kind not in (None, name):
            continue
        with tempfile.TemporaryDirectory() as folder:
            manifest = load_kind(name).simulate(
                folder, groups=options.enrolled // 2, repeats=1 + (name == "gait")
            )
            build_index(manifest, kind=name, out=Path(folder, "index"))
            query = load_kind(name).simulate(Path(folder, "query"), groups=1, seed=1, repeats=1)
            one = (
                pd.read_csv(query)
                .iloc[:1]
                .assign(file=lambda t, q=query: f"{q.parent}/" + t["file"])
            )
            seconds = cpu_seconds(lambda f=folder, one=one: search(Path(f, "index"), one, top=10))
            rows.append([name, options.enrolled, seconds, 1.0])
    print_table(["simulated", "enrolled", "CPU seconds a query", "target"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["pressure", "gait", "stature", "speed"])
    parser.add_argument("--all-methods", action="store_true")
    parser.add_argument("--enrolled", type=int, default=10_000)
    parser.add_argument("--ship", action="store_true", help="rebuild the shipped stature model")
    parser.add_argument("--kind", help="time this kind only")
    options = parser.parse_args()
    for part in options.parts:
        {"pressure": pressure, "gait": gait, "stature": stature, "speed": speed}[part](options)
        print()
