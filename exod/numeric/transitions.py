"""What the Controller hands to the tracker, and what it gets back."""

from typing import NamedTuple

from exod.numeric.arrays import Floats, Ints

# Bits of `Transitions.flags`.
FOLLOWS = 1  # `obs` is the stream's previous `next_obs`
EXPLORED = 2  # exod drew the action at random, so it reveals nothing about the hidden variable
TERMINATED = 4
TRUNCATED = 8
REWARDED = 16  # the sample came with a reward
OBSERVED = 32  # the stream is in observe mode


class Transitions(NamedTuple):
    """A run of n samples, in order of arrival. Streams may interleave."""

    stream: Ints  # (n,)
    obs: Floats  # (n, obs_dim)
    action: Floats  # (n, action_dim)
    next_obs: Floats  # (n, obs_dim)
    flags: Ints  # (n,)


MAX_HIDDEN = 4

# Columns of an estimate. The tracker writes one row for each transition.
MEAN = 0  # MAX_HIDDEN columns, of order one, and zero beyond COUNT
STD = MEAN + MAX_HIDDEN  # likewise
COUNT = STD + MAX_HIDDEN  # how many hidden values there are
EPOCH = COUNT + 1
DRIFT = EPOCH + 1  # 0 or 1
ONLINE = DRIFT + 1  # 0 until the first fit takes effect, then 1
ERROR = ONLINE + 1  # this sample's squared prediction error, in units of the noise
BLIND_ERROR = ERROR + 1  # the same for a model that ignores the hidden variable
ESTIMATE_WIDTH = BLIND_ERROR + 1
