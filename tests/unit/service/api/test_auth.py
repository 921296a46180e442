import re

import pytest

from headcount.service.api.auth import AccessTokens, load_write_token
from test_support.service import READ_TOKEN, WRITE_TOKEN, make_bearer_headers


def needs_write_access(method, path):
    is_change = method in ("put", "delete") or (method == "post" and "/rooms/" in path)
    return is_change or path.endswith("/view") or path.startswith("/api/setup")


def list_operations(client):
    """Return (method, path, whether it needs write access) for each operation but /healthz."""
    return [
        (
            method,
            re.sub(r"{\w+}", "1", path.replace("{name}", "A")),
            needs_write_access(method, path),
        )
        for path, methods in client.get("/openapi.json").json()["paths"].items()
        for method in methods
        if path != "/healthz"
    ]


@pytest.fixture
def protected_client(client):
    original_tokens = client.app.state.tokens
    client.app.state.tokens = AccessTokens(READ_TOKEN, WRITE_TOKEN)
    yield client
    client.app.state.tokens = original_tokens


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_other_origins_are_refused_without_a_read_token(client, headers):
    for method, path, _ in [*list_operations(client), ("get", "/healthz", False)]:
        response = client.request(method, path, headers=client.write_headers | headers)
        assert response.status_code == 403


@pytest.mark.parametrize("headers", [{}, make_bearer_headers("incorrect")])
def test_writing_needs_a_token_when_none_is_configured(client, headers):
    for method, path, is_restricted in list_operations(client):
        if is_restricted:
            assert client.request(method, path, headers=headers).status_code == 403


def test_every_operation_needs_a_configured_token(protected_client):
    for method, path, _ in list_operations(protected_client):
        assert protected_client.request(method, path).status_code == 401


def test_read_token_cannot_write(protected_client):
    headers = make_bearer_headers(READ_TOKEN)
    assert protected_client.get("/api/rooms", headers=headers).status_code == 200
    for method, path, is_restricted in list_operations(protected_client):
        if is_restricted:
            assert protected_client.request(method, path, headers=headers).status_code == 403


def test_generated_token_is_persistent_and_owner_only(tmp_path):
    token = load_write_token(tmp_path)
    assert len(token) >= 32 and load_write_token(tmp_path) == token
    assert (tmp_path / "change-token").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("content", "mode"), [("x" * 48, 0o644), ("", 0o600)])
def test_exposed_or_empty_token_file_is_replaced(tmp_path, content, mode):
    path = tmp_path / "change-token"
    path.write_text(content)
    path.chmod(mode)
    assert load_write_token(tmp_path) == path.read_text().strip() != content
    assert path.stat().st_mode & 0o777 == 0o600
