from copy import deepcopy

import numpy as np
import pytest

from benchmarks.suite import play
from benchmarks.suite_plants import Faulty
from exod import Controller, Sample
from exod.control.upsets import LASTING_STEPS
from exod_sims.plant import Plant

SETTLED = 2300
QUICK = {"planning": False, "updates": 1, "discount": 0.5}


class Level(Plant):
    """Quick to learn. Its last reading is the level, which is to be held at zero."""

    obs_dim, actions = 3, [-1.0, -0.5, 0.0, 0.5, 1.0]

    def start(self):
        self.level = self.rng.uniform(-2, 2)

    def advance(self, action):
        self.level = 0.8 * self.level + 0.5 * action + 0.3 + self.rng.normal(0, 0.02)
        return -abs(self.level), False

    def observe(self):
        return np.array([0.0, 0.0, self.level])

    def hidden(self):
        return ()


def events(controller):
    return [notice.event for notice in controller.notices]


def started(fault, onset, end, steps, **settings):
    plant = Faulty(Level(1), 1, fault, onset, end)
    controller = Controller(3, plant.actions, settings=QUICK | settings)
    return plant, controller, play(plant, controller, steps)[0]


def test_a_passing_fault_is_set_aside():
    plant, controller, _ = started("reversed", SETTLED, SETTLED + 300, SETTLED + 300)
    assert events(controller) == ["upset"] and controller.memory.count < SETTLED + 60
    play(plant, controller, 100)
    assert events(controller) == ["upset", "upset_ended"]


@pytest.mark.parametrize("fault", ["reversed", "degrees", "code"])
def test_a_passing_fault_leaves_no_trace(fault):
    _, controller, rewards = started(fault, SETTLED, SETTLED + 300, SETTLED + 900)
    assert rewards[-400:].mean() > rewards[SETTLED - 400 : SETTLED].mean() - 0.05
    assert controller.policy.scales.high[2] < 10
    assert controller.tracker.meaning().epoch == 0


def test_a_reversed_actuator_is_learned_anew_and_a_restored_model_does_the_same():
    plant, controller, healthy = started("reversed", SETTLED, np.inf, SETTLED + 300)
    twin, twins_plant = Controller(3, plant.actions, settings=QUICK), deepcopy(plant)
    twin.restore(controller.state())
    after = play(plant, controller, 2000)[0]
    assert events(controller) == ["upset", "upset_lasted", "starting_again"]
    assert after[-400:].mean() > healthy[SETTLED - 400 : SETTLED].mean() - 0.1
    assert controller.tracker.meaning().epoch == 1
    np.testing.assert_array_equal(play(twins_plant, twin, 2000)[0], after)
    twin.restore(controller.state())


def test_one_broken_plant_does_not_cost_a_fleet_its_model():
    plants = [Faulty(Level(i), i, "reversed" if i == 0 else "", SETTLED, np.inf) for i in range(3)]
    controller = Controller(3, Level.actions, settings=QUICK | {"updates": 0.5}, mode=None)
    pairs = [(controller.add_stream(), plant) for plant in plants]
    decisions = controller.step_batch([Sample(s, p.reset()[0], is_reset=True) for s, p in pairs])
    for _ in range(SETTLED + LASTING_STEPS + 100):
        results = [p.step(d.action)[:2] for p, d in zip(plants, decisions, strict=True)]
        decisions = controller.step_batch([Sample(s, *one) for s, one in enumerate(results)])
    assert [notice[:2] for notice in controller.notices] == [("upset", 0), ("upset_lasted", 0)]


@pytest.mark.parametrize(
    ("fault", "onset", "end", "event"),
    [
        ("code", 0, 5, "wild_readings"),
        ("reward", 0, 5, "wild_rewards"),
        ("reward", 500, 503, "wild_rewards"),
    ],
)
def test_a_few_wild_values_do_not_set_the_scales(fault, onset, end, event):
    _, controller, rewards = started(fault, onset, end, 1500, tracker="none")
    scales = controller.policy.scales
    assert events(controller) == [event]
    assert scales.low[2] > -10 and scales.reward["best"] <= 0
    assert rewards[-400:].mean() > -0.25
