"""A model of the plant on the augmented state: what happens next, and what it earns."""

import math
from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Bytes, Floats, Singles
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.network import (
    Network,
    Pass,
    adam,
    backward,
    forward,
    layers,
    new_network,
    new_pass,
)
from exod.numeric.random import Generator, uniform
from exod.numeric.scales import Scales, copied, scaled
from exod.plant.transitions import TERMINATED
from exod.policies.memory import is_allowed
from exod.policies.policy import Task
from exod.policies.qnet.head import Head
from exod.policies.qnet.q_function import QFunction, SampleRange, draw
from exod.policies.qnet.scales import CLIP, NetworkScales, rescale_inputs, scale_reward, scale_state

BATCH, WIDTH, DECAY, LAG = 32, 64, 0.01, 50.0
PERMITS_WIDTH, PERMIT_GAIN = 32, 4.0
# Most rewards depend on where a step ends, so where it began starts out counting for less.
ORIGIN_WEIGHT = 0.3


class WorldModel(NamedTuple):
    dynamics: Network  # (state, action) to the change in the observation
    outcome: Network  # (state, action, next observation) to the reward and the odds of ending
    permits: Network  # the same to whether each action is then allowed


def new_world(task: Task, rng: np.random.Generator) -> WorldModel:
    inputs = task.state_dim + task.plant.action_dim
    return WorldModel(
        new_network(inputs, WIDTH, task.plant.obs_dim, rng),
        new_network(inputs + task.plant.obs_dim, WIDTH, 2, rng),
        new_permits(inputs + task.plant.obs_dim, len(task.plant.actions)),
    )


def new_permits(inputs: int, actions: int) -> Network:
    return new_network(inputs, PERMITS_WIDTH, actions, np.random.default_rng(0))


def rescale_world(world: WorldModel, task: Task, old: Scales, new: Scales) -> None:
    rescale_inputs(world.dynamics, 0, 1.0, old, new)
    obs, start = slice(task.plant.obs_dim), task.state_dim + task.plant.action_dim
    for network in (world.outcome, world.permits):
        rescale_inputs(network, 0, ORIGIN_WEIGHT, old, new)
        rescale_inputs(network, start, 1.0, copied(old, obs), copied(new, obs))


@lean_kernel
def dynamics_inputs(
    state: Floats, action: Floats, scales: NetworkScales, head: Head, out: Singles
) -> None:
    scale_state(state, scales.state, out)
    for part in range(len(action)):
        out[len(state) + part] = scaled(head.action_scales, part, action[part], CLIP)


@lean_kernel
def outcome_inputs(
    origin: Singles, next_state: Floats, scales: NetworkScales, out: Singles
) -> None:
    """`origin` is what `dynamics_inputs` gave."""
    for part in range(len(origin)):
        out[part] = origin[part] * (ORIGIN_WEIGHT if part < len(next_state) else 1.0)
    scale_state(next_state[: len(scales.step)], scales.state, out[len(origin) :])


@kernel
def chance_of_ending(output: float) -> float:
    """An untrained network's output of 0 means that endings are rare."""
    return 1.0 / (1.0 + math.exp(min(4.0 - 4.0 * output, 50.0)))


@kernel
def descend(network: Network, run: Pass, gradient: Singles, rate: float) -> None:
    weights = layers(network.weights, network.sizes)
    backward(weights, run, layers(gradient, network.sizes))
    adam(network, gradient, rate, DECAY, LAG)


@kernel
def predict(network: Network, run: Pass) -> None:
    forward(layers(network.average, network.sizes), run)


@kernel
def step_error(output: float, change: float, size: float) -> float:
    error = output - (change / size if size > 0 else 0.0)
    return min(max(error, -1.0), 1.0)


@kernel
def pass_for(network: Network, inputs: Singles) -> Pass:
    run = new_pass(network.sizes, len(inputs))
    return Pass(inputs, run.normalised, run.active, run.gains, run.outputs)


@kernel
def fit_permits(permits: Network, inputs: Singles, allowed: Bytes, rate: float) -> None:
    """An output is the log odds that its action is allowed, over PERMIT_GAIN."""
    run = pass_for(permits, inputs)
    forward(layers(permits.weights, permits.sizes), run)
    for row in range(len(inputs)):
        for action in range(permits.sizes.outputs):
            chance = 0.5 + 0.5 * math.tanh(0.5 * PERMIT_GAIN * run.outputs[row, action])
            run.outputs[row, action] = (chance - is_allowed(allowed[row], action)) / BATCH
    descend(permits, run, np.empty_like(permits.weights), rate)


@kernel
def draw_permits(permits: Network, inputs: Singles, rng: Generator, allowed: Bools) -> None:
    """The likeliest action of each row is always allowed."""
    run = pass_for(permits, inputs)
    predict(permits, run)
    for row, odds in enumerate(run.outputs):
        # One draw serves the row, as actions are mostly restricted together.
        threshold = math.log(1.0 / (1e-9 + uniform(rng) * (1 - 2e-9)) - 1.0) / PERMIT_GAIN
        threshold = min(threshold, odds.max())
        for action in range(len(odds)):
            allowed[row, action] = not odds[action] < threshold


@pinned
@kernel
def fit_world(
    world: WorldModel, q: QFunction, real: SampleRange, updates: int, rate: float, restricted: bool
) -> None:
    """Also keeps `scales.noise` up to date, from the errors that it meets."""
    scales, rows = q.scales, real.rows
    noise, sizes = scales.noise, scales.step
    dynamics_pass, outcome_pass = (
        new_pass(world.dynamics.sizes, BATCH),
        new_pass(world.outcome.sizes, BATCH),
    )
    dynamics_gradient = np.empty_like(world.dynamics.weights)
    outcome_gradient = np.empty_like(world.outcome.weights)
    places = np.empty(BATCH, np.int64)
    for _ in range(updates):
        for row in range(BATCH):
            place = places[row] = draw(real, q.rng)
            origin = dynamics_pass.inputs[row]
            dynamics_inputs(rows.state[place], rows.action[place], scales, q.head, origin)
            outcome_inputs(origin, rows.next_state[place], scales, outcome_pass.inputs[row])
        for network, run in ((world.dynamics, dynamics_pass), (world.outcome, outcome_pass)):
            forward(layers(network.weights, network.sizes), run)
        usual = noise.mean() + 0.05
        for row in range(BATCH):
            place = places[row]
            for part in range(len(noise)):
                change = rows.next_state[place, part] - rows.state[place, part]
                error = step_error(dynamics_pass.outputs[row, part], change, sizes[part])
                # A noisy value must not drown out one that can be predicted.
                dynamics_pass.outputs[row, part] = error * usual / (noise[part] + 0.05) / BATCH
                noise[part] += 1e-3 * (abs(error) - noise[part])
            error = outcome_pass.outputs[row, 0] - scale_reward(
                rows.facts[place].reward, scales.reward[0]
            )
            ended = rows.facts[place].flags & TERMINATED != 0
            outcome_pass.outputs[row, 0] = min(max(error, -2.0), 2.0) / BATCH
            outcome_pass.outputs[row, 1] = (
                chance_of_ending(outcome_pass.outputs[row, 1]) - ended
            ) / BATCH
        descend(world.dynamics, dynamics_pass, dynamics_gradient, rate)
        descend(world.outcome, outcome_pass, outcome_gradient, rate)
        if restricted:
            fit_permits(world.permits, outcome_pass.inputs, rows.allowed[places], rate)
