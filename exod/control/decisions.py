"""What a Controller answers, as plain Python values or as arrays."""

import math
from typing import Any, NamedTuple

import numpy as np

from exod.control import streams as facts_of
from exod.control.augment import Run
from exod.control.streams import Mode, Streams
from exod.learning.actions import ActionSet
from exod.learning.learner import ACTION, CHANCE, INDEX, VALUE, VALUE_STD
from exod.numeric.arrays import Floats
from exod.numeric.transitions import COUNT, DRIFT, EPOCH, MEAN, ONLINE, STD, TERMINATED, TRUNCATED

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


class Decisions(NamedTuple):
    """One row for each transition. NaN stands where a Decision has None."""

    estimates: Floats  # (n, ESTIMATE_WIDTH)
    action: Floats  # (n, action_dim)
    probability: Floats
    value: Floats
    value_std: Floats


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


def decision(
    estimate: list[float], choice: list[float], ended: int, actions: ActionSet
) -> Decision:
    index, chance, value, value_std = (
        choice[INDEX],
        choice[CHANCE],
        choice[VALUE],
        choice[VALUE_STD],
    )
    if ended:
        action, chance = None, math.nan
    elif index < 0:
        action = actions.as_sent(choice[ACTION:])
    else:
        action = actions.spec[int(index)]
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
    )


def each_decision(run: Run, actions: ActionSet) -> list[Decision]:
    rows = zip(
        run.estimates.tolist(), run.choices.tolist(), run.transitions.flags.tolist(), strict=True
    )
    return [decision(estimate, choice, flags & ENDED, actions) for estimate, choice, flags in rows]


def as_arrays(run: Run) -> Decisions:
    choices = run.choices
    ended = run.transitions.flags & ENDED != 0
    action = np.where(ended[:, None], np.nan, choices[:, ACTION:])
    chance = np.where(ended, np.nan, choices[:, CHANCE])
    return Decisions(run.estimates, action, chance, choices[:, VALUE], choices[:, VALUE_STD])


def summary(streams: Streams, stream: int, actions: ActionSet, exploration: float) -> StreamSummary:
    facts, rows = streams.facts(stream).tolist(), streams.rows
    estimate, choice = rows.estimate[stream].tolist(), rows.choice[stream].tolist()
    rewards = int(facts[facts_of.REWARDS])
    return StreamSummary(
        mode=streams.mode(stream),
        steps=int(facts[facts_of.STEPS]),
        decision=decision(estimate, choice, not facts[facts_of.IN_EPISODE], actions),
        last_action=rows.taken[stream].tolist() if facts[facts_of.STEPS] else None,
        rewarded_steps=rewards,
        reward_sum=facts[facts_of.REWARD_SUM],
        last_reward=facts[facts_of.LAST_REWARD] if rewards else None,
        recent_reward=facts[facts_of.RECENT_REWARD] if rewards else None,
        error=facts[facts_of.RECENT_ERROR],
        blind_error=facts[facts_of.RECENT_BLIND_ERROR],
        error_sum=facts[facts_of.ERROR_SUM],
        blind_error_sum=facts[facts_of.BLIND_ERROR_SUM],
        baseline_steps=int(facts[facts_of.BASELINE_STEPS]),
        baseline_reward_sum=facts[facts_of.BASELINE_SUM],
        exploration=exploration,
    )
