"""Long trials of the daemon. A lost step or a crash fails an assertion; the rest is printed."""

import argparse

from benchmarks.daemon_tools import print_table
from benchmarks.soak import trials
from benchmarks.soak.kills import kills

PARTS = {
    "kills": (kills, 200),
    "malformed": (trials.malformed_requests, 100_000),
    "endurance": (trials.endurance, 5_000_000),
    "restart": (trials.restart, 25_000),
    "stalls": (trials.stalls, 25_000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the full sizes")
    flags = parser.parse_args()
    for name in flags.parts or PARTS:
        trial, size = PARTS[name]
        print_table([name.capitalize(), "Result"], trial(round(size * flags.scale)).items())
