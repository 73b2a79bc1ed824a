"""How the groups differ: principal components, clusters and three classifiers. No test is here."""

import itertools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.tree import DecisionTreeClassifier

from tread.stats.effects.design import Design
from tread.stats.effects.permutation import standardised

MAX_POINTS = 2000
MAX_LEAVES = 300
FOLDS = 5


def describe_groups(design: Design, rng: np.random.Generator) -> dict[str, Any]:
    """All on the standardised features less their stratum's mean, of up to 2,000 observations."""
    drawn = rng.permutation(len(design.a))[:MAX_POINTS]
    points, labels = standardised(design)[drawn], np.asarray(design.labels(), str)[drawn]
    features = list(design.scores)
    pca = PCA(min(2, *points.shape), svd_solver="full").fit(points)
    components = [f"PC{number + 1}" for number in range(pca.n_components_)]
    merges, leaves = linkage(points[:MAX_LEAVES], "ward"), labels[:MAX_LEAVES]
    clusters = fcluster(merges, len(set(leaves)), "maxclust")
    folds = rng.permutation(len(design.occasions["unit"].unique())) % FOLDS
    # Discriminant analysis fails where no group has any spread at all.
    shaken = points + rng.normal(0, 1e-6, points.shape)
    return {
        "pca": {
            "explained": pca.explained_variance_ratio_,
            "loadings": _by_feature(features, pca.components_, components),
            "points": pd.DataFrame(pca.transform(points), columns=components).assign(label=labels),
        },
        "clustering": {
            "adjusted_rand": adjusted_rand_score(leaves, clusters),
            "linkage": merges,
            "labels": leaves,
        },
        "classifiers": _classifiers(
            shaken, labels, features, np.sort(folds[np.array(design.sides("unit"))[:, drawn]], 0)
        ),
    }


def _fit(points: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    classes = len(set(labels))
    if not 1 < classes < len(labels):
        return {}
    codes = np.unique(labels, return_inverse=True)[1]
    models = {
        "discriminant": LinearDiscriminantAnalysis(priors=np.full(classes, 1 / classes)),
        "tree": DecisionTreeClassifier(
            max_depth=3, min_samples_leaf=2, class_weight="balanced", random_state=0
        ),
        "logistic": LogisticRegression(class_weight="balanced", max_iter=1000),
    }
    with warnings.catch_warnings():  # many small groups, such as wearers, are groups all the same
        warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
        return {name: model.fit(points, codes) for name, model in models.items()}


def _classifiers(
    points: np.ndarray, labels: np.ndarray, features: list[str], folds: np.ndarray
) -> dict[str, Any] | None:
    """Accuracy is the mean over groups, from models that saw neither unit of an observation."""
    if not (models := _fit(points, labels)):
        return None
    right = pd.DataFrame(np.nan, range(len(labels)), list(models))
    for held in itertools.combinations_with_replacement(range(FOLDS), 2):
        test, train = np.equal(folds.T, held).all(axis=1), ~np.isin(folds, held).any(axis=0)
        for name, model in (_fit(points[train], labels[train]) if test.any() else {}).items():
            guesses = np.unique(labels[train])[model.predict(points[test])]
            right.loc[test, name] = (guesses == labels[test]).astype(float)
    names, axes = np.unique(labels), models["discriminant"].scalings_.T[:2]
    odds = models["logistic"].coef_  # with two groups, those of the second only
    return {
        "accuracy": right.groupby(labels).mean().mean().to_dict(),
        "chance": 1 / len(names),
        "discriminant": _by_feature(features, axes, ["LD1", "LD2"][: len(axes)]),
        "tree": pd.DataFrame(
            _rules(models["tree"].tree_, features, names), columns=["if", "then", "observations"]
        ),
        "logistic": _by_feature(features, odds, [f"for {name}" for name in names[-len(odds) :]]),
    }


def _rules(tree: Any, features: list[str], names: Any, node: int = 0, path: tuple = ()) -> list:
    if tree.children_left[node] < 0:
        return [(" and ".join(path), names[tree.value[node].argmax()], tree.n_node_samples[node])]
    rules = []
    for child, sign in ((tree.children_left[node], "≤"), (tree.children_right[node], ">")):
        test = f"{features[tree.feature[node]]} {sign} {tree.threshold[node]:.2f}"
        rules += _rules(tree, features, names, child, (*path, test))
    return rules


def _by_feature(features: list[str], rows: np.ndarray, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame({"feature": features} | dict(zip(names, rows, strict=True)))
