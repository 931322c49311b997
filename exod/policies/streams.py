"""What a model knows about each of its plants, one row a stream."""

import heapq
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np

from exod.dynamics.model import MAX_HIDDEN
from exod.dynamics.verdicts import VERDICTS
from exod.errors import InputError, unknown_name
from exod.estimation.estimates import COUNT, EPOCH, ESTIMATE_WIDTH, VERDICT
from exod.numeric.arrays import Floats, Records, record, with_rows
from exod.numeric.compile import kernel
from exod.numeric.saved import Saved, Sizes, State, require_counts, require_within
from exod.plant.description import PlantDescription
from exod.policies.sources import CHOICE, REASONS, SOURCES

Mode = Literal["control", "observe"]

STREAM_FACTS = record(
    open=np.bool_,
    observes=np.bool_,
    in_episode=np.bool_,  # `obs` and the choice are waiting for a step
    last_sample=np.int64,  # in the memory, or -1
    steps=np.int64,
    breaks=np.int64,  # steps in mid-episode whose obs was not the last next_obs
    rewarded_steps=np.int64,
    reward_sum=np.float64,
    last_reward=np.float64,
    recent_reward=np.float64,
    recent_error=np.float64,
    recent_blind_error=np.float64,
    error_sum=np.float64,
    blind_error_sum=np.float64,
    baseline_steps=np.int64,  # rewarded steps in observe mode, or at random among the first
    baseline_reward_sum=np.float64,
    follows=np.bool_,  # the last request was a step that went on from the one before
    new_setpoint=np.bool_,  # it changed one
    has_fallback=np.bool_,  # the plant has sent one, so it has a controller of its own
    in_charge=np.bool_,  # the last action was the policy's, in control mode
    ramp_steps=np.int64,  # how long the last change of hands may still slow the action
    test_steps=np.int64,  # with a test signal, since the policy was last in charge
    handbacks=np.int64,
    limit_breaks=np.int64,  # steps on which a limit was broken
)
# For each part of the action.
ACTUATOR = record(
    fallback=np.float64,  # sent with the last request, or NaN
    held=np.float64,  # stands in for the fallback
    trend=np.float64,  # running mean of the fallback
    movement=np.float64,  # running mean of its distance from that
    stride=np.float64,  # the fading largest of the policy's moves
    pulse=np.int64,  # the length of the test signal's pulse, with its sign
    pulse_left=np.int64,  # steps, of that pulse and of the opposite one that follows
)
UPSET = record(
    steps=np.int64,  # for which the present upset has lasted, or 0
    event=np.uint8,  # what the last step brought about, until it has been dealt with
    unexplained=np.float64,  # the recent share of steps with a gross prediction error
    explained=np.float64,  # the long-run share of steps without one
    reward=np.float64,  # the recent mean, or that of the upset
    usual_reward=np.float64,
    reward_deviation=np.float64,
)


class StreamRows(NamedTuple):
    facts: Annotated[Records, STREAM_FACTS, "rows"]
    obs: Annotated[Floats, "rows obs_dim"]  # the last one received; NaN where it was missing
    setpoints: Annotated[Floats, "rows obs_dim"]  # NaN where there is none
    state: Annotated[Floats, "rows state_dim"]  # the augmented state
    taken: Annotated[Floats, "rows action_dim"]  # the last action that the plant took
    actuators: Annotated[Records, ACTUATOR, "rows action_dim"]
    choice: Annotated[Records, CHOICE, "rows"]  # the policy's last
    chosen: Annotated[Floats, "rows action_dim"]  # the action of that choice
    estimate: Annotated[Floats, f"rows {ESTIMATE_WIDTH}"]  # the tracker's last
    upsets: Annotated[Records, UPSET, "rows"]


