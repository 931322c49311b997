"""A model's learned parts: the tracker, the policy and the critic."""

from concurrent.futures import Executor

from exod.config import Settings
from exod.estimation.tracker import Tracker
from exod.numeric.fits import Fits
from exod.plant.description import PlantDescription
from exod.policies.catalog import build_critic, build_policy
from exod.policies.notices import Notices
from exod.policies.policy import Task, Trainable
from exod.policies.states import state_width
from exod.policies.streams import StreamTable


class Parts:
    def __init__(
        self,
        plant: PlantDescription,
        settings: Settings,
        seed: int,
        executor: Executor | None,
        notices: Notices,
    ) -> None:
        fits = Fits(executor)
        self.failed_fits = fits.failed
        self.tracker = tracker = Tracker(
            plant.obs_dim, plant.action_dim, settings, seed, fits, plant.inputs
        )
        state_dim = state_width(plant.obs_dim, plant.action_dim, settings.history)
        self.task = Task(plant, state_dim, tracker, StreamTable(plant, state_dim), fits, notices)
        self.policy = build_policy(self.task, settings, seed)
        self.critic = build_critic(self.task, settings, seed)
        self.kinds = {"tracker": settings.tracker, "policy": settings.learner, "critic": "gptd"}

    def named(self) -> dict[str, Tracker | Trainable]:
        parts = {"tracker": self.tracker, "policy": self.policy, "critic": self.critic}
        return {name: part for name, part in parts.items() if part is not None}

    def trainables(self, observed: bool) -> dict[str, Trainable]:
        """The critic learns only once some stream has been in observe mode."""
        if observed and self.critic:
            return {"policy": self.policy, "critic": self.critic}
        return {"policy": self.policy}
