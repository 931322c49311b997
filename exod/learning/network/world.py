"""A model of the plant on the augmented state: what happens next, and what it earns."""

import math
from typing import NamedTuple

import numpy as np

from exod.learning.learner import Task
from exod.learning.memory import FLAGS, REWARD
from exod.learning.network.head import Head
from exod.learning.network.mlp import (
    AVERAGE,
    WEIGHTS,
    Network,
    Pass,
    adam,
    backward,
    forward,
    layers,
    new_network,
    new_pass,
)
from exod.learning.network.scales import NOISE, STEP, Scales, absorb, scale_reward, scale_state
from exod.learning.network.value import Policy, Source, draw
from exod.numeric.arrays import Floats, Singles
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.transitions import TERMINATED

BATCH, WIDTH, DECAY, LAG = 32, 64, 0.01, 50.0
# Most rewards depend on where a step ends, so where it began starts out counting for less.
ORIGIN_WEIGHT = 0.3


class World(NamedTuple):
    dynamics: Network  # (state, action) to the change in the observation
    outcome: Network  # (state, action, next observation) to the reward and the odds of ending


def new_world(task: Task, rng: np.random.Generator) -> World:
    inputs = task.state_dim + task.actions.dim
    return World(
        new_network(inputs, WIDTH, task.obs_dim, rng),
        new_network(inputs + task.obs_dim, WIDTH, 2, rng),
    )


def rescale_world(world: World, task: Task, old: Floats, new: Floats) -> None:
    absorb(world.dynamics, 0, 1.0, old, new)
    absorb(world.outcome, 0, ORIGIN_WEIGHT, old, new)
    obs = slice(task.obs_dim)
    absorb(world.outcome, task.state_dim + task.actions.dim, 1.0, old[:, obs], new[:, obs])


@lean_kernel
def dynamics_inputs(
    state: Floats, action: Floats, scales: Scales, head: Head, out: Singles
) -> None:
    scale_state(state, scales.state, out)
    for part in range(len(action)):
        scaled = (action[part] - head.standard[0, part]) * head.standard[1, part]
        out[len(state) + part] = min(max(scaled, -6.0), 6.0)


@lean_kernel
def outcome_inputs(origin: Singles, next_state: Floats, scales: Scales, out: Singles) -> None:
    """`origin` is what `dynamics_inputs` gave."""
    for part in range(len(origin)):
        out[part] = origin[part] * (ORIGIN_WEIGHT if part < len(next_state) else 1.0)
    scale_state(next_state[: scales.obs.shape[1]], scales.state, out[len(origin) :])


@kernel
def chance_of_ending(output: float) -> float:
    """An untrained network's output of 0 means that endings are rare."""
    return 1.0 / (1.0 + math.exp(min(4.0 - 4.0 * output, 50.0)))


@kernel
def descend(network: Network, run: Pass, gradient: Singles, rate: float) -> None:
    weights = layers(network.vectors[WEIGHTS], network.sizes)
    backward(weights, run, layers(gradient, network.sizes))
    adam(network, gradient, rate, DECAY, LAG)


@kernel
def predict(network: Network, run: Pass) -> None:
    forward(layers(network.vectors[AVERAGE], network.sizes), run)


@kernel
def step_error(output: float, change: float, size: float) -> float:
    error = output - (change / size if size > 0 else 0.0)
    return min(max(error, -1.0), 1.0)


@pinned
@kernel
def fit_world(world: World, policy: Policy, real: Source, updates: int, rate: float) -> None:
    """Also keeps the NOISE row of the scales up to date, from the errors that it meets."""
    scales, rows = policy.scales, real.rows
    noise, sizes = scales.obs[NOISE], scales.obs[STEP]
    moves, pays = new_pass(world.dynamics.sizes, BATCH), new_pass(world.outcome.sizes, BATCH)
    move_gradient = np.empty_like(world.dynamics.vectors[WEIGHTS])
    pay_gradient = np.empty_like(world.outcome.vectors[WEIGHTS])
    places = np.empty(BATCH, np.int64)
    for _ in range(updates):
        for row in range(BATCH):
            place = places[row] = draw(real, policy.rng)
            origin = moves.inputs[row]
            dynamics_inputs(rows.state[place], rows.action[place], scales, policy.head, origin)
            outcome_inputs(origin, rows.next_state[place], scales, pays.inputs[row])
        for network, run in ((world.dynamics, moves), (world.outcome, pays)):
            forward(layers(network.vectors[WEIGHTS], network.sizes), run)
        usual = noise.mean() + 0.05
        for row in range(BATCH):
            place = places[row]
            for part in range(len(noise)):
                change = rows.next_state[place, part] - rows.state[place, part]
                error = step_error(moves.outputs[row, part], change, sizes[part])
                # A noisy value must not drown out one that can be predicted.
                moves.outputs[row, part] = error * usual / (noise[part] + 0.05) / BATCH
                noise[part] += 1e-3 * (abs(error) - noise[part])
            error = pays.outputs[row, 0] - scale_reward(rows.facts[place, REWARD], scales.reward)
            ended = int(rows.facts[place, FLAGS]) & TERMINATED != 0
            pays.outputs[row, 0] = min(max(error, -2.0), 2.0) / BATCH
            pays.outputs[row, 1] = (chance_of_ending(pays.outputs[row, 1]) - ended) / BATCH
        descend(world.dynamics, moves, move_gradient, rate)
        descend(world.outcome, pays, pay_gradient, rate)
