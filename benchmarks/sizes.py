"""Time and memory with default settings, by the number of observed values and of actions."""

import argparse
import time
from concurrent.futures import Executor, Future

import numpy as np

from exod import Controller
from exod.control.precompile import precompile

SIZES = [(3, 2), (3, 11), (3, 200), (16, 11), (64, 11), (64, 200)]


class Stopwatch(Executor):
    """Runs each fit at once, and notes how long it took."""

    def __init__(self):
        self.times = []

    def submit(self, job, /, *arguments):
        start, future = time.perf_counter(), Future()
        future.set_result(job(*arguments))
        self.times.append(time.perf_counter() - start)
        return future


def array_bytes(state):
    if isinstance(state, dict):
        return sum(map(array_bytes, state.values()))
    return getattr(state, "nbytes", 0)


def measure(obs_dim, levels, steps):
    """On a stable linear plant that a sine pushes about."""
    rng, fits = np.random.default_rng(100), Stopwatch()
    mixing = 0.9 * np.linalg.qr(rng.normal(size=(obs_dim, obs_dim)))[0]
    lever, push = rng.normal(size=(2, obs_dim))
    controller = Controller(obs_dim, {"low": -1, "high": 1, "levels": levels}, executor=fits)
    obs, clock = np.zeros(obs_dim), np.empty((steps, 3))
    action = controller.reset(obs).action
    for step in range(steps):
        obs = (
            mixing @ obs + lever * action + push * np.sin(step / 100) + rng.normal(0, 0.1, obs_dim)
        )
        reward = -(obs**2).mean()
        clock[step, 0] = time.perf_counter()
        action = controller.step(obs, reward).action
        clock[step, 1] = time.perf_counter()
        controller.learn()
        clock[step, 2] = time.perf_counter()
    deciding, learning = 1e6 * np.diff(clock).T
    model = array_bytes(controller.state())
    for _ in range(1000):
        controller.add_stream()
    stream = (array_bytes(controller.state()) - model) / 1000
    return (
        f"{np.median(deciding[-2000:]):.0f} | {learning[100:1100].mean():.0f} | "
        f"{learning[-2000:].mean():.0f} | {fits.times[0]:.2f} | {max(fits.times):.2f} | "
        f"{model / 1e6:.1f} | {stream / 1e3:.0f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=22_000)
    steps = parser.parse_args().steps
    precompile()
    print(
        "| Observed | Actions | Decide, µs | Learn at first, µs | Learn later, µs | First fit, s "
        "| Longest fit, s | Checkpoint, MB | Each further stream, kB |\n|" + " --- |" * 9
    )
    for obs_dim, levels in SIZES:
        print(f"| {obs_dim} | {levels} | {measure(obs_dim, levels, steps)} |", flush=True)


if __name__ == "__main__":
    main()
