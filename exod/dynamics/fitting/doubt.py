"""How wrong the plant's linear weights may be, as a few plausible errors.

Under feedback the actions follow the past noise, and so a wrong model of the noise passes for a
response. Only what the past innovations cannot explain of the actions is counted as evidence.
"""

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.dynamics.fitting.design import ridge
from exod.dynamics.fitting.lags import FIRST_NOISES
from exod.dynamics.fitting.noise import FLOOR
from exod.dynamics.fitting.offset_noise import BOUNDS, OffsetNoise
from exod.dynamics.memory import inputs_of
from exod.dynamics.model import DRAWS
from exod.numeric.arrays import Bools, Floats
from exod.numeric.filters import first_order

# A Laguerre chain for each pole sums up an output's past innovations.
CHAIN_POLES, CHAIN_LENGTH = (0.3, 0.85, 0.97), 3
# With more outputs, each takes the first guess at its noise, and answers only to its own past.
MOST_COUPLED = 8
# Prior deviations: of any scaled weight, and of a pole, whose share is of its distance from 1.
UNKNOWN_WIDTH, POLE_SHARE, LEAST_POLE_WIDTH = 100.0, 0.3, 0.01


def plausible_errors(fit: Alternation) -> Floats:
    """(DRAWS, inputs, p), scaled. Each is a plausible plant's linear weights, less the model's."""
    data, raw, linear = fit.data, fit.design.raw, len(fit.linear)
    outputs = np.flatnonzero((data.change * data.fresh).any(axis=0)).tolist()
    coupled = len(outputs) <= MOST_COUPLED
    taken = {i: doubted_terms(fit, i) for i in outputs}
    nearest_linear = ridge(raw[:, :linear], raw, fit.noise.weight)[1:]
    errors, rng = np.zeros((DRAWS, linear - 1, len(data.poles))), np.random.default_rng(0)
    for group in [outputs] if coupled else [[i] for i in outputs]:
        whitened = {i: innovations(fit, i, taken[i], coupled) for i in group}
        pasts = [past_of(own) for _, own in whitened.values()]
        for i, (white, _) in whitened.items():
            fitted, widths = fit.weights[taken[i], 0, i], prior_widths(fit, i)[taken[i]]
            own = weight_errors(beyond(white, np.hstack(pasts)), fitted, widths, rng)
            errors[:, :, i] = own @ nearest_linear[:, taken[i]].T
    return errors


def beyond(white: Floats, past: Floats) -> Floats:
    counted = white.any(axis=1)
    white, past = white[counted], past[counted]
    return white - past @ ridge(past, white, np.ones(len(past)))


def weight_errors(
    white: Floats, fitted: Floats, widths: Floats, rng: np.random.Generator
) -> Floats:
    """Draws, in mirrored pairs, for the regression of the first column on the others.

    Half are about the `fitted` weights, and half about those that this evidence alone would give.
    """
    residuals, columns = white[:, 0] - white[:, 1:] @ fitted, white[:, 1:]
    variance = residuals @ residuals / max(len(white), 1) + FLOOR
    covariance = np.linalg.inv(columns.T @ columns / variance + np.diag(widths**-2.0))
    sizes, axes = np.linalg.eigh(covariance)
    draws = rng.standard_normal((DRAWS // 2, len(sizes)))
    draws *= np.sqrt(np.abs(sizes) / (draws**2).mean(axis=0))
    shifts = np.outer(np.arange(DRAWS) % 2, covariance @ columns.T @ residuals / variance)
    return np.asarray(np.vstack([draws, -draws]) @ axes.T + shifts)


def prior_widths(fit: Alternation, output: int) -> Floats:
    """Only the output's own pole is held near the fit's.

    A lag on an action can undo a change in it. Far from the fit, such a pair would be unstable.
    """
    units, widths = fit.data.units, np.full(len(fit.terms), UNKNOWN_WIDTH)
    least = LEAST_POLE_WIDTH * units.change.gain[output] / (units.inputs.gain[output] or np.inf)
    widths[1 + output] = POLE_SHARE * abs(fit.weights[1 + output, 0, output]) + least + FLOOR
    return widths


def doubted_terms(fit: Alternation, output: int) -> Bools:
    """Those that the output takes, and each action that it does not answer to at all."""
    memory, taken = fit.data.units.memory, fit.weights[:, 0, output] != 0
    sources = inputs_of(memory)["source"]
    actions = np.arange(len(fit.data.poles), len(memory.rings) - 1)
    taken[1 + np.setdiff1d(actions, sources[taken[1 : len(fit.linear)]])] = taken[0] = True
    return taken


def innovations(fit: Alternation, output: int, taken: Bools, tuned: bool) -> tuple[Floats, Floats]:
    """Of the output's change and of its terms, and then of their regression."""
    columns = np.column_stack([fit.data.change[:, output], fit.design.raw[:, taken]])
    settings = np.append(
        max(np.log1p(-fit.ma1_coefficients[output]), BOUNDS[0][0]), FIRST_NOISES[0, 1:]
    )
    noise = OffsetNoise(fit.data, output, fit.data.in_range, settings)
    if tuned:
        noise.fit(columns)
    _, mix, white = noise.solved(columns, noise.settings)
    return white, white @ mix


def past_of(errors: Floats) -> Floats:
    columns = []
    for pole in CHAIN_POLES:
        columns.append(first_order(errors, 0.0, np.sqrt(1 - pole**2), pole))
        for _ in range(CHAIN_LENGTH - 1):
            columns.append(first_order(columns[-1], -pole, 1.0, pole))
    return np.column_stack(columns) / (errors.std() + 1e-12)
