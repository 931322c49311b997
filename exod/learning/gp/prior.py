"""The prior over values: a Gaussian kernel on states, times a kernel on actions.

A point is [state, action], mapped by `embed` so that every length scale is one. GPTD's points
have no action. The action kernel is Gaussian too, or for directions the paper's linear one.
"""

from typing import Annotated, NamedTuple

import numpy as np

from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel

# Far enough to be unlike everything, and near enough that squares keep their digits.
FAR = 1e3


class Prior(NamedTuple):
    centre: Annotated[Floats, "dim"]
    metric: Annotated[Floats, "dim dim"]  # it never mixes the state with the action
    state_dim: int
    options: Annotated[Floats, "options action_dim"]  # the actions to compare; none for directions
    opposite: float = 0.5  # the paper's b: how alike two opposite directions are
    mean: float = 0.0
    variance: float = 1.0
    noise: float = 1.0  # σ², the variance of a return about the value


def isotropic(
    state_dim: int, length: float, variance: float, noise: float, directions: int = 0
) -> Prior:
    """The paper's prior: on states alone, or also on unit vectors with `directions` parts."""
    metric = np.diag([1 / length] * state_dim + [1.0] * directions)
    options = np.zeros((0, directions) if directions else (1, 0))
    return Prior(np.zeros(len(metric)), metric, state_dim, options, variance=variance, noise=noise)


@kernel
def embed(prior: Prior, values: Floats, start: int) -> Floats:
    """A point or state in the kernel's coordinates; or an action, if `start` is `state_dim`."""
    embedded = np.zeros(len(values))
    for row, value in enumerate(values):
        offset, weights = value - prior.centre[start + row], prior.metric[start + row, start:]
        for column in range(len(values)):
            embedded[column] += offset * weights[column]
    for column, value in enumerate(embedded):
        embedded[column] = min(max(value, -FAR), FAR)
    return embedded


@kernel
def embed_rows(prior: Prior, rows: Floats, start: int) -> Floats:
    embedded = np.empty(rows.shape)
    for row in range(len(rows)):
        for column, value in enumerate(embed(prior, rows[row], start)):
            embedded[row, column] = value
    return embedded


def smooth_dim(prior: Prior) -> int:
    """How many of a point's coordinates the Gaussian kernel covers."""
    return len(prior.centre) if len(prior.options) else prior.state_dim


def gaussian(first: Floats, second: Floats) -> Floats:
    exponent = first @ second.T
    exponent -= 0.5 * np.square(first).sum(axis=1)[:, None]
    exponent -= 0.5 * np.square(second).sum(axis=1)
    return np.exp(exponent, out=exponent)


def correlations(prior: Prior, first: Floats, second: Floats) -> Floats:
    """The kernel between two sets of embedded points, divided by the prior variance."""
    smooth = smooth_dim(prior)
    alike = gaussian(first[:, :smooth], second[:, :smooth])
    if not len(prior.options):
        cosines = first[:, smooth:] @ second[:, smooth:].T
        alike *= 1 + (1 - prior.opposite) / 2 * (cosines - 1)
    return alike
