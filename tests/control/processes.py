"""Small processes under control, for the tests of predictive control and of handovers."""

from copy import deepcopy
from functools import cache

import numpy as np

from exod import Controller
from exod_sims import make

WATCHED = 900


class Loop:
    """A process, its own PI loop, and a Controller that is told of both."""

    def __init__(self, name="dryer", mode="observe", options=None, **arguments):
        self.plant = plant = make(name, 100, **(options or {}))
        arguments = {"actions": plant.actions, "objective": plant.objective} | arguments
        self.controller = Controller(plant.obs_dim, mode=mode, **arguments)
        self.sends_fallback, self.sense, self.actuate = True, list, np.asarray
        obs = plant.reset()[0]
        self.decision = self.controller.reset(obs, **self.told())

    def told(self):
        self.fallback = self.plant.own_action()
        fallback = self.fallback if self.sends_fallback else None
        return {"setpoints": self.plant.setpoints, "fallback": fallback}

    def run(self, steps, **more):
        """Columns of what each step had: action, fallback, source, obs and error."""
        rows = []
        for _ in range(steps):
            acts = self.controller.mode() == "control"
            action, fallback = self.decision.action if acts else self.fallback, self.fallback
            source, setpoints = self.decision.source, self.plant.setpoints
            obs, reward, *_ = self.plant.step(self.actuate(action))
            rows.append((np.ravel(action), fallback, source, obs, obs - setpoints))
            told = self.told() | more
            self.decision = self.controller.step(self.sense(obs), reward, action=action, **told)
        names = "action", "fallback", "source", "obs", "error"
        return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))

    def hand_over(self, **options):
        self.controller.set_mode(0, "control", **options)
        return self

    def restated(self, **changes):
        """The same model under other settings, actions' limits or objective."""
        old, settings = self.controller, changes.pop("settings", {})
        plant = old.plant.restated(changes).listing()
        self.controller = Controller.as_stored(plant, old.seed, vars(old.settings) | settings)
        self.controller.restore(old.state())
        return self

    def fix_setpoint(self, *values):
        self.plant.setpoints, self.plant.setpoint_steps = np.array(values), 10**9
        return self


@cache
def _watched(name, levels, options):
    actions = make(name, 0).actions | ({"levels": levels} if levels else {})
    loop = Loop(name, options=dict(options), actions=actions)
    loop.run(WATCHED)
    return loop


def watched(name="dryer", levels=None, **options):
    return deepcopy(_watched(name, levels, tuple(options.items())))


def mean_error(run):
    return np.abs(run["error"]).mean()
