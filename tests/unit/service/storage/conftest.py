from contextlib import closing

import pytest

from headcount.service.storage.database import Database
from test_support.history import make_room_config, register_configs


@pytest.fixture
def empty_database(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield database


@pytest.fixture
def database(empty_database):
    """A database with room 1, named A."""
    register_configs(empty_database, make_room_config("A", 1))
    return empty_database
