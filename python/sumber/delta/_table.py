"""Finding and opening a table. Tasks never do, and so never pay for importing `deltalake`."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from pyspark.sql.types import StructType

from sumber._native import Refusal

if TYPE_CHECKING:
    from deltalake import DeltaTable

# With these, a data file still holds just its rows, under the names and types of the schema.
_READER_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}


def unsupported(feature: str) -> Refusal:
    return Refusal("UNSUPPORTED_FEATURE", f"Sumber's Delta connector does not support {feature}.")


def local_path(uri: str) -> Path:
    parts = urlsplit(uri)
    if parts.scheme not in ("", "file") or parts.netloc not in ("", "localhost"):
        raise unsupported(f"the storage {parts.scheme}://, but only local paths")
    return Path(unquote(parts.path))


def columns(table: DeltaTable) -> StructType:
    return StructType.fromJson(json.loads(table.schema().to_json()))


class Location:
    """The folder of a table, which need not exist."""

    def __init__(self, path: str) -> None:
        is_uri = re.match(r"[A-Za-z][\w+.-]*:/", path)
        self.folder = (local_path(path) if is_uri else Path(path)).resolve()
        if escape := re.search("%[0-9A-Fa-f]{2}", str(self.folder)):
            # `deltalake` decodes it in some places and not in others.
            raise unsupported(f"a path that holds '{escape[0]}'")

    def open(self, version: int | None = None) -> DeltaTable | None:
        from deltalake import DeltaTable

        # Asking about a missing folder would create it.
        if not (self.folder.is_dir() and DeltaTable.is_deltatable(self.folder.as_uri())):
            return None
        return DeltaTable(self.folder.as_uri(), version)

    def sync(self, version: int) -> None:
        """Put a commit on the disk, which `deltalake` does not: a source may now forget its rows."""
        entry = self.folder / "_delta_log" / f"{version:020}.json"
        actions = map(json.loads, entry.read_bytes().splitlines())
        files = [self.folder / local_path(each["add"]["path"]) for each in actions if "add" in each]
        paths = [*files, entry]
        folders = {up for path in paths for up in path.parents if up.is_relative_to(self.folder)}
        for path in (*paths, *folders):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def open_to_read(self, version: int | None) -> DeltaTable:
        table = self.open(version)
        if table is None:
            raise Refusal("DELTA_MISSING_DELTA_TABLE", f"{self.folder} is not a Delta table.")
        features = set(table.protocol().reader_features or ()) - _READER_FEATURES
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            features.add("columnMapping")
        if features:
            raise unsupported(f"reading a table with the features {', '.join(sorted(features))}")
        return table
