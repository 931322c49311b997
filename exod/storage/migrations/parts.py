"""From each version of a learned part to the next. When a part is rewritten, its steps go."""

import numpy as np

from exod.numeric.saved import State
from exod.storage.migrations import format_1
from exod.storage.migrations.columns import named, renamed


def converted(name: str, part: State, notes: list[str]) -> State:
    """`part` in the latest version that it can be converted to."""
    design = "tracker" if name == "tracker" else part["kind"]
    while step := STEPS.get((design, version := part["version"])):
        part = part | {"version": version + 1, "state": step(part["state"])}
        notes.append(f"the {name} was converted from version {version}")
    return part


def qnet_1(old: State) -> State:
    scales, planner = old["scales"], renamed(old["planner"], mind="rollouts", imagined="simulated")
    obs_dim, state = scales["obs"].shape[1], named(scales["state"].T, "low high centre gain")
    world = {name: network_1(network) for name, network in planner["rollouts"]["world"].items()}
    planner["rollouts"] = planner["rollouts"] | {"world": world}
    planner["simulated"] = format_1.memory(planner["simulated"], obs_dim)
    return old | {
        "network": network_1(old["network"]),
        "scales": {
            "state": {"centre": state.pop("centre"), "gain": state.pop("gain")},
            **state,
            **named(scales["obs"].T, "focus focus_width step noise"),
            "reward": named(scales["reward"][None], "best worst unit spread episodes_end:bool"),
        },
        "planner": planner,
        "endings": format_1.memory(old["endings"], obs_dim),
    }


def qnet_2(old: State) -> State:
    """Planning stopped where actions were restricted, so it had no network to predict that."""
    planner = dict(old["planner"])
    del planner["usable"]
    rollouts, masks = planner["rollouts"], planner["simulated"]["allowed"]
    rollouts = rollouts | {
        "world": rollouts["world"] | {"permits": None},
        "allowed": np.full((len(rollouts["running"]), masks.shape[1]), 255, np.uint8),
    }
    return old | {"planner": planner | {"rollouts": rollouts, "restricted": False}}


def network_1(old: State) -> State:
    *sizes, updates = old["sizes"].tolist()
    vectors = ("weights", "target", "average", "first_moment", "second_moment")
    return {
        "sizes": dict(zip(("inputs", "width", "outputs"), sizes, strict=True)),
        **dict(zip(vectors, old["vectors"], strict=True)),
        "updates": np.array([updates]),
    }


def gp_1(old: State) -> State:
    if job := old["values"]["job"]:
        job = job | {"segments": renamed(job["segments"], lean="bootstrap")}
    return old | {"values": old["values"] | {"job": job}}


STEPS = {("qnet", 1): qnet_1, ("qnet", 2): qnet_2, ("gpsarsa", 1): gp_1, ("gptd", 1): gp_1}
