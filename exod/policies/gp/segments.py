"""Samples from the memory, arranged as each stream's unbroken stretches, and their λ-returns."""

from typing import Annotated, NamedTuple

import numpy as np

from exod.numeric.arrays import Bools, Floats, Ints
from exod.numeric.compile import kernel
from exod.numeric.scales import trimmed_range
from exod.plant.transitions import EXPLORED, TERMINATED
from exod.policies.memory import ReplayMemory, unpacked_masks


class Segments(NamedTuple):
    """A sample's return is its reward, plus `carry` times the next sample's return, plus
    `bootstrap` times its next state's estimated value. `carry` is zero where a stretch ends."""

    points: Annotated[Floats, "samples dim"]  # in the plant's units
    next_state: Annotated[Floats, "samples state_dim"]
    allowed: Annotated[Bools, "samples listed"] | bool  # at the next state
    reward: Annotated[Floats, "samples"]
    carry: Annotated[Floats, "samples"]
    bootstrap: Annotated[Floats, "samples"]

    def rewards(self, next_values: Floats) -> Floats:
        """With these rewards and `carry` as the discount, Monte-Carlo returns are λ-returns."""
        return self.reward + self.bootstrap * next_values

    def within(self, bounds: Floats) -> Segments:
        return self._replace(reward=self.reward.clip(bounds[0], bounds[1]))

    def returns(self, next_values: Floats) -> Floats:
        return discounted_sums(self.rewards(next_values), self.carry)


class SegmentReader(NamedTuple):
    discount: float
    trace: float  # λ; 1 gives the paper's Monte-Carlo model
    with_action: bool
    listed: int  # how many actions `allowed` covers

    def segments(self, memory: ReplayMemory, rows: Ints) -> Segments:
        """`rows` are in order of arrival."""
        held = memory.rows
        rows = rows[np.argsort(held.facts["stream"][rows], kind="stable")]
        successor = held.facts["successor"][rows[:-1]]
        goes_on = np.zeros(len(rows), np.bool_)
        goes_on[:-1] = (successor >= 0) & (successor % memory.capacity == rows[1:])
        if self.trace < 1:
            # What follows a random action says little about the greedy policy.
            goes_on[:-1] &= ~memory.flagged(rows[1:], EXPLORED)
        discount = self.discount * ~memory.flagged(rows, TERMINATED)
        carry = discount * self.trace * goes_on
        points = held.state[rows]
        allowed: Bools | bool = True
        if self.with_action:
            points = np.hstack([points, held.action[rows]])
        if self.listed:
            allowed = unpacked_masks(held.allowed[rows], self.listed)
        reward = held.facts["reward"][rows]
        return Segments(points, held.next_state[rows], allowed, reward, carry, discount - carry)


def plausible_bounds(rewards: Floats) -> Floats:
    """Bounds well beyond the rewards that have come three times. A glitch would outweigh all."""
    low, high = trimmed_range(rewards, 2)
    margin = 3 * (high - low or abs(high) or 1.0)
    return np.array([low - margin, high + margin])


@kernel
def discounted_sums(rewards: Floats, discounts: Floats) -> Floats:
    sums, total = np.empty(len(rewards)), 0.0
    for index in range(len(rewards) - 1, -1, -1):
        total = rewards[index] + discounts[index] * total
        sums[index] = total
    return sums
