"""Stores samples of the present storage format: python -m tests.storage.make_samples FOLDER

Run it once for each released format, on the commit that released it. Samples are never made again.
Each archive holds what a user would have on disk, and in `facts.json` how that version went on.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import gymnasium
import numpy as np

from exod.bridges.drift import Drift, Drifting
from exod.bridges.wrapper import WithEstimate
from exod.storage.snapshot import write_snapshot
from tests.daemon.harness import Daemon, eventually
from tests.storage.plants import CONTINUED_STEPS, Plants, scores

CONTINUATIONS = 4
LIGHT = {"planning": False, "width": 32}
GP = {"learner": "gpsarsa", "gp_dictionary": 96}
RECIPES = {
    "default": {"plant": "gale", "steps": 2500},
    "frozen": {"plant": "gale", "steps": 3200, "frozen_for": 200},
    "mid-fit": {"plant": "toy", "steps": 830, "settings": LIGHT, "killed": True, "every": 760},
    "first-fit": {"plant": "toy", "steps": 690, "settings": LIGHT, "killed": True, "every": 560},
    "embedding": {"plant": "toy", "steps": 1300, "settings": LIGHT | {"tracker": "embedding"}},
    "paper": {
        "plant": "toy",
        "steps": 1100,
        "settings": {"tracker": "paper", "learner": "none", "embedding_frequencies": 10},
    },
    "trimmed": {
        "plant": "toy",
        "steps": 1700,
        "settings": LIGHT | {"memory": 1000},
        "every": 500,
        "history_mb": 0.01,
    },
    "blind": {
        "plant": "toy",
        "steps": 1500,
        "settings": LIGHT | {"tracker": "none", "history": 2, "update_rule": "ruql"},
    },
    "gpsarsa": {"plant": "toy", "steps": 1460, "settings": GP, "killed": True, "every": 1445},
    "directions": {"plant": "maze", "steps": 2000, "settings": GP | {"tracker": "none"}},
    "endings": {"plant": "chain", "steps": 900, "settings": LIGHT},
    "observed": {"plant": "toy", "steps": 1000, "settings": LIGHT, "mode": "observe"},
    "held": {"plant": "toy", "steps": 300, "settings": LIGHT | {"max_action_change": 0.1}},
    "fleet": {
        "plant": "gale",
        "steps": 2400,
        "streams": ["left", "middle", "right"],
        "killed": True,
        "every": 700,
    },
}


def exod(*arguments):
    subprocess.run([sys.executable, "-m", "exod", *map(str, arguments)], check=True)


def train(daemon, name, recipe):
    client = daemon.client()
    plants = Plants(client.request, recipe)
    plant = next(iter(plants.plants.values()))
    options = {"model": name, "mode": recipe.get("mode"), "settings": recipe.get("settings")}
    opened = [client.open(s, plant.obs_dim, plant.actions, **options) for s in recipe["streams"]]
    if len(opened) > 1:
        for spare, delete in (("deleted", True), ("closed", False)):
            limit = {"max_exploration": 0.9}
            stream = client.open(spare, plant.obs_dim, plant.actions, model=name, settings=limit)
            stream.reset(np.zeros(plant.obs_dim))
            stream.close(delete=delete)
    plants.run(recipe["steps"] - recipe.get("frozen_for", 0))
    if "frozen_for" in recipe:
        opened[0].configure(frozen=True)
        plants.run(recipe["frozen_for"])
    return plants


def make_folder(name, recipe, folder):
    recipe = {"streams": [name]} | recipe
    # With one checkpoint at a chosen record, a kill finds the model at a known point of a fit.
    every, history = recipe.get("every", 10**6), recipe.get("history_mb", 100)
    with Daemon(folder, checkpoint_every=every, history_mb=history) as daemon:
        plants = train(daemon, name, recipe)
        if recipe.get("killed"):
            eventually(lambda: len(list(daemon.state.glob("*/*/checkpoint-*"))) > 1)
        else:
            assert daemon.stop() == 0
    daemon.log.unlink()
    actions = {s: [action for own, action, *_ in plants.log if own == s] for s in plants.plants}
    facts = {"recipe": recipe, "last": plants.last, "actions": actions}
    facts["continued"] = [continued(facts, daemon.state, seed) for seed in range(CONTINUATIONS)]
    (folder / "facts.json").write_text(json.dumps(facts))


def continued(facts, state, seed):
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(state, Path(scratch, "state"))
        with Daemon(scratch) as daemon:
            plants = Plants(daemon.client().request, facts["recipe"])
            plants.catch_up(facts["actions"], facts["last"])
            plants.reseed(seed)
            return scores(plants.run(CONTINUED_STEPS))


def make_files(source, folder):
    """A model file and an exported journal, of the state folder in `source`."""
    name, state = source.name, ("--state", source / "state")
    exod("model", "export", name, folder / "model.exod", *state)
    exod("export", name, "--out", folder / "export.parquet", *state)
    shutil.copy(source / "facts.json", folder)


def make_wrapper(folder):
    env = WithEstimate(Drifting(gymnasium.make("Pendulum-v1"), Drift("g")), size=1)
    env.reset(seed=7), env.action_space.seed(7)
    pairs = []
    for _ in range(1500):
        obs, _, terminated, truncated, info = env.step(env.action_space.sample())
        pairs.append((info["hidden"], obs[-1]))
        if terminated or truncated:
            env.reset()
    write_snapshot(folder / "tracker.bin", env.controller.state())
    line = np.polyfit(*np.transpose(pairs[800:]), 1).tolist()
    (folder / "facts.json").write_text(json.dumps({"line": line}))


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
    return member


def main(target):
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        folders = {name: Path(scratch, name) for name in [*RECIPES, "files", "wrapper"]}
        for folder in folders.values():
            folder.mkdir()
        for name, recipe in RECIPES.items():
            make_folder(name, recipe, folders[name])
        make_files(folders["mid-fit"], folders["files"])
        make_wrapper(folders["wrapper"])
        for name, folder in folders.items():
            with tarfile.open(target / f"{name}.tar.xz", "w:xz") as archive:
                archive.add(folder, ".", filter=without_owner)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
