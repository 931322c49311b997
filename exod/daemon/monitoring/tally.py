"""Counts for monitoring, in plain fields so that keeping them costs next to nothing."""

from bisect import bisect_left
from collections import Counter
from time import time

from exod_protocol.errors import CODES

LATENCY_BOUNDS = (25e-6, 50e-6, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.05, 0.25, 1.0, 5.0)


class Tally:
    def __init__(self) -> None:
        self.started = time()
        self.decisions = 0  # resets and steps applied
        self.refusals = Counter(dict.fromkeys(CODES, 0))
        self.dropped_replies = 0
        self.failed_fits = 0
        self.latency_counts = [0] * (len(LATENCY_BOUNDS) + 1)  # not cumulative
        self.latency_seconds = 0.0

    def replied(self, seconds: float) -> None:
        self.latency_counts[bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self.latency_seconds += seconds
