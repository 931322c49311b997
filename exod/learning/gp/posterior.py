"""The posterior over values, on a sparse dictionary of points.

The paper keeps K̃⁻¹, α̃ and C̃, which lose their digits as the dictionary fills. This keeps the same
posterior in an orthonormal basis. With K̃ = LLᵀ for the kernel of variance one, a point's features
are φ = L⁻¹k̃, its value is the prior mean plus φᵀw, and w is normal with covariance S.

The kernel's product form gives each state a short list of *scores* from which all its action
values follow: the value of each option, or for directions (q₀, q) with Q(u) = q₀ + qᵀu.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from exod.learning.gp.prior import Prior, embed_rows
from exod.numeric.arrays import Floats, Ints
from exod.numeric.compile import kernel


class Posterior(NamedTuple):
    prior: Prior
    size: Annotated[Ints, "1"]  # how much of each array below is in use
    points: Annotated[Floats, "dim capacity"]  # embedded
    whitener: Annotated[Floats, "capacity capacity"]  # L⁻¹
    weights: Annotated[Floats, "capacity"]  # the mean of w
    covariance: Annotated[Floats, "capacity capacity"]  # S; only its lower triangle counts
    alpha: Annotated[Floats, "capacity"]  # L⁻ᵀw, the weights on k̃
    options: Annotated[Floats, "options action_dim"]  # the prior's, embedded
    table: Annotated[Floats, "scores capacity"]  # the action kernel of each score and each point


def empty_posterior(prior: Prior, capacity: int) -> Posterior:
    count, action_dim = prior.options.shape
    return Posterior(
        prior,
        size=np.zeros(1, np.int64),
        points=np.zeros((len(prior.centre), capacity)),
        whitener=np.zeros((capacity, capacity)),
        weights=np.zeros(capacity),
        covariance=prior.variance * np.eye(capacity),
        alpha=np.zeros(capacity),
        options=embed_rows(prior, prior.options, prior.state_dim),
        table=np.zeros((count or 1 + action_dim, capacity)),
    )


@kernel
def dot(first: Floats, second: Floats, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += first[index] * second[index]
    return total


@kernel
def row_dot(lower: Floats, row: int, vector: Floats) -> float:
    """Up to the diagonal. Triangles are indexed, as a view of each row costs as much again."""
    total = 0.0
    for column in range(row + 1):
        total += lower[row, column] * vector[column]
    return total


@kernel
def add_scaled(target: Floats, factor: float, source: Floats, count: int) -> None:
    for index in range(count):
        target[index] += factor * source[index]


@kernel
def nearness(points: Floats, size: int, coordinates: Floats) -> Floats:
    """The Gaussian kernel between `coordinates` and the leading rows of each of `points`."""
    near = np.zeros(size)
    for part, coordinate in enumerate(coordinates):
        for index in range(size):
            near[index] += (points[part, index] - coordinate) ** 2
    for index in range(size):
        near[index] = math.exp(-0.5 * near[index])
    return near


@kernel
def features(posterior: Posterior, point: Floats) -> Floats:
    """φ, padded with zeros to the dictionary's capacity."""
    size, state_dim = posterior.size[0], posterior.prior.state_dim
    if len(posterior.options):
        return whiten(posterior.whitener, nearness(posterior.points, size, point))
    near = nearness(posterior.points, size, point[:state_dim])
    return whiten(posterior.whitener, along(posterior.table, near, point[state_dim:]))


@kernel
def along(table: Floats, near: Floats, direction: Floats) -> Floats:
    """k̃ for a state with the kernel row `near`, and a direction."""
    alike = table[0, : len(near)].copy()
    for part, share in enumerate(direction):
        add_scaled(alike, share, table[1 + part], len(near))
    for index in range(len(near)):
        alike[index] *= near[index]
    return alike


@kernel
def whiten(whitener: Floats, alike: Floats) -> Floats:
    phi = np.zeros(len(whitener))
    for row in range(len(alike)):
        phi[row] = row_dot(whitener, row, alike)
    return phi


@kernel
def unwhiten(whitener: Floats, size: int, factor: float, vector: Floats, target: Floats) -> None:
    """Add factor·L⁻ᵀ·vector to `target`."""
    for row in range(size):
        share = factor * vector[row]
        for column in range(row + 1):
            target[column] += share * whitener[row, column]


@kernel
def admit(posterior: Posterior, point: Floats, novelty: float) -> Floats:
    """The point's features, after it has joined the dictionary if δ of Eq. 3.12 exceeds `novelty`.

    A full dictionary takes no more.
    """
    size, phi = posterior.size[0], features(posterior, point)
    unexplained = 1.0 - dot(phi, phi, size)
    if unexplained > novelty and size < len(phi):
        phi[size] = math.sqrt(unexplained)
        unwhiten(posterior.whitener, size, -1.0 / phi[size], phi, posterior.whitener[size])
        posterior.whitener[size, size] = 1.0 / phi[size]
        store(posterior, point)
    return phi


@kernel
def store(posterior: Posterior, point: Floats) -> None:
    column, prior, table = posterior.size[0], posterior.prior, posterior.table
    posterior.size[0] += 1
    for part, coordinate in enumerate(point):
        posterior.points[part, column] = coordinate
    action = point[prior.state_dim :]
    for row, option in enumerate(posterior.options):
        distance = 0.0
        for part in range(len(action)):
            distance += (option[part] - action[part]) ** 2
        table[row, column] = math.exp(-0.5 * distance)
    if not len(posterior.options):
        table[0, column] = (1.0 + prior.opposite) / 2
        for part, share in enumerate(action):
            table[1 + part, column] = (1.0 - prior.opposite) / 2 * share


@kernel
def moments(posterior: Posterior, phi: Floats) -> tuple[float, float]:
    """Eq. 3.14: the mean and variance of the value at the point with features `phi`."""
    size, prior, covariance = posterior.size[0], posterior.prior, posterior.covariance
    variance = prior.variance * (1.0 - dot(phi, phi, size))
    for row in range(size):
        variance += phi[row] * (
            2.0 * row_dot(covariance, row, phi) - covariance[row, row] * phi[row]
        )
    return prior.mean + dot(posterior.weights, phi, size), max(variance, 0.0)
