"""Which column plays which part: as the user says, or else as its name says."""

import re
from dataclasses import dataclass, fields

import numpy as np

from exod.errors import InputError
from exod.traces.cells import Cells
from exod.traces.names import folded, listed, matches, offer, resolve
from exod.traces.table import Table
from exod.traces.times import Times, mostly_numbers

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
    only: str | None = None  # the one stream to keep
    decimal: str | None = None
    max_gap: float | None = None
    late_reward: bool = False  # a row's reward is for the step that led to it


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

    def filled(self) -> dict[str, list[str]]:
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return {role: names for role, names in parts.items() if names}

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.filled().values() for name in names))


def find_roles(table: Table, layout: Layout) -> Roles:
    given = {role: getattr(layout, role) for role in USUAL_NAMES}
    found = {role: named(table, text) for role, text in given.items() if text is not None}
    for role in USUAL_NAMES:
        if role not in found:
            taken = {name for names in found.values() for name in names}
            free = [name for name in table.columns if name not in taken]
            found[role] = (
                successors(found["obs"], free) if role == "next_obs" else usual(table, role, free)
            )
    check(table, found, layout)
    return Roles(**found)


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
