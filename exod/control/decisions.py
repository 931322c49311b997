"""What a Controller answers, as plain Python values or as arrays."""

import math
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from exod.control.augment import Run
from exod.dynamics.sensors import FAULTS, STUCK
from exod.dynamics.verdicts import VERDICTS
from exod.estimation.estimates import COUNT, DRIFT, EPOCH, MEAN, ONLINE, STD, SUSPECTS, VERDICT
from exod.estimation.tracker import Tracker
from exod.numeric.arrays import Bools, Bytes, Floats
from exod.plant.description import PlantDescription
from exod.plant.transitions import TERMINATED, TRUNCATED
from exod.policies.policy import Task
from exod.policies.sources import REASONS, SOURCES
from exod.policies.streams import STREAM_FACTS, Mode, StreamTable

ENDED = TERMINATED | TRUNCATED


class Decision(NamedTuple):
    """The fields of the protocol's decision, and the state's value where a learner gives one."""

    action: Any
    probability: float | None
    exo: list[float]
    exo_std: list[float]
    exo_epoch: int
    drift: bool
    phase: str
    value: float | None
    value_std: float | None
    suspect: list[int]
    verdict: str
    source: str | None
    unmet: list[int]


class Decisions(NamedTuple):
    """One row for each transition. NaN stands where a Decision has None."""

    estimates: Floats  # (n, ESTIMATE_WIDTH)
    action: Floats  # (n, action_dim)
    probability: Floats
    value: Floats
    value_std: Floats
    suspect: Bools  # (n, obs_dim)
    source: Bytes  # indexes into SOURCES


class LimitSummary(NamedTuple):
    low: float | None
    high: float | None
    unmet: bool  # it is broken, or the best plan expects to break it


class StreamSummary(NamedTuple):
    mode: Mode
    steps: int
    decision: Decision  # the last one
    last_action: list[float] | None  # that the plant took
    rewarded_steps: int
    reward_sum: float
    last_reward: float | None
    recent_reward: float | None  # these three are means over about 200 steps
    error: float
    blind_error: float
    error_sum: float
    blind_error_sum: float
    baseline_steps: int  # rewarded steps in observe mode, or at random among the first
    baseline_reward_sum: float
    exploration: float
    breaks: int  # steps in mid-episode whose obs was not the last next_obs
    advice: str | None  # what to record, while there is too little information
    setpoints: dict[str, float]  # these three are by the names of the observed values
    faults: dict[str, str]  # what is wrong with each suspect one
    suspect_readings: dict[str, int]  # how many there have been
    in_charge: bool  # the last action was the policy's, in control mode
    reason: str | None  # why the policy stands aside
    handbacks: int
    limit_breaks: int  # steps
    controlled: dict[str, float]  # the last reading of each target and limited value
    limits: dict[str, LimitSummary]


def decision(
    estimate: list[float],
    choice: tuple[Any, ...],
    chosen: Floats,
    ended: int,
    plant: PlantDescription,
    suspect: list[int],
) -> Decision:
    """`choice` has the fields of CHOICE, and `chosen` is its action."""
    (index, chance, _, value, value_std, source, _, unmet), actions = choice, plant.actions
    if ended:
        action, chance = None, math.nan
    elif index < 0:
        action = actions.as_sent(chosen.tolist())
    else:
        action = actions.spec[index]
        action = action if actions.scalar else action.copy()
    hidden = int(estimate[COUNT])
    # Only NaN differs from itself.
    return Decision(
        action,
        chance if chance == chance else None,
        estimate[MEAN : MEAN + hidden],
        estimate[STD : STD + hidden],
        int(estimate[EPOCH]),
        estimate[DRIFT] > 0,
        "online" if estimate[ONLINE] else "warmup",
        value if value == value else None,
        value_std if value_std == value_std else None,
        suspect,
        VERDICTS[int(estimate[VERDICT])].name,
        None if ended else SOURCES[source],
        [one.obs for bit, one in enumerate(plant.limits) if unmet >> bit & 1] if unmet else [],
    )


def suspects(tracker: Tracker, stream: int) -> list[int]:
    return np.flatnonzero(tracker.readings(stream)["status"] >= STUCK).tolist()


def each_decision(run: Run, task: Task) -> list[Decision]:
    columns = run.estimates.tolist(), run.choices.facts.tolist(), run.choices.action
    ended = (run.transitions.flags & ENDED).tolist()
    suspect: list[list[int]] = [[] for _ in ended]
    for row in np.flatnonzero(run.estimates[:, SUSPECTS]):
        suspect[row] = suspects(task.tracker, run.transitions.stream[row])
    return list(map(decision, *columns, ended, repeat(task.plant), suspect))


def as_arrays(run: Run) -> Decisions:
    facts, ended = run.choices.facts, run.transitions.flags & ENDED != 0
    action = np.where(ended[:, None], np.nan, run.choices.action)
    chance = np.where(ended, np.nan, facts["probability"])
    return Decisions(
        run.estimates,
        action,
        chance,
        facts["value"],
        facts["value_std"],
        run.mended.status >= STUCK,
        facts["source"],
    )


def summary(
    streams: StreamTable, tracker: Tracker, stream: int, exploration: float
) -> StreamSummary:
    facts = dict(zip(STREAM_FACTS.names or (), streams.facts(stream).item(), strict=True))
    rows = streams.rows
    last = rows.estimate[stream].tolist(), rows.choice[stream].item(), rows.chosen[stream]
    names, readings = streams.plant.labels().obs, tracker.readings(stream)
    suspect, setpoints = suspects(tracker, stream), rows.setpoints[stream].tolist()
    rewards, plant, obs = facts["rewarded_steps"], streams.plant, rows.obs[stream].tolist()
    latest = decision(*last, not facts["in_episode"], plant, suspect)
    return StreamSummary(
        mode=streams.mode(stream),
        steps=facts["steps"],
        decision=latest,
        last_action=rows.taken[stream].tolist() if facts["steps"] else None,
        rewarded_steps=rewards,
        reward_sum=facts["reward_sum"],
        last_reward=facts["last_reward"] if rewards else None,
        recent_reward=facts["recent_reward"] if rewards else None,
        error=facts["recent_error"],
        blind_error=facts["recent_blind_error"],
        error_sum=facts["error_sum"],
        blind_error_sum=facts["blind_error_sum"],
        baseline_steps=facts["baseline_steps"],
        baseline_reward_sum=facts["baseline_reward_sum"],
        exploration=exploration,
        breaks=facts["breaks"],
        advice=VERDICTS[int(rows.estimate[stream, VERDICT])].advice,
        setpoints={
            names[i]: setpoints[i] for i in streams.plant.targets if not math.isnan(setpoints[i])
        },
        faults={names[i]: FAULTS[readings["status"][i]] for i in suspect},
        suspect_readings=dict(zip(names, readings["faults"].tolist(), strict=True)),
        in_charge=facts["in_charge"] and not facts["observes"],
        reason=REASONS[rows.choice["reason"][stream]],
        handbacks=facts["handbacks"],
        limit_breaks=facts["limit_breaks"],
        controlled={names[i]: obs[i] for i in plant.controlled if not math.isnan(obs[i])},
        limits={
            names[one.obs]: LimitSummary(one.low, one.high, one.obs in latest.unmet)
            for one in plant.limits
        },
    )
