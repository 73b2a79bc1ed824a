"""From a tile's features to the chance of each element: one classifier an element."""

import json
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from tread.analysis.kinds.outsole.photos import ELEMENTS
from tread.formats.errors import TreadError
from tread.stats.classifiers import Arrays, checked, class_scores, to_arrays

FORMAT, VERSION = "tread-elements", 1
BACKBONES = {"dinov2": "dinov2", "vgg16": "vgg16", "vgg16-forest": "vgg16"}
FEATURES = {"dinov2": 4 * 384 + len(ELEMENTS), "vgg16": 2 * 512}
FOLDS = 10
# From the shipped head's outputs to chances: one logistic curve, fitted to CoNNOR's labelled crops.
SHIPPED_SLOPE, SHIPPED_MIDDLE = 6.6, 0.49
SHIPPED_WEIGHT = 12  # each of its outputs counts as much as 144 of the backbone's features


class Head(NamedTuple):
    arrays: Arrays
    slope: float
    intercept: float


class Model(NamedTuple):
    backbone: str = "dinov2"
    heads: Mapping[str, Head] | None = None  # None for the model that ships

    @property
    def elements(self) -> list[str]:
        return list(self.heads or ELEMENTS)

    def chances(self, features: np.ndarray) -> np.ndarray:
        if not self.heads:
            return expit(SHIPPED_SLOPE * (features[:, -len(ELEMENTS) :] - SHIPPED_MIDDLE))
        odds = [
            h.slope * class_scores(h.arrays, features)[:, 1] + h.intercept
            for h in self.heads.values()
        ]
        return expit(np.column_stack(odds))

    def as_json(self, **facts: Any) -> bytes:
        heads = {name: head._asdict() for name, head in (self.heads or {}).items()}
        model = {"format": FORMAT, "version": VERSION, "backbone": self.backbone, **facts}
        return json.dumps(model | {"heads": heads}, default=np.ndarray.tolist).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Model":
        try:
            model = json.loads(data)
            if (model["format"], model["version"], model.get("usable", True)) != (
                FORMAT,
                VERSION,
                True,
            ):
                raise ValueError
            size = FEATURES[model["backbone"]]
            heads = {
                name: Head(
                    checked(head["arrays"], size), float(head["slope"]), float(head["intercept"])
                )
                for name, head in model["heads"].items()
            }
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise TreadError(
                "it is no usable model. Make one with tread elements train."
            ) from error
        return cls(model["backbone"], heads)


def fit_head(
    features: np.ndarray, present: np.ndarray, sources: np.ndarray, classifier: str, seed: int
) -> tuple[Head, np.ndarray]:
    """The head, and each crop's score by a head that saw nothing of its source."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedGroupKFold

    count = min(FOLDS, *(len(set(sources[side])) for side in (present, ~present)))
    folds, unseen = (
        StratifiedGroupKFold(count, shuffle=True, random_state=seed),
        np.zeros(len(present)),
    )
    for train, test in folds.split(features, present, sources):
        if 0 < present[train].mean() < 1:
            arrays = _fit(features[train], present[train], classifier, seed)
            unseen[test] = class_scores(arrays, features[test])[:, 1]
    # The weight weakens the penalty, whose own parameter differs between scikit-learn's versions.
    platt = LogisticRegression().fit(unseen[:, None], present, np.full(len(present), 100))
    arrays = _fit(features, present, classifier, seed)
    return Head(arrays, platt.coef_.item(), platt.intercept_.item()), unseen


def _fit(features: np.ndarray, present: np.ndarray, classifier: str, seed: int) -> Arrays:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import RidgeClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(features)
    if classifier == "dinov2":
        scaler.scale_[-len(ELEMENTS) :] /= SHIPPED_WEIGHT
    head = {
        "dinov2": RidgeClassifier(2 * features.shape[1]),
        "vgg16": MLPClassifier(
            (32,), alpha=1, max_iter=40, batch_size=min(64, len(present)), random_state=seed
        ),
        "vgg16-forest": RandomForestClassifier(100, min_samples_leaf=2, random_state=seed),
    }[classifier]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        head.fit(scaler.transform(features), present)
    return to_arrays(make_pipeline(scaler, head))
