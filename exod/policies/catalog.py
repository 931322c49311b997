"""Chooses the policy and the critic that the settings name."""

from dataclasses import replace

from exod.config import Settings
from exod.errors import InputError
from exod.plant.description import PlantDescription
from exod.policies.gp.evaluator import Evaluator
from exod.policies.gp.sarsa import GPSarsa
from exod.policies.policy import Critic, Policy, Task
from exod.policies.predictive.policy import Predictive
from exod.policies.qnet.qlearner import QLearner
from exod.policies.uniform import Uniform


def with_learner(settings: Settings, plant: PlantDescription) -> Settings:
    if settings.learner != "auto":
        return settings
    return replace(settings, learner="predictive" if plant.objective else "qnet")


def needs_rewards(settings: Settings) -> bool:
    return settings.learner not in ("none", "predictive")


def build_policy(task: Task, settings: Settings, seed: int) -> Policy:
    if settings.learner == "none":
        return Uniform(task, settings, seed)
    if settings.learner == "gpsarsa":
        return GPSarsa(task, settings, seed)
    if settings.learner == "predictive":
        return Predictive(task, settings, seed)
    if task.plant.actions.kind != "listed":
        raise InputError(
            'actions: continuous actions need an objective, or the setting learner = "gpsarsa"; '
            "or list the actions, or give a grid with levels"
        )
    return QLearner(task, settings, seed)


def build_critic(task: Task, settings: Settings, seed: int) -> Critic | None:
    """Built with every model, and used once a stream is in observe mode."""
    return Evaluator(task, settings, seed) if needs_rewards(settings) else None
