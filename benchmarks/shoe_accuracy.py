"""AUC of the default shoe method, mates against close non-mates, on real scans.

python -m benchmarks.shoe_accuracy
"""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.common import data, print_table
from tread import TreadError
from tread.analysis.kinds.contract import Evidence
from tread.analysis.kinds.shoe.matcher import compare_pair, prepare
from tread.analysis.kinds.shoe.reading import read

RULER_PX = 170  # at 300 ppi


def load(name, *, scaled_only=False):
    """The manifest of a data set, with each decoded scan."""
    table = pd.read_csv(data(name) / "manifest.csv", dtype={"group": str})
    if scaled_only:
        table = table.dropna(subset="ppi").reset_index(drop=True)
    files = [(data(name) / file).read_bytes() for file in table.file]
    mirrored = table.reindex(columns=["mirrored"]).mirrored == "yes"
    items = zip(files, table.ppi, mirrored, strict=True)
    return table.assign(scan=[read(Evidence(*item)) for item in items])


def half(scan, rng, *, heel):
    """The toe or heel half of the print, turned by a random angle."""
    page = scan.pixels[RULER_PX:-RULER_PX, RULER_PX:-RULER_PX]
    inked = np.flatnonzero((page < 128).mean(axis=1) > 0.02)
    middle = (inked[0] + inked[-1]) // 2
    part = page[middle:] if heel else page[:middle]
    side = round(np.hypot(*part.shape))
    centre = np.array(part.shape[::-1]) / 2
    turn = cv2.getRotationMatrix2D(centre, rng.uniform(0, 360), 1)
    turn[:, 2] += side / 2 - centre
    return replace(scan, pixels=cv2.warpAffine(part, turn, (side, side), borderValue=255))


def blurred(scan, rng):
    soft = cv2.GaussianBlur(scan.pixels, (0, 0), 0.35 / 25.4 * scan.ppi)
    noise = 15 * rng.standard_normal(soft.shape, np.float32)
    return replace(scan, pixels=cv2.add(soft, noise, dtype=cv2.CV_8U))


def near_the_print(scan):
    dark = cv2.blur(scan.pixels, (9, 9)) < 170
    dark[:RULER_PX] = dark[-RULER_PX:] = dark[:, :RULER_PX] = dark[:, -RULER_PX:] = False
    return cv2.dilate(dark.astype(np.uint8), np.ones((25, 25), np.uint8)) > 0


def pasted(scan, donor):
    """The print on the ruler, dust and scratches of another scan."""
    background = np.where(near_the_print(donor), 255, donor.pixels).astype(np.uint8)
    rows, columns = np.minimum(background.shape, scan.pixels.shape)
    ink = np.where(near_the_print(scan), scan.pixels, 255)[:rows, :columns]
    background[:rows, :columns] = np.minimum(background[:rows, :columns], ink)
    return replace(scan, pixels=background)


def prepared(scans):
    def attempt(scan):
        try:
            return prepare(scan)
        except TreadError:
            return None

    return [attempt(scan) for scan in scans]


def scored(table, first, second, pairs):
    """A row per pair. One without a score gets the lowest."""
    a, b = (table.iloc[list(side)].reset_index(drop=True) for side in zip(*pairs, strict=True))
    scores = [
        compare_pair(first[i], second[j]).score if first[i] and second[j] else -1 for i, j in pairs
    ]
    both = a.add_suffix("_a").join(b.add_suffix("_b"))
    return both.assign(score=np.nan_to_num(scores, nan=-1), mates=a.source == b.source)


def sharing(table, *columns):
    keys = list(table[list(columns)].itertuples(index=False))
    return [(i, j) for i, j in itertools.combinations(range(len(keys)), 2) if keys[i] == keys[j]]


def row(name, pairs, target=""):
    counts = [int(pairs.mates.sum()), int((~pairs.mates).sum())]
    return [name, *counts, float(roc_auc_score(pairs.mates, pairs.score)), target]


def strata(pairs, note="", targets=(0.999, 0.998, 0.90, 0.93)):
    same = pairs.visit_a == pairs.visit_b
    new = (pairs.visit_a == 1) | (pairs.visit_b == 1)
    names = "same visit", "worn, different visits", "new against worn", "all pairs of one class"
    parts = pairs[same], pairs[~same & ~new], pairs[~same & new], pairs
    for name, part, target in zip(names, parts, targets, strict=True):
        yield row(name + note, part, target)


def longitudinal():
    scans, rng = load("shoe-scans"), np.random.default_rng(0)
    clean, close = prepared(scans.scan), sharing(scans, "class")
    yield from strata(scored(scans, clean, clean, close))
    wider = scored(scans, clean, clean, sharing(scans, "model", "foot"))
    yield from strata(wider, ", with the next half size", [""] * 4)

    # Non-mates share one background, and mates never do.
    one, other = (prepared(pasted(scan, scans.scan[k]) for scan in scans.scan) for k in (0, 40))
    alike, unlike = scored(scans, one, one, close), scored(scans, one, other, close)
    control = pd.concat([alike[~alike.mates], unlike[unlike.mates]])
    yield from strata(control, ", on swapped backgrounds")
    del one, other

    steps = [
        (i, j)
        for i, j in sharing(scans, "class", "visit")
        if scans.replicate[i] != scans.replicate[j]
    ]
    steps += [(j, i) for i, j in steps]
    for name, degrade, target in (
        ("toe half, at any angle", lambda scan: half(scan, rng, heel=False), 0.97),
        ("heel half, at any angle", lambda scan: half(scan, rng, heel=True), 0.97),
        ("blur of σ = 0.35 mm, with noise", lambda scan: blurred(scan, rng), 0.95),
    ):
        yield row(name, scored(scans, prepared(map(degrade, scans.scan)), clean, steps), target)


def other_collections():
    for name in ("shoe-scans-reu", "shoe-weight"):
        scans = load(name)
        clean = prepared(scans.scan)
        pairs = scored(scans, clean, clean, list(itertools.combinations(range(len(scans)), 2)))
        yield row(f"{name}, all pairs", pairs)
        close = (pairs.model_a == pairs.model_b) & (pairs.foot_a == pairs.foot_b)
        yield row(f"{name}, one model and foot", pairs[pairs.mates | close])


def pairs_sharing(scans, column):
    clean = prepared(scans.scan)
    return scored(scans, clean, clean, sharing(scans, column))


def score_range(title, scores):
    return [title, len(scores), *np.quantile(scores, [0, 0.5, 1]).round(2).tolist()]


def capture_methods():
    """Scores, as these shoes have no close non-mates for an AUC. Their two photos have no scale."""
    mates = pairs_sharing(load("shoe-methods", scaled_only=True), "source")
    methods = mates[["method_a", "method_b"]].apply(sorted, axis=1).str.join(" and ")
    for both, scores in mates.score.groupby(methods):
        yield score_range(f"mates, {both}", scores)
    close = pairs_sharing(load("shoe-scans"), "class")
    yield score_range("close non-mates, both scans", close.score[~close.mates])


if __name__ == "__main__":
    print_table(
        ["pairs", "mates", "non-mates", "AUC", "target"], [*longitudinal(), *other_collections()]
    )
    print_table(["pairs", "count", "lowest score", "median", "highest"], capture_methods())
