"""Seven cells in CRRM, with a crowd that walks between the middle cell and a neighbour."""

import math

import CRRM
import numpy as np

SITE_DISTANCE = 500.0
POWERS_DBM = [31.0, 34.0, 37.0, 40.0, 43.0, 46.0, 49.0, 52.0]
NEIGHBOUR_DBM = 43.0
CROWD, OTHERS = 40, 60


def watts(dbm: float) -> float:
    return 10 ** (dbm / 10 - 3)


class Network:
    """The users' positions depend on the seed and the step alone, so that policies compare."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.t = 0
        ring = SITE_DISTANCE * np.exp(1j * np.pi / 3 * np.arange(6))
        sites = [[site.real, site.imag, 25.0] for site in [0j, *ring]]
        self.radio = CRRM.Simulator(
            CRRM.Parameters(
                cell_locations=sites,
                ue_initial_locations=self.draw_users(),
                pathloss_model_name="UMa",
                LOS=False,
                smart_update=False,  # its cache can miss a change of power
            )
        )

    def crowd_position(self) -> float:
        """Metres from the middle cell. This is the hidden variable: exod is never told it."""
        return 250 + 130 * math.sin(self.t / 100)

    def draw_users(self) -> np.ndarray:
        crowd = self.rng.normal([self.crowd_position(), 0], 60, (CROWD, 2))
        radius = 700 * np.sqrt(self.rng.random(OTHERS))
        others = radius * np.exp(2j * np.pi * self.rng.random(OTHERS))
        ground = np.vstack([crowd, np.column_stack([others.real, others.imag])])
        return np.column_stack([ground, np.full(len(ground), 1.5)])

    def step(self, power_dbm: float) -> tuple[list[float], float]:
        """Let the users move, then run one period at this power."""
        self.t += 1
        self.radio.set_ue_locations(np.arange(CROWD + OTHERS), self.draw_users())
        return self.measure(power_dbm)

    def measure(self, power_dbm: float) -> tuple[list[float], float]:
        """The middle cell's own counters, and the mean log throughput of all users."""
        self.radio.set_power_matrix([[watts(power_dbm)]] + [[watts(NEIGHBOUR_DBM)]] * 6)
        megabits = self.radio.get_UE_throughputs().sum(axis=1)
        ours = self.radio.a.data == 0
        counters = [float(ours.sum()), float(megabits[ours].sum())]
        return counters, float(np.log(np.maximum(megabits, 0.01)).mean())
