"""Sequences of feature vectors: resampling, time warping and hidden Markov models."""

from collections.abc import Mapping

import numpy as np


def resampled(sequence: np.ndarray, length: int) -> np.ndarray:
    """`length` evenly spaced rows, from the first of `sequence` to its last."""
    at = np.linspace(0, len(sequence) - 1, length)
    return np.stack([np.interp(at, np.arange(len(sequence)), c) for c in sequence.T], axis=1)


def warped_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Dynamic time warping of all pairs, for stacks shaped (items, steps, features).

    Gives the root of the best path's squared distance per step. Paths stay within a tenth of
    the length of the diagonal (Sakoe & Chiba 1978).
    """
    steps = a.shape[1]
    band = max(2, steps // 10)
    a, b = (np.ascontiguousarray(stack.transpose(1, 0, 2), dtype=float) for stack in (a, b))
    squares_a, squares_b = (a**2).sum(axis=2), (b**2).sum(axis=2)
    above: dict[int, np.ndarray | float] = {-1: 0.0}
    for i in range(steps):
        row: dict[int, np.ndarray | float] = {}
        for j in range(max(0, i - band), min(steps, i + band + 1)):
            before = np.minimum(above.get(j, np.inf), above.get(j - 1, np.inf))
            cost = squares_a[i, :, None] + squares_b[j] - 2 * a[i] @ b[j].T
            row[j] = cost + np.minimum(before, row.get(j - 1, np.inf))
        above = row
    return np.sqrt(np.maximum(above[steps - 1], 0) / steps)


def fit_markov(sequences: np.ndarray, states: int) -> dict[str, np.ndarray]:
    """A left-to-right Gaussian HMM of sequences shaped (repeats, steps, features).

    Features must be scaled so that 1 is a usual change between repeats. That is the states'
    variance, which the few repeats of one item could not estimate.
    """
    start = {
        "means": np.stack([s.mean(axis=(0, 1)) for s in np.array_split(sequences, states, axis=1)]),
        "transitions": 0.7 * np.eye(states) + 0.3 * np.eye(states, k=1),
    }
    start["transitions"][-1, -1] = 1
    model = _markov(start)
    model.means_prior, model.means_weight = start["means"], 0.1
    model.transmat_prior = 1 + start["transitions"]
    model.fit(np.concatenate(list(sequences)), [sequences.shape[1]] * len(sequences))
    return {"means": model.means_, "transitions": model.transmat_, "sequences": sequences}


def markov_likelihoods(model: Mapping[str, np.ndarray], sequences: np.ndarray) -> np.ndarray:
    """Each sequence's log likelihood per step: the forward pass, which hmmlearn runs one by one."""
    means, steps = np.asarray(model["means"], float), np.asarray(sequences, float).swapaxes(0, 1)
    with np.errstate(divide="ignore"):
        moves, forward = np.log(model["transitions"]), np.log(np.eye(len(means))[0])
    for step in steps:
        here = forward - ((step[:, None] - means) ** 2 + np.log(2 * np.pi)).sum(axis=2) / 2
        forward = np.logaddexp.reduce(here[:, :, None] + moves, axis=1)
    return np.logaddexp.reduce(here, axis=1) / len(steps)


def _markov(arrays: Mapping[str, np.ndarray]):  # type: ignore[no-untyped-def]
    from hmmlearn.hmm import GaussianHMM

    states = len(arrays["means"])
    model = GaussianHMM(states, n_iter=3, params="mt", init_params="")
    model.monitor_.report = lambda _: None  # it warns when a prior lowers the likelihood
    model.n_features = arrays["means"].shape[1]
    model.startprob_, model.transmat_ = np.eye(states)[0], arrays["transitions"]
    model.means_, model.covars_ = arrays["means"], np.ones(arrays["means"].shape)
    return model
