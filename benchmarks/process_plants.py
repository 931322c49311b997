"""Processes under a PI loop, beside the dryer and the column. Three need tclab and pcgym."""

import contextlib
import io
import random
from collections import deque
from functools import partial

import numpy as np

from exod_sims import make
from exod_sims.process import Process


class Heater(Process):
    """tclab's model board at 10 s a step. The load is the ambient temperature."""

    obs_dim = 1
    actions = {"low": [0.0], "high": [100.0]}
    objective = {"targets": [0]}
    setpoint_range, usual_action = ([40.0], [55.0]), (40.0,)
    proportional_gains, integral_gains = (10.0,), (0.7,)

    def settle(self):
        with contextlib.redirect_stdout(io.StringIO()):
            import tclab

            self.board = tclab.TCLabModel(synced=False)
        random.seed(int(self.rng.integers(2**31)))
        self.board.tlast = 0.0
        return [self.respond(self.usual_action, 0.0) for _ in range(100)][-1]

    def respond(self, action, load):
        self.board.Ta = 21 + 3 * load
        self.board.Q1(action[0])
        self.board.update(self.board.tlast + 10)
        return np.array([self.board.T1])


class Pcgym(Process):
    """One of pcgym's models, integrated in ten Euler steps."""

    def settle(self):
        from pcgym import model_classes

        self.model = getattr(model_classes, self.model_name)(int_method="casadi")
        self.x = np.array(self.first_state)
        return [self.respond(self.usual_action, 0.0) for _ in range(300)][-1]

    def respond(self, action, load):
        for _ in range(10):
            self.x = np.maximum(self.x + self.dt / 10 * np.array(self.flows(action, load)), 1e-6)
        return self.rng.normal(self.x, self.sensor_noise)


class Reactor(Pcgym):
    """The load is the feed's temperature."""

    obs_dim, model_name, dt = 2, "cstr", 0.1
    first_state, sensor_noise = (0.9, 321.0), (0.001, 0.05)
    actions = {"low": [290.0], "high": [305.0]}
    objective = {"targets": [1]}
    setpoint_range, usual_action = ([318.0], [325.0]), (298.0,)
    proportional_gains, integral_gains = (3.0,), (0.4,)

    def flows(self, action, load):
        return self.model(self.x, np.array([action[0], 350 + 2 * load, 1.0]))


class FourTanks(Pcgym):
    """Each pump mostly feeds the tank above the other's. The load is the first tank's outlet."""

    obs_dim, model_name, dt = 4, "four_tank", 10.0
    first_state, sensor_noise = (0.16, 0.23, 0.045, 0.028), 0.0005
    actions = {"low": [0.0, 0.0], "high": [15.0, 15.0]}
    objective = {"targets": [1, 0]}
    setpoint_range, usual_action = ([0.2, 0.14], [0.26, 0.19]), (7.5, 7.0)
    proportional_gains, integral_gains = (30.0, 30.0), (4.0, 4.0)

    def flows(self, action, load):
        self.model.a1 = 0.0035 * (1 + 0.05 * load)
        return self.model(self.x, action)


class Lags(Process):
    """A valve, a dead time, and lags in series. The load joins after the dead time."""

    obs_dim = 1
    actions = {"low": [-1.0], "high": [1.0]}
    objective = {"targets": [0]}
    setpoint_range, usual_action = ([-0.4], [0.4]), (0.0,)

    def __init__(self, seed=0, *, dead_time=0, lags=(12.0,), **options):
        super().__init__(seed, **options)
        self.dead_time, self.lags = dead_time, lags
        # Skogestad's rule.
        delay = dead_time + sum(lags[1:]) + 2
        gain = lags[0] / (1.5 * delay)
        self.proportional_gains, self.integral_gains = (gain,), (gain / min(lags[0], 6 * delay),)

    def settle(self):
        self.x, self.pipe = np.zeros(len(self.lags)), deque([0.0] * self.dead_time)
        return self.rng.normal([0.0], 0.005)

    def respond(self, action, load):
        self.pipe.append(action[0])
        self.move(self.inflow(self.pipe.popleft(), load))
        return self.rng.normal([self.output()], 0.005)

    def inflow(self, action, load):
        return action + 0.12 * load

    def move(self, inflow):
        self.x += (np.append(inflow, self.x[:-1]) - self.x) / self.lags

    def output(self):
        return self.x[-1]


class Fouling(Lags):
    def inflow(self, action, load):
        return (action + 1.5) * (1 + 0.08 * load) - 1.5


class CurvedValve(Lags):
    def inflow(self, action, load):
        return np.expm1(0.8 * action) / 0.8 + 0.08 * load


class InverseResponse(Lags):
    def output(self):
        return 2 * self.x[-1] - self.x[-2]


class Level(Lags):
    def move(self, inflow):
        self.x += inflow / self.lags[0]


PROCESSES = {
    "dryer": partial(make, "dryer"),
    "column": partial(make, "column"),
    "tclab": Heater,
    "pcgym-reactor": Reactor,
    "pcgym-tanks": FourTanks,
    "dead-time-30": partial(Lags, dead_time=30),
    "dead-time-100": partial(Lags, dead_time=100, setpoint_steps=300),
    "three-lags": partial(Lags, lags=(15.0, 5.0, 2.0), dead_time=2),
    "fouling": partial(Fouling, dead_time=4),
    "curved-valve": partial(CurvedValve, dead_time=6),
    "inverse-response": partial(InverseResponse, lags=(12.0, 5.0), dead_time=3),
    "level": partial(Level, lags=(30.0,), dead_time=3),
}
