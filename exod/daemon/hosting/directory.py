"""Which model each stream belongs to, and which models are this shard's."""

from exod.config.daemon import DaemonSettings
from exod.storage.store import Store
from exod_protocol.errors import Refused
from exod_protocol.messages import shard_of


class Directory:
    def __init__(self, store: Store, settings: DaemonSettings) -> None:
        self.owners: dict[str, str] = {}
        self.models: dict[str, set[str]] = {}
        self.shard, self.shards = settings.shard_numbers()
        self._store = store
        self._last_change: str | None = None
        self.refresh()

    def refresh(self) -> None:
        """Take note of models that `exod model` has imported or deleted."""
        if (change := self._store.last_change()) != self._last_change:
            rosters, self._last_change = list(self._store.rosters()), change
            self.owners.clear()
            self.models.clear()
            for model, streams in rosters:
                self.set_model(model, streams)

    def owner(self, stream: str) -> str | None:
        if stream not in self.owners:
            self.refresh()
        return self.owners.get(stream)

    def require_own(self, model: str) -> None:
        if (shard := shard_of(model, self.shards)) != self.shard:
            message = (
                f"the model {model!r} belongs to shard {shard} of {self.shards}, and this is "
                f"shard {self.shard}; give the client every shard's endpoint, in order"
            )
            raise Refused("wrong_shard", message, shard=shard, shards=self.shards)

    def set_model(self, model: str, streams: set[str]) -> None:
        self.remove_model(model)
        self.models[model] = streams
        self.owners.update(dict.fromkeys(streams, model))

    def remove_model(self, model: str) -> None:
        for stream in self.models.pop(model, ()):
            if self.owners.get(stream) == model:
                del self.owners[stream]

    def add(self, stream: str, model: str) -> None:
        self.models[model].add(stream)
        self.owners[stream] = model

    def remove(self, stream: str) -> None:
        self.models[self.owners.pop(stream)].discard(stream)
