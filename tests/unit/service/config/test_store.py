import json
from pathlib import Path

import pytest

from headcount.errors import UsageError
from headcount.service.config.field_types import ConfigContext
from headcount.service.config.loader import parse_site_config, parse_site_file
from headcount.service.config.store import ConfigStore, ConflictError
from test_support.rooms import TWO_ZONES_TOML

SITE = """
every = 2
timezone = "Europe/Oslo"
[web]
change_token = "hunter2-hunter2-hunter2"
[mqtt]
host = "127.0.0.1"
username = "u"
password = "hunter2"
[[rooms]]
name = "A"
views = "add"
cameras = [
    { source = "rtsp://u:hunter2@127.0.0.1/a", zones = "zones.toml" },
    { source = "rtsp://127.0.0.1/b", username = "u", password = "${CAMERA_PASSWORD}" },
    { source = "clip.mp4" },
]
"""


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "hunter2")
    (tmp_path / "zones.toml").write_text(TWO_ZONES_TOML)
    (tmp_path / "site.toml").write_text(SITE)
    return ConfigStore(tmp_path / "site.toml")


def test_serialized_settings_contain_references_instead_of_secrets(store):
    text = store.site.model_dump_json()
    assert "hunter2" not in text and "${CAMERA_PASSWORD}" in text


def test_serialized_settings_round_trip(store):
    site_file = store.read_file()
    settings = json.loads(site_file.site.model_dump_json(by_alias=True, exclude_unset=True))
    context = ConfigContext(store.path.parent, site_file.secret_store)
    assert parse_site_config(settings, context, "the settings") == site_file.site


def replace_password(store, password, apply_config=lambda site: None):
    original_file = store.read_file()
    reference = original_file.secret_store.add_value(password)
    text = SITE.replace("${CAMERA_PASSWORD}", reference)
    edited_file = parse_site_file(store.path, text, original_file.secret_store)
    store.write_file(original_file, edited_file, apply_config)


def test_change_that_cannot_be_applied_is_not_stored(store, tmp_path):
    def reject_site(site):
        raise UsageError("rejected")

    with pytest.raises(UsageError, match="rejected"):
        replace_password(store, "second", reject_site)
    assert store.site.rooms[0].cameras[1].password == "hunter2"
    assert store.path.read_text() == SITE
    assert "second" not in (tmp_path / "site.secrets.json").read_text()


@pytest.mark.parametrize(("write_count", "expected"), [(0, "old"), (1, "old"), (2, "new")])
def test_save_that_is_interrupted_leaves_a_valid_site(store, monkeypatch, write_count, expected):
    replace_password(store, "old")
    completed_writes, replace_file = [], Path.replace

    def replace_until_interrupted(path, target):
        if len(completed_writes) == write_count:
            raise SystemExit
        completed_writes.append(replace_file(path, target))

    monkeypatch.setattr(Path, "replace", replace_until_interrupted)
    with pytest.raises(SystemExit):
        replace_password(store, "new")
    assert ConfigStore(store.path).site.rooms[0].cameras[1].password == expected


def test_replaced_password_is_deleted_and_the_new_one_is_owner_only(store, tmp_path):
    replace_password(store, "old")
    replace_password(store, "new")
    secrets_path = tmp_path / "site.secrets.json"
    assert list(json.loads(secrets_path.read_text()).values()) == ["new"]
    assert secrets_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_save_preserves_the_permissions_of_the_site_file(store, mode):
    store.path.chmod(mode)
    replace_password(store, "new")
    assert store.path.stat().st_mode & 0o777 == mode


def test_manual_edit_during_a_save_is_not_overwritten(store):
    original_file = store.read_file()
    store.path.write_text(SITE + "# edited")
    with pytest.raises(ConflictError, match="changed during the save"):
        store.write_file(original_file, original_file, lambda site: None)
    assert store.path.read_text().endswith("# edited")


@pytest.mark.parametrize(("content", "cause"), [("{}", "is in neither"), ("[", "JSON object")])
def test_damaged_secrets_file_is_named(store, tmp_path, content, cause):
    replace_password(store, "new")
    (tmp_path / "site.secrets.json").write_text(content)
    with pytest.raises(UsageError, match=cause) as error_info:
        store.read_file()
    assert "site.secrets.json" in str(error_info.value)


def test_reload_applies_rooms_and_names_settings_that_need_a_restart(store, tmp_path, caplog):
    (tmp_path / "site.toml").write_text(SITE.replace('"A"', '"B"').replace("= 2", "= 3"))
    store.reload_file(lambda site: None)
    assert (store.site.rooms[0].name, store.site.interval_seconds) == ("B", 2)
    assert caplog.messages == ["The change to `every` takes effect at a restart"]
