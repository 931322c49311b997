"""The paper's batch formulas, written out with dense matrices and no code of the product's."""

import numpy as np
from scipy.linalg import block_diag

from exod.learning.gp.gptd import GPTD


def paper_kernel(length, variance, state_dim, opposite=None):
    def kernel(first, second):
        gaps = first[:, None, :state_dim] - second[None, :, :state_dim]
        values = variance * np.exp(-(gaps**2).sum(axis=2) / (2 * length**2))
        if opposite is not None:
            cosines = first[:, state_dim:] @ second[:, state_dim:].T
            values *= 1 + (1 - opposite) / 2 * (cosines - 1)
        return values

    return kernel


def random_episodes(rng, endings, directions=0):
    """(points, rewards, terminated). A terminal state is not among the points."""
    episodes = []
    for terminated in endings:
        steps = rng.integers(1, 15)
        count = steps + (not terminated)
        actions = rng.normal(size=(count, directions))
        actions /= np.linalg.norm(actions, axis=1, keepdims=True)
        points = np.hstack([rng.random((count, 2)), actions])
        episodes.append((points, rng.normal(size=steps), terminated))
    return episodes


def trained(episodes, prior, discount, novelty, capacity=200, white_noise=False):
    learner = GPTD(prior, discount, novelty, capacity, white_noise)
    for points, rewards, terminated in episodes:
        learner.begin(points[0])
        for step, reward in enumerate(rewards, 1):
            ends = terminated and step == len(rewards)
            learner.step(reward, points[0 if ends else step], ends)
    return learner


def sparsified(kernel, points, novelty, capacity):
    """Eq. 3.12 and 3.13: the dictionary, and the matrix A."""
    dictionary, rows = points[:1], [np.ones(1)]
    for point in points[1:, None]:
        alike = kernel(dictionary, point)[:, 0]
        shares = np.linalg.solve(kernel(dictionary, dictionary), alike)
        if kernel(point, point)[0, 0] - shares @ alike > novelty and len(dictionary) < capacity:
            dictionary = np.vstack([dictionary, point])
            shares = np.eye(len(dictionary))[-1]
        rows.append(shares)
    return dictionary, np.array([np.pad(row, (0, len(dictionary) - len(row))) for row in rows])


def batch_posterior(kernel, episodes, queries, discount, noise, novelty, capacity, white_noise):
    """Eq. 3.14 and 3.15: means, variances and the dictionary's size."""
    points, rewards = (np.concatenate([episode[part] for episode in episodes]) for part in (0, 1))
    shapes = [(len(rewards), len(points)) for points, rewards, _ in episodes]
    h = block_diag(*(np.eye(*shape) - discount * np.eye(*shape, k=1) for shape in shapes))
    dictionary, a = sparsified(kernel, points, novelty, capacity)
    sigma = noise * (np.eye(len(h)) if white_noise else h @ h.T)
    gain = np.linalg.solve(h @ a @ kernel(dictionary, dictionary) @ a.T @ h.T + sigma, h @ a).T
    alike = kernel(queries, dictionary)
    explained = ((alike @ gain @ h @ a) * alike).sum(axis=1)
    return alike @ gain @ rewards, kernel(queries, queries).diagonal() - explained, len(dictionary)
