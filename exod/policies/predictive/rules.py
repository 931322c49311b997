"""What the plant and the settings ask of every plan."""

from typing import NamedTuple

import numpy as np

from exod.config import Settings
from exod.dynamics.memory import UNLIMITED
from exod.dynamics.model import PlantModel
from exod.numeric.arrays import Floats, Ints
from exod.plant.description import PlantDescription


class Rules(NamedTuple):
    targets: Ints
    controlled: Ints  # the targets and the limited values
    bounds: Floats  # (2, actions)
    listed: Floats
    spacing: Floats
    max_change: float
    max_departure: float
    known: Floats  # (2, p): the range over which the model has predicted each output


def rules_of(model: PlantModel, plant: PlantDescription, settings: Settings) -> Rules:
    actions = plant.actions
    return Rules(
        targets=np.array(plant.targets),
        controlled=np.array(plant.controlled),
        bounds=np.clip(model.memory.travel, actions.low, actions.high),
        listed=actions.values,
        spacing=actions.spacing(),
        max_change=settings.max_action_change or UNLIMITED,
        max_departure=settings.max_departure,
        known=np.array([model.sensors["low"], model.sensors["high"]]),
    )
