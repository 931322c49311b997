"""Whether a model that has only watched may be handed a plant.

A log of one controller does not show what other actions do. A policy learned from it can be far off
as soon as it leaves that controller's path, unless a fallback is there to catch it.
"""

import numpy as np
from scipy.spatial import KDTree

from exod.control.core import Core
from exod.control.parts import Parts
from exod.dynamics.fitting.design import ridge
from exod.dynamics.fitting.units import robust_scales
from exod.errors import NotReady
from exod.numeric.arrays import Floats
from exod.policies.predictive.policy import Predictive

# A model with fewer samples has learned nothing, and starts as a new one does.
LEAST_WATCHED = 50
MOST_EXAMINED = 4000
# A controller has explored if this share of its actions lie this share of their range from what
# its observations and its last action foretell.
SURPRISES, SURPRISE = 0.05, 0.15
NEIGHBOURS = 3

REMEDIES = (
    "Send `fallback` with each step before you hand over, so that exod can test the plant under "
    "your controller; or let it watch {}; or override this with `force` in `configure`"
)


def require_ready(core: Core, parts: Parts, has_fallback: bool) -> None:
    if core.acted or has_fallback or core.samples < LEAST_WATCHED:
        return
    if isinstance(parts.policy, Predictive):
        if core.observed and not parts.policy.ready:
            raise NotReady(
                "mode: what this model has watched does not show well enough what the actions do. "
                + REMEDIES.format("600 steps or more, with changes of every setpoint")
            )
    elif not explored(*watched_samples(core, parts)):
        raise NotReady(
            "mode: this model has only watched a controller that never explored, so it does not "
            "know what other actions do. "
            + REMEDIES.format("random actions; or give a new model an `objective`")
        )


def watched_samples(core: Core, parts: Parts) -> tuple[Floats, Floats]:
    if parts.tracker.off:
        places, rows = core.memory.latest(MOST_EXAMINED), core.memory.rows
        places = places[np.argsort(rows.facts["stream"][places], kind="stable")]
        return rows.state[places, : parts.tracker.obs_dim], rows.action[places]
    run = parts.tracker.sample().transitions
    whole = ~np.isnan(run.obs).any(axis=1)
    return run.obs[whole][-MOST_EXAMINED:], run.action[whole][-MOST_EXAMINED:]


def explored(obs: Floats, actions: Floats) -> bool:
    """Neither a linear law nor the actions in the most similar states may foretell the action."""
    if len(obs) <= 2 * NEIGHBOURS + 2 or not np.ptp(actions, axis=0).any():
        return False
    obs, actions = (
        robust_scales(obs).apply(obs).clip(-5, 5),
        actions[:, np.ptp(actions, axis=0) > 0],
    )
    actions = (actions - actions.mean(axis=0)) / np.ptp(actions, axis=0)
    taken, known = actions[1:], np.hstack([obs[1:], actions[:-1] / actions.std(axis=0)])
    terms = np.column_stack([known, obs[:-1], np.ones(len(taken))])
    by_law = np.abs(taken - terms @ ridge(terms, taken, np.ones(len(taken)))) > SURPRISE
    similar = KDTree(known).query(known, 1 + NEIGHBOURS)[1][:, 1:]
    by_likeness = np.abs(taken - np.median(taken[similar], axis=1)) > SURPRISE
    return bool((np.minimum(by_law.mean(axis=0), by_likeness.mean(axis=0)) >= SURPRISES).all())
