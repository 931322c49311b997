"""Simulators driven through the protocol, alike when a sample is made and when it is tested."""

import numpy as np

import exod_sims

CONTINUED_STEPS = 2000


class Plants:
    """The plants of one model. `ask` takes a request and returns its reply."""

    def __init__(self, ask, recipe):
        self.ask, self.observe = ask, recipe.get("mode") == "observe"
        self.plants = {
            name: exod_sims.make(recipe["plant"], 7 + place, **spread(place))
            for place, name in enumerate(recipe["streams"])
        }
        self.last = {}  # each stream's last request and reply
        self.log = []  # (stream, action, reward, true hidden value, reply) for each step
        self.rng = np.random.default_rng(0)

    def run(self, steps):
        """Several streams go in batches."""
        goal = len(self.log) + steps
        while len(self.log) < goal:
            requests, outcomes = zip(*map(self.next_request, self.plants), strict=True)
            if len(requests) == 1:
                replies = [self.ask(requests[0])]
            else:
                replies = self.ask({"op": "batch", "requests": requests})["replies"]
            for request, outcome, reply in zip(requests, outcomes, replies, strict=True):
                assert "error" not in reply, reply
                self.last[request["stream"]] = request, reply
                if outcome:
                    self.log.append((request["stream"], *outcome, reply))
        return self.log[-steps:]

    def next_request(self, name):
        plant, reply = self.plants[name], self.last.get(name, ({}, {"seq": 0, "action": None}))[1]
        request = {"stream": name, "seq": reply["seq"] + 1}
        if (action := reply["action"]) is None:
            return request | {"op": "reset", "obs": plant.reset()[0].tolist()}, None
        if self.observe:
            request["action"] = action = float(self.rng.choice(plant.actions))
        obs, reward, terminated, truncated, info = plant.step(action)
        request |= {"op": "step", "next_obs": obs.tolist(), "reward": reward}
        request |= {"terminated": bool(terminated), "truncated": bool(truncated)}
        return request, (action, reward, info["hidden"])

    def catch_up(self, actions, last):
        """Bring the plants to where they were, given each stream's actions and last exchange."""
        self.last = dict(last)
        for name, plant in self.plants.items():
            ended = True
            for action in actions[name]:
                if ended:
                    plant.reset()
                ended = any(plant.step(action)[2:4])
            if last[name][0]["op"] == "reset":
                plant.reset()

    def reseed(self, seed):
        for place, plant in enumerate(self.plants.values()):
            plant.rng = np.random.default_rng([seed, place])


def spread(place):
    return {"phase": 1.3 * place} if place else {}


def scores(log):
    """The mean reward and, if there is an estimate, its line against the truth."""
    found = {"reward": float(np.mean([reward for _, _, reward, *_ in log]))}
    pairs = [(truth, reply["exo"][0]) for *_, truth, reply in log if reply["exo"]]
    if len(pairs) > len(log) / 2 and np.size(pairs[0][0]) == 1:
        truth, exo = np.transpose(pairs)
        found["line"] = np.polyfit(truth, exo, 1).tolist()
        found["correlation"] = float(abs(np.corrcoef(truth, exo)[0, 1]))
    found["episodes"] = sum(reply["action"] is None for *_, reply in log)
    return found | {"epoch": log[-1][-1]["exo_epoch"]}
