"""Upsets: a stream that its model used to explain stops making sense, and its reward collapses.

That is a fault or a changed plant, and only time tells which. Meanwhile its samples are set aside,
so that a fault which passes leaves no trace. If it lasts, the model starts again from them.
"""

from typing import Any

from exod.numeric.compile import lean_kernel

GROSS_ERROR = 12.0  # a step's squared prediction error, in noise variances
SHORT_MEMORY, LONG_MEMORY = 20.0, 1000.0
# Shares of steps with a gross error, at which an upset begins and ends.
BEGINNING_SHARE, ENDING_SHARE = 0.75, 0.25
# The long-run share must have been this far from 1, where it starts. A young model is often wrong.
LEAST_EXPLAINED = 0.75
LASTING_STEPS = 600

# What a step can bring about.
NOTHING, BEGAN, ENDED, LASTED = range(4)
EVENTS = "", "upset", "upset_ended", "upset_lasted"


@lean_kernel
def watch(upset: Any, steps: int, error: float, reward: float) -> bool:
    """Take in a stream's latest of `steps` rewarded steps. Returns whether it has an event."""
    gross = 1.0 * (error > GROSS_ERROR)
    upset.unexplained += (gross - upset.unexplained) / SHORT_MEMORY
    upset.steps += upset.steps > 0
    upset.reward += (reward - upset.reward) / (upset.steps or min(steps, SHORT_MEMORY))
    if upset.steps >= LASTING_STEPS:
        # Whatever is done about it, this is now the usual state of things.
        upset.steps, upset.explained = 0, 0.0
        upset.event = LASTED if has_collapsed(upset) else ENDED
    elif upset.steps and upset.unexplained < ENDING_SHARE:
        upset.steps, upset.event = 0, ENDED
    elif not upset.steps and is_beginning(upset):
        upset.steps, upset.event = 1, BEGAN
    elif not upset.steps:
        rate = 1.0 / min(steps, LONG_MEMORY)
        upset.explained += ((0 < error <= GROSS_ERROR) - upset.explained) / LONG_MEMORY
        upset.reward_deviation += rate * (abs(reward - upset.usual_reward) - upset.reward_deviation)
        upset.usual_reward += rate * (reward - upset.usual_reward)
    return bool(upset.event != NOTHING)


@lean_kernel
def is_beginning(upset: Any) -> bool:
    surprising = upset.unexplained > BEGINNING_SHARE and upset.explained > LEAST_EXPLAINED
    return bool(surprising and has_collapsed(upset))


@lean_kernel
def has_collapsed(upset: Any) -> bool:
    return bool(upset.reward < upset.usual_reward - upset.reward_deviation)
