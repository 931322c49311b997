"""A measured log with one column left out: how well is that column found again?

python -m benchmarks.tracking_logs FILE --obs T1,T2 --action Q1 --left-out Q2
"""

import argparse
from itertools import product

import numpy as np
from scipy.signal import lfilter

from exod import Controller
from exod.estimation.estimates import MEAN
from exod.plant.transitions import FOLLOWS, Transitions
from exod.traces import read_column

ORDERS, SMOOTHING_STEPS = (1, 3, 10), (5, 20, 60)
SETTLED = 50


def correlation(estimates, truth):
    design = np.column_stack([estimates, np.ones(len(truth))])[SETTLED:]
    fitted = design @ np.linalg.lstsq(design, truth[SETTLED:], rcond=None)[0]
    return fitted.std() / truth[SETTLED:].std()


def arx_residual(run, order, steps):
    """Fitted on the whole log, and then smoothed causally."""
    inputs = np.hstack([run.obs, run.action])
    padded = np.vstack([np.repeat(inputs[:1], order, axis=0), inputs])
    past = [padded[order - lag : len(padded) - lag] for lag in range(order)]
    design = np.column_stack([*past, np.ones(len(inputs))])
    residual = run.next_obs - design @ np.linalg.lstsq(design, run.next_obs, rcond=None)[0]
    return lfilter([1 / steps], [1, 1 / steps - 1], residual, axis=0)


def exod_estimates(run, inputs):
    """The final model's, which is also fitted on the whole log and then run causally."""
    options = {"mode": "observe", "settings": {"learner": "none"}, "inputs": inputs}
    controller = Controller(run.obs.shape[1], run.action[:1], **options)
    controller.step_many(run.obs, run.action, run.next_obs)
    controller.tracker.fit_now()
    return controller.tracker.retrack(run)[:, MEAN : MEAN + controller.tracker.model.k]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    for option in ("--obs", "--action", "--input", "--left-out"):
        parser.add_argument(option, type=lambda text: text.split(","), default=[])
    options = parser.parse_args()

    def table(names):
        columns = [read_column(options.file, name) for name in names]
        return np.column_stack(columns or [0 * read_column(options.file, options.obs[0])])

    obs, truth = table(options.obs + options.input), table(options.left_out)[:-1, 0]
    flags = np.full(len(truth), FOLLOWS)
    run = Transitions(0 * flags, obs[:-1], table(options.action)[:-1], obs[1:], flags)
    ours = correlation(exod_estimates(run, list(range(len(options.obs), obs.shape[1]))), truth)
    rivals = [
        correlation(arx_residual(run, *settings)[:, : len(options.obs)], truth)
        for settings in product(ORDERS, SMOOTHING_STEPS)
    ]
    print(f"exod {ours:.2f}; ARX residual: median {np.median(rivals):.2f}, best {max(rivals):.2f}")


if __name__ == "__main__":
    main()
