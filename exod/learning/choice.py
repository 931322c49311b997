"""ε-greedy choice among the listed actions that are allowed."""

import numpy as np

from exod.learning.learner import ACTION, AT_RANDOM, CHANCE, INDEX, VALUE, VALUE_STD
from exod.numeric.arrays import Bools, Floats, Singles
from exod.numeric.compile import lean_kernel
from exod.numeric.random import Generator, below, uniform


@lean_kernel
def best_allowed(scores: Floats | Singles, allowed: Bools) -> int:
    """Always an allowed index, even if the scores are NaN."""
    best = -1
    for index in range(len(allowed)):
        if allowed[index] and (best < 0 or scores[index] > scores[best]):
            best = index
    return best


@lean_kernel
def choose(
    greedy: int, allowed: Bools, epsilon: float, values: Floats, rng: Generator, choice: Floats
) -> None:
    """Fill `choice` with the action `greedy` or, with chance `epsilon`, any allowed one."""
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
    choice[INDEX] = index
    choice[CHANCE] = epsilon / options + (1.0 - epsilon) * (index == greedy)
    choice[AT_RANDOM] = at_random
    choice[VALUE] = choice[VALUE_STD] = np.nan
    for part in range(values.shape[1]):
        choice[ACTION + part] = values[index, part]
