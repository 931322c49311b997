"""The quadratic program that a plan solves, worked out once for each plant model.

A plan x holds each actuator's departure from its last flow after each of a few moves, in shares
of its range. It minimises the targets' squared errors, in tolerances, plus a price on each move and
the further error that the model's doubt implies. Bounds and rates are hard, and limits nearly so.
"""

from typing import NamedTuple

import numpy as np

from exod.dynamics.linear import step_responses
from exod.dynamics.model import PlantModel
from exod.numeric.arrays import Floats, Ints, Records, contiguous, record
from exod.plant.description import PlantDescription
from exod.plant.objective import limit_rows
from exod.policies.predictive.horizon import RESPONSE_STEPS, Horizon, horizon_of
from exod.policies.predictive.observer import Observer, forecast_deviations, observer_of

# What a row of the program may be violated by, as a share of what it would be without it.
HARD, SOFT = 1e-9, 1e-3
MARGIN_DEVIATIONS, SWING_MARGINS = 3.0, 2.0
FEEDBACK_TIMES = 4.0  # of the loop's dead time and response time
# A plan closes on a limit by at most what is left after this many times its doubt.
APPROACH_DOUBTS, LEAST_RESERVE, MOST_RESERVE = 2.0, 0.1, 0.5
# The doubt under which the policy takes over, and the greater one at which it gives up.
READY_DOUBT, TOLERATED_DOUBT, NO_DOUBT_KNOWN = 0.35, 0.6, 1e3
# Where feedback made nearly every move, even a sure fit may be the controller's inverse.
LEAST_EXCITATION = 100.0

POINT = record(output=np.int64, step=np.int64)
LIMIT_POINT = record(
    output=np.int64,
    step=np.int64,
    limit=np.int64,
    low=np.float64,
    high=np.float64,
    margin=np.float64,
    softness=np.float64,
)


class Design(NamedTuple):
    observer: Observer
    steps: int
    points: Records  # of POINT: where the targets' errors count
    limit_points: Records
    # Without constraints, x = from_errors·(setpoint − free response) + from_intent·(intent − last).
    # These two give Ax: the plan itself, its moves and the outputs at the limit points.
    from_errors: Floats
    from_intent: Floats
    gram: Floats  # AH⁻¹Aᵀ, with the rows' softness
    spans: Floats  # (actions,)
    characteristics: Records
    gaps: Ints  # the steps between moves
    swing: Floats  # (p,): an error that neither the disturbances nor rounding would explain
    period: float  # about that at which the loop would oscillate
    doubt: float  # the plausible error of a plan's effect, as a share of that effect
    reserve: float  # the share of the way to a limit that a plan leaves


