import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from exod.control.controller import Controller
from exod.storage.transfer import load_controller
from exod.traces import table, trace
from tests.replay.runs import COLUMNS, QUICK, drifting


def test_the_estimates_are_those_of_a_controller_fed_step_by_step(exod):
    log = drifting()
    log.write_csv("log.csv")
    exod("replay", "log.csv", *COLUMNS, "--out", "out.csv")
    controller = Controller(2, [-1.0, 0.0, 1.0], settings={"learner": "none"}, mode="observe")
    obs = log["level", "flow"].to_numpy()
    live = [
        controller.step(obs[t + 1], obs=obs[t], action=log["valve"][t]).exo
        for t in range(len(log) - 1)
    ]
    out = pl.read_csv("out.csv", infer_schema_length=None)
    assert out.columns[:2] == ["step", "exo_0"]
    assert out["exo_0"].to_list() == [exo[0] if exo else None for exo in live]
    assert out["step"].to_list() == (out["row"] - 2).to_list() == list(range(len(live)))
    assert out["exo_0"][0] is None and out["smoothed_0"].null_count() == 0


def test_later_rows_never_change_a_live_estimate(exod):
    for name, log in (("whole", drifting()), ("part", drifting().head(1500))):
        log.write_parquet(f"{name}.parquet")
        exod("replay", f"{name}.parquet", *COLUMNS, "--out", f"{name}-out.parquet")
    whole, part = (pl.read_parquet(f"{name}-out.parquet")["exo_0"] for name in ("whole", "part"))
    assert part.count() > 400 and whole.head(len(part)).equals(part)


def test_results_do_not_depend_on_how_the_file_is_cut(exod, monkeypatch):
    drifting().write_parquet("log.parquet")
    monkeypatch.setattr(trace, "GATHERED_BYTES", 1)
    found = []
    for rows in (10_000, 700):
        monkeypatch.setattr(table.Table, "chunk_rows", lambda *_, rows=rows: rows)
        found.append(
            exod.findings("log.parquet", *COLUMNS, "--truth", "leak", "--out", f"{rows}.csv")
        )
    whole, cut = (pl.read_csv(f"{rows}.csv", infer_schema_length=None) for rows in (10_000, 700))
    assert whole["exo_0"].equals(cut["exo_0"])
    np.testing.assert_allclose(whole["smoothed_0"], cut["smoothed_0"], atol=1e-6)
    assert found[0]["swing"] == found[1]["swing"]


def test_the_findings_name_the_drift_and_its_units(exod):
    drifting().write_csv("log.csv")
    found = exod.findings("log.csv", *COLUMNS, "--truth", "leak", "--out", "out.parquet")
    # The level itself gives most of the leak away, even to a blind model.
    assert found["drift"] and 0.1 < found["error_cut"] < 1
    level, flow = found["effects"][:2]
    assert (level["observed"], level["size"]) == ("level", pytest.approx(0.5**0.5, rel=0.25))
    assert flow["size"] < level["size"] / 5
    assert found["swing"]["crossings"] == 13
    causal = found["comparisons"][0]["causal"]
    exo = pl.read_parquet("out.parquet")["exo_0"].to_numpy()
    known, truth = ~np.isnan(exo), drifting()["leak"].to_numpy()[:-1]
    assert causal["correlation"] == pytest.approx(abs(np.corrcoef(exo[known], truth[known])[0, 1]))
    assert [*causal["slopes"], causal["offset"]] == pytest.approx(
        np.polyfit(exo[known], truth[known], 1)
    )
    assert found["comparisons"][0]["smoothed"]["correlation"] > 0.97


def test_a_steady_plant_is_called_steady(exod):
    drifting(strength=0.0).write_csv("log.csv")
    printed = exod("replay", "log.csv", *COLUMNS, "--out", "out.csv", "--report", "report.html")
    assert printed.startswith("No drift found")
    assert pl.read_csv("out.csv")["exo_0"].count() == 0


