"""The experiments by name, and their sizes. Importing this loads nothing heavy."""

from typing import NamedTuple


class Size(NamedTuple):
    seeds: int
    length: int  # in the entry's unit


class Entry(NamedTuple):
    module: str
    unit: str
    quick: Size
    usual: Size
    full: Size  # the paper's, where it gives one


CATALOG = {
    "toy": Entry("li2018.toy", "steps", Size(2, 2000), Size(10, 10_000), Size(100, 10_000)),
    "hidden-speed": Entry(
        "li2018.hidden_speed", "steps", Size(2, 200), Size(10, 2000), Size(100, 2000)
    ),
    "wind": Entry("li2018.pendulum", "steps", Size(2, 1500), Size(5, 30_000), Size(100, 300_000)),
    "envelope": Entry(
        "li2018.pendulum", "steps", Size(2, 1500), Size(5, 30_000), Size(100, 3_000_000)
    ),
    "gale": Entry("li2018.pendulum", "steps", Size(2, 1500), Size(5, 30_000), Size(100, 300_000)),
    "antenna": Entry("li2018.antenna", "steps", Size(2, 1200), Size(5, 30_000), Size(100, 300_000)),
    "maze": Entry("engel2005.maze", "episodes", Size(2, 100), Size(20, 200), Size(100, 200)),
    "chain": Entry("engel2005.chain", "episodes", Size(2, 100), Size(10, 400), Size(10, 400)),
}
