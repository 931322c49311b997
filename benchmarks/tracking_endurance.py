"""Ten million steps of `gale`, a million of them identical."""

import argparse

import numpy as np

from benchmarks.tracking import estimates_of, header, new_tracker, random_run, row, score_of
from exod.estimation import estimates as column
from exod.plant.transitions import Transitions
from exod_sims import make

CHUNK = 100_000


def all_finite(state):
    if isinstance(state, dict):
        # A label is NaN until a fit has given it.
        return all(all_finite(value) for name, value in state.items() if name != "labels")
    return state is None or bool(np.isfinite(state).all())


def report(steps, tracker, out, truth):
    slope, offset = np.polyfit(truth[1000:8000, 0], out[1000:8000, column.MEAN], 1)
    correlation, epoch = score_of(out, truth).correlation, int(out[-1, column.EPOCH])
    cells = f"{correlation:.3f}", f"{slope:.2f}·v {offset:+.2f}", epoch, tracker.fits
    row(f"{steps:,}", *cells, "yes" if all_finite(tracker.state()) else "no")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000_000)
    parser.add_argument("--identical", type=int, default=1_000_000)
    parser.add_argument("--distinct", type=int, default=10, help="chunks simulated, then looped")
    options = parser.parse_args()
    plant, chunks = make("gale", 100), options.steps // CHUNK
    runs = [random_run(plant, seed, CHUNK) for seed in range(min(options.distinct, chunks))]
    tracker = new_tracker(runs[0][0])
    standstill = range(chunks // 2, chunks // 2 + options.identical // CHUNK)
    header("From step", "Correlation", "`exo`", "Epoch", "Fits by then", "State finite")
    for chunk in range(chunks):
        run, truth = runs[chunk % len(runs)]
        if chunk in standstill:
            run = Transitions(*(np.repeat(part[:1], CHUNK, axis=0) for part in runs[0][0]))
        out = estimates_of(tracker, run)
        if chunk in (0, standstill.start - 1, standstill.stop, chunks - 1):
            report(chunk * CHUNK, tracker, out, truth)


if __name__ == "__main__":
    main()
