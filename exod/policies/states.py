"""The augmented state: [observation, estimate, history].

Each step of history, newest first, is the change in the observation and the action that led to it.
"""

from exod.dynamics.model import MAX_HIDDEN
from exod.numeric.arrays import Floats
from exod.numeric.compile import lean_kernel


def state_width(obs_dim: int, action_dim: int, history: int) -> int:
    return obs_dim + MAX_HIDDEN + history * (obs_dim + action_dim)


@lean_kernel
def copy(source: Floats, target: Floats) -> None:
    """A loop compiles ten times faster than a slice assignment."""
    for part in range(len(source)):
        target[part] = source[part]


@lean_kernel
def advance_state(state: Floats, action: Floats, next_obs: Floats, exo: Floats) -> None:
    obs_dim = len(next_obs)
    history, stride = state[obs_dim + MAX_HIDDEN :], obs_dim + len(action)
    for part in range(len(history) - 1, stride - 1, -1):
        history[part] = history[part - stride]
    if len(history):
        for part in range(obs_dim):
            history[part] = next_obs[part] - state[part]
        copy(action, history[obs_dim:])
    copy(next_obs, state)
    copy(exo, state[obs_dim:])


@lean_kernel
def begin_episode(state: Floats, obs: Floats, exo: Floats) -> None:
    state[:] = 0.0
    copy(obs, state)
    copy(exo, state[len(obs) :])
