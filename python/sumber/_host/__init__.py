"""Calls the hooks of Python connectors and functions.

The functions of `sources`, `reading`, `writing`, `streaming`, `functions` and `frames` take and
give pickles, and know nothing of where they run. `server` runs them in worker processes, and
`inline` on threads of the caller's.
"""
