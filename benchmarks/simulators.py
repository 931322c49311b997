"""Steps a second of each simulator alone, under random actions."""

import argparse
import time

from exod.control.controller import Controller
from exod_sims import PLANTS, make


def steps_per_second(name: str, steps: int) -> float:
    plant = make(name, 100, **({"series": [0.0, 1.0]} if name == "gusts" else {}))
    chooser = Controller(1, plant.actions, settings={"learner": "none", "tracker": "none"})
    actions = [chooser.reset([0.0]).action for _ in range(steps)]
    plant.reset()
    start = time.process_time()
    for action in actions:
        if any(plant.step(action)[2:4]):
            plant.reset()
    return steps / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=14_400)
    steps = parser.parse_args().steps
    print("| Simulator | Steps a second |\n| --- | --- |")
    for name in PLANTS:
        print(f"| {name} | {steps_per_second(name, steps):,.0f} |")


if __name__ == "__main__":
    main()
