"""Q-learning on the network: its targets, its update and its choice of action."""

from typing import Any, NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats, Ints, Records, Singles
from exod.numeric.compile import kernel, lean_kernel, pinned
from exod.numeric.network import Layers, Network, Pass, adam, backward, forward, layers, new_pass
from exod.numeric.random import Generator, below
from exod.plant.transitions import EXPLORED, OBSERVED, TERMINATED
from exod.policies.choice import best_allowed, choose
from exod.policies.memory import MemoryRows, unpack_mask
from exod.policies.policy import Choices
from exod.policies.qnet.head import OWN_WEIGHT, Head
from exod.policies.qnet.scales import NetworkScales, scale_reward, value_inputs

PLAIN, FAQL, RUQL = range(3)
RULES = {"q": PLAIN, "faql": FAQL, "ruql": RUQL}
RUQL_STEP = 0.1  # the α of a tabular update, which a network's update stands in for

HUBER = 0.5
LAG = 100.0  # of the averaged weights, which act
NEIGHBOUR_CHANCE = 0.2  # assumed in targets: that a neighbouring action is taken instead
VALUE_UNIT, CURVATURE = 2.0, 4.0


class QFunction(NamedTuple):
    network: Network
    head: Head
    scales: NetworkScales
    rng: Generator


class UpdateSettings(NamedTuple):
    """One call's worth of updates."""

    updates: int
    batch: int
    simulated: int  # how many of each batch come from simulated steps
    rate: float
    discount: float
    any_action_chance: float  # like NEIGHBOUR_CHANCE, but to any action
    rule: int
    beta: float
    imitation: float  # the weight of `add_imitation`


class SampleRange(NamedTuple):
    """Samples `oldest` up to `end` of a memory."""

    rows: MemoryRows
    oldest: int
    end: int


@lean_kernel
def draw(source: SampleRange, rng: Generator) -> int:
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
def next_state_value(
    scores: Singles, allowed: Bools, neighbours: Ints, any_action_chance: float
) -> float:
    """The value of the best allowed action, if it may slip to an allowed neighbour.

    A plain maximum rewards states where the scores are noisy, which draws the policy to the brink
    of failure. Slipping is target policy smoothing (Fujimoto et al. 2018) for listed actions.
    """
    best = best_allowed(scores, allowed)
    score = float(scores[best])
    for side in range(2):
        other = neighbours[best, side]
        if allowed[other]:
            score += 0.5 * NEIGHBOUR_CHANCE * (scores[other] - scores[best])
    total, options = 0.0, 0
    for action in range(len(scores)):
        total += scores[action] * allowed[action]
        options += int(allowed[action])
    return value_of(score + any_action_chance * (total / options - scores[best]))


@kernel
def update_weight(rule: int, beta: float, probability: float) -> float:
    if rule == FAQL:
        return min(1.0, beta / probability)
    if rule == RUQL:
        return (1.0 - (1.0 - RUQL_STEP) ** (1.0 / probability)) / RUQL_STEP
    return 1.0


@lean_kernel
def gather(
    source: SampleRange,
    scales: NetworkScales,
    rng: Generator,
    now: Singles,
    after: Singles,
    facts: Records,
    allowed: Bools,
) -> None:
    """Draw a sample for each row of the network inputs `now` and `after`."""
    rows = source.rows
    for index in range(len(now)):
        place = draw(source, rng)
        value_inputs(rows.state[place], scales, now[index])
        value_inputs(rows.next_state[place], scales, after[index])
        facts[index] = rows.facts[place]
        unpack_mask(rows.allowed[place], allowed[index])


