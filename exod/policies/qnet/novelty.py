"""How new an observation is: a Gaussian process's variance, on Fourier features."""

import math
from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel
from exod.numeric.scales import Scales, scaled
from exod.policies.memory import ReplayMemory
from exod.policies.qnet.scales import CLIP

PAIRS, FREQUENCY = 24, 2.5


class Novelty(NamedTuple):
    frequencies: Floats  # (PAIRS, obs_dim)
    covariance: Floats  # (2·PAIRS, 2·PAIRS), of the weights, given what has been seen


def new_novelty(obs_dim: int, rng: np.random.Generator) -> Novelty:
    frequencies = rng.normal(0.0, FREQUENCY / math.sqrt(obs_dim), (PAIRS, obs_dim))
    return Novelty(frequencies, np.eye(2 * PAIRS))


def note_visits(novelty: Novelty, scales: Scales, memory: ReplayMemory) -> None:
    seen = features(novelty.frequencies, scales, memory.rows.next_state[memory.latest(len(memory))])
    novelty.covariance[:] = np.linalg.inv(seen.T @ seen + np.eye(2 * PAIRS))


@kernel
def features(frequencies: Floats, scales: Scales, states: Floats) -> Floats:
    waves = np.empty((len(states), 2 * PAIRS))
    for row in range(len(states)):
        for pair in range(PAIRS):
            phase = 0.0
            for part in range(frequencies.shape[1]):
                phase += frequencies[pair, part] * scaled(scales, part, states[row, part], CLIP)
            waves[row, pair] = math.cos(phase) / math.sqrt(PAIRS)
            waves[row, PAIRS + pair] = math.sin(phase) / math.sqrt(PAIRS)
    return waves


@kernel
def variances(novelty: Novelty, scales: Scales, states: Floats) -> Floats:
    """From 0 for a familiar state to 1 for a new one."""
    waves = features(novelty.frequencies, scales, states)
    weighted, found = np.dot(waves, novelty.covariance), np.zeros(len(states))
    for row in range(len(states)):
        for wave in range(2 * PAIRS):
            found[row] += weighted[row, wave] * waves[row, wave]
    return found
