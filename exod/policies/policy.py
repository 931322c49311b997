"""What the Controller asks of a policy.

A state is [observation, MAX_HIDDEN columns of the estimate, stacked history], in raw units, so a
policy finds its own scales. The estimate's columns are zero until the tracker fills them.
"""

from abc import ABC, abstractmethod
from concurrent.futures import Future
from typing import Any, ClassVar, NamedTuple

from exod.estimation.tracker import Tracker
from exod.numeric.arrays import Bools, Floats, Ints, Records
from exod.numeric.fits import Fits
from exod.numeric.saved import Saved
from exod.plant.description import PlantDescription
from exod.policies.memory import ReplayMemory
from exod.policies.notices import Notices
from exod.policies.streams import StreamTable

RELEARNED_AT_ONCE = 8


class Task(NamedTuple):
    plant: PlantDescription
    state_dim: int
    tracker: Tracker  # has the latest plant model, and each stream's beliefs
    streams: StreamTable
    fits: Fits
    notices: Notices


class Situations(NamedTuple):
    """A row for each decision that is wanted."""

    stream: Ints
    state: Floats
    allowed: Bools  # (n, listed actions); each row permits at least one


class Choices(NamedTuple):
    facts: Records  # of CHOICE
    action: Floats


class Trainable(Saved, ABC):
    """Learns from the model's memory. Counts and its own generator decide everything it does."""

    # Raise it when the state's fields or their meaning change.
    VERSION: ClassVar[int]

    @abstractmethod
    def learn(self, memory: ReplayMemory, fresh: int) -> None:
        """The newest `fresh` samples have arrived since the last call. Runs after the reply.

        The work grows more slowly than `fresh`. A frozen model makes no calls, so samples may
        have passed unseen.
        """

    @abstractmethod
    def relabelled(self, memory: ReplayMemory, new_meaning: bool) -> None:
        """The estimate's columns in `memory` were rewritten after a fit.

        `new_meaning` says that a column came into use or changed its meaning.
        """

    def relearn(self, memory: ReplayMemory) -> None:
        """Learn from nothing but the memory, as if its samples were arriving again."""
        for so_far, fresh in memory.arrivals(RELEARNED_AT_ONCE):
            self.learn(so_far, fresh)

    def waiting(self, samples: int) -> Future[Any] | None:
        """The unfinished fit that learning from so many more samples would block on."""
        return None


class Policy(Trainable):
    """Built as `Policy(task, settings, seed)`."""

    greedy = False  # the model is frozen, so nothing is to be gained by exploring

    @property
    @abstractmethod
    def exploration(self) -> float:
        """The present chance of a random action: at most `settings.max_exploration`."""

    def start_stream(self, stream: int) -> None:
        """Make room for anything that is kept for each stream, and clear it."""

    @abstractmethod
    def act(self, situations: Situations, choices: Choices) -> None:
        """Fill `choices`. It delays the reply."""


class Critic(Trainable):
    """Values the plant's own controller, from OBSERVED samples. Built like a Policy."""

    @abstractmethod
    def evaluate(self, states: Floats, values: Floats) -> None:
        """Write each state's value and its deviation to `values` (n, 2), or NaN if unknown."""
