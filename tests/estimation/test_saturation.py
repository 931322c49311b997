import numpy as np
import pytest

from exod import Controller


def wound_up_loop(seed, saturating_from, steps=4000):
    """The valve stops at ±0.7, and the logged demand runs on beyond it."""
    rng, level, integral, rows = np.random.default_rng(seed), 0.0, 0.0, []
    for step in range(steps):
        if step % 200 == 0:
            setpoint = rng.uniform(-1, 1) * (1.9 if step >= saturating_from else 1.0)
        seen = level + rng.normal(0, 0.01)
        integral += 0.08 * (setpoint - seen)
        rows.append((seen, integral + setpoint - seen))
        level += (2 * np.clip(rows[-1][1], -0.7, 0.7) - level) / 10
    return np.transpose(rows)


@pytest.mark.parametrize(("seed", "saturating_from"), [(4, 0), (5, 2200)])
def test_a_saturating_actuator_is_no_drift(seed, saturating_from):
    obs, action = wound_up_loop(seed, saturating_from)
    actions = {"low": action.min(), "high": action.max()}
    controller = Controller(1, actions, settings={"learner": "none"}, mode="observe")
    controller.step_many(obs[:-1], action[:-1], obs[1:])
    controller.tracker.fit_now()
    assert controller.tracker.model.k == 0
    assert controller.tracker.model.memory.travel.ravel() == pytest.approx([-0.7, 0.7], abs=0.03)
