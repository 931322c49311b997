"""Small versions of the experiments."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from exod.experiments.catalog import CATALOG
from exod.experiments.conduct import chosen, write
from exod.experiments.engel2005 import chain, maze
from exod.experiments.li2018 import antenna_references
from exod.experiments.li2018.methods import binned, with_best_faql
from exod.experiments.plan import Request, ResultTable
from exod.experiments.tables import interval, markdown
from exod_sims import make


def test_only_the_2003_model_fails_on_a_random_walk():
    (random_mc, random_2003), (sure_mc, sure_2003) = (
        [chain.error(make("chain", right=right), white, 200) for white in (False, True)]
        for right in (0.55, 1.0)
    )
    assert random_mc < 1 < 5 < random_2003
    assert max(sure_mc, sure_2003) < 0.1


def test_the_published_algorithm_learns_the_maze():
    result = maze.published(False, 200, seed=0)
    assert result["reached"] > 80
    assert 130 < result["size"] < 170


def test_a_fixed_power_earns_what_the_plant_itself_would_give():
    plant = make("antenna", 4)
    plant.reset()
    rewards = [plant.step(0.0)[1] for _ in range(20)]
    assert rewards == antenna_references.at_fixed_powers(make("antenna", 4), 20)[:, 6].tolist()


@pytest.mark.parametrize(
    ("name", "length", "methods", "rows"),
    [
        ("toy", 1100, ["gpsarsa"], ["gpsarsa"]),
        ("hidden-speed", 200, ["random", "true", "hse"], ["true", "random", "hse"]),
        ("envelope", 100, ["faql", "hse"], ["faql β=0.01", "faql β=0.5", "hse"]),
        ("antenna", 100, ["blind"], ["fixed at", "oracle", "blind oracle", "blind"]),
        ("maze", 10, ["exod", "max-variance"], ["max-variance", "exod"]),
    ],
)
def test_an_experiment_gives_its_tables_and_figures(name, length, methods, rows, tmp_path):
    request = Request(name, range(1), length, {})
    experiment = import_module(f"exod.experiments.{CATALOG[name].module}")
    results = {
        trial: {field: np.array([value]) for field, value in run(seed=0).items()}
        for trial, run in chosen(experiment.trials(request), methods).items()
    }
    table, _, *figures = write(request, experiment.report(request, results), tmp_path)
    assert all(f"\n| {row}" in table.read_text("utf-8") for row in rows)
    assert "nan" not in table.read_text("utf-8")
    assert {figure.read_bytes()[:4] for figure in figures} == {b"\x89PNG"}


def test_intervals_are_students():
    samples = np.array([1.0, 2.0, 6.0])
    mean, reach = interval(samples)
    assert_allclose(
        [mean - reach, mean + reach], stats.ttest_1samp(samples, 0).confidence_interval()
    )
    table = ResultTable("T", "Method", {"a": {"x": samples}, "b": {"y": samples[:1]}}, 1)
    assert markdown(table).splitlines()[-2:] == [
        "| a      | 3.0 ± 6.6 |     |",
        "| b      |           | 1.0 |",
    ]


def test_bins_cover_every_step_once():
    assert_allclose(binned(np.arange(250.0))[[0, 1, -1]], [0.5, 3, 248])


def test_figures_show_the_best_faql():
    rewards = {"blind": np.zeros(1), "faql β=1": np.ones(1), "faql β=2": np.zeros(1)}
    assert list(with_best_faql(rewards)) == ["blind", "faql β=1"]
