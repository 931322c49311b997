"""What a model holds whatever its algorithms are. Every learned part can be rebuilt from it."""

import numpy as np

from exod.config import Settings
from exod.control.upsets import LASTING_STEPS
from exod.estimation.estimates import COUNT, EPOCH, Meaning
from exod.estimation.tracker import Tracker
from exod.numeric.saved import Saved, require_within
from exod.policies.catalog import needs_rewards
from exod.policies.memory import ReplayMemory
from exod.policies.policy import Task
from exod.policies.streams import StreamTable


class Core(Saved):
    streams: StreamTable
    memory: ReplayMemory
    set_aside: ReplayMemory  # the latest samples of streams that were upset
    memory_labels: Meaning  # of the estimates in the memory
    samples: int
    frozen: bool
    observed: bool  # some stream has been in observe mode
    acted: bool  # the policy has been in charge of some stream that has no fallback

    def __init__(self, task: Task, settings: Settings) -> None:
        capacity = settings.memory if needs_rewards(settings) else 0
        self.streams = task.streams
        self.memory = ReplayMemory(task.plant, task.state_dim, capacity)
        self.set_aside = ReplayMemory(task.plant, task.state_dim, min(capacity, LASTING_STEPS))
        self.memory_labels, self.samples = Meaning(0, 0, 0), 0
        self.frozen = self.observed = self.acted = False

    def check(self) -> None:
        last_samples, memory = self.streams.rows.facts["last_sample"], self.memory
        require_within(self.samples, "samples", memory.count)
        require_within(last_samples, "streams.rows.facts.last_sample", -1, memory.count)
        for name, held in (("set_aside", self.set_aside), ("memory", memory)):
            facts = held.rows.facts[held.latest(len(held))]
            require_within(facts["stream"], f"{name}.facts.stream", 0, self.streams.used - 1)
        require_within(facts["successor"], "memory.facts.successor", -1, memory.count)
        require_within(np.array(self.memory_labels), "memory_labels", 0)

    def follow(self, tracker: Tracker) -> None:
        """Take the estimates that are held to have the tracker's present meaning."""
        self.memory_labels = meaning = tracker.meaning()
        self.streams.rows.estimate[:, [EPOCH, COUNT]] = meaning.epoch, meaning.values
