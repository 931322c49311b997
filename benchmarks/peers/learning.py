"""Mean reward of Stable-Baselines3's learners over the first 12,000 steps of `gale`.

Each is tuned on its own seeds, and the best setting is then run on the seeds that exod is measured
on. Finished runs are kept in `--results`, so the script can be stopped and started again.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, SAC

from benchmarks.peers.gale_env import GaleEnv

STEPS = 12_000
SMALL = {"net_arch": [64, 64]}
OFF_POLICY = {"learning_starts": 200, "train_freq": 1, "batch_size": 64, "policy_kwargs": SMALL}
SOFT_DQN = {"tau": 0.05, "target_update_interval": 1, "exploration_final_eps": 0.02}
RECURRENT = {"policy_kwargs": {**SMALL, "lstm_hidden_size": 32}, "n_epochs": 10, "batch_size": 128}

# The class, its policy, the view it needs to see the wind's effect, and the fixed options.
LEARNERS = {
    "DQN": (DQN, "MlpPolicy", "stack", OFF_POLICY | SOFT_DQN | {"exploration_fraction": 0.08}),
    "SAC": (SAC, "MlpPolicy", "stack", OFF_POLICY | {"tau": 0.02, "ent_coef": "auto_0.1"}),
    "RecurrentPPO": (RecurrentPPO, "MlpLstmPolicy", "plain", RECURRENT),
}
CANDIDATES = {
    "DQN": [
        {"gradient_steps": 1, "learning_rate": 2e-3, "gamma": 0.95},
        {"gradient_steps": 4, "learning_rate": 1e-3, "gamma": 0.95},
        {"gradient_steps": 4, "learning_rate": 1e-3, "gamma": 0.98, "n_steps": 3},
    ],
    "SAC": [
        {"gradient_steps": 1, "learning_rate": 3e-3, "gamma": 0.95},
        {"gradient_steps": 1, "learning_rate": 1e-3, "gamma": 0.98, "n_steps": 3},
        {"gradient_steps": 3, "learning_rate": 2e-3, "gamma": 0.95},
    ],
    "RecurrentPPO": [
        {"n_steps": 256, "learning_rate": 2e-3, "gamma": 0.95},
        {"n_steps": 512, "learning_rate": 1e-3, "gamma": 0.9},
    ],
}


def mean_reward(name, options, view, seed):
    algorithm, policy, _, fixed = LEARNERS[name]
    env = GaleEnv(seed, view, continuous=name == "SAC")
    algorithm(policy, env, seed=seed, device="cpu", **fixed, **options).learn(STEPS)
    return float(np.mean(env.rewards[:STEPS]))


def kept_reward(path, *run):
    results = json.loads(path.read_text()) if path.exists() else {}
    if (key := json.dumps(run)) not in results:
        results[key] = mean_reward(*run)
        path.write_text(json.dumps(results, indent=1))
    return results[key]


def tuned(path, name, seeds):
    def score(options):
        view = LEARNERS[name][2]
        return np.mean([kept_reward(path, name, options, view, seed) for seed in range(seeds)])

    return max(CANDIDATES[name], key=score)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--tuning-seeds", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    torch.set_num_threads(1)
    print("| Learner | Best setting | Sees | Median | Each seed, from 100 |\n|" + " --- |" * 5)
    for name, (_, _, own_view, _) in LEARNERS.items():
        options = tuned(args.results, name, args.tuning_seeds)
        for view in (own_view, "true"):
            seeds = range(100, 100 + args.seeds)
            rewards = [kept_reward(args.results, name, options, view, seed) for seed in seeds]
            each = ", ".join(f"{reward:.1f}" for reward in rewards)
            print(f"| {name} | {options} | {view} | {np.median(rewards):.1f} | {each} |")


if __name__ == "__main__":
    main()
