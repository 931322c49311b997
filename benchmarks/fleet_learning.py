"""What `gale` plants gain by sharing a model. Medians over seeds from 100 on."""

import argparse
import math

import numpy as np

import exod_sims
from exod import Controller, Sample
from exod.control.loop import run

GOAL = -7.0
EPISODE = 200


def fleet(seed, size):
    """Plants at evenly spread phases of the wind."""
    phases = math.tau * (np.arange(size) + 0.5) / size
    return [exod_sims.make("gale", 1000 * seed + i, phase=phase) for i, phase in enumerate(phases)]


def episode(controller, plants, streams):
    """Step all plants through one episode in batches. Returns (steps, plants, [r, exo, wind])."""
    pairs = list(zip(plants, streams, strict=True))
    decisions = controller.step_batch([Sample(s, p.reset()[0], is_reset=True) for p, s in pairs])
    record = []
    for _ in range(EPISODE):
        results = [plant.step(d.action) for plant, d in zip(plants, decisions, strict=True)]
        samples = [Sample(s, *result[:4]) for s, result in zip(streams, results, strict=True)]
        decisions = controller.step_batch(samples)
        rows = zip(results, decisions, strict=True)
        record.append([(r[1], d.exo[0] if d.exo else 0, r[4]["hidden"]) for r, d in rows])
    return np.array(record)


def joining(seed):
    veteran = exod_sims.make("gale", seed)
    controller = Controller(3, veteran.actions, seed=seed)
    run(veteran, controller, 20_000)
    plants = fleet(seed, 16)
    streams = [controller.add_stream() for _ in plants]
    record = np.concatenate([episode(controller, plants, streams) for _ in range(3)])
    exo, wind = record[30:, :, 1].ravel(), record[30:, :, 2].ravel()
    return record[:, :, 0].mean(), abs(np.corrcoef(exo, wind)[0, 1])


def steps_to_goal(seed, size):
    """Steps per plant before the first stretch, of 16 episodes in all, that averages the goal.

    A shorter stretch would measure the luck of one plant's starts.
    """
    plants = fleet(seed, size)
    controller = Controller(3, plants[0].actions, seed=seed, mode=None)
    streams = [controller.add_stream() for _ in plants]
    means, stretch = [], 16 // size
    while len(means) < 100 and (len(means) < stretch or np.mean(means[-stretch:]) < GOAL):
        means.append(episode(controller, plants, streams)[:, :, 0].mean())
    return EPISODE * (len(means) - stretch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(100, 100 + parser.parse_args().seeds)
    rewards, correlations = zip(*map(joining, seeds), strict=True)
    rows = {
        "16 plants joining a trained model: mean reward over 600 steps": rewards,
        "The same: correlation from step 30, under one map": correlations,
        **{
            f"Steps per plant to a mean reward of {GOAL:g}, {size} sharing": [
                steps_to_goal(seed, size) for seed in seeds
            ]
            for size in (1, 16)
        },
    }
    print("| Measure | Median | Each seed |\n| --- | --- | --- |")
    for name, values in rows.items():
        print(f"| {name} | {np.median(values):.4g} | {', '.join(f'{v:.4g}' for v in values)} |")


if __name__ == "__main__":
    main()
