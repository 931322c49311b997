"""The page for one stream. Its first row says whether exod is tracking, and helping."""

from grafana_foundation_sdk.builders import dashboard, stat, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

from deploy.grafana import queries
from deploy.grafana.panels import SOURCE, board, colours, figure, graph, properties, words
from deploy.grafana.queries import BASELINE, EXPLAINED, HELPING, SOURCES, TRACKING, rate
from exod.dynamics.model import MAX_HIDDEN

THIS = '{stream="$stream"}'
BAND_COLOURS = ("green", "orange", "blue", "purple")


def stream() -> dashboard.Dashboard:
    names = (
        dashboard.QueryVariable("stream")
        .label("Stream")
        .datasource(SOURCE)
        .query("label_values(exod_stream_steps_total, stream)")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.NATURAL_ASC)
    )
    page = board("exod-stream", "exod stream").with_variable(names)
    for panel in [*verdicts(), *control(), estimate(), *outcomes(), *workings()]:
        page.with_panel(panel)
    return page


def verdicts() -> list[stat.Panel]:
    state = "Lost means that the model predicts badly, and the estimate no longer helps."
    return [
        figure("Is it tracking?", state, f"exod_stream_tracking_state{THIS}").mappings(
            words(TRACKING)
        ),
        figure("Error explained", EXPLAINED, queries.explained(THIS), "percentunit"),
        figure("Is it helping?", BASELINE, queries.helping(THIS)).mappings(words(HELPING)),
        figure("Reward over baseline", BASELINE, f"exod_stream_reward_gain{THIS}"),
        figure("Steps", "Since the stream began.", f"exod_stream_steps_total{THIS}", "short"),
        figure("Last heard", "Time since its last request.", queries.silence(THIS), "s")
        .decimals(0)
        .thresholds(colours("transparent", (600, "red"))),
    ]


def control() -> list[timeseries.Panel]:
    lines = {
        "{{sensor}}": f"exod_stream_reading{THIS}",
        "{{sensor}} setpoint": f"exod_stream_setpoint{THIS}",
        "{{sensor}} low limit": f"exod_stream_limit_low{THIS}",
        "{{sensor}} high limit": f"exod_stream_limit_high{THIS}",
    }
    targets = graph("Targets and limits", "The last reading before each scrape.", lines)
    dashed = {"custom.lineStyle": {"fill": "dash", "dash": [10, 10]}}
    red = {"color": {"mode": "fixed", "fixedColor": "red"}}
    targets.override_by_regexp(".* setpoint", properties(dashed))
    targets.override_by_regexp(".* limit", properties(dashed | red))
    about = (
        "0 exod, 1 exploring, 2 the fallback, 3 a held action, 4 the plant's own, in observe mode."
    )
    hands = graph("Who is in control", about, {"source": queries.in_control(THIS)})
    hands.mappings(words(SOURCES)).min(0).max(4).decimals(0).span(8)
    hands.line_interpolation(style.LineInterpolation.STEP_AFTER)
    return [targets.span(16).no_value("No objective"), hands]


def estimate() -> timeseries.Panel:
    mean, width = f"exod_stream_exo{THIS}", f"2 * exod_stream_exo_std{THIS}"
    lines = {
        "exo {{index}}": mean,
        "upper {{index}}": f"{mean} + {width}",
        "lower {{index}}": f"{mean} - {width}",
    }
    about = "With two standard deviations either side. Its zero, scale and sign are arbitrary."
    panel = graph("Hidden variable", about, lines).span(24).line_width(2).no_value("No estimate")
    for index, colour in zip(range(MAX_HIDDEN), BAND_COLOURS, strict=True):
        line = {"color": {"mode": "fixed", "fixedColor": colour}}
        edge = line | {
            "custom.lineWidth": 0,
            "custom.showPoints": "never",
            "custom.hideFrom": {"legend": True, "tooltip": False, "viz": False},
        }
        band = edge | {"custom.fillBelowTo": f"lower {index}", "custom.fillOpacity": 25}
        for name, look in [("exo", line), ("lower", edge), ("upper", band)]:
            panel.override_by_name(f"{name} {index}", properties(look))
    return panel


def outcomes() -> list[timeseries.Panel]:
    rewards = {
        "reward": f"exod_stream_reward{THIS}",
        "baseline": f"exod_stream_baseline_reward{THIS}",
    }
    errors = {
        "with the estimate": f"exod_stream_prediction_error{THIS}",
        "without it": f"exod_stream_blind_error{THIS}",
    }
    about_errors = "Squared, in units of the plant's noise: near 1 is as good as can be."
    return [
        graph("Reward", f"The mean over about 200 steps. {BASELINE}", rewards),
        graph("Prediction error", about_errors, errors).min(0),
    ]


def workings() -> list[timeseries.Panel]:
    actions = {"action {{index}}": f"exod_stream_action{THIS}"}
    exploration = {"exploration": f"exod_stream_exploration_ratio{THIS}"}
    pace = {"steps": rate(f"exod_stream_steps_total{THIS}")}
    its_daemon = f" and on (instance) exod_stream_steps_total{THIS}"
    seconds, replies = (rate(f"exod_model_reply_duration_seconds_{x}") for x in ("sum", "count"))
    its_model = f"({seconds} / {replies}) and on (model) exod_stream_steps_total{THIS}"
    times = {"its model's mean": its_model} | queries.reply_times(its_daemon)
    panels = [
        graph("Action", "The last one taken before each scrape.", actions).line_interpolation(
            style.LineInterpolation.STEP_AFTER
        ),
        graph("Exploration", "How often it acts at random.", exploration, "percentunit").min(0),
        graph("Steps a second", "The plant sets this pace.", pace, "ops").min(0),
        graph("Reply time", "The percentiles are of its whole daemon.", times, "s").min(0),
    ]
    return [panel.span(6) for panel in panels]
