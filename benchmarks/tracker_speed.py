"""One step of the tracker, both stages, against the paper's recursion in plain NumPy."""

import time

import numpy as np

import exod_sims
from exod import Controller
from exod.estimation.estimates import ESTIMATE_WIDTH
from exod.estimation.mending import new_mended
from exod.plant.transitions import FOLLOWS, Transitions

PAIRS, FORGETTING, INSTANCES = 50, 0.99, 60


class PlainRecursion:
    """Eq. 8 to 11 at the paper's sizes. Only the work matters here, so the instances are random."""

    def __init__(self, rng):
        size = 2 * PAIRS
        self.waves_in, self.waves_out = rng.normal(size=(PAIRS, 4)), rng.normal(size=(PAIRS, 3))
        self.pi, self.p = np.eye(size), np.zeros((size, size))
        self.instances = rng.normal(0, 0.01, (INSTANCES, size * size))
        self.lengths = (self.instances**2).sum(axis=1)
        self.gram = self.inverse_gram = np.eye(INSTANCES)
        self.alpha, self.previous, self.t = rng.normal(size=INSTANCES), np.zeros(INSTANCES), 1000

    def step(self, obs, action, next_obs):
        x, y = fourier(self.waves_in @ np.append(obs, action)), fourier(self.waves_out @ next_obs)
        gain = self.pi @ x / FORGETTING
        self.pi = self.pi / FORGETTING - np.outer(gain, gain) / (1 + x @ gain)
        self.p = FORGETTING * self.p + np.outer(y, x)
        u = (self.p @ self.pi).ravel()
        k = np.exp(-(self.lengths - 2 * self.instances @ u + u @ u) / 1e4)
        alpha, self.t = self.alpha, self.t + 1
        pull = (k + self.previous) @ alpha / self.t
        shrink = (alpha @ k) / (alpha @ self.gram @ alpha)
        self.alpha, self.previous = alpha + pull * (self.inverse_gram @ k - shrink * alpha), k
        return self.alpha @ k


def fourier(phases):
    return np.concatenate([np.cos(phases), np.sin(phases)]) / np.sqrt(PAIRS)


def random_run(plant, rng, steps):
    obs, rows = plant.reset()[0], []
    for action in rng.choice(plant.actions, steps):
        rows.append((obs, [action], obs := plant.step(action)[0]))
    obs, action, next_obs = map(np.array, zip(*rows, strict=True))
    return Transitions(np.zeros(steps, np.int64), obs, action, next_obs, np.full(steps, FOLLOWS))


def median_microseconds(step, calls):
    times = []
    for arguments in calls:
        start = time.perf_counter()
        step(*arguments)
        times.append(time.perf_counter() - start)
    return 1e6 * np.median(times)


def main():
    rng, plant = np.random.default_rng(100), exod_sims.make("gale", 100, episode_steps=None)
    tracker = Controller(3, plant.actions).tracker
    tracker.update(random_run(plant, rng, 5000), np.empty((5000, ESTIMATE_WIDTH)))
    run, out = random_run(plant, rng, 1000), np.empty((1, ESTIMATE_WIDTH))
    mended = new_mended(1, 3)
    singles = [(Transitions(*(part[i : i + 1] for part in run)), out, mended) for i in range(1000)]
    ours = median_microseconds(tracker.update, singles)
    plain = median_microseconds(PlainRecursion(rng).step, zip(*run[1:4], strict=True))
    print("| exod, µs | NumPy, µs | Ratio |\n| --- | --- | --- |")
    print(f"| {ours:.1f} | {plain:.0f} | {plain / ours:.0f} |")


if __name__ == "__main__":
    main()
