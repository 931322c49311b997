"""No stored array or index reaches a kernel unchecked."""

from functools import cache

import numpy as np
import pytest

import exod_sims
from exod import Controller, InputError
from exod.control.loop import run
from exod.storage.migrations import upgraded
from exod.storage.snapshot import as_written, read_snapshot, write_snapshot
from exod.storage.transfer import load_controller, save_controller
from exod.streams.recovery import read_model
from tests.storage.test_upgrades import unpacked

# Each is stopped where it has a fitted model, and a fit under way.
TRAINED = {
    "qnet": ({"updates": 1, "history": 1, "width": 8}, 750),
    "gpsarsa": ({"learner": "gpsarsa", "gp_dictionary": 16}, 810),
    "paper": ({"learner": "none", "tracker": "paper", "embedding_frequencies": 3}, 960),
}
ACTIONS = exod_sims.make("toy").actions
# Bits, and counts of which any value is harmless.
UNBOUNDED = ("flags", "due_in", "arrivals", "pulse", "pending.transitions.stream")


def blank(kind):
    return Controller(2, ACTIONS, settings=TRAINED[kind][0])


@cache
def trained(kind):
    controller = blank(kind)
    run(exod_sims.make("toy"), controller, TRAINED[kind][1])
    return controller.state()


def leaves(state, path=()):
    for key, value in state.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def changed(state, path, value):
    key, *rest = path
    return state | {key: changed(state[key], rest, value) if rest else value}


def accepted(kind, spoil):
    controller, state, found = blank(kind), trained(kind), set()
    before = controller.state()
    for path, value in leaves(state):
        for wrong in spoil(value):
            try:
                controller.restore(changed(state, path, wrong))
            except InputError:
                continue
            found.add(".".join(path))
            controller = blank(kind)
    np.testing.assert_equal(controller.state(), before)
    return found


@pytest.mark.parametrize("kind", TRAINED)
def test_every_array_of_another_shape_or_type_is_refused(kind):
    def spoil(value):
        if isinstance(value, np.ndarray):
            yield from (value.astype(np.complex128), value[..., None], value.tolist(), None)
            # An empty array of principal axes may as well have a row.
            for axis in range(value.shape == (0, 3), value.ndim):
                yield np.insert(value, 0, 0, axis)
                if value.shape[axis]:
                    yield np.delete(value, 0, axis)
        elif type(value) in (int, float, bool):
            yield from ("1", 1.5 if type(value) is not float else 1)

    assert accepted(kind, spoil) == set()


@pytest.mark.parametrize("kind", TRAINED)
def test_every_index_below_its_range_is_refused(kind):
    def spoil(value):
        if type(value) is int or (getattr(value, "dtype", None) == np.int64 and value.size):
            yield value * 0 - 7

    found = accepted(kind, spoil)
    assert {path for path in found if not path.endswith(("version", *UNBOUNDED))} == set()


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        ("qnet", "core.streams.used"),
        ("qnet", "core.streams.rows.choice.index"),
        ("qnet", "core.streams.rows.facts.last_sample"),
        ("qnet", "core.streams.rows.estimate"),
        ("qnet", "core.memory.count"),
        ("qnet", "core.memory.facts.action_index"),
        ("qnet", "core.memory.facts.stream"),
        ("qnet", "core.memory.facts.successor"),
        ("qnet", "core.labelled.marks.stream"),
        ("qnet", "core.meaning.values"),
        ("qnet", "parts.tracker.version"),
        ("qnet", "parts.tracker.state.model.terms"),
        ("qnet", "parts.tracker.state.model.published"),
        ("qnet", "parts.tracker.state.model.memory.rings"),
        ("qnet", "parts.tracker.state.model.obstacle"),
        ("qnet", "parts.tracker.state.embedder.source.linear"),
        ("qnet", "parts.tracker.state.pending.rows"),
        ("qnet", "parts.tracker.state.layout.rows"),
        ("qnet", "parts.tracker.state.layout.slots.filled"),
        ("qnet", "parts.policy.state.network.sizes.width"),
        ("qnet", "parts.policy.state.planner.rollouts.world.outcome.sizes.inputs"),
        ("qnet", "parts.policy.state.planner.simulated.count"),
        ("qnet", "parts.policy.state.planner.simulated.facts.action_index"),
        ("gpsarsa", "parts.policy.state.values.posterior.size"),
        ("gpsarsa", "parts.policy.state.values.posterior.prior.state_dim"),
        ("gpsarsa", "parts.policy.state.values.job.before.size"),
        ("gpsarsa", "parts.policy.state.values.job.capacity"),
    ],
)
def test_an_index_beyond_its_range_is_refused(kind, path):
    state, path = trained(kind), tuple(path.split("."))
    with pytest.raises(InputError):
        blank(kind).restore(changed(state, path, dict(leaves(state))[path] + 99_999))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"obs_dim": 5}, "obs_dim: this controller has 5, and the state is for 2"),
        ({"actions": [0, 1]}, "actions: this controller has"),
        ({"settings": {"history": 1}}, r"network.weights: expected the shape"),
        ({"settings": {"learner": "gpsarsa"}}, "the policy is 'qnet'"),
    ],
)
def test_a_state_for_another_controller_is_refused_by_name(other, cause):
    usual = {"obs_dim": 2, "actions": ACTIONS, "settings": TRAINED["qnet"][0]}
    with pytest.raises(InputError, match=cause):
        Controller(**usual | other).restore(trained("qnet"))


def test_an_old_snapshot_for_another_plant_is_refused(tmp_path):
    unpacked("format-1", "wrapper", tmp_path)
    old = as_written(tmp_path / "tracker.bin")
    for obs_dim, action, cause in ((5, [0.0], "obs_dim"), (3, [0.0, 0.0], "action")):
        with pytest.raises(InputError, match=cause):
            Controller(obs_dim, [action], settings={"learner": "none"}).restore(upgraded(old))
    with pytest.raises(InputError, match="read_snapshot"):
        Controller(3, [0.0], settings={"learner": "none"}).restore(old)


def test_a_state_inside_a_users_own_snapshot_is_upgraded(tmp_path):
    unpacked("format-1", "wrapper", tmp_path)
    write_snapshot(tmp_path / "own", {"step": 5, "envs": [as_written(tmp_path / "tracker.bin")]})
    controller, own = (
        Controller(3, [[0.0]], settings={"learner": "none"}),
        read_snapshot(tmp_path / "own"),
    )
    assert controller.restore(own["envs"][0]) == ["tracker"]
    assert (own["step"], controller.samples) == (5, 1500)


def test_a_file_with_a_sound_checksum_and_wrong_contents_is_named(tmp_path):
    path, controller = tmp_path / "model.exod", blank("qnet")
    controller.restore(trained("qnet"))
    save_controller(controller, path)
    sound = read_snapshot(path)
    stray = {"name": "a", "index": 3, "time": 0.0}
    for wrong in (
        {"plant": {"obs_dim": 5, "actions": ACTIONS}},
        {"streams": [stray]},
        {"seed": "x"},
    ):
        write_snapshot(path, sound | wrong)
        with pytest.raises(InputError, match=r"model\.exod holds no sound model"):
            read_model(path)
    write_snapshot(path, trained("qnet"))
    with pytest.raises(InputError, match="expected a stored model"):
        load_controller(path)
