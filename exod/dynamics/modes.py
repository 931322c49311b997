"""How hidden values move: more calmly than the fit found, as it found, briskly, or by jumps."""

import numpy as np

from exod.numeric.arrays import Floats

MODES = 4
FITTED = 1
# The chance of going from the row's mode to the column's in one step.
SWITCH = np.array(
    [
        [0.993, 0.005, 0.001, 0.001],
        [0.005, 0.992, 0.002, 0.001],
        [0.02, 0.03, 0.949, 0.001],
        [0.3, 0.3, 0.2, 0.2],
    ]
)
CALMER = 0.03
BRISKER = 10.0
BRISK_VARIANCE = 0.005
JUMP_VARIANCE = 0.5


def mode_noises(process: Floats) -> Floats:
    levels = np.diag(np.tile([1.0, 0.0], len(process) // 2))
    brisk = BRISKER * process + BRISK_VARIANCE * levels
    return np.stack([CALMER * process, process, brisk, process + JUMP_VARIANCE * levels])
