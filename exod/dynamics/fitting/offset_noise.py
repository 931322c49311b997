"""One output's errors as a drifting offset seen through MA(1) noise, and the filter for that.

Least squares on the filter's innovations is the exact likelihood. Feedback does not bias it, and no
input gains merely by following the drift.
"""

import math

import numpy as np
from scipy.optimize import minimize

from exod.dynamics import kalman
from exod.dynamics.fitting.design import FitData
from exod.dynamics.fitting.noise import FLOOR
from exod.dynamics.kalman import Motion
from exod.dynamics.ma1 import Whitening, whiten_ma1
from exod.dynamics.model import OUTLIER
from exod.numeric.arrays import Bools, Floats
from exod.numeric.compile import kernel

# The settings are log(1 − c), the log variances of the level and the slope, and log(1 − damping).
BOUNDS = (-4.6, 0.0), (-20.0, 3.0), (-26.0, 1.0), (-5.0, -2.0)
STEPS = np.array([0.7, 2.0, 2.0, 0.7])
TRIALS = 40
# The variance of a drift at the start of a run, in noise variances: next to nothing is known.
UNKNOWN = 1e4
# Only errors of more deviations than this lose weight. The rare large changes are what inform.
GROSS_ERROR = 4.0
PERSISTENCE = 0.985


@kernel
def innovations(
    columns: Floats, whitening: Whitening, weight: Floats, starts: Bools, motion: Motion
) -> tuple[Floats, float]:
    """What the filter cannot foresee of each column, standardised, and Σ log variance.

    This is `ma1` and then the filter of `kalman` for k = 1, across the columns at once.
    """
    n, size = columns.shape
    white, last, level, slope = np.empty((n, size)), np.zeros(size), np.zeros(size), np.zeros(size)
    noise, damping, persistence = motion
    effect, p00, p01, p11, volume, product = 0.0, 0.0, 0.0, 0.0, 0.0, 1.0
    for t in range(n):
        if starts[t]:
            p00, p01, p11 = UNKNOWN, 0.0, noise[1, 1] / (1.0 - damping**2)
        carry, gain = whitening.carry[t], 1.0 / math.sqrt(whitening.variance[t])
        effect, trust = gain * (1.0 + carry * effect), weight[t] * whitening.fresh[t]
        a = persistence * (persistence * p00 + 2.0 * p01) + p11 + noise[0, 0]
        b = damping * (persistence * p01 + p11)
        spread = 1.0 + trust * effect**2 * a
        share, root = trust * effect / spread, math.sqrt(trust / spread)
        p00, p01, p11 = (
            a / spread,
            b / spread,
            damping**2 * p11 + noise[1, 1] - b * b * share * effect,
        )
        product *= spread * whitening.variance[t] if trust else 1.0
        if product > 1e200 or t == n - 1:
            volume, product = volume + math.log(product), 1.0
        for j in range(size):
            last[j] = gain * (columns[t, j] + carry * last[j])
            ahead = persistence * level[j] + slope[j]
            error = last[j] - effect * ahead
            level[j] = ahead + a * share * error
            slope[j] = damping * slope[j] + b * share * error
            white[t, j] = root * error
    return white, volume


class OffsetNoise:
    def __init__(self, data: FitData, output: int, counted: Bools, settings: Floats) -> None:
        self.data, self.output, self.settings = data, output, settings
        self.weight = counted / np.maximum(1.0, data.change[:, output] ** 2 / 100)
        self.count = max(int(np.sum(counted & data.fresh[:, output])), 1)

    @property
    def ma1_coefficient(self) -> float:
        return 1.0 - math.exp(self.settings[0])

    def filter_for(self, settings: Floats) -> tuple[Whitening, Floats, Bools, Motion]:
        slack, level, slope, decay = np.exp(settings)
        follows = self.data.follows & (np.roll(self.weight, 1) > OUTLIER)
        whitening = self.data.whitening(self.output, 1.0 - slack, follows)
        motion = Motion(np.diag([level, slope]), 1 - decay, PERSISTENCE)
        return whitening, self.weight, self.data.starts, motion

    def whitened(self, columns: Floats) -> Floats:
        return innovations(columns, *self.filter_for(self.settings))[0]

    def solved(self, columns: Floats, settings: Floats) -> tuple[float, Floats, Floats]:
        """The deviance, the combination of `columns` that is the error, and their innovations."""
        white, volume = innovations(columns, *self.filter_for(settings))
        gram = white.T @ white + 1e-6 * np.eye(columns.shape[1])
        mix = np.append(1.0, -np.linalg.solve(gram[1:, 1:], gram[1:, 0]))
        variance = max(gram[0] @ mix / self.count, 0) + FLOOR
        return self.count * math.log(variance) + volume, mix, white

    def fit(self, columns: Floats) -> None:
        """To the errors of the regression of the first column on the others."""
        inward = np.where(self.settings > np.mean(BOUNDS, axis=1), -STEPS, STEPS)
        simplex = self.settings + np.vstack([0 * inward, np.diag(inward)])
        self.settings = minimize(
            lambda settings: self.solved(columns, settings)[0],
            self.settings,
            method="Nelder-Mead",
            bounds=BOUNDS,
            options={"maxfev": TRIALS, "initial_simplex": simplex},
        ).x
        deviance, mix, white = self.solved(columns, self.settings)
        counted = self.weight > 0
        self.deviance = deviance - GROSS_ERROR**2 * np.log(self.weight[counted]).sum()
        self.errors, squares = columns @ mix, (white @ mix) ** 2
        self.variance = float(squares.sum() / self.count + FLOOR)
        squares = squares[counted] / self.weight[counted]
        usual = np.quantile(squares[squares > 0], 0.9) / 2.7 if squares.any() else 1.0
        excess = squares / (usual + FLOOR) / GROSS_ERROR**2
        self.weight = counted.astype(float)
        self.weight[counted] /= np.maximum(1.0, excess)

    def drift(self) -> Floats:
        """The smoothed offset, in deviations of the noise."""
        whitening, weight, starts, motion = self.filter_for(self.settings)
        rows = whiten_ma1(np.column_stack([np.ones(len(weight)), self.errors]), whitening)
        evidence = (rows * np.sqrt(weight)[:, None])[:, None] * (UNKNOWN**0.5, self.variance**-0.5)
        gains = kalman.gains_of(evidence, starts, motion._replace(noise=motion.noise / UNKNOWN))
        return kalman.smoothed_means(evidence, starts, gains)[:, 0] * math.sqrt(UNKNOWN)
