"""One scale and sign for v across refits.

Every remembered sample keeps, as its label, the value that the first fit to see it gave. A refit
is mapped onto those labels, so its errors do not pile up as they would from one fit to the next.
"""

import numpy as np

from exod.dynamics.fitting.alternation import Alternation
from exod.numeric.arrays import Floats

# A refit that explains less of the labels' variance than this has found something else.
SAME_MEANING = 0.3
# A new value is scaled so that nothing seen so far lies further from zero.
REACH = 2.5


def align(fit: Alternation, labels: Floats) -> bool:
    """Regauge `fit` so that its first values match the columns of `labels`, if they can."""
    labelled = ~np.isnan(labels).any(axis=1)
    kept = continued(fit.levels.mean[labelled], labels[labelled, : fit.k])
    if fit.k:
        rows = np.vstack([kept, completed(fit, kept[:, :-1])])
        fit.regauge(rows[:, :-1], rows[:, -1])
    return len(kept) == labels.shape[1]


def continued(levels: Floats, labels: Floats) -> Floats:
    """The affine map from `levels` to `labels`, as rows that end with their offsets.

    It has rows for as many leading labels as `levels` can explain.
    """
    if not labels.size:
        return np.zeros((0, levels.shape[1] + 1))
    design = np.column_stack([levels, np.ones(len(levels))])
    rows = np.linalg.lstsq(design, labels, rcond=1e-6)[0].T
    missed = (labels - design @ rows.T).var(axis=0)
    lengths = np.linalg.svd(rows[:, :-1], compute_uv=False)
    if (missed > (1 - SAME_MEANING) * labels.var(axis=0)).any() or lengths[-1] < 1e-3:
        return continued(levels, labels[:, :-1])
    return rows


def completed(fit: Alternation, taken: Floats) -> Floats:
    """Rows for the values uncorrelated with those `taken`. Each raises what it moves most."""
    axes = np.linalg.svd(taken)[2][len(taken) :] if len(taken) else np.eye(fit.k)
    for axis in axes:
        effect = np.tensordot(fit.weights[:, 1:], axis, (1, 0)).ravel()
        axis *= np.copysign(1.0, effect[np.argmax(np.abs(effect))])
        axis /= max(1.0, np.abs(fit.levels.mean @ axis).max() / REACH)
    return np.column_stack([axes, np.zeros(len(axes))])
