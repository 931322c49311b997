"""Planning: short runs of the policy through the world model, kept as samples to learn from.

A run starts from a real state, often under another time's estimate, so that each real sample
teaches the policy about every wind and not just the one that blew.
"""

from typing import NamedTuple

import numpy as np

from exod.dynamics.model import MAX_HIDDEN
from exod.numeric.arrays import Bools, Bytes, Floats, Singles
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.network import new_pass
from exod.numeric.random import Generator, normal, uniform
from exod.plant.transitions import TERMINATED
from exod.policies.memory import MemoryRows, pack_mask, unpack_mask
from exod.policies.policy import Choices
from exod.policies.qnet.novelty import Novelty, variances
from exod.policies.qnet.q_function import QFunction, SampleRange, choose_all, draw
from exod.policies.qnet.scales import SPAN, NetworkScales
from exod.policies.qnet.world_model import (
    WorldModel,
    chance_of_ending,
    draw_permits,
    dynamics_inputs,
    outcome_inputs,
    predict,
)
from exod.policies.sources import CHOICE
from exod.policies.states import advance_state, copy

RUNS, MEAN_LENGTH = 32, 25
EPSILON = 0.1
OTHER_ESTIMATE = 0.5  # the share of runs that start under another sample's estimate
NOISE_SHARE = 0.7  # of the model's error; the rest is taken for the model's own fault


class Rollouts(NamedTuple):
    world: WorldModel
    novelty: Novelty
    states: Floats  # (RUNS, state_dim)
    running: Bools
    allowed: Bytes  # a mask for each run, packed as in the memory


@lean_kernel
def restart(state: Floats, obs_dim: int, real: SampleRange, rng: Generator) -> None:
    copy(real.rows.state[draw(real, rng)], state)
    if uniform(rng) < OTHER_ESTIMATE:
        copy(real.rows.state[draw(real, rng), obs_dim : obs_dim + MAX_HIDDEN], state[obs_dim:])


@kernel
def move(
    state: Floats, action: Floats, change: Singles, scales: NetworkScales, rng: Generator
) -> bool:
    """Advance `state`. Returns whether it is still near enough to what the model has seen."""
    obs_dim = len(change)
    next_obs, familiar = np.empty(obs_dim), True
    for part in range(obs_dim):
        noise = NOISE_SHARE * scales.noise[part] * normal(rng)
        next_obs[part] = state[part] + scales.step[part] * (change[part] + noise)
        distance = abs(next_obs[part] - scales.state.centre[part]) * scales.state.gain[part]
        familiar &= distance < SPAN
    advance_state(state, action, next_obs, state[obs_dim:][:MAX_HIDDEN])
    return familiar


@pinned
@kernel
def roll_out(
    rollouts: Rollouts,
    q: QFunction,
    real: SampleRange,
    out: MemoryRows,
    first: int,
    curiosity: float,
    restricted: bool,
) -> None:
    """Advance every run by a step, into RUNS rows of `out` from `first` on.

    A new state earns up to `curiosity` scaled rewards more than the model predicts.
    """
    scales, rng, states, world = q.scales, q.rng, rollouts.states, rollouts.world
    reward = scales.reward[0]
    for run in range(RUNS):
        if not rollouts.running[run] or uniform(rng) * MEAN_LENGTH < 1:
            restart(states[run], len(scales.step), real, rng)
            rollouts.allowed[run] = 255
    listed = q.head.values
    choices = Choices(np.empty(RUNS, CHOICE), np.empty((RUNS, listed.shape[1])))
    allowed = np.empty((RUNS, len(listed)), np.bool_)
    for run in range(RUNS):
        unpack_mask(rollouts.allowed[run], allowed[run])
    choose_all(q, states, allowed, EPSILON, choices)
    dynamics_pass, outcome_pass = (
        new_pass(world.dynamics.sizes, RUNS),
        new_pass(world.outcome.sizes, RUNS),
    )
    for run in range(RUNS):
        action = choices.action[run]
        dynamics_inputs(states[run], action, scales, q.head, dynamics_pass.inputs[run])
    predict(world.dynamics, dynamics_pass)
    for run in range(RUNS):
        copy(states[run], out.state[first + run])
        action = choices.action[run]
        rollouts.running[run] = move(states[run], action, dynamics_pass.outputs[run], scales, rng)
        copy(states[run], out.next_state[first + run])
        outcome_inputs(dynamics_pass.inputs[run], states[run], scales, outcome_pass.inputs[run])
    predict(world.outcome, outcome_pass)
    if restricted:
        draw_permits(world.permits, outcome_pass.inputs, rng, allowed)
    novel = variances(rollouts.novelty, scales.state, states) if curiosity > 0 else np.zeros(RUNS)
    for run in range(RUNS):
        facts = out.facts[first + run]
        predicted = reward.best + reward.unit * outcome_pass.outputs[run, 0]
        bonus = curiosity * reward.unit * novel[run]
        facts.reward = min(max(predicted, reward.worst), reward.best) + bonus
        facts.action_index = choices.facts[run].index
        facts.probability = choices.facts[run].probability
        ended = reward.episodes_end and uniform(rng) < chance_of_ending(
            outcome_pass.outputs[run, 1]
        )
        facts.flags = TERMINATED if ended else 0
        rollouts.running[run] &= not ended
        pack_mask(allowed[run], rollouts.allowed[run])
        pack_mask(allowed[run], out.allowed[first + run])
