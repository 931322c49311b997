"""Compiles the kernels of GPSARSA and GPTD, or loads them from the cache."""

import numpy as np

from exod.learning.gp.gptd import absorb, new_trace
from exod.learning.gp.greedy import appraise_states
from exod.learning.gp.prior import isotropic
from exod.numeric.random import below, generator
from exod.policies.gp.choice import act_greedily
from exod.policies.gp.regression import with_dictionary
from exod.policies.gp.segments import discounted_sums
from exod.policies.policy import Choices, Situations
from exod.policies.sources import CHOICE


def precompile() -> None:
    points, zeros, rng = np.zeros((1, 1)), np.zeros(1), generator(0)
    prior = isotropic(1, 1.0, 1.0, 1.0)
    posterior = with_dictionary(prior, points, 1, 0.1, np.random.default_rng(0))
    absorb(posterior, new_trace(posterior, 0.1), points, discounted_sums(zeros, zeros), zeros)
    appraise_states(posterior, points, np.zeros((1, 2)))
    situations = Situations(np.zeros(1, np.int64), points, np.ones((1, 1), np.bool_))
    choices = Choices(np.zeros(1, CHOICE), np.zeros((1, 0)))
    act_greedily(posterior, situations, points[:0], 0.0, rng, choices)
    below(rng, 1)
