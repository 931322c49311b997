"""The plants against their equations, with the constants written out again."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from exod_sims import make
from exod_sims.maze import GOAL, WALLS

SERIES = np.array([3.0, 1.0, 4.0, 1.0, 5.0])
WINDS = {
    "wind": lambda t: np.sin(t / 100),
    "envelope": lambda t: np.sin(t / 100) * np.sin(0.01 * t / 100),
    "gale": lambda t: 4 * np.sin(t / 100),
    "gusts": lambda t: 4 * 0.6 * (SERIES[t % 5] - 2.8) / 1.6,
    "calm": lambda t: 0.0,
    "hidden-speed": lambda t: 0.0,
}


def test_toy():
    plant, rng = make("toy", 3), np.random.default_rng(0)
    angle = np.arctan2(plant.mixing[1, 0], plant.mixing[0, 0])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    unmix = np.linalg.inv(rotation @ [[1, 0.3], [0, 1]])
    assert 0.4 <= angle <= 1.2
    assert_allclose(plant.actions, np.arange(-3, 3.1, 0.5))
    (eta, zeta), noise = unmix @ plant.reset()[0], []
    for t, action in enumerate(rng.choice(plant.actions, 3000)):
        obs, reward, _, truncated, _ = plant.step(action)
        noise.append(unmix @ obs - [eta + 0.1 * action, abs(np.sin(t / 100)) * zeta + action])
        assert reward == pytest.approx(np.exp(-abs((unmix @ obs)[1] - 3)))
        assert truncated == (t % 200 == 199)
        eta, zeta = unmix @ (plant.reset()[0] if truncated else obs)
    assert_allclose(np.sqrt(np.mean(np.square(noise), axis=0)), 0.1, rtol=0.05)
    starts = np.array([unmix @ plant.reset()[0] for _ in range(3000)])
    assert_allclose(starts.T @ starts / 3000, np.eye(2), atol=0.1)


@pytest.mark.parametrize("name", WINDS)
def test_pendulums(name):
    plant = make(name, noise=0.0, **({"series": SERIES} if name == "gusts" else {}))
    plant.reset()
    plant.t, plant.speed, fastest = 5000, 10.0, 0.0
    assert_allclose(plant.actions, np.arange(-5, 6))
    for t in range(5000, 5300):
        angle, speed, action = plant.angle, plant.speed, 5.0 if t < 5150 else -2.0
        for _ in range(5):
            pull = 9.81 * np.sin(angle) + action - 0.1 * speed + WINDS[name](t) * np.cos(angle)
            speed = np.clip(speed + 0.02 * pull, -10, 10)
            angle += 0.02 * speed
        angle, fastest = (angle + np.pi / 2) % (2 * np.pi) - np.pi / 2, max(fastest, speed)
        cost = 10 * angle**2 + 0.1 * speed**2 + 0.001 * action**2
        expected = [np.cos(angle), np.sin(angle), speed, -cost]
        if name == "hidden-speed":
            expected = [angle, np.exp(-(angle**2) / 20 - speed**2 / 4000)]
        assert_allclose(np.append(*plant.step(action)[:2]), expected, atol=1e-9)
    assert fastest == 10


def test_the_pendulums_starts_and_noise():
    plant, starts, kicks = make("calm", gravity=0.0, friction=0.0), [], []
    for _ in range(3000):
        speed = plant.reset()[0][2]
        starts.append((plant.angle, speed))
        kicks.append((plant.step(0.0)[0][2] - speed) / 0.1)
    quantiles = np.quantile(starts, [0, 0.5, 1], axis=0).T
    assert_allclose(quantiles, [np.pi * np.array([-0.5, 0.5, 1.5]), [-1, 0, 1]], atol=0.15)
    assert np.std(kicks) == pytest.approx(0.5, rel=0.05)
    assert plant.episode_steps == 200


def test_the_chains_true_values_are_its_mean_returns():
    plant, returns = make("chain", right=0.6), []
    for _ in range(1500):
        plant.reset()
        total, weight, terminated = 0.0, 1.0, False
        while not terminated:
            _, reward, terminated, _, _ = plant.step(plant.own_action())
            total, weight = total + weight * reward, weight * 0.95
        returns.append(total)
    assert np.mean(returns) == pytest.approx(plant.true_values(0.95)[0], abs=0.25)
    assert_allclose(make("chain", right=1.0).true_values(1.0), np.arange(9, 0, -1))


@pytest.mark.parametrize(
    ("start", "direction", "end", "terminated"),
    [
        ((0.8, 0.5), (0, -1), (0.8, 0.4), False),
        ((0.3, 0.45), (0, -1), (0.3, 0.45), False),  # a wall
        ((0.58, 0.41), (0.6, -0.8), (0.58, 0.41), False),  # its corner
        ((0.95, 0.5), (1, 0), (0.95, 0.5), False),  # the border
        ((0.2, 0.1), (-1, 0), (0.1, 0.1), True),
    ],
)
def test_maze_moves(start, direction, end, terminated):
    plant = make("maze", noise_degrees=0.0)
    plant.position = start
    obs, *outcome, _ = plant.step(direction)
    assert_allclose(obs, end)
    assert outcome == [-1.0, terminated, False]


def test_maze_starts_are_free_and_moves_stray_by_30_degrees():
    plant, angles = make("maze"), []
    for _ in range(500):
        start = plant.reset()[0]
        assert not any(box.holds(start) for box in (GOAL, *WALLS))
        plant.position = (0.5, 0.52)
        east, north = plant.step((1, 0))[0] - (0.5, 0.52)
        angles.append(np.degrees(np.arctan2(north, east)))
    assert_allclose([min(angles), max(angles)], [-30, 30], atol=0.5)
