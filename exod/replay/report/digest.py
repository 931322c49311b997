"""What a summary and a report need of a replay, gathered in one pass and in bounded memory."""

from typing import Any

import numpy as np

from exod.dynamics.sensors import IMPLAUSIBLE
from exod.estimation.estimates import COUNT, DRIFT, EPOCH, MEAN, ONLINE, STD, VERDICT
from exod.numeric.arrays import Floats, Ints
from exod.replay.affine_map import AffineFit
from exod.replay.columns import hidden_values
from exod.replay.hindsight import Stretch, successions
from exod.replay.play import Played
from exod.replay.report.faults import FaultTally
from exod.replay.report.outline import POINTS, Curves, Outline

CHARTED_STREAMS = 6
CLOSE_UP = POINTS
SAMPLE_SIZE = 4_000


class Totals:
    """Sums over each stream's steps."""

    def __init__(self, streams: int) -> None:
        self.streams = streams
        self.sums: dict[str, Any] = {}
        self.counts: dict[str, Any] = {}

    def add(self, name: str, stream: Ints, values: Floats) -> None:
        for totals, weights in (
            (self.sums, np.nan_to_num(values)),
            (self.counts, ~np.isnan(values)),
        ):
            totals[name] = totals.get(name, 0) + np.bincount(stream, weights, self.streams)

    def mean(self, name: str, stream: int | None = None) -> float | None:
        which = slice(None) if stream is None else stream
        count = self.counts[name][which].sum() if name in self.counts else 0
        return float(self.sums[name][which].sum() / count) if count else None


