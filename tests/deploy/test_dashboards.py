"""The dashboards' JSON is current, and is what Grafana's schema allows."""

import json
import shutil
from pathlib import Path

import pytest

from deploy.grafana.build import rendered
from tests.deploy.tools import NODE_MODULES, attempt

PAGES = rendered()


def as_field_config(override):
    config = {"custom": {}}
    for setting in override["properties"]:
        group, _, key = setting["id"].rpartition(".")
        (config[group] if group else config)[key] = setting["value"]
    return config


def type_check(folder, text):
    page = json.loads(text)
    for panel in page["panels"]:
        config = panel["fieldConfig"]
        config["overrides"] = list(map(as_field_config, config["overrides"]))
    (folder / "node_modules").symlink_to(NODE_MODULES)
    shutil.copy(Path(__file__).with_name("dashboard_types.ts"), folder)
    (folder / "page.ts").write_text(
        'import type { Page } from "./dashboard_types";\n'
        f"export const page: Page = {json.dumps(page, indent=1)};\n"
    )
    flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "preserve"]
    return attempt(NODE_MODULES / ".bin" / "tsc", *flags, "page.ts", cwd=folder)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_the_page_is_current_and_fits_the_schema(tmp_path, path):
    assert path.read_text() == PAGES[path], "run `make dashboards`"
    checked = type_check(tmp_path, PAGES[path])
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize(
    ("right", "wrong"),
    [('"colorMode"', '"colourMode"'), ('"bottom"', '"below"'), ("fillBelowTo", "fillDownTo")],
)
def test_the_schema_check_notices_a_mistake(tmp_path, right, wrong):
    text = next(text for text in PAGES.values() if right in text)
    assert wrong.strip('"') in type_check(tmp_path, text.replace(right, wrong)).stdout


def test_links_between_the_pages_keep_the_data_source():
    links = [link for text in PAGES.values() for link in json.loads(text)["links"]]
    assert [link["includeVars"] for link in links] == [True, True]
