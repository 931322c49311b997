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


def tracker_1(old: State) -> State:
    embedder, held, rows = old["embedder"], old["memory"], format_1.held_rows(old)
    counts = (
        "seen:int recorded:int next_fit:int due:int quiet_until:int "
        "alarmed:bool learning:bool filtering:bool recording:bool"
    )
    slots = "serial:int owner:int filled:int written:int weight random_key"
    return {
        "model": plant_model_1(old["model"]),
        "embedder": embedder if old["model"]["fits"] else embedder | {"basis": np.zeros((0, 1))},
        "streams": beliefs_1(old["streams"]),
        "counts": named(old["counts"][None], counts),
        "schedule": old["schedule"],
        "pending": old["pending"] and renamed(old["pending"], hints="embedding_estimates"),
        "layout": {
            "rows": rows,
            "embedding_estimates": held["values"][rows, -1:].ravel(),
            "slots": named(held["slots"] if held["slots"].size else np.zeros((0, 6)), slots),
        },
    }


def plant_model_1(old: State) -> State:
    inputs, change = np.hsplit(old["scales"], [old["axes"].shape[1]])
    return renamed(old, blur="model_error_variance", born="discovered_at") | {
        "input_scales": named(inputs.T, "centre gain"),
        "change_scales": named(change.T, "centre gain"),
        "ma1_coefficients": old["whitener"][0],
        "whitener": old["whitener"][1:],
        "process": old["process"] if old["fits"] else np.zeros((4, 0, 0)),
    }


def beliefs_1(old: State) -> State:
    facts, usual, components = np.hsplit(old["notes"], [6, 10])
    return {
        "facts": named(facts, "clock:int fit:int discovered_at:int age:int gain energy"),
        "usual": usual,
        "beliefs": old["banks"][:, :, :-1],
        "mode_probabilities": old["banks"][:, :, -1, 0],
        "surprises": old["banks"][:, 0, -1, 2:3].astype(np.int64),
        "ma1_outputs": old["echoes"][:, :-1],
        "ma1_variances": old["echoes"][:, -1],
        "recursions": old["recursions"],
        "components": components,
    }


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


STEPS = {("tracker", 1): tracker_1, ("qnet", 1): qnet_1, ("gpsarsa", 1): gp_1, ("gptd", 1): gp_1}