class Digest:
    def __init__(self, played: Played) -> None:
        self.played, trace = played, played.trace
        self.hidden = max(played.hidden, 1)
        self.lengths = np.zeros(len(trace.streams), np.int64)
        for rows in trace.transitions:
            self.lengths += np.bincount(rows.stream, minlength=len(self.lengths))
        longest = np.argsort(-self.lengths, kind="stable")[:CHARTED_STREAMS].tolist()
        charted = {stream: int(self.lengths[stream]) for stream in longest if self.lengths[stream]}
        self.outlines = {stream: Outline(length) for stream, length in charted.items()}
        self.close_ups = {
            stream: Outline(length, length - CLOSE_UP)
            for stream, length in charted.items()
            if length > 10 * CLOSE_UP
        }
        self.totals = Totals(len(self.lengths))
        self.causal_fits = [AffineFit() for _ in trace.roles.truth]
        self.smoothed_fits = [AffineFit() for _ in trace.roles.truth]
        self.epoch = 0
        self.first_estimate: int | None = None  # steps; this one in the last epoch
        self.first_drift: int | None = None
        self.first_difference: int | None = None  # from what the daemon answered
        self.faults = FaultTally(trace.roles.obs)
        self.last_verdict = 0  # in hindsight
        self.samples: list[Floats] = []  # [obs, action, smoothed estimate], evenly spread

    def add(self, stretch: Stretch) -> None:
        curves = self.curves(stretch)
        for stream, outline in self.outlines.items():
            own = np.flatnonzero(stretch.rows.stream == stream)
            own_curves = {name: values[own] for name, values in curves.items()}
            outline.add(own_curves)
            if stream in self.close_ups:
                self.close_ups[stream].add(own_curves)
        self.faults.add(stretch)
        self.last_verdict = int(stretch.smoothed[-1, VERDICT])
        self.add_totals(stretch)
        self.add_firsts(stretch)
        self.add_fits(stretch, curves)
        picked = stretch.step % (self.lengths.sum() // SAMPLE_SIZE + 1) == 0
        exo, obs = stretch.smoothed[picked, MEAN:STD], stretch.rows.obs[picked]
        obs = np.where(
            np.isnan(obs), self.played.controller.tracker.model.input_centres[: obs.shape[1]], obs
        )
        self.samples.append(np.hstack([obs, stretch.rows.action[picked], exo]))

    def curves(self, stretch: Stretch) -> Curves:
        rows, decisions = stretch.rows, stretch.decisions
        curves = {
            "step": stretch.step.astype(np.float64),
            "time": rows.time,
            "exo": hidden_values(decisions.estimates, self.hidden),
            "smoothed": hidden_values(stretch.smoothed, self.hidden),
            "smoothed_std": hidden_values(stretch.smoothed, self.hidden, STD),
            "drift": decisions.estimates[:, DRIFT],
            "errors": stretch.errors,
            "obs": np.where(stretch.status == IMPLAUSIBLE, np.nan, rows.next_obs)[
                :, :CHARTED_STREAMS
            ],
            "action": rows.action,
            "reward": rows.reward,
            "truth": rows.truth,
        }
        if self.played.advises:
            curves |= {"advice": advice(stretch), "value": decisions.value}
            curves["value_std"] = decisions.value_std
        if stretch.logged:
            curves["logged_exo"] = hidden_values(stretch.logged.estimates, self.hidden)
        return {
            name: values.reshape(len(values), -1) for name, values in curves.items() if values.size
        }

    def add_totals(self, stretch: Stretch) -> None:
        rows, decisions = stretch.rows, stretch.decisions
        online = decisions.estimates[:, ONLINE] > 0
        late = stretch.step >= self.lengths.sum() // 2
        values = {
            "error": stretch.errors[:, 0],
            "smoothed_drift": stretch.smoothed[:, DRIFT],
            "blind_error": stretch.errors[:, 1],
            "drift": np.where(online, decisions.estimates[:, DRIFT], np.nan),
            "reward": rows.reward,
        }
        if self.played.advises:
            values["value"] = np.where(late, decisions.value, np.nan)
            values["value_std"] = np.where(late, decisions.value_std, np.nan)
            values["agreement"] = np.where(late, self.agreement(stretch), np.nan)
        for name, value in values.items():
            self.totals.add(name, rows.stream, value)

    def agreement(self, stretch: Stretch) -> Floats:
        """1 where the advice was the listed action nearest to the logged one."""
        advised, taken = advice(stretch), stretch.rows.action
        nearest = np.full(len(taken), np.inf)
        for option in self.played.controller.actions.values:
            nearest = np.minimum(nearest, np.linalg.norm(taken - option, axis=1))
        distance = np.linalg.norm(taken - advised, axis=1)
        return np.where(np.isfinite(distance + nearest), distance <= nearest, np.nan)

    def add_firsts(self, stretch: Stretch) -> None:
        estimates = stretch.decisions.estimates
        if (epoch := int(estimates[:, EPOCH].max())) > self.epoch:
            self.epoch, self.first_estimate = epoch, None
            self.causal_fits = [AffineFit() for _ in self.causal_fits]
        exists = (estimates[:, COUNT] > 0) & (estimates[:, EPOCH] == self.epoch)
        self.first_estimate = first(self.first_estimate, stretch.step[exists])
        self.first_drift = first(self.first_drift, stretch.step[estimates[:, DRIFT] > 0])
        if logged := stretch.logged:
            # With no learner there are no actions to compare.
            width = ONLINE + logged.action.shape[1] * self.played.advises
            ours, theirs = (
                np.hstack([answers.estimates[:, :ONLINE], answers.action])[:, :width]
                for answers in (stretch.decisions, logged)
            )
            differs = ~np.isclose(ours, theirs, rtol=0, atol=0, equal_nan=True).all(axis=1)
            self.first_difference = first(self.first_difference, stretch.step[differs])

    def add_fits(self, stretch: Stretch, curves: Curves) -> None:
        current = stretch.decisions.estimates[:, EPOCH] == self.epoch
        for place, truth in enumerate(stretch.rows.truth.T):
            self.causal_fits[place].add(curves["exo"][current], truth[current])
            self.smoothed_fits[place].add(curves["smoothed"], truth)


def advice(stretch: Stretch) -> Floats:
    """What exod would have done in each transition: its decision after the one before."""
    before, after = successions(stretch.rows)
    advised = np.full_like(stretch.rows.action, np.nan)
    online = stretch.decisions.estimates[before, ONLINE] > 0
    advised[after[online]] = stretch.decisions.action[before[online]]
    return advised


def first(known: int | None, steps: Ints) -> int | None:
    return int(steps[0]) if known is None and len(steps) else known
