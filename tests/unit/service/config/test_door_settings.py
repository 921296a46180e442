from datetime import time

import pytest

from headcount.errors import UsageError
from headcount.service.config.field_types import ConfigContext
from headcount.service.config.loader import parse_site_config
from test_support.doors import make_door_site_toml
from test_support.service import write_site_config


@pytest.mark.parametrize("value", ['"04:30"', '"4:30"', "04:30:00"])
def test_reset_time_is_text_or_a_toml_time(tmp_path, value):
    site = write_site_config(tmp_path, make_door_site_toml(f"reset_at = {value}"))
    settings = site.model_dump(mode="json", by_alias=True, exclude_unset=True)
    site = parse_site_config(settings, ConfigContext(tmp_path), "the settings")
    assert site.rooms[0].reset_time == time(4, 30)


@pytest.mark.parametrize(
    "setting",
    [
        "reset_at = 3",
        'reset_at = "24:00"',
        "capacity = 0",
        "capacity = true",
        "hold = -1",
        "capacity_margin = 10",
        'doors = ["door"]',
        'occupancy_from = "door"',
    ],
)
def test_invalid_setting_is_named(tmp_path, setting):
    with pytest.raises(UsageError, match=setting.split()[0]):
        write_site_config(tmp_path, make_door_site_toml(setting))


@pytest.mark.parametrize(
    "url",
    ["ftp://127.0.0.1/hidden", "http://a:hidden@127.0.0.1", "http://127.0.0.1:hidden", "hidden"],
)
def test_invalid_webhook_url_is_refused_without_being_shown(tmp_path, url):
    with pytest.raises(UsageError, match="webhook: url") as error_info:
        write_site_config(tmp_path, f'{make_door_site_toml()}[webhook]\nurl = "{url}"')
    assert "hidden" not in str(error_info.value)
