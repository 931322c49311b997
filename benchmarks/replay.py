"""Replay, through the installed commands: agreement with live, a start from a log, and scale.

python -m benchmarks.replay [live] [start] [scale] [gusts --wind FILE]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl

import exod_sims
from exod.experiments.demo.runs import await_ready, serve
from exod.replay.affine_map import AffineFit
from exod.replay.writing import write_table

EXOD = [sys.executable, "-m", "exod"]
TILE = 62_800  # whole episodes, and very nearly whole periods of the wind
Row = tuple[object, ...]


def exod(*arguments: object) -> str:
    command = [*EXOD, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def daemon(folder: Path) -> Iterator[str]:
    with closing(serve(folder)) as child:
        yield await_ready(child)["bind"]


def simulated(endpoint: str, log: Path, *arguments: object) -> pl.DataFrame:
    exod("sim", *arguments, "--connect", endpoint, "--stream", log.stem, "--out", log)
    return pl.read_parquet(log)


def correlation(frame: pl.DataFrame, truth: pl.Series, name: str = "exo") -> str:
    fit = AffineFit()
    fit.add(frame.select(rf"^{name}_\d$").to_numpy(), truth.to_numpy())
    return f"{fitted.correlation:.3f}" if (fitted := fit.map()) else "none"


def random_log(seed: int, steps: int) -> pl.DataFrame:
    plant, rng, rows = exod_sims.make("gale", seed), np.random.default_rng(seed), []
    truncated = True
    for action in rng.choice(plant.actions, steps):
        if truncated:
            obs, _ = plant.reset()
        next_obs, reward, _, truncated, info = plant.step(action)
        rows.append((*obs, action, reward, *next_obs, truncated, info["hidden"]))
        obs = next_obs
    names = "obs_0 obs_1 obs_2 action reward next_obs_0 next_obs_1 next_obs_2 truncated truth"
    return pl.DataFrame(np.array(rows), schema=names.split())


def live(folder: Path, flags: argparse.Namespace) -> Iterator[Row]:
    yield "Seed", "Live", "As a plain log", "In hindsight", "Journal is exact", "Export is exact"
    with daemon(folder) as endpoint:
        for seed in flags.seeds:
            log, out, state = (
                folder / f"live{seed}.parquet",
                folder / "out.parquet",
                folder / "state",
            )
            run = simulated(endpoint, log, "gale", "--seed", seed, "--steps", flags.steps)
            exod("replay", log, "--no-learn", "--out", out)
            exod("export", log.stem, "--state", state, "--out", folder / "export.csv")
            sources = [(log.stem, "--state", state), (folder / "export.csv",)]
            exact = [json.loads(exod("replay", *s, "--json"))["reproduced"] for s in sources]
            truth, replayed = run["truth_0"], pl.read_parquet(out)
            causal = [correlation(frame, truth) for frame in (run, replayed)]
            yield seed, *causal, correlation(replayed, truth, "smoothed"), *exact


def start(folder: Path, flags: argparse.Namespace) -> Iterator[Row]:
    yield "Seed", "Reward in the log", "First 2,000 steps, from the log", "From nothing"
    with daemon(folder) as endpoint:
        for seed in flags.seeds:
            log, model = random_log(seed, flags.steps), folder / f"from{seed}.exod"
            log.write_csv(folder / "log.csv")
            exod("replay", folder / "log.csv", "--save-model", model)
            exod("model", "import", model, "--state", folder / "state")
            gale = ("gale", "--seed", seed + 1000, "--steps", 2000, "--option", "phase=2")
            warm = simulated(endpoint, folder / f"warm{seed}.parquet", *gale, "--model", model.stem)
            cold = simulated(endpoint, folder / f"cold{seed}.parquet", *gale)
            yield seed, *(f"{run['reward'].mean():.1f}" for run in (log, warm, cold))


def gusts(folder: Path, flags: argparse.Namespace) -> Iterator[Row]:
    yield "Seed", "Correlation, last 8,000 steps", "Mean reward"
    with daemon(folder) as endpoint:
        for seed in flags.seeds:
            wind = ("gusts", "--csv", flags.wind, "--column", flags.column, "--seed", seed)
            run = simulated(endpoint, folder / f"gusts{seed}.parquet", *wind).tail(8000)
            yield seed, correlation(run, run["truth_0"]), f"{run['reward'].mean():.1f}"


def scale(folder: Path, flags: argparse.Namespace) -> Iterator[Row]:
    """The whole command: reading, tracking, hindsight, the table and the report."""
    yield "Rows", "Seconds", "CPU seconds", "Transitions a second", "Peak memory, MB"
    tile, log = random_log(flags.seeds[0], TILE), folder / f"log.{flags.format}"
    for rows in flags.rows:
        write_table(log, (tile.head(rows - done) for done in range(0, rows, TILE)))
        outputs = ["--out", folder / f"out.{flags.format}", "--report", folder / "report.html"]
        started = time.perf_counter()
        with subprocess.Popen([*EXOD, "replay", log, *outputs], stdout=subprocess.DEVNULL) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit("replay failed")
        seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        figures = (rows, seconds, cpu, rows / seconds, usage.ru_maxrss / 1024)
        yield tuple(f"{figure:,.0f}" for figure in figures)


def main() -> None:
    parts = {part.__name__: part for part in (live, start, gusts, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["live", "start", "scale"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[100, 101, 102])
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--wind", type=Path, help="a file of measured wind, for gusts")
    parser.add_argument("--column", default="ux")
    flags = parser.parse_args()
    for name in flags.parts:
        with tempfile.TemporaryDirectory() as folder:
            for count, row in enumerate(parts[name](Path(folder), flags)):
                print("|", " | ".join(map(str, row)), "|", flush=True)
                if count == 0:
                    print("| --- " * len(row) + "|")
        print()


if __name__ == "__main__":
    main()
