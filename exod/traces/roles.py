"""Which column plays which part: as the user says, or else as its name says."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from exod.errors import InputError
from exod.traces.cells import Cells
from exod.traces.names import folded, listed, matches, offer, resolve, single
from exod.traces.table import Table
from exod.traces.times import Times, mostly_numbers
from exod_protocol.messages import name_problem

NONE = "none"
USUAL_NAMES = {
    "obs": ("obs", "observation", "observations", "state", "states", "o"),
    "next_obs": (),  # named after the observations
    "action": ("action", "actions", "act", "a", "u"),
    "reward": ("reward", "rewards", "rew"),
    "episode": ("episode", "episode_id", "episodes", "ep"),
    "terminated": ("terminated", "terminal", "terminals", "terminations"),
    "truncated": ("truncated", "truncations", "timeouts", "done", "dones"),
    "stream": ("stream", "plant"),
    "time": (
        "time",
        "timestamp",
        "datetime",
        "date_time",
        "seconds",
        "time_s",
        "t",
        "date",
        "step",
    ),
    "truth": ("truth",),
}
VECTORS = ("obs", "next_obs", "action", "truth")
NEXT_NAMES = ("next_{}", "{}_next", "{}'", "{}′", "next{}", "{}next")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the user says about a file. A column left as None is sought by its usual names."""

    obs: str | None = None
    next_obs: str | None = None
    action: str | None = None
    reward: str | None = None
    episode: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    stream: str | None = None
    time: str | None = None
    truth: str | None = None
    input: str | None = None  # observed values that no action moves
    targets: tuple[str, ...] = ()  # each COLUMN=SETPOINT, with a column or a number
    limits: tuple[str, ...] = ()  # each COLUMN=LOW:HIGH, where either may be left out
    only: str | None = None  # the one stream to keep
    decimal: str | None = None
    max_gap: float | None = None
    late_reward: bool = False  # a row's reward is for the step that led to it


class ColumnLimit(NamedTuple):
    column: str
    low: float | None
    high: float | None

    def __str__(self) -> str:
        return f"{self.column}=" + ":".join("" if end is None else f"{end:g}" for end in self[1:])


@dataclass(frozen=True)
class Roles:
    obs: list[str]
    next_obs: list[str]
    action: list[str]
    reward: list[str]
    episode: list[str]
    terminated: list[str]
    truncated: list[str]
    stream: list[str]
    time: list[str]
    truth: list[str]
    input: list[str] = field(default_factory=list)  # these two are among `obs`
    target: list[str] = field(default_factory=list)
    setpoints: list[str | float] = field(default_factory=list)  # one for each target
    limit: list[ColumnLimit] = field(default_factory=list)

    def filled(self) -> dict[str, list[str]]:
        parts = {role.name: getattr(self, role.name) for role in fields(self)}
        pairs = zip(self.target, parts.pop("setpoints"), strict=True)
        parts["target"] = [f"{target}={setpoint}" for target, setpoint in pairs]
        parts["limit"] = list(map(str, self.limit))
        return {role: names for role, names in parts.items() if names}

    def columns(self) -> list[str]:
        names = (name for role in fields(self) for name in getattr(self, role.name))
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))

    def description(self) -> dict[str, Any]:
        """The keys of `open` that a log can give."""
        names = {"obs": self.obs, "actions": self.action or None}
        targets = [self.obs.index(name) for name in self.target]
        limits = [
            {"obs": self.obs.index(name), "low": low, "high": high}
            for name, low, high in self.limit
        ]
        return {
            "names": None if any(map(name_problem, self.obs + self.action)) else names,
            "inputs": [self.obs.index(name) for name in self.input] or None,
            "objective": {"targets": targets, "limits": limits} if targets else None,
        }


def find_roles(table: Table, layout: Layout) -> Roles:
    given = {role: getattr(layout, role) for role in USUAL_NAMES}
    found = {role: named(table, text) for role, text in given.items() if text is not None}
    inputs = named(table, layout.input) if layout.input else []
    pairs = [target_of(table, text) for text in layout.targets]
    targets, setpoints = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    limits = [limit_of(table, text) for text in layout.limits]
    if limits and not targets:
        raise InputError("--limit needs a --target, since only predictive control holds limits")
    if layout.obs is None:
        taken = {*setpoints, *(name for names in found.values() for name in names)}
        found["obs"] = usual(table, "obs", [name for name in table.columns if name not in taken])
    implied = targets + inputs + [limit.column for limit in limits]
    found["obs"] += [name for name in dict.fromkeys(implied) if name not in found["obs"]]
    for role in USUAL_NAMES:
        if role not in found:
            taken = {*setpoints, *(name for names in found.values() for name in names)}
            free = [name for name in table.columns if name not in taken]
            found[role] = (
                successors(found["obs"], free) if role == "next_obs" else usual(table, role, free)
            )
    check(table, found, layout)
    if both := [name for name in targets if name in inputs or targets.count(name) > 1]:
        raise InputError(f"{listed(both[:1])} is given twice among --target and --input")
    if both := [limit.column for limit in limits if limit.column in inputs]:
        raise InputError(f"{listed(both[:1])} is an --input, so no action can hold its --limit")
    if inputs and len(inputs) == len(found["obs"]):
        raise InputError("--obs needs a column that is not an --input")
    return Roles(**found, input=inputs, target=targets, setpoints=setpoints, limit=limits)


