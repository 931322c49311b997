"""What the Controller asks of a learner.

A state is [observation, MAX_HIDDEN columns of the estimate, stacked history], in raw units, so a
learner finds its own scales. The estimate's columns are zero until the tracker fills them.
"""

from abc import ABC, abstractmethod
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

from exod.learning.actions import ActionSet
from exod.learning.memory import Memory
from exod.numeric.arrays import Bools, Floats
from exod.numeric.saved import Saved

# Columns of a choice.
INDEX = 0  # of the listed action, or -1 for a continuous one
CHANCE = 1  # with which it was chosen, or NaN where that is undefined
AT_RANDOM = 2  # 1 if it was drawn without regard to the state
VALUE = 3  # of the state, in the reward's units, or NaN
VALUE_STD = 4
ACTION = 5  # the action's value fills the remaining columns


class Task(NamedTuple):
    obs_dim: int
    state_dim: int
    actions: ActionSet
    executor: Executor | None = None  # for fits; None runs them inline


class Student(Saved, ABC):
    """Learns from the model's memory. Counts and its own generator decide everything it does."""

    @abstractmethod
    def learn(self, memory: Memory, fresh: int) -> None:
        """The newest `fresh` samples have arrived since the last call. Runs after the reply.

        The work grows more slowly than `fresh`. A frozen model makes no calls, so samples may
        have passed unseen.
        """

    @abstractmethod
    def relabelled(self, memory: Memory, new_meaning: bool) -> None:
        """The estimate's columns in `memory` were rewritten after a fit.

        `new_meaning` says that a column came into use or changed its meaning.
        """

    def waiting(self, samples: int) -> Future[Any] | None:
        """The unfinished fit that learning from so many more samples would block on."""
        return None


class Learner(Student):
    """A policy. Built as `Learner(task, settings, seed)`."""

    @property
    @abstractmethod
    def exploration(self) -> float:
        """The present chance of a random action: at most `settings.max_exploration`."""

    @abstractmethod
    def act(self, states: Floats, allowed: Bools, choices: Floats) -> None:
        """Fill every column of `choices` for `states` (n, state_dim). It delays the reply.

        `allowed` is (n, listed actions), and each row permits at least one.
        """


class Critic(Student):
    """Values the plant's own controller, from OBSERVED samples. Built like a Learner."""

    @abstractmethod
    def evaluate(self, states: Floats, values: Floats) -> None:
        """Write each state's value and its deviation to `values` (n, 2), or NaN if unknown."""
