import pytest

from test_support.service import (
    READ_TOKEN,
    WRITE_TOKEN,
    make_bearer_headers,
    run_service_in_process,
)

ROOM_TOML = '[[rooms]]\nname = "A"\ncameras = [{ source = "a.bmp" }]'


@pytest.mark.parametrize(
    ("site_toml", "expected_by_token"),
    [
        ("", {"wrong": "anonymous", WRITE_TOKEN: "write"}),
        (
            f'[web]\nread_token = "{READ_TOKEN}"\nchange_token = "{WRITE_TOKEN}"\n',
            {"wrong": None, READ_TOKEN: "read", WRITE_TOKEN: "write"},
        ),
    ],
)
def test_session_reports_the_access_of_each_token(tmp_path, site_toml, expected_by_token):
    with run_service_in_process(tmp_path, site_toml + ROOM_TOML) as client:
        for token, expected_access in expected_by_token.items():
            response = client.get("/api/session", headers=make_bearer_headers(token))
            assert response.status_code == (200 if expected_access else 401)
            assert response.json().get("access") == expected_access
