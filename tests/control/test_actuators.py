"""Actuators that are not ideal: curved valves, and paths too weak to show under feedback."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.signal import lfilter

from exod import Controller
from exod.dynamics.characteristic import CHARACTERISTIC, action_for, flow_of

VALVES = {
    "straight": lambda opening: opening,
    "square": lambda opening: (opening + 30) ** 2 / 160,
    "root": lambda opening: 16 * np.sqrt(opening + 15),
}
DEAD_TIME, LAG = 5, 10


@pytest.mark.parametrize("seed", range(10))
def test_the_flow_is_the_integral_of_the_slope_and_can_be_undone(seed):
    rng = np.random.default_rng(seed)
    rate, (low, high) = rng.normal(0, 0.03) * (seed > 0), np.sort(rng.uniform(0, 100, 2))
    curve, middle = np.array([(rate, low, high)], CHARACTERISTIC)[0], (low + high) / 2

    def slope(action):
        return np.exp(rate * (np.clip(action, low, high) - middle))

    for action in rng.uniform(-50, 150, 8):
        flow = flow_of(curve, action)
        assert flow == pytest.approx(middle + quad(slope, middle, action)[0], abs=1e-3)
        assert action_for(curve, flow) == pytest.approx(action)


def watched_valve(valve, **settings):
    """A controller that has seen the valve stepped about, the level, and the openings under way."""
    rng = np.random.default_rng(3)
    openings = np.repeat(rng.uniform(0, 100, 100), 15)
    level = lfilter([0] * (1 + DEAD_TIME) + [1 / LAG], [1, 1 / LAG - 1], valve(openings))
    obs = level + rng.normal(0, 0.1, len(level))
    options = {"objective": {"targets": [0]}, "mode": "observe", "settings": settings}
    controller = Controller(1, {"low": 0, "high": 100}, **options)
    controller.step_many(obs[:-1], openings[:-1], obs[1:])
    controller.tracker.fit_now()
    return controller, level[-1], list(openings[-1 - DEAD_TIME : -1])


@pytest.mark.parametrize("name", VALVES)
def test_a_valves_curve_is_found_and_is_no_drift(name):
    valve = VALVES[name]
    model = watched_valve(valve)[0].tracker.model
    curve = model.memory.characteristics[0]
    found = np.diff([flow_of(curve, opening) for opening in (10.0, 50.0, 90.0)])
    true = np.diff(valve(np.array([10.0, 50.0, 90.0])))
    assert found[1] / found[0] == pytest.approx(true[1] / true[0], rel=0.15)
    assert bool(curve["rate"]) == (name != "straight")
    assert model.k == 0


@pytest.mark.parametrize("name", ["square", "root"])
def test_a_curved_valve_settles_alike_at_both_ends_within_its_rate(name):
    valve = VALVES[name]
    controller, level, pipe = watched_valve(valve, max_action_change=20)
    controller.set_mode(0, "control")
    for opening in (15, 85):
        setpoint, errors, start = valve(opening), [], len(pipe)
        for _ in range(80):
            decision = controller.step([level], action=pipe[-1], setpoints=[setpoint])
            pipe.append(float(np.ravel(decision.action)[0]))
            level += (valve(pipe[-1 - DEAD_TIME]) - level) / LAG
            errors.append(level - setpoint)
        assert decision.source == "policy"
        assert np.abs(errors[55:]).max() < 0.5
        assert np.abs(np.diff(pipe[start - 1 :])).max() <= 20 + 1e-9


def test_an_output_with_a_lag_keeps_another_actuators_weak_direct_path():
    rng = np.random.default_rng(0)
    actions = np.repeat(rng.uniform(-1, 1, (120, 2)), 10, axis=0)
    inflows = np.column_stack([lfilter([0.15], [1, -0.85], actions[:, 0]), actions[:, 1]])
    inflows[:, 0] += 0.001 * actions[:, 1]
    obs = lfilter([0, 0.1], [1, -0.9], inflows, axis=0) + rng.normal(0, 0.01, actions.shape)
    box = {"low": [-1, -1], "high": [1, 1]}
    controller = Controller(2, box, objective={"targets": [0, 1]}, mode="observe")
    controller.step_many(obs[:-1], actions[:-1], obs[1:])
    controller.tracker.fit_now()
    model = controller.tracker.model
    assert model.memory.channels["pole"].max() > 0.5
    assert model.weights[0, 0, 1 + 3] != 0
