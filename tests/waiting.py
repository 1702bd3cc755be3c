"""Waiting for what another process or thread does."""

import time

import psutil


def eventually(condition, seconds=60):
    """The condition's first true value. Only a failing test waits for long."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
