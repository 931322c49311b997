"""From the network's outputs to a score for each listed action.

A duelling head, widened: beside the shared value and each action's own advantage, a few outputs
are smooth functions of the action's value. What is learned of one action carries to its neighbours.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from exod.numeric.arrays import Floats, Ints, Singles, contiguous
from exod.numeric.scales import Scales, scales_of

SMOOTH_OUTPUTS, SMOOTH_WEIGHT, SMOOTH_LENGTH = 6, 0.5, 0.7
OWN_WEIGHT = 0.15


class Head(NamedTuple):
    shared: Singles  # (shared outputs, actions); the outputs that follow are the actions' own
    values: Floats  # (actions, action_dim)
    neighbours: Ints  # (actions, 2): the indices of each action's nearest others, or its own
    action_scales: Scales


def new_head(values: Floats) -> Head:
    scales = scales_of(values.mean(axis=0), values.std(axis=0))
    standard = scales.apply(values)
    distances = cdist(standard, standard, "sqeuclidean")
    smooth = smooth_functions(distances, SMOOTH_OUTPUTS * min(values.shape[1], 3))
    shared = np.vstack([np.ones(len(values)), SMOOTH_WEIGHT * smooth])
    return contiguous(Head(shared.astype(np.float32), values, nearest_two(distances), scales))


def smooth_functions(distances: Floats, count: int) -> Floats:
    """Columns of the pivoted Cholesky factor of a Gaussian kernel on the actions, as rows."""
    rest = np.exp(-distances / (2 * SMOOTH_LENGTH**2))
    functions = []
    for _ in range(min(count, len(rest))):
        pivot = rest.diagonal().argmax()
        functions.append(rest[pivot] / np.sqrt(max(rest[pivot, pivot], 1e-9)))
        rest = rest - np.outer(functions[-1], functions[-1])
    return np.array(functions)


def nearest_two(distances: Floats) -> Ints:
    """An action at the end of a row has one neighbour, and stands in for the other itself."""
    own = np.arange(len(distances))[:, None]
    order = np.argsort(distances, axis=1, kind="stable")
    order = np.hstack([order, own, own])[:, 1:3]
    gaps = np.take_along_axis(distances, order, axis=1)
    return np.where(gaps > 2 * gaps[:, :1], own, order)


def output_count(head: Head) -> int:
    return sum(head.shared.shape)
