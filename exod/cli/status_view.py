"""A daemon's status as a table, and as a live view with sparklines."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from exod.wording import forecast_text, response_text
from exod_protocol import Unreachable
from exod_protocol.messages import Message

BARS = "▁▂▃▄▅▆▇█"
PLAIN_BARS = "_.-~=+*#"  # for a terminal that is not UTF-8
LONGEST_SPARKLINE = 60
NAME_WIDTH = 24
MOST_REMARKS = 3  # in the live view
TRENDS = (("Estimate", "exo", "cyan"), ("Reward", "reward", "green"))


def printable(text: object) -> str:
    """A name must not be able to move the cursor."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def number(value: float | None, form: str = ".4g") -> str:
    return "-" if value is None else format(value, form)


def standing(stream: Message) -> str:
    if stream["phase"] == "warmup":
        return "warm-up"
    if stream.get("advice"):
        return "unclear"
    return "drift" if stream["drift"] else "steady"


def brief(stream: Message) -> str:
    return f"step {stream['steps']:,}  reward {number(stream['recent_reward'])}  {estimate(stream)}"


def estimate(stream: Message) -> str:
    if not (exo := stream["exo"]):
        return "-"
    more = f" (+{len(exo) - 1})" if len(exo) > 1 else ""
    return f"{exo[0]:+.2f}±{stream['exo_std'][0]:.2f}{more}"


def error_cut(stream: Message) -> str:
    """The share of the squared prediction error that the estimate removes."""
    known = stream["exo"] and stream["blind_prediction_error"]
    return number(
        1 - stream["prediction_error"] / stream["blind_prediction_error"] if known else None, ".0%"
    )


def age(seconds: float) -> str:
    units = (("d", 86_400), ("h", 3_600), ("m", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), ("s", 1))
    return f"{seconds // size:.0f}{unit}"


def sparkline(values: Sequence[float | None], bars: str = BARS) -> str:
    known = [value for value in values if value is not None]
    low, high = min(known, default=0), max(known, default=0)
    scale = (len(bars) - 1) / (high - low) if high > low else 0
    return "".join(" " if v is None else bars[round((v - low) * scale)] for v in values)


# Heading, cell, and the least terminal width at which it has room beside the sparklines.
COLUMNS: list[tuple[str, Callable[[Message], str], int]] = [
    ("Stream", lambda stream: printable(stream["stream"]), 0),
    ("Mode", lambda stream: stream["mode"] + (", frozen" if stream["frozen"] else ""), 110),
    ("Source", lambda stream: stream.get("source") or "-", 120),
    ("State", standing, 0),
    ("Steps", lambda stream: f"{stream['steps']:,}", 0),
    ("Idle", lambda stream: age(stream["idle_seconds"]), 100),
    ("Error cut", error_cut, 100),
    ("Estimate", estimate, 0),
    ("Reward", lambda stream: number(stream["recent_reward"]), 0),
]


def table(streams: list[Message], console: Console, is_live: bool) -> Table:
    view = Table(box=None, pad_edge=False, header_style="bold")
    columns, room = [], console.width
    for heading, cell, least in COLUMNS:
        if least <= console.width or not is_live:
            columns.append([Text(cell(stream)) for stream in streams])
            width = max(len(heading), *(text.cell_len for text in columns[-1]))
            width = min(width, NAME_WIDTH) if is_live else width
            room -= width + 2
            if heading == "Stream":
                view.add_column(heading, overflow="fold", max_width=width)
            else:
                justify: Any = "left" if heading in ("Mode", "Source", "State") else "right"
                view.add_column(heading, justify=justify, no_wrap=True)
    for heading, key, colour in TRENDS if is_live else ():
        length = max(min(room // 2 - 1, LONGEST_SPARKLINE), 4)
        bars = BARS if console.encoding.startswith("utf") else PLAIN_BARS
        view.add_column(heading, style=colour, no_wrap=True, width=length)
        columns.append([Text(sparkline(s["history"][key][-length:], bars)) for s in streams])
    for row in zip(*columns, strict=True):
        view.add_row(*row)
    return view


def page(status: Message, console: Console, is_live: bool) -> Group:
    lines = [trouble_line(trouble) for trouble in status["trouble"][:5]]
    if not (totals := status["totals"]):
        return Group(*lines)
    streams = status["streams"][
        : max(console.height - len(lines) - 4 - MOST_REMARKS, 1) if is_live else None
    ]
    summary = (
        f"Up {age(status['uptime'])}. Streams: {len(streams):,} shown, {totals['streams']:,} open, "
        f"{totals['stored_streams']:,} stored. "
        f"Decisions: {totals['decisions']:,}. Refusals: {totals['refusals']:,}."
    )
    body = [table(streams, console, is_live)] if streams else []
    notes = islice(remarks(status), MOST_REMARKS if is_live else None)
    return Group(Text(summary, style="dim"), *lines, *body, *(Text(printable(n)) for n in notes))


def remarks(status: Message) -> Iterator[str]:
    """An earlier daemon sends none of these keys."""
    for stream in status["streams"]:
        for sensor, fault in stream.get("faults", {}).items():
            yield f"{stream['stream']}: the sensor {sensor} is {fault}."
        if stream.get("advice") and stream["phase"] == "online":
            yield f"{stream['stream']}: {stream['advice']}"
        if stream.get("reason") and stream["mode"] == "control":
            yield f"{stream['stream']}: exod is not in control. {stream['reason']}"
        for sensor, limit in stream.get("limits", {}).items():
            if limit["unmet"]:
                yield f"{stream['stream']}: the limit on {sensor} is not being met."
    for model in status["models"]:
        if forecast := model.get("forecast"):
            yield f"{model['model']}: {forecast_text(**forecast)}"
        elif model["learner"] == "predictive":
            yield f"{model['model']}: No forecast of exod's error. {model['forecast_reason']}"
        for response in model.get("responses", ()):
            yield f"{model['model']}: {response_text(**response)}"


def trouble_line(trouble: Message) -> Text:
    parts = (trouble.get(key) for key in ("kind", "model", "cause"))
    return Text(printable(": ".join(map(str, filter(None, parts)))), style="bold red")


def show(status: Message) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 1_000  # a pipe has no edge to fold names at
    console.print(page(status, console, is_live=False))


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
                trouble = [{"kind": "unreachable", "cause": str(error)}]
                status = {"streams": [], "models": [], "totals": {}, "trouble": trouble}


def watch(statuses: Iterator[Message]) -> None:
    console = Console()
    with Live(console=console, auto_refresh=False) as live:
        for status in statuses:
            view = page(status, console, is_live=True)
            if console.is_terminal:
                live.update(view, refresh=True)
            else:
                console.print(view)
