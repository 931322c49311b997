"""exod against do-mpc with the true equations: python -m benchmarks.peers.mpc [--wind FILE].

do-mpc gets the same readings, through an extended Kalman filter that also estimates the load. Its
price on moves is the best of three on a seed of its own. Only its solver is timed.
"""

import argparse
import warnings
from time import perf_counter
from types import SimpleNamespace

import casadi
import numpy as np

from benchmarks.control_runs import WATCHED, controller_for, run, tuned
from benchmarks.peers.equations import equations_of
from benchmarks.tracking import header, row, seeds
from exod.traces import read_column

with warnings.catch_warnings(action="ignore"):
    import do_mpc

PLANTS = "dryer column tclab pcgym-reactor pcgym-tanks three-lags fouling level"
MOVE_PRICES = 0.003, 0.03, 0.3
# The load's level and slope, which give it unit variance.
PERSISTENCE, DAMPING, SLOPE_VARIANCE = 0.985, 0.92, 2.3e-4


class Peer:
    """Has as much of a Controller's interface as `run` uses."""

    def __init__(self, name, plant, move_price):
        plant.reset()
        equations, self.plant = equations_of(name, plant), plant
        model = do_mpc.model.Model("discrete")
        x = model.set_variable("_x", "x", (len(equations.first) + 2, 1))
        u = model.set_variable("_u", "u", (len(plant.usual_action), 1))
        wanted = model.set_variable("_tvp", "wanted", u.shape)
        *state, load, slope = casadi.vertsplit(x)
        moved = equations.advance(state, casadi.vertsplit(u), load)
        after = casadi.vertcat(*moved, PERSISTENCE * load + slope, DAMPING * slope)
        readings = casadi.vertcat(*equations.read(state))
        self.predict = casadi.Function("f", [x, u], [after, casadi.jacobian(after, x)])
        self.read = casadi.Function("h", [x], [readings, casadi.jacobian(readings, x)])
        spans = np.ptp(np.array(plant.setpoint_range), axis=0)
        errors = (readings[plant.objective["targets"]] - wanted) / spans
        model.set_expression("cost", casadi.sumsqr(errors))
        model.set_rhs("x", after)
        model.setup()
        self.mpc = self.solver(model, equations.horizon, move_price)
        self.x, self.noise = np.array([*equations.first, 0.0, 0.0]), np.square(equations.noise)
        self.process = np.diag([0.0] * (len(self.x) - 1) + [SLOPE_VARIANCE])
        self.covariance = np.diag(np.append((0.01 * self.x[:-2]) ** 2 + 1e-4, [1.0, 1e-3]))
        self.controls, self.seconds = False, []

    def solver(self, model, horizon, move_price):
        mpc, low, high = do_mpc.controller.MPC(model), *self.plant.actions.values()
        mpc.settings.n_horizon, mpc.settings.t_step = horizon, 1.0
        mpc.settings.supress_ipopt_output()
        mpc.set_objective(mterm=model.aux["cost"], lterm=model.aux["cost"])
        mpc.set_rterm(u=move_price / np.subtract(high, low) ** 2)
        mpc.bounds["lower", "_u", "u"], mpc.bounds["upper", "_u", "u"] = np.array([low, high])
        self.wanted = mpc.get_tvp_template()
        mpc.set_tvp_fun(lambda time: self.wanted)
        mpc.setup()
        return mpc

    def set_mode(self, stream, mode):
        self.controls, self.mpc.x0, self.mpc.u0 = True, self.x, np.array(self.last)
        self.mpc.set_initial_guess()

    def reset(self, obs, **told):
        return None

    def step(self, obs, action, setpoints, fallback):
        self.last = action
        x, transition = map(np.array, self.predict(self.x, action))
        covariance = transition @ self.covariance @ transition.T + self.process
        seen = [place for place, value in enumerate(obs) if value is not None]
        expected, reader = (np.array(part)[seen] for part in self.read(x))
        spread = reader @ covariance @ reader.T + np.diag(self.noise[seen])
        gain = covariance @ reader.T @ np.linalg.inv(spread)
        self.x = x[:, 0] + gain @ (np.array([obs[i] for i in seen]) - expected[:, 0])
        self.covariance = covariance - gain @ spread @ gain.T
        if not self.controls:
            return None
        self.wanted["_tvp", :, "wanted"] = setpoints
        started = perf_counter()
        chosen = self.mpc.make_step(self.x)[:, 0]
        self.seconds.append(perf_counter() - started)
        return SimpleNamespace(action=chosen.tolist(), source="policy")


def best_price(name, wind):
    def error(price):
        peer = Peer(name, tuned(name, 0, **wind), price)
        return run(tuned(name, 0, **wind), peer, handover=100, steps=550).error(100)

    return min(MOVE_PRICES, key=error)


def compared(name, seed, price, wind):
    plant, peer = tuned(name, seed, **wind), Peer(name, tuned(name, seed, **wind), price)
    ours = run(plant, controller_for(plant, seed), seed=seed)
    theirs = run(tuned(name, seed, **wind), peer, seed=seed)
    loop = run(tuned(name, seed, loop_gain=1.0, **wind))
    return (
        ours.error(WATCHED) / theirs.error(WATCHED),
        theirs.error(WATCHED) / loop.error(WATCHED),
        theirs.travel(WATCHED) / loop.travel(WATCHED),
        1e6 * np.median(ours.seconds[WATCHED:]),
        1e6 * ours.seconds[WATCHED:].mean(),
        1e6 * np.mean(peer.seconds),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=PLANTS.split(), metavar="PLANT")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--wind", help="a CSV file of wind speeds, for the load")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)  # of casadi's, on NumPy's functions
    wind = {"series": read_column(options.wind, "ux")} if options.wind else {}
    times = "exod, median µs", "exod, mean µs with refits", "do-mpc, mean µs"
    header("Plant", "exod's error over do-mpc's", "do-mpc's over the PI's", "Its travel", *times)
    for name in options.only:
        price = best_price(name, wind)
        figures = np.median([compared(name, s, price, wind) for s in seeds(options.seeds)], axis=0)
        row(name, *(f"{x:.2f}" for x in figures[:3]), *(f"{x:,.0f}" for x in figures[3:]))


if __name__ == "__main__":
    main()
