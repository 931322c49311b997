"""What a model knows of its plant before any sample."""

import reprlib
from dataclasses import dataclass
from typing import Any, Self

from exod.plant.actions import ActionSet
from exod.plant.values import whole_number

MAX_OBS_DIM = 128


@dataclass(frozen=True)
class PlantDescription:
    obs_dim: int
    actions: ActionSet

    @classmethod
    def of(cls, obs_dim: Any, actions: Any) -> Self:
        """From the values of the protocol's `open`."""
        return cls(whole_number("obs_dim", obs_dim, 1, MAX_OBS_DIM), ActionSet(actions))

    @property
    def action_dim(self) -> int:
        return self.actions.dim

    def listing(self) -> dict[str, Any]:
        """Plain values, from which `of` builds the same description."""
        return {"obs_dim": self.obs_dim, "actions": self.actions.spec}

    def sizes(self) -> dict[str, int]:
        return {"obs_dim": self.obs_dim, "action_dim": self.action_dim}

    def difference(self, other: Self) -> tuple[str, str, str] | None:
        """The first key in which the two differ, with this one's value and the other's."""
        for key, own in self.listing().items():
            if getattr(self, key) != getattr(other, key):
                return key, reprlib.repr(own), reprlib.repr(other.listing()[key])
        return None
