"""What can go wrong with a request."""

from typing import Any

# With which a daemon refuses.
CODES = (
    "bad_message",
    "too_large",
    "unknown_op",
    "bad_request",
    "bad_value",
    "bad_seq",
    "unknown_stream",
    "mismatch",
    "not_ready",
    "wrong_shard",
    "limit",
    "busy",
    "storage",
    "internal",
)


class ClientError(Exception):
    """A request had no result."""


class Refused(ClientError, ValueError):
    """The request was refused, and changed nothing. The spec lists the codes."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.details = details

    def __str__(self) -> str:
        return self.message

    def reply(self) -> dict[str, Any]:
        return {"error": {"code": self.code, "message": self.message, **self.details}}


class Unreachable(ClientError, TimeoutError):
    """No reply came in time. The same call may be made again: it is applied at most once."""
