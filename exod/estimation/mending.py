"""Each reading judged, with a stand-in for those that are missing or faulty."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.model import PlantModel
from exod.dynamics.sensors import SILENT, STUCK, restart_reading, take_reading
from exod.numeric.arrays import Bools, Bytes, Floats, Records
from exod.numeric.compile import lean_kernel
from exod.plant.transitions import Transitions


class Mended(NamedTuple):
    """For each of n transitions, (n, p). The values are those that the plant model was given."""

    obs: Floats
    next_obs: Floats
    status: Bytes  # of the readings in o′
    anchored: Bools  # a fresh reading has come before it, since the last break


def new_mended(count: int, obs_dim: int) -> Mended:
    obs, next_obs = np.full((2, count, obs_dim), np.nan)
    return Mended(
        obs, next_obs, np.zeros((count, obs_dim), np.uint8), np.ones((count, obs_dim), np.bool_)
    )


@lean_kernel
def mend_obs(model: PlantModel, readings: Records, raw: Floats, follows: bool, obs: Floats) -> None:
    for i in range(len(obs)):
        if not follows:
            restart_reading(model.sensors[i], readings[i], raw[i], model.input_centres[i])
        obs[i] = readings[i].value


@lean_kernel
def mend_next_obs(
    model: PlantModel, readings: Records, raw: Floats, expected: Floats, mended: Mended, t: int
) -> None:
    for i in range(len(raw)):
        reading = readings[i]
        mended.anchored[t, i] = reading.anchored
        take_reading(model.sensors[i], reading, raw[i], expected[i])
        mended.next_obs[t, i], mended.status[t, i] = reading.value, reading.status


def date_back(status: Bytes, run: Transitions) -> None:
    """In hindsight, a sensor was stuck or silent from its last new value on."""
    order = np.argsort(run.stream, kind="stable")
    for column in np.flatnonzero(((status == STUCK) | (status == SILENT)).any(axis=0)):
        own, after = status[order, column], run.next_obs[order, column]
        waiting = (own < STUCK) & ((after == run.obs[order, column]) | np.isnan(after))
        waiting &= np.diff(run.stream[order], append=-1) == 0
        ends = np.minimum.accumulate(np.where(waiting, len(own), np.arange(len(own)))[::-1])[::-1]
        status[order, column] = np.where(np.isin(own[ends], (STUCK, SILENT)), own[ends], own)
