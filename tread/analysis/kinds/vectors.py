"""Methods made of a feature function and a shared way to compare, for any kind to use."""

import json
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tread.analysis.kinds.contract import (
    FirstPass,
    Learning,
    Method,
    Prepared,
    Tile,
)
from tread.analysis.steps import sequences
from tread.analysis.steps.learners import Learner, Similarity, euclidean, source_means
from tread.formats.errors import TreadError

Features = Callable[[Any], np.ndarray]  # takes what the kind's `read` returns
MODEL_FORMAT, MODEL_VERSION = "tread-learned", 1


def stacked(items: Sequence[Prepared], name: str = "vector") -> np.ndarray:
    return np.stack([item[name] for item in items], dtype=float)


def vector_method(features: Features, similarity: Similarity, version: int = 1) -> Method:
    """Compare arrays of one shape by `similarity`."""

    def compare(a: Sequence[Prepared], b: Sequence[Prepared], wanted: np.ndarray) -> Tile:
        score = similarity(stacked(a), stacked(b)).astype(np.float32)
        blanks = [(i, j) for i, j in np.argwhere(np.isnan(score)).tolist()]
        return Tile(score, {}, dict.fromkeys(blanks, "The two items share no measurement."))

    def scan(query: Prepared) -> Callable[[np.ndarray], np.ndarray]:
        return lambda sketches: similarity(stacked([query]), sketches.astype(float))[0]

    return Method(
        version,
        lambda item: {"vector": np.asarray(features(item), np.float32)},
        compare,
        max_tile_items=256,
        first_pass=FirstPass(lambda item: item["vector"], scan, shortlist=0),
    )


def warping_method(features: Features) -> Method:
    """Compare sequences, shaped (steps, features), by dynamic time warping."""
    return vector_method(features, lambda a, b: -sequences.warped_distances(a, b))


def markov_method(features: Features, states: int) -> Method:
    """Fit an HMM to each item's sequences, and score each item under the other's model."""

    def under(models: Sequence[Prepared], items: Sequence[Prepared]) -> np.ndarray:
        seen = np.concatenate([item["sequences"] for item in items])
        owner = np.repeat(range(len(items)), [len(item["sequences"]) for item in items])
        sums = [np.bincount(owner, sequences.markov_likelihoods(one, seen)) for one in models]
        return np.array(sums) / np.bincount(owner)

    def compare(a: Sequence[Prepared], b: Sequence[Prepared], wanted: np.ndarray) -> Tile:
        return Tile(((under(a, b) + under(b, a).T) / 2).astype(np.float32))

    def scan(query: Prepared) -> Callable[[np.ndarray], np.ndarray]:
        return lambda sketches: euclidean(query["means"].reshape(1, -1), sketches)[0]

    return Method(
        1,
        lambda item: sequences.fit_markov(features(item), states),
        compare,
        first_pass=FirstPass(lambda item: item["means"].ravel().astype(np.float32), scan),
    )


def learned_method(name: str, features: Features, learner: Learner) -> Method:
    """A method that learns from an index's gallery, or is given a model by `tread learn`."""
    plain = vector_method(features, learner.similarity)

    def fit(items: Sequence[Prepared], sources: Sequence[str | None]) -> Prepared:
        vectors, numbers = stacked(items), numbered(sources)
        arrays = learner.fit(vectors, numbers)
        enrolled = learner.embed(arrays, vectors)
        if learner.enrols == "mean":
            enrolled = source_means(enrolled, numbers)[numbers]
        elif learner.enrols == "output":
            enrolled = np.eye(enrolled.shape[1])[numbers]
        return {**arrays, "sketches": enrolled.astype(np.float32)}

    def refuse(*_: Any) -> Tile:
        raise TreadError(
            f"The method {name} has to learn first. Use it with tread index and tread search, or "
            "fit a model with tread learn and name that with --model."
        )

    untrained = replace(plain, compare=refuse)
    return with_learning(name, untrained, fit, learner.embed, learner.similarity)


def with_learning(
    name: str,
    untrained: Method,
    fit: Callable[[Sequence[Prepared], Sequence[str | None]], Prepared],
    embed: Callable[[Prepared, np.ndarray], np.ndarray],
    similarity: Similarity,
) -> Method:
    """Let a method learn. `fit` may return nothing, and the method then stays as it is."""

    def bind(arrays: Prepared) -> Method:
        if not arrays:
            return untrained

        def embedded(items: Sequence[Prepared]) -> np.ndarray:
            try:
                return embed(arrays, stacked(items))
            except (LookupError, TypeError, ValueError) as error:
                raise TreadError("The model is damaged. Fit it again with tread learn.") from error

        def compare(a: Sequence[Prepared], b: Sequence[Prepared], wanted: np.ndarray) -> Tile:
            return Tile(similarity(embedded(a), embedded(b)).astype(np.float32))

        def scan(query: Prepared) -> Callable[[np.ndarray], np.ndarray]:
            vector = embedded([query]).astype(np.float32)
            return lambda sketches: similarity(vector, sketches)[0]

        first_pass = FirstPass(lambda item: embedded([item])[0].astype(np.float32), scan, 0)
        return replace(untrained, compare=compare, first_pass=first_pass)

    def with_model(data: bytes) -> Method:
        try:
            model = json.loads(data)
            made_for = model["format"], model["version"], model["method"], model["method_version"]
            arrays = {key: np.asarray(value) for key, value in model["arrays"].items()}
            if any(array.dtype.kind == "O" for array in arrays.values()):
                raise TypeError("an array holds other things than numbers")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise TreadError("This is not a model that tread learn made. Fit one.") from error
        if made_for != (MODEL_FORMAT, MODEL_VERSION, name, untrained.version) or not arrays:
            raise TreadError(
                f"The model is for {made_for[2]} version {made_for[3]}, and this is {name} "
                f"version {untrained.version}. Choose that method, or fit again with tread learn."
            )
        return bind(arrays)

    return replace(untrained, learning=Learning(fit, bind), with_model=with_model)


def numbered(sources: Sequence[str | None]) -> np.ndarray:
    """Number the sources from 0. An item without one is a source of its own."""
    numbers: dict[str | int, int] = {}
    return np.array([numbers.setdefault(s or i, len(numbers)) for i, s in enumerate(sources)])


def later(name: str) -> Callable[..., Any]:
    """The function "module:attribute", imported when it is first called."""
    return lambda *args, **options: pkgutil.resolve_name(name)(*args, **options)


def named_methods(module: str, names: str) -> dict[str, str]:
    """For `Kind.methods`: the method k-of-n is the module's `K_OF_N`."""
    return {name: f"{module}:{name.upper().replace('-', '_')}" for name in names.split()}
