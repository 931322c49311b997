"""Format 1 listed the fields of every class. This draws the core out of them."""

import numpy as np

from exod.numeric.arrays import Ints
from exod.numeric.saved import State, require, require_within
from exod.storage.migrations.columns import named, zeros

CONTROLLER_KEYS = {"tracker", "learner", "memory", "streams", "_frozen"}
HIDDEN = 4
DRIFT, ONLINE = 10, 11  # columns of an estimate
WARMING_UP = 2
OBSERVED = 32  # a flag
STREAM_KEYS = ("name", "index", "time", "closed", "seq", "request", "reply")
STREAM_FACTS = (
    "open:bool observes:bool in_episode:bool last_sample:int steps:int rewarded_steps:int "
    "reward_sum last_reward recent_reward recent_error recent_blind_error error_sum "
    "blind_error_sum baseline_steps:int baseline_reward_sum"
)
NEW_STREAM_FACTS = (
    "breaks:int follows:bool has_fallback:bool in_charge:bool ramp_steps:int test_steps:int "
    "new_setpoint:bool handbacks:int limit_breaks:int"
)
UPSET = "steps:int event:byte unexplained explained reward usual_reward reward_deviation"
CHOICE = "index:int probability at_random:bool value value_std"
TRANSITION_FACTS = "reward action_index:int probability flags:int stream:int successor:int"


def model(old: State) -> State:
    return {
        **{key: old[key] for key in ("name", "seed", "settings", "pinned", "controller")},
        "plant": {"obs_dim": old["obs_dim"], "actions": old["actions"]},
        "streams": [dict(zip(STREAM_KEYS, stream, strict=True)) for stream in old["streams"]],
    }


def controller(old: State) -> State:
    tracker, obs_dim = old["tracker"], old["streams"]["rows"]["obs"].shape[1]
    fitted, kind = tracker["model"], tracker_kind(tracker)
    core = {
        "plant": {"obs_dim": obs_dim, "actions": None},
        "meaning": {
            "epoch": fitted["epoch"],
            "values": fitted["published"],
            "fits": fitted["fits"],
        },
        "labelled": labelled(tracker, obs_dim, old["streams"]["rows"]["taken"].shape[1]),
        "streams": streams(old["streams"]),
        "memory": memory(old["memory"], obs_dim),
        "set_aside": memory(old["memory"] | {"count": 0, "oldest": 0}, obs_dim),
        "memory_labels": {
            "fits": old["_labelled_fit"],
            "epoch": old["_labelled_epoch"],
            "values": old["_labelled_count"],
        },
        "samples": old["samples"],
        "frozen": old["_frozen"],
        "observed": old["_observed"],
        "acted": has_acted(old),
    }
    learner = old["learner"]
    policy = "qnet" if "network" in learner else "gpsarsa" if "values" in learner else "none"
    parts = {
        "tracker": (kind, tracker),
        "policy": (policy, learner),
        "critic": ("gptd", old["critic"]),
    }
    return {
        "core": core,
        "parts": {
            name: {"kind": kind, "version": 1, "state": state}
            for name, (kind, state) in parts.items()
            if state is not None
        },
    }


def has_acted(old: State) -> bool:
    """Whether any sample that is still held was taken in control mode."""
    marks = old["tracker"]["memory"]["marks"][held_rows(old["tracker"])]
    facts = memory(old["memory"], old["streams"]["rows"]["obs"].shape[1])["facts"]
    flags = np.append(marks[:, 3:].ravel().astype(np.int64), facts["flags"])
    return not old["_observed"] or bool((flags & OBSERVED == 0).any())


def tracker_kind(tracker: State) -> str | None:
    """None for `embedding` or `paper` before its fit, when the two are alike."""
    if not tracker["labels"].size:
        return "none"
    if tracker["counts"][7]:
        return "filter"
    if tracker["model"]["fits"]:
        return "embedding" if tracker["embedder"]["target"]["linear"] else "paper"
    return None


def held_rows(tracker: State) -> Ints:
    return np.flatnonzero(tracker["memory"]["marks"][:, :1])


def labelled(tracker: State, obs_dim: int, action_dim: int) -> State:
    rows, width = held_rows(tracker), 2 * obs_dim + action_dim + 1
    values = tracker["memory"]["values"][rows].reshape(len(rows), width)
    marks = tracker["memory"]["marks"][rows].reshape(len(rows), 4)
    labels = tracker["labels"][rows].reshape(len(rows), HIDDEN + 1)
    obs, action, next_obs = np.hsplit(values[:, :-1], [obs_dim, -obs_dim])
    return {
        "marks": named(marks, "arrival:int stream:int clock:int flags:int"),
        "obs": obs,
        "action": action,
        "next_obs": next_obs,
        # A label ended with the arrival of the sample that it belonged to.
        "labels": np.where(labels[:, -1:] == marks[:, :1], labels[:, :-1], np.nan),
    }


def streams(old: State) -> State:
    rows = old["rows"]
    choice, chosen = np.hsplit(rows["choice"].copy(), [5])
    choice[np.isnan(choice[:, 0]), :3] = -1, np.nan, 0  # of a stream that has had no choice yet
    facts = named(rows["facts"], STREAM_FACTS) | zeros(choice[:, 0].shape, NEW_STREAM_FACTS)
    actuators = zeros(chosen.shape, "trend movement stride pulse:int pulse_left:int")
    actuators |= {"fallback": np.full_like(chosen, np.nan), "held": rows["taken"]}
    whose = zeros(choice[:, 0].shape, "reason:byte unmet:int") | named(
        choice[:, 2:3], "source:byte"
    )
    drift, online = rows["estimate"][:, DRIFT], rows["estimate"][:, ONLINE]
    verdict_and_suspects = np.column_stack([np.where(online, drift, WARMING_UP), 0 * drift])
    changed = {
        "facts": facts,
        "choice": named(choice, CHOICE) | whose,
        "actuators": actuators,
        "upsets": zeros(choice[:, 0].shape, UPSET),
        "estimate": np.hstack([rows["estimate"], verdict_and_suspects]),
        "setpoints": np.full_like(rows["obs"], np.nan),
    }
    return {"rows": rows | changed | {"chosen": chosen}, "used": old["used"]}


def memory(old: State, obs_dim: int) -> State:
    """From a ring to the order of arrival."""
    rows, size = old["rows"], len(old["rows"]["state"])
    require_within(old["count"] - old["oldest"], "memory.count", 0, size)
    require([len(array) == size for array in rows.values()], "memory.rows", "equal lengths")
    places = np.arange(old["oldest"], old["count"]) % size

    def states(name: str) -> State:
        parts = np.hsplit(rows[name][places], [obs_dim, obs_dim + HIDDEN])
        return dict(zip(("obs", "exo", "history"), parts, strict=True))

    return {
        "count": old["count"],
        "state": states("state"),
        "next_state": states("next_state"),
        "action": rows["action"][places],
        "facts": named(rows["facts"][places], TRANSITION_FACTS),
        "allowed": rows["allowed"][places],
    }
