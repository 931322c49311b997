"""GPSARSA and GPTD as a user meets them."""

from concurrent.futures import Executor, Future

import numpy as np
import pytest

from exod.control.controller import Controller
from exod.control.loop import run
from exod.learning.gp import gptd, greedy
from exod.plant.samples import Sample
from exod.policies.gp import regression
from exod.policies.gp.choice import act_greedily
from exod.policies.gp.precompile import precompile
from exod_sims import make

GP = {"learner": "gpsarsa", "tracker": "none", "gp_dictionary": 48}
KINDS = {
    "listed": np.linspace(-1, 1, 9).tolist(),
    "range": {"low": -1, "high": 1},
    "directions": {"directions": 2},
}


class Mimic:
    """The best action's first part equals the state, which is drawn anew at each step."""

    def __init__(self, seed=0, obs_unit=1.0, reward_unit=1.0, reward_offset=0.0):
        self.rng, self.obs_unit, self.sign = np.random.default_rng(seed), obs_unit, 1
        self.reward_unit, self.reward_offset = reward_unit, reward_offset

    def reset(self):
        self.state = self.rng.uniform(-1, 1)
        return [self.state * self.obs_unit], {}

    def step(self, action):
        part = np.ravel(action)[0]
        miss = (
            -part * np.sign(self.state)
            if np.size(action) > 1
            else abs(part - self.sign * self.state)
        )
        return self.reset()[0], self.reward_offset - self.reward_unit * miss, False, False, {}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", ["epsilon", "variance", "ucb", "sampling"])
def test_every_exploration_learns_every_kind_of_action(kind, rule):
    controller = Controller(1, KINDS[kind], settings=GP | {"gp_exploration": rule, "discount": 0.5})
    late = run(Mimic(), controller, 1500).reward[-200:]
    assert np.median(late) > (0.9 if kind == "directions" else -0.15)


@pytest.mark.parametrize("units", [(1e9, 1e-9, 0.0), (1e-9, 1e9, 0.0), (1.0, 1.0, 1e6)])
def test_units_and_offsets_do_not_matter(units):
    late = run(Mimic(0, *units), Controller(1, KINDS["listed"], settings=GP), 1500).reward[-200:]
    assert np.median(late - units[2]) / units[1] > -0.15


def test_it_forgets_a_plant_that_has_changed_and_stays_bounded():
    settings = GP | {"gp_window": 400, "memory": 1000, "gp_dictionary": 16, "discount": 0.5}
    plant, controller = Mimic(), Controller(1, KINDS["listed"], settings=settings)
    run(plant, controller, 1500)
    plant.sign = -1
    assert np.median(run(plant, controller, 2500).reward[-200:]) > -0.2
    assert controller.policy.values.posterior.size[0] == 16


@pytest.mark.parametrize(("kind", "rule"), [("range", "epsilon"), ("directions", "sampling")])
def test_a_restored_model_goes_on_bit_for_bit(kind, rule):
    first, second = (
        Controller(1, KINDS[kind], settings=GP | {"gp_exploration": rule}) for _ in range(2)
    )
    run(Mimic(), first, 803)
    second.restore(first.state())
    rewards = [run(Mimic(1), each, 300).reward.tolist() for each in (first, second)]
    assert rewards[0] == rewards[1]


def test_wild_values_leave_every_reply_finite():
    controller = Controller(1, KINDS["range"], settings=GP)
    run(Mimic(), controller, 300)
    for obs, reward in [(1e30, 1e30), (-1e30, -1e30), (1e-300, 0.0)] * 150:
        decision = controller.step([obs], reward)
        assert -1 <= decision.action <= 1
        assert np.isfinite([decision.value, decision.value_std]).all()


def watch_chains(controller, streams, steps):
    plants = [make("chain", seed) for seed in range(streams)]
    states = [plant.reset()[0] for plant in plants]
    for _ in range(steps):
        samples = []
        for stream, plant in enumerate(plants):
            obs, reward, terminated, _, _ = plant.step(action := plant.own_action())
            samples.append(Sample(stream, obs, reward, terminated, False, states[stream], action))
            states[stream] = plant.reset()[0] if terminated else obs
        controller.step_batch(samples)


@pytest.mark.parametrize("streams", [1, 5])
def test_observe_mode_gives_the_value_of_the_plants_own_controller(streams):
    controller = Controller(1, [-1.0, 1.0], settings=GP | {"discount": 0.95}, mode=None)
    for _ in range(streams):
        controller.add_stream("observe")
    assert controller.reset([1.0]).value is None
    watch_chains(controller, streams, 4000 // streams)
    decisions = [controller.reset([state]) for state in range(1, 10)]
    values, deviations = np.transpose([(each.value, each.value_std) for each in decisions])
    truth = make("chain").true_values(controller.settings.discount)
    assert values == pytest.approx(truth, abs=0.7)
    assert (np.abs(values - truth) < 3 * deviations).all()
    assert deviations.mean() < 0.5


def test_precompile_leaves_nothing_to_compile():
    precompile()
    for actions in KINDS.values():
        controller = Controller(1, actions, settings=GP)
        run(Mimic(), controller, 250)
        controller.restore(controller.state())
        controller.set_mode(0, "observe")
        for step in range(250):
            controller.step([step % 7], step % 3, action=[1, 0][: controller.actions.dim])
    kernels = gptd.absorb, act_greedily, greedy.appraise_states, regression.admit_each
    assert [len(kernel.signatures) for kernel in kernels] == [1] * len(kernels)


def test_a_refit_runs_on_the_executor_and_survives_a_restore():
    class Stalled(Executor):
        def submit(self, job, /, *arguments):
            return Future()

    plant = make("toy", episode_steps=205)
    stalled = Controller(2, plant.actions, settings=GP, executor=Stalled())
    run(plant, stalled, 205)
    assert stalled.waiting(1) is None
    assert stalled.waiting(20) is not None

    straight, restored = (Controller(2, plant.actions, settings=GP) for _ in range(2))
    restored.restore(stalled.state())
    run(plant, restored, 205)
    run(make("toy", episode_steps=205), straight, 410)
    assert restored.summary().decision.value is not None
    np.testing.assert_equal(restored.state(), straight.state())
