"""The benchmarks that need no further package still fit the code that they measure."""

from importlib import import_module
from pathlib import Path

import pytest

from benchmarks import tracking, tracking_endurance
from exod_sims import make

MODULES = sorted(path.stem for path in Path(tracking.__file__).parent.glob("[a-z]*.py"))


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_imports(name):
    assert import_module(f"benchmarks.{name}").__doc__


def test_the_tracking_benchmark_scores_a_run():
    run, truth = tracking.random_run(make("toy", 0), 0, 1200)
    score = tracking.score_of(tracking.estimates_of(tracking.new_tracker(run), run), truth)
    assert score.correlation > 0.95 and score.count == 1


def test_the_endurance_benchmark_reports_a_run(capsys):
    run, truth = tracking.random_run(make("toy", 0), 0, 1200)
    tracker = tracking.new_tracker(run)
    tracking_endurance.report(0, tracker, tracking.estimates_of(tracker, run), truth)
    assert capsys.readouterr().out.endswith("| yes |\n")
