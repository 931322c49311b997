"""HSE-POMDP (Nishiyama et al. 2012), the baseline that is trained on true states.

A belief is a weight for each training sample. Conditional embeddings predict it, kernel Bayes' rule
corrects it, and actions look one step ahead on QMDP values. After each of these, weights are made
positive and sum to one. Only the `support` largest are kept, so no step inverts an n × n matrix.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exod.learning.gp.prior import gaussian
from exod.numeric.arrays import Floats, Ints

SWEEPS = 200


class Samples(NamedTuple):
    """States and observations are scaled so that their kernels have a length scale of one."""

    state: Floats
    obs: Floats  # of `state`
    action: Ints
    reward: Floats
    next_state: Floats


class HsePolicy:
    def __init__(
        self, samples: Samples, actions: int, discount: float, ridge: float, support: int
    ) -> None:
        self.obs, self.discount, self.ridge = samples.obs, discount, ridge
        self.support = min(support, len(samples.obs))
        self.obs_gram = gaussian(samples.obs, samples.obs)
        gram = gaussian(samples.state, samples.state)
        # Row i: where sample i led, as weights on the samples' first states.
        arrivals = self._embedding(gram, gaussian(samples.state, samples.next_state))
        # For each action, row i weighs the samples of that action for a start in state i.
        groups = [np.flatnonzero(samples.action == action) for action in range(actions)]
        starts = [self._embedding(gram[np.ix_(group, group)], gram[group]) for group in groups]
        self.moves = [(start, arrivals[group]) for start, group in zip(starts, groups, strict=True)]
        self.rewards = np.column_stack(
            [start @ samples.reward[group] for start, group in zip(starts, groups, strict=True)]
        )
        self.qmdp = self._value_iteration()

    def _embedding(self, gram: Floats, targets: Floats) -> Floats:
        return normalised(np.linalg.solve(gram + self.ridge * np.eye(len(gram)), targets).T)

    def _value_iteration(self) -> Floats:
        values = self.rewards
        for _ in range(SWEEPS):
            best = values.max(axis=1)
            ahead = np.column_stack([start @ (end @ best) for start, end in self.moves])
            values = self.rewards + self.discount * ahead
        return values

    def first_belief(self, obs: Floats) -> Floats:
        """All samples start equally likely, which the support could not hold."""
        return normalised(gaussian(obs[None], self.obs)[0])

    def predict(self, belief: Floats, action: int) -> Floats:
        start, end = self.moves[action]
        held = np.flatnonzero(belief)
        return belief[held] @ start[held] @ end

    def correct(self, predicted: Floats, obs: Floats) -> Floats:
        kept, belief = self._largest(predicted), np.zeros(len(predicted))
        belief[kept] = self._bayes(predicted[kept], kept, gaussian(self.obs[kept], obs[None]))[0]
        # An observation that the prediction rules out means that the belief was lost.
        lost = predicted[kept] @ gaussian(self.obs[kept], obs[None])[:, 0] < 1e-6
        return self.first_belief(obs) if lost else belief

    def action_values(self, belief: Floats) -> Floats:
        values = belief @ self.rewards
        for action in range(len(values)):
            predicted = self.predict(belief, action)
            kept = self._largest(predicted)
            posteriors = self._bayes(predicted[kept], kept, self.obs_gram[np.ix_(kept, kept)])
            best = (posteriors @ self.qmdp[kept]).max(axis=1)
            values[action] += self.discount * normalised(predicted[kept]) @ best
        return values

    def _largest(self, weights: Floats) -> Ints:
        return np.argpartition(weights, -self.support)[-self.support :]

    def _bayes(self, prior: Floats, kept: Ints, likeness: Floats) -> Floats:
        """(D·G + εI)⁻¹D·k with D = diag(prior): a row for each column k of `likeness`."""
        weighted = prior[:, None] * self.obs_gram[np.ix_(kept, kept)]
        ridge = self.ridge / len(kept) * np.eye(len(kept))
        return normalised(np.linalg.solve(weighted + ridge, prior[:, None] * likeness).T)


def normalised(weights: NDArray[Any]) -> Floats:
    """Along the last axis. Weights of which none is positive become uniform."""
    positive = np.ascontiguousarray(weights.clip(0))
    positive += ~positive.any(axis=-1, keepdims=True)
    return positive / positive.sum(axis=-1, keepdims=True)
