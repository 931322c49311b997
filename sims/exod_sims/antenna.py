"""Li et al., section 5.4: set the pilot power of the middle one of seven cells."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from exod_sims.plant import Plant, Vector
from exod_sims.radio import Radio, link_gains, serve

CELLS = 7


def ring(count: int, radius: float, turn: float = 0.0) -> Vector:
    angles = turn + math.tau * np.arange(count) / count
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


class Antenna(Plant):
    """Each step brings new users. No draw depends on an action, so one seed gives every policy
    the same users.

    Observed: the pilot in dBm, the cell's users, its load, and its load minus each neighbour's.
    Hidden: a hotspot's distance east of the site in metres, and demand as a multiple of its mean.
    `radio` changes fields of `Radio`.
    """

    obs_dim = 2 + CELLS

    def __init__(
        self,
        seed: int = 0,
        *,
        series: ArrayLike | None = None,
        spacing: float = 500.0,
        min_pilot: float = 27.0,
        max_pilot: float = 37.0,
        neighbour_pilot: float = 33.0,
        users: float = 140.0,
        user_rate: float = 0.25,
        hotspot_share: float = 2 / 3,
        hotspot_spread: float = 40.0,
        hotspot_swing: float = 150.0,
        time_scale: float = 100.0,
        demand_swing: float = 0.5,
        day_steps: int = 720,
        episode_steps: int | None = None,
        radio: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(seed, episode_steps)
        self.radio = Radio(**{name: float(value) for name, value in dict(radio or {}).items()})
        self.sites = np.vstack([np.zeros(2), ring(CELLS - 1, spacing)])
        self.corners = ring(3, spacing / math.sqrt(3), math.pi / 6)
        self.min_pilot, self.max_pilot, self.neighbour_pilot = min_pilot, max_pilot, neighbour_pilot
        self.users, self.user_rate = users, float(user_rate)
        self.hotspot_share, self.hotspot_spread = hotspot_share, hotspot_spread
        self.border, self.hotspot_swing, self.time_scale = spacing / 2, hotspot_swing, time_scale
        day = 1 + demand_swing * ring(day_steps, 1.0)[:, 1]
        self.demand = relative_demand(day if series is None else series)
        self.actions = [-1.0, 0.0, 1.0]
        self.pilot, self.attached, self.loads = neighbour_pilot, 0, np.zeros(CELLS)

    def start(self) -> None:
        self.pilot = self.neighbour_pilot
        self.advance(0.0)

    def advance(self, action: float) -> tuple[float, bool]:
        self.pilot = min(max(self.pilot + action, self.min_pilot), self.max_pilot)
        gains = self.draw_gains(*self.hidden())
        served, serving, self.loads = serve(
            self.radio, gains, self.pilots(self.pilot), self.user_rate
        )
        self.attached = int(np.count_nonzero(serving == 0))
        return served, False

    def observe(self) -> Vector:
        load = self.loads[0]
        return np.concatenate([(self.pilot, self.attached, load), load - self.loads[1:]])

    def hidden(self) -> Vector:
        east = self.border + self.hotspot_swing * math.sin(self.t / self.time_scale)
        return np.array([east, self.demand[self.t % len(self.demand)]])

    def pilots(self, pilot: float) -> Vector:
        """Every cell's pilot in milliwatts, with the middle cell's at `pilot` dBm."""
        powers = np.full(CELLS, 10 ** (self.neighbour_pilot / 10))
        powers[0] = 10 ** (pilot / 10)
        return powers

    def draw_gains(self, hotspot_east: float, demand: float) -> Vector:
        """The link gains of one step's users."""
        crowd = self.rng.poisson(self.users * demand * self.hotspot_share)
        others = self.rng.poisson(self.users * demand * (1 - self.hotspot_share))
        hotspot = self.hotspot_spread * self.rng.standard_normal((crowd, 2))
        hotspot[:, 0] += hotspot_east
        users = np.concatenate([hotspot, self.scatter(others)])
        fades = self.rng.standard_normal((len(users), CELLS + 1))
        return link_gains(self.radio, self.sites, users, fades)

    def scatter(self, count: int) -> Vector:
        """Points uniform over the cells. Each hexagon is three rhombi that meet at its site."""
        draws = self.rng.random((3, count))
        cell, rhombus = np.divmod((draws[0] * 3 * CELLS).astype(np.int64), 3)
        sides = self.corners.take(rhombus, 0), self.corners.take(rhombus - 1, 0)
        return (
            self.sites.take(cell, 0) + draws[1, :, None] * sides[0] + draws[2, :, None] * sides[1]
        )


def relative_demand(series: ArrayLike) -> Vector:
    values = np.asarray(series, dtype=np.float64)
    usable = values.ndim == 1 and np.isfinite(values).all() and (values >= 0).all()
    if not usable or not values.any():
        raise ValueError(
            "the demand series must be a column of finite numbers, none negative and not all zero"
        )
    return values / values.mean()
