"""What is usual for each sensor, and so which readings are news and which are faults."""

from typing import Any

import numpy as np

from exod.numeric.arrays import Floats, Records, record
from exod.numeric.compile import lean_kernel

# What a reading is. Only a fresh one is evidence, and the last three are suspect.
FRESH, REPEATED, MISSING, STUCK, SILENT, IMPLAUSIBLE = range(6)
FAULTS = {STUCK: "stuck", SILENT: "silent", IMPLAUSIBLE: "implausible"}

SENSOR = record(
    low=np.float64,  # of the plausible readings
    high=np.float64,
    largest_step=np.float64,  # a change beyond this is a jump
    resolution=np.float64,  # of a sensor so coarse that it repeats itself by chance, or else 0
    longest_hold=np.float64,  # steps without a new value
    code=np.float64,  # what it writes when it fails
)
# What a stream remembers of a sensor.
READING = record(
    raw=np.float64,  # the last that was sent
    value=np.float64,  # that, or its stand-in
    held=np.int64,  # steps since it was new
    faults=np.int64,  # how many readings have been suspect
    status=np.uint8,
    anchored=np.bool_,  # the value goes back to a fresh reading, and not too far
)

NEVER = 1e100
JUMP = 8.0  # median changes
HOLD_MARGIN, LEAST_HOLD = 4.0, 10.0
# A coarse sensor moves by a single step of its scale in this share of its changes.
SINGLE_STEPS = 0.1


def unknown_sensors(count: int) -> Records:
    sensors = np.zeros(count, SENSOR)
    sensors[:] = -NEVER, NEVER, NEVER, 0.0, NEVER, NEVER
    return sensors


def described_sensors(obs: Floats, next_obs: Floats) -> Records:
    """From transitions in order of time, which may hold faults. NaN is a missing reading."""
    sensors = unknown_sensors(obs.shape[1])
    for i, (before, after) in enumerate(zip(obs.T, next_obs.T, strict=True)):
        times = np.flatnonzero(~np.isnan(after) & (after != before))
        if len(times) >= 2 and np.ptp(after[times]) > 0:
            sensors[i] = described(after[times], np.diff(times))
        else:
            sensors["resolution"][i] = NEVER
    return sensors


def described(values: Floats, holds: Any) -> tuple[float, ...]:
    """From each new value, and how long it lasted."""
    steps = np.abs(np.diff(values))
    largest_step = JUMP * np.median(steps[steps > 0])
    # A code may be common, but it is only one of the distinct values.
    distinct = np.unique(values)
    trimmed = min(max(2, len(distinct) // 100), (len(distinct) - 2) // 4)
    low, high = distinct[trimmed], distinct[-1 - trimmed]
    code = failure_code(values, steps > largest_step)
    plausible = values[(np.abs(values - (low + high) / 2) <= 1.5 * (high - low)) & (values != code)]
    low, high = plausible.min(), plausible.max()
    if code == NEVER and not low <= 0.0 <= high:
        code = 0.0
    resolution = steps[steps > 0].min()
    coarse = np.mean(steps < 1.5 * resolution) > SINGLE_STEPS
    # A switched actuator makes steps of one size too, but its values lie on no scale.
    coarse &= len(np.unique(plausible)) <= 2 * (1 + (high - low) / resolution)
    longest_hold = LEAST_HOLD + HOLD_MARGIN * np.quantile(holds, 0.98)
    return low, high, largest_step, resolution * coarse, longest_hold, code


def failure_code(values: Floats, jumps: Any) -> float:
    """The value that the sensor most often jumps to and back from, if it did so twice."""
    codes, counts = np.unique(values[1:-1][jumps[:-1] & jumps[1:]], return_counts=True)
    if counts.max(initial=0) < 2:
        return NEVER
    code = codes[counts.argmax()]
    return float(code) if 2 * counts.max() > np.count_nonzero(values == code) else NEVER


@lean_kernel
def restart_reading(sensor: Any, reading: Any, raw: float, usual: float) -> None:
    """After a break in the stream there is no change to judge, but a fault stays one."""
    width = sensor.high - sensor.low
    far = not min(sensor.low, reading.raw) - width <= raw <= max(sensor.high, reading.raw) + width
    reading.anchored = not (
        far or raw == sensor.code or (raw == reading.raw and reading.status >= STUCK)
    )
    if reading.anchored:
        reading.raw = reading.value = raw
        reading.held, reading.status = 0, FRESH
    else:
        reading.value, reading.status = usual, max(reading.status, MISSING)


@lean_kernel
def take_reading(sensor: Any, reading: Any, raw: float, expected: float) -> None:
    """Judge `raw`. Unless it is fresh, the model's expectation stands in for it."""
    low, high = min(sensor.low, reading.value), max(sensor.high, reading.value)
    stand_in, width = min(max(expected, low), high), sensor.high - sensor.low
    reading.held += 1
    overdue = reading.held > sensor.longest_hold
    if raw != raw:
        reading.status = SILENT if overdue else MISSING
    elif raw == reading.raw and reading.status != MISSING and reading.status != SILENT:
        # A value that rests at an end of its range has met a limit of the plant's.
        inside = raw != sensor.low and raw != sensor.high
        if reading.status < STUCK:
            if overdue and inside and abs(stand_in - raw) >= 2 * sensor.resolution:
                reading.status = STUCK
            else:
                reading.status = FRESH if sensor.resolution and not overdue else REPEATED
    else:
        far = not (low - width <= raw <= high + width or overdue)
        wild = (far or raw == sensor.code) and abs(raw - expected) > sensor.largest_step
        reading.raw, reading.status = raw, IMPLAUSIBLE if wild else FRESH
        reading.held *= wild
    reading.faults += reading.status >= STUCK
    reading.value = raw if reading.status == FRESH else stand_in
    reading.anchored = reading.status == FRESH or (reading.anchored and not overdue)
