"""Compiles the kernels of GPSARSA and GPTD, or loads them from the cache."""

import numpy as np

from exod.learning.gp.gptd import absorb, new_trace
from exod.learning.gp.greedy import act_greedily, appraise_states
from exod.learning.gp.prior import isotropic
from exod.learning.gp.regression import with_dictionary
from exod.learning.gp.segments import discounted_sums
from exod.learning.learner import ACTION
from exod.numeric.random import below, generator


def precompile() -> None:
    points, zeros, rng = np.zeros((1, 1)), np.zeros(1), generator(0)
    prior = isotropic(1, 1.0, 1.0, 1.0)
    posterior = with_dictionary(prior, points, 1, 0.1, np.random.default_rng(0))
    absorb(posterior, new_trace(posterior, 0.1), points, discounted_sums(zeros, zeros), zeros)
    appraise_states(posterior, points, np.zeros((1, 2)))
    allowed, choices = np.ones((1, 1), np.bool_), np.zeros((1, ACTION))
    act_greedily(posterior, points, allowed, points[:0], 0.0, rng, choices)
    below(rng, 1)
