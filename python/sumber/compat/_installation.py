"""The adjustments that every process with a Sumber session gets."""

import functools

from sumber.compat import _builder, _context, _deep_plans, _dispatch, _registration, ddl, draft


@functools.cache
def install() -> None:
    for adjustment in (_dispatch, _builder, _context, _deep_plans, _registration, ddl, draft):
        adjustment.install()
