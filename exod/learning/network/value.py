"""Q-learning on the network: its targets, its update and its choice of action."""

from typing import NamedTuple

import numpy as np

from exod.learning.choice import best_allowed, choose
from exod.learning.memory import ACTION_INDEX, FLAGS, PROBABILITY, REWARD, Rows
from exod.learning.network.head import OWN_WEIGHT, Head
from exod.learning.network.mlp import (
    AVERAGE,
    TARGET,
    WEIGHTS,
    Layers,
    Network,
    Pass,
    adam,
    backward,
    forward,
    layers,
    new_pass,
)
from exod.learning.network.scales import BEST, UNIT, Scales, scale_reward, value_inputs
from exod.numeric.arrays import Bools, Floats, Singles
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.random import Generator, below
from exod.numeric.transitions import TERMINATED

PLAIN, FAQL, RUQL = range(3)
RULES = {"q": PLAIN, "faql": FAQL, "ruql": RUQL}
RUQL_STEP = 0.1  # the α of a tabular update, which a network's update stands in for

HUBER = 0.5
LAG = 100.0  # of the averaged weights, which act
SLIP = 0.2  # the chance, assumed in targets, that a neighbouring action is taken instead
VALUE_UNIT, CURVATURE = 2.0, 4.0


class Policy(NamedTuple):
    network: Network
    head: Head
    scales: Scales
    rng: Generator


class Lesson(NamedTuple):
    """One call's worth of updates."""

    updates: int
    batch: int
    imagined: int  # how many of each batch come from imagined steps
    rate: float
    discount: float
    blunder: float  # like SLIP, but to any action
    rule: int
    beta: float


class Source(NamedTuple):
    """Samples `oldest` up to `end` of a memory."""

    rows: Rows
    oldest: int
    end: int


@lean_kernel
def draw(source: Source, rng: Generator) -> int:
    return (source.oldest + below(rng, source.end - source.oldest)) % len(source.rows.state)


@kernel
def value_of(score: float) -> float:
    """A score as a return, in scaled rewards, counted from earning the best reward for ever.

    The curve spends the network's precision on good states, where a policy lives.
    """
    return VALUE_UNIT * score * (1.0 + 0.5 * CURVATURE * abs(score))


@kernel
def score_all(net: Layers, head: Head, run: Pass, scores: Singles) -> None:
    """Fill `scores` (batch, actions) from `run.inputs`."""
    forward(net, run)
    shared, outputs = head.shared, run.outputs
    functions, actions = shared.shape
    for row in range(len(scores)):
        for action in range(actions):
            scores[row, action] = np.float32(OWN_WEIGHT) * outputs[row, functions + action]
        for function in range(functions):
            weight = outputs[row, function]
            for action in range(actions):
                scores[row, action] += weight * shared[function, action]


@lean_kernel
def onward_value(scores: Singles, allowed: Bools, neighbours: Floats, blunder: float) -> float:
    """The value of the best allowed action, if it may slip to an allowed neighbour.

    A plain maximum rewards states where the scores are noisy, which draws the policy to the brink
    of failure. Slipping is target policy smoothing (Fujimoto et al. 2018) for listed actions.
    """
    best = best_allowed(scores, allowed)
    score = float(scores[best])
    for side in range(2):
        other = int(neighbours[best, side])
        if allowed[other]:
            score += 0.5 * SLIP * (scores[other] - scores[best])
    total, options = 0.0, 0
    for action in range(len(scores)):
        total += scores[action] * allowed[action]
        options += int(allowed[action])
    return value_of(score + blunder * (total / options - scores[best]))


@kernel
def update_weight(rule: int, beta: float, probability: float) -> float:
    if rule == FAQL:
        return min(1.0, beta / probability)
    if rule == RUQL:
        return (1.0 - (1.0 - RUQL_STEP) ** (1.0 / probability)) / RUQL_STEP
    return 1.0


