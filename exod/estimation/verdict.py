"""The one verdict on drift, which decisions, status, metrics and replays all show."""

from exod.dynamics.memory import is_driver
from exod.dynamics.model import MAX_HIDDEN, PlantModel
from exod.dynamics.sensors import STUCK
from exod.dynamics.verdicts import DRIFT_FOUND, NO_DRIFT, NO_SENSOR
from exod.estimation import estimates as column
from exod.estimation.beliefs import StreamBeliefs
from exod.numeric.arrays import Floats, Records
from exod.numeric.compile import lean_kernel

# Steps over which the verdict on drift looks back, and its threshold in noise variances a step.
DRIFT_MEMORY = 500.0
LEAST_GAIN = 0.003
# A model is lost when its squared error is this many times the noise's, and the estimate leaves
# this share of it. Either alone is common on a sound model of a plant that has little noise.
LOST_ERROR, LOST_SHARE = 5.0, 0.8


@lean_kernel
def weigh_gain(streams: StreamBeliefs, stream: int, gain: float, out: Floats) -> None:
    """`gain` is how much better the estimate has predicted this sample than its long-run mean."""
    facts, usual = streams.facts[stream], streams.usual[stream]
    facts.age += 1
    facts.gain += (min(max(gain, -2.0), 2.0) - facts.gain) / DRIFT_MEMORY
    for j in range(MAX_HIDDEN):
        apart = out[column.MEAN + j] - usual[j]
        usual[j] += apart / min(facts.age + 50.0, 2 * DRIFT_MEMORY)
    out[column.DRIFT] = facts.gain > LEAST_GAIN


@lean_kernel
def conclude(model: PlantModel, readings: Records, out: Floats) -> None:
    """Drift stands as `weigh_gain` left it, unless something keeps the tracker from telling."""
    sound = outputs = 0
    for i in range(len(readings)):
        suspect, is_output = readings[i].status >= STUCK, not is_driver(model.memory.rings, i)
        out[column.SUSPECTS] += suspect
        outputs += is_output
        sound += is_output and not (suspect and readings[i].held > model.sensors[i].longest_hold)
    obstacle = NO_SENSOR if outputs and not sound else model.obstacle
    out[column.VERDICT] = obstacle or (DRIFT_FOUND if out[column.DRIFT] else NO_DRIFT)
    out[column.DRIFT] = out[column.VERDICT] == DRIFT_FOUND


@lean_kernel
def is_lost(error: float, blind_error: float) -> bool:
    return error > max(LOST_ERROR, LOST_SHARE * blind_error)
