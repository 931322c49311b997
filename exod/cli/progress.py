"""Progress bars. They go to standard error, and leave nothing behind."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def bars() -> Progress:
    """Each task needs a `note` field, which is shown after its bar."""
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )


@contextmanager
def stages() -> Iterator[Callable[[str], Callable[[float], None]]]:
    """One bar for work in stages. Starting a stage gives the function to tell the fraction done."""
    with bars() as progress:

        def start(name: str) -> Callable[[float], None]:
            for finished in progress.task_ids:
                progress.remove_task(finished)
            task = progress.add_task(name, total=1.0, note="")
            return lambda fraction: progress.update(task, completed=fraction)

        yield start


class Milestones:
    """A bar on a terminal. Anywhere else, such as a CI log, a line for each fifth of the way."""

    def __init__(self, progress: Progress, name: str, total: int) -> None:
        self.progress, self.name, self.total = progress, name, total
        self.task = progress.add_task(name, total=total or None, note="")
        self.fifths = 0

    def update(self, done: int, note: str) -> None:
        self.progress.update(self.task, completed=done, note=note)
        if (
            self.progress.disable
            and self.total
            and (fifths := 5 * done // self.total) > self.fifths
        ):
            self.fifths = fifths
            print(f"{self.name}: {note}", file=sys.stderr)