@lean_kernel
def gather(
    source: Source,
    scales: Scales,
    rng: Generator,
    now: Singles,
    then: Singles,
    facts: Floats,
    allowed: Bools,
) -> None:
    """Draw a sample for each row of the network inputs `now` and `then`."""
    rows, wide, narrow = source.rows, scales.state, scales.obs
    for index in range(len(now)):
        place = draw(source, rng)
        value_inputs(rows.state[place], wide, narrow, now[index])
        value_inputs(rows.next_state[place], wide, narrow, then[index])
        for fact in range(facts.shape[1]):
            facts[index, fact] = rows.facts[place, fact]
        for action in range(allowed.shape[1]):
            allowed[index, action] = rows.allowed[place, action >> 3] >> (action & 7) & 1


@lean_kernel
def set_slopes(
    outputs: Singles, head: Head, facts: Floats, onward: Floats, reward: Floats, lesson: Lesson
) -> None:
    """Replace `outputs` by the slopes of the Huber loss against r + γ·onward."""
    shared = head.shared
    functions = len(shared)
    for row in range(len(outputs)):
        action = int(facts[row, ACTION_INDEX])
        score = OWN_WEIGHT * outputs[row, functions + action]
        for function in range(functions):
            score += outputs[row, function] * shared[function, action]
        target = scale_reward(facts[row, REWARD], reward) + lesson.discount * onward[row]
        # Dividing by the curve's slope, rather than bending the target, keeps the mean unbiased.
        error = (value_of(score) - target) / (VALUE_UNIT * (1.0 + CURVATURE * abs(score)))
        weight = update_weight(lesson.rule, lesson.beta, facts[row, PROBABILITY])
        slope = weight * min(max(error, -HUBER), HUBER) / len(outputs)
        for output in range(outputs.shape[1]):
            outputs[row, output] = slope * shared[output, action] if output < functions else 0.0
        outputs[row, functions + action] = slope * OWN_WEIGHT


@pinned
@kernel
def improve(policy: Policy, real: Source, imagined: Source, lesson: Lesson) -> None:
    network, head, scales, rng = policy
    sizes, batch, split = network.sizes, lesson.batch, lesson.imagined
    online, target = (
        layers(network.vectors[WEIGHTS], sizes),
        layers(network.vectors[TARGET], sizes),
    )
    gradient = np.empty_like(network.vectors[WEIGHTS])
    now, then = new_pass(sizes, batch), new_pass(sizes, batch)
    scores = np.empty((batch, len(head.values)), np.float32)
    allowed = np.empty(scores.shape, np.bool_)
    facts, onward = np.empty((batch, real.rows.facts.shape[1])), np.empty(batch)
    ended = -scales.reward[BEST] / scales.reward[UNIT] / (1.0 - lesson.discount)
    for _ in range(lesson.updates):
        for source, start, end in ((imagined, 0, split), (real, split, batch)):
            rows = slice(start, end)
            gather(
                source, scales, rng, now.inputs[rows], then.inputs[rows], facts[rows], allowed[rows]
            )
        score_all(target, head, then, scores)
        for row in range(batch):
            if int(facts[row, FLAGS]) & TERMINATED:
                onward[row] = ended
            else:
                onward[row] = onward_value(
                    scores[row], allowed[row], head.neighbours, lesson.blunder
                )
        forward(online, now)
        set_slopes(now.outputs, head, facts, onward, scales.reward, lesson)
        backward(online, now, layers(gradient, sizes))
        adam(network, gradient, lesson.rate, 0.0, LAG)


@kernel
def scores_of(network: Network, head: Head, scales: Scales, states: Floats) -> Singles:
    run = new_pass(network.sizes, len(states))
    for row in range(len(states)):
        value_inputs(states[row], scales.state, scales.obs, run.inputs[row])
    scores = np.empty((len(states), len(head.values)), np.float32)
    score_all(layers(network.vectors[AVERAGE], network.sizes), head, run, scores)
    return scores


@kernel
def choose_all(
    policy: Policy, states: Floats, allowed: Bools, epsilon: float, choices: Floats
) -> None:
    scores = scores_of(policy.network, policy.head, policy.scales, states)
    for row in range(len(states)):
        greedy = best_allowed(scores[row], allowed[row])
        choose(greedy, allowed[row], epsilon, policy.head.values, policy.rng, choices[row])


act = pinned(choose_all)
