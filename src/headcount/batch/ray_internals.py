"""The only module that uses Ray's private API, which is why the `ray` extra has an upper bound."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from ray._private import node, ray_constants


@contextmanager
def restrict_ray_to_loopback() -> Iterator[None]:
    """Make a cluster that starts in this block listen on loopback only and send no telemetry.

    Ray reads its multi-node setting at import, so the environment variable reaches only its
    child processes. Its API server queries cloud metadata addresses even with usage statistics
    off, and no public setting disables that server, which Ray Data does not need.
    """
    environment = {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    with (
        patch.dict(os.environ, environment),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
    ):
        yield
