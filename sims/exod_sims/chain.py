"""Engel et al., section 5: a random walk on a line, whose true values are known."""

import numpy as np

from exod_sims.plant import Plant, Vector


class Chain(Plant):
    """States count from 1. The left end is a wall and the right end absorbs."""

    obs_dim = 1

    def __init__(
        self,
        seed: int = 0,
        *,
        right: float = 0.75,
        states: int = 10,
        noise: float = 0.1,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(seed, episode_steps)
        if not 0 < right <= 1 or states < 2:
            raise ValueError("the chain needs 0 < right <= 1 and at least 2 states")
        self.right, self.states, self.noise = right, states, noise
        self.actions = [-1.0, 1.0]
        self.position = 1

    def own_action(self) -> float:
        """The plant's own controller, whose value is to be estimated."""
        return 1.0 if self.rng.random() < self.right else -1.0

    def true_values(self, discount: float) -> Vector:
        """The value of `own_action` in each state but the last, from Bellman's equation."""
        count = self.states - 1
        moves = self.right * np.eye(count, k=1) + (1 - self.right) * np.eye(count, k=-1)
        moves[0, 0] = 1 - self.right
        return np.linalg.solve(np.eye(count) - discount * moves, np.ones(count)).astype(np.float64)

    def start(self) -> None:
        self.position = 1

    def advance(self, action: float) -> tuple[float, bool]:
        self.position = max(self.position + (1 if action > 0 else -1), 1)
        return 1.0 + self.noise * self.rng.standard_normal(), self.position >= self.states

    def observe(self) -> Vector:
        return np.array([float(self.position)])

    def hidden(self) -> Vector:
        return np.empty(0)
