"""Making CURVE keys, and admitting the clients that have one."""

import os
import re
from contextlib import suppress
from pathlib import Path

import zmq
lazy from zmq.auth.thread import ThreadAuthenticator  # brings in asyncio

from exod.daemon.log import log
from exod.errors import InputError
from exod_protocol.errors import Refused
from exod_protocol.keys import read_pair, read_public

SERVER = "server"
DOMAIN = "exod"


def make_keys(folder: Path, clients: list[str]) -> None:
    """A pair for each client, and the server's if it has none. Nothing is overwritten."""
    for name in clients:
        if name == SERVER or not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError(f"a client's name is letters, digits, . _ or -, and not {name!r}")
    pairs = {name: folder / "clients" / f"{name}.key" for name in clients}
    if not (folder / f"{SERVER}.key_secret").exists():
        pairs[SERVER] = folder / f"{SERVER}.key"
    files = [(public, folder / f"{name}.key_secret") for name, public in pairs.items()]
    for path in (path for pair in files for path in pair):
        if os.path.lexists(path):
            raise InputError(f"{path} exists; give another client's name, or remove it")
    for path in (folder, folder / "clients"):
        path.mkdir(0o700, parents=True, exist_ok=True)
    for public_file, secret_file in files:
        public, secret = zmq.curve_keypair()
        _write_certificate(secret_file, {"public": public, "secret": secret})
        _write_certificate(public_file, {"public": public})


def _write_certificate(path: Path, keys: dict[str, bytes]) -> None:
    """ZeroMQ's certificate format, in a file that is private from its first moment."""
    lines = [f'    {kind}-key = "{key.decode()}"\n' for kind, key in keys.items()]
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.writelines(["metadata\n", "curve\n", *lines])


class Gate:
    """Admits the keys in a folder. It is read at each handshake, so edits need no restart."""

    def __init__(
        self, context: zmq.Context[zmq.Socket[bytes]], secret: Path, clients: Path
    ) -> None:
        self._public, self._secret = read_pair(secret)
        self._clients = clients
        if not [read_public(path) for path in clients.glob("*.key")]:
            raise InputError(f"client_keys: there is no .key file in the folder {clients}")
        self._authenticator = ThreadAuthenticator(context)
        self._authenticator.configure_curve_callback(DOMAIN, self)
        self._authenticator.start()
        self._last_refused = b""

    def guard(self, socket: zmq.Socket[bytes]) -> None:
        socket.curve_publickey, socket.curve_secretkey = self._public, self._secret
        socket.curve_server = True
        socket.zap_domain = DOMAIN.encode()
        # Without this, any key would be admitted if the authenticator died.
        socket.set(zmq.ZAP_ENFORCE_DOMAIN, 1)

    def callback(self, domain: str, key: bytes) -> bool:
        """The authenticator asks this about each client."""
        for path in self._clients.glob("*.key"):
            with suppress(Refused):
                if read_public(path) == key:
                    return True
        if key != self._last_refused:
            self._last_refused = key
            log("client_refused", "warning", key=key.decode())
        return False

    def close(self) -> None:
        self._authenticator.stop()