def test_a_log_shorter_than_the_warm_up_is_answered_in_hindsight(exod):
    drifting().head(400).write_csv("log.csv")
    found = exod.findings("log.csv", *COLUMNS, "--truth", "leak")
    assert found["drift"] and found["comparisons"][0]["smoothed"]["correlation"] > 0.9


def test_interleaved_plants_each_get_their_own_estimate(exod):
    plants = [
        drifting(1200, strength, seed).with_row_index("time").with_columns(plant=pl.lit(name))
        for seed, (name, strength) in enumerate({"north": 1.0, "=south": -1.0}.items())
    ]
    pl.concat(plants).sort("time", maintain_order=True).write_csv("log.csv")
    exod("replay", "log.csv", *COLUMNS, "--out", "out.csv")
    out = pl.read_csv("out.csv", infer_schema_length=None)
    north, south = (out.filter(stream=name)["smoothed_0"] for name in ("north", "'=south"))
    assert np.corrcoef(north, south)[0, 1] < -0.9


def test_a_saved_model_knows_the_plant_from_its_first_step(exod):
    log = drifting().with_columns(earned=pl.col("earned").shift(3).shift(-3))
    log.write_csv("log.csv")
    exod(
        "replay", "log.csv", *COLUMNS, "--reward", "earned", "--save-model", "new/pump.exod", *QUICK
    )
    controller = load_controller(Path("new/pump.exod"))
    assert controller.actions.spec == [-1, 0, 1]
    assert controller.reset([0.0, 0.0], stream=controller.add_stream()).phase == "online"
    drifting(300, seed=1).write_csv("later.csv")
    start = ("--from-model", "new/pump.exod", "--frozen")
    found = exod.findings("later.csv", *COLUMNS, *start, "--truth", "leak")
    assert found["first_estimate"] == 0 and found["comparisons"][0]["causal"]["correlation"] > 0.9


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_in_itself_and_keeps_names_as_text(exod):
    name = "<script>$a^$</script>"
    drifting().rename({"level": name}).write_csv("log.csv")
    columns = (
        "--obs",
        f"{name},flow",
        "--action",
        "valve",
        "--reward",
        "earned",
        "--truth",
        "leak",
    )
    exod("replay", "log.csv", *columns, "--report", "report.html", *QUICK)
    html = Path("report.html").read_text("utf-8")
    page = Page(html)
    assert not {"script", "link", "img"} & set(page.tags)
    assert not re.search(r'(href|src)="[^#]|url\([^#]', html)
    for words in (name, "Drift found", "units of leak", "prediction error", "would have done"):
        assert words in page.text
    assert page.tags.count("svg") >= 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "needs --obs A,B (what was measured) and --action C"),
        (("--obs", "levle", "--action", "valve"), "(did you mean 'level'?); its columns are level"),
        (COLUMNS, "49 transitions from 50 rows"),
        (("--obs", "level,valve", "--action", "valve"), "valve is given twice"),
        ((*COLUMNS, "--out", "log.csv"), "would be overwritten"),
        ((*COLUMNS, "--out", "out.xlsx"), "must end in .csv"),
        ((*COLUMNS, "--report", "."), "not a file"),
        ((*COLUMNS, "--send", "ipc://nobody", "--speed", "0"), "--speed is a positive number"),
    ],
)
def test_wrong_input_gets_one_line_and_loses_nothing(exod, arguments, message):
    drifting().head(50).write_csv("log.csv")
    complaint = exod("replay", "log.csv", *arguments, code=2)
    assert message in complaint and complaint.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["log.csv"]
    assert len(pl.read_csv("log.csv")) == 50


def test_a_plants_own_lag_is_not_called_drift(exod):
    rng = np.random.default_rng(0)
    power = np.repeat(rng.uniform(0, 100, 8), 100)
    element, sensor = np.zeros((2, 800))
    for t in range(799):
        element[t + 1] = element[t] + (power[t] - element[t]) / 20
        sensor[t + 1] = sensor[t] + (element[t] - sensor[t]) / 80 + rng.normal(0, 0.02)
    pl.DataFrame({"obs": sensor, "action": power}).write_csv("log.csv")
    assert exod("replay", "log.csv").startswith("No ")
