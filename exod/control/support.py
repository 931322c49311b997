"""Why a policy's choice is not to be trusted, as far as the sensors and the model can tell."""

from typing import NamedTuple

from exod.dynamics.model import PlantModel, evaluate, workspace
from exod.dynamics.sensors import STUCK
from exod.estimation.beliefs import StreamBeliefs
from exod.estimation.verdict import is_lost
from exod.numeric.arrays import Ints
from exod.numeric.compile import kernel, pinned
from exod.policies.policy import Choices, Situations
from exod.policies.sources import BLIND, FAILING, OVER_LIMIT, UNINFORMED, UNTRIED
from exod.policies.streams import StreamRows

# An input is supported if its leverage is at most this many times the mean over the sample.
MOST_LEVERAGE = 8.0


class Evidence(NamedTuple):
    model: PlantModel
    beliefs: StreamBeliefs
    needed: Ints  # the sensors that the control rests on
    has_objective: bool
    own_support: bool  # the policy judges the model for itself


@pinned
@kernel
def judge(
    evidence: Evidence, streams: StreamRows, situations: Situations, choices: Choices
) -> None:
    """A learner that has no fallback must explore, so only a suspect sensor stops it."""
    model, beliefs = evidence.model, evidence.beliefs
    space, p = workspace(model), len(model.sensors)
    for row, stream in enumerate(situations.stream):
        facts, choice = streams.facts[stream], choices.facts[row]
        tracked = stream < len(beliefs.facts)
        if facts.has_fallback and not evidence.own_support:
            if model.obstacle or not tracked:
                choice.reason = UNINFORMED
            elif is_lost(facts.recent_error, facts.recent_blind_error):
                choice.reason = FAILING
            elif choice.unmet:
                choice.reason = OVER_LIMIT
            else:
                obs, channels = situations.state[row, :p], beliefs.channels[stream]
                leverage = evaluate(model, obs, choices.action[row], channels, space)
                choice.reason = UNTRIED * (leverage > MOST_LEVERAGE * model.usual_leverage)
        watchful = tracked and (facts.has_fallback or evidence.has_objective)
        for i in evidence.needed[: len(evidence.needed) * watchful]:
            if beliefs.readings[stream, i].status >= STUCK:
                choice.reason = BLIND
