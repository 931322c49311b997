"""The downlink of a cluster of cells: who attaches where, at what rate, and at what load.

Powers are in milliwatts, distances in metres, and traffic in Mbit/s.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from exod_sims.plant import Vector

Cells = NDArray[np.int64]

NOBODY = -1  # the serving cell of a user who is out of coverage
LOAD_TOLERANCE = 1e-4
# The rate drops to zero at a threshold, so one marginal user can keep the loads alternating.
MAX_ROUNDS = 30


class Radio(NamedTuple):
    cell_dbm: float = 43.0
    bandwidth_mhz: float = 10.0
    noise_figure_db: float = 9.0
    loss_at_1km_db: float = 128.1  # at 2 GHz
    loss_per_decade_db: float = 37.6
    penetration_db: float = 20.0
    min_distance: float = 35.0
    shadowing_db: float = 8.0
    site_correlation: float = 0.5
    min_pilot_quality_db: float = -18.0
    shannon_share: float = 0.6
    max_efficiency: float = 4.4
    min_sinr_db: float = -10.0


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Not cached, since a simulator may be installed where nothing can be written."""
    return njit(function)


@compiled
def linear(decibels: float) -> float:
    return math.exp(decibels * (math.log(10) / 10))


@compiled
def noise_power(radio: Radio) -> float:
    return linear(-174 + radio.noise_figure_db) * radio.bandwidth_mhz * 1e6


@compiled
def link_gains(radio: Radio, sites: Vector, users: Vector, fades: Vector) -> Vector:
    """(users, cells). `fades` is standard normal: a column per site, then one that all share."""
    gains = np.empty((len(users), len(sites)))
    shared, own = math.sqrt(radio.site_correlation), math.sqrt(1 - radio.site_correlation)
    for user in range(len(users)):
        for cell in range(len(sites)):
            east, north = users[user, 0] - sites[cell, 0], users[user, 1] - sites[cell, 1]
            km = max(math.sqrt(east**2 + north**2), radio.min_distance) / 1000
            loss = radio.loss_at_1km_db + radio.loss_per_decade_db * math.log(km) / math.log(10)
            shadow = radio.shadowing_db * (shared * fades[user, -1] + own * fades[user, cell])
            gains[user, cell] = linear(shadow - loss - radio.penetration_db)
    return gains


@compiled
def attach(radio: Radio, gains: Vector, pilots: Vector) -> Cells:
    """The strongest pilot, if its share of all that would be heard at full load is enough."""
    serving = np.empty(len(gains), np.int64)
    power, quality = linear(radio.cell_dbm), linear(radio.min_pilot_quality_db)
    for user in range(len(gains)):
        strongest, heard = 0.0, noise_power(radio)
        for cell in range(len(pilots)):
            heard += gains[user, cell] * power
            if gains[user, cell] * pilots[cell] > strongest:
                strongest, serving[user] = gains[user, cell] * pilots[cell], cell
        if strongest < quality * heard:
            serving[user] = NOBODY
    return serving


@compiled
def sinrs(radio: Radio, gains: Vector, pilots: Vector, serving: Cells, loads: Vector) -> Vector:
    """Other cells send their pilots all the time, and data for the share that their load gives."""
    ratios = np.zeros(len(gains))
    power, noise = linear(radio.cell_dbm), noise_power(radio)
    for user, own in enumerate(serving):
        if own == NOBODY:
            continue
        unwanted = noise
        for cell in range(len(pilots)):
            if cell != own:
                unwanted += gains[user, cell] * (
                    pilots[cell] + loads[cell] * (power - pilots[cell])
                )
        ratios[user] = gains[user, own] * (power - pilots[own]) / unwanted
    return ratios


@compiled
def airtime(radio: Radio, ratios: Vector, serving: Cells, cells: int) -> tuple[Vector, Vector]:
    """For each cell: the airtime that 1 Mbit/s to each user in reach takes, and their count."""
    needed, reached = np.zeros(cells), np.zeros(cells)
    floor = linear(radio.min_sinr_db)
    for user, ratio in enumerate(ratios):
        if ratio >= floor:
            efficiency = min(radio.shannon_share * math.log2(1 + ratio), radio.max_efficiency)
            needed[serving[user]] += 1 / (efficiency * radio.bandwidth_mhz)
            reached[serving[user]] += 1
    return needed, reached


@compiled
def serve(radio: Radio, gains: Vector, pilots: Vector, rate: float) -> tuple[float, Cells, Vector]:
    """Traffic served when each user asks for `rate`, each user's cell, and each cell's load.

    A cell that is asked for more airtime than it has slows all its users by the same factor.
    """
    serving = attach(radio, gains, pilots)
    loads = np.zeros(len(pilots))
    served = 0.0
    for _ in range(MAX_ROUNDS):
        ratios = sinrs(radio, gains, pilots, serving, loads)
        needed, reached = airtime(radio, ratios, serving, len(pilots))
        served = change = 0.0
        for cell in range(len(pilots)):
            asked = rate * needed[cell]
            change = max(change, abs(min(asked, 1.0) - loads[cell]))
            loads[cell] = min(asked, 1.0)
            served += rate * reached[cell] / max(asked, 1.0)
        if change < LOAD_TOLERANCE:
            break
    return served, serving, loads