@lean_kernel
def set_gradients(
    outputs: Singles,
    head: Head,
    facts: Records,
    next_values: Floats,
    reward: Any,
    update: UpdateSettings,
) -> None:
    """Replace `outputs` by the gradients of the Huber loss against r + γ·V(s′)."""
    shared = head.shared
    functions = len(shared)
    for row in range(len(outputs)):
        action = facts[row].action_index
        score = OWN_WEIGHT * outputs[row, functions + action]
        for function in range(functions):
            score += outputs[row, function] * shared[function, action]
        target = scale_reward(facts[row].reward, reward) + update.discount * next_values[row]
        # Dividing by the curve's slope, rather than bending the target, keeps the mean unbiased.
        error = (value_of(score) - target) / (VALUE_UNIT * (1.0 + CURVATURE * abs(score)))
        weight = update_weight(update.rule, update.beta, facts[row].probability)
        derivative = weight * min(max(error, -HUBER), HUBER) / len(outputs)
        for output in range(outputs.shape[1]):
            outputs[row, output] = (
                derivative * shared[output, action] if output < functions else 0.0
            )
        outputs[row, functions + action] = derivative * OWN_WEIGHT


@kernel
def add_imitation(
    gradient: Singles, scores: Singles, head: Head, taken: int, weight: float
) -> None:
    """Add the gradient of max Q − Q(taken): Hester et al. 2018's loss, with no margin."""
    best, shared = int(scores.argmax()), head.shared
    for function in range(len(shared)):
        gradient[function] += weight * (shared[function, best] - shared[function, taken])
    gradient[len(shared) + best] += weight * OWN_WEIGHT
    gradient[len(shared) + taken] -= weight * OWN_WEIGHT


@pinned
@kernel
def improve(
    q: QFunction, real: SampleRange, simulated: SampleRange, update: UpdateSettings
) -> None:
    network, head, scales, rng = q
    sizes, batch, split = network.sizes, update.batch, update.simulated
    online, target = (
        layers(network.weights, sizes),
        layers(network.target, sizes),
    )
    gradient = np.empty_like(network.weights)
    now, after = new_pass(sizes, batch), new_pass(sizes, batch)
    scores = np.empty((batch, len(head.values)), np.float32)
    allowed = np.empty(scores.shape, np.bool_)
    facts, next_values = np.empty(batch, real.rows.facts.dtype), np.empty(batch)
    reward = scales.reward[0]
    ended = -reward.best / reward.unit / (1.0 - update.discount)
    for _ in range(update.updates):
        for source, start, end in ((simulated, 0, split), (real, split, batch)):
            rows = slice(start, end)
            gather(
                source,
                scales,
                rng,
                now.inputs[rows],
                after.inputs[rows],
                facts[rows],
                allowed[rows],
            )
        score_all(target, head, after, scores)
        for row in range(batch):
            if facts[row].flags & TERMINATED:
                next_values[row] = ended
            else:
                next_values[row] = next_state_value(
                    scores[row], allowed[row], head.neighbours, update.any_action_chance
                )
        if update.imitation:
            score_all(online, head, now, scores)
        else:
            forward(online, now)
        set_gradients(now.outputs, head, facts, next_values, reward, update)
        for row in range(split if update.imitation else batch, batch):
            if not facts[row].flags & (EXPLORED | OBSERVED):
                taken = facts[row].action_index
                add_imitation(now.outputs[row], scores[row], head, taken, update.imitation / batch)
        backward(online, now, layers(gradient, sizes))
        adam(network, gradient, update.rate, 0.0, LAG)


@kernel
def scores_of(network: Network, head: Head, scales: NetworkScales, states: Floats) -> Singles:
    run = new_pass(network.sizes, len(states))
    for row in range(len(states)):
        value_inputs(states[row], scales, run.inputs[row])
    scores = np.empty((len(states), len(head.values)), np.float32)
    score_all(layers(network.average, network.sizes), head, run, scores)
    return scores


@kernel
def choose_all(
    q: QFunction, states: Floats, allowed: Bools, epsilon: float, choices: Choices
) -> None:
    scores = scores_of(q.network, q.head, q.scales, states)
    for row in range(len(states)):
        greedy = best_allowed(scores[row], allowed[row])
        choose(greedy, allowed[row], epsilon, q.head.values, q.rng, choices, row)


act = pinned(choose_all)
