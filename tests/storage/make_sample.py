"""Writes the stored sample anew: python -m tests.storage.make_sample

A change that needs this breaks existing state folders, so it needs a new format version too.
"""

import shutil
from pathlib import Path

from tests.daemon.bench import Bench

SAMPLE = Path(__file__).parent / "sample"

if __name__ == "__main__":
    shutil.rmtree(SAMPLE, ignore_errors=True)
    bench = Bench(SAMPLE, checkpoint_every=6)
    bench.open(), bench.run(1, 8)
    bench.crash()
