"""Runs trials on this machine's cores or on a Dask cluster, and keeps each result as it arrives."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    ProcessPoolExecutor,
    as_completed,
)
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from zipfile import is_zipfile

import numpy as np
from threadpoolctl import threadpool_limits

from exod.errors import ExodError, InputError
from exod.experiments.plan import Result, Results, Trials
from exod.replay.writing import replacing

Progress = Callable[[int, int], object]  # runs done, out of how many
CONNECT_SECONDS = 10


def gather(
    trials: Trials,
    seeds: range,
    folder: Path,
    workers: AbstractContextManager[Executor],
    progress: Progress,
) -> Results:
    """Run what `folder` does not yet hold. `workers` start only if there is something to do."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: result_paths(trial, seeds, folder) for name, trial in trials.items()}
    runs = {
        paths[name][index]: partial(trial, seed=seed)
        for index, seed in enumerate(seeds)
        for name, trial in trials.items()
    }
    missing = {path: run for path, run in runs.items() if not is_zipfile(path)}
    progress(len(runs) - len(missing), len(runs))
    if missing:
        with workers as executor:
            futures = {executor.submit(perform, run): path for path, run in missing.items()}
            for done, future in enumerate(as_completed(futures), len(runs) - len(missing) + 1):
                with replacing(futures.pop(future)) as draft:
                    draft.write_bytes(future.result())
                progress(done, len(runs))
    return {name: stacked(files) for name, files in paths.items()}


def result_paths(trial: partial[Result], seeds: range, folder: Path) -> list[Path]:
    """Named by all that decides a result, so that other options never pick up a stale one."""
    recipe = (version("exod"), trial.func.__module__, trial.func.__name__, trial.args)
    digest = hashlib.sha256(repr((recipe, trial.keywords)).encode()).hexdigest()[:16]
    return [folder / f"{digest}-{seed}.npz" for seed in seeds]


def perform(run: Callable[[], Result]) -> bytes:
    # Sums would depend on the size of a worker's thread pool.
    threadpool_limits(1)
    packed = BytesIO()
    np.savez_compressed(packed, **run())
    return packed.getvalue()


def stacked(paths: list[Path]) -> dict[str, np.ndarray]:
    results = []
    for path in paths:
        with np.load(path) as fields:
            results.append(dict(fields))
    return {name: np.stack([result[name] for result in results]) for name in results[0]}


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    pool = ProcessPoolExecutor(jobs or cores, multiprocessing.get_context("spawn"), follow_parent)
    try:
        yield pool
    except BrokenExecutor:
        raise ExodError("a worker died, perhaps short of memory; run again to resume") from None
    finally:
        # After an interruption a run may have hours to go, so nobody waits for it.
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown(cancel_futures=True)


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster_workers(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'exod[cluster]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler: {error}") from None
    except OSError:
        raise ExodError(f"no Dask scheduler answers at {address}") from None
    with client:
        for worker, found in client.run(version, "exod", on_error="return").items():
            if found != version("exod"):
                raise ExodError(f"the worker {worker} needs exod {version('exod')}, as here")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker, CancelledError:
            raise ExodError("the cluster lost a run; run again to resume") from None
