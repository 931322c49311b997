"""The tracker's share of a stored model's core: raw samples, and the labels that fix v's scale.

It says nothing of how a tracker works, so any later one can be fitted from it.
"""

from typing import Annotated, NamedTuple

import numpy as np

from exod.dynamics.model import MAX_HIDDEN
from exod.estimation.reservoir import LENGTH, MARK, SLOT, SLOTS, Reservoir
from exod.numeric.arrays import Floats, Ints, Records
from exod.numeric.saved import require_counts, require_within


class LabelledSamples(NamedTuple):
    marks: Annotated[Records, MARK, "held"]
    obs: Annotated[Floats, "held obs_dim"]
    action: Annotated[Floats, "held action_dim"]
    next_obs: Annotated[Floats, "held obs_dim"]
    labels: Annotated[Floats, f"held {MAX_HIDDEN}"]  # NaN until a fit has seen the sample


class ReservoirLayout(NamedTuple):
    """What else it takes to have the reservoir exactly as it was."""

    rows: Annotated[Ints, "held"]
    embedding_estimates: Annotated[Floats, "held"]
    slots: Annotated[Records, SLOT, "slots"]


def held_rows(reservoir: Reservoir) -> Ints:
    return np.flatnonzero(reservoir.marks["arrival"])


def labelled_samples(reservoir: Reservoir) -> LabelledSamples:
    rows = held_rows(reservoir)
    return LabelledSamples._make(getattr(reservoir, name)[rows] for name in LabelledSamples._fields)


def layout_of(reservoir: Reservoir) -> ReservoirLayout:
    rows = held_rows(reservoir)
    return ReservoirLayout(rows, reservoir.embedding_estimates[rows], reservoir.slots)


def fresh_layout(samples: LabelledSamples) -> ReservoirLayout:
    """For samples that have none: packed in order of arrival."""
    count, slots = len(samples.marks), np.zeros(SLOTS, SLOT)
    slots["filled"] = slots["weight"] = np.clip(count - LENGTH * np.arange(SLOTS), 0, LENGTH)
    slots["serial"], slots["random_key"] = np.arange(1, SLOTS + 1) * (slots["filled"] > 0), 1.0
    rows = np.argsort(np.argsort(samples.marks["arrival"]))
    return ReservoirLayout(rows, np.zeros(count), slots)


def fill(reservoir: Reservoir, samples: LabelledSamples, layout: ReservoirLayout) -> None:
    """Put the samples into an empty reservoir."""
    slots = layout.slots
    require_within(layout.rows, "rows", 0, len(reservoir.marks) - 1)
    require_within(slots["filled"], "slots.filled", 0, LENGTH)
    require_within(slots["filled"][slots["owner"] != 0], "slots.filled", 0, LENGTH - 1)
    require_counts(slots, "slots")
    for name, values in samples._asdict().items():
        getattr(reservoir, name)[layout.rows] = values
    reservoir.embedding_estimates[layout.rows] = layout.embedding_estimates
    reservoir.slots[:] = slots
