"""A model's retained journal, with the model as it was before the first record."""

from exod.storage.journal import JournalReader
from exod.streams.recovery import read_model


class History:
    def __init__(self, folder):
        self.folder, self.position = folder, min(folder.checkpoints())

    def start(self):
        return read_model(self.folder.checkpoint(self.position))

    def records(self):
        return iter(JournalReader(self.folder.journals(), self.position))
