"""Two DQNs with a Controller's `reset` and `step`: 64×64, batch 32, one update a step."""

import os
from typing import NamedTuple

import numpy as np

from benchmarks.peers.gale_env import GaleEnv

BATCH, CAPACITY, EPSILON, DISCOUNT, RATE, TRAIL = 32, 100_000, 0.02, 0.98, 1e-3, 0.02


class Choice(NamedTuple):
    action: float | None


class Agent:
    def __init__(self, actions):
        self.actions, self.rng, self.count = actions, np.random.default_rng(0), 0

    def reset(self, obs):
        self.obs = np.asarray(obs, np.float32)
        return self.explore(self.greedy(self.obs))

    def step(self, next_obs, reward, terminated, truncated):
        next_obs = np.asarray(next_obs, np.float32)
        self.count += 1
        greedy = self.learn_and_choose(next_obs, reward / 50, terminated)
        self.obs = next_obs
        return Choice(None) if terminated or truncated else self.explore(greedy)

    def explore(self, greedy):
        at_random = self.rng.random() < EPSILON
        self.index = int(self.rng.integers(len(self.actions)) if at_random else greedy)
        return Choice(self.actions[self.index])


class StableBaselinesAgent(Agent):
    def __init__(self, actions):
        import torch
        from stable_baselines3 import DQN
        from stable_baselines3.common.logger import Logger
        from stable_baselines3.common.utils import polyak_update

        super().__init__(actions)
        torch.set_num_threads(1)
        env, network = GaleEnv(0, "plain", False), {"net_arch": [64, 64]}
        self.model = model = DQN(
            "MlpPolicy", env, RATE, CAPACITY, gamma=DISCOUNT, policy_kwargs=network, device="cpu"
        )
        model.set_logger(Logger(None, []))
        self.refresh_target = lambda: polyak_update(
            model.q_net.parameters(), model.q_net_target.parameters(), 1.0
        )

    def greedy(self, obs):
        return self.model.predict(obs, deterministic=True)[0]

    def learn_and_choose(self, next_obs, reward, terminated):
        self.model.replay_buffer.add(
            self.obs, next_obs, np.array(self.index), reward, terminated, [{}]
        )
        self.model.train(1, BATCH)
        if self.count % 100 == 0:
            self.refresh_target()
        return self.greedy(next_obs)


class JaxAgent(Agent):
    """One jitted call a step, on flat parameters and one packed batch, to keep dispatch cheap."""

    def __init__(self, actions):
        os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
        import jax
        import jax.numpy as jnp
        import optax
        from jax.flatten_util import ravel_pytree

        super().__init__(actions)
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        shapes = [(3, 64), (64, 64), (64, len(actions))]
        weights, unflatten = ravel_pytree(
            [(jnp.array(self.rng.normal(0, m**-0.5, (m, n))), jnp.zeros(n)) for m, n in shapes]
        )
        optimiser = optax.adam(RATE)

        def values(weights, x):
            *hidden, (last, bias) = unflatten(weights)
            for layer, offset in hidden:
                x = jax.nn.relu(x @ layer + offset)
            return x @ last + bias

        def loss(weights, target, batch):
            obs, next_obs, (action, reward, ended) = batch[:, :3], batch[:, 3:6], batch[:, 6:].T
            goal = reward + DISCOUNT * (1 - ended) * values(target, next_obs).max(axis=1)
            chosen = values(weights, obs)[jnp.arange(BATCH), action.astype(int)]
            return optax.huber_loss(chosen, goal).mean()

        def update(state, batch):
            weights, target, moments = state
            change, moments = optimiser.update(jax.grad(loss)(weights, target, batch), moments)
            weights = weights + change
            greedy = values(weights, batch[0, 3:6]).argmax()
            return (weights, target + TRAIL * (weights - target), moments), greedy

        self.state = weights, weights + 0, optimiser.init(weights)
        self.update, self.values = jax.jit(update, donate_argnums=0), jax.jit(values)
        self.memory = np.zeros((CAPACITY, 9), np.float32)

    def greedy(self, obs):
        return np.asarray(self.values(self.state[0], obs)).argmax()

    def learn_and_choose(self, next_obs, reward, terminated):
        newest = (self.count - 1) % CAPACITY
        self.memory[newest] = *self.obs, *next_obs, self.index, reward, terminated
        rows = self.rng.integers(min(self.count, CAPACITY), size=BATCH)
        rows[0] = newest
        self.state, greedy = self.update(self.state, self.memory[rows])
        return np.asarray(greedy)
