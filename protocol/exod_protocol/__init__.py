"""Messages of the exod wire protocol, and a client."""

from exod_protocol.client import Client
from exod_protocol.errors import ClientError, Refused, Unreachable
from exod_protocol.feed import Feed
from exod_protocol.messages import DEFAULT_ENDPOINT, DEFAULT_FEED, Decision, shard_of
from exod_protocol.stream import Call, Stream

__all__ = [
    "DEFAULT_ENDPOINT",
    "DEFAULT_FEED",
    "Call",
    "Client",
    "ClientError",
    "Decision",
    "Feed",
    "Refused",
    "Stream",
    "Unreachable",
    "shard_of",
]
