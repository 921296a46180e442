import pytest

from headcount.errors import UsageError
from test_support.history import make_room_config, register_configs


def register_cameras(database, **cameras_by_room):
    configs = [make_room_config(name, camera) for name, camera in cameras_by_room.items()]
    return register_configs(database, *configs)


def test_ids_survive_reordering_renaming_and_new_cameras(empty_database):
    assert register_cameras(empty_database, A=1, B=2, C=3) == [1, 2, 3]
    assert register_cameras(empty_database, New=4, Renamed=3, A=9) == [4, 3, 1]
    assert register_cameras(empty_database, B=2, Renamed=3) == [2, 3]


def test_ambiguous_rename_is_refused(database):
    with pytest.raises(UsageError, match="number = 1"):
        register_cameras(database, Left=1, Right=1)


def test_explicit_number_resolves_an_ambiguous_rename(database):
    configs = make_room_config("Left", 1), make_room_config("Right", 1, number=1)
    assert register_configs(database, *configs) == [2, 1]


def test_number_of_another_room_is_refused(database):
    with pytest.raises(UsageError, match="number 1 belongs to A"):
        register_configs(database, make_room_config("A", 1), make_room_config("B", 7, number=1))


def test_new_number_for_a_known_room_is_refused(database):
    with pytest.raises(UsageError, match="stored under number 1, got number 9"):
        register_configs(database, make_room_config("A", 1, number=9))
