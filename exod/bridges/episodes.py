"""Returns and lengths of the latest episodes, by which Gymnasium's environments are judged."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from statistics import fmean

from exod.bridges.simulator import Step

SCORED_EPISODES = 10


class Episodes:
    def __init__(self) -> None:
        self.latest: deque[tuple[float, int]] = deque(maxlen=SCORED_EPISODES)

    def watch(self, steps: Iterator[tuple[int, Step]]) -> Iterator[Step]:
        """Pass on the steps of several environments, each given with its index."""
        returns: dict[int, float] = defaultdict(float)
        lengths: Counter[int] = Counter()
        for index, step in steps:
            returns[index] += step.reward
            lengths[index] += 1
            if step.terminated or step.truncated:
                self.latest.append((returns.pop(index), lengths.pop(index)))
            yield step

    def summary(self) -> str:
        if not self.latest:
            return "No episode has ended."
        total, length = map(fmean, zip(*self.latest, strict=True))
        return f"The last {len(self.latest)} episodes: mean return {total:.4g}, {length:.0f} steps."
