"""Fit a classifier of mates against non-mates, and try it on units that it has not seen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from tread.formats.errors import TreadError
from tread.stats.accuracy import auc_and_eer
from tread.stats.classifiers import to_arrays
from tread.stats.learned.model import LearnedScore
from tread.stats.pairs import Pairs
from tread.stats.slr.validation import folds_of

_FOREST = {"n_estimators": 200, "min_samples_leaf": 3, "max_leaf_nodes": 512}
CLASSIFIERS = {
    "forest": ensemble.RandomForestClassifier(**_FOREST),
    "extra-trees": ensemble.ExtraTreesClassifier(**_FOREST),
    "boosting": ensemble.GradientBoostingClassifier(subsample=0.5, max_features="sqrt"),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=100, learning_rate=0.5),
    "tree": DecisionTreeClassifier(max_depth=4, min_samples_leaf=5),
    "logistic": LogisticRegression(max_iter=1000),
    "discriminant": LinearDiscriminantAnalysis("lsqr", "auto", priors=[0.5, 0.5]),
    "svm": SVC(),
    "network": MLPClassifier((16,), "tanh", solver="lbfgs", alpha=10, max_iter=1000),
}
MAX_FITTED = 10_000  # pairs of each class that one fit sees
MAX_SHUFFLED = 2_000  # pairs of each class on which importance is measured


@dataclass(frozen=True)
class Training:
    learned: LearnedScore  # from all pairs
    out_of_fold: np.ndarray  # each pair's score, from a fit that saw neither of its units
    importance: pd.DataFrame


def classifier_for(classifier: Any, seed: int, workers: int | None = None) -> Any:
    """`classifier` is a name in `CLASSIFIERS`, or a scikit-learn classifier of those families."""
    if isinstance(classifier, str) and classifier not in CLASSIFIERS:
        raise TreadError(f"There is no classifier {classifier!r}. Use {', '.join(CLASSIFIERS)}.")
    template = clone(CLASSIFIERS[classifier] if isinstance(classifier, str) else classifier)
    if "random_state" in template.get_params():
        template.set_params(random_state=seed)
    if classifier in ("forest", "extra-trees"):
        template.set_params(n_jobs=workers or -1)  # threads, which leave the result as it is
    return template


def train_score(pairs: Pairs, template: Any, *, folds: int, seed: int) -> Training:
    """For each pair of folds, fit on the pairs that touch neither, and score those between them."""
    for name, column in zip(pairs.features, pairs.values.T, strict=True):
        mates, others = np.unique(column[pairs.mated]), np.unique(column[~pairs.mated])
        if len(mates) == len(others) == 1 and abs(mates - others) > 0:
            raise TreadError(f"{name!r} is the truth itself, and no feature. Leave it out.")
    rng, splits = np.random.default_rng(seed), folds_of(pairs, folds=folds, seed=seed)
    held_out = [(test, _fit(rest, template, rng)[0]) for rest, test in splits]

    def out_of_fold(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        scores = np.full(len(rows), np.nan)
        for test, learned in held_out:
            scores[test[rows]] = learned.score(values[test[rows]])
        return scores

    learned, fitted = _fit(pairs, template, rng)
    rows = _draw(pairs.mated, MAX_SHUFFLED, rng)
    values, mated = pairs.values[rows], pairs.mated[rows]

    def auc(scores: np.ndarray) -> float:
        return auc_and_eer(scores[mated], scores[~mated])[0]

    whole, records = auc(out_of_fold(rows, values)), []
    gini = getattr(fitted, "feature_importances_", np.full(len(pairs.features), np.nan))
    for at, (name, column) in enumerate(zip(pairs.features, values.T, strict=True)):
        shuffled = values.copy()
        shuffled[:, at] = rng.permutation(column)
        sign = max((1, -1), key=lambda sign: auc(sign * column))
        loss = whole - auc(out_of_fold(rows, shuffled))
        records.append((name, loss, gini[at], auc(sign * column), sign > 0))
    names = ["feature", "auc_lost", "impurity", "auc_alone", "higher_in_mates"]
    importance = pd.DataFrame(records, columns=names).sort_values(
        ["auc_lost", "auc_alone"], ascending=False, ignore_index=True
    )
    return Training(learned, out_of_fold(np.arange(len(pairs)), pairs.values), importance)


def _fit(pairs: Pairs, template: Any, rng: np.random.Generator) -> tuple[LearnedScore, Any]:
    """Each class weighs the same, and within it each pair of sources."""
    pairs = pairs.take(_draw(pairs.mated, MAX_FITTED, rng))
    lacks = np.isnan(pairs.values)
    spread = pd.DataFrame(pairs.values).quantile([0, 0.5, 1]).fillna(0).to_numpy()
    learned = LearnedScore(spread, lacks[~pairs.mated & ~lacks.all(axis=1)].any(axis=0), {})
    pairs = pairs.take(learned.covers(pairs.values))
    if min(pairs.mated.sum(), (~pairs.mated).sum()) < 2:
        raise TreadError(
            "With a fold's wearers held out, too few mates or non-mates are left to train on, so "
            "no honest score can be learned. Add wearers, widen --non-mates, or raise --folds."
        )
    weight = pairs.count / np.bincount(pairs.source_pair, pairs.count)[pairs.source_pair]
    weight *= len(pairs) / 2 / np.bincount(pairs.mated, weight)[pairs.mated.astype(int)]
    fitted = clone(template)
    weights = {"fit__sample_weight": weight} if has_fit_parameter(fitted, "sample_weight") else {}
    pipeline = Pipeline([("scale", StandardScaler()), ("fit", fitted)])
    pipeline.fit(learned.inputs(pairs.values), pairs.mated, **weights)
    return replace(learned, classifier=to_arrays(pipeline)), fitted


def _draw(mated: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    drawn = [rng.permutation(np.flatnonzero(own))[:most] for own in (mated, ~mated)]
    return np.sort(np.concatenate(drawn))
