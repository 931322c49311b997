"""What the tracker keeps for each stream, one row of each array."""

from typing import Annotated, NamedTuple

import numpy as np

from exod.dynamics.model import MAX_HIDDEN, PlantModel
from exod.dynamics.modes import MODES
from exod.dynamics.sensors import READING
from exod.estimation.bank import BELIEFS_SHAPE
from exod.estimation.embedding.recursion import COMPONENTS, Embedder
from exod.numeric.arrays import Floats, Ints, Records, record, with_rows

BELIEF_FACTS = record(
    clock=np.int64,  # counts the stream's samples, and skips one when its index is reused
    fit=np.int64,  # the fit that the MA(1) terms and the recursion belong to
    discovered_at=np.int64,  # the first fit that the bank belongs to
    age=np.int64,  # samples since the bank was cleared
    unbroken=np.int64,  # samples in the history
    gain=np.float64,  # running mean of what tracking gains over a constant
    energy=np.float64,  # running mean of stage 1's energy, as a multiple of its level in the fit
)
# Of `ma1_step`, for one output. A fresh reading is no evidence if nothing before it was fresh.
CARRY = record(carry=np.float64, variance=np.float64, fresh=np.bool_, evidence=np.bool_)


class StreamBeliefs(NamedTuple):
    facts: Annotated[Records, BELIEF_FACTS, "streams"]
    usual: Annotated[Floats, f"streams {MAX_HIDDEN}"]  # running mean of the estimate
    beliefs: Annotated[Floats, "streams {} {} {}".format(*BELIEFS_SHAPE)]  # these three: a Bank
    mode_probabilities: Annotated[Floats, f"streams {MODES}"]
    surprises: Annotated[Ints, "streams 1"]
    readings: Annotated[Records, READING, "streams obs_dim"]
    history: Annotated[Floats, "streams history"]  # the rings that `dynamics.memory` describes
    channels: Annotated[Floats, "streams channels"]
    ma1_outputs: Annotated[Floats, f"streams {2 + MAX_HIDDEN} obs_dim"]  # the last, whitened
    carries: Annotated[Records, CARRY, "streams obs_dim"]
    recursions: Annotated[Floats, "streams features+targets features"]  # Π above P
    components: Annotated[Floats, f"streams {COMPONENTS}"]  # stage 1's, at the last sample


def new_beliefs(count: int, model: PlantModel, embedder: Embedder) -> StreamBeliefs:
    obs_dim = len(model.sensors)
    return StreamBeliefs(
        facts=np.zeros(count, BELIEF_FACTS),
        usual=np.zeros((count, MAX_HIDDEN)),
        beliefs=np.zeros((count, *BELIEFS_SHAPE)),
        mode_probabilities=np.zeros((count, MODES)),
        surprises=np.zeros((count, 1), np.int64),
        readings=np.zeros((count, obs_dim), READING),
        history=np.zeros((count, model.memory.rings[-1])),
        channels=np.zeros((count, len(model.memory.channels))),
        ma1_outputs=np.zeros((count, 2 + MAX_HIDDEN, obs_dim)),
        carries=np.zeros((count, obs_dim), CARRY),
        recursions=new_recursions(count, embedder),
        components=np.zeros((count, COMPONENTS)),
    )


def new_recursions(count: int, embedder: Embedder) -> Floats:
    size = embedder.source.width
    return np.zeros((count, size + embedder.target.width, size))


def with_fresh_stream(streams: StreamBeliefs, stream: int) -> StreamBeliefs:
    """The rest of the row is cleared at its first sample, as it belongs to no fit."""
    streams = StreamBeliefs._make(with_rows(array, stream + 1) for array in streams)
    clock = streams.facts["clock"][stream]
    streams.facts[stream] = streams.readings[stream] = 0
    streams.facts["clock"][stream] = clock + 1
    return streams
