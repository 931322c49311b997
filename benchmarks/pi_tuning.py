"""PI gains of least absolute error, searched on the true plant: python -m benchmarks.pi_tuning."""

import argparse

import numpy as np
from scipy.optimize import minimize

from benchmarks.control_runs import run, with_gains
from benchmarks.process_plants import PROCESSES
from exod.traces import read_column

SEEDS, STEPS = (0, 1), 3000


def tuned_gains(build):
    plant = build(0)
    first = np.array([plant.proportional_gains, plant.integral_gains])

    def error(logs):
        gains = first * np.exp(logs).reshape(first.shape)
        plants = (with_gains(build(seed, loop_gain=1.0), gains) for seed in SEEDS)
        return np.mean([run(plant, steps=STEPS).error(0) for plant in plants])

    simplex = np.vstack([np.zeros(first.size), 0.5 * np.eye(first.size)])
    options = {"initial_simplex": simplex, "xatol": 0.03, "fatol": 1e-4, "maxfev": 30 * first.size}
    found = minimize(error, simplex[0], method="Nelder-Mead", options=options).x
    return [[float(f"{g:.3g}") for g in row] for row in first * np.exp(found).reshape(first.shape)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", nargs="+", choices=PROCESSES)
    parser.add_argument("--wind", help="a CSV file of wind speeds, for the load")
    options = parser.parse_args()
    wind = {"series": read_column(options.wind, "ux")} if options.wind else {}
    for name in options.plants:
        gains = tuned_gains(lambda seed, name=name, **more: PROCESSES[name](seed, **wind, **more))
        print(f'"{name}": {gains},', flush=True)


if __name__ == "__main__":
    main()
