"""Features of the dynamics model. Each is a product of a few atoms.

Atom 0 is the constant 1. Input i owns the SHAPES atoms from 1 + i·SHAPES on: itself, three
corners and five steps. A row of `terms` lists one feature's atoms, largest first, padded with 0.
"""

import math

import numpy as np

from exod.numeric.arrays import Floats, Ints
from exod.numeric.compile import kernel, lean_kernel

SHAPES = 9
FACTORS = 5


@lean_kernel
def fill_atoms(inputs: Floats, atoms: Floats) -> None:
    atoms[0] = 1.0
    for i in range(len(inputs)):
        x, first = inputs[i], 1 + i * SHAPES
        atoms[first] = x
        for corner in range(3):
            atoms[first + 1 + corner] = abs(x + 1.0 - corner)
        for step in range(5):
            # The last step is sharp, as dry friction is.
            u = 1.5 * (x + 1.5 - step) if step < 4 else 20.0 * x
            atoms[first + 4 + step] = u / math.sqrt(1.0 + u * u)


@kernel
def fill_features(atoms: Floats, terms: Ints, features: Floats) -> None:
    for i in range(len(terms)):
        product = 1.0
        for factor in range(FACTORS):
            product *= atoms[np.uint64(terms[i, factor])]
        features[i] = product


@kernel
def atoms_of(inputs: Floats) -> Floats:
    atoms = np.empty((len(inputs), 1 + SHAPES * inputs.shape[1]))
    for t in range(len(inputs)):
        fill_atoms(inputs[t], atoms[t])
    return atoms


@kernel
def features_of(atoms: Floats, terms: Ints) -> Floats:
    features = np.empty((len(atoms), len(terms)))
    for t in range(len(atoms)):
        fill_features(atoms[t], terms, features[t])
    return features


def single_terms(atoms: Ints) -> Ints:
    terms = np.zeros((len(atoms), FACTORS), np.int64)
    terms[:, 0] = atoms
    return terms


def plain_atoms(inputs: int) -> Ints:
    """The constant, and each input as it is."""
    return np.append(0, 1 + SHAPES * np.arange(inputs))


def times(terms: Ints, atoms: Ints) -> Ints:
    """Each term multiplied by the matching atom. The terms must have a factor to spare."""
    products = terms.copy()
    products[:, -1] = atoms
    return -np.sort(-products, axis=1)


def distinct(*tables: Ints) -> Ints:
    """The tables' terms in order, without repeats."""
    terms = np.vstack(tables)
    keys = terms @ (4096 ** np.arange(FACTORS))
    return terms[np.sort(np.unique(keys, return_index=True)[1])]


def complexity(terms: Ints) -> Floats:
    """The degree, with a corner or step counted as two and a half."""
    return np.where(terms == 0, 0.0, np.where(terms % SHAPES == 1, 1.0, 2.5)).sum(axis=1)
