"""Runs hooks on threads of the caller's process, where debuggers, mocks and coverage see them."""

import threading

from sumber import _native
from sumber._host.calls import Host
from sumber._host.tasks import in_thread


def start(descriptor: int) -> None:
    # A daemon, since nothing can stop a hook that hangs.
    arguments = (descriptor, Host(in_thread), False)
    threading.Thread(target=_native.serve, args=arguments, name="sumber", daemon=True).start()
