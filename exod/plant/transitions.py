"""Samples that have been checked and completed."""

from typing import Annotated, NamedTuple

from exod.numeric.arrays import Floats, Ints

# Bits of `Transitions.flags`.
FOLLOWS = 1  # `obs` is the stream's previous `next_obs`
EXPLORED = 2  # exod drew the action at random, so it reveals nothing about the hidden variable
TERMINATED = 4
TRUNCATED = 8
REWARDED = 16  # the sample came with a reward
OBSERVED = 32  # the stream is in observe mode
SET_ASIDE = 64  # the stream is upset, so nothing is to learn from the sample yet


class Transitions(NamedTuple):
    """A run of samples, in order of arrival. Streams may interleave."""

    stream: Annotated[Ints, "samples"]
    obs: Annotated[Floats, "samples obs_dim"]
    action: Annotated[Floats, "samples action_dim"]
    next_obs: Annotated[Floats, "samples obs_dim"]
    flags: Annotated[Ints, "samples"]
