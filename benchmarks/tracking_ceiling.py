"""What the tracker's own filter reaches when it is handed the plant's true dynamics."""

import math
from copy import copy

import numpy as np

from benchmarks.tracking_plants import Driven
from exod.dynamics import kalman
from exod.dynamics.fitting.process import likeliest_motion
from exod.dynamics.modes import mode_noises
from exod.estimation import bank
from exod_sims.pendulum import Wind
from exod_sims.toy import Toy


def true_dynamics(plant):
    """A noise-free (obs, action, v) ↦ next_obs and the outputs to use, or None if unknown."""
    twin = copy(plant)
    if isinstance(plant, Driven):
        twin.noise = lambda deviation, size=None: np.zeros(size) if size else 0.0
        exact = hasattr(plant, "move") and not plant.sensor_noise and plant.gaussian
        return (lambda obs, a, v: twin.move(obs, a, *v), slice(None)) if exact else None
    if not isinstance(plant, Toy | Wind) or getattr(plant, "sensor_noise", 0):
        return None
    twin.noise = 0.0

    def move(obs, action, v):
        twin.hidden = lambda: v[0]
        if isinstance(twin, Toy):
            twin.eta, twin.zeta = np.linalg.solve(twin.mixing, obs)
        else:
            twin.angle, twin.speed = math.atan2(obs[1], obs[0]), obs[2]
        twin.advance(action)
        return twin.observe()

    # The pendulum's angle only repeats what its speed says.
    return move, slice(None) if isinstance(twin, Toy) else slice(2, 3)


def known_dynamics_estimates(plant, run, truth):
    known = true_dynamics(plant)
    if known is None:
        return None
    move, outputs = known
    (n, k), scale = truth.shape, truth.std(axis=0)
    probes = np.vstack([np.zeros(k), np.diag(scale)])
    actions = run.action[:, 0] if run.action.shape[1] == 1 else run.action
    rows = np.array(
        [[move(*case, v) for v in probes] for case in zip(run.obs, actions, strict=True)]
    )
    rows[:, 1:] -= rows[:, :1]
    rows[:, 0] = run.next_obs - rows[:, 0]
    rows = rows[:, :, outputs]
    errors = rows[:, 0] - np.einsum("tj,tjp->tp", truth / scale, rows[:, 1:])
    evidence = kalman.evidence_of(rows / (1.48 * np.median(np.abs(errors), axis=0) + 1e-9))
    motion, spread = likeliest_motion(evidence, truth / scale, np.arange(n) == 0)
    noises, belief, ahead = mode_noises(motion.noise), bank.new_bank(), bank.new_bank()
    bank.clear(belief, k, noises, motion.damping)
    estimates = np.empty((n, k))
    for t in range(n):
        bank.look_ahead(belief, k, noises, motion.damping, ahead)
        bank.correct(ahead, evidence[t], spread, 30.0, belief)
        estimates[t] = [bank.level(belief, j, 0.0)[0] for j in range(k)]
    return estimates
