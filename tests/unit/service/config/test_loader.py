import pytest

from headcount.errors import UsageError
from headcount.media.video.camera_url import ConnectionOptions, parse_camera_url
from headcount.service.config.loader import load_site_config
from test_support.rooms import TWO_ZONES_TOML

ROOM = '[[rooms]]\nname = "A"\ncameras = [{ source = "rtsp://u:hunter2@127.0.0.1/a" }]\n'
CONFERENCE_ROOM = ROOM + 'area_m2 = 30\nuse = "conference"\n'


def make_camera_toml(settings):
    return f'[[rooms]]\nname = "A"\ncameras = [{{ {settings} }}]\n'


@pytest.fixture
def load_toml(tmp_path):
    def write_and_load(text):
        (tmp_path / "site.toml").write_text(text, "utf-8-sig")
        return load_site_config(tmp_path / "site.toml")

    return write_and_load


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (ROOM + "area = 30", "room 1: `area` is not a setting here .did you mean `area_m2`"),
        (ROOM.replace("source", "sorce"), "room 1.camera 1: `sorce`.*did you mean `source`"),
        (ROOM + "[mqt]", "did you mean `mqtt`"),
        (ROOM + "room_id = 3", "`room_id` is not a setting"),
        (ROOM + 'use = "pool"', "one of office"),
        (ROOM + "area_m2 = -3", "area_m2"),
        (ROOM + "history_days = 0", "history_days"),
        (ROOM + "history_days = 999", "must not exceed the site's 400, got 999"),
        (ROOM + "history_days = true", "valid number"),
        (ROOM + "every = 2", "top of the file"),
        ("threads = 0\n" + ROOM, "threads"),
        (ROOM + '[mqtt]\nhost = "127.0.0..1"', "host name or IP address"),
        (ROOM + '[mqtt]\nhost = "mqtt://u:hunter2@127.0.0.1"', "host name or IP address"),
        (ROOM + '[mqtt]\nhost = "a"\ntls = true\nca_file = "site.toml"', "ca_file cannot be used"),
        (ROOM + '[bacnet]\naddress = "192.0.2.1"\ndevice = 1', "needs its subnet"),
        (ROOM + '[bacnet]\naddress = "0.0.0.0"\ndevice = 1', "unicast address"),
        (ROOM * 2, "two rooms named 'A'"),
        (ROOM.replace("[[rooms]]", "[rooms]"), "two brackets"),
        (ROOM.replace("{ source = ", "").replace(" }", ""), "expected a table"),
        (ROOM.replace("}]", '}, { source = "rtsp://127.0.0.1/b" }]'), 'views = "add"'),
        (ROOM.replace("hunter2", "${NOT_SET}"), "NOT_SET is not set"),
        (ROOM.replace("hunter2", "hunter2/x"), "%2F"),
        (ROOM.replace("rtsp://", "rtsp:/"), "not shown"),
        (ROOM.replace('a" }', 'a", zones = "no.toml" }'), "no.toml does not exist"),
        (ROOM.replace('a" }', 'a", zones = { zone = 1 } }'), "camera 1.zones.zone"),
        (ROOM.replace('a" }', 'a", password = "hunter2" }'), "URL without credentials"),
        (ROOM.replace('a" }', 'a", ca_file = "no.pem" }'), "no.pem does not exist"),
        (ROOM + '[web]\nread_token = "hunter2"', "must both be set"),
        (ROOM + '[web]\nchange_token = "hunter2"', "at least 16"),
        ('timezone = "Mars/Base"\n' + ROOM, "timezone"),
        ("every = 1", r"no \[\[rooms\]\]"),
        (ROOM + "name", "TOML"),
    ],
)
def test_invalid_setting_is_named_without_the_password(load_toml, text, expected_message):
    with pytest.raises(UsageError, match=expected_message) as error:
        load_toml(text)
    assert "hunter2" not in str(error.value)


def test_password_is_read_from_the_environment(load_toml, monkeypatch):
    monkeypatch.setenv("SECRET", "a/b#c@%41")
    settings = 'source = "rtsp://127.0.0.1/a", username = "u", password = "${SECRET}"'
    site = load_toml(make_camera_toml(settings))
    url = parse_camera_url(site.rooms[0].cameras[0].resolved_source).url
    assert url == "rtsp://u:a%2Fb%23c%40%2541@127.0.0.1/a"
    assert "%2Fb" not in repr(site) and "b#c" not in repr(site)


def test_paths_are_relative_to_the_site_file(load_toml, tmp_path):
    (tmp_path / "z.toml").write_text(TWO_ZONES_TOML)
    (camera,) = load_toml(make_camera_toml('source = "a.mp4", zones = "z.toml"')).rooms[0].cameras
    assert (camera.resolved_source, len(camera.zones.zones)) == (str(tmp_path / "a.mp4"), 2)


def test_connection_options_are_per_camera(load_toml):
    settings = 'source = "https://127.0.0.1/a", verify_tls = false, use_proxy = true'
    (camera,) = load_toml(make_camera_toml(settings)).rooms[0].cameras
    assert camera.connection_options == ConnectionOptions(None, verify_tls=False, use_proxy=True)


@pytest.mark.parametrize(
    "url_template",
    [
        "rtsp://u:{}@h/{}",
        "http://h/a?pwd={}&profiletoken={}",
        "rtsp://h/user=u_password={}_channel={}.sdp",
    ],
)
def test_fingerprint_depends_on_the_camera_but_not_its_password(load_toml, url_template):
    original_site, new_password, new_camera = (
        load_toml(make_camera_toml(f'source = "{url_template.format(*parts)}"')).rooms[0]
        for parts in ("a1", "b1", "a2")
    )
    assert original_site.camera_fingerprints == new_password.camera_fingerprints
    assert original_site.camera_fingerprints != new_camera.camera_fingerprints


@pytest.mark.parametrize("category", ["conference", "CONFERENCE"])
def test_category_gives_ashrae_airflow_in_any_letter_case(load_toml, category):
    ventilation = load_toml(CONFERENCE_ROOM.replace("conference", category)).rooms[0].ventilation
    assert [ventilation.compute_airflow(count) for count in (0, 8, None)] == [9, 29, 46.5]
    assert ventilation.compute_saved_volume(3600, 5 * 3600) == 90


def test_distribution_effectiveness_divides_the_airflow(load_toml):
    (room,) = load_toml(CONFERENCE_ROOM + "air_effectiveness = 0.8").rooms
    assert room.ventilation.compute_airflow(8) == 36.25


def test_explicit_rates_need_no_category(load_toml):
    rates = "area_m2 = 9\nair_per_person = 10\nair_per_m2 = 0\ndesign_people = 4"
    assert load_toml(ROOM + rates).rooms[0].ventilation.compute_airflow(None) == 40


def test_design_population_is_rounded_up(load_toml):
    ventilation = load_toml(ROOM + 'area_m2 = 10\nuse = "office"').rooms[0].ventilation
    assert ventilation.compute_airflow(None) == ventilation.compute_airflow(1)


def test_area_alone_gives_no_ventilation(load_toml):
    assert load_toml(ROOM + "area_m2 = 30").rooms[0].ventilation is None
