"""The page for every daemon and stream. Its first row says whether anything needs a look."""

from grafana_foundation_sdk.builders import common, dashboard, stat, table, timeseries

from deploy.grafana import queries
from deploy.grafana.panels import board, colours, figure, graph, listing, properties, words
from deploy.grafana.queries import BASELINE, EXPLAINED, HELPING, TRACKING, rate

STREAM_PAGE = (
    "/d/exod-stream?var-stream=${__value.raw:percentencode}"
    "&${datasource:queryparam}&${__url_time_range}"
)


def overview() -> dashboard.Dashboard:
    page = board("exod-overview", "exod overview")
    for panel in [*verdicts(), streams(), *trends(), *daemons()]:
        page.with_panel(panel)
    return page


def verdicts() -> list[stat.Panel]:
    good, bad = colours("blue", (1, "green")), colours("green", (1, "red"))

    def count(title: str, about: str, test: str) -> stat.Panel:
        return figure(title, about, f"count({test}) or vector(0)")

    return [
        count("Daemons up", "That answer a scrape.", 'up{job="exod"} == 1').thresholds(
            colours("red", (1, "green"))
        ),
        figure("Streams", "Open streams, listed below or not.", "sum(exod_streams)"),
        count(
            "Tracking", "Streams whose drift is followed.", "exod_stream_tracking_state == 2"
        ).thresholds(good),
        count(
            "Lost", "Streams that the model no longer predicts.", "exod_stream_tracking_state == 3"
        ).thresholds(bad),
        count("Above baseline", BASELINE, "exod_stream_reward_gain > 0").thresholds(good),
        count("Below baseline", BASELINE, "exod_stream_reward_gain < 0").thresholds(bad),
    ]


def streams() -> table.Panel:
    columns = {
        "Tracking": "exod_stream_tracking_state",
        "Helping": queries.helping(),
        "Error explained": queries.explained(),
        "Reward": "exod_stream_reward",
        "Over baseline": "exod_stream_reward_gain",
        "Steps/s": rate("exod_stream_steps_total"),
        "Last heard": queries.silence(),
    }
    filled = {"custom.cellOptions": {"type": "color-background"}}
    looks = {
        "stream": {"links": [{"title": "Open this stream", "url": STREAM_PAGE}]},
        "Tracking": {"mappings": words(TRACKING), **filled},
        "Helping": {"mappings": words(HELPING), **filled},
        "Error explained": {"unit": "percentunit"},
        "Last heard": {"unit": "s"},
    }
    about = "Click a name for its page. Streams beyond the daemon's cap on series are left out."
    panel = listing("Streams", about, "stream", columns)
    for column, look in looks.items():
        panel.override_by_name(column, properties(look))
    return panel.sort_by([common.TableSortByFieldState().display_name("Tracking").desc(True)])


def trends() -> list[timeseries.Panel]:
    gain = {"{{model}}": "avg by (model) (exod_stream_reward_gain)"}
    explained = {"{{model}}": f"avg by (model) ({queries.explained()})"}
    return [
        graph("Reward over baseline, by model", BASELINE, gain),
        graph("Error explained, by model", EXPLAINED, explained, "percentunit").min(0).max(1),
    ]


def daemons() -> list[timeseries.Panel]:
    faults = {
        "refused: {{code}}": f"sum by (code) ({rate('exod_refusals_total')})",
        "replies dropped": f"sum({rate('exod_dropped_replies_total')})",
        "storage errors": f"sum({rate('exod_storage_errors_total')})",
    }

    def each(title: str, about: str, expr: str, unit: str) -> timeseries.Panel:
        return graph(title, about, {"{{instance}}": expr}, unit)

    panels = [
        each("Decisions", "Resets and steps a second.", rate("exod_decisions_total"), "ops"),
        graph("Reply time", "From a request's arrival to its reply.", queries.reply_times(), "s"),
        graph("Faults", "A second. The log has the causes.", faults, "ops"),
        each("CPU", "100% is one core.", rate("exod_process_cpu_seconds_total"), "percentunit"),
        each("Memory", "Resident.", "exod_process_resident_memory_bytes", "bytes"),
        each("Free space", "For the state folder.", "exod_storage_free_bytes", "bytes"),
    ]
    return [panel.span(8).min(0) for panel in panels]
