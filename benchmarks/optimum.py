"""Near-optimal pendulum controllers, by value iteration with the true dynamics and hidden value.

The hidden value is taken to stand still, which costs little when its period is 628 steps.
"""

from functools import cache

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array

ANGLES, SPEEDS, LEVELS = 241, 161, 9
DISCOUNT, SWEEPS = 0.995, 200


class Gale:
    first_angle, max_speed, hidden_range = -np.pi / 2, 10.0, (-1.0, 1.0)
    # A three-point Gauss-Hermite rule for the torque's noise.
    noise = ((-0.5 * 3**0.5, 1 / 6), (0.0, 2 / 3), (0.5 * 3**0.5, 1 / 6))
    actions = np.linspace(-5, 5, 11)

    @staticmethod
    def move(angle, speed, wind, action, noise):
        for _ in range(5):
            pull = 9.81 * np.sin(angle) + 4 * wind * np.cos(angle) + action + noise - 0.1 * speed
            speed = np.clip(speed + 0.02 * pull, -10, 10)
            angle = angle + 0.02 * speed
        angle = (angle + np.pi / 2) % (2 * np.pi) - np.pi / 2
        return angle, speed, -10 * angle**2 - 0.1 * speed**2 - 0.001 * action**2


class GymPendulum:
    first_angle, max_speed, hidden_range = -np.pi, 8.0, (8.0, 12.0)
    noise = ((0.0, 1.0),)
    actions = np.linspace(-2, 2, 11)

    @staticmethod
    def move(angle, speed, gravity, action, noise):
        angle = (angle + np.pi) % (2 * np.pi) - np.pi
        reward = -(angle**2 + 0.1 * speed**2 + 0.001 * action**2)
        speed = np.clip(speed + 0.05 * (1.5 * gravity * np.sin(angle) + 3 * action), -8, 8)
        return angle + 0.05 * speed, speed, reward


def grid_position(plant, angle, speed):
    turn = (angle - plant.first_angle) / (2 * np.pi) % 1
    return turn * (ANGLES - 1), (speed / plant.max_speed + 1) / 2 * (SPEEDS - 1)


def interpolation(plant, angle, speed):
    """The sparse matrix that reads a value table at the given states."""
    across, up = grid_position(plant, angle, speed)
    left, low = np.minimum(across.astype(int), ANGLES - 2), np.minimum(up.astype(int), SPEEDS - 2)
    corners = [(i, j) for i in (0, 1) for j in (0, 1)]
    shares = [(1 - abs(across - left - i)) * (1 - abs(up - low - j)) for i, j in corners]
    columns = [(left + i) * SPEEDS + low + j for i, j in corners]
    places = np.tile(np.arange(len(angle)), 4), np.concatenate(columns)
    return csr_array((np.concatenate(shares), places), (len(angle), ANGLES * SPEEDS), np.float32)


def value_table(plant, hidden):
    angles = plant.first_angle + np.linspace(0, 2 * np.pi, ANGLES)
    speeds = np.linspace(-plant.max_speed, plant.max_speed, SPEEDS)
    action, angle, speed = map(np.ravel, np.meshgrid(plant.actions, angles, speeds, indexing="ij"))
    rewards, moves = 0, 0
    for noise, chance in plant.noise:
        *arrival, reward = plant.move(angle, speed, hidden, action, noise)
        rewards, moves = rewards + chance * reward, moves + chance * interpolation(plant, *arrival)
    values = np.zeros(ANGLES * SPEEDS, np.float32)
    for _ in range(SWEEPS):
        returns = rewards.astype(np.float32) + DISCOUNT * (moves @ values)
        values = returns.reshape(len(plant.actions), -1).max(axis=0)
    return values.reshape(ANGLES, SPEEDS)


@cache
def value_tables(plant):
    return np.array([value_table(plant, x) for x in np.linspace(*plant.hidden_range, LEVELS)])


def best_action(plant, obs, hidden):
    angle = np.full(len(plant.actions), np.arctan2(obs[1], obs[0]))
    level = np.full_like(angle, np.interp(hidden, plant.hidden_range, (0, LEVELS - 1)))
    returns = 0
    for noise, chance in plant.noise:
        *arrival, reward = plant.move(angle, float(obs[2]), hidden, plant.actions, noise)
        place = [level, *grid_position(plant, *arrival)]
        onward = map_coordinates(value_tables(plant), place, order=1, mode="nearest")
        returns += chance * (reward + DISCOUNT * onward)
    return plant.actions[np.argmax(returns)]


def optimal_rewards(known, simulator, steps):
    """The reward at each step, when the controller that knows `known` runs `simulator`."""
    rewards, ended = np.empty(steps), True
    for step in range(steps):
        if ended:
            obs = simulator.reset()[0]
        action = best_action(known, obs, simulator.hidden())
        sent = simulator.actions[int(np.argmin(abs(known.actions - action)))]
        obs, rewards[step], _, ended, _ = simulator.step(sent)
    return rewards
