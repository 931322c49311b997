"""One step of predictive control: what would happen under the last action, and the best change."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.characteristic import action_for, flow_of
from exod.dynamics.linear import Past, add_linear, advanced, step_linear
from exod.dynamics.model import (
    PlantModel,
    Workspace,
    evaluate,
    expected_change,
    multiply,
)
from exod.numeric.arrays import Floats
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.quadratic import multipliers
from exod.policies.predictive.design import Design
from exod.policies.predictive.observer import advance_hidden

# The share of its margin that a plan may use, so that noise at the setpoint does not jolt it.
LEEWAY = 0.3


class Aim(NamedTuple):
    """What is asked of one plan."""

    setpoints: Floats  # (p,); planning brings them within the limits
    last: Floats  # (actions,): the action that the plant took
    intent: Floats  # the same before it was rounded to a listed one; moves are priced from here
    bounds: Floats  # (2, actions)
    max_change: float
    unrest: float  # how many times the usual the recent innovations have been, from 1 up


@kernel
def free_response(
    model: PlantModel, space: Workspace, past: Past, estimate: Floats, action: Floats, steps: int
) -> Floats:
    """(1 + steps, p). What is not linear in the model stays as it is at the first step."""
    p, memory = len(model.sensors), model.memory
    course, ahead, remainder = np.zeros((1 + steps, p)), estimate.copy(), np.zeros(p)
    own = advanced(
        memory, Past(past.history.copy(), past.channels.copy(), past.steps), estimate[:p], action
    )
    evaluate(model, estimate[:p], action, own.channels, space)
    add_linear(memory, model.linear, estimate[:p], action, own, remainder)
    for i in range(p):
        course[0, i] = estimate[i]
        course[1, i] = estimate[i] + remainder[i]
    for t in range(steps):
        for i in range(p):
            change = expected_change(model, space.effects, ahead[2 * p :], i)
            course[t + 1, i] += change + estimate[p + i] - remainder[i]
        if t:
            own = step_linear(memory, model.linear, own, course[t], action, course[t + 1])
        advance_hidden(ahead, model.damping)
    return course


@kernel
def plan(design: Design, course: Floats, aim: Aim, action: Floats) -> int:
    """Write the first action. Returns a bit for each limit that the plan expects to break."""
    actions, rows = len(action), len(design.gram)
    size = actions * len(design.gaps)
    setpoints, low, high = aim.setpoints, np.empty(rows), np.empty(rows)
    bound_actions(design, aim, low, high)
    bound_outputs(design, course, aim.unrest, setpoints, low[2 * size :], high[2 * size :])
    errors, free = np.empty(len(design.points)), np.empty(rows)
    for place, point in enumerate(design.points):
        errors[place] = setpoints[point.output] - course[point.step, point.output]
    multiply(design.from_errors, errors, free)
    for j in range(actions):
        intended = move_to(design, aim, j, aim.intent[j])
        for row in range(rows):
            free[row] += design.from_intent[row, j] * intended
    found = multipliers(design.gram, free, low, high)
    for j in range(actions):
        move = free[j]
        for row in range(rows):
            move -= design.gram[j, row] * found[row]
        curve, change = design.characteristics[j], design.spans[j] * min(max(move, low[j]), high[j])
        action[j] = action_for(curve, flow_of(curve, aim.last[j]) + change)
    unmet = 0
    for place, point in enumerate(design.limit_points):
        row = 2 * size + place
        value = found[row] * point.softness + (high[row] if found[row] > 0 else low[row])
        if found[row] and not point.low <= value + course[point.step, point.output] <= point.high:
            unmet |= 1 << point.limit
    return unmet


@lean_kernel
def bound_actions(design: Design, aim: Aim, low: Floats, high: Floats) -> None:
    """An action that starts outside its bounds comes back as fast as it may."""
    actions, elapsed = len(aim.last), 0
    size = actions * len(design.gaps)
    for move, gap in enumerate(design.gaps):
        elapsed += gap
        for j in range(actions):
            row, last, reach = move * actions + j, aim.last[j], aim.max_change * elapsed
            low[row] = move_to(design, aim, j, min(aim.bounds[0, j], last + reach))
            high[row] = move_to(design, aim, j, max(aim.bounds[1, j], last - reach))
            low[size + row] = move_to(design, aim, j, last - aim.max_change * gap)
            high[size + row] = move_to(design, aim, j, last + aim.max_change * gap)


@lean_kernel
def move_to(design: Design, aim: Aim, actuator: int, action: float) -> float:
    """From the last action, in a plan's units."""
    curve = design.characteristics[actuator]
    change = flow_of(curve, action) - flow_of(curve, aim.last[actuator])
    return float(change / design.spans[actuator])


@lean_kernel
def bound_outputs(
    design: Design, course: Floats, unrest: float, setpoints: Floats, low: Floats, high: Floats
) -> None:
    """Each limit less its margin, as a departure from `course`. Setpoints are brought inside."""
    for row, point in enumerate(design.limit_points):
        margin = min(point.margin * unrest, (point.high - point.low) / 2)
        least, most, now = point.low + margin, point.high - margin, course[0, point.output]
        setpoints[point.output] = min(max(setpoints[point.output], least), most)
        least, most = least - LEEWAY * margin, most + LEEWAY * margin
        # The reserve shrinks as the value closes in, and leaves room between two limits.
        room = min((most - least) / 2, 1e100)
        least += design.reserve * min(max(now - least, 0.0), room)
        most -= design.reserve * min(max(most - now, 0.0), room)
        free = course[point.step, point.output]
        low[row], high[row] = least - free, most - free
