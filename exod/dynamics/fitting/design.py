"""The regression problem that a fit solves: samples in scaled units, and their features."""

from typing import NamedTuple

import numpy as np

from exod.dynamics.features import features_of
from exod.dynamics.ma1 import Whitening, whiten_ma1, whitening_of
from exod.dynamics.memory import PlantMemory
from exod.numeric.arrays import Bools, Floats, Ints
from exod.numeric.compile import kernel
from exod.numeric.scales import Scales

RIDGE = 1e-3
STRONG_FEEDBACK = 0.5


class Units(NamedTuple):
    memory: PlantMemory
    inputs: Scales
    change: Scales
    axes: Floats


class FitData(NamedTuple):
    """n samples, in runs that are contiguous in one stream's time."""

    units: Units
    atoms: Floats  # (n, atoms)
    change: Floats  # (n, p): o′ − o
    starts: Bools  # the first sample of a run
    follows: Bools  # o is the previous sample's o′
    ages: Ints  # the steps of unbroken history before each
    in_range: Bools  # the others are left out
    fresh: Bools  # (n, p): which of o′ are evidence
    poles: Floats  # (p,)
    feedback: float  # how far the actions answer to the outputs, from 0 to 1
    keeps_paths: bool  # as in Readings
    free: Bools  # (1 + inputs, p): the linear terms that each output takes at no price

    @property
    def inputs(self) -> int:
        """How many of the atoms' inputs are o, a and the memory, and not principal components."""
        return len(self.free) - 1

    def whitening(self, output: int, coefficient: float, follows: Bools) -> Whitening:
        fresh = np.ascontiguousarray(self.fresh[:, output])
        return whitening_of(coefficient, self.poles[output], follows, fresh)

    def alike(self, ma1_coefficients: Floats) -> list[Ints]:
        """The groups of outputs that are whitened in the same way."""
        own = np.where(self.fresh.all(axis=0), 0, 1 + np.arange(len(self.poles)))
        keys = own + ma1_coefficients
        return [np.flatnonzero(keys == key) for key in np.unique(keys)]


class OutputGroup(NamedTuple):
    """Outputs that are whitened alike, and the features whitened so."""

    outputs: Ints
    features: Floats


class Design:
    """Weights have the shape (features, 1 + k, p): W₀, then one Wⱼ for each hidden value."""

    def __init__(
        self, data: FitData, terms: Ints, ma1_coefficients: Floats, follows: Bools
    ) -> None:
        self.data, self.terms, self.follows = data, terms, follows
        self.raw = features_of(data.atoms, terms)
        self.change = data.change.copy()
        self.groups: list[OutputGroup] = []
        for outputs in data.alike(ma1_coefficients):
            features = self.raw
            if ma1_coefficients[outputs[0]] or not data.fresh[:, outputs[0]].all():
                whitening = data.whitening(outputs[0], ma1_coefficients[outputs[0]], follows)
                features = whiten_ma1(self.raw, whitening)
                self.change[:, outputs] = whiten_ma1(data.change.take(outputs, 1), whitening)
            self.groups.append(OutputGroup(outputs, features))

    def keep(self, used: Bools) -> None:
        self.terms, whole, self.raw = self.terms[used], self.raw, self.raw.compress(used, axis=1)
        self.groups = [
            OutputGroup(outputs, self.raw if features is whole else features.compress(used, axis=1))
            for outputs, features in self.groups
        ]

    def effects(self, weights: Floats) -> Floats:
        """(n, 1 + k, p): the usual change, then each hidden value's effect on it."""
        if len(self.groups) == 1:
            return contract(self.groups[0].features, weights)
        effects = np.empty((len(self.raw), *weights.shape[1:]))
        for outputs, features in self.groups:
            effects[:, :, outputs] = contract(features, weights[:, :, outputs])
        return effects

    def gather(self, pulls: Floats) -> Floats:
        """The transpose of `effects`."""
        if len(self.groups) == 1:
            return contract(self.groups[0].features.T, pulls)
        weights = np.empty((self.raw.shape[1], *pulls.shape[1:]))
        for outputs, features in self.groups:
            weights[:, :, outputs] = contract(features.T, pulls[:, :, outputs])
        return weights


def contract(matrix: Floats, blocks: Floats) -> Floats:
    """matrix·blocks, over the first axis of `blocks`."""
    return (matrix @ blocks.reshape(len(blocks), -1)).reshape(len(matrix), *blocks.shape[1:])


def transform(blocks: Floats, matrix: Floats) -> Floats:
    """blocks·matrix, over the last axis of `blocks`, as one product."""
    return (blocks.reshape(-1, blocks.shape[-1]) @ matrix).reshape(
        *blocks.shape[:-1], matrix.shape[1]
    )


@kernel
def add_products(left: Floats, right: Floats, total: Floats) -> None:
    """total[t] += left[t]·right[t]. NumPy is slow at so many matrices that are so small."""
    for t in range(len(left)):
        for i in range(left.shape[1]):
            for j in range(left.shape[2]):
                for column in range(right.shape[2]):
                    total[t, i, column] += left[t, i, j] * right[t, j, column]


def products(left: Floats, right: Floats) -> Floats:
    total = np.zeros((*left.shape[:2], right.shape[2]))
    add_products(np.ascontiguousarray(left), np.ascontiguousarray(right), total)
    return total


def superposed(levels: Floats, effects: Floats) -> Floats:
    """Σⱼ levels[t, j]·effects[t, j]."""
    return np.einsum("tj,tjp->tp", levels, effects)


def inverted(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.inv(matrix), np.float64)


def ridge(features: Floats, targets: Floats, weight: Floats) -> Floats:
    weighted = features.T * weight
    gram = weighted @ features + RIDGE * np.eye(len(weighted))
    return np.asarray(np.linalg.solve(gram, weighted @ targets), np.float64)
