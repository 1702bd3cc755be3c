"""The peak memory of a process and all that it started."""

import threading
from contextlib import suppress

import psutil


def current_bytes():
    """Pages that processes share count once, where the system can tell (on Linux)."""
    own, total = psutil.Process(), 0
    for process in [own, *own.children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total


def peak_mib(job):
    """Runs the job while sampling, which slows it, so this run is never the timed one."""
    samples, done = [], threading.Event()

    def sample():
        while not done.wait(0.05):
            samples.append(current_bytes())

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        job()
    finally:
        done.set()
        sampler.join()
    return max([*samples, current_bytes()]) >> 20