def design_of(model: PlantModel, plant: PlantDescription, smoothness: float) -> Design:
    spans, observer = plant.actions.spans(), observer_of(model)
    nominal, *plausible = (
        step_responses(model.memory, model.linear + error, RESPONSE_STEPS) * spans[:, None, None]
        for error in [0.0, *model.linear_errors]
    )
    weights, limits = output_weights(model, plant), limit_rows(plant.limits)
    horizon = horizon_of(nominal * weights)
    points, lengths = points_of(horizon, plant.targets)
    roots = weights[points["output"]] * np.sqrt(lengths)
    effect = roots[:, None] * effects_at(nominal, horizon, points)
    errors = np.array([roots[:, None] * effects_at(one, horizon, points) for one in plausible])
    unchecked = unchecked_shares(horizon, points)
    errors = (errors - effect) * unchecked[:, None]

    size, actions = effect.shape[1], len(spans)
    moves = np.kron(np.eye(size // actions) - np.eye(size // actions, k=-1), np.eye(actions))
    gaps = np.diff(horizon.moves, prepend=-1)
    prices = smoothness * move_prices(nominal * weights, horizon, plant.targets)
    priced = moves.T * np.outer(1.0 / gaps, prices).ravel()
    caution = np.einsum("dri,drj->ij", errors, errors) / len(errors)
    hessian = effect.T @ effect + priced @ moves + caution
    inverse = np.linalg.inv(hessian + HARD * np.diag(np.diag(hessian)))

    # Feedback mends an error once it shows, so a margin need only cover the time until it can.
    dead_times, outputs = horizon.dead_times.min(axis=0) % horizon.steps, np.arange(plant.obs_dim)
    time = 2 * horizon.response_times.max()
    waits = dead_times + int(time)
    # A loop slows with the fourth root of the price. Its larger errors are then no oscillation.
    slowed = dead_times + int(time * max(smoothness, 1.0) ** 0.25)
    deviations = MARGIN_DEVIATIONS * forecast_deviations(observer, int(slowed.max()) + 1)
    rounding = plant.actions.spacing() / spans @ np.abs(nominal[:, waits + 3, outputs])
    limit_points = limit_points_of(horizon, limits, deviations[waits, outputs])
    rows = np.vstack([np.eye(size), moves, effects_at(nominal, horizon, limit_points)])
    gram = rows @ inverse @ rows.T
    firmest = np.zeros(len(limits))
    np.maximum.at(firmest, limit_points["limit"], np.diag(gram)[2 * size :])
    limit_points["softness"] = SOFT * firmest[limit_points["limit"]] + 1e-100
    softness = np.append(HARD * np.diag(gram)[: 2 * size], limit_points["softness"])

    from_errors = inverse @ effect.T * roots
    steps = from_errors @ (points["output"][:, None] == plant.targets)
    doubt = doubt_of(effect * unchecked[:, None], errors, steps, actions)
    unstirred = (model.excitation < LEAST_EXCITATION) & (plant.actions.high > plant.actions.low)
    if model.obstacle or unstirred.any():
        doubt = NO_DOUBT_KNOWN
    return contiguous(
        Design(
            observer=observer,
            steps=horizon.steps,
            points=points,
            limit_points=limit_points,
            from_errors=rows @ from_errors,
            from_intent=rows @ inverse @ priced[:, :actions],
            gram=gram + np.diag(softness),
            spans=spans,
            characteristics=model.memory.characteristics,
            gaps=gaps,
            swing=SWING_MARGINS * deviations[slowed, outputs] + rounding,
            period=4.0 * (waits[plant.targets].max() + 3),
            doubt=doubt,
            reserve=float(np.clip(APPROACH_DOUBTS * doubt, LEAST_RESERVE, MOST_RESERVE)),
        )
    )


def output_weights(model: PlantModel, plant: PlantDescription) -> Floats:
    """For the targets and the limited values. With no tolerance, a value's usual spread serves."""
    weights, controlled = np.zeros(plant.obs_dim), plant.controlled
    weights[controlled] = model.input_gains[controlled]
    if plant.objective and plant.objective.tolerance:
        given = 1.0 / np.array(plant.objective.tolerance)
        weights[plant.targets] = given * (weights[plant.targets] / given).max()
    return weights


def points_of(horizon: Horizon, outputs: list[int]) -> tuple[Records, Floats]:
    each = [horizon.points(output) for output in outputs]
    points = [(i, step) for i, (steps, _) in zip(outputs, each, strict=True) for step in steps]
    return np.array(points, POINT), np.concatenate([[], *(lengths for _, lengths in each)])


def limit_points_of(horizon: Horizon, limits: Records, margins: Floats) -> Records:
    rows = [
        (output, step, index, low, high, margins[output], 0.0)
        for index, (output, low, high) in enumerate(limits.tolist())
        for step in horizon.points(output)[0]
    ]
    return np.array(rows, LIMIT_POINT)


def unchecked_shares(horizon: Horizon, points: Records) -> Floats:
    """How much of the model's error at each point would be left, as later plans correct it."""
    waits = horizon.dead_times.min(axis=0)[points["output"]]
    time = FEEDBACK_TIMES * (waits + horizon.response_times.max())
    return np.asarray(np.exp(-(points["step"] - waits) / time))


def effects_at(responses: Floats, horizon: Horizon, points: Records) -> Floats:
    """(points, moves·actions): what each value of a plan does, while it is held."""
    since = np.maximum(points["step"][:, None] - horizon.moves, 0)
    of_moves = responses[:, since, points["output"][:, None]].transpose(1, 2, 0)
    return -np.diff(of_moves, axis=1, append=0.0).reshape(
        len(points), len(responses) * since.shape[1]
    )


def move_prices(responses: Floats, horizon: Horizon, targets: list[int]) -> Floats:
    """A loop takes about τ steps if a move's price is (τ times its effect after τ steps)²."""
    prices = []
    for own, waits, time in zip(responses, horizon.dead_times, horizon.response_times, strict=True):
        sizes = np.maximum.accumulate(np.abs(own[: 1 + horizon.steps]))
        effects = [np.interp(waits[i] + time, np.arange(len(sizes)), sizes[:, i]) for i in targets]
        prices.append(time**2 * np.sum(np.square(effects)))
    # An actuator that does little is not to be thrown about for that.
    return np.maximum(prices, 0.01 * max(prices) + 1e-9)


def doubt_of(effect: Floats, errors: Floats, plans: Floats, actions: int) -> float:
    """The worst over `plans`, which follow a step in each setpoint, and over the actuators."""

    def sizes(moves: Floats) -> tuple[Floats, Floats]:
        wrong = np.sqrt(np.mean(np.sum((errors @ moves) ** 2, axis=1), axis=0))
        return wrong, np.linalg.norm(effect @ moves, axis=0)

    (wrong, meant), held = sizes(plans), np.tile(np.eye(actions), (effect.shape[1] // actions, 1))
    if not meant.all():
        return NO_DOUBT_KNOWN
    wrong_alone, alone = sizes(held)
    return float(
        min(max((wrong / meant).max(), wrong_alone.max() / alone.max() / 2), NO_DOUBT_KNOWN)
    )
