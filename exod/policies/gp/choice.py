"""GPSARSA's choices, with the value of each state."""

import numpy as np

from exod.learning.gp.greedy import appraise, greedy_action
from exod.learning.gp.posterior import Posterior
from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel
from exod.numeric.random import Generator
from exod.policies.policy import Choices, Situations


@kernel
def act_greedily(
    posterior: Posterior,
    situations: Situations,
    bounds: Floats,
    epsilon: float,
    rng: Generator,
    choices: Choices,
) -> None:
    """Complete `choices`, of which those drawn at random, with chance `epsilon`, are made."""
    for row, state in enumerate(situations.state):
        choice, allowed = choices.facts[row], situations.allowed[row]
        index, action = greedy_action(posterior, state, allowed, bounds, rng)
        choice.value, choice.value_std = appraise(posterior, state, action)
        if not choice.at_random:
            choice.index = index
            for part, value in enumerate(action):
                choices.action[row, part] = value
        if index >= 0:
            options = np.count_nonzero(allowed)
            choice.probability = epsilon / options + (1.0 - epsilon) * (choice.index == index)
