"""ε-greedy choice among the listed actions that are allowed."""

import numpy as np

from exod.numeric.arrays import Bools, Floats, Singles
from exod.numeric.compile import lean_kernel
from exod.numeric.random import Generator, below, uniform
from exod.policies.policy import Choices


@lean_kernel
def best_allowed(scores: Floats | Singles, allowed: Bools) -> int:
    """Always an allowed index, even if the scores are NaN."""
    best = -1
    for index in range(len(allowed)):
        if allowed[index] and (best < 0 or scores[index] > scores[best]):
            best = index
    return best


@lean_kernel
def nearest_allowed(action: Floats, listed: Floats, spans: Floats, allowed: Bools) -> int:
    """In shares of each part's span. −1 if none is allowed."""
    best, least = -1, np.inf
    for index in range(len(listed)):
        distance = 0.0
        for part in range(len(action)):
            distance += ((listed[index, part] - action[part]) / spans[part]) ** 2
        if allowed[index] and (best < 0 or distance < least):
            best, least = index, distance
    return best


@lean_kernel
def choose(
    greedy: int,
    allowed: Bools,
    epsilon: float,
    values: Floats,
    rng: Generator,
    choices: Choices,
    row: int,
) -> None:
    """Choose the action `greedy` for `row` or, with chance `epsilon`, any allowed one."""
    options = 0
    for permitted in allowed:
        options += int(permitted)
    index, at_random = greedy, uniform(rng) < epsilon
    if at_random:
        index = -1
        for _ in range(below(rng, options) + 1):
            index += 1
            while not allowed[index]:
                index += 1
    choice = choices.facts[row]
    choice.index, choice.at_random = index, at_random
    choice.probability = epsilon / options + (1.0 - epsilon) * (index == greedy)
    choice.value = choice.value_std = np.nan
    for part in range(values.shape[1]):
        choices.action[row, part] = values[index, part]
