import numpy as np
import pytest

import exod_sims
from exod import Controller
from exod.control.loop import run
from exod.policies.qnet.q_function import scores_of, value_of

MODEL_FREE = {"tracker": "none", "planning": False, "updates": 4, "discount": 0.9}


def action_values(controller, obs):
    learner = controller.policy
    state = np.zeros((1, controller.task.state_dim))
    state[0, 0] = obs
    scores = scores_of(learner.network, learner.head, learner.scales, state)[0]
    reward, discount = learner.scales.reward[0], controller.settings.discount
    return [value_of(float(s)) * reward["unit"] + reward["best"] / (1 - discount) for s in scores]


@pytest.mark.parametrize(
    ("ending", "expected"), [({"terminated": True}, 1.0), ({"truncated": True}, 10.0)]
)
def test_only_a_terminal_step_stops_the_bootstrap(ending, expected):
    controller, rng = Controller(1, [0], settings=MODEL_FREE), np.random.default_rng(0)
    for _ in range(1500):
        controller.step(rng.random(), rng.choice([0, 2]), obs=rng.random(), action=0, **ending)
    assert action_values(controller, 0.5)[0] == pytest.approx(expected, rel=0.2)


def test_the_target_counts_only_allowed_actions():
    """Action 1 outcome_pass in state 1, but is never allowed on arriving there from state 0."""
    controller = Controller(1, [0, 1], settings=MODEL_FREE)
    for step in range(800):
        controller.step(1, 0, obs=0, action=step % 2, allowed=[0])
        controller.step(1, step % 2, obs=1, action=step % 2, terminated=True)
    assert action_values(controller, 1) == pytest.approx([0, 1], abs=0.15)
    assert action_values(controller, 0) == pytest.approx([0, 0], abs=0.15)


def test_the_defaults_learn_to_balance_in_a_gale():
    plant = exod_sims.make("gale", 3)
    record = run(plant, Controller(plant.obs_dim, plant.actions), 3000)
    assert record.reward[2000:].mean() > -12
    assert abs(np.corrcoef(record.exo[1000:, 0], record.hidden[1000:, 0])[0, 1]) > 0.9


def test_what_led_to_an_ending_outlives_the_memory():
    controller = Controller(1, [0], settings=MODEL_FREE | {"memory": 1000, "updates": 0.1})
    for step in range(1500):
        controller.step(step + 1, 1, terminated=step == 99, obs=step, action=0)
    endings = controller.policy.endings
    assert controller.memory.oldest == 500
    assert endings.rows.state[endings.latest(100), 0].tolist() == list(range(60, 100))


def test_planning_learns_which_actions_are_allowed():
    """Below zero, only the first action is."""
    controller = Controller(1, [0, 1, 2], settings={"tracker": "none"})
    for step in range(600):
        obs, next_obs = np.sin(0.3 * step), np.sin(0.3 * step + 0.3)
        controller.step(
            next_obs, 1, obs=obs, action=step % 3, allowed=[0] if next_obs < 0 else None
        )
    simulated = controller.policy.planner.simulated
    rows = simulated.latest(1000)
    reached, masks = simulated.rows.next_state[rows, 0], simulated.rows.allowed[rows, 0]
    assert np.mean(masks[reached < -0.2] == 0b001) > 0.95
    assert np.mean(masks[reached > 0.2] == 0b111) > 0.95
