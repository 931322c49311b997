"""Let the exod daemon set one cell's transmit power in CRRM, and compare it with fixed powers."""

import argparse

import numpy as np
from network import NEIGHBOUR_DBM, POWERS_DBM, Network

from exod_protocol import DEFAULT_ENDPOINT, Client, ClientError

POSITION_BINS = 10


def control(client: Client, name: str, seed: int, steps: int, blind: bool) -> np.ndarray:
    """Returns a row for each step: the reward, and the estimate or NaN."""
    network = Network(seed)
    # A power has no effect beyond its own period, so there is no future to weigh.
    settings = {"discount": 0.0} | ({"tracker": "none"} if blind else {})
    cell = client.open(name, obs_dim=2, actions=POWERS_DBM, seed=seed, settings=settings)
    counters, _ = network.measure(NEIGHBOUR_DBM)
    decision = cell.reset(counters)
    rows = []
    for _ in range(steps):
        counters, reward = network.step(decision.action)
        decision = cell.step(counters, reward)
        rows.append((reward, decision.exo[0] if decision.exo else np.nan))
    cell.close()
    return np.array(rows)


def alternatives(seed: int, steps: int, scored: int) -> tuple[np.ndarray, np.ndarray]:
    """For the last `scored` steps: the crowd's position, and what each power would have earned."""
    network, positions, rewards = Network(seed), [], []
    for step in range(steps):
        network.step(NEIGHBOUR_DBM)
        if step >= steps - scored:
            positions.append(network.crowd_position())
            rewards.append([network.measure(power)[1] for power in POWERS_DBM])
    return np.array(positions), np.array(rewards)


def knowing_position(positions: np.ndarray, rewards: np.ndarray) -> float:
    """The mean reward with the best power, in hindsight, for each stretch of the crowd's walk."""
    stretches = np.array_split(rewards[positions.argsort()], POSITION_BINS)
    return sum(stretch.sum(axis=0).max() for stretch in stretches) / len(rewards)


def report(rows: np.ndarray, positions: np.ndarray, rewards: np.ndarray) -> None:
    fixed = rewards.mean(axis=0)
    policies = {
        "random power": fixed.mean(),
        f"best fixed power, {POWERS_DBM[fixed.argmax()]:.0f} dBm": fixed.max(),
        "exod": rows[:, 0].mean(),
        "told the crowd's position": knowing_position(positions, rewards),
    }
    print(f"Geometric mean of the users' throughput over the last {len(rows):,} steps:")
    for policy, reward in policies.items():
        print(f"  {policy:26} {np.exp(reward):.3f} Mbit/s  {np.expm1(reward - fixed.max()):+.1%}")
    if np.isfinite(rows[:, 1]).all():
        correlation = abs(np.corrcoef(rows[:, 1], positions)[0, 1])
        print(f"Correlation of the estimate with the crowd's position: {correlation:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connect", default=DEFAULT_ENDPOINT)
    parser.add_argument("--stream", default="crrm", help="a known stream resumes its learning")
    parser.add_argument("--steps", type=int, default=8_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--blind", action="store_true", help="learn without the estimate")
    args = parser.parse_args()
    if args.steps < 100:
        parser.error("--steps must be at least 100")
    try:
        with Client(args.connect) as client:
            name = f"{args.stream}-blind" if args.blind else args.stream
            rows = control(client, name, args.seed, args.steps, args.blind)
    except ClientError as error:
        raise SystemExit(str(error)) from None
    scored = args.steps // 4
    report(rows[-scored:], *alternatives(args.seed, args.steps, scored))


if __name__ == "__main__":
    main()
