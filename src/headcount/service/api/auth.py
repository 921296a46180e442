"""Authorizes reading and writing.

A token is sent in a header, which another origin cannot make a browser send. Writing always needs
one. Without a read token the service listens on loopback, and accepts only same-origin requests.
"""

import logging
import os
import re
import secrets
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hmac import compare_digest
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from headcount.core.filesystem import write_atomically
from headcount.errors import OutputError
from headcount.service.config.schema import TOKEN_PATTERN

logger = logging.getLogger(__name__)

TOKEN_FILE_NAME = "change-token"

_LOOPBACK_HOST_PATTERN = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_PROXY_HEADERS = {"forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"}

BearerCredentials = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
]


@dataclass(frozen=True, repr=False)
class AccessTokens:
    read_token: str  # empty if reading needs no token
    write_token: str


def load_write_token(data_directory: Path | None) -> str:
    """Return the token stored in `data_directory`, generating it if necessary."""
    token = secrets.token_hex(24)
    if data_directory is None:
        return token
    path = data_directory / TOKEN_FILE_NAME
    with suppress(OSError, UnicodeError):
        stored_token = path.read_text("ascii").strip()
        if _is_owner_only(path) and TOKEN_PATTERN.fullmatch(stored_token):
            return stored_token
    try:
        path.unlink(missing_ok=True)  # its permissions must not carry over
        with write_atomically(path, overwrite=True) as temporary_path:
            temporary_path.touch(0o600)
            temporary_path.write_text(f"{token}\n", "ascii")
    except (OSError, OutputError) as error:  # a full disk must not stop the counting
        logger.warning("The change token is valid only until the next start: %s", error)
    return token


def _is_owner_only(path: Path) -> bool:
    if sys.platform == "win32":  # the directory's ACL applies; mode bits have no meaning
        return True
    status = path.lstat()
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


async def require_read_access(request: Request, credentials: BearerCredentials) -> None:
    tokens: AccessTokens = request.app.state.tokens
    if not tokens.read_token:
        _require_same_origin(request.headers)
    elif not _matches_token(credentials, tokens.read_token, tokens.write_token):
        raise HTTPException(401, "this request needs a token", {"WWW-Authenticate": "Bearer"})


async def require_write_access(request: Request, credentials: BearerCredentials) -> None:
    await require_read_access(request, credentials)
    if not _matches_token(credentials, request.app.state.tokens.write_token):
        raise HTTPException(
            403,
            "this request needs the change token; unless one is configured, it is in the sign-in "
            f"link that the service prints, and in the data directory's file {TOKEN_FILE_NAME}",
            {"WWW-Authenticate": 'Bearer error="insufficient_scope"'},
        )


def _matches_token(credentials: HTTPAuthorizationCredentials | None, *tokens: str) -> bool:
    return credentials is not None and any(
        compare_digest(credentials.credentials.encode(), token.encode()) for token in tokens
    )


def _require_same_origin(headers: Mapping[str, str]) -> None:
    host = headers.get("host", "")
    # Another host name indicates DNS rebinding, and a proxy may forward any client.
    if not _LOOPBACK_HOST_PATTERN.fullmatch(host) or _PROXY_HEADERS.intersection(headers):
        raise HTTPException(
            403, "without a read token, only direct requests to localhost are served"
        )
    is_same_origin = headers.get("origin", f"//{host}").partition("//")[2] == host
    if not is_same_origin or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        raise HTTPException(403, "cross-origin requests are not allowed")
