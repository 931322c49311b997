"""One of the simulators, run against a daemon."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, NamedTuple

import exod_sims
from exod.errors import InputError, unknown_name
from exod_protocol import Client, Decision, Refused, Stream, shard_of
from exod_sims.plant import Info, Plant
lazy from exod.traces import read_column  # polars is slow to import

# Keys of a request that a plant may give in its `info`.
TOLD = "allowed", "setpoints", "fallback"


class Step(NamedTuple):
    obs: Any
    action: Any
    reward: float
    next_obs: Any
    terminated: bool
    truncated: bool
    truth: Any
    decision: Decision
    setpoints: Any = None  # that the action was for


def build_plant(
    name: str, seed: int, options: dict[str, Any], csv: Path | None, column: str | None
) -> Plant:
    if name not in exod_sims.PLANTS:
        raise unknown_name("simulator", name, exod_sims.PLANTS)
    if csv is not None:
        options = options | {"series": read_column(csv, column)}
    elif column is not None:
        raise InputError("--column needs --csv")
    check_options(name, options)
    try:
        # An option of the wrong type may not show until it is used, so try it on a spare plant.
        trial = exod_sims.make(name, seed, **options)
        trial.reset()
        if isinstance(trial.actions, list):
            trial.step(trial.actions[0])
    except (ValueError, TypeError, ArithmeticError, IndexError) as error:
        raise InputError(f"{name} cannot run with these options: {error}") from None
    return exod_sims.make(name, seed, **options)


def check_options(name: str, options: dict[str, Any]) -> None:
    module, _, plant = exod_sims.PLANTS[name].partition(".")
    known: dict[str, bool] = {}  # whether each is required
    for ancestor in getattr(import_module(f"exod_sims.{module}"), plant).__mro__:
        parameters = signature(ancestor.__init__).parameters.values()
        known = {
            p.name: p.default is p.empty for p in parameters if p.kind == p.KEYWORD_ONLY
        } | known
        if not any(p.kind == p.VAR_KEYWORD for p in parameters):
            break
    if "series" in options and "series" not in known:
        raise InputError(f"{name} reads no file; --csv is for gusts and antenna")
    if known.get("series") and "series" not in options:
        raise InputError(f"{name} follows a column of your file: give --csv FILE --column NAME")
    for option in options.keys() - known.keys():
        raise unknown_name(f"option of {name}", option, known)


def open_stream(client: Client, plant: Plant, name: str, fresh: bool, **options: Any) -> Stream:
    """Resume the stream `name` if the daemon has it, unless it is to be `fresh`."""
    if fresh:
        delete_stream(client, name, options.get("model"))
    options["settings"] = getattr(plant, "settings", {}) | options["settings"]
    mode = "observe" if hasattr(plant, "own_action") else "control"
    options |= {key: getattr(plant, key, None) for key in ("names", "inputs", "objective")}
    with conflicts_explained():
        return client.open(name, plant.obs_dim, plant.actions, mode=mode, **options)


def delete_stream(client: Client, name: str, model: str | None) -> None:
    """If there is one."""
    request = {"op": "close", "stream": name, "delete": True}
    try:
        client.request(request, shard_of(model or name, len(client.shards)))
    except Refused as refusal:
        if refusal.code != "unknown_stream":
            raise


@contextmanager
def conflicts_explained() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.code != "mismatch":
            raise
        raise InputError(f"{refusal}; use another --stream, or --fresh to start again") from None


def told_by(info: dict[str, Any]) -> dict[str, Any]:
    return {key: info.get(key) for key in TOLD}


def steps(plant: Plant, stream: Stream, handover: int | None = None) -> Iterator[Step]:
    """For ever. A plant with a controller of its own keeps it until step `handover`, if ever.

    From then on that controller is the fallback.
    """
    own_action, count = getattr(plant, "own_action", None), 0

    def told(info: Info) -> dict[str, Any]:
        return told_by(info) | ({"fallback": own_action()} if own_action else {})

    while True:
        obs, info = plant.reset()
        decision, ended = stream.reset(obs, **(orders := told(info))), False
        while not ended:
            watches = own_action and (handover is None or count <= handover)
            action = orders["fallback"] if watches else decision.action
            if own_action and count == handover:
                stream.configure(mode="control")
            next_obs, reward, terminated, truncated, info = plant.step(action)
            setpoints, orders = orders["setpoints"], told(info)
            decision = stream.step(
                next_obs,
                reward,
                terminated,
                truncated,
                action=action if watches else None,
                **orders,
            )
            yield Step(
                obs,
                action,
                reward,
                next_obs,
                terminated,
                truncated,
                info["hidden"],
                decision,
                setpoints,
            )
            obs, ended, count = next_obs, terminated or truncated, count + 1
