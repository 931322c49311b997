"""Stage 2 for one sample of one stream: its readings, its memory, and then the filter."""

from exod.dynamics.memory import advance_channels, is_driver, record_step
from exod.dynamics.model import MAX_HIDDEN, OUTLIER, PlantModel, Workspace, evaluate
from exod.dynamics.sensors import FRESH
from exod.estimation import estimates as column
from exod.estimation import filter as stage2
from exod.estimation.bank import Bank
from exod.estimation.beliefs import StreamBeliefs
from exod.estimation.filter import Measurement
from exod.estimation.mending import Mended, mend_next_obs, mend_obs
from exod.estimation.verdict import weigh_gain
from exod.numeric.arrays import Floats
from exod.numeric.compile import lean_kernel
from exod.numeric.scales import scaled
from exod.plant.transitions import Transitions

# The policy is shown a hidden speed up to this many deviations.
MOST_SPEED = 3.0


@lean_kernel
def bank_of(streams: StreamBeliefs, stream: int) -> Bank:
    return Bank(
        streams.beliefs[stream], streams.mode_probabilities[stream], streams.surprises[stream]
    )


@lean_kernel
def filter_step(
    model: PlantModel,
    streams: StreamBeliefs,
    run: Transitions,
    t: int,
    work: tuple[Workspace, Measurement],
    out: Floats,
    mended: Mended,
) -> None:
    (space, measurement), stream, obs = work, run.stream[t], mended.obs[t]
    bank, facts = bank_of(streams, stream), streams.facts[stream]
    history, channels = streams.history[stream], streams.channels[stream]
    carried = stage2.Carried(streams.carries[stream], streams.ma1_outputs[stream])
    mend_obs(model, streams.readings[stream], run.obs[t], facts.unbroken > 0, obs)
    record_step(model.memory.rings, history, facts.unbroken, obs, run.action[t])
    advance_channels(model.memory, history, facts.unbroken, channels)
    leverage = evaluate(model, obs, run.action[t], channels, space)
    stage2.look_ahead(model, bank, measurement, out)
    stage2.expect(model, space.effects, carried, obs, out[column.MEAN :], measurement.expected)
    mend_next_obs(model, streams.readings[stream], run.next_obs[t], measurement.expected, mended, t)
    recalled, facts.unbroken = facts.unbroken >= model.memory.reach, facts.unbroken + 1
    for i in range(len(obs)):
        own = carried.outputs[i]
        own.fresh = mended.status[t, i] == FRESH
        usable = recalled and mended.anchored[t, i] and not is_driver(model.memory.rings, i)
        own.evidence = own.fresh and usable
    fresh = stage2.to_white_residual(model, space.effects, carried, obs, mended.next_obs[t])
    gain = stage2.forecast(model, space, streams.usual[stream], measurement, out)
    outlier = stage2.measure(model, leverage, fresh, bank, measurement, out) < OUTLIER
    for i in range(len(obs)):
        if outlier or not (recalled and mended.anchored[t, i]):
            carried.outputs[i].variance = 0.0
    if len(measurement.evidence):
        weigh_gain(streams, stream, gain, out)


@lean_kernel
def write_speed(model: PlantModel, obs: Floats, next_obs: Floats, out: Floats) -> None:
    """Where the plant hides a speed, the policy gets it in the estimate's last place, if free."""
    for c in range(len(model.memory.channels) if model.published < MAX_HIDDEN else 0):
        source = model.memory.channels[c].source
        if not is_driver(model.memory.rings, source):
            change = next_obs[source] - obs[source]
            speed = scaled(model.change_scales, source, change, MOST_SPEED)
            out[column.STD - 1] = speed * (abs(change) < model.memory.jumps[source])
            return
