"""Chooses the learner and the critic that the settings name."""

from exod.config import Settings
from exod.errors import InputError
from exod.learning.gp.evaluator import Evaluator
from exod.learning.gp.sarsa import GPSarsa
from exod.learning.learner import Critic, Learner, Task
from exod.learning.network.qlearner import QLearner
from exod.learning.uniform import Uniform


def build_learner(task: Task, settings: Settings, seed: int) -> Learner:
    continuous = task.actions.kind != "listed"
    if continuous and settings.max_action_change is not None:
        raise InputError("setting 'max_action_change': needs listed actions or a grid")
    if settings.learner == "none":
        return Uniform(task, settings, seed)
    if settings.learner == "gpsarsa":
        return GPSarsa(task, settings, seed)
    if continuous:
        raise InputError(
            'actions: continuous actions need the setting learner = "gpsarsa"; '
            "or list the actions, or give a grid with levels"
        )
    return QLearner(task, settings, seed)


def build_critic(task: Task, settings: Settings, seed: int) -> Critic | None:
    """Built with every model, and used once a stream is in observe mode."""
    return None if settings.learner == "none" else Evaluator(task, settings, seed)
