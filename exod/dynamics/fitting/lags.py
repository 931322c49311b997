"""Dead times and unmeasured lags: one output's sparse linear model, under an unknown drift."""

import math
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from exod.dynamics.features import plain_atoms
from exod.dynamics.fitting.design import STRONG_FEEDBACK, FitData
from exod.dynamics.fitting.offset_noise import OffsetNoise
from exod.dynamics.fitting.score import OUTPUT_MEMORY_PARSIMONY
from exod.dynamics.fitting.subsets import best_subset
from exod.dynamics.memory import (
    CHANNEL,
    DRIVER_DEPTH,
    MAX_DEAD_TIME,
    OUTPUT_DEPTH,
    channel_series,
    drivers_of,
    mean_lags,
    reach_of,
)
from exod.numeric.arrays import Bools, Floats, Records

TIME_CONSTANTS = 1.0, 2.2, 4.0, 7.5, 14.0, 28.0, 56.0
FINE_POLES = 1.0 - 1.0 / np.geomspace(1.0, 60.0, 48)
# Twice the log likelihood that an input must gain. A slow lag is hard to tell from the drift.
ACTION_PRICE, INPUT_PRICE, PRICE_PER_LAG_STEP = 6.0, 20.0, 0.3

OUTPUT_PRICE = 20.0  # of another output, under full feedback
# The prices rise in proportion beyond this many samples, for the reason that PARSIMONY gives.
PRICED_SAMPLES = 700
ROUNDS, POLE_ROUNDS = 5, 4
CONSTANT = -1  # as a source; other features count down from it
# The lags start from a guess, so the first steps of a history are not held against them.
SETTLING = 40
# Settings of `OffsetNoise` to start from: a slow drift, a large one, and next to none.
FIRST_NOISES = np.array(
    [[-1.5, -6.0, -9.0, -3.5], [-0.7, -12.0, -3.0, -4.5], [-2.3, -16.0, -18.0, -3.5]]
)
# Beyond this many samples, only the first is tried.
SMALL_SAMPLE = 2000


class Candidates(NamedTuple):
    """Inputs that an output may take. A source below zero is a feature that is no channel."""

    channels: Records
    columns: Floats  # (n, inputs)
    prices: Floats

    def joined(self, other: Candidates) -> Candidates:
        return Candidates._make(map(np.hstack, zip(self, other, strict=True)))

    def only(self, kept: Bools) -> Candidates:
        return Candidates(self.channels[kept], self.columns.compress(kept, 1), self.prices[kept])


def channels_from(source: int, driver: bool, reach: float) -> Records:
    """A lag blurs a delay, so the slower the lag, the fewer long delays are tried."""
    if not driver:
        return np.array([(source, delay, 0.0) for delay in range(1, OUTPUT_DEPTH)], CHANNEL)
    channels = np.array(
        [
            (source, delay, 1.0 - 1.0 / steps)
            for steps in TIME_CONSTANTS
            for delay in range(steps == 1, MAX_DEAD_TIME + 1)
            if delay < 12 or delay % math.ceil(steps / 2) == 0
        ],
        CHANNEL,
    )
    return channels[reach_of(channels) <= min(reach, DRIVER_DEPTH)]


def channels_near(channels: Records, reach: float) -> Records:
    """At about the same delays, with every lag on a fine scale."""
    paths = {
        (source, delay + shift) for source, delay, _ in channels.tolist() for shift in (-1, 0, 1)
    }
    near = np.array([(*path, pole) for path in sorted(paths) for pole in FINE_POLES], CHANNEL)
    near = near[(near["delay"] >= 0) & (near["delay"] <= MAX_DEAD_TIME)]
    return near[(reach_of(near) > 0) & (reach_of(near) <= min(reach, DRIVER_DEPTH))]


