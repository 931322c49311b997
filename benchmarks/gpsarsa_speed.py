"""One GPSARSA step at a dictionary of 160, against the paper's Table 1 in plain NumPy.

A step is the greedy direction at a new state, then the update. Both sides get the same
dictionary and states, and must reach the same values. A second table times the whole learner
inside a Controller, refits included.
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from exod.control.controller import Controller
from exod.control.loop import run
from exod.learning.gp.gptd import GPTD
from exod.learning.gp.prior import isotropic
from exod.numeric.scales import unit
from exod_sims import make

LENGTH, VARIANCE, NOISE, OPPOSITE, DISCOUNT, NOVELTY = 0.2, 10.0, 1.0, 0.5, 0.97, 0.01
PRIOR = isotropic(2, LENGTH, VARIANCE, NOISE, directions=2)._replace(opposite=OPPOSITE)


class Compiled:
    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.gptd = GPTD(PRIOR, DISCOUNT, NOVELTY, size)
        for point in np.hstack([rng.random((5000, 2)), unit(rng.normal(size=(5000, 2)))]):
            self.gptd.begin(point)
        if len(self.gptd) < size:
            raise SystemExit(f"this kernel fills a dictionary of only {len(self.gptd)}")
        self.dictionary = self.gptd.posterior.points.T * [LENGTH, LENGTH, 1, 1]
        self.gptd.begin(self.dictionary[0].copy())

    def step(self, state: np.ndarray, reward: float) -> None:
        self.gptd.step_greedily(reward, state)


class Plain:
    def __init__(self, dictionary: np.ndarray) -> None:
        self.states, self.actions = dictionary[:, :2].copy(), dictionary[:, 2:].copy()
        gram = np.array([self.near(point[:2]) * self.alike(point[2:]) for point in dictionary])
        self.inverse, self.k, self.a = np.linalg.inv(gram), gram[0], np.eye(len(gram))[0]
        self.alpha, self.c = np.zeros((2, len(gram)))
        self.big_c, self.d, self.b = np.zeros_like(gram), 0.0, 0.0

    def near(self, state: np.ndarray) -> np.ndarray:
        return VARIANCE * np.exp(((self.states - state) ** 2).sum(axis=1) / (-2 * LENGTH**2))

    def alike(self, action: np.ndarray) -> np.ndarray:
        return 1 + (1 - OPPOSITE) / 2 * (self.actions @ action - 1)

    def step(self, state: np.ndarray, reward: float) -> None:
        near = self.near(state)
        action = (self.alpha * near) @ self.actions
        length = np.sqrt(action @ action)
        k = near * self.alike(action / length if length else np.array([1.0, 0.0]))
        a = self.inverse @ k
        self.novelty = VARIANCE - k @ a
        change, carried = self.k - DISCOUNT * k, self.b * self.c
        self.d = self.b * self.d + reward - change @ self.alpha
        self.c = carried + self.a - DISCOUNT * a - self.big_c @ change
        s = (1 + DISCOUNT**2 - self.b * DISCOUNT) * NOISE + change @ (self.c + carried)
        gain = self.c / s
        self.alpha += gain * self.d
        self.big_c += np.outer(gain, self.c)
        self.k, self.a, self.b = k, a, DISCOUNT * NOISE / s


def microseconds(learner: Compiled | Plain, states: np.ndarray, rewards: np.ndarray) -> float:
    steps = list(zip(states, rewards.tolist(), strict=True))
    start = time.process_time()
    for state, reward in steps:
        learner.step(state, reward)
    return (time.process_time() - start) / len(steps) * 1e6


def in_controller(steps: int) -> str:
    plant, clock = make("gale", 100), []
    settings = {"learner": "gpsarsa", "tracker": "none", "history": 1}
    controller = Controller(plant.obs_dim, plant.actions, seed=100, settings=settings)
    run(plant, controller, steps, progress=lambda _: clock.append(time.process_time()))
    late = np.diff(clock[steps // 2 :])
    cells = f"{np.median(late) * 1e6:.0f} | {late.mean() * 1e6:.0f} | {late.max() * 1e3:.0f}"
    return f"| Median step, µs | Mean step, µs | Longest, ms |\n| --- | --- | --- |\n| {cells} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dictionary", type=int, default=160)
    parser.add_argument("--steps", type=int, default=2000, help="in each round")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--controller-steps", type=int, default=20_000, help="half are timed")
    options, rng = parser.parse_args(), np.random.default_rng(100)
    threadpool_limits(1)
    ours = Compiled(options.dictionary, rng)
    plain = Plain(ours.dictionary)
    times = []
    for count in [50] + [options.steps] * options.rounds:
        states, rewards = rng.random((count, 2)), rng.normal(size=count)
        times.append([microseconds(learner, states, rewards) for learner in (ours, plain)])
        if len(times) == 1:
            np.testing.assert_allclose(ours.gptd.posterior.alpha, VARIANCE * plain.alpha, atol=1e-5)
    fast, slow = np.median(times[1:], axis=0)
    print("| Dictionary | exod, µs a step | NumPy, µs a step | Ratio |\n| --- | --- | --- | --- |")
    print(f"| {options.dictionary} | {fast:.1f} | {slow:.1f} | {slow / fast:.1f}× |")
    print(f"\n{in_controller(options.controller_steps)}")


if __name__ == "__main__":
    main()
