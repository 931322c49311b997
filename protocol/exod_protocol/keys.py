"""CURVE keys, in the certificate files that `exod keygen` writes."""

import os
from pathlib import Path
from typing import NamedTuple

import zmq
from zmq.utils import z85
lazy from zmq.auth import load_certificate  # slow to import, and seldom needed

from exod_protocol.errors import Refused

KeyFile = str | os.PathLike[str]
KEY_CHARACTERS = 40


class Credentials(NamedTuple):
    server: bytes
    public: bytes
    secret: bytes

    def apply(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_serverkey = self.server
        socket.curve_publickey = self.public
        socket.curve_secretkey = self.secret


def credentials(server_key: KeyFile | None, client_key: KeyFile | None) -> Credentials | None:
    """The keys in these files, or else in those that the environment names."""
    server_key = server_key or os.environ.get("EXOD_SERVER_KEY")
    client_key = client_key or os.environ.get("EXOD_CLIENT_KEY")
    if not server_key and not client_key:
        return None
    if not server_key or not client_key:
        raise Refused("bad_key", "CURVE needs both the server's public key and the client's key")
    return Credentials(read_public(server_key), *read_pair(client_key))


def read_public(path: KeyFile) -> bytes:
    return _read(path)[0]


def read_pair(path: KeyFile) -> tuple[bytes, bytes]:
    public, secret = _read(path)
    if secret is None:
        raise Refused("bad_key", f"{path} holds no secret key; expected a .key_secret file")
    return public, secret


def _read(path: KeyFile) -> tuple[bytes, bytes | None]:
    try:
        public, secret = load_certificate(Path(path))
    except (OSError, ValueError) as error:
        raise Refused("bad_key", f"cannot read the key file {path}: {error}") from None
    for key in filter(None, (public, secret)):
        if len(key) != KEY_CHARACTERS or not set(key) <= set(z85.Z85CHARS):
            raise Refused("bad_key", f"{path} is damaged: a key is {KEY_CHARACTERS} Z85 characters")
    return public, secret
