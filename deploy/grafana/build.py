"""Writes the dashboards' JSON. Run it with `make dashboards`."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import Dashboard

from deploy.grafana.overview import overview
from deploy.grafana.stream import stream

FOLDER = Path(__file__).parent / "dashboards"


def tidy(page: Dashboard) -> None:
    """Number the panels, and drop the SDK's defaults that Grafana's schema no longer has."""
    for number, panel in enumerate(page.panels, start=1):
        panel.id_val = number
        if panel.type_val == "table":
            panel.options.footer = None
    for variable in page.templating.list_val:
        variable.auto = variable.auto_count = variable.auto_min = None
    for link in page.links:
        link.placement = None  # the default hides it in a menu


def rendered() -> dict[Path, str]:
    files = {}
    for page in (overview().build(), stream().build()):
        tidy(page)
        text = json.dumps(page, cls=JSONEncoder, indent=2, sort_keys=True)
        files[FOLDER / f"{page.uid}.json"] = text + "\n"
    return files


if __name__ == "__main__":
    for path, text in rendered().items():
        path.write_text(text, encoding="utf-8")
