from contextlib import closing

import pytest

from test_support.service import InProcessClient, create_runtime


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A client of a service with room A, no read token, and no running camera."""
    site_toml = '[[rooms]]\nname = "A"\ncameras = [{ source = "a.bmp" }]'
    runtime = create_runtime(tmp_path_factory.mktemp("site"), site_toml)
    with closing(runtime.database):
        yield InProcessClient(runtime)
