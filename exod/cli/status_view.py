"""A daemon's status as a table, and as a live view with sparklines."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from exod_protocol import Unreachable
from exod_protocol.messages import Message

BARS = "▁▂▃▄▅▆▇█"
PLAIN_BARS = "_.-~=+*#"  # for a terminal that is not UTF-8
KEPT_POLLS = 60
NAME_WIDTH = 24

History = dict[str, deque[tuple[float | None, float | None]]]  # each stream's estimate and reward


def printable(text: object) -> str:
    """A name must not be able to move the cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def number(value: float | None, form: str = ".3g") -> str:
    return "-" if value is None else format(value, form)


def standing(stream: Message) -> str:
    if stream.get("phase") is None:
        return "unloaded"
    if stream["phase"] == "warmup":
        return "warm-up"
    return "drift" if stream["drift"] else "steady"


def brief(stream: Message) -> str:
    return f"step {stream['steps']:,}  reward {number(stream['recent_reward'], '.4g')}  {standing(stream)}"


def estimate(stream: Message) -> str:
    if not (exo := stream.get("exo")):
        return "-"
    more = f" +{len(exo) - 1}" if len(exo) > 1 else ""
    return f"{exo[0]:+.2f}±{stream['exo_std'][0]:.2f}{more}"


def error_cut(stream: Message) -> str:
    """The share of the squared prediction error that the estimate removes."""
    known = stream.get("exo") and stream.get("blind_error")
    return number(1 - stream["error"] / stream["blind_error"] if known else None, ".0%")


def age(seconds: float | None) -> str:
    for unit, size in (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1)):
        if seconds is not None and (seconds >= size or unit == "s"):
            return f"{max(seconds, 0) // size:.0f}{unit}"
    return "-"


def sparkline(values: Sequence[float | None], bars: str = BARS) -> str:
    known = [value for value in values if value is not None and math.isfinite(value)]
    low, high = min(known, default=0), max(known, default=0)
    scale = (len(bars) - 1) / (high - low) if high > low else 0
    return "".join(
        bars[round((v - low) * scale)] if v in known and v is not None else " " for v in values
    )


# Heading, cell, and the least terminal width at which the live view has room for it.
COLUMNS: list[tuple[str, Callable[[Message], str], int]] = [
    ("Mode", lambda s: s.get("mode", "-") + (" frozen" if s.get("frozen") else ""), 110),
    ("State", standing, 0),
    ("Steps", lambda s: number(s.get("steps"), ","), 0),
    ("Idle", lambda s: age(s.get("idle_seconds")), 100),
    ("Error cut", error_cut, 100),
    ("Estimate", estimate, 0),
    ("Reward", lambda s: number(s.get("recent_reward"), ".4g"), 0),
]


def table(streams: list[Message], console: Console, history: History | None) -> Table:
    columns = [column for column in COLUMNS if history is None or column[2] <= console.width]
    view = Table(box=None, pad_edge=False, header_style="bold")
    view.add_column(
        "Stream", overflow="fold", max_width=NAME_WIDTH if history is not None else None
    )
    for heading, _, _ in columns:
        view.add_column(
            heading, justify="left" if heading in ("Mode", "State") else "right", no_wrap=True
        )
    rows = [[printable(s["stream"]), *(cell(s) for _, cell, _ in columns)] for s in streams]
    if history is not None:
        used = sum(
            min(max(map(len, cells)), NAME_WIDTH) + 2
            for cells in zip([c.header for c in view.columns], *rows)
        )
        length = max(min((console.width - used - 2) // 2, KEPT_POLLS), 4)
        bars = BARS if console.encoding.startswith("utf") else PLAIN_BARS
        view.add_column("Estimate", style="cyan", no_wrap=True, width=length)
        view.add_column("Reward", style="green", no_wrap=True, width=length)
        for row, stream in zip(rows, streams, strict=True):
            row += [
                sparkline(past[-length:], bars)
                for past in zip(*history[stream["stream"]], strict=True)
            ]
    for row in rows:
        view.add_row(*map(Text, row))
    return view


def page(status: Message, console: Console, history: History | None = None) -> Group:
    trouble = [Text(f"Trouble: {printable(note)}", style="bold red") for note in status["trouble"]]
    streams = status["streams"]
    if history is not None:
        streams = streams[: max(console.height - len(trouble) - 4, 1)]
    totals = ", ".join(
        f"{count:,} {name.replace('_', ' ')}" for name, count in status["totals"].items()
    )
    total = status["totals"].get("streams", 0)
    rest = (
        [Text(f"and {total - len(streams):,} more")]
        if 0 < len(streams) < total and len(streams) > 1
        else []
    )
    body = table(streams, console, history) if streams else Text("No stream is open.")
    return Group(Text(totals, style="dim"), *trouble, body, *rest)


def show(status: Message) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 1_000  # a pipe has no edge to fold names at
    console.print(page(status, console))


def polls(ask: Callable[[], Message], interval: float) -> Iterator[Message]:
    """Until Ctrl-C. Once the daemon has answered, its absence is news rather than a failure."""
    status = ask()
    with suppress(KeyboardInterrupt):
        while True:
            yield status
            time.sleep(interval)
            try:
                status = ask()
            except Unreachable as error:
                status = {"streams": [], "models": [], "totals": {}, "trouble": [str(error)]}


def watch(statuses: Iterator[Message]) -> None:
    console = Console()
    history: History = {}
    with Live(console=console, auto_refresh=False) as live:
        for status in statuses:
            if status["streams"]:
                history = remembered(history, status["streams"])
            view = page(status, console, history)
            live.update(view, refresh=True) if console.is_terminal else console.print(view)


def remembered(history: History, streams: list[Message]) -> History:
    """With this poll added, and without the streams that have gone."""
    kept: History = {}
    for stream in streams:
        past = kept[stream["stream"]] = history.get(stream["stream"], deque(maxlen=KEPT_POLLS))
        past.append((next(iter(stream.get("exo") or ()), None), stream.get("recent_reward")))
    return kept
