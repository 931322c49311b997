"""One model of a plant's dynamics, and an estimate of the hidden variable for each stream."""

from concurrent.futures import Executor, Future
from typing import Any

import numpy as np

from exod.config.tracking import TrackingSettings
from exod.numeric.arrays import Floats
from exod.numeric.saved import Saved
from exod.numeric.transitions import ESTIMATE_WIDTH, ONLINE, Transitions

MIN_SAMPLES = 100


class Tracker(Saved):
    frozen: bool
    fits: int

    def __init__(
        self,
        obs_dim: int,
        action_dim: int,
        settings: TrackingSettings,
        seed: int = 0,
        executor: Executor | None = None,
    ) -> None:
        self.obs_dim = obs_dim
        self.frozen = False
        self.fits = 0

    @property
    def noise_std(self) -> Floats:
        return np.ones(self.obs_dim)

    def start_stream(self, stream: int) -> None:
        """Make room for `stream`, and clear it."""

    def prior(self) -> Floats:
        row = np.zeros(ESTIMATE_WIDTH)
        row[ONLINE] = 1
        return row

    def update(self, transitions: Transitions, out: Floats) -> None:
        out[:] = self.prior()

    def waiting(self, steps: int) -> Future[Any] | None:
        return None

    def retrack(self, transitions: Transitions, smooth: bool = False) -> Floats:
        return np.tile(self.prior(), (len(transitions.obs), 1))

    def predict(self, obs: Floats, action: Floats, exo: Floats) -> tuple[Floats, Floats]:
        return obs.copy(), np.full(len(obs), 1e6)

    def fit_now(self) -> None:
        """Fit on what there is, at once."""
