"""One plant's side of the conversation."""

from typing import Any, NamedTuple

from exod_protocol.connection import Connection, accepted
from exod_protocol.errors import Refused
from exod_protocol.messages import Decision, Message, encode, given


class Call(NamedTuple):
    """A reset or a step that has not been sent yet, for `Client.batch`."""

    stream: Stream
    request: Message


class Stream:
    """An open stream. It numbers its requests, so that sending one again is safe."""

    def __init__(self, connection: Connection, name: str, opened: Message) -> None:
        self.connection = connection
        self.name = name
        self.seq: int = opened["seq"]
        self.opened = opened

    def reset(
        self, obs: Any, *, allowed: Any = None, setpoints: Any = None, fallback: Any = None
    ) -> Decision:
        call = self.reset_call(obs, allowed=allowed, setpoints=setpoints, fallback=fallback)
        return self.decided(self._ask(call.request))

    def step(
        self,
        next_obs: Any,
        reward: Any = None,
        terminated: Any = False,
        truncated: Any = False,
        *,
        obs: Any = None,
        action: Any = None,
        allowed: Any = None,
        setpoints: Any = None,
        fallback: Any = None,
    ) -> Decision:
        call = self.step_call(
            next_obs,
            reward,
            terminated,
            truncated,
            obs=obs,
            action=action,
            allowed=allowed,
            setpoints=setpoints,
            fallback=fallback,
        )
        return self.decided(self._ask(call.request))

    def configure(
        self,
        *,
        mode: str | None = None,
        frozen: bool | None = None,
        objective: Any = None,
        force: bool | None = None,
    ) -> Message:
        """Change what is given, and return the settings in force."""
        changes = given(mode=mode, frozen=frozen, objective=objective, force=force)
        return self._ask({"op": "configure", "stream": self.name} | changes)

    def close(self, *, delete: bool = False) -> None:
        try:
            self._ask({"op": "close", "stream": self.name, "delete": delete})
        except Refused as refusal:
            deleted_already = refusal.code == "unknown_stream" and self.connection.resent
            if not deleted_already:
                raise

    def reset_call(
        self, obs: Any, *, allowed: Any = None, setpoints: Any = None, fallback: Any = None
    ) -> Call:
        request = given(
            op="reset",
            stream=self.name,
            seq=self.seq + 1,
            obs=obs,
            allowed=allowed,
            setpoints=setpoints,
            fallback=fallback,
        )
        return Call(self, request)

    def step_call(
        self,
        next_obs: Any,
        reward: Any = None,
        terminated: Any = False,
        truncated: Any = False,
        *,
        obs: Any = None,
        action: Any = None,
        allowed: Any = None,
        setpoints: Any = None,
        fallback: Any = None,
    ) -> Call:
        request = {"op": "step", "stream": self.name, "seq": self.seq + 1, "next_obs": next_obs}
        if reward is not None:
            request["reward"] = reward
        if terminated:
            request["terminated"] = True
        if truncated:
            request["truncated"] = True
        if not obs is action is allowed is setpoints is fallback is None:
            request |= given(
                obs=obs, action=action, allowed=allowed, setpoints=setpoints, fallback=fallback
            )
        return Call(self, request)

    def decided(self, reply: Message) -> Decision:
        self.seq = reply["seq"]
        return Decision.from_reply(reply)

    def _ask(self, request: Message) -> Message:
        self.connection.send(encode(request))
        return accepted(self.connection.receive())
