"""A local Ray cluster that can reach nothing but this machine.

`ray.init` probes the metadata addresses of cloud providers, and any use of a dataset may call it.
So no test here runs outside the network namespace that `make test-ray` makes.
"""

import socket
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def cluster():
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        reason = (
            f"Ray may start only where loopback is the one interface, and here are {interfaces}."
        )
        pytest.exit(f"{reason} Run `make test-ray`.", returncode=1)
    # Short, since the paths of Ray's sockets lie beneath it.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Otherwise Ray looks for an outward address to use in place of 127.0.0.1.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        ray.init(
            address="local",
            num_cpus=2,
            include_dashboard=False,
            object_store_memory=200 << 20,
            _node_ip_address="127.0.0.1",
            _temp_dir=home,
        )
        yield
        ray.shutdown()
