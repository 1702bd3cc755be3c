"""The connector and its options."""

from typing import NoReturn

from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from sumber._native import Refusal
from sumber.delta._reading import Reader
from sumber.delta._table import Location, columns, unsupported
from sumber.delta._writing import BatchWriter, Destination, StreamWriter

_READ_OPTIONS = ("path", "versionAsOf")
_WRITE_OPTIONS = ("path", "mergeSchema", "overwriteSchema", "partitionOverwriteMode")
# What the engine adds for purposes of its own.
_ENGINE_OPTIONS = ("checkpointLocation", "queryName", "__globPaths__")


class DeltaDataSource(DataSource):
    """Batch reads, batch writes and a streaming sink."""

    @classmethod
    def name(cls) -> str:
        return "delta"

    def schema(self) -> StructType:
        location = self._location(_READ_OPTIONS, "a read")
        return columns(location.open_to_read(self._number("versionAsOf")))

    def reader(self, schema: StructType) -> Reader:
        location = self._location(_READ_OPTIONS, "a read")
        return Reader(location, self._number("versionAsOf"), schema)

    def streamReader(self, schema: StructType) -> NoReturn:
        raise unsupported("reading a table as a stream")

    def writer(self, schema: StructType, overwrite: bool) -> BatchWriter:
        location = self._location((*_WRITE_OPTIONS, "txnAppId", "txnVersion"), "a write")
        app, version = self.options.get("txnAppId"), self._number("txnVersion")
        if (app is None) != (version is None):
            message = "Give both of the options txnAppId and txnVersion, or neither."
            raise Refusal("DELTA_INVALID_IDEMPOTENT_WRITES_OPTIONS", message)
        transaction = None if app is None or version is None else (app, version)
        return BatchWriter(self._destination(location, schema, overwrite), transaction)

    def streamWriter(self, schema: StructType, overwrite: bool) -> StreamWriter:
        location = self._location(_WRITE_OPTIONS, "a streaming write")
        return StreamWriter(self._destination(location, schema, overwrite))

    def _destination(self, location: Location, schema: StructType, overwrite: bool) -> Destination:
        return Destination(
            location,
            schema,
            overwrite,
            merge_schema=self._flag("mergeSchema"),
            overwrite_schema=overwrite and self._flag("overwriteSchema"),
            overwrite_mode=self.options.get("partitionOverwriteMode"),
        )

    def _location(self, known: tuple[str, ...], action: str) -> Location:
        """Where the table is. An option that is not among the `known` is refused."""
        accepted = {key.lower() for key in known + _ENGINE_OPTIONS}
        for key in self.options:
            if key.lower() not in accepted:
                raise unsupported(f'the option "{key}" in {action} (only {", ".join(known)})')
        if not self.options.get("path"):
            raise Refusal("DATA_SOURCE_OPTION_IS_REQUIRED", 'The option "path" is required.')
        return Location(self.options["path"])

    def _number(self, key: str) -> int | None:
        text = self.options.get(key)
        if text is not None and not text.isdecimal():
            raise Refusal("DELTA_ILLEGAL_OPTION", f"{key} must be 0 or more, and not '{text}'.")
        return None if text is None else int(text)

    def _flag(self, key: str) -> bool:
        text = self.options.get(key, "false")
        if text.lower() not in ("true", "false"):
            raise Refusal("DELTA_ILLEGAL_OPTION", f"{key} must be true or false, and not '{text}'.")
        return text.lower() == "true"
