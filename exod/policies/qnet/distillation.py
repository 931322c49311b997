"""Distillation (Hinton et al. 2015): one network learns the median scores of several."""

import numpy as np

from exod.numeric.arrays import Floats, Singles
from exod.numeric.compile import kernel
from exod.numeric.network import adam, backward, layers, new_pass
from exod.numeric.random import below
from exod.policies.qnet.head import OWN_WEIGHT
from exod.policies.qnet.q_function import LAG, QFunction, score_all, scores_of
from exod.policies.qnet.scales import value_inputs

UPDATES, BATCH, RATE = 10_000, 64, 1e-3
# An action's lead over the others decides the choice, and is small beside the state's value.
ADVANTAGE_WEIGHT = 4.0
# Taught on few states, a network is poor between them. Copies with noise fill the gaps.
LEAST_STATES, JITTER = 20_000, 0.15


def distil(q: QFunction, teachers: list[QFunction], states: Floats) -> None:
    """A mean would let one wild teacher spoil the rest."""
    states = with_jittered_copies(states)
    scores = np.array([scores_of(one.network, one.head, one.scales, states) for one in teachers])
    values = scores.mean(axis=2, keepdims=True)
    regress(q, states, np.median(values, axis=0) + np.median(scores - values, axis=0))


def with_jittered_copies(states: Floats) -> Floats:
    rng = np.random.default_rng(0)
    copies = rng.choice(states, max(LEAST_STATES - len(states), 0))
    return np.vstack([states, rng.normal(copies, JITTER * states.std(axis=0)).astype(states.dtype)])


@kernel
def regress(q: QFunction, states: Floats, wanted: Singles) -> None:
    network, head, scales, rng = q
    online, run = layers(network.weights, network.sizes), new_pass(network.sizes, BATCH)
    gradient, functions = np.empty_like(network.weights), len(head.shared)
    errors, places = np.empty((BATCH, len(head.values)), np.float32), np.empty(BATCH, np.int64)
    for update in range(UPDATES):
        for row in range(BATCH):
            places[row] = below(rng, len(states))
            value_inputs(states[places[row]], scales, run.inputs[row])
        score_all(online, head, run, errors)
        for row in range(BATCH):
            error = errors[row] - wanted[places[row]]
            error += ADVANTAGE_WEIGHT * (error - error.mean())
            error /= errors.size
            run.outputs[row, :functions] = head.shared @ error
            run.outputs[row, functions:] = OWN_WEIGHT * error
        backward(online, run, layers(gradient, network.sizes))
        adam(network, gradient, RATE * (1.0 - update / UPDATES), 0.0, LAG)
