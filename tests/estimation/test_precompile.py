"""No kernel is compiled in mid-run. A fresh process is needed, as other tests call kernels too."""

import subprocess
import sys

import numpy as np
from numba.core.dispatcher import Dispatcher

from exod.estimation.precompile import precompile
from tests.estimation.runs import fed, simulated, sine, tracker_for


def signatures():
    modules = [module for name, module in sys.modules.items() if name.startswith("exod.")]
    values = [value for module in modules for value in vars(module).values()]
    return {v.__name__: len(v.signatures) for v in values if isinstance(v, Dispatcher)}


def compiled_late():
    precompile()
    before = signatures()
    truth = np.column_stack([sine(800, 200), sine(800, 310)])
    for width, kind in [(1, "filter"), (10, "filter"), (5, "embedding"), (2, "paper")]:
        run = simulated(lambda obs, a, v: np.resize(v * a, len(obs)) + v[0], truth, width, 2)
        tracker = tracker_for(run, tracker=kind, first_fit=300, embedding_frequencies=4)
        fed(tracker, run)
        tracker.resume(tracker.state(), tracker.labelled_samples())
        tracker.predict(run.obs, run.action, tracker.retrack(run, smooth=True)[:, :2])
        fed(tracker, run._replace(stream=run.stream[:1]))
    return [name for name, count in signatures().items() if count != before[name]]


def test_precompile_reaches_every_signature():
    code = f"from tests.estimation.test_precompile import *; print({compiled_late.__name__}())"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
