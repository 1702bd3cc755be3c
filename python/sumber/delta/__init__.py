"""Delta Lake tables on a local file system, through the `deltalake` package.

A Sumber session finds this connector as `format("delta")`, without registration.
"""

from sumber._extras import require

require("deltalake", "delta", 'The format "delta"')

from sumber.delta._source import DeltaDataSource

__all__ = ["DeltaDataSource"]
