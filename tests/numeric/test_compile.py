import os
import subprocess
import sys

import numpy as np
from scipy import stats

from exod.numeric.random import generator, normal, uniform

HEADER = "from exod.numeric.compile import kernel\n"


def run_caller(folder, cache):
    script = "import caller; print(caller.outer(), sum(caller.outer.stats.cache_hits.values()))"
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=env).split()


def test_the_cache_is_used_but_survives_edits_and_damage(tmp_path):
    caller = "from callee import inner\n@kernel\ndef outer(): return inner()\n"
    (tmp_path / "caller.py").write_text(HEADER + caller)
    (tmp_path / "callee.py").write_text(HEADER + "@kernel\ndef inner(): return 1\n")
    cache = tmp_path / "cache"
    assert run_caller(tmp_path, cache) == [b"1", b"0"]
    assert run_caller(tmp_path, cache) == [b"1", b"1"]
    (tmp_path / "callee.py").write_text(HEADER + "@kernel\ndef inner(): return 2\n")
    assert run_caller(tmp_path, cache) == [b"2", b"0"]
    for index in cache.rglob("*.nbi"):
        index.write_bytes(index.read_bytes()[:40])
    assert run_caller(tmp_path, cache) == [b"2", b"0"]


def test_random_draws_follow_their_distributions():
    rng = generator(0)
    assert stats.kstest([uniform(rng) for _ in range(5000)], "uniform").pvalue > 0.01
    draws = np.array([normal(rng) for _ in range(5000)])
    assert stats.kstest(draws, "norm").pvalue > 0.01
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.05