def target_of(table: Table, text: str) -> tuple[str, str | float]:
    """A column's name may itself hold the sign, so the split that names a column is taken."""
    splits = [(text[:at], text[at + 1 :]) for at, sign in enumerate(text) if sign == "="]
    if not splits:
        raise InputError(f"--target is COLUMN=SETPOINT, with a column or a number, not {text!r}")
    name, setpoint = next((split for split in splits if split[0] in table.columns), splits[-1])
    with suppress(ValueError):
        if setpoint not in table.columns and math.isfinite(float(setpoint)):
            return single(table, name.strip()), float(setpoint)
    return single(table, name.strip()), single(table, setpoint.strip())


def limit_of(table: Table, text: str) -> ColumnLimit:
    name, _, ends = text.rpartition("=")
    try:
        low, high = (float(end) if end.strip() else None for end in ends.split(":"))
    except ValueError:
        low = high = None
    given = [end for end in (low, high) if end is not None]
    if not (name and given and np.isfinite(given).all() and (np.diff(given) > 0).all()):
        raise InputError(f"--limit is COLUMN=LOW:HIGH, such as T=:90 or T=5:90, not {text!r}")
    return ColumnLimit(single(table, name.strip()), low, high)


def named(table: Table, text: str) -> list[str]:
    return [] if text.lower() == NONE and text not in table.columns else resolve(table, text)


def usual(table: Table, role: str, free: list[str]) -> list[str]:
    for name in USUAL_NAMES[role]:
        found = matches(name, free) if len(name) > 1 else short_matches(name, free)
        if len(found) > 1 and role not in VECTORS:
            continue
        if found and (role != "time" or runs_like_time(table, found[0])):
            return found
    return []


def short_matches(letter: str, free: list[str]) -> list[str]:
    """`t` and `T` may well be two columns, and neither is the other misspelt."""
    try:
        return matches(letter, free)
    except InputError:
        return []


def runs_like_time(table: Table, name: str) -> bool:
    """Whether a column moves one way, as a temperature called T would not."""
    if len(name) > 1 and folded(name) != "step":
        return True
    try:
        steps = np.diff(Times(Cells(table), name).read(table.sample([name])))
    except InputError:
        # A spoilt cell in a column of numbers is reported when the column is read.
        return name != "T" and mostly_numbers(table.sample([name])[name])
    rising, falling = (steps > 0).sum(), (steps < 0).sum()
    sizes = np.abs(steps[(steps > 0) | (steps < 0)])
    if not len(sizes) or min(rising, falling) > 0.2 * len(sizes):
        return False
    return name != "T" or bool(np.isclose(sizes, np.median(sizes), rtol=0.1).mean() > 0.9)


def successors(obs: list[str], free: list[str]) -> list[str]:
    """The columns of o′, if each observed value has one."""
    by_name = {folded(name): name for name in free}
    for pattern in NEXT_NAMES:
        whole = [pattern.format(folded(name)) for name in obs]
        stems = [re.sub(r"^(.*?)(_?\d+)$", pattern.format(r"\1") + r"\2", folded(n)) for n in obs]
        for wanted in (whole, stems):
            if all(name in by_name for name in wanted):
                return [by_name[name] for name in wanted]
    return matches("next_obs", free) if len(matches("next_obs", free)) == len(obs) else []


def check(table: Table, found: dict[str, list[str]], layout: Layout) -> None:
    needs = []
    if not found["obs"]:
        needs.append("--obs A,B (what was measured)")
    if not found["action"] and layout.action is None:
        needs.append("--action C (what was applied, or 'none')")
    if needs:
        raise InputError(f"{table.path.name} needs {' and '.join(needs)}; {offer(table)}")
    for role, names in found.items():
        if len(names) > 1 and role not in VECTORS:
            raise InputError(f"--{role} takes one column, not {listed(names)}")
    if found["next_obs"] and len(found["next_obs"]) != len(found["obs"]):
        raise InputError(
            f"--next-obs has {len(found['next_obs'])} columns, but --obs has {len(found['obs'])}"
        )
    inputs = found["obs"] + found["action"] + found["next_obs"]
    if twice := sorted({name for name in inputs if inputs.count(name) > 1}):
        raise InputError(f"{listed(twice)} is given twice among observations and actions")
    if layout.only is not None and not found["stream"]:
        raise InputError(f"--only needs --stream, the column that names each plant; {offer(table)}")
    if layout.decimal not in (None, ".", ","):
        raise InputError(f"--decimal is '.' or ',', not {layout.decimal!r}")
