"""A process under its own loop and then under exod, with some readings missing."""

from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks.process_plants import PROCESSES
from exod import Controller

MISSING = 0.02
WATCHED, CONTROLLED = 1500, 1500

# Proportional and integral, from `pi_tuning`. The dryer and the column come with tuned ones.
TUNED_GAINS = {
    "tclab": [[20.3], [0.435]],
    "pcgym-reactor": [[3.0], [0.469]],
    "pcgym-tanks": [[25.9, 244.0], [1.84, 6.56]],
    "dead-time-30": [[0.595], [0.0196]],
    "three-lags": [[1.82], [0.0732]],
    "fouling": [[1.92], [0.133]],
    "curved-valve": [[1.29], [0.0887]],
    "inverse-response": [[0.933], [0.0454]],
    "level": [[7.33], [0.536]],
}
PLANTS = "dryer", "column", *TUNED_GAINS


class Record(NamedTuple):
    """A row for each step."""

    obs: np.ndarray
    errors: np.ndarray  # absolute, in shares of each setpoint's range
    actions: np.ndarray
    sources: np.ndarray
    seconds: np.ndarray

    def error(self, start, stop=None):
        return self.errors[start:stop].mean()

    def travel(self, start):
        return np.abs(np.diff(self.actions[start:], axis=0)).sum()


def with_gains(plant, gains):
    plant.proportional_gains, plant.integral_gains = map(tuple, gains)
    return plant


def tuned(name, seed, **options):
    """Its loop has `loop_gain` times the tuned gains: by default, half."""
    plant = PROCESSES[name](seed, **options)
    return with_gains(plant, TUNED_GAINS[name]) if name in TUNED_GAINS else plant


def controller_for(plant, seed, mode="observe", limits=(), **options):
    objective = plant.objective | {"limits": list(limits)}
    actions = options.pop("actions", plant.actions)
    return Controller(plant.obs_dim, actions, seed=seed, mode=mode, objective=objective, **options)


def run(plant, controller=None, handover=WATCHED, steps=WATCHED + CONTROLLED, events=(), seed=0):
    """With no controller, the plant's loop stays in charge. `events` maps steps to functions."""
    (obs, _), rng, rows = plant.reset(), np.random.default_rng([seed, 2]), []
    spans, action = np.ptp(np.array(type(plant).setpoint_range), axis=0), None
    for step in range(steps):
        if step in events:
            events[step]()
        fallback, setpoints, decision = plant.own_action(), plant.setpoints.copy(), None
        seen = [None if rng.random() < MISSING else value for value in obs.tolist()]
        started = perf_counter()
        if controller:
            if step == handover:
                controller.set_mode(0, "control")
            told = {"setpoints": setpoints, "fallback": fallback}
            decision = (
                controller.step(seen, action=action, **told)
                if step
                else controller.reset(seen, **told)
            )
        seconds, acts = perf_counter() - started, controller and step >= handover
        action = decision.action if acts else fallback
        obs = plant.step(action)[0]
        errors = np.abs(obs[plant.objective["targets"]] - setpoints) / spans
        shares = np.ravel(action) / np.subtract(plant.actions["high"], plant.actions["low"])
        rows.append((obs, errors, shares, decision.source if acts else "fallback", seconds))
    return Record(*map(np.array, zip(*rows, strict=True)))
