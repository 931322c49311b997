"""What a model knows of its plant before any sample."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from msgspec import to_builtins

from exod.errors import InputError
from exod.plant.actions import ActionSet
from exod.plant.names import Names, names_of
from exod.plant.objective import Limit, Objective, objective_keys, objective_of
from exod.plant.values import indexes, whole_number

MAX_OBS_DIM = 128
# The keys of `open` that describe the plant. What is learned rests on the first three.
KEYS = "obs_dim", "actions", "inputs", "names", "objective"


@dataclass(frozen=True)
class PlantDescription:
    obs_dim: int
    actions: ActionSet
    inputs: tuple[int, ...] = ()  # observed values that no action moves
    names: Names | None = None
    objective: Objective | None = None

    @classmethod
    def of(
        cls,
        obs_dim: Any,
        actions: Any,
        inputs: Any = None,
        names: Any = None,
        objective: Any = None,
    ) -> Self:
        """From the values of the protocol's `open`."""
        obs_dim, actions = whole_number("obs_dim", obs_dim, 1, MAX_OBS_DIM), ActionSet(actions)
        inputs = () if inputs is None else tuple(sorted(indexes("inputs", inputs, obs_dim)))
        if len(inputs) == obs_dim:
            raise InputError("inputs: expected at least one observed value that actions can move")
        names = None if names is None else names_of(names, obs_dim, actions.dim)
        objective = None if objective is None else objective_of(objective, obs_dim, inputs)
        return cls(obs_dim, actions, inputs, names, objective)

    @property
    def action_dim(self) -> int:
        return self.actions.dim

    @property
    def targets(self) -> list[int]:
        return self.objective.targets if self.objective else []

    @property
    def limits(self) -> list[Limit]:
        return self.objective.limits if self.objective else []

    @property
    def controlled(self) -> list[int]:
        """The observed values that have a setpoint or a limit."""
        return sorted({*self.targets, *(limit.obs for limit in self.limits)})

    def labels(self) -> Names:
        """The names, or else the usual ones."""
        return self.names or names_of({}, self.obs_dim, self.action_dim)

    def listing(self) -> dict[str, Any]:
        """Plain values, from which `of` builds the same description."""
        extras = {"inputs": list(self.inputs), "names": self.names, "objective": self.objective}
        given = {key: to_builtins(value) for key, value in extras.items() if value}
        return {"obs_dim": self.obs_dim, "actions": self.actions.spec} | given

    def restated(self, opening: Mapping[str, Any]) -> Self:
        """With whatever a later `open` or `configure` says anew. Left out, a limit stays."""
        old = self.listing()
        new = old | {key: opening[key] for key in KEYS if key in opening}
        if "objective" in opening:
            new["objective"] = old.get("objective", {}) | objective_keys(opening["objective"])
        return self.of(**new)

    def sizes(self) -> dict[str, int]:
        return {"obs_dim": self.obs_dim, "action_dim": self.action_dim}

    def difference(self, other: Self) -> tuple[str, str, str] | None:
        """The first key that learning rests on in which they differ, and its two values."""
        for key in KEYS[:3]:
            if getattr(self, key) != getattr(other, key):
                own, found = (reprlib.repr(one.listing().get(key, [])) for one in (self, other))
                return key, own, found
        return None
