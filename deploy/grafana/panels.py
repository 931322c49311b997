"""The few kinds of panel that the dashboards are made of."""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")

# A value's meaning: its text and colour.
Meanings = dict[int, tuple[str, str]]


def board(uid: str, title: str) -> dashboard.Dashboard:
    source = dashboard.DatasourceVariable("datasource").label("Source").type("prometheus")
    pages = dashboard.DashboardLink("exod").type(model.DashboardLinkType.DASHBOARDS).tags(["exod"])
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["exod"])
        .time("now-15m", "now")
        .refresh("5s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(pages.keep_time(True).include_vars(True))
        .with_variable(source)
    )


def query(expr: str, name: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(expr).ref_id(name)


def graph(title: str, about: str, lines: dict[str, str], unit: str = "none") -> timeseries.Panel:
    """`lines` maps each legend to its query."""
    legend = common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM)
    tooltip = common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI)
    targets = [
        query(expr, chr(ord("A") + index)).legend_format(name).range()
        for index, (name, expr) in enumerate(lines.items())
    ]
    return (
        described(timeseries.Panel(), title, about)
        .targets(targets)
        .unit(unit)
        .legend(legend.display_mode(style.LegendDisplayMode.LIST))
        .tooltip(tooltip.sort(style.SortOrder.NONE))
        .span(12)
        .height(8)
    )


def figure(title: str, about: str, expr: str, unit: str = "none") -> stat.Panel:
    """One present value."""
    return (
        described(stat.Panel(), title, about)
        .with_target(query(expr, "A").instant())
        .unit(unit)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(style.BigValueGraphMode.NONE)
        .color_mode(style.BigValueColorMode.BACKGROUND)
        .thresholds(colours("transparent"))
        .span(4)
        .height(4)
    )


def listing(title: str, about: str, label: str, columns: dict[str, str]) -> table.Panel:
    """One row for each value of `label`. `columns` maps each heading to its query."""
    targets = [
        query(f"max by ({label}) ({expr})", heading).instant().format(PromQueryFormat.TABLE)
        for heading, expr in columns.items()
    ]
    headings = {f"Value #{heading}": heading for heading in columns}
    tidy = {"excludeByName": {"Time": True}, "renameByName": headings}
    return (
        described(table.Panel(), title, about)
        .targets(targets)
        .with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=tidy))
        .span(24)
        .height(9)
    )


def described(panel, title: str, about: str):
    return panel.title(title).description(about).datasource(SOURCE)


def colours(lowest: str, *steps: tuple[float, str]) -> dashboard.ThresholdsConfig:
    """`lowest`, then each step's colour from its value up."""
    levels = [model.Threshold(value, colour) for value, colour in [(None, lowest), *steps]]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(levels)


def words(meanings: Meanings) -> list[model.ValueMap]:
    results = {
        str(value): model.ValueMappingResult(text=text, color=colour)
        for value, (text, colour) in meanings.items()
    }
    return [model.ValueMap(options=results)]


def properties(values: dict[str, object]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(id_val=key, value=value) for key, value in values.items()]
