"""Random numbers for kernels. A generator is one 64-bit word, so it is saved like any array."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from exod.numeric.compile import kernel

Generator = Annotated[NDArray[np.uint64], np.dtype(np.uint64)]


def generator(*seeds: int) -> Generator:
    return np.random.SeedSequence(seeds).generate_state(1, np.uint64).astype(np.uint64)


@kernel
def uniform(rng: Generator) -> float:
    """A draw from [0, 1), by SplitMix64 (Steele et al. 2014). Advances `rng`."""
    rng[0] += np.uint64(0x9E3779B97F4A7C15)
    word = rng[0]
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    word ^= word >> np.uint64(31)
    return (word >> np.uint64(11)) * 2.0**-53


@kernel
def below(rng: Generator, count: int) -> int:
    return int(uniform(rng) * count)


@kernel
def normal(rng: Generator) -> float:
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(rng)))
    return radius * math.cos(2.0 * math.pi * uniform(rng))
