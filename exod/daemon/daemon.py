"""Starting and stopping."""

import gc
import os
import resource
import signal
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import zmq

from exod.config import Settings
from exod.config.daemon import DaemonSettings
from exod.daemon.hosting.host import Host
from exod.daemon.kernels import load_kernels
from exod.daemon.log import log, writing_log
from exod.daemon.monitoring.http import Health, Monitor
from exod.daemon.monitoring.metrics import DaemonCollector
from exod.daemon.server import TICK_SECONDS, Server
from exod.daemon.service import Service
from exod.daemon.transport.addresses import Addresses, checked_addresses
from exod.daemon.transport.keys import Gate
from exod.daemon.transport.sockets import Publisher, Router, bind
from exod.storage.store import Store
from exod.streams.transfer import import_model
from exod_protocol.messages import shard_of

# A reply takes the GIL back a dozen times, each time after this long if another thread has it.
SWITCH_SECONDS = 0.0002


def serve(settings: DaemonSettings, defaults: Settings, model_files: Mapping[str, Path]) -> None:
    """Run until SIGTERM or Ctrl-C. `model_files` start the models that do not exist yet."""
    addresses, store = checked_addresses(settings), Store(settings.state)
    health = Health(store)
    shard, shards = settings.shard_numbers()
    _stop_on_signals(health)
    with ExitStack() as stack:
        stack.enter_context(writing_log())
        stack.enter_context(closing(store.claim()))
        # Binding comes first: a taken port is reported at once, and early clients wait in line.
        router, publisher, where = _listen(addresses, settings, stack)
        monitor = None
        if addresses.metrics:
            monitor = stack.enter_context(closing(Monitor(addresses.metrics, health)))
        for name, path in model_files.items():
            if shard_of(name, shards) == shard:
                _start_from(store, name, path)
        log("starting", state=store.root)
        load_kernels()
        _allow_all_descriptors()
        service = Service(stack.enter_context(closing(Host(store, settings))), defaults)
        server = Server(service, router, publisher, health)
        if monitor:
            monitor.registry.register(
                DaemonCollector(service.host, service.status, service.tally, server.turn)
            )
        _tune_process()
        health.beat, health.ready = monotonic(), True
        metrics = monitor and str(monitor.address)
        log(
            "ready",
            **where,
            metrics=metrics,
            state=store.root,
            shard=settings.shard,
            pid=os.getpid(),
        )
        server.run()
        log("stopping")
        server.turn.acquire()  # no scrape may read what is being taken down
        service.status.absent.note(service.status.watched(), stopping=True)


def _listen(
    addresses: Addresses, settings: DaemonSettings, stack: ExitStack
) -> tuple[Router, Publisher | None, dict[str, Any]]:
    context = stack.enter_context(zmq.Context())
    gate = None
    if settings.secret_key and settings.client_keys:
        secret, clients = Path(settings.secret_key), Path(settings.client_keys)
        gate = stack.enter_context(
            closing(Gate(context, secret.expanduser(), clients.expanduser()))
        )
    router = Router(context.socket(zmq.ROUTER), round(1000 * TICK_SECONDS))
    where = {"bind": bind(router.socket, addresses.bind, gate, stack), "publish": None}
    if not addresses.publish:
        return router, None, where
    publisher = Publisher(context.socket(zmq.XPUB))
    where["publish"] = bind(publisher.socket, addresses.publish, gate, stack)
    return router, publisher, where


def _start_from(store: Store, name: str, path: Path) -> None:
    if store.folder(name).path.exists():
        log("model_file_unused", "warning", model=name, file=path, detail="the model exists")
    else:
        import_model(store, path, name)
        log("model_imported", model=name, file=path)


def _stop_on_signals(health: Health) -> None:
    def stop(number: int, frame: object) -> None:
        health.stopping = True
        if not health.ready:
            sys.exit(0)  # there is nothing to save yet

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)


def _tune_process() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    # A full collection would walk all of numba's objects, for 100 ms.
    gc.freeze()
    gc.set_threshold(50_000, 10, 100)


def _allow_all_descriptors() -> None:
    with suppress(ValueError, OSError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        # macOS reports no hard limit, and refuses a soft one above 10,240.
        wanted = 10_240 if most == resource.RLIM_INFINITY else most
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
