"""Which new features to offer the regression: those that resemble what it still gets wrong."""

import numpy as np

from exod.dynamics.features import (
    SHAPES,
    complexity,
    distinct,
    features_of,
    plain_atoms,
    single_terms,
    times,
)
from exod.dynamics.fitting.design import FitData
from exod.numeric.arrays import Floats, Ints

SHORTLIST = 120
CANDIDATES = 30
# With at most this many inputs, every pair and shape may be a parent, chosen or not.
NARROW = 8
# Bounds the multiplications in one screening.
EFFORT = 4e8


def candidate_terms(data: FitData, terms: Ints, errors: Floats, weight: Floats, turn: int) -> Ints:
    """Products of a known term and one more atom, ranked by their likeness to `errors` (n, m).

    When there are too many columns of errors to try, `turn` chooses which.
    """
    inputs = (data.atoms.shape[1] - 1) // SHAPES
    plain, every = plain_atoms(inputs), np.arange(data.atoms.shape[1])
    parents = terms[terms[:, -1] == 0]
    if inputs <= NARROW:
        pairs = times(single_terms(np.repeat(plain, len(plain))), np.tile(plain, len(plain)))
        parents = distinct(parents, pairs, single_terms(every))
    share = int(np.ceil(errors.size * len(parents) * len(plain) / EFFORT))
    some = errors[:, turn % min(share, errors.shape[1]) :: share]
    children, scores = screened(data, parents, plain, some, weight)
    shapes, shape_scores = screened(data, single_terms(plain[:1]), every, errors, weight)
    ranked = np.vstack([children, shapes])[np.argsort(-np.append(scores, shape_scores))]
    shortlist = distinct(terms, ranked[: len(terms) + 4 * SHORTLIST])[: len(terms) + SHORTLIST]
    gains = added_gains(data, shortlist, len(terms), errors, weight)
    return np.vstack([terms, shortlist[len(terms) + np.argsort(-gains)[:CANDIDATES]]])


def added_gains(data: FitData, terms: Ints, known: int, errors: Floats, weight: Floats) -> Floats:
    """What each later term explains beyond the `known` first ones, for its complexity."""
    root = np.sqrt(weight)[:, None]
    features = features_of(data.atoms, terms) * root
    products, pulls = features[:, :known].T @ features, features.T @ (errors * root)
    shares = np.linalg.solve(products[:, :known] + 1e-3 * np.eye(known), products[:, known:])
    whole = np.einsum("tf,tf->f", features[:, known:], features[:, known:])
    spare = whole - (shares * products[:, known:]).sum(axis=0) + 1e-6 * whole + 1e-12
    pull = pulls[known:] - shares.T @ pulls[:known]
    return (pull**2).max(axis=1) / spare / (2.0 + complexity(terms[known:]))


def screened(
    data: FitData, parents: Ints, atoms: Ints, errors: Floats, weight: Floats
) -> tuple[Ints, Floats]:
    """Every parent times every atom, and the most that each explains of a column of errors."""
    features, factors = features_of(data.atoms, parents), data.atoms[:, atoms]
    squares = (features * features).T
    weighted = factors * weight[:, None]
    # Only the part of a product that is not a multiple of its parent is new.
    mean = (squares @ weighted) / (squares @ weight + 1e-12)[:, None]
    whole = squares @ (weighted * factors)
    spare = whole - mean**2 * (squares @ weight)[:, None]
    if len(parents) == 1:
        pulls = ((errors * features).T @ weighted)[:, None]
    else:
        pulls = np.array([features.T @ (weighted * error[:, None]) for error in errors.T])
    best = ((pulls - ((errors.T * weight) @ features)[:, :, None] * mean) ** 2).max(axis=0)
    children = times(np.repeat(parents, len(atoms), axis=0), np.tile(atoms, len(parents)))
    return children, (best / (spare + 1e-6 * whole + 1e-12)).ravel()
