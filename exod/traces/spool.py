"""A list of chunks that lives in a temporary file, so that memory does not grow with a log."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from typing import Any


class Spool[Chunk](Sequence[Chunk]):
    def __init__(self) -> None:
        # The file has no name, so nobody else can write what is unpickled, and none is left behind.
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.offsets: list[int] = []

    def append(self, chunk: Chunk) -> None:
        self.offsets.append(self.file.seek(0, os.SEEK_END))
        pickle.dump(chunk, self.file, pickle.HIGHEST_PROTOCOL)

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, index: Any) -> Any:
        self.file.seek(self.offsets[index])
        return pickle.load(self.file)

    def __iter__(self) -> Iterator[Chunk]:
        return (self[index] for index in range(len(self)))
