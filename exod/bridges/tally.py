"""How a simulator's run is going, and its log."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
lazy import polars as pl  # slow to import, and most runs keep no log

from exod.bridges.simulator import Step
from exod.dynamics.model import MAX_HIDDEN
from exod.numeric.arrays import Floats
from exod.replay.affine_map import AffineFit
from exod_protocol import ClientError, Decision
lazy from exod.replay.writing import write_table
lazy from exod.traces.spool import Spool

SCORED_STEPS = 8_000
SCORED_SHARE = 0.4


class RunTally:
    """Keeps the latest steps, to say how the run is going."""

    def __init__(self) -> None:
        self.latest: deque[Step] = deque(maxlen=SCORED_STEPS)
        self.count = 0
        self.started = time.monotonic()

    def go(
        self, source: Iterator[Step], rate: float | None, show: Callable[[], None]
    ) -> Iterator[Step]:
        """Ctrl-C ends the run early, and keeps what there is."""
        shown = self.started
        with suppress(KeyboardInterrupt):
            for self.count, step in enumerate(source, 1):
                self.latest.append(step)
                yield step
                now = time.monotonic()
                if now > shown + 0.25:
                    shown = now
                    show()
                if rate:
                    time.sleep(max(self.started + self.count / rate - now, 0))

    def last(self, count: int) -> list[Step]:
        return list(islice(reversed(self.latest), count))

    def note(self) -> str:
        recent = self.last(1_000)
        reward = np.mean([step.reward for step in recent])
        return f"step {self.count:,}  reward {reward:.4g}  {standing(recent[0].decision)}"

    def summary(self) -> str:
        seconds = time.monotonic() - self.started
        lines = [f"{self.count:,} steps in {seconds:.1f} s ({self.count / seconds:,.0f} a second)."]
        if scored := self.last(round(SCORED_SHARE * self.count)):
            decision = scored[0].decision
            lines += [
                f"Over the last {len(scored):,} steps:",
                f"  mean reward  {np.mean([step.reward for step in scored]):.4g}",
                *(
                    f"  correlation  {value:.3f} with the true hidden value"
                    for value in correlations(scored)
                ),
                f"At the end: {standing(decision)}.",
            ]
            if decision.value is not None:
                lines.append(f"The state's value: {decision.value:.4g} ± {decision.value_std:.2g}.")
        return "\n".join(lines)


def standing(decision: Decision) -> str:
    if decision.phase == "warmup":
        return "warming up"
    return "tracking drift" if decision.drift else "no drift"


def estimates(steps: list[Step]) -> Floats:
    """(steps, hidden), and NaN where there is no estimate."""
    exo = np.full((len(steps), MAX_HIDDEN), np.nan)
    for row, step in zip(exo, steps, strict=True):
        row[: len(step.decision.exo)] = step.decision.exo
    return exo


def correlations(steps: list[Step]) -> Iterator[float]:
    """For each true value, with the best affine map of the estimate in its latest meaning."""
    epoch = max(step.decision.exo_epoch for step in steps)
    steps = [step for step in steps if step.decision.exo_epoch == epoch]
    for truth in np.column_stack([np.array([step.truth for step in steps])]).T:
        fit = AffineFit()
        fit.add(estimates(steps), truth)
        if fitted := fit.map():
            yield fitted.correlation


def write_log(path: Path, steps: Iterator[Step]) -> None:
    """A table that `exod replay` reads with no options."""
    chunks: Spool[dict[str, Floats]] = Spool()
    hidden = 1
    failures: list[ClientError] = []
    steps = until_failure(steps, failures)
    while chunk := list(islice(steps, SCORED_STEPS)):
        chunks.append(log_columns(chunk))
        hidden = max(hidden, len(chunk[-1].decision.exo))
    unused = [f"exo_{place}" for place in range(hidden, MAX_HIDDEN)]
    if chunks:
        write_table(path, (pl.DataFrame(chunk, nan_to_null=True).drop(unused) for chunk in chunks))
    if failures:
        raise failures[0]


def until_failure(steps: Iterator[Step], failures: list[ClientError]) -> Iterator[Step]:
    """Losing the daemon should not lose the log so far."""
    try:
        yield from steps
    except ClientError as failure:
        failures.append(failure)


def log_columns(steps: list[Step]) -> dict[str, Floats]:
    fields = dict(zip(Step._fields, zip(*steps, strict=True), strict=True))
    del fields["decision"]
    if steps[0].setpoints is None:
        del fields["setpoints"]
    columns = {}
    for name, values in (fields | {"exo": estimates(steps)}).items():
        array = np.array(values)
        if name in ("reward", "terminated", "truncated"):
            columns[name] = array
        else:
            parts = np.column_stack([array]).T.astype(np.float64, order="C")
            columns |= {f"{name}_{place}": part for place, part in enumerate(parts)}
    return columns
