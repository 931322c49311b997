"""What a model earns after a part is refitted from the core: python -m benchmarks.upgrade"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy

import numpy as np

import exod_sims
from exod import Controller
from exod.control.loop import run

CASES = [("gale", 3000, False), ("gale", 3000, True), ("gale", 25_000, False), ("toy", 3000, False)]
REFITTED = [(), ("tracker",), ("tracker", "policy")]


def trial(name, steps, frozen, seed):
    """For each of REFITTED, the next 2,000 steps' mean reward and the seconds to restore."""
    plant = exod_sims.make(name, seed)
    trained = Controller(plant.obs_dim, plant.actions, seed=seed)
    run(plant, trained, steps)
    trained.frozen, results = frozen, []
    state = trained.state()
    for refitted in REFITTED:
        kept = {key: part for key, part in state["parts"].items() if key not in refitted}
        controller, started = Controller(plant.obs_dim, plant.actions, seed=seed), time.monotonic()
        controller.restore(state | {"parts": kept})
        seconds = time.monotonic() - started
        results.append((run(deepcopy(plant), controller, 2000).reward.mean(), seconds))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(200, 200 + parser.parse_args().seeds)
    print("| Trained on | Kept | Tracker refitted | Policy too | Seconds for both |")
    print("| --- " * 5 + "|")
    with ProcessPoolExecutor() as pool:
        for name, steps, frozen in CASES:
            futures = [pool.submit(trial, name, steps, frozen, seed) for seed in seeds]
            rewards, seconds = np.transpose([future.result() for future in futures])
            cells = " | ".join(f"{np.median(row):.3g} ({row.min():.3g})" for row in rewards)
            case = f"`{name}`, {steps:,} steps{', frozen' * frozen}"
            print(f"| {case} | {cells} | {np.median(seconds[-1]):.1f} |", flush=True)


if __name__ == "__main__":
    main()
