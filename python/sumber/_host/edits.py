"""Notices, in the caller, that the user has edited a module which workers may have imported."""

import os
import sys
import sysconfig
from contextlib import suppress

# What is installed does not change under a running program, and is nearly all that it imports.
_INSTALLED = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))

_modified: dict[str, int] = {}


def any_since_last_look() -> bool:
    edited = False
    for module in list(sys.modules.values()):
        with suppress(AttributeError, OSError):
            # Not `getattr`, which makes a lazy module load itself.
            path = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(path, str) and not path.startswith(_INSTALLED):
                now = os.stat(path).st_mtime_ns
                edited |= _modified.get(path, now) != now
                _modified[path] = now
    return edited