class StreamTable(Saved):
    rows: StreamRows
    used: int  # rows ever handed out

    def __init__(self, plant: PlantDescription, state_dim: int) -> None:
        self.plant, self.state_dim = plant, state_dim
        self.rows = StreamRows(
            facts=np.zeros(0, STREAM_FACTS),
            obs=np.zeros((0, plant.obs_dim)),
            setpoints=np.zeros((0, plant.obs_dim)),
            state=np.zeros((0, state_dim)),
            taken=np.zeros((0, plant.action_dim)),
            actuators=np.zeros((0, plant.action_dim), ACTUATOR),
            choice=np.zeros(0, CHOICE),
            chosen=np.zeros((0, plant.action_dim)),
            estimate=np.zeros((0, ESTIMATE_WIDTH)),
            upsets=np.zeros(0, UPSET),
        )
        self.used = 0
        self._free: list[int] = []  # a heap of the rows that were given back

    def add(self, mode: Mode, estimate: Floats) -> int:
        observes = is_observe(mode)
        stream = heapq.heappop(self._free) if self._free else self.used
        self.used = max(self.used, stream + 1)
        self.rows = rows = StreamRows._make(with_rows(array, self.used) for array in self.rows)
        for array in rows:
            array[stream] = 0
        rows.facts[["open", "observes", "last_sample"]][stream] = True, observes, -1
        rows.choice[stream] = -1, np.nan, False, np.nan, np.nan, 0, 0, 0
        rows.chosen[stream] = rows.setpoints[stream] = rows.actuators["fallback"][stream] = np.nan
        rows.actuators["held"][stream] = (self.plant.actions.low + self.plant.actions.high) / 2
        rows.estimate[stream] = estimate
        return stream

    def remove(self, stream: int) -> None:
        self.facts(stream)["open"] = False
        heapq.heappush(self._free, stream)

    def open(self) -> list[int]:
        return np.flatnonzero(self.rows.facts["open"]).tolist()

    def facts(self, stream: int) -> Any:
        if not (0 <= stream < self.used and self.rows.facts[stream]["open"]):
            raise InputError(f"stream: this controller has no stream {stream}")
        return self.rows.facts[stream]

    def mode(self, stream: int) -> Mode:
        return "observe" if self.facts(stream)["observes"] else "control"

    def restore(self, state: State) -> None:
        super().restore(state)
        self._free = np.flatnonzero(~self.rows.facts["open"][: self.used]).tolist()

    def sizes(self) -> Sizes:
        return self.plant.sizes() | {"state_dim": self.state_dim}

    def check(self) -> None:
        rows = self.rows
        require_within(self.used, "used", max(self.open(), default=-1) + 1, len(rows.facts))
        require_within(rows.facts["last_sample"], "rows.facts.last_sample", -1)
        counts = ["steps", "breaks", "rewarded_steps", "baseline_steps", "test_steps", "handbacks"]
        require_counts(rows.facts[[*counts, "limit_breaks", "ramp_steps"]], "rows.facts")
        require_within(rows.actuators["pulse_left"], "rows.actuators.pulse_left", 0)
        require_within(rows.choice["unmet"], "rows.choice.unmet", 0)
        require_counts(rows.upsets, "rows.upsets")
        last_index = len(self.plant.actions) - 1
        require_within(rows.choice["index"][: self.used], "rows.choice.index", -1, last_index)
        require_within(rows.choice["source"], "rows.choice.source", 0, len(SOURCES) - 1)
        require_within(rows.choice["reason"], "rows.choice.reason", 0, len(REASONS) - 1)
        require_within(rows.estimate[:, COUNT], "rows.estimate", 0, MAX_HIDDEN)
        require_within(rows.estimate[:, VERDICT], "rows.estimate", 0, len(VERDICTS) - 1)
        require_within(rows.estimate[:, EPOCH], "rows.estimate", 0)


def is_observe(mode: Mode) -> bool:
    if mode not in get_args(Mode):
        raise unknown_name("mode", mode, get_args(Mode))
    return mode == "observe"


@kernel
def last_action(rows: StreamRows, stream: int) -> Floats:
    """What the plant took, or before its first step what it is likeliest to have had."""
    last = rows.taken[stream].copy()
    for part, actuator in enumerate(rows.actuators[stream]):
        if not rows.facts[stream].steps:
            last[part] = actuator.held if np.isnan(actuator.fallback) else actuator.fallback
    return last
