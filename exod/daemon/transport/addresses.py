"""Where the daemon may listen. Everything is checked before anything is bound."""

import re
from ipaddress import ip_address
from typing import NamedTuple

from exod.config.daemon import DaemonSettings
from exod.errors import InputError

OFF = "off"
ALIASES = {"localhost": "127.0.0.1", "*": "0.0.0.0", "": "127.0.0.1"}


class Address(NamedTuple):
    host: str
    port: int  # 0 for any that is free

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:  # the name of an interface or a host
            return False


class Addresses(NamedTuple):
    bind: str
    publish: str | None
    metrics: Address | None


def checked_addresses(settings: DaemonSettings) -> Addresses:
    secured = bool(settings.secret_key and settings.client_keys)
    if not secured and (settings.secret_key or settings.client_keys):
        raise InputError("CURVE needs both --secret-key and --client-keys")
    return Addresses(
        _endpoint("bind", settings.bind, secured),
        None if settings.publish == OFF else _endpoint("publish", settings.publish, secured),
        None if settings.metrics == OFF else _metrics(settings.metrics, settings.expose_metrics),
    )


def _endpoint(name: str, endpoint: str, secured: bool) -> str:
    scheme, _, rest = endpoint.partition("://")
    if scheme == "ipc" and rest:
        return endpoint
    address = _address(rest) if scheme == "tcp" else None
    if not address:
        raise InputError(f"{name}: expected tcp://HOST:PORT or ipc://PATH, got {endpoint!r}")
    if not (secured or address.is_loopback()):
        raise InputError(
            f"{name}: {endpoint} is beyond loopback, which needs CURVE: "
            "run `exod keygen`, then give --secret-key and --client-keys"
        )
    return f"tcp://{address}"


def _metrics(text: str, exposed: bool) -> Address:
    address = _address(text if ":" in text else f":{text}")
    if not address:
        raise InputError(f"metrics: expected HOST:PORT or {OFF}, got {text!r}")
    if not (exposed or address.is_loopback()):
        raise InputError(
            f"metrics: {text} is beyond loopback, where anyone could read them; "
            "give --expose-metrics if that is meant"
        )
    return address


def _address(text: str) -> Address | None:
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.*-]*)):(\d{1,5}|\*)", text)
    if not match:
        return None
    host, port = match[1] or match[2], 0 if match[3] == "*" else int(match[3])
    return Address(ALIASES.get(host, host), port) if port < 1 << 16 else None
