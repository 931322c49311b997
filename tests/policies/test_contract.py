"""What every learner must do, whatever its method."""

import numpy as np
import pytest

from exod import Controller

QUICK = {"updates": 2, "planning": False}
LEARNERS = {
    "planning": {"updates": 4},
    "plain": QUICK,
    "stacked": QUICK | {"history": 2},
    "faql": QUICK | {"update_rule": "faql"},
    "ruql": QUICK | {"update_rule": "ruql"},
    "gpsarsa": {"learner": "gpsarsa"},
}
ACTIONS = [-1.0, 0.0, 1.0]


@pytest.fixture(params=LEARNERS)
def build(request):
    def controller(**settings):
        return Controller(
            1, ACTIONS, settings={"tracker": "none"} | LEARNERS[request.param] | settings
        )

    return controller


def play(controller, steps, seed=0, unit=1.0, offset=0.0, allowed=None, glitch=None):
    """One-step episodes that pay for the action with the sign of the observation."""
    rng, decisions, wins = np.random.default_rng(seed), [], []
    for step in range(steps):
        sign = rng.choice([-1, 1])
        obs = (sign * rng.uniform(0.5, 1) + offset) * unit
        decisions.append(controller.reset(obs, allowed=allowed))
        wins.append(decisions[-1].action == sign)
        reward = (wins[-1] + offset) * unit
        controller.step(*([1e30, -1e30] if step == glitch else [obs, reward]), terminated=True)
    return decisions, np.array(wins)


def assert_has_learned(decisions, wins):
    """Most of the last actions are greedy, and those are right."""
    greedy = np.array([decision.probability > 0.5 for decision in decisions[-200:]])
    assert greedy.mean() > 0.6
    assert wins[-200:][greedy].mean() > 0.95


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-9, 0), (1e9, 0), (1, -5)])
def test_learns_in_any_units(build, unit, offset):
    assert_has_learned(*play(build(), 1200, unit=unit, offset=offset))


@pytest.mark.parametrize("glitch", [10, 400])
def test_one_wild_sample_does_no_lasting_harm(build, glitch):
    assert_has_learned(*play(build(), 1200, glitch=glitch))


def test_a_restored_learner_continues_exactly(build):
    first, second = build(), build()
    play(first, 300)
    second.restore(first.state())
    assert play(first, 300, seed=1)[0] == play(second, 300, seed=1)[0]


def test_only_allowed_actions_are_chosen(build):
    decisions = play(build(), 400, allowed=[0, -1])[0]
    assert {decision.action for decision in decisions} == {0.0, -1.0}


def test_probabilities_are_those_of_the_choices(build):
    controller = build()
    play(controller, 400)
    decisions = [controller.reset(0.7) for _ in range(2000)]
    for action, probability in {(d.action, d.probability) for d in decisions} - {
        (a, None) for a in ACTIONS
    }:
        share = np.mean([decision.action == action for decision in decisions])
        assert share == pytest.approx(probability, abs=0.04)


def test_exploration_can_be_capped(build):
    controller = build(max_exploration=0)
    assert len({controller.reset(0.5).action for _ in range(50)}) == 1
    assert controller.summary().exploration == 0


def test_a_frozen_learner_learns_nothing(build):
    controller = build()
    controller.frozen = True
    first = play(controller, 300)[0]
    assert play(controller, 300)[0] == first
