"""The logged run beside the one that exod would have made, target by target."""

from collections.abc import Iterator

import matplotlib
import numpy as np

from exod.plant.description import PlantDescription
from exod.policies.predictive.watched import LoopLog
from exod.replay.report.charts import MAX_ACTION_CHARTS, Canvas, Chart
from exod.replay.report.outline import POINTS, Outline
from exod.replay.report.style import BLACK, BLUE, GREY, ORANGE, STYLE

MAX_OUTPUT_CHARTS = 6


def comparison_charts(plant: PlantDescription, log: LoopLog, simulated: LoopLog) -> list[Chart]:
    """Of the last steps, each as a point of its own."""
    log, simulated = (LoopLog._make(part[-POINTS:] for part in run) for run in (log, simulated))
    steps = np.arange(-len(log.follows), 0.0)[:, None]
    outline = Outline(len(steps))
    outline.add({"step": steps, "time": np.full_like(steps, np.nan)})
    with matplotlib.rc_context(STYLE):
        return [*outputs(plant, log, simulated, outline), *actions(plant, log, simulated, outline)]


def outputs(
    plant: PlantDescription, log: LoopLog, simulated: LoopLog, outline: Outline
) -> Iterator[Chart]:
    for output in plant.controlled[:MAX_OUTPUT_CHARTS]:
        canvas = Canvas(outline, dated=False, height=2.4)
        canvas.line(np.append(np.nan, log.setpoints[:-1, output]), BLACK, "setpoint")
        canvas.line(log.next_obs[:, output], GREY, "logged")
        canvas.line(simulated.next_obs[:, output], BLUE, "with exod")
        for limit in (limit for limit in plant.limits if limit.obs == output):
            for name, end in (("low limit", limit.low), ("high limit", limit.high)):
                canvas.line(np.full(outline.points, end, np.float64), ORANGE, name)
        yield canvas.chart(f"Controlled: {plant.labels().obs[output]}")


def actions(
    plant: PlantDescription, log: LoopLog, simulated: LoopLog, outline: Outline
) -> Iterator[Chart]:
    for part, name in enumerate(plant.labels().actions[:MAX_ACTION_CHARTS]):
        canvas = Canvas(outline, dated=False)
        canvas.line(simulated.action[:, part], BLUE, "with exod")
        canvas.line(log.action[:, part], GREY, "logged")
        yield canvas.chart(f"Action: {name}")
