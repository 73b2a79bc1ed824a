"""The default: a weighted sum of matchers of shape and of skin, which err on different prints.

`model.json` holds the weights and the axes of the edge matcher, fitted to simulated feet by
`benchmarks/barefoot.py --fit`. A matcher that a pair cannot use adds nothing.
"""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from importlib import resources

import cv2
import numpy as np

from tread.analysis.kinds.barefoot import shape, skin
from tread.analysis.kinds.barefoot.landmarks import landmarks_of
from tread.analysis.kinds.barefoot.minutiae import find_minutiae, shared_minutiae
from tread.analysis.kinds.barefoot.reading import Page, footprint_of
from tread.analysis.kinds.contract import FirstPass, Method, Prepared, Tile
from tread.analysis.kinds.vectors import stacked
from tread.analysis.steps.learners import cosine, manhattan, unit

FEATURES = {
    "edges": "likeness of the sole's edge and the toes, discounting how prints of one foot vary",
    "outline": "likeness of the registered outlines",
    "toes": "likeness of the toes' lengths, angles and shapes",
    "creases": "correlation of the creases",
    "wavelet": "correlation of the skin's mottling",
    "texture": "correlation of the skin's roughness",
    "minutiae": "ridge endings and forks that the balls share",
    "same_side": "1 if both are left feet or both right, else 0",
}
OTHER_SIDE = -30.0  # a person's two feet are alike in shape, but they are not one source
PER_MINUTIA, CHANCE_MINUTIAE = 0.5, 6


@functools.cache
def model() -> dict:
    return json.loads(resources.files(__package__).joinpath("model.json").read_bytes())


def prepare(page: Page) -> Prepared:
    marks = landmarks_of(footprint_of(page))
    found = {
        name: np.asarray(getattr(shape, name)(marks), np.float32)
        for name in ("edges", "outline", "toes")
    }
    if skin.shows_skin(marks):
        for name in ("creases", "wavelet", "texture"):
            values = getattr(skin, name)(marks)
            found[name] = np.asarray(
                np.rint(values * (127 / (np.abs(values).max() + 1e-9))), np.int8
            )
    left = np.array([marks.print_.pose.side == "left"])
    return found | {"minutiae": find_minutiae(marks.print_), "left": left}


def centred_edges(edges: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """A toe that left no mark is taken to depart from the average as the other toes do."""
    found = edges - centre
    toes = found[:, :20].reshape(-1, 5, 4)
    others = np.nansum(toes, axis=1, keepdims=True) / (
        np.isfinite(toes).sum(1, keepdims=True) + 0.5
    )
    return np.c_[np.where(np.isnan(toes), others, toes).reshape(-1, 20), found[:, 20:]]


def edge_likeness(a: np.ndarray, b: np.ndarray, fitted: Mapping | None = None) -> np.ndarray:
    return cosine(*(_on_axes(edges, fitted or model()) for edges in (a, b)))


def _on_axes(edges: np.ndarray, fitted: Mapping) -> np.ndarray:
    return centred_edges(edges, np.array(fitted["centre"])) @ np.array(fitted["axes"])


def _edge_trust(a: Sequence[Prepared], b: Sequence[Prepared], fitted: Mapping) -> np.ndarray:
    """The share of its weight that the edge matcher keeps, from 0 to 1.

    Its axes hold for prints like those that they were fitted to. A print that lies k times as far
    out as those do is taken to be k times as noisy, and evidence falls with the variance. Otherwise
    two feet would count as alike for being unlike the simulator's in the same way.
    """
    far_a, far_b = (
        np.linalg.norm(_on_axes(stacked(side, "edges"), fitted), axis=1) / fitted["usual_distance"]
        for side in (a, b)
    )
    return 2 / np.add.outer(far_a.clip(1) ** 2, far_b.clip(1) ** 2)


def matchers(
    a: Sequence[Prepared], b: Sequence[Prepared], fitted: Mapping
) -> dict[str, np.ndarray]:
    """Each matcher's scores; NaN where it cannot be used. Distances count by their logarithm."""

    def scores(name: str, similarity: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        found = np.full((len(a), len(b)), np.nan, np.float32)
        rows, columns = ([k for k, item in enumerate(side) if name in item] for side in (a, b))
        if rows and columns:
            stacks = stacked([a[k] for k in rows], name), stacked([b[k] for k in columns], name)
            found[np.ix_(rows, columns)] = similarity(*stacks)
        return found

    return {
        "edges": scores("edges", lambda p, q: -np.log(1.05 - edge_likeness(p, q, fitted))),
        "outline": scores("outline", lambda p, q: -np.log(1.02 - cosine(p, q))),
        "toes": scores("toes", lambda p, q: -np.log(0.1 - manhattan(p, q))),
        "creases": scores("creases", skin.best_shifts),
        "wavelet": scores("wavelet", lambda p, q: skin.best_shifts(p, q, reach=1)),
        "texture": scores("texture", cosine),
    }


def compare(a: Sequence[Prepared], b: Sequence[Prepared], wanted: np.ndarray) -> Tile:
    fitted = model()
    found = matchers(a, b, fitted)
    weights = dict(fitted["weights"])
    weights["edges"] *= _edge_trust(a, b, fitted)
    score = np.zeros(wanted.shape)
    for name, values in found.items():
        score += weights[name] * np.nan_to_num(values - fitted["neutral"][name])
    same_side = stacked(a, "left") == stacked(b, "left").T
    shared = np.full(wanted.shape, np.nan, np.float32)
    ridged_a, ridged_b = (np.array([len(item["minutiae"]) > 0 for item in side]) for side in (a, b))
    for i, j in np.argwhere(wanted & same_side & np.outer(ridged_a, ridged_b)):
        shared[i, j] = shared_minutiae(a[i]["minutiae"], b[j]["minutiae"])
    score += PER_MINUTIA * np.fmax(shared - CHANCE_MINUTIAE, 0) + OTHER_SIDE * ~same_side
    features = found | {"minutiae": shared, "same_side": same_side.astype(np.float32)}
    return Tile(score.astype(np.float32), features)


def _sketch(item: Prepared) -> np.ndarray:
    """Parts of length 1, so that the product of two sketches is a sum of correlations."""
    creases = np.zeros(2 * 48 * 24)
    if "creases" in item:
        creases = np.ravel(
            [cv2.pyrDown(np.asarray(plane, np.float32)) for plane in item["creases"][:2]]
        )
    parts = unit(_on_axes(item["edges"][None], model())[0]), unit(item["outline"]), unit(creases)
    return np.concatenate([*parts, np.where(item["left"], 1, -1)], dtype=np.float16)


def _scan(query: Prepared) -> Callable[[np.ndarray], np.ndarray]:
    sketch = _sketch(query).astype(np.float32)
    return lambda sketches: sketches.astype(np.float32) @ sketch


FUSED = Method(
    2,
    prepare,
    compare,
    FEATURES,
    max_tile_items=256,
    first_pass=FirstPass(_sketch, _scan),
    indexes_since=1,
)