class LagSearch:
    """Chooses one output's inputs a source at a time, by turns with the noise.

    `data` has no memory. `features` are nonlinear ones, which may spare the output a false memory.
    """

    def __init__(self, data: FitData, output: int, features: Floats, first_noise: Floats) -> None:
        self.data, self.output, self.drivers = data, output, drivers_of(data.units.memory)
        self.sources = np.ascontiguousarray(data.atoms[:, plain_atoms(data.inputs)[1:]])
        memory, gain = data.units.memory, data.units.inputs.gain
        self.memory = memory._replace(jumps=memory.jumps * gain[: len(memory.jumps)])
        self.change = data.change[:, output, None].copy()
        # Enough of the samples must have all the history that a channel needs.
        self.reach = float(np.quantile(data.ages, 0.7))
        counted = data.in_range & (data.ages >= min(self.reach / 4, SETTLING))
        self.noise = OffsetNoise(data, output, counted, first_noise)
        self.price_factor = max(1.0, self.noise.count / PRICED_SAMPLES)
        self.present = present = self.present_inputs(features)
        # The drift reverts to the constant.
        constant = Candidates(
            np.array([(CONSTANT, 0, 0.0)], CHANNEL), data.atoms[:, :1], np.zeros(1)
        )
        first = np.count_nonzero(present.columns, axis=0) > 0
        self.chosen = constant.joined(present.only(first))
        self.fit_noise()

    def present_inputs(self, features: Floats) -> Candidates:
        p, sources = len(self.data.poles), len(self.drivers)
        channels = np.zeros(sources + features.shape[1], CHANNEL)
        channels["source"] = np.append(
            np.arange(sources), CONSTANT - 1 - np.arange(features.shape[1])
        )
        prices = np.full(len(channels), INPUT_PRICE)
        # Without feedback, a slow measured value is given the credit before the drift is.
        prices[:p], prices[p:sources] = 1e-3 + OUTPUT_PRICE * self.data.feedback**2, ACTION_PRICE
        prices[self.output] = 0.0
        return Candidates(channels, np.hstack([self.sources, features]), self.price_factor * prices)

    def remembered(self, channels: Records) -> Candidates:
        delayed = self.chosen.channels[mean_lags(self.chosen.channels) < 1][["source", "delay"]]
        # A slow lag behind a dead time that is already found has not been searched for.
        found = np.isin(channels[["source", "delay"]], delayed) & (mean_lags(channels) > 4)
        found &= (self.drivers.sum() > 1) & (channels["delay"] > 0)
        lagged = (INPUT_PRICE + PRICE_PER_LAG_STEP * mean_lags(channels)) * np.where(found, 0.3, 1)
        own = OUTPUT_MEMORY_PARSIMONY * self.noise.count
        # An output that no driver moves is unlikely, so the price of a first path does not rise.
        taken = self.chosen.channels["source"]
        factor = self.price_factor if self.drivers[taken[taken >= 0]].any() else 1.0
        prices = np.where(self.drivers[channels["source"]], factor * lagged, own)
        prices *= 1 + np.maximum(
            np.sum(self.chosen.channels["source"] == channels["source"][:, None], axis=1) - 2, 0
        )
        columns = channel_series(self.memory, channels, self.sources, self.data.ages)
        return Candidates(channels, columns, prices)

    def offer(self, offered: Candidates) -> None:
        chosen = self.chosen
        columns = np.hstack([self.change, chosen.columns, offered.columns])
        prices = np.append(chosen.prices, np.where(offered.prices, offered.prices, np.inf))
        movable = np.isin(chosen.channels["source"], offered.channels["source"]) & (
            chosen.prices > 0
        )
        best = best_subset(self.noise.whitened(columns), prices, movable, self.noise.count)
        channels = np.append(chosen.channels, offered.channels)
        self.chosen = Candidates(channels[best], columns.take(1 + best, 1), prices[best])

    def fit_noise(self) -> None:
        if not self.data.fresh[:, self.output].all():
            self.settle_pole()
        self.noise.fit(np.hstack([self.change, self.chosen.columns]))
        self.cost = self.noise.deviance + float(self.chosen.prices.sum())

    def settle_pole(self) -> None:
        """Steps with no reading are summed with the output's pole, which the sums tell anew."""
        for _ in range(POLE_ROUNDS):
            poles = self.data.poles.copy()
            poles[self.output] = self.own_pole()
            self.noise.data = self.data._replace(poles=poles)

    def own_pole(self) -> float:
        units, i, chosen = self.data.units, self.output, self.chosen
        mix = self.noise.solved(np.hstack([self.change, chosen.columns]), self.noise.settings)[1]
        weight = mix[1:] @ ((chosen.prices == 0) & (chosen.channels["source"] == i))
        return float(np.clip(1.0 - weight * units.inputs.gain[i] / units.change.gain[i], 0, 1))

    def with_speed(self) -> Self:
        """A restless drift can stand in for a hidden speed, so the search would not come to it."""
        other, speed = copy(self), self.remembered(np.array([(self.output, 1, 0.0)], CHANNEL))
        other.noise = copy(self.noise)
        other.chosen = self.chosen.joined(speed)
        other.fit_noise()
        return other

    def on_its_own(self) -> Self:
        """The search again without the other outputs, if it took both some and a memory."""

        def of_others(channels: Records) -> Bools:
            return np.isin(channels["source"], np.flatnonzero(~self.drivers)) & (
                channels["source"] != self.output
            )

        chosen = self.chosen.channels
        if not (
            self.data.feedback > STRONG_FEEDBACK
            and of_others(chosen).any()
            and reach_of(chosen).any()
        ):
            return self
        other = copy(self)
        other.noise = copy(self.noise)
        other.present = self.present.only(
            ~of_others(self.present.channels) & (self.present.channels["source"] >= 0)
        )
        other.chosen = self.chosen.only(chosen["source"] == CONSTANT).joined(other.present)
        other.fit_noise()
        return other.run()

    def run(self) -> Self:
        for _ in range(ROUNDS):
            before = self.cost
            for source in [self.output, *np.flatnonzero(self.drivers & self.sources.any(axis=0))]:
                self.offer(self.remembered(channels_from(source, self.drivers[source], self.reach)))
            self.offer(self.present)
            chosen = self.chosen.channels
            if len(lags := chosen[(reach_of(chosen) > 0) & (chosen["source"] != self.output)]):
                self.offer(self.remembered(channels_near(lags, self.reach)))
            self.fit_noise()
            if self.cost > before - ACTION_PRICE:
                break
        return self


def linear_output(data: FitData, output: int, features: Floats) -> LagSearch:
    """The search has local optima. Feedback deepens them, and many channels are a sign of one."""
    first = LagSearch(data, output, features, FIRST_NOISES[0])
    speedy = first.with_speed()
    searches = [first, speedy] if speedy.cost < first.cost else [first]
    for search in searches:
        search.run()
    doubtful = (
        data.feedback > STRONG_FEEDBACK or np.count_nonzero(reach_of(first.chosen.channels)) > 1
    )
    if doubtful and len(data.change) < SMALL_SAMPLE:
        searches += [LagSearch(data, output, features, noise).run() for noise in FIRST_NOISES[1:]]
    return min(searches, key=lambda search: search.cost)
