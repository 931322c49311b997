"""Planning: short runs of the policy through the world model, kept as samples to learn from.

A run starts from a real state, often under another time's estimate, so that each real sample
teaches the policy about every wind and not just the one that blew.
"""

from typing import NamedTuple

import numpy as np

from exod.learning import learner
from exod.learning.memory import ACTION_INDEX, FLAGS, PROBABILITY, REWARD, Rows
from exod.learning.network.mlp import new_pass
from exod.learning.network.novelty import Novelty, variances
from exod.learning.network.scales import (
    BEST,
    CENTRE,
    EPISODES_END,
    GAIN,
    NOISE,
    SPAN,
    STEP,
    UNIT,
    WORST,
    Scales,
)
from exod.learning.network.value import Policy, Source, choose_all, draw
from exod.learning.network.world import (
    World,
    chance_of_ending,
    dynamics_inputs,
    outcome_inputs,
    predict,
)
from exod.learning.states import advance_state, copy
from exod.numeric.arrays import Bools, Floats, Singles
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.random import Generator, normal, uniform
from exod.numeric.transitions import MAX_HIDDEN, TERMINATED

RUNS, MEAN_LENGTH = 32, 25
EPSILON = 0.1
OTHER_ESTIMATE = 0.5  # the share of runs that start under another sample's estimate
NOISE_SHARE = 0.7  # of the model's error; the rest is taken for the model's own fault


class Imagination(NamedTuple):
    world: World
    novelty: Novelty
    states: Floats  # (RUNS, state_dim)
    running: Bools


@lean_kernel
def restart(state: Floats, obs_dim: int, real: Source, rng: Generator) -> None:
    copy(real.rows.state[draw(real, rng)], state)
    if uniform(rng) < OTHER_ESTIMATE:
        copy(real.rows.state[draw(real, rng), obs_dim : obs_dim + MAX_HIDDEN], state[obs_dim:])


@kernel
def move(state: Floats, action: Floats, change: Singles, scales: Scales, rng: Generator) -> bool:
    """Advance `state`. Returns whether it is still near enough to what the model has seen."""
    obs_dim = len(change)
    next_obs, familiar = np.empty(obs_dim), True
    for part in range(obs_dim):
        noise = NOISE_SHARE * scales.obs[NOISE, part] * normal(rng)
        next_obs[part] = state[part] + scales.obs[STEP, part] * (change[part] + noise)
        distance = abs(next_obs[part] - scales.state[CENTRE, part]) * scales.state[GAIN, part]
        familiar &= distance < SPAN
    advance_state(state, action, next_obs, state[obs_dim:][:MAX_HIDDEN])
    return familiar


@pinned
@kernel
def imagine(
    mind: Imagination, policy: Policy, real: Source, out: Rows, first: int, curiosity: float
) -> None:
    """Advance every run by a step, into RUNS rows of `out` from `first` on.

    A new state earns up to `curiosity` scaled rewards more than the model predicts.
    """
    scales, rng, states, world = policy.scales, policy.rng, mind.states, mind.world
    reward = scales.reward
    for run in range(RUNS):
        if not mind.running[run] or uniform(rng) * MEAN_LENGTH < 1:
            restart(states[run], scales.obs.shape[1], real, rng)
    listed = policy.head.values
    choices = np.empty((RUNS, learner.ACTION + listed.shape[1]))
    choose_all(policy, states, np.ones((RUNS, len(listed)), np.bool_), EPSILON, choices)
    moves, pays = new_pass(world.dynamics.sizes, RUNS), new_pass(world.outcome.sizes, RUNS)
    for run in range(RUNS):
        action = choices[run, learner.ACTION :]
        dynamics_inputs(states[run], action, scales, policy.head, moves.inputs[run])
    predict(world.dynamics, moves)
    for run in range(RUNS):
        copy(states[run], out.state[first + run])
        action = choices[run, learner.ACTION :]
        mind.running[run] = move(states[run], action, moves.outputs[run], scales, rng)
        copy(states[run], out.next_state[first + run])
        outcome_inputs(moves.inputs[run], states[run], scales, pays.inputs[run])
    predict(world.outcome, pays)
    novel = variances(mind.novelty, scales.state, states) if curiosity > 0 else np.zeros(RUNS)
    for run in range(RUNS):
        facts = out.facts[first + run]
        predicted = reward[BEST] + reward[UNIT] * pays.outputs[run, 0]
        bonus = curiosity * reward[UNIT] * novel[run]
        facts[REWARD] = min(max(predicted, reward[WORST]), reward[BEST]) + bonus
        facts[ACTION_INDEX] = choices[run, learner.INDEX]
        facts[PROBABILITY] = choices[run, learner.CHANCE]
        ended = reward[EPISODES_END] > 0 and uniform(rng) < chance_of_ending(pays.outputs[run, 1])
        facts[FLAGS] = TERMINATED if ended else 0
        mind.running[run] &= not ended
        out.allowed[first + run] = 255
