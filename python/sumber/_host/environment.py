"""Keeps a worker's `sys.path`, working directory and variables those of its caller."""

import importlib
import os
import sys
import time
from contextlib import suppress

# As they come from the caller: `sys.path`, the directory, and pairs of a name and a value.
Snapshot = tuple[list[bytes], bytes | None, list[tuple[bytes, bytes]]]


class Environment:
    def __init__(self) -> None:
        self._path = list(sys.path)
        self._folder: bytes | None = None
        self._variables = dict(os.environb)

    def adopt(self, snapshot: Snapshot) -> None:
        path, self._folder, variables = snapshot
        self._path = [os.fsdecode(entry) for entry in path]
        self._variables = dict(variables)
        importlib.invalidate_caches()

    def restore(self) -> None:
        """Undo whatever an earlier task changed, and catch up with the caller."""
        sys.path[:] = self._path
        if self._folder is not None:
            with suppress(OSError):
                os.chdir(self._folder)
        # Comparing through the mapping's own methods would cost more than a small task.
        present = getattr(os.environb, "_data", None) or dict(os.environb)
        if present != self._variables:
            for name in present.keys() - self._variables.keys():
                del os.environb[name]
            for name, value in self._variables.items() - present.items():
                os.environb[name] = value
            time.tzset()
