"""What the tracker keeps for each stream, one row of each array."""

from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Floats, with_rows
from exod.numeric.transitions import MAX_HIDDEN
from exod.tracking.bank import BANK_SHAPE
from exod.tracking.embedding import COMPONENTS, Embedder

# Columns of `Streams.notes`.
CLOCK = 0  # counts the stream's samples, and skips a beat when its index passes to a new one
FIT = 1  # the fit that the echoes and the recursion belong to
BORN = 2  # the first fit that the bank belongs to
AGE = 3  # samples since the bank was cleared
GAIN = 4  # running mean of what tracking gains over a constant
ENERGY = 5  # running mean of stage 1's energy, as a multiple of its level in the fit
USUAL = 6  # MAX_HIDDEN columns: running mean of the estimate
BEFORE = USUAL + MAX_HIDDEN  # COMPONENTS columns: stage 1's components at the last sample


class Streams(NamedTuple):
    notes: Floats
    banks: Floats
    echoes: Floats
    recursions: Floats


def new_streams(count: int, obs_dim: int, embedder: Embedder) -> Streams:
    return Streams(
        np.zeros((count, BEFORE + COMPONENTS)),
        np.zeros((count, *BANK_SHAPE)),
        np.zeros((count, 3 + MAX_HIDDEN, obs_dim)),
        new_recursions(count, embedder),
    )


def new_recursions(count: int, embedder: Embedder) -> Floats:
    size = embedder.source.width
    return np.zeros((count, size + embedder.target.width, size))


def with_fresh_stream(streams: Streams, stream: int) -> Streams:
    """The rest of the row is cleared at its first sample, as it belongs to no fit."""
    streams = Streams(*(with_rows(array, stream + 1) for array in streams))
    streams.notes[stream, CLOCK] += 1
    streams.notes[stream, FIT:] = 0
    return streams
