import numpy as np
import pytest

from exod import InputError
from exod.plant.actions import ActionSet


def test_a_grid_is_the_list_of_its_points():
    assert ActionSet({"low": -1, "high": 1, "levels": 3.0}).spec == [-1.0, 0.0, 1.0]
    grid = ActionSet({"low": [0, 0], "high": [1, 2], "levels": [2, 3]})
    assert grid.spec == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [1, 2]]


def test_sets_are_equal_as_float32():
    assert ActionSet([0.1, 1]) == ActionSet(np.float32([0.1, 1])) != ActionSet([0.1, 2])


def test_integers_stay_integers():
    assert [type(action) for action in ActionSet(np.arange(2)).spec] == [int, int]
    assert [type(action) for action in ActionSet([0, 0.5]).spec] == [float, float]


@pytest.mark.parametrize(
    "spec", [[1, 2], [[1, 2], [3, 4]], {"low": 0, "high": 1}, {"directions": 2}]
)
def test_the_spec_builds_the_same_set(spec):
    assert ActionSet(ActionSet(spec).spec) == ActionSet(spec)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ([], "1 to 1024"),
        (list(range(1025)), "1 to 1024"),
        ([1, 1.0], "distinct"),
        ([[1, 2], [3]], "expected 2 numbers"),
        (["left"], "expected a number"),
        ([float("nan")], "finite"),
        ({"low": 1, "high": 0, "levels": 3}, "low below high"),
        ({"low": 0, "high": 1, "level": 3}, "did you mean 'levels'"),
        ({"low": [0] * 8, "high": [1] * 8, "levels": 1000}, "at most 1024"),
        ({"low": 0}, "'high'"),
    ],
)
def test_a_wrong_set_is_refused_with_its_cause(spec, cause):
    with pytest.raises(InputError, match=cause):
        ActionSet(spec)
