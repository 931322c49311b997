"""One scale and sign for v across refits.

Every remembered sample keeps, as its label, the value that the first fit to see it gave. A refit
is mapped onto those labels, so its errors do not pile up as they would from one fit to the next.
"""

import numpy as np
from scipy.linalg import polar

from exod.dynamics.fitting.alternation import Alternation
from exod.numeric.arrays import Floats

# A refit that explains less of a label's variance than this has found something else.
SAME_MEANING = 0.5
# A new value is scaled so that nothing seen so far lies further from zero.
REACH = 2.5


def align(fit: Alternation, labels: Floats) -> bool:
    """Regauge `fit` so that its first values match the columns of `labels`. Returns if they do."""
    labelled = ~np.isnan(labels).any(axis=1) & fit.data.in_range
    levels, wanted = fit.levels.mean[labelled], labels[labelled, : fit.k]
    kept = nearest_map(levels, wanted) if wanted.size else np.zeros((0, fit.k + 1))
    missed = wanted - levels @ kept[:, :-1].T - kept[:, -1] if wanted.size else wanted
    if fit.k:
        rows = np.vstack([kept, completed(fit, kept[:, :-1])])
        fit.regauge(rows[:, :-1], rows[:, -1])
    if len(kept) < labels.shape[1]:
        return False
    return not len(kept) or bool(
        (missed.var(axis=0) < 2 * (1 - SAME_MEANING**0.5) * wanted.var(axis=0)).all()
    )


def nearest_map(levels: Floats, labels: Floats) -> Floats:
    """The affine map from `levels` towards `labels`, as rows that end with their offsets.

    It gives them the labels' covariance. A regression would shrink them at every refit.
    """
    own, other = levels - levels.mean(axis=0), labels - labels.mean(axis=0)
    whitener, spread = np.linalg.inv(root_covariance(own)), root_covariance(other)
    rows = spread @ polar(spread @ other.T @ own @ whitener)[0] @ whitener
    return np.column_stack([rows, labels.mean(axis=0) - rows @ levels.mean(axis=0)])


def root_covariance(centred: Floats) -> Floats:
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return np.asarray(axes * np.sqrt(np.maximum(variances, 1e-4)) @ axes.T)


def completed(fit: Alternation, taken: Floats) -> Floats:
    """Rows for the values uncorrelated with those `taken`. Each raises what it moves most."""
    axes = np.linalg.svd(taken)[2][len(taken) :] if len(taken) else np.eye(fit.k)
    for axis in axes:
        effect = np.tensordot(fit.weights[:, 1:], axis, (1, 0)).ravel()
        axis *= np.copysign(1.0, effect[np.argmax(np.abs(effect))])
        axis /= max(1.0, np.abs(fit.levels.mean @ axis).max() / REACH)
    return np.column_stack([axes, np.zeros(len(axes))])
