"""The best action at a state: by comparison, in closed form for directions, or by sampling."""

import math

import numpy as np

from exod.learning.gp.posterior import Posterior, dot, features, moments, nearness
from exod.learning.gp.prior import embed, embed_rows, gaussian
from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel
from exod.numeric.random import Generator, normal

REFINEMENTS = 24
SHRINKAGE = 0.85


@kernel
def weighted_nearness(posterior: Posterior, state: Floats) -> Floats:
    """The paper's β: each point's weight times its nearness to the state."""
    beta = nearness(posterior.points, posterior.size[0], embed(posterior.prior, state, 0))
    for index in range(len(beta)):
        beta[index] *= posterior.alpha[index]
    return beta


@kernel
def greedy_direction(posterior: Posterior, state: Floats) -> Floats:
    """u* ∝ Σ βᵢũᵢ (section 5). Any direction will do where that sum is zero."""
    beta = weighted_nearness(posterior, state)
    direction = np.empty(len(posterior.table) - 1)
    for part in range(len(direction)):
        direction[part] = dot(posterior.points[len(state) + part], beta, len(beta))
    length = math.sqrt(dot(direction, direction, len(direction)))
    for part in range(len(direction)):
        direction[part] = direction[part] / length if length > 1e-150 else part == 0
    return direction


@kernel
def greedy_option(posterior: Posterior, beta: Floats, allowed: Bools) -> int:
    """The index of the best allowed option. An empty `allowed` permits all."""
    best, highest = -1, 0.0
    for index in range(len(posterior.table)):
        if not len(allowed) or allowed[index]:
            score = dot(posterior.table[index], beta, len(beta))
            if best < 0 or score > highest:
                best, highest = index, score
    return best


@kernel
def refine(
    posterior: Posterior, beta: Floats, bounds: Floats, rng: Generator, action: Floats
) -> None:
    """Improve `action` within `bounds` (low, high) by samples in a shrinking neighbourhood."""
    prior = posterior.prior
    actions = posterior.points[prior.state_dim :]
    trial, highest, radius = action.copy(), -np.inf, 0.15
    for _ in range(REFINEMENTS):
        alike = nearness(actions, len(beta), embed(prior, trial, prior.state_dim))
        score = dot(alike, beta, len(beta))
        for part in range(len(action)):
            if score > highest:
                action[part] = trial[part]
            low, high = bounds[0, part], bounds[1, part]
            trial[part] = min(max(action[part] + radius * (high - low) * normal(rng), low), high)
        highest, radius = max(highest, score), radius * SHRINKAGE


@kernel
def greedy_action(
    posterior: Posterior, state: Floats, allowed: Bools, bounds: Floats, rng: Generator
) -> tuple[int, Floats]:
    """The best action's index, or -1 if it is continuous, and its value.

    `bounds` has rows only for a continuous range.
    """
    if not len(posterior.options):
        return -1, greedy_direction(posterior, state)
    beta = weighted_nearness(posterior, state)
    index = greedy_option(posterior, beta, allowed)
    action = posterior.prior.options[index].copy()
    if len(bounds):
        refine(posterior, beta, bounds, rng, action)
        index = -1
    return index, action


@kernel
def joined(state: Floats, action: Floats) -> Floats:
    point = np.empty(len(state) + len(action))
    for part in range(len(point)):
        point[part] = state[part] if part < len(state) else action[part - len(state)]
    return point


@kernel
def appraise(posterior: Posterior, state: Floats, action: Floats) -> tuple[float, float]:
    """The mean and standard deviation of the value of an action at a state."""
    point = embed(posterior.prior, joined(state, action), 0)
    mean, variance = moments(posterior, features(posterior, point))
    return mean, math.sqrt(variance)


@kernel
def appraise_states(posterior: Posterior, states: Floats, values: Floats) -> None:
    for row, state in enumerate(states):
        values[row, 0], values[row, 1] = appraise(posterior, state, state[:0])


def state_nearness(posterior: Posterior, states: Floats) -> Floats:
    """(states, dictionary): the state kernel."""
    points = posterior.points[: posterior.prior.state_dim, : posterior.size[0]]
    return gaussian(embed_rows(posterior.prior, states, 0), points.T)


def all_scores(posterior: Posterior, near: Floats) -> Floats:
    """(states, scores), less the prior mean, from `state_nearness`."""
    size = near.shape[1]
    return near @ (posterior.table[:, :size] * posterior.alpha[:size]).T


def best_values(posterior: Posterior, near: Floats, allowed: Bools | bool = True) -> Floats:
    """The greedy value of many states at once."""
    scores = all_scores(posterior, near)
    if len(posterior.options):
        return posterior.prior.mean + scores.max(axis=1, where=allowed, initial=-np.inf)
    return posterior.prior.mean + scores[:, 0] + np.linalg.norm(scores[:, 1:], axis=1)
