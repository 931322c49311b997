"""After a lasting upset: new parts, which know only the samples that were set aside."""

import numpy as np

from exod.control.core import Core
from exod.control.parts import Parts
from exod.control.upsets import ENDING_SHARE, LASTING_STEPS
from exod.dynamics.model import MAX_HIDDEN
from exod.estimation.estimates import ESTIMATE_WIDTH, Meaning
from exod.plant.transitions import SET_ASIDE, Transitions


def is_general(core: Core) -> bool:
    """Whether most of the model's plants are upset. One alone may be broken for good."""
    rows = core.streams.rows
    upset = rows.facts["open"] & (rows.upsets["unexplained"] > ENDING_SHARE)
    others = core.memory.rows.facts["stream"][core.memory.latest(LASTING_STEPS)]
    return bool(upset.sum() > np.count_nonzero(~upset[np.unique(others)]))


def start_again(old: Core, last: Meaning, core: Core, parts: Parts) -> None:
    """Fill a new `core` and new `parts`. The estimate's epoch rises."""
    tracker, memory, p = parts.tracker, core.memory, parts.tracker.obs_dim
    core.streams.restore(old.streams.state())
    core.samples, core.observed, core.acted = old.samples, old.observed, old.acted
    memory.extend(old.set_aside, old.set_aside.latest(LASTING_STEPS))
    places, rows, streams = memory.latest(len(memory)), memory.rows, core.streams.rows
    rows.facts["flags"] &= ~SET_ASIDE
    for states in (rows.state, rows.next_state, streams.state):
        states[:, p : p + MAX_HIDDEN] = 0.0
    for stream in range(core.streams.used):
        tracker.start_stream(stream)
        parts.policy.start_stream(stream)
    tracker.publish_as(last.epoch + 1, last.values)
    streams.upsets[:], streams.facts["last_sample"], streams.estimate[:] = 0, -1, tracker.prior()
    # Just too few to start the first fit, which then runs as any other does.
    places = places[1 - int(tracker.count["next_fit"]) :]
    facts = rows.facts[places]
    obs, next_obs = rows.state[places, :p], rows.next_state[places, :p]
    seen = Transitions(
        facts["stream"].copy(), obs, rows.action[places], next_obs, facts["flags"].copy()
    )
    tracker.update(seen, np.zeros((len(places), ESTIMATE_WIDTH)))
    core.follow(tracker)
