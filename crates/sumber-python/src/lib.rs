//! Runs connectors and functions written in Python.
